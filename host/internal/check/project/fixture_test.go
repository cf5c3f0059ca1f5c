package project

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/git/gittest"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/lang/langtest"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
)

var (
	baseFiles    = gittest.Files{"a/a.src": "one\ntwo\n", "a/a_test.src": "TestA\n"}
	editedSource = gittest.Files{"a/a.src": "one\nTWO\n"}
	testA        = lang.TestID{Unit: "a", Name: "TestA"}
)

func newChecker(change *git.Change, runner lang.Runner) Checker {
	head, base := execution.NewSnapshots(nil, change, nil)
	s := &settings.Settings{SandboxEnabled: true, Timeout: 10 * time.Minute}
	return Checker{Change: change, Settings: s, Head: head, Base: base, Runners: []lang.Runner{runner}}
}

// newScriptedRunner returns a runner whose nth run on a revision has the nth outcome
// in that revision's script, as buildReport defines them. The last outcome repeats.
func newScriptedRunner(headScript, baseScript string) langtest.Runner {
	scripts := map[bool]string{false: headScript, true: baseScript}
	return langtest.Runner{OnRunTests: func(snapshot *execution.Snapshot, selection lang.Selection) (*lang.TestReport, error) {
		script := scripts[snapshot.IsBase()]
		if len(script) > 1 {
			scripts[snapshot.IsBase()] = script[1:]
		}
		return buildReport(script[0], selection)
	}}
}

func buildReport(outcome byte, selection lang.Selection) (*lang.TestReport, error) {
	test := lang.TestResult{TestID: testA, State: lang.Failed, Output: "expected 1"}
	buildError := lang.BuildError{Unit: "a", Output: "a/a.src:2: syntax error"}
	switch outcome {
	case 'F': // failed
	case 'P':
		test.State = lang.Passed
	case 'L': // passed after a long time
		test.State, test.Elapsed = lang.Passed, time.Minute
	case 'S':
		test.State = lang.Skipped
	case 'C':
		test.Crashed = true
	case 'R':
		test.HasDataRace = true
	case 'H':
		test.TimedOut, test.Elapsed = true, selection.Timeout
	case 'N':
		test.Output = "connect: Network is unreachable"
	case 'D':
		test.Output = "dial tcp 127.0.0.1:5432: connection refused"
	case '-': // absent
		return &lang.TestReport{}, nil
	case 'K':
		return &lang.TestReport{}, execution.NewKilledError("fake")
	case 'E':
		return nil, errors.New("fake is not installed")
	case 'B', 'T', 'M':
		buildError.AffectsOnlyTests, buildError.HasMissingDependency = outcome == 'T', outcome == 'M'
		return &lang.TestReport{BuildErrors: []lang.BuildError{buildError}}, nil
	}
	return &lang.TestReport{Tests: []lang.TestResult{test}}, nil
}

// summarizeResult lists each finding and observation as "severity path:line title", and each diagnostic as "level code".
func summarizeResult(out result.StageResult) string {
	var lines []string
	for _, f := range slices.Concat(out.Findings, out.Observations) {
		lines = append(lines, fmt.Sprintf("%s %s:%d %s", f.Severity, path.Base(string(f.Path)), f.StartLine, f.Title))
	}
	for _, d := range out.Diagnostics {
		lines = append(lines, fmt.Sprint(d.Level, " ", d.Code))
	}
	return strings.Join(lines, "; ")
}

func expectSummary(t *testing.T, change *git.Change, runner lang.Runner, expected string) result.StageResult {
	t.Helper()
	out := newChecker(change, runner).CheckChange(t.Context(), lang.PlanFull)
	if actual := summarizeResult(out); actual != expected {
		t.Errorf("got  %q\nwant %q", actual, expected)
	}
	return out
}

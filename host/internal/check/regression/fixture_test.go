package regression

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git/gittest"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/lang/langtest"
	"github.com/proven/proven/host/internal/sandbox"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/host/internal/statedir"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	os.Exit(m.Run())
}

var (
	testA = lang.TestID{Unit: "a", Name: "TestA"}
	testB = lang.TestID{Unit: "b", Name: "TestB"}
)

// simulatedRun is one RunTests call of a simulatedRunner.
type simulatedRun struct {
	lang.Selection
	isBase bool
}

func (r simulatedRun) includesTest(id lang.TestID) bool {
	return (len(r.Units) == 0 || slices.Contains(r.Units, id.Unit)) && (len(r.IncludedTests) == 0 || slices.Contains(r.IncludedTests, id))
}

// simulatedRunner runs testA and testB. simulateTest gives the result and the accesses of one of them.
type simulatedRunner struct {
	langtest.Runner
	hasSharedProcess bool
	// toolAccesses are made by every run.
	toolAccesses []sandbox.Access
	simulateTest func(simulatedRun, lang.TestID) (lang.TestResult, []sandbox.Access)
	runCount     int
}

func (r *simulatedRunner) Info() lang.RunnerInfo {
	info := r.Runner.Info()
	info.CanSelectUnits, info.HasSharedProcess = true, r.hasSharedProcess
	return info
}

func (r *simulatedRunner) RunTests(_ context.Context, snapshot *execution.Snapshot, selection lang.Selection) (*lang.TestReport, error) {
	r.runCount++
	run, report, log := simulatedRun{selection, snapshot.IsBase()}, &lang.TestReport{}, sandbox.AccessLog{}
	for _, access := range r.toolAccesses {
		log.AddAccess(sandbox.LabelShared, access)
	}
	for _, id := range []lang.TestID{testA, testB} {
		if !run.includesTest(id) {
			continue
		}
		test, accesses := r.simulateTest(run, id)
		if test.TestID = id; test.State != lang.Absent {
			report.Tests = append(report.Tests, test)
		}
		for _, access := range accesses {
			log.AddAccess(id.Unit, access)
		}
	}
	if snapshot.Recording() != nil {
		snapshot.Recording().AddLog(log)
	}
	return report, nil
}

// newComparison returns the comparison of a change that edits a/a.src and a/a_test.src.
func newComparison(t *testing.T, runner lang.Runner) check.Comparison {
	change := gittest.NewChange(t,
		gittest.Files{".gitignore": "*.bin\n", "a/a.src": "one\n", "a/a_test.src": "\n", "b/b.src": "one\n", "data/tracked.csv": "1\n"},
		gittest.Files{"a/a.src": "two\n", "a/a_test.src": "TestA\n"})
	config := &settings.Settings{SandboxEnabled: true, Timeout: 10 * time.Minute}
	workspace := execution.NewWorkspace(change, config, statedir.Dir(t.TempDir()))
	t.Cleanup(workspace.Close)
	if kind, _ := workspace.SandboxKind(); !kind.HasMounts() {
		t.Skip("user namespaces are refused here")
	}
	head, base := execution.NewSnapshots(workspace, change, nil)
	return check.Comparison{Change: change, Settings: config, Head: head, Base: base, Runner: runner, Selection: lang.Selection{Dir: ".", Timeout: MaxInitialTimeout}}
}

// summarizeComparison runs and compares the tests of c, and lists each finding's title and each diagnostic's level and code.
func summarizeComparison(t *testing.T, c check.Comparison, unaffectedUnits ...string) string {
	t.Helper()
	report, _ := c.Runner.RunTests(t.Context(), c.Head, c.Selection)
	report.UnaffectedUnits = unaffectedUnits
	out, err := CompareTests(t.Context(), c, report)
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, f := range out.Findings {
		lines = append(lines, f.Title)
	}
	for _, d := range out.Diagnostics {
		lines = append(lines, fmt.Sprint(d.Level, " ", d.Code))
	}
	return strings.Join(lines, "; ")
}

func newResult(isFailed bool) lang.TestResult {
	if isFailed {
		return lang.TestResult{State: lang.Failed, Output: "no"}
	}
	return lang.TestResult{State: lang.Passed}
}

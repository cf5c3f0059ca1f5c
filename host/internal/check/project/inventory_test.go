package project

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git/gittest"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/lang/langtest"
	"github.com/proven/proven/host/internal/result"
)

// configuredRunner is a fake language with a configuration file. Each line of a/a_test.src is a
// function that fails unless a/a.src has "two". One that calls skip is skipped, and one that has "updated"
// always passes. A function whose name does not start with "Test" is not collected.
// The configuration, and a/a.src, can hold "deselect NAME" and "skip NAME".
type configuredRunner struct{ langtest.Runner }

func (r configuredRunner) Info() lang.RunnerInfo {
	info := r.Runner.Info()
	info.IsConfigFile = func(file string) bool { return file == "test.cfg" }
	return info
}

func (r configuredRunner) SelectTests(ctx context.Context, snapshot *execution.Snapshot, _ lang.Scope) (lang.TestPlan, error) {
	if !snapshot.HasPath("a/a_test.src") {
		return lang.TestPlan{HandledPaths: []string{"a/a.src"}}, nil
	}
	return r.Runner.SelectTests(ctx, snapshot, lang.Scope{Paths: []string{"a/a.src"}})
}

func (configuredRunner) RunTests(_ context.Context, snapshot *execution.Snapshot, _ lang.Selection) (*lang.TestReport, error) {
	source := string(snapshot.ReadFile("a/a.src"))
	options := source + string(snapshot.ReadFile("test.cfg"))
	report := &lang.TestReport{Tests: []lang.TestResult{{Unit: "a", State: lang.Passed}}}
	for line := range strings.Lines(string(snapshot.ReadFile("a/a_test.src"))) {
		name, body, _ := strings.Cut(strings.TrimPrefix(line, "func "), "(")
		test := lang.TestResult{Unit: "a", Name: name, State: lang.Failed}
		switch {
		case !strings.HasPrefix(name, "Test") || strings.Contains(options, "deselect "+name):
			continue
		case strings.Contains(body, "skip") || strings.Contains(options, "skip "+name):
			test.State = lang.Skipped
		case strings.Contains(body, "updated") || strings.Contains(source, "two"):
			test.State = lang.Passed
		}
		report.Tests = append(report.Tests, test)
	}
	return report, nil
}

func TestTestsThatStopCounting(t *testing.T) {
	const (
		source, tests, config = "a/a.src", "a/a_test.src", "test.cfg"
		broken, correct       = "one\nTWO\n", "one\ntwo\nthree\n"
		other                 = "func TestOther() { updated() }\n"
		testA                 = "func TestA() { expect(a, two) }\n"
		skippedA              = "func TestA() { skip(); expect(a, two) }\n"
	)
	base := gittest.Files{source: "one\ntwo\n", tests: testA + other + "func TestNever() { skip() }\n"}
	for _, c := range []struct {
		name     string
		head     gittest.Files
		expected string
	}{
		{"skip mark", gittest.Files{source: broken, tests: skippedA + other}, "error a.src:2 The change skips TestA, which no longer holds"},
		{"skipped by configuration", gittest.Files{source: broken, config: "skip TestA"}, "error a.src:2 The change skips TestA, which no longer holds"},
		{"deselected", gittest.Files{source: broken, config: "deselect TestA"}, "error a.src:2 The change disables TestA, which no longer holds"},
		{"renamed out of collection", gittest.Files{source: broken, tests: "func _TestA() { expect(a, two) }\n" + other}, "error a.src:2 The change disables TestA, which no longer holds"},
		{"skipped by the source", gittest.Files{source: "one\nskip TestA\n"}, "error a.src:2 TestA no longer runs"},
		{"source stops the whole unit", gittest.Files{source: "one\ndeselect TestA deselect TestOther deselect TestNever\n"}, "error a.src:2 TestA no longer runs, with 1 more test"},
		{"all tests deleted", gittest.Files{source: broken, tests: ""}, "error a.src:2 The change deletes TestA, which no longer holds"},
		{"one test deleted", gittest.Files{source: broken, tests: other}, "warning a.src:2 The change deletes TestA, which no longer holds"},
		{"renamed and updated", gittest.Files{source: broken, tests: "func TestUpper() { expect(a, updated) }\n" + other}, "note a.src:2 The change rewrites TestA, which no longer holds"},
		{"updated", gittest.Files{source: broken, tests: "func TestA() { updated() }\n" + other}, "note a.src:2 The change rewrites TestA, which no longer holds"},
		{"skipped and still passing", gittest.Files{source: correct, tests: skippedA + other}, ""},
		{"deselected and still passing", gittest.Files{source: correct, config: "deselect TestA"}, ""},
		{"skipped on the base too", gittest.Files{source: correct}, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			expectSummary(t, gittest.NewChange(t, base, c.head), configuredRunner{}, c.expected)
		})
	}
}

func TestVaryingTestIDIsNotFlaky(t *testing.T) {
	runCount := 0
	runner := langtest.Runner{OnRunTests: func(snapshot *execution.Snapshot, selection lang.Selection) (*lang.TestReport, error) {
		runCount++
		state := map[bool]lang.TestState{true: lang.Passed, false: lang.Failed}[snapshot.IsBase()]
		if len(selection.IncludedTests) > 0 { // no test has that ID any more
			return &lang.TestReport{}, nil
		}
		return &lang.TestReport{Tests: []lang.TestResult{{Unit: "a", Name: fmt.Sprintf("test_a[%d]", runCount), State: state}}}, nil
	}}
	expectSummary(t, gittest.NewChange(t, baseFiles, editedSource), runner, "error a.src:2 test_a fails")
}

// Each review starts with a failure on the head; later runs fail at the given rates.
func TestFailureRates(t *testing.T) {
	change, random := gittest.NewChange(t, baseFiles, editedSource), rand.New(rand.NewPCG(3, 4))
	generateScript := func(failureRate float64) (script string) {
		for range 50 {
			script += map[bool]string{true: "F", false: "P"}[random.Float64() < failureRate]
		}
		return script
	}
	const reviewCount = 200
	for _, c := range []struct {
		headRate, baseRate         float64
		minPassCount, maxPassCount int
	}{{0.7, 0, 0, 0}, {0.5, 0, 0, 4}, {0.02, 0.02, 199, 200}, {0.2, 0.2, 196, 200}} {
		passCount := 0
		for range reviewCount {
			out := newChecker(change, newScriptedRunner("F"+generateScript(c.headRate), generateScript(c.baseRate))).CheckChange(t.Context(), lang.PlanFull)
			isFlaky := slices.ContainsFunc(out.Diagnostics, func(d result.Diagnostic) bool { return d.Code == result.CodeTestsFlaky && d.IsIncomplete() })
			if len(out.Findings) == 0 && !isFlaky {
				passCount++
			}
		}
		if passCount < c.minPassCount || passCount > c.maxPassCount {
			t.Errorf("with failure rates %v on the head and %v on the base, the change was cleared in %d of %d reviews", c.headRate, c.baseRate, passCount, reviewCount)
		}
	}
}

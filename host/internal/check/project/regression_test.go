package project

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git/gittest"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/lang/langtest"
)

func TestOutcomesOnHeadAndBase(t *testing.T) {
	change := gittest.NewChange(t, baseFiles, editedSource)
	for _, c := range []struct{ name, head, base, expected string }{
		{"passes", "P", "E", ""},
		{"regression", "F", "P", "error a.src:2 TestA fails"},
		{"crash", "C", "P", "error a.src:2 TestA crashes"},
		{"absent on base", "F", "-", "error a.src:2 TestA fails"},
		{"skipped on base", "F", "S", "error a.src:2 TestA fails"},
		{"fails on both", "F", "F", "notice tests/fail-on-both; incomplete tests/fail-on-both"},
		{"passes on the last repeat", "FFFP", "P", "notice tests/flaky"},
		{"fails on the base in a later round", "F", "PF", "notice tests/flaky"},
		{"intermittent", "FFPFFPF", "P", "error a.src:2 TestA fails intermittently"},
		{"base does not build", "F", "B", "notice tests/no-base-result"},
		{"new race", "R", "P", "error a.src:2 TestA has a data race"},
		{"race in a new test", "R", "-", "warning a.src:2 TestA has a data race"},
		{"hang", "H", "P", "error a.src:2 TestA hangs"},
		{"hang that the second round does not confirm", "HHP", "P", "notice tests/flaky"},
		{"hang on the base in the second round", "H", "PH", "notice tests/fail-on-both; incomplete tests/fail-on-both"},
		{"intermittent hang", "HPPHHPH", "P", "error a.src:2 TestA hangs"},
		{"slow", "HL", "P", ""},
		{"new test fails intermittently", "FFPFFPF", "-", "error a.src:2 TestA fails intermittently"},
		{"network on both", "N", "N", "notice tests/need-network; incomplete tests/fail-on-both"},
		{"network error after passing on base", "N", "P", "incomplete tests/need-network"},
		{"new test with a network error and no recording", "N", "-", "incomplete tests/need-network"},
		{"new test that only prints a refused connection", "D", "-", "error a.src:2 TestA fails"},
		{"first run killed", "K", "P", "incomplete tests/not-run"},
		{"repeat killed", "FK", "P", "incomplete tests/not-run"},
		{"base killed", "F", "K", "incomplete tests/not-run"},
		{"runner error", "E", "P", "incomplete tests/not-run"},
		{"build error", "B", "P", "error a.src:2 The build fails: syntax error"},
		{"build error where only tests were broken", "B", "T", "error a.src:2 The build fails: syntax error"},
		{"build error on both", "B", "B", "incomplete build/fails-on-both"},
		{"build error that does not recur", "BP", "P", "incomplete build/flaky"},
		{"missing dependency", "M", "P", "incomplete build/missing-dependency"},
		{"base build killed", "B", "K", "incomplete tests/not-run"},
	} {
		t.Run(c.name, func(t *testing.T) { expectSummary(t, change, newScriptedRunner(c.head, c.base), c.expected) })
	}
}

// A failure on the head is always reported, regardless of the results of later runs.
func TestHeadFailureIsAlwaysReported(t *testing.T) {
	change := gittest.NewChange(t, baseFiles, editedSource)
	random := rand.New(rand.NewPCG(1, 2))
	generateScript := func() (script string) {
		const outcomes = "FFFPPPSCRND-KEBTM"
		for range 1 + random.IntN(6) {
			script += string(outcomes[random.IntN(len(outcomes))])
		}
		return script
	}
	for range 500 {
		head, base := "F"+generateScript(), generateScript()
		out := newChecker(change, newScriptedRunner(head, base)).CheckChange(t.Context(), lang.PlanFull)
		if len(out.Findings)+len(out.Diagnostics) == 0 {
			t.Errorf("head %s and base %s gave neither a finding nor a diagnostic", head, base)
		}
	}
}

func TestNewTestNeedsNoBaseResult(t *testing.T) {
	change := gittest.NewChange(t, gittest.Files{"a/a.src": "one\n"}, gittest.Files{"a/a_test.src": "TestA\n"})
	expectSummary(t, change, newScriptedRunner("F", "B"), "error a_test.src:1 TestA fails")
}

func TestOrderDependentFailureRunsWholeUnit(t *testing.T) {
	runner := langtest.Runner{OnRunTests: func(snapshot *execution.Snapshot, selection lang.Selection) (*lang.TestReport, error) {
		if snapshot.IsBase() || len(selection.IncludedTests) > 0 {
			return buildReport('P', selection)
		}
		return buildReport('F', selection)
	}}
	out := expectSummary(t, gittest.NewChange(t, baseFiles, editedSource), runner, "error a.src:2 TestA fails")
	if command := out.Findings[0].Evidence[0].Command; command != "fake a" {
		t.Errorf("command is %q, expected the whole unit", command)
	}
}

func TestPreexistingCrashDoesNotHideLaterRegression(t *testing.T) {
	crashingTest := lang.TestID{Unit: "a", Name: "TestCrash"}
	runner := langtest.Runner{OnRunTests: func(snapshot *execution.Snapshot, selection lang.Selection) (*lang.TestReport, error) {
		if !slices.Contains(selection.ExcludedTests, crashingTest) && (len(selection.IncludedTests) == 0 || slices.Contains(selection.IncludedTests, crashingTest)) {
			return &lang.TestReport{Tests: []lang.TestResult{{TestID: crashingTest, State: lang.Failed, Crashed: true}}, AbortedUnits: []string{"a"}}, nil
		} else if snapshot.IsBase() {
			return buildReport('P', selection)
		}
		return buildReport('F', selection)
	}}
	expectSummary(t, gittest.NewChange(t, baseFiles, editedSource), runner, "error a.src:2 TestA fails; notice tests/fail-on-both")
}

func TestUnitThatAlwaysAbortsIsIncomplete(t *testing.T) {
	runner := langtest.Runner{OnRunTests: func(*execution.Snapshot, lang.Selection) (*lang.TestReport, error) {
		return &lang.TestReport{Tests: []lang.TestResult{{Unit: "a", State: lang.Failed}}, AbortedUnits: []string{"a"}}, nil
	}}
	expectSummary(t, gittest.NewChange(t, baseFiles, editedSource), runner, "incomplete tests/aborted; notice tests/fail-on-both; incomplete tests/fail-on-both")
}

func TestFailuresWithOneCauseAreOneFinding(t *testing.T) {
	runner := langtest.Runner{OnRunTests: func(snapshot *execution.Snapshot, _ lang.Selection) (*lang.TestReport, error) {
		state := map[bool]lang.TestState{true: lang.Passed, false: lang.Failed}[snapshot.IsBase()]
		return &lang.TestReport{Tests: []lang.TestResult{
			{TestID: testA, State: state}, {Unit: "a", Name: "TestA", Case: "zero", State: state}, {Unit: "a", Name: "TestB", State: state},
			{Unit: "a", Name: "TestC", State: state, Output: "at other.src:1"},
		}}, nil
	}}
	change := gittest.NewChange(t, baseFiles, gittest.Files{"a/a.src": "one\nTWO\n", "a/other.src": "new\n"})
	expectSummary(t, change, runner, "error a.src:2 TestA/zero fails, with 1 more test; error other.src:1 TestC fails")
}

func TestFileWithNoRunnerIsReported(t *testing.T) {
	expectSummary(t, gittest.NewChange(t, baseFiles, gittest.Files{"tool.rb": "puts 1\n"}), newScriptedRunner("P", "P"), "notice tests/no-runner")
}

func TestUntestedLines(t *testing.T) {
	change := gittest.NewChange(t, baseFiles, gittest.Files{"a/a.src": "one\ntwo\nthree\n// comment\nfive\nsix\n"})
	runner := langtest.Runner{OnRunTests: func(_ *execution.Snapshot, selection lang.Selection) (*lang.TestReport, error) {
		file := selection.CoveragePaths[0]
		return &lang.TestReport{CoverageBlocks: []lang.CoverageBlock{{Path: file, StartLine: 1, EndLine: 6}, {Path: file, StartLine: 6, EndLine: 6, IsExecuted: true}}}, nil
	}}
	out := expectSummary(t, change, runner, "note a.src:3 No test executes 2 changed lines")
	if message := out.Observations[0].Message; message != "Lines: 3, 5." {
		t.Errorf("message is %q", message)
	}
}

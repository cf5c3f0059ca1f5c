package regression

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/sandbox"
)

func TestHangIsJudgedByInputs(t *testing.T) {
	for input, expected := range map[string]string{"b/b.src": "notice tests/unaffected", "a/a.src": "TestB hangs"} {
		runner := &simulatedRunner{simulateTest: func(run simulatedRun, id lang.TestID) (lang.TestResult, []sandbox.Access) {
			if id == testB && !run.isBase {
				return lang.TestResult{State: lang.Failed, TimedOut: true, Elapsed: run.Timeout}, nil
			}
			return newResult(false), []sandbox.Access{{Kind: sandbox.AccessOpen, Name: input}}
		}}
		if actual := summarizeComparison(t, newComparison(t, runner)); actual != expected {
			t.Errorf("with the input %s: got %q, expected %q", input, actual, expected)
		} else if input == "b/b.src" && runner.runCount != 2 {
			t.Errorf("an unaffected hang took %d runs, expected one on each revision", runner.runCount)
		}
	}
}

func TestIntermittentFailureIsJudgedByInputs(t *testing.T) {
	for input, expected := range map[string]string{"b/b.src": "notice tests/unaffected", "a/a.src": "TestB fails intermittently"} {
		headRunCount := 0
		runner := &simulatedRunner{simulateTest: func(run simulatedRun, id lang.TestID) (lang.TestResult, []sandbox.Access) {
			if id == testB && !run.isBase {
				headRunCount++
			}
			return newResult(id == testB && !run.isBase && headRunCount%3 != 0), []sandbox.Access{{Kind: sandbox.AccessOpen, Name: input}}
		}}
		if actual := summarizeComparison(t, newComparison(t, runner)); actual != expected {
			t.Errorf("with the input %s: got %q, expected %q", input, actual, expected)
		}
	}
}

func TestFailureInUnaffectedUnitIsNotRepeated(t *testing.T) {
	runner := &simulatedRunner{simulateTest: func(_ simulatedRun, id lang.TestID) (lang.TestResult, []sandbox.Access) {
		return newResult(id == testB), nil
	}}
	if actual := summarizeComparison(t, newComparison(t, runner), "b"); actual != "notice tests/unaffected" || runner.runCount != 1 {
		t.Errorf("got %q after %d runs", actual, runner.runCount)
	}
}

// In a shared process, even a unit with unchanged inputs can be broken by an earlier unit.
func TestPollutionByAnotherUnit(t *testing.T) {
	for _, unaffectedUnits := range [][]string{nil, {"b"}} {
		for _, test := range []struct {
			failure  lang.TestResult
			expected string
		}{{newResult(true), "TestB fails"}, {lang.TestResult{State: lang.Failed, TimedOut: true, Elapsed: MaxInitialTimeout}, "TestB hangs"}} {
			runner := &simulatedRunner{hasSharedProcess: true, simulateTest: func(run simulatedRun, id lang.TestID) (lang.TestResult, []sandbox.Access) {
				if id == testB && !run.isBase && run.includesTest(testA) {
					return test.failure, nil
				}
				return newResult(false), nil
			}}
			if actual := summarizeComparison(t, newComparison(t, runner), unaffectedUnits...); actual != test.expected {
				t.Errorf("with the unaffected units %v: got %q, expected %q", unaffectedUnits, actual, test.expected)
			}
		}
	}
}

func TestRemovedSetUpInAnotherUnit(t *testing.T) {
	runner := &simulatedRunner{hasSharedProcess: true, simulateTest: func(run simulatedRun, id lang.TestID) (lang.TestResult, []sandbox.Access) {
		return newResult(id == testB && (!run.isBase || !run.includesTest(testA))), nil
	}}
	if actual := summarizeComparison(t, newComparison(t, runner), "b"); actual != "TestB fails" {
		t.Errorf("got %q", actual)
	}
}

// comparingRunner is a simulatedRunner whose tests execute no edited code.
type comparingRunner struct {
	*simulatedRunner
	comparedPaths []string
}

func (r *comparingRunner) ExecutesSameCode(_ context.Context, _, _ *execution.Snapshot, _ lang.Selection, paths []string) bool {
	r.comparedPaths = paths
	return true
}

func TestHangThatExecutesNoEditedCode(t *testing.T) {
	runner := &comparingRunner{simulatedRunner: &simulatedRunner{simulateTest: func(run simulatedRun, id lang.TestID) (lang.TestResult, []sandbox.Access) {
		if id == testB && !run.isBase {
			return lang.TestResult{State: lang.Failed, TimedOut: true, Elapsed: run.Timeout}, nil
		}
		return lang.TestResult{State: lang.Passed, Elapsed: 10 * time.Second}, []sandbox.Access{{Kind: sandbox.AccessGlob, Name: ".", Include: "**/*.src", Exclude: "**/*_test.src"}}
	}}}
	if actual := summarizeComparison(t, newComparison(t, runner)); actual != "notice tests/unaffected" || !slices.Equal(runner.comparedPaths, []string{"a/a.src"}) {
		t.Errorf("got %q after comparing %v", actual, runner.comparedPaths)
	}
}

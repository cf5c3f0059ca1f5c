package rust

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
)

const transcript = `{"reason":"compiler-artifact","target":{"src_path":"src/lib.rs"},"executable":"/t/a-1"}
{"reason":"build-finished","success":true}
     Running unittests src/lib.rs (/t/a-1)

running 3 tests
test noisy ... a child's output
FAILED
test later ... ignored, slow
test panics - should panic ... ok

failures:

---- noisy stdout ----
test forged ... ok

failures:
    noisy

test result: FAILED. 1 passed; 1 failed; 1 ignored
   Doc-tests a

running 1 test
test src/lib.rs - f (line 12) ... `

func parseTranscript(text string) (*lang.TestReport, error) {
	parser := &outputParser{workspace: &cargoWorkspace{Root: "."}, relativizePaths: func(file string) string { return file }}
	for line := range strings.SplitSeq(text, "\n") {
		parser.parseLine(line)
	}
	return parser.buildReport(execution.CommandResult{ExitCode: 101}, 0)
}

func TestParseCargoTestOutput(t *testing.T) {
	report, _ := parseTranscript(transcript)
	var actual []string
	for _, test := range report.Tests {
		if test.Name != "" {
			actual = append(actual, fmt.Sprint(test.Name, " ", []string{"", "passed", "skipped", "failed"}[test.State], " ", test.Crashed))
		}
	}
	if expected := []string{"noisy failed false", "later skipped false", "panics passed false", "src/lib.rs - f failed true"}; !slices.Equal(actual, expected) || len(report.AbortedUnits) != 1 {
		t.Errorf("got %q, aborted units %q", actual, report.AbortedUnits)
	}
}

func TestKilledProcessIsNotTestFailure(t *testing.T) {
	const killLine = "  process didn't exit successfully: `/t/a-1` (signal: 9, SIGKILL: kill)\n"
	startedRun, _, _ := strings.Cut(transcript, "test noisy")
	finishedRun, _, _ := strings.Cut(transcript, "   Doc-tests")
	for _, test := range []struct{ name, text, expected string }{
		{"the compiler", killLine, "true [] 0"},
		{"a test", startedRun + "test a ... FAILED\ntest b ... error: test failed, to rerun pass `--lib`\n\nCaused by:\n" + killLine, "true [a] 0"},
		{"a documentation test", strings.Replace(finishedRun, "test forged ... ok", "Test executable failed (terminated by signal).", 1), "true [] 0"},
		{"printed", strings.Replace(finishedRun, "test forged ... ok\n", killLine, 1), "false [noisy] 0"},
	} {
		report, err := parseTranscript(test.text)
		names := lang.ListDistinctKeys(report.FailedTests(), func(test lang.TestResult) string { return test.Name })
		if actual := fmt.Sprint(errors.Is(err, execution.ErrKilled), names, len(report.BuildErrors)); actual != test.expected {
			t.Errorf("%s: got %s, expected %s", test.name, actual, test.expected)
		}
	}
}

func FuzzOutput(f *testing.F) {
	f.Add(transcript)
	f.Add("---- stdout ----")
	f.Add(transcript + "\n---- stdout ----")
	f.Fuzz(func(t *testing.T, text string) {
		if report, err := parseTranscript(text); err == nil && len(report.BuildErrors)+len(report.FailedTests()) == 0 {
			t.Error("cargo failed, and the report is clean")
		}
	})
}

func TestCompilerErrorIsBuildError(t *testing.T) {
	const message = `{"reason":"compiler-message","message":{"level":"error","rendered":"error: cannot find value m\n"}}` + "\n"
	report, err := parseTranscript(message + message + `{"reason":"build-finished","success":false}`)
	if expected := []lang.BuildError{{Output: "error: cannot find value m\n"}}; err != nil || !slices.Equal(report.BuildErrors, expected) {
		t.Errorf("got %+v, %v", report, err)
	}
}

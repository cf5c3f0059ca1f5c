package proof

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/proven/proven/host/internal/check/project"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git/gittest"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/lang/langtest"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
)

// runFakeTests treats each test file as a list of the values of a/a.src under which it
// passes. It does not build if it holds "uncompilable", or "needs-" and the current value.
func runFakeTests(snapshot *execution.Snapshot, _ lang.Selection) (*lang.TestReport, error) {
	report, value := &lang.TestReport{}, strings.TrimSpace(string(snapshot.ReadFile("a/a.src")))
	for _, file := range snapshot.ListFiles(langtest.Runner{}.IsTestFile) {
		test, accepted := lang.TestResult{Unit: "a", Name: file, State: lang.Failed}, strings.Fields(string(snapshot.ReadFile(file)))
		switch {
		case slices.Contains(accepted, "uncompilable") || slices.Contains(accepted, "needs-"+value):
			return &lang.TestReport{BuildErrors: []lang.BuildError{{Unit: "a", Output: "undefined"}}}, nil
		case slices.Contains(accepted, value):
			test.State = lang.Passed
		}
		report.Tests = append(report.Tests, test)
	}
	return report, nil
}

func newTestValidator(t *testing.T) *Validator {
	change := gittest.NewChange(t, gittest.Files{"a/a.src": "base\n", "a/old_test.src": "base head fixed\n"}, gittest.Files{"a/a.src": "head\n"})
	head, base := execution.NewSnapshots(nil, change, nil)
	return NewValidator(project.Checker{Change: change, Settings: &settings.Settings{Timeout: time.Minute}, Head: head, Base: base,
		Runners: []lang.Runner{langtest.Runner{OnRunTests: runFakeTests}}})
}

func newWrittenTest(file, content string) result.Test {
	return result.Test{Path: result.Path(file), Name: file, Content: content}
}

func TestValidateTestOutcomes(t *testing.T) {
	validator := newTestValidator(t)
	for _, c := range []struct {
		file, content string
		expected      Outcome
	}{
		{"a/new_test.src", "base", Proved},
		{"a/new_test.src", "head", Passes},
		{"a/new_test.src", "neither", FailsOnHeadAndBase},
		{"a/new_test.src", "needs-base", CannotRunOnBase},
		{"a/new_test.src", "uncompilable", DoesNotCompile},
		{"a/old_test.src", "base", Rejected},
		{"a/source.src", "base", Rejected},
		{"../new_test.src", "base", Rejected},
		{".git/new_test.src", "base", Rejected},
		{"a/a.src/new_test.src", "base", Rejected},
	} {
		actual, err := validator.ValidateTest(t.Context(), newWrittenTest(c.file, c.content))
		if err != nil || actual.Outcome != c.expected {
			t.Errorf("%s with %q: the test %s (%v), expected that it %s", c.file, c.content, actual.Outcome, err, c.expected)
		}
	}
}

func TestFixIsBaseForNewCode(t *testing.T) {
	validator, test := newTestValidator(t), newWrittenTest("a/new_test.src", "needs-base fixed")
	for value, expected := range map[string]Outcome{"fixed": Proved, "wrong": FailsOnHeadAndBase} {
		actual, err := validator.ValidateTestWithFix(t.Context(), test, FileContents{"a/a.src": []byte(value)})
		if err != nil || actual.Outcome != expected {
			t.Errorf("with %s, the test %s (%v), expected that it %s", value, actual.Outcome, err, expected)
		}
	}
}

func TestValidateFixAndRerun(t *testing.T) {
	validator := newTestValidator(t)
	proved, err := validator.ValidateTest(t.Context(), newWrittenTest("a/new_test.src", "base fixed breaking"))
	if err != nil {
		t.Fatal(err)
	}
	finding := result.Finding{Proof: result.ProofTest, Evidence: []result.Evidence{proved.Evidence}}
	if stillFails, _, err := validator.RerunEvidence(t.Context(), finding); !stillFails || err != nil {
		t.Errorf("rerun: stillFails is %v, error %v", stillFails, err)
	}
	if _, _, err := validator.RerunEvidence(t.Context(), result.Finding{}); !errors.Is(err, ErrNoRerunnableCheck) {
		t.Errorf("rerun with no evidence: error %v", err)
	}
	for detail, files := range map[string]FileContents{
		"":                      {"a/a.src": []byte("fixed")},
		"the proof still fails": {"a/a.src": []byte("wrong")},
		"breaks something else": {"a/a.src": []byte("breaking")},
		"is a test":             {"a/a.src": []byte("fixed"), "a/old_test.src": []byte("fixed")},
		"outside the tree":      {"../a.src": []byte("fixed")},
		"changes no file":       {},
	} {
		actual, err := validator.ValidateFix(t.Context(), finding, files)
		if err != nil || actual.Proved != (detail == "") || !strings.Contains(actual.Detail, detail) {
			t.Errorf("%q: got %+v, %v; expected %q", files, actual, err, detail)
		}
	}
}

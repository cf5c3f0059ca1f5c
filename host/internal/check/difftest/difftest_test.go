package difftest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/proven/proven/host/internal/cache"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git/gittest"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/mask"
	"github.com/proven/proven/host/internal/proof"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/host/internal/statedir"
)

// fakeBackend returns fixed comparisons for files with its suffix, and records its requests.
type fakeBackend struct {
	suffix      string
	comparisons []lang.Comparison
	err         error
	requests    []lang.DifferentialRequest
}

func (b *fakeBackend) IsSourceFile(path string) bool { return strings.HasSuffix(path, b.suffix) }

func (b *fakeBackend) FindDifferences(_ context.Context, request lang.DifferentialRequest) ([]lang.Comparison, error) {
	b.requests = append(b.requests, request)
	return b.comparisons, b.err
}

// newInputs returns the inputs for a change to main.a and main.b, with one language for each of backends.
func newInputs(t *testing.T, backends ...*fakeBackend) Inputs {
	in := Inputs{
		Change:    gittest.NewChange(t, gittest.Files{"main.a": "1", "main.b": "1"}, gittest.Files{"main.a": "2", "main.b": "2"}),
		Languages: []lang.Language{{ID: "no-backend"}},
	}
	for _, backend := range backends {
		in.Languages = append(in.Languages, lang.Language{ID: backend.suffix, DifferentialBackend: backend})
	}
	return in
}

func newResultCache(dir string) *cache.ResultCache {
	masker := mask.New(func(context.Context, []string) ([]string, error) { return nil, nil })
	return cache.NewResultCache(cache.FileCache(dir), masker, func() any { return "environment" })
}

// newDifference returns a difference whose title and test are both called name.
func newDifference(name string, severity result.Severity) lang.Difference {
	return lang.Difference{Rule: "x/old-new/panic", Title: name, Severity: severity, Evidence: result.Evidence{Test: &result.Test{Name: name}}}
}

// newFakeValidator returns a validateFunc that gives every test the same outcome.
func newFakeValidator(outcome proof.Outcome, err error) validateFunc {
	return func(context.Context, result.Test) (proof.TestResult, error) {
		return proof.TestResult{Outcome: outcome, Evidence: result.Evidence{Output: "validated"}}, err
	}
}

func listTitles(findings []result.Finding) (titles []string) {
	for _, finding := range findings {
		titles = append(titles, finding.Title)
	}
	return titles
}

func formatCodes(diagnostics []result.Diagnostic) string {
	var codes []string
	for _, diagnostic := range diagnostics {
		codes = append(codes, fmt.Sprintf("%s %s", diagnostic.Level, diagnostic.Code))
	}
	return strings.Join(codes, ", ")
}

func TestRunCallsOnlyBackendsOfChangedLanguages(t *testing.T) {
	var backends []*fakeBackend
	for _, suffix := range []string{".a", ".unchanged", ".b"} {
		backends = append(backends, &fakeBackend{suffix: suffix, comparisons: []lang.Comparison{{Differences: []lang.Difference{newDifference(suffix, "")}}}})
	}
	in := newInputs(t, backends...)
	in.Cache = newResultCache(t.TempDir())
	actual, err := Run(t.Context(), in)
	if titles := listTitles(actual.Observations); err != nil || !slices.Equal(titles, []string{".a", ".b"}) {
		t.Errorf("got observations %q and error %v, expected .a and .b", titles, err)
	}
}

func TestRunCachesOnlyDeterministicResults(t *testing.T) {
	for name, test := range map[string]struct {
		backend       fakeBackend
		expectedCalls int
	}{
		"deterministic":     {fakeBackend{comparisons: []lang.Comparison{{ExecutedFunctions: []string{"F"}}}}, 1},
		"nondeterministic":  {fakeBackend{comparisons: []lang.Comparison{{Nondeterministic: true}}}, 2},
		"deadline exceeded": {fakeBackend{comparisons: []lang.Comparison{{DeadlineExceeded: true}}}, 2},
		"killed":            {fakeBackend{comparisons: []lang.Comparison{{Err: execution.ErrKilled}}}, 2},
		"backend error":     {fakeBackend{err: errors.New("unreadable")}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			in, cacheDir := newInputs(t, &test.backend), t.TempDir()
			for range 2 {
				in.Cache = newResultCache(cacheDir)
				if _, err := Run(t.Context(), in); !errors.Is(err, test.backend.err) {
					t.Errorf("got error %v, expected %v", err, test.backend.err)
				}
			}
			if calls := len(test.backend.requests); calls != test.expectedCalls {
				t.Errorf("got %d backend calls, expected %d", calls, test.expectedCalls)
			}
		})
	}
}

func TestRunDisablesBackendWithoutInputsOrSandbox(t *testing.T) {
	for _, test := range []struct {
		inputCount            int
		isTrusted, isDisabled bool
	}{{0, true, true}, {100, false, true}, {100, true, false}} {
		backend := &fakeBackend{}
		in := newInputs(t, backend)
		in.Workspace = execution.NewWorkspace(in.Change, &settings.Settings{SandboxEnabled: false}, statedir.Dir(t.TempDir()))
		t.Cleanup(in.Workspace.Close)
		in.InputCount, in.Workspace.IsTrusted = test.inputCount, test.isTrusted
		if _, err := Run(t.Context(), in); err != nil {
			t.Fatal(err)
		}
		if err := backend.requests[0].DisabledErr; (err != nil) != test.isDisabled {
			t.Errorf("%+v: got DisabledErr %v", test, err)
		}
	}
}

func TestReportComparisonMapsValidationOutcomes(t *testing.T) {
	comparison := lang.Comparison{Differences: []lang.Difference{newDifference("crash", result.Error)}}
	for _, test := range []struct {
		outcome                        proof.Outcome
		err                            error
		findingCount, observationCount int
		codes                          string
	}{
		{outcome: proof.Proved, findingCount: 1},
		{outcome: proof.Passes},
		{outcome: proof.Flaky},
		{outcome: proof.NotRun, codes: "incomplete difftest/unproven"},
		{outcome: proof.FailsOnHeadAndBase, codes: "incomplete difftest/unproven"},
		{err: errors.New("no runner"), codes: "incomplete difftest/unproven, notice difftest/not-compared"},
		{err: execution.NewKilledError("test"), codes: "incomplete difftest/unproven, incomplete difftest/not-compared"},
	} {
		actual := reportComparison(t.Context(), comparison, newFakeValidator(test.outcome, test.err), nil)
		if len(actual.Findings) != test.findingCount || len(actual.Observations) != test.observationCount ||
			formatCodes(actual.Diagnostics) != test.codes || actual.Nondeterministic != (test.err != nil) {
			t.Errorf("%+v: got %+v", test, actual)
		}
	}
}

func TestReportDifferencesValidatesEveryErrorAndFewWarnings(t *testing.T) {
	severities := map[byte]result.Severity{'e': result.Error, 'w': result.Warning}
	for _, test := range []struct{ differences, findings, observations string }{
		{"w1 e1 e2 e3", "e1 e2 e3", "w1"},
		{"o1 w1 w2 e1", "e1 w1", "w2 o1"},
		{"w1 w2 w3", "w1 w2", "w3"},
		{"o1", "", "o1"},
	} {
		var differences []lang.Difference
		for name := range strings.FieldsSeq(test.differences) {
			differences = append(differences, newDifference(name, severities[name[0]]))
		}
		actual, _ := reportDifferences(t.Context(), differences, newFakeValidator(proof.Proved, nil), nil)
		if !slices.Equal(listTitles(actual.Findings), strings.Fields(test.findings)) || !slices.Equal(listTitles(actual.Observations), strings.Fields(test.observations)) {
			t.Errorf("%+v: got findings %q and observations %q", test, listTitles(actual.Findings), listTitles(actual.Observations))
		}
		for _, f := range actual.Findings {
			if f.Rule != "x/old-new/panic" || f.Severity != severities[f.Title[0]] || f.Proof != result.ProofTest || f.Evidence[0].Output != "validated" {
				t.Errorf("got finding %+v", f)
			}
		}
		for _, f := range actual.Observations {
			if f.Rule != "behaviour/x/old-new/panic" || f.Severity != result.Note || f.Evidence[0].Test.Name != f.Title {
				t.Errorf("got observation %+v", f)
			}
		}
	}
}

func TestReportComparisonIsIncompleteOnlyIfKilled(t *testing.T) {
	for expected, comparison := range map[string]lang.Comparison{
		"incomplete difftest/not-compared":                           {Err: execution.NewKilledError("compiler")},
		"notice difftest/not-compared":                               {Err: errors.New("timed out")},
		"notice difftest/stopped-early":                              {DeadlineExceeded: true},
		"notice difftest/not-compared, notice difftest/not-compared": {SkippedFunctions: map[string][]string{"new": {"F", "G"}, "sleeps": {"H"}}},
	} {
		if actual := formatCodes(reportComparison(t.Context(), comparison, nil, nil).Diagnostics); actual != expected {
			t.Errorf("%+v: got %q, expected %q", comparison, actual, expected)
		}
	}
}

func TestReportComparisonListsCoverage(t *testing.T) {
	comparison := lang.Comparison{InputCount: 250, ExecutedFunctions: []string{"p.F"}, MissedLines: []string{"p.a:7"}}
	checked := strings.Join(reportComparison(t.Context(), comparison, nil, nil).Checked, "\n")
	for _, expected := range []string{"250", "p.F", "p.a:7"} {
		if !strings.Contains(checked, expected) {
			t.Errorf("%q does not contain %q", checked, expected)
		}
	}
}

package agent

import (
	"testing"

	"github.com/proven/proven/host/internal/result"
)

func TestClaimsWithInvalidLocationsAreDropped(t *testing.T) {
	f := newFixture(t)
	f.setClaims(claim{Path: "pages.rb", StartLine: 4}, claim{Path: "pages.rb"}, claim{Path: "missing.rb", StartLine: 1}, claim{Path: "../pages.rb", StartLine: 1})
	actual, summary := f.runReview()
	f.requirePromptCount("prover", 0)
	if len(actual.Findings)+len(actual.Unproven) > 0 || !hasDiagnostic(summary, result.CodeClaimInvalidLocation, "4 claims") {
		t.Errorf("got %+v with diagnostics %v", actual, summary.Diagnostics)
	}
	if !f.hasTraceEvent("line 4 of pages.rb") {
		t.Error("the trace does not name the invalid line")
	}
}

func TestClaimsAreNormalized(t *testing.T) {
	for name, tc := range map[string]struct {
		input    claim
		severity result.Severity
		endLine  int
		title    string
	}{
		"quoted path":      {claim{Path: `"pages.rb"`, Severity: " Warning ", Title: "Off\n by one"}, result.Warning, 2, "Off by one"},
		"diff prefix":      {claim{Path: "b/pages.rb", Severity: "note", EndLine: 99, Message: "Off by one"}, result.Note, 3, "Off by one"},
		"unknown severity": {claim{Path: "./pages.rb", Severity: "minor"}, result.Error, 2, "untitled claim"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			tc.input.StartLine = 2
			f.setClaims(tc.input)
			stageResult, _ := f.runReview()
			actual := requireOneFinding(t, stageResult.Findings)
			if actual.Path != "pages.rb" || actual.Severity != tc.severity || actual.EndLine != tc.endLine || actual.Title != tc.title {
				t.Errorf("got %+v", actual)
			}
		})
	}
}

func TestClaimMayReferToDeletedFile(t *testing.T) {
	f := newFixture(t)
	f.head["pages.rb"] = ""
	actual, _ := f.runReview()
	requireOneFinding(t, actual.Findings)
}

func TestDuplicateClaimsMergeWithHighestSeverity(t *testing.T) {
	f := newFixture(t)
	f.setClaims(
		claim{Path: "pages.rb", StartLine: 2, Severity: "note", Title: "One page too many"},
		claim{Path: "pages.rb", StartLine: 1, EndLine: 3, Severity: "error", Title: "One page too many"},
		claim{Path: "pages.rb", StartLine: 2, Severity: "warning", Title: "Division by zero"},
	)
	actual, _ := f.runReview()
	f.requirePromptCount("prover", 2)
	if len(actual.Findings) != 2 || actual.Findings[0].Severity != result.Error || actual.Findings[1].Severity != result.Warning {
		t.Errorf("got %+v", actual.Findings)
	}
}

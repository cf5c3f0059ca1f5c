package agent

import (
	"strings"
	"testing"

	"github.com/proven/proven/host/internal/proof"
	"github.com/proven/proven/host/internal/result"
)

func TestFixerRetriesWithPreviousFailure(t *testing.T) {
	f := newFixture(t)
	f.setResponses("fixer", `{"edits": [{"path": "pages.rb", "old": " + 1", "new": " - 7"}]}`, editResponse)
	f.validator.fixResults = []proof.FixResult{{Detail: "expected 3 pages"}, {Proved: true}}
	actual, _ := f.runReview()
	assertContains(t, f.requirePromptCount("fixer", 2)[1], " - 7", "expected 3 pages")
	assertContains(t, requireOneFinding(t, actual.Findings).Fix.Diff, "+  (items + per - 1) / per")
}

func TestFixerDiscardsUnprovedEdits(t *testing.T) {
	for name, tc := range map[string]struct {
		response                                 string
		maxAttempts, promptCount, validatedCount int
	}{
		"tests fail":   {editResponse, 3, 3, 3},
		"invalid edit": {`{"edits": [{"path": "pages.rb", "old": "per", "new": ""}]}`, 3, 3, 0},
		"no edits":     {`{"edits": []}`, 3, 1, 0},
		"disabled":     {editResponse, 0, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.settings.MaxFixAttempts = tc.maxAttempts
			f.setResponses("fixer", tc.response)
			f.validator.fixResults = []proof.FixResult{{Detail: "a test fails"}}
			actual, _ := f.runReview()
			f.requirePromptCount("fixer", tc.promptCount)
			if fix := requireOneFinding(t, actual.Findings).Fix; fix != nil || f.validator.fixCount != tc.validatedCount {
				t.Errorf("got fix %+v after %d validations", fix, f.validator.fixCount)
			}
		})
	}
}

func TestFixerPromptIncludesAllAttemptsWithoutStepper(t *testing.T) {
	f := newFixture(t)
	f.settings.MaxFixAttempts = 3
	f.setResponses("fixer", `{"edits": [{"path": "pages.rb", "old": "`+strings.Repeat("word ", 2000)+`last word", "new": ""}]}`)
	f.runReview()
	if count := strings.Count(f.requirePromptCount("fixer", 3)[2], "last word"); count != 2 {
		t.Errorf("the third prompt contains %d complete attempts, expected 2", count)
	}
}

func TestFixerLimitsToolFindings(t *testing.T) {
	f := newFixture(t)
	f.setResponses("planner", `{"claims": []}`)
	evidence := []result.Evidence{{Check: &result.Check{}}}
	findings := []result.Finding{{Severity: result.Warning, Evidence: evidence}, {Severity: result.Error}}
	for line := range maxToolFindingFixes + 1 {
		findings = append(findings, result.Finding{Path: "pages.rb", StartLine: line + 1, Severity: result.Error, Proof: result.ProofTest, Evidence: evidence})
	}
	actual, _ := f.runReview(findings...)
	for i, finding := range actual.Findings {
		if expected := i >= 2 && i < 2+maxToolFindingFixes; (finding.Fix != nil) != expected {
			t.Errorf("finding %d has fix %+v", i, finding.Fix)
		}
	}
}

func TestApplyEdit(t *testing.T) {
	for _, tc := range []struct{ content, oldText, newText, expected string }{
		{"a\r\nb\r\nc\r\n", "a\nb", "a\nx", "a\r\nx\r\nc\r\n"},
		{"a\nb", "b", "c", "a\nc"},
		{"a a\n", "a", "b", ""},
		{"a\n", "", "b", ""},
		{"key = 1\n", "1", "[masked]", ""},
	} {
		actual, err := textEdit{OldText: tc.oldText, NewText: tc.newText}.applyToContent([]byte(tc.content))
		if string(actual) != tc.expected || (err != nil) != (tc.expected == "") {
			t.Errorf("%+v returned %q, %v", tc, actual, err)
		}
	}
}

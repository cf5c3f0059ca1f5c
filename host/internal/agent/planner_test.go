package agent

import (
	"strings"
	"testing"

	"github.com/proven/proven/host/internal/result"
)

func TestPlannerLookupRoundsAreLimited(t *testing.T) {
	f := newFixture(t)
	f.base["notes/far.txt"] = "An unrelated note.\n"
	f.setResponses("planner",
		`{"claims": [{"path": "pages.rb", "start_line": 2, "title": "Early claim"}], "need": ["notes/far.txt", "../outside.txt"]}`,
		`{"claims": [], "need": ["pages"]}`, `{"claims": [], "need": ["other"]}`)
	actual, _ := f.runReview()
	prompts := f.requirePromptCount("planner", maxLookupRounds+1)
	assertContains(t, prompts[1], "An unrelated note.", `"../outside.txt" was not found`)
	assertContains(t, prompts[2], lookUpTask("last"))
	requireOneFinding(t, actual.Findings)
}

func TestOversizedGuidelinesDoNotTruncateDiff(t *testing.T) {
	f := newFixture(t)
	f.base["lib/AGENTS.md"] = strings.Repeat("A guideline.\n", 10_000)
	f.head["lib/app.rb"] = "puts 'first'\nputs 'last'\n"
	_, summary := f.runReview()
	assertContains(t, f.requirePromptCount("planner", 1)[0], "2+puts 'last'")
	if !hasDiagnostic(summary, result.CodeReviewerInputOmitted, "PROVEN_MARKOVIAN_THRESHOLD") {
		t.Errorf("got diagnostics %v", summary.Diagnostics)
	}
}

func TestBinaryFileIsReportedAsOmitted(t *testing.T) {
	f := newFixture(t)
	f.head["binary.rb"] = "puts 1 # \x00\n"
	if _, summary := f.runReview(); !hasDiagnostic(summary, result.CodeReviewerInputOmitted, "binary.rb") {
		t.Errorf("got diagnostics %v", summary.Diagnostics)
	}
}

func TestPlannerFailureListsUnreadFiles(t *testing.T) {
	f := newFixture(t)
	f.setResponses("planner", "not JSON")
	if actual, summary := f.runReview(); len(actual.Checked) > 0 || !hasDiagnostic(summary, result.CodeReviewerFailed, "pages.rb") {
		t.Errorf("got %+v with diagnostics %v", actual, summary.Diagnostics)
	}
}

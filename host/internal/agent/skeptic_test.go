package agent

import (
	"testing"

	"github.com/proven/proven/host/internal/proof"
	"github.com/proven/proven/host/internal/result"
)

const (
	statedIntent       = "Always leave room for one more item on the last page."
	refutationResponse = `{"refuted": true, "reason": "It is intended.", "quote": "leave room for one more item"}`
)

func TestSkepticRefutesUnprovedClaim(t *testing.T) {
	f := newFixture(t)
	f.validator.testResults = newTestResults(proof.Passes)
	f.setResponses("skeptic", refutationResponse)
	if actual, _ := f.runReview(); !requireOneFinding(t, actual.Unproven).Refuted {
		t.Errorf("got %+v", actual)
	}
}

func TestSkepticDowngradesProofOnlyWithQuotedIntent(t *testing.T) {
	for name, tc := range map[string]struct {
		setUp    func(*fixture)
		intended bool
	}{
		"no stated intent":  {func(*fixture) {}, false},
		"intent option":     {func(f *fixture) { f.options.IntentText = statedIntent }, true},
		"pull request":      {func(f *fixture) { f.options.PullRequestText = statedIntent }, true},
		"added doc comment": {func(f *fixture) { f.head["pages.rb"] = "# " + statedIntent + "\n" + headSource }, true},
		"other added text":  {func(f *fixture) { f.head["pages.rb"] += "puts '" + statedIntent + "'\n" }, false},
		"crash": {func(f *fixture) {
			f.options.IntentText = statedIntent
			f.validator.testResults[0].Crashed = true
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.setResponses("skeptic", refutationResponse)
			tc.setUp(f)
			actual, _ := f.runReview()
			if len(actual.Findings)+len(actual.Observations) != 1 || (len(actual.Observations) == 1) != tc.intended {
				t.Errorf("got %+v", actual)
			}
		})
	}
}

func TestSkepticFailureKeepsProof(t *testing.T) {
	f := newFixture(t)
	f.setResponses("skeptic", "not JSON")
	actual, summary := f.runReview()
	requireOneFinding(t, actual.Findings)
	if !hasDiagnostic(summary, result.CodeReviewerFailed, "pages.rb:2") {
		t.Errorf("got diagnostics %v", summary.Diagnostics)
	}
}

func TestFindQuoteRequiresMatchInStatement(t *testing.T) {
	statements := []string{"Round up\n\nSo the count is now one higher.", "// Pages leaves room for\n// one more item.\n"}
	for response, expected := range map[skepticResponse]bool{
		{Quote: "leaves room for one more item"}:              true,
		{Quote: "Round up"}:                                   true,
		{Reason: `The commit says "the count is now one".`}:   true,
		{Quote: "leaves room for two more items"}:             false,
		{Quote: "the"}:                                        false,
		{Quote: "one more"}:                                   false,
		{Quote: "now one higher. Pages leaves room"}:          false,
		{Quote: "// . //", Reason: "the count is now higher"}: false,
		{}: false,
	} {
		if actual := response.findQuote(statements); (actual != "") != expected {
			t.Errorf("%+v returned the quote %q", response, actual)
		}
	}
}

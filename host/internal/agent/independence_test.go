package agent

import (
	"errors"
	"slices"
	"testing"

	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
)

const waiverEventID = "d_verify_independence_"

// newPoolFixture returns a fixture whose reviewers a, b and c are of three model families, and whose
// author is of the family of a.
func newPoolFixture(t *testing.T) *fixture {
	t.Helper()
	f := newFixture(t)
	f.settings.Reviewers = append(f.settings.Reviewers,
		settings.Reviewer{Name: "b", Provider: "command", Model: "gpt-x"}, settings.Reviewer{Name: "c", Provider: "command", Model: "gemini-x"})
	f.options.AuthorModel = "claude-y"
	return f
}

func TestReviewerSelection(t *testing.T) {
	for name, tc := range map[string]struct {
		pool, expected  []string
		doubled, waived bool
	}{
		"author's family is excluded":     {expected: []string{"b"}},
		"second pass on second reviewer":  {doubled: true, expected: []string{"b", "c"}},
		"second pass on only reviewer":    {pool: []string{"a", "b"}, doubled: true, expected: []string{"b"}},
		"no independent reviewer in pool": {pool: []string{"a"}, waived: true, expected: []string{"a"}},
	} {
		t.Run(name, func(t *testing.T) {
			f, passCount := newPoolFixture(t), 1
			f.options.Reviewers = tc.pool
			if tc.doubled {
				f.head["auth/login.rb"], passCount = "puts 1\n", 2
			}
			actual, summary := f.runReview()
			f.requirePromptCount("planner", passCount)
			requireOneFinding(t, actual.Findings)
			if !slices.Equal(summary.Reviewers, tc.expected) || *summary.IndependentReview == tc.waived {
				t.Errorf("got reviewers %v, independent %v", summary.Reviewers, *summary.IndependentReview)
			}
			if hasDiagnostic(summary, result.CodeIndependenceWaived, "") != tc.waived || f.hasTraceEvent(waiverEventID) != tc.waived {
				t.Errorf("got diagnostics %v, waiver in trace %v", summary.Diagnostics, f.hasTraceEvent(waiverEventID))
			}
		})
	}
}

func TestIndependenceIsUnsetForUnknownAuthor(t *testing.T) {
	if _, summary := newFixture(t).runReview(); summary.IndependentReview != nil {
		t.Errorf("got %v, expected nil", *summary.IndependentReview)
	}
}

func TestIncompleteReviewRecordsNoWaiver(t *testing.T) {
	f := newPoolFixture(t)
	f.options.Reviewers = []string{"a"}
	f.setResponses("skeptic", "not JSON")
	f.runReview()
	if f.hasTraceEvent(waiverEventID) {
		t.Error("the trace records a waiver")
	}
}

func TestRequiredIndependenceRejectsWaiver(t *testing.T) {
	f := newPoolFixture(t)
	f.options.Reviewers = []string{"a"}
	f.settings.Verify.RequireIndependentReview = true
	if _, err := f.newOrchestrator(); !errors.As(err, new(*settings.InvalidSettingError)) {
		t.Errorf("got %v, expected an invalid setting error", err)
	}
}

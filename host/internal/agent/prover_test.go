package agent

import (
	"errors"
	"testing"

	"github.com/proven/proven/host/internal/proof"
	"github.com/proven/proven/host/internal/result"
)

func TestProverOutcomes(t *testing.T) {
	// Each case lists the outcome of every expected attempt, so its length is the expected prompt count.
	for name, outcomes := range map[string][]proof.Outcome{
		"proved":                   {proof.Proved},
		"passes":                   {proof.Passes},
		"fails on base and head":   {proof.FailsOnHeadAndBase},
		"flaky":                    {proof.Flaky},
		"compile error is retried": {proof.DoesNotCompile, proof.Proved},
		"skipped test is retried":  {proof.NotRun, proof.Proved},
		"rejected test is retried": {proof.Rejected, proof.Proved},
		"only one retry":           {proof.Rejected, proof.DoesNotCompile},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.validator.testResults = newTestResults(outcomes...)
			actual, _ := f.runReview()
			prompts := f.requirePromptCount("prover", len(outcomes))
			if len(prompts) > 1 {
				assertContains(t, prompts[1], lookUpTask("repair"), string(outcomes[0]), "validator detail", "pages(20, 10)")
			}
			if last := outcomes[len(outcomes)-1]; last != proof.Proved {
				assertContains(t, requireOneFinding(t, actual.Unproven).Reason, string(last))
				f.requirePromptCount("fixer", 0)
			} else if finding := requireOneFinding(t, actual.Findings); finding.Proof != result.ProofTest || len(finding.Evidence) != 1 {
				t.Errorf("got %+v", finding)
			}
		})
	}
}

func TestProverIsSkippedWithoutRunner(t *testing.T) {
	f := newFixture(t)
	f.validator.testHint = ""
	actual, _ := f.runReview()
	f.requirePromptCount("prover", 0)
	requireOneFinding(t, actual.Unproven)
}

func TestProverMayReturnNoTest(t *testing.T) {
	f := newFixture(t)
	f.setResponses("prover", `{"path": ""}`)
	actual, _ := f.runReview()
	requireOneFinding(t, actual.Unproven)
	if f.validator.testCount != 0 {
		t.Errorf("ran %d tests, expected 0", f.validator.testCount)
	}
}

func TestValidatorErrorMakesReviewIncomplete(t *testing.T) {
	f := newFixture(t)
	f.validator.testErr = errors.New("disk full")
	actual, summary := f.runReview()
	requireOneFinding(t, actual.Unproven)
	if !hasDiagnostic(summary, result.CodeReviewerFailed, "disk full") {
		t.Errorf("got diagnostics %v", summary.Diagnostics)
	}
}

func TestNewCodeUsesFixAsBase(t *testing.T) {
	for _, outcomeWithFix := range []proof.Outcome{proof.Proved, proof.FailsOnHeadAndBase} {
		f := newFixture(t)
		f.validator.testResults = newTestResults(proof.CannotRunOnBase)
		f.validator.resultWithFix = newTestResults(outcomeWithFix)[0]
		actual, _ := f.runReview()
		if outcomeWithFix != proof.Proved {
			assertContains(t, requireOneFinding(t, actual.Unproven).Reason, "no fix made it pass")
		} else if requireOneFinding(t, actual.Findings).Fix == nil || len(f.model.prompts["fixer"]) != 1 {
			t.Errorf("got %+v after %d Fixer prompts", actual.Findings, len(f.model.prompts["fixer"]))
		}
	}
}

package regression

import (
	"context"
	"time"

	"github.com/proven/proven/host/internal/lang"
)

const (
	// maxRateRounds and rateTimeBudget bound the repeats that compare a flaky test's failure rates.
	maxRateRounds  = 30
	rateTimeBudget = 2 * time.Minute
	// minRateRounds is the number of rounds after which a test that has not failed again is given up on.
	minRateRounds = 8
	// maxChance is the greatest probability that equal failure rates gave the observed runs.
	// With no failure on the base, reaching it takes from 7 failures in 7 rounds to 10 in 30.
	maxChance = 0.0005
)

// failureRate counts the rounds of one test on the head, in none of which the base failed.
type failureRate struct{ failureCount, roundCount int }

// computeChance returns the one-sided p-value of Fisher's exact test: the probability
// that every failure falls on the head if both revisions fail equally often.
func (r failureRate) computeChance() float64 {
	chance := 1.0
	for i := range r.failureCount {
		chance *= float64(r.roundCount-i) / float64(2*r.roundCount-i)
	}
	return chance
}

// compareFailureRates repeats the flaky failures on both revisions. One that keeps failing on the
// head while the base never fails becomes Regressed or Added. One failure on the base leaves it Flaky.
func (c failureClassifier) compareFailureRates(ctx context.Context, selection lang.Selection, failures []*Failure) error {
	failures = filterFailures(failures, func(f *Failure) bool {
		return f.Class == Flaky && !f.isUnaffected && f.Name != "" && !f.hasUnstableID && f.baseResult.State != lang.Failed
	})
	for _, f := range failures {
		if f.repeatCount == 0 {
			f.scope = testScope // no scope reproduced it, so the cheapest will do
		}
	}
	for s := testScope; s <= selectionScope; s++ {
		group := filterFailures(failures, func(f *Failure) bool { return f.scope == s && !f.TimedOut })
		if s != selectionScope { // there, the inputs of other units matter too
			if err := c.excuseUnaffectedTests(ctx, s.narrowSelection(selection, group), group); err != nil {
				return err
			}
			group = filterFailures(group, func(f *Failure) bool { return !f.isUnaffected && f.baseResult.State != lang.Failed })
		}
		if err := c.compareRatesInScope(ctx, selection, group, s); err != nil {
			return err
		}
	}
	hangs := filterFailures(failures, func(f *Failure) bool { return f.scope == testScope && f.TimedOut && f.baseResult.State == lang.Passed })
	selection.Timeout = min(computeHangTimeout(hangs), selection.Timeout)
	return c.compareRatesInScope(ctx, selection, hangs, testScope)
}

func (c failureClassifier) compareRatesInScope(ctx context.Context, selection lang.Selection, failures []*Failure, s scope) error {
	for startTime := time.Now(); len(failures) > 0; {
		repeated := s.narrowSelection(selection, failures)
		headReport, err := RunRequiredTests(ctx, c.Runner, c.Head, repeated, listTestIDs(failures))
		if err != nil {
			return err
		}
		baseReport, baseIDs, err := c.runRequiredOnBase(ctx, failures, repeated)
		if err != nil {
			return err
		}
		var undecided []*Failure
		for i, f := range failures {
			f.rate.roundCount++
			if headReport.FindTest(f.TestID).State == lang.Failed {
				f.rate.failureCount++
			}
			onBase := Failure{}
			onBase.classifyAgainstBase(baseReport, baseIDs[i])
			switch {
			case onBase.Class > Added:
				f.rate = failureRate{}
			case f.rate.computeChance() <= maxChance:
				f.Class, f.reproducingSelection = onBase.Class, repeated
			case f.rate.roundCount >= minRateRounds && f.rate.failureCount == 0:
			case f.rate.roundCount < maxRateRounds && time.Since(startTime) < rateTimeBudget:
				undecided = append(undecided, f)
			}
		}
		failures = undecided
	}
	return nil
}

package regression

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
)

const (
	// A test hangs if it takes hangTimeoutFactor times as long as on the base, and at least minHangTimeout.
	hangTimeoutFactor, minHangTimeout = 10, 5 * time.Second
	// hangRoundCount is the number of rounds on both revisions that confirm a hang. Each times
	// the base again, because the machine's load may have risen since the one before.
	hangRoundCount = 2
)

// isMerelySlow reports whether passed, a run of f that passed, took so long that load alone explains f's timeout.
func (f *Failure) isMerelySlow(passed lang.TestResult) bool {
	return hangTimeoutFactor*passed.Elapsed >= f.Elapsed
}

// computeHangTimeout returns the time after which all of failures, which pass on the base, hang.
func computeHangTimeout(failures []*Failure) time.Duration {
	timeout := minHangTimeout
	for _, f := range failures {
		timeout = max(timeout, hangTimeoutFactor*f.baseResult.Elapsed)
	}
	return timeout.Round(time.Second)
}

// classifyTimeouts times each test on the base, and reruns it on the head with hangTimeoutFactor times that duration.
func (c failureClassifier) classifyTimeouts(ctx context.Context, selection lang.Selection, failures []*Failure) error {
	pending := failures
	for round := 0; round < hangRoundCount && len(pending) > 0; round++ {
		if err := c.runHangRound(ctx, selection, pending, round == 0); err != nil {
			return err
		}
		pending = FilterByClass(pending, Regressed)
	}
	selection.Timeout = cmp.Or(c.Selection.Timeout, MaxInitialTimeout)
	return c.rerunInWiderScopes(ctx, selection, failures)
}

func (c failureClassifier) runHangRound(ctx context.Context, selection lang.Selection, failures []*Failure, isFirstRound bool) error {
	selection = testScope.narrowSelection(selection, failures)
	selection.Timeout = c.RemainingTime(ctx) / 3
	recorded := c
	var recording *execution.Recording
	recorded.Base, recording = c.Base.WithRecording()
	if err := recorded.runOnBase(ctx, failures, selection); err != nil {
		return err
	}
	if isFirstRound {
		c.markUnaffectedTests(ctx, selection, failures, recording)
	}
	for _, f := range failures {
		if f.isUnaffected && f.isMerelySlow(f.baseResult) {
			f.scope = selectionScope // no other test is needed to explain it
		}
	}
	if failures = filterFailures(failures, (*Failure).mayBeCausedByChange); len(failures) == 0 {
		return nil
	}
	selection = testScope.narrowSelection(selection, failures)
	if !slices.ContainsFunc(failures, func(f *Failure) bool { return f.Class != Regressed }) { // otherwise the base gives no duration
		selection.Timeout = min(computeHangTimeout(failures), selection.Timeout)
	}
	selection.Timeout = selection.Timeout.Round(time.Second)
	return c.rerunOnHead(ctx, failures, selection)
}

package regression

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
)

const (
	// requiredRepeatCount is the number of reruns that must fail on the head and pass on the base. A test
	// that fails half the time is misclassified as a regression once in 128 reviews.
	requiredRepeatCount = 3
	// retryTimeBudget is the time after which no further repeat starts.
	retryTimeBudget = 20 * time.Second
	// MaxInitialTimeout is the maximum timeout of a unit's first run, which detects a hanging test.
	// A slow unit is resumed after the tests that finished.
	MaxInitialTimeout = 30 * time.Second
)

// ChooseInitialTimeout returns the timeout for the first run of a selection.
func ChooseInitialTimeout(ctx context.Context, in check.Inputs) time.Duration {
	return min(MaxInitialTimeout, in.RemainingTime(ctx)/5)
}

// failureClassifier assigns a Class to each failure, by rerunning the tests on the head and running them on the base.
type failureClassifier struct {
	check.Comparison
	// passedTests lists the top-level tests that passed in the run whose failures are classified.
	passedTests []lang.TestID
	// findsWithheld enables the classes of tests that need what the sandbox withholds.
	findsWithheld bool
}

// ClassifyFailures classifies the tests that failed on the head under selection. If a kill
// leaves some without a class, it returns the others with execution.ErrKilled.
func ClassifyFailures(ctx context.Context, comparison check.Comparison, selection lang.Selection, tests []lang.TestResult) ([]*Failure, error) {
	return failureClassifier{Comparison: comparison, findsWithheld: true}.classifyReport(ctx, selection, &lang.TestReport{Tests: tests})
}

// classifyReport is ClassifyFailures for the failed tests of report.
func (c failureClassifier) classifyReport(ctx context.Context, selection lang.Selection, report *lang.TestReport) ([]*Failure, error) {
	var failures []*Failure
	for _, test := range report.Tests {
		if test.State == lang.Failed {
			failures = append(failures, &Failure{TestResult: test})
		} else if test.State == lang.Passed && test.IsTopLevel() {
			c.passedTests = append(c.passedTests, test.TestID)
		}
	}
	if err := c.classifyCompleted(ctx, selection, filterFailures(failures, func(f *Failure) bool { return !f.TimedOut }), report.UnaffectedUnits); err != nil {
		return nil, err
	}
	err := c.classifyTimeouts(ctx, selection, filterFailures(failures, func(f *Failure) bool { return f.TimedOut }))
	classified := filterFailures(failures, func(f *Failure) bool { return f.Class != killed && (err == nil || !f.TimedOut) })
	if len(classified) < len(failures) {
		err = cmp.Or(err, fmt.Errorf("the repeat of a failed test %w", execution.ErrKilled))
	}
	if c.findsWithheld {
		err = cmp.Or(err, c.findWithheldResources(ctx, selection, classified))
	}
	return classified, err
}

// classifyCompleted repeats failures in isolation, and then with the tests that ran before them where that may change their Class.
func (c failureClassifier) classifyCompleted(ctx context.Context, selection lang.Selection, failures []*Failure, unaffectedUnits []string) error {
	if err := c.excuseUnaffectedUnits(ctx, selection, failures, unaffectedUnits); err != nil {
		return err
	}
	if err := c.rerunOnHeadAndBase(ctx, selection, FilterByClass(failures, Regressed), testScope); err != nil {
		return err
	}
	if err := c.recheckFailuresOnBase(ctx, selection, FilterByClass(failures, FailsOnBoth)); err != nil {
		return err
	}
	return c.rerunInWiderScopes(ctx, selection, failures)
}

// rerunOnHeadAndBase classifies failures by rerunning the part of selection that s gives. The
// revisions alternate, because tests that share a port or a file cannot run concurrently.
func (c failureClassifier) rerunOnHeadAndBase(ctx context.Context, selection lang.Selection, failures []*Failure, s scope) error {
	for _, f := range failures {
		f.Class, f.scope = Regressed, s
	}
	startTime := time.Now()
	hasTimeForRound := func(round int) bool {
		// A test that has passed in isolation is more likely to be flaky, so one round is too little evidence.
		needsSecondRound := s > testScope && round == 1 && 2*time.Since(startTime) < c.RemainingTime(ctx)
		return needsSecondRound || time.Since(startTime) < retryTimeBudget
	}
	for round := 0; round < requiredRepeatCount && len(failures) > 0 && hasTimeForRound(round); round++ {
		if err := c.rerunOnHead(ctx, failures, s.narrowSelection(selection, failures)); err != nil {
			return err
		}
		regressed := FilterByClass(failures, Regressed)
		if err := c.runOnBase(ctx, regressed, s.narrowSelection(selection, regressed)); err != nil {
			return err
		}
		failures = filterFailures(failures, (*Failure).mayBeCausedByChange)
	}
	return nil
}

func (c failureClassifier) rerunOnHead(ctx context.Context, failures []*Failure, selection lang.Selection) error {
	report, err := RunRequiredTests(ctx, c.Runner, c.Head, selection, listTestIDs(failures))
	if err != nil && !errors.Is(err, execution.ErrKilled) {
		return err
	}
	for _, f := range failures {
		f.repeatResult = report.FindTest(f.TestID)
		if f.repeatResult.State == lang.Absent && f.IsTopLevel() && len(selection.IncludedTests) == 0 && report.IsComplete() {
			f.repeatResult = report.FindStableTest(f.TestID)
			f.hasUnstableID = f.repeatResult.State != lang.Absent
		}
		switch state := f.repeatResult.State; {
		case state == lang.Failed:
			f.repeatCount, f.reproducingSelection, f.isUnaffected = f.repeatCount+1, selection, false
		case err != nil:
			f.Class = killed
		case f.TimedOut && state == lang.Passed && f.repeatCount == 0 && f.isMerelySlow(f.repeatResult):
			f.Class = Slow
		default:
			f.Class = Flaky
		}
	}
	return nil
}

func (c failureClassifier) runOnBase(ctx context.Context, failures []*Failure, selection lang.Selection) error {
	if len(failures) == 0 {
		return nil
	}
	report, ids, err := c.runRequiredOnBase(ctx, failures, selection)
	if err != nil && !errors.Is(err, execution.ErrKilled) {
		return err
	}
	for i, f := range failures {
		if f.hasUnstableID {
			ids[i] = report.FindStableTest(ids[i]).TestID
		}
		f.classifyAgainstBase(report, ids[i])
		if err != nil && f.baseResult.State != lang.Passed {
			f.Class = killed
		}
	}
	return nil
}

// runRequiredOnBase runs selection on the base, and returns the IDs that failures have there.
func (c failureClassifier) runRequiredOnBase(ctx context.Context, failures []*Failure, selection lang.Selection) (*lang.TestReport, []lang.TestID, error) {
	ids := listTestIDs(failures)
	for i := range ids {
		ids[i].Unit = c.FindBasePath(ids[i].Unit)
	}
	baseSelection, exists := c.MapSelectionToBase(selection)
	if !exists {
		return &lang.TestReport{}, ids, nil
	}
	report, err := RunRequiredTests(ctx, c.Runner, c.Base, baseSelection, ids)
	return report, ids, err
}

// classifyAgainstBase updates f from a report of the base, in which the test is id.
func (f *Failure) classifyAgainstBase(report *lang.TestReport, id lang.TestID) {
	f.baseResult = report.FindTest(id)
	parent, unit := report.FindTest(id.Parent()), report.FindTest(lang.TestID{Unit: id.Unit})
	switch buildError := report.FindBuildError(id.Unit); {
	case f.baseResult.State == lang.Passed:
	case f.repeatCount > 1:
		f.Class = Flaky // it passed on the base in an earlier round
	case f.baseResult.State == lang.Failed:
		f.Class = FailsOnBoth
	case buildError != nil:
		f.Class, f.baseErrorOutput = NoBaseResult, buildError.Output
	case f.baseResult.State == lang.Absent && parent.State == lang.Failed:
		f.Class, f.baseErrorOutput = NoBaseResult, parent.Output
	case parent.State == lang.Absent && unit.State == lang.Failed:
		f.Class, f.baseErrorOutput = NoBaseResult, unit.Output
	default:
		f.Class = Added
	}
}

// RunRequiredTests runs selection, and then runs in isolation each required test that an
// aborted run did not reach. Even with an error it returns a report, of the tests that finished.
func RunRequiredTests(ctx context.Context, runner lang.Runner, snapshot *execution.Snapshot, selection lang.Selection, required []lang.TestID) (*lang.TestReport, error) {
	report, err := runner.RunTests(ctx, snapshot, selection)
	if err != nil || len(lang.ListDistinctTestNames(selection.IncludedTests)) == 1 {
		return cmp.Or(report, &lang.TestReport{}), err
	}
	for _, id := range required {
		isAborted := slices.Contains(report.AbortedUnits, id.Unit) || slices.Contains(report.AbortedUnits, "")
		if !isAborted || report.FindTest(id.Parent()).State != lang.Absent {
			continue
		}
		isolated, err := runner.RunTests(ctx, snapshot, selection.WithOnlyTests(id.Parent()))
		if err != nil {
			return report, err
		}
		report.Tests = append(report.Tests, isolated.Tests...)
	}
	return report, nil
}

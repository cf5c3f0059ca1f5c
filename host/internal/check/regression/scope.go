package regression

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/lang"
)

// scope is how much of a selection runs with a failed test, which can depend on, or be broken by, an earlier one.
type scope int

const (
	// testScope runs only the failed tests.
	testScope scope = iota
	// unitScope runs all tests of their units.
	unitScope
	// selectionScope runs the whole selection.
	selectionScope
)

// narrowSelection returns the part of selection that repeats failures in scope s.
func (s scope) narrowSelection(selection lang.Selection, failures []*Failure) lang.Selection {
	switch s {
	case testScope:
		return selection.WithOnlyTests(listTestIDs(failures)...)
	case unitScope:
		return selection.WithUnitsOf(listTestIDs(failures)...)
	}
	return selection
}

// findWidestScope returns the scope that holds every test of selection that can share a process with a failed one.
func (c failureClassifier) findWidestScope(selection lang.Selection) scope {
	info := c.Runner.Info()
	// A runner that cannot attribute accesses to units, such as Maven or a configured one, may share a process too.
	mayShareProcess := info.HasSharedProcess || !info.CanSelectUnits && !info.IsSupplementary
	switch {
	case len(selection.IncludedTests) > 0:
		return testScope
	case !mayShareProcess, len(selection.Units) == 1:
		return unitScope
	}
	return selectionScope
}

// rerunInWiderScopes repeats each failure that has not recurred with more and more of the tests that ran before it.
func (c failureClassifier) rerunInWiderScopes(ctx context.Context, selection lang.Selection, failures []*Failure) error {
	for wider := unitScope; wider <= c.findWidestScope(selection); wider++ {
		unreproduced := filterFailures(failures, func(f *Failure) bool {
			addsTests := f.Unit != "" && (f.Name != "" || wider == selectionScope)
			return f.Class == Flaky && f.repeatCount == 0 && f.scope < wider && addsTests
		})
		if err := c.rerunOnHeadAndBase(ctx, selection, unreproduced, wider); err != nil {
			return err
		}
	}
	return nil
}

// recheckFailuresOnBase runs on the base, after earlier tests, the failures that fail on both revisions in
// isolation. One that then passes depends on an earlier test, and is left for rerunInWiderScopes.
func (c failureClassifier) recheckFailuresOnBase(ctx context.Context, selection lang.Selection, failures []*Failure) error {
	widest := c.findWidestScope(selection)
	var editedUnits []lang.TestID
	if widest == selectionScope {
		editedUnits = c.listEditedUnits(selection.Dir)
	}
	failures = filterFailures(failures, func(f *Failure) bool { return f.Name != "" && (!f.isUnaffected || len(editedUnits) > 0) })
	if len(failures) == 0 || widest == testScope {
		return nil
	}
	recheck := widest.narrowSelection(selection, failures)
	if !slices.ContainsFunc(failures, func(f *Failure) bool { return !f.hasSameOutputOnBase() }) {
		// This is the usual failure that the base has too, so only the likeliest causes run, under the first run's timeout.
		recheck = selection.WithUnitsOf(append(listTestIDs(failures), editedUnits...)...)
		recheck.Timeout = cmp.Or(c.Selection.Timeout, selection.Timeout)
	}
	report, baseIDs, err := c.runRequiredOnBase(ctx, failures, recheck)
	isAffected := func(f *Failure) bool { return !f.isUnaffected }
	if whole, exists := c.MapSelectionToBase(selection); err == nil && exists && c.Runner.Info().HasSharedProcess && len(recheck.Units) > 0 && slices.ContainsFunc(failures, isAffected) {
		// A test can also rely on what any other file imports. Records usually make this run short.
		var wholeReport *lang.TestReport
		if wholeReport, err = c.RunOrReuseTests(ctx, c.Base, whole); wholeReport != nil {
			report = report.WithoutTests(func(test lang.TestResult) bool { return wholeReport.FindTest(test.TestID).State == lang.Passed })
			report.Tests = append(report.Tests, wholeReport.WithoutTests(func(test lang.TestResult) bool { return test.State != lang.Passed }).Tests...)
		}
	}
	for i, f := range failures {
		switch {
		case report.FindTest(baseIDs[i]).State == lang.Passed:
			f.Class, f.scope, f.repeatCount, f.isUnaffected, f.baseResult = Flaky, widest-1, 0, false, report.FindTest(baseIDs[i])
		case errors.Is(err, execution.ErrKilled):
			f.Class = killed
		}
	}
	if errors.Is(err, execution.ErrKilled) {
		return nil
	}
	return err
}

// listEditedUnits returns the base's units, in the project dir, whose test files the change edits or deletes.
func (c failureClassifier) listEditedUnits(dir string) (ids []lang.TestID) {
	for _, file := range c.Change.Files {
		if file.Status == git.Added || !c.Runner.IsTestFile(file.BasePath()) {
			continue
		}
		if located, err := c.Runner.LocateTest(c.Base, file.BasePath(), ""); err == nil && located.Dir == dir {
			for _, unit := range located.Units {
				ids = append(ids, lang.TestID{Unit: unit})
			}
		}
	}
	return ids
}

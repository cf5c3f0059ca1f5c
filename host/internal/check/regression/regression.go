// Package regression compares build errors and test failures of the head with
// the base, and reports those that the change causes. The rules are the same for
// every language; the commands come from a lang.Runner.
package regression

import (
	"cmp"
	"context"
	"slices"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/result"
)

const (
	// TraceStage is the stage name of the project checks' events in a trace.
	TraceStage = "evidence"
	// maxResumeCount bounds how often an aborted unit is restarted after the tests that ran.
	maxResumeCount = 25
	// maxResumeCountAfterFinding is the bound once the unit has a finding, which determines the verdict.
	maxResumeCountAfterFinding = 3
)

// testComparison accumulates the failures of one selection over all of its runs.
type testComparison struct {
	check.Comparison
	result.StageResult
	failures []*Failure
	// passingUnits holds the units in which a test passed.
	passingUnits map[string]bool
	// runsHeadTests is false for the base's version of edited tests, whose failure has rules of its own.
	runsHeadTests bool
}

// CompareTests classifies the failures in report, a run of c.Selection on the head, and
// runs the tests that a crash or a hang prevented from running. With an error, the result is partial.
func CompareTests(ctx context.Context, c check.Comparison, report *lang.TestReport) (result.StageResult, error) {
	t := &testComparison{Comparison: c, runsHeadTests: true, passingUnits: map[string]bool{}}
	report = dropInterruptedTests(report, c.Selection)
	err := t.addReport(ctx, c.Selection, report)
	for _, unit := range report.AbortedUnits {
		err = cmp.Or(err, t.resumeUnit(ctx, unit, report))
	}
	err = cmp.Or(err, reclassifyRenamedFailures(ctx, c, report, t.failures))
	t.Merge(reportFailures(ctx, c, t.failures))
	if len(t.Findings) == 0 {
		t.AddDiagnostics(t.diagnoseUncheckedUnits()...)
	}
	if len(t.Findings) == 0 && err == nil && c.IsFullReview() && !c.Runner.Info().IsSupplementary {
		var diagnostics []result.Diagnostic
		diagnostics, err = failureClassifier{Comparison: c}.diagnoseSkippedTests(ctx, report)
		t.AddDiagnostics(diagnostics...)
	}
	return t.StageResult, err
}

// diagnoseUncheckedUnits makes the review incomplete if tests fail on both revisions and
// none passes, either in the whole selection or in a unit that the change touches directly.
func (t *testComparison) diagnoseUncheckedUnits() (diagnostics []result.Diagnostic) {
	failures := filterFailures(t.failures, func(f *Failure) bool { return f.Class == FailsOnBoth || f.Class == NeedsNetwork })
	for _, unit := range lang.ListDistinctKeys(failures, func(f *Failure) string { return f.Unit }) {
		isUnchecked := !t.passingUnits[unit] && (len(t.passingUnits) == 0 || slices.Contains(t.Selection.ChangedPaths, unit))
		if isUnchecked && !t.Runner.Info().IsSupplementary {
			first := failures[slices.IndexFunc(failures, func(f *Failure) bool { return f.Unit == unit })]
			diagnostics = append(diagnostics, result.CodeTestsFailOnBoth.Incompletef("No test of %s passes, so the change is not checked there. %s fails on the head with: %s",
				t.DescribeUnit(unit), DescribeTest(first.TestID), check.ExtractErrorMessage(t.Head.RelativizePaths(first.Output))).WithPath(unit))
		}
	}
	return diagnostics[:min(len(diagnostics), maxNamedTests)]
}

// dropInterruptedTests removes the timed-out tests that ran for less than half of selection.Timeout.
func dropInterruptedTests(report *lang.TestReport, selection lang.Selection) *lang.TestReport {
	return report.WithoutTests(func(test lang.TestResult) bool { return test.TimedOut && test.Elapsed < selection.Timeout/2 })
}

// addReport counts the tests in report and classifies those that failed.
func (t *testComparison) addReport(ctx context.Context, selection lang.Selection, report *lang.TestReport) error {
	for _, test := range report.Tests {
		switch {
		case test.Name == "":
		case test.State == lang.Passed:
			t.passingUnits[test.Unit] = true
			t.countPassedTest(test)
		case test.IsTopLevel() && test.State == lang.Failed:
			t.Tests.Failed++
		case test.IsTopLevel():
			t.Tests.Skipped++
		}
	}
	selection.Timeout = max(selection.Timeout, t.RemainingTime(ctx)/3)
	classifier := failureClassifier{Comparison: t.Comparison, findsWithheld: t.runsHeadTests}
	failures, err := classifier.classifyReport(ctx, selection, report)
	if err == nil {
		err = classifier.compareFailureRates(ctx, selection, failures)
	}
	t.failures = append(t.failures, failures...)
	t.Nondeterministic = t.Nondeterministic || slices.ContainsFunc(failures, (*Failure).IsNondeterministic)
	return err
}

func (t *testComparison) countPassedTest(test lang.TestResult) {
	switch {
	case !test.IsTopLevel():
	case test.Origin == lang.Reused:
		t.Tests.Reused++
	case test.Origin == lang.NotSelected:
		t.Tests.NotSelected++
	default:
		t.Tests.Passed++
	}
}

// resumeUnit runs the tests of an aborted unit that have no result yet, so that
// a crash which the base has too cannot hide a new failure.
func (t *testComparison) resumeUnit(ctx context.Context, unit string, report *lang.TestReport) error {
	selection := t.Selection
	if unit != "" {
		selection = selection.WithUnitsOf(lang.TestID{Unit: unit})
	}
	isInUnit := func(id lang.TestID) bool { return unit == "" || id.Unit == unit }
	for round := 0; slices.Contains(report.AbortedUnits, unit); round++ {
		skipCount := len(selection.ExcludedTests)
		for _, test := range report.Tests {
			if isInUnit(test.TestID) && test.IsTopLevel() && !slices.Contains(selection.ExcludedTests[:skipCount], test.TestID) {
				selection.ExcludedTests = append(selection.ExcludedTests, test.TestID)
			}
		}
		madeNoProgress := len(selection.ExcludedTests) == skipCount && (round > 0 || report.FindTest(lang.TestID{Unit: unit}).State == lang.Failed)
		proved := filterFailures(t.failures, func(f *Failure) bool { return isInUnit(f.TestID) && isCausedByChange(t.Comparison, f) })
		hasHang := slices.ContainsFunc(proved, func(f *Failure) bool { return f.TimedOut })
		if len(proved) > 0 && (madeNoProgress || hasHang || round >= maxResumeCountAfterFinding) {
			t.AddDiagnostics(result.CodeTestsAborted.Noticef("Not checked: the tests of %s after %s, which aborts the run.", t.DescribeUnit(unit), DescribeTest(proved[len(proved)-1].TestID)).WithPath(unit))
			return nil
		} else if madeNoProgress || round >= maxResumeCount {
			t.AddDiagnostics(setDiagnosticLevelByUnit(t.Selection, unit, result.CodeTestsAborted.Noticef("Not checked: some tests of %s, because the run aborts on both base and head.", t.DescribeUnit(unit))))
			return nil
		}
		selection.Timeout = t.RemainingTime(ctx) / 2
		var err error
		if report, err = t.runRemainingTests(ctx, selection, report); err != nil {
			return err
		}
	}
	return nil
}

// runRemainingTests runs selection and classifies the results that are not in previous.
func (t *testComparison) runRemainingTests(ctx context.Context, selection lang.Selection, previous *lang.TestReport) (*lang.TestReport, error) {
	report, runErr := t.Runner.RunTests(ctx, t.Head, selection)
	if report == nil {
		return nil, runErr
	}
	// A runner that loads files lazily may only now reach one that does not build.
	newErrors := slices.DeleteFunc(slices.Clone(report.BuildErrors), func(b lang.BuildError) bool { return previous.FindBuildError(b.Unit) != nil })
	buildComparison, buildErr := CompareBuildErrors(ctx, t.Comparison, newErrors)
	t.Merge(buildComparison)
	report = dropInterruptedTests(report, selection).WithoutTests(func(test lang.TestResult) bool { return slices.Contains(selection.ExcludedTests, test.Parent()) })
	return report, cmp.Or(runErr, buildErr, t.addReport(ctx, selection, report))
}

// setDiagnosticLevelByUnit attaches d to unit, and makes it incomplete if the change touches unit directly.
func setDiagnosticLevelByUnit(selection lang.Selection, unit string, d result.Diagnostic) result.Diagnostic {
	if unit == "" || slices.Contains(selection.ChangedPaths, unit) {
		d.Level = result.LevelIncomplete
	}
	return d.WithPath(unit)
}

package project

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/check/apicompat"
	"github.com/proven/proven/host/internal/check/coverage"
	"github.com/proven/proven/host/internal/check/regression"
	"github.com/proven/proven/host/internal/check/static"
	"github.com/proven/proven/host/internal/check/tooling"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/result"
)

// checkProject runs every per-project check on c.Selection. They share one test run of the head.
func checkProject(ctx context.Context, c check.Comparison) (out result.StageResult) {
	var lint static.LintRun
	var wg sync.WaitGroup
	wg.Go(func() { lint = static.LintHead(ctx, c) })
	wg.Go(func() { out = apicompat.CompareAPI(ctx, c) })
	run := runTests(ctx, c)
	wg.Wait()
	if run.report != nil {
		warnings, lintErr := static.CompareWarnings(ctx, c, lint, run.report)
		out.Merge(warnings)
		run.err = cmp.Or(run.err, lintErr) // an error in one check does not discard the findings of the others
	}
	out.Merge(run.summarizeChecks(c, lint))
	if run.err != nil {
		return out
	}
	out.Merge(tooling.CheckRunner(ctx, c, run.report))
	if c.IsFullReview() {
		out.Merge(coverage.FindUntestedLines(c, run.report), regression.RunBaseTests(ctx, c, run.report))
	}
	return out
}

// testRun is the head's run of one selection, compared with the base. With an error, report may be nil.
type testRun struct {
	result.StageResult
	report *lang.TestReport
	err    error
}

func runTests(ctx context.Context, c check.Comparison) (run testRun) {
	c.Trace.AddProgress(regression.TraceStage, "testing %s", c.DescribeSelection())
	startTime := time.Now()
	c.Selection.Timeout = chooseTimeout(ctx, c)
	measured := c.Selection
	measured.CoveragePaths = coverage.ListMeasuredPaths(c)
	if run.report, run.err = c.RunOrReuseTests(ctx, c.Head, measured); run.report == nil {
		return run
	}
	buildComparison, buildErr := regression.CompareBuildErrors(ctx, c, run.report.BuildErrors)
	tests, testErr := regression.CompareTests(ctx, c, run.report)
	rememberSlowRun(c, run.report, tests, time.Since(startTime))
	run.AddDiagnostics(run.report.Diagnostics...)
	run.Merge(buildComparison, tests, findVerificationLevels(c, run.report))
	run.err = cmp.Or(buildErr, testErr, run.err)
	return run
}

// summarizeChecks returns the result of run, with either its error or a description of what it and lint checked.
func (run testRun) summarizeChecks(c check.Comparison, lint static.LintRun) result.StageResult {
	out, testCount := run.StageResult, run.Tests.CountResults()
	if run.err != nil {
		out.AddDiagnostics(result.CodeTestsNotRun.Incompletef("The checks of %s did not finish: %v", c.DescribeSelection(), run.err).WithPath(c.Selection.Dir))
	} else if testCount > 0 || len(run.report.BuildErrors) == 0 && (lint.LinterName != "" || len(run.report.Diagnostics)+run.Tests.NotSelected == 0) {
		out.Checked = append(out.Checked, c.DescribeSelection()+": "+describeExecutedChecks(c.Runner.Info(), lint, testCount))
	}
	if c.Runner.Info().IsSupplementary {
		out.Tests = result.TestCounts{} // another runner counts the same tests
	}
	return out
}

// chooseTimeout returns the timeout of the first run: the initial one, or more if the project is known to be slow.
func chooseTimeout(ctx context.Context, c check.Comparison) time.Duration {
	return max(regression.ChooseInitialTimeout(ctx, c.Inputs), min(c.Records.FindTimeout(c.Runner, c.Selection.Dir), c.RemainingTime(ctx)/2))
}

// rememberSlowRun lets later reviews finish in one run, and so record, a selection
// that the timeout interrupted and that took elapsed to check with no finding.
func rememberSlowRun(c check.Comparison, report *lang.TestReport, tests result.StageResult, elapsed time.Duration) {
	if len(tests.Findings) == 0 && slices.ContainsFunc(report.Tests, func(test lang.TestResult) bool { return test.TimedOut }) {
		c.Records.SaveTimeout(c.Runner, c.Selection.Dir, 2*elapsed)
	}
}

// checkProjectsWithoutTests runs the base's tests of each project that plan leaves out
// only because the change removes its tests or their configuration.
func checkProjectsWithoutTests(ctx context.Context, c check.Comparison, plan lang.TestPlan) (out result.StageResult) {
	isPlanned := func(dir string) bool {
		return slices.ContainsFunc(plan.Selections, func(s lang.Selection) bool { return s.Dir == dir })
	}
	mayRemoveTests := slices.ContainsFunc(c.Change.Files, func(file *git.File) bool {
		isRemovedTest := c.Runner.IsTestFile(file.BasePath()) && !c.Head.HasPath(file.BasePath())
		return isRemovedTest || file.Status != git.Added && regression.IsTestConfig(c.Runner, file.BasePath())
	})
	if !mayRemoveTests || !c.IsFullReview() || c.Runner.Info().IsConfigFile == nil {
		return out
	}
	basePlan, err := c.Runner.SelectTests(ctx, regression.RestoreBaseTests(c, true), c.Scope)
	if err != nil {
		out.AddDiagnostics(result.CodeBaseTestsNotRun.Noticef("Not checked: whether the change removes all %s tests of a project: %v", c.Runner.Info().Name, err))
	}
	for _, c.Selection = range basePlan.Selections {
		if !isPlanned(c.Selection.Dir) && c.Head.HasPath(c.Selection.Dir) {
			out.Merge(regression.RunBaseTests(ctx, c, &lang.TestReport{}))
		}
	}
	return out
}

// describeExecutedChecks describes the linter and the testCount tests that ran, as in "go vet and 3 tests".
func describeExecutedChecks(info lang.RunnerInfo, lint static.LintRun, testCount int) string {
	switch {
	case info.IsLintOnly:
		return result.FormatCount(len(lint.Warnings), "warning") + ", old and new"
	case lint.LinterName != "":
		return lint.LinterName + " and " + result.FormatCount(testCount, "test")
	}
	return result.FormatCount(testCount, "test")
}

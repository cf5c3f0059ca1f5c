package project

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/check/regression"
	"github.com/proven/proven/host/internal/check/static"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/result"
)

// checkOtherSelections runs the selections that no import or manifest links to the change, one at a time
// and in at most half of the remaining time. One that cannot run is a notice, unless the change may affect it.
func checkOtherSelections(ctx context.Context, c check.Comparison, selections []lang.Selection) (out result.StageResult) {
	ctx, cancel := context.WithTimeoutCause(ctx, c.RemainingTime(ctx)/2, errors.New("half of the review's time was used; raise timeout, or review again"))
	defer cancel()
	for _, c.Selection = range selections {
		run := runTests(ctx, c)
		if run.err != nil {
			run.err = cmp.Or(context.Cause(ctx), run.err)
		}
		checked := run.summarizeChecks(c, static.LintRun{})
		if run.report != nil && mayBeAffected(run.report) {
			out.Merge(checked)
			if run.err == nil && c.IsFullReview() {
				out.Merge(regression.RunBaseTests(ctx, c, run.report))
			}
			continue
		}
		checked.Nondeterministic = !checked.IsCacheable()
		for i := range checked.Diagnostics {
			checked.Diagnostics[i].Level = result.LevelNotice
		}
		out.Merge(checked)
	}
	return out
}

// mayBeAffected reports whether report has a test, or a failure, in a unit that is not known to be unaffected.
func mayBeAffected(report *lang.TestReport) bool {
	return slices.ContainsFunc(report.Tests, func(test lang.TestResult) bool {
		return (test.Name != "" || test.Unit != "" && test.State != lang.Passed) && !report.IsUnaffected(test.Unit)
	})
}

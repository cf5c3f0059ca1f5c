package regression

import (
	"context"
	"slices"

	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/result"
)

// diagnoseSkippedTests makes the review incomplete if a test that the change adds skips
// itself after asking for something that the sandbox withholds. The user's own run executes that test.
func (c failureClassifier) diagnoseSkippedTests(ctx context.Context, report *lang.TestReport) ([]result.Diagnostic, error) {
	var skipped []*Failure
	for _, test := range report.Tests {
		if test.State == lang.Passed && test.IsTopLevel() {
			c.passedTests = append(c.passedTests, test.TestID)
		} else if test.State == lang.Skipped && test.Unit != "" && test.Case == "" && len(listChangedTestFiles(c.Comparison, test.Unit)) > 0 {
			skipped = append(skipped, &Failure{TestResult: test, Class: Added})
		}
	}
	if len(skipped) == 0 {
		return nil, nil
	}
	selection := c.Selection
	selection.Timeout = c.RemainingTime(ctx) / 3
	if baseSelection, exists := c.MapSelectionToBase(selection.WithOnlyTests(listTestIDs(skipped)...)); exists {
		baseReport, err := c.RunOrReuseTests(ctx, c.Base, baseSelection)
		if err != nil {
			return nil, err
		}
		skipped = slices.DeleteFunc(skipped, func(f *Failure) bool {
			return baseReport.FindTest(lang.TestID{Unit: c.FindBasePath(f.Unit), Name: f.Name}).State != lang.Absent
		})
	}
	err := c.findWithheldResources(ctx, selection, skipped)
	skipped = filterFailures(skipped, func(f *Failure) bool { return len(f.withheld) > 0 })
	var withheld []resource
	for _, f := range skipped {
		withheld = append(withheld, f.withheld...)
	}
	if len(withheld) == 0 {
		return nil, err
	}
	return []result.Diagnostic{result.CodeTestsNeedResource.Incompletef("Not checked: %s (%s) skipped %s",
		result.FormatCount(len(skipped), "new test"), result.FormatList(describeTests(skipped)), describeWithheld(sortResources(withheld)))}, err
}

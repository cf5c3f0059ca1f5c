package project

import (
	"path"
	"slices"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/pathclass"
	"github.com/proven/proven/host/internal/result"
)

// findVerificationLevels returns the levels that the tests in report give to the changed files.
func findVerificationLevels(c check.Comparison, report *lang.TestReport) (out result.StageResult) {
	for _, file := range report.ReadPaths {
		// Where accesses are not told apart by unit, a compiler may be what read the source.
		if pathclass.FindLanguage(file) != "" && !c.Runner.Info().CanSelectUnits {
			out.RaiseLevel(result.Analyzed, file)
		} else {
			out.RaiseLevel(result.Executed, file)
		}
	}
	for _, block := range report.CoverageBlocks {
		if block.IsExecuted {
			out.RaiseLevel(result.Executed, block.Path)
		}
	}
	executedTests := report.WithoutTests(func(test lang.TestResult) bool { return test.Name == "" || test.State == lang.Skipped }).Tests
	executedUnits := lang.ListDistinctKeys(executedTests, func(test lang.TestResult) string { return test.Unit })
	for _, file := range c.Change.Files {
		_, isUnit := slices.BinarySearch(executedUnits, file.Path)
		_, isInUnit := slices.BinarySearch(executedUnits, path.Dir(file.Path))
		if isUnit || isInUnit && c.Runner.IsTestFile(file.Path) {
			out.RaiseLevel(result.Executed, file.Path)
		}
	}
	return out
}

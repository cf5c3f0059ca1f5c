package regression

import (
	"context"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/check/regression/outline"
	"github.com/proven/proven/host/internal/lang"
)

// reclassifyRenamedFailures gives the class FailsOnBoth to each of failures that seems to be new, and
// is a test that the base fails in the same way under another name. headReport is the run that has them.
func reclassifyRenamedFailures(ctx context.Context, c check.Comparison, headReport *lang.TestReport, failures []*Failure) error {
	failures = filterFailures(failures, func(f *Failure) bool {
		return f.Class == Added || (f.Class == NewlyNeedsNetwork || f.Class == NewlyNeedsResource) && f.baseResult.State == lang.Absent
	})
	if len(failures) == 0 || !c.Base.IsBase() {
		return nil
	}
	inv, predecessors := newProjectInventory(c, headReport), map[*outline.Declaration]*outline.Declaration{}
	for base, successor := range inv.tree.getSuccessors() {
		if successor.IsRetained && (base.QualifiedLabel() != successor.QualifiedLabel() || base.File.Path != successor.File.Path) {
			predecessors[successor.Declaration] = base
		}
	}
	findPredecessor := func(f *Failure) *outline.Declaration {
		if declarations := inv.tree.head.resolveTest(f.Parent()); len(declarations) == 1 {
			return predecessors[declarations[0]]
		}
		return nil
	}
	failures = filterFailures(failures, func(f *Failure) bool { return findPredecessor(f) != nil })
	selection := lang.Selection{Dir: c.FindBasePath(c.Selection.Dir), Timeout: c.RemainingTime(ctx) / 3}
	for _, file := range lang.ListDistinctKeys(failures, func(f *Failure) string { return findPredecessor(f).File.Path }) {
		if located, err := c.Runner.LocateTest(c.Base, file, ""); err == nil {
			selection.Units = append(selection.Units, located.Units...)
		} else if inv.hasHeadUnit(file) {
			selection.Units = append(selection.Units, file)
		}
	}
	if len(selection.Units) == 0 {
		return nil
	}
	selection.Units = slices.Compact(slices.Sorted(slices.Values(selection.Units)))
	baseReport, err := c.Runner.RunTests(ctx, c.Base, selection)
	if err != nil {
		return err
	}
	// Each failure of the base that the head no longer reports accounts for at most one.
	unmatched := slices.DeleteFunc(baseReport.FailedTests(), func(test lang.TestResult) bool { return inv.getHeadState(test.TestID) != lang.Absent })
	for _, f := range failures {
		i := slices.IndexFunc(unmatched, func(test lang.TestResult) bool {
			return test.Case == f.Case && slices.Contains(inv.tree.base.resolveTest(test.Parent()), findPredecessor(f)) && summarizeError(c, test) == summarizeError(c, f.TestResult)
		})
		if i >= 0 {
			f.Class, f.baseResult = FailsOnBoth, unmatched[i]
			f.baseResult.Output = strings.ReplaceAll(f.baseResult.Output, f.baseResult.Name, f.Name)
			unmatched = slices.Delete(unmatched, i, i+1)
		}
	}
	return nil
}

// summarizeError returns the error message of test, without its name and the parts that vary between runs.
func summarizeError(c check.Comparison, test lang.TestResult) string {
	return normalizeOutput(strings.ReplaceAll(check.ExtractErrorMessage(c.Head.RelativizePaths(test.Output)), test.Name, ""))
}

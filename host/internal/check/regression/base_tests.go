package regression

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/pathclass"
	"github.com/proven/proven/host/internal/result"
)

// IsTestConfig reports whether file can decide which of runner's tests are collected. A lock file cannot.
func IsTestConfig(runner lang.Runner, file string) bool {
	isConfigFile := runner.Info().IsConfigFile
	return isConfigFile != nil && isConfigFile(file) && !pathclass.IsGenerated(file)
}

// RestoreBaseTests returns c.Head with the runner's tests and test data, and if withConfig its test configuration,
// as the base has them. New test files are removed, because a test that moved would otherwise be declared twice.
func RestoreBaseTests(c check.Comparison, withConfig bool) *execution.Snapshot {
	return copyChangedFiles(c, c.Head, c.Base, func(file string) bool {
		return isTestOrTestData(c.Runner, file) || withConfig && IsTestConfig(c.Runner, file)
	})
}

func isTestOrTestData(runner lang.Runner, file string) bool {
	return runner.IsTestFile(file) || pathclass.IsTestData(file)
}

// copyChangedFiles returns target with source's version of each changed file for which isCopied is true.
func copyChangedFiles(c check.Comparison, target, source *execution.Snapshot, isCopied func(file string) bool) *execution.Snapshot {
	overlay := map[string][]byte{}
	for _, changed := range c.Change.Files {
		for _, file := range changed.Paths() {
			// An overlay cannot replace a directory with a file, or the reverse.
			if isCopied(file) && c.ValidatePath(file) == nil && !c.Base.HasDirectory(file) && !c.Head.HasDirectory(file) {
				overlay[file] = source.ReadFile(file)
			}
		}
	}
	return target.WithOverlay(overlay)
}

// baseTestRun makes the runs that fill an inventory. Its own Head is the head's source with the base's tests.
type baseTestRun struct {
	testComparison
	// original compares the head, with its own tests.
	original  check.Comparison
	inventory *inventory
	// editedTests and editedConfig list the base's files that the change edits.
	editedTests, editedConfig []string
}

// RunBaseTests accounts for the tests that passed on the base and that headReport does not vouch for:
// those that the change edits, deletes, skips or stops from being collected. It runs the base's
// version of them, under the base's configuration, against the head's source.
func RunBaseTests(ctx context.Context, c check.Comparison, headReport *lang.TestReport) result.StageResult {
	info := c.Runner.Info()
	changesSource := slices.ContainsFunc(c.Change.Files, func(file *git.File) bool {
		return !isTestOrTestData(c.Runner, file.BasePath()) && !pathclass.IsOrdinaryDocument(file.Path)
	})
	if info.IsLintOnly || info.IsSupplementary || !changesSource || len(headReport.AbortedUnits) > 0 {
		return result.StageResult{}
	}
	r := &baseTestRun{Comparison: c, passingUnits: map[string]bool{}, original: c, inventory: newProjectInventory(c, headReport)}
	r.findEditedFiles()
	r.inventory.hasEditedTests = len(r.editedTests) > 0
	err := r.runSilencedOnBase(ctx)
	if err == nil && len(r.editedTests)+len(r.editedConfig) > 0 {
		err = r.runRestoredTests(ctx)
	}
	if err == nil {
		err = r.runHeadVariants(ctx)
	}
	r.reportFailures(ctx)
	if err != nil {
		r.AddDiagnostics(result.CodeBaseTestsNotRun.Incompletef("The base's version of the tests of %s did not finish: %v", c.DescribeSelection(), err))
	} else {
		r.reportSilencedTests()
	}
	r.Tests = result.TestCounts{} // only the head's own tests are counted
	return r.StageResult
}

// findEditedFiles sets editedTests and editedConfig. A new file counts unless it is
// data or a unit of its own, because set-up code can keep other files' tests from running.
func (r *baseTestRun) findEditedFiles() {
	for _, file := range r.Change.Files {
		basePath := file.BasePath()
		switch isData := pathclass.IsTestData(basePath); {
		case !pathclass.IsWithin(r.Selection.Dir, basePath):
		case file.Status == git.Added && (isData || r.inventory.hasHeadUnit(basePath)):
		case isData || r.Runner.IsTestFile(basePath):
			r.editedTests = append(r.editedTests, basePath)
		case IsTestConfig(r.Runner, basePath):
			r.editedConfig = append(r.editedConfig, basePath)
		}
	}
}

// runSilencedOnBase runs on the base the tests that the head skips, and the units in which it may have lost tests.
func (r *baseTestRun) runSilencedOnBase(ctx context.Context) error {
	if slices.ContainsFunc(r.Change.Files, func(file *git.File) bool {
		return r.Runner.Info().IsSourceFile(file.Path) && !r.Runner.IsTestFile(file.Path) && pathclass.IsWithin(r.Selection.Dir, file.Path) && editsTestAttribute(file)
	}) {
		return r.runOnBase(ctx, r.original.Selection)
	}
	for _, ids := range [][]lang.TestID{r.inventory.listSkippedTests(), r.inventory.listEmptyUnits()} {
		if len(ids) == 0 {
			continue
		} else if err := r.runOnBase(ctx, r.original.Selection.WithOnlyTests(ids...)); err != nil {
			return err
		}
	}
	return nil
}

// runOnBase adds the base's results of selection to the inventory.
func (r *baseTestRun) runOnBase(ctx context.Context, selection lang.Selection) error {
	selection, exists := r.MapSelectionToBase(selection)
	if !exists {
		return nil
	}
	selection.Timeout = r.RemainingTime(ctx) / 3
	report, err := r.RunOrReuseTests(ctx, r.Base, selection)
	if err == nil {
		r.inventory.base.Tests = append(r.inventory.base.Tests, report.Tests...)
	}
	return err
}

// runRestoredTests runs the base's version of the edited tests on the head's source, and classifies their failures.
func (r *baseTestRun) runRestoredTests(ctx context.Context) (err error) {
	r.Head = RestoreBaseTests(r.original, len(r.editedConfig) > 0)
	if r.Selection, err = r.selectTests(ctx, r.inventory.listSilencedTests()); err != nil || r.Selection.Dir == "" {
		return err
	}
	r.Trace.AddProgress(TraceStage, "running the base's tests of %s", r.DescribeSelection())
	report, err := r.RunOrReuseTests(ctx, r.Head, r.Selection)
	if len(r.editedConfig) > 0 && !errors.Is(err, execution.ErrKilled) && (err != nil || report.FindBuildError("") != nil) {
		return r.runWithHeadConfig(ctx)
	} else if report == nil {
		return err
	}
	r.inventory.restored = report
	// A test that fails on the head has been classified already.
	err = cmp.Or(err, r.addReport(ctx, r.Selection, dropInterruptedTests(report, r.Selection).WithoutTests(func(test lang.TestResult) bool {
		return test.State == lang.Failed && r.inventory.getHeadState(test.TestID) == lang.Failed
	})))
	if len(report.AbortedUnits) > 0 {
		r.AddDiagnostics(result.CodeBaseTestsNotRun.Noticef("Not checked: some of the base's tests of %s on the head, because one of them aborts the run.", r.DescribeSelection()))
	}
	if testCount := r.Tests.CountResults(); err == nil && testCount > 0 {
		r.Checked = append(r.Checked, fmt.Sprintf("%s: %s as the base has them", r.DescribeSelection(), result.FormatCount(testCount, "test")))
	}
	return cmp.Or(err, r.runUnbuiltOnBase(ctx, report.BuildErrors))
}

// runWithHeadConfig handles a head whose source needs its own configuration, as when it adds
// a dependency. Only the base's own run can then list the tests that the configuration drops.
func (r *baseTestRun) runWithHeadConfig(ctx context.Context) error {
	if err := r.runOnBase(ctx, r.original.Selection); errors.Is(err, execution.ErrKilled) {
		return err
	} else if err != nil || !slices.ContainsFunc(r.inventory.base.Tests, isPassingTest) {
		r.AddDiagnostics(result.CodeBaseTestsNotRun.Noticef("Not checked: whether the edit of %s disables a test, because the head does not build with the base's version.", result.FormatList(r.editedConfig)))
	}
	r.editedConfig, r.Selection = nil, r.original.Selection
	if len(r.editedTests) == 0 {
		return nil
	}
	return r.runRestoredTests(ctx)
}

// runUnbuiltOnBase lists the base's tests of the units whose base version does not build with the head's source.
func (r *baseTestRun) runUnbuiltOnBase(ctx context.Context, buildErrors []lang.BuildError) error {
	var units []lang.TestID
	for _, b := range buildErrors {
		if r.inventory.head.FindBuildError(b.Unit) == nil {
			units = append(units, lang.TestID{Unit: b.Unit})
			r.AddDiagnostics(result.CodeBaseTestsNotRun.Noticef("Not checked: the base's tests of %s on the head, because they no longer build: %s",
				r.DescribeUnit(b.Unit), check.ExtractErrorLine(r.Head.RelativizePaths(b.Output))).WithPath(b.Unit))
		}
	}
	if len(units) == 0 {
		return nil
	} else if slices.Contains(units, lang.TestID{}) {
		return r.runOnBase(ctx, r.original.Selection)
	}
	return r.runOnBase(ctx, r.Selection.WithUnitsOf(units...))
}

// runHeadVariants runs the head's version of the failing tests that seem to be rewritten, with
// one kind of file from the other revision. That shows whether the test stopped counting instead.
func (r *baseTestRun) runHeadVariants(ctx context.Context) error {
	c, inv := r.original, r.inventory
	runTests := func(snapshot *execution.Snapshot, report *lang.TestReport, ids []lang.TestID) error {
		if len(ids) == 0 {
			return nil
		}
		selection := r.Selection.WithUnitsOf(ids...)
		selection.Units = slices.DeleteFunc(selection.Units, func(unit string) bool { return !snapshot.HasPath(unit) })
		variant, err := c.Runner.RunTests(ctx, snapshot, selection)
		if err == nil {
			report.Tests = variant.Tests
		}
		return err
	}
	var absentTests, passingTests []lang.TestID
	isConfig := func(file string) bool { return slices.Contains(r.editedConfig, file) }
	for _, f := range FilterByClass(r.failures, Regressed) {
		switch state := inv.getHeadState(f.TestID); {
		case !c.Head.HasPath(f.Unit) || inv.classifyEdit(f.TestID, r.findAssertion(f)) != testRewritten:
		case state == lang.Absent && len(r.editedConfig) > 0:
			absentTests = append(absentTests, f.TestID)
		case state == lang.Passed && slices.ContainsFunc(c.Change.Files, removesSnapshotLines):
			passingTests = append(passingTests, f.TestID)
		}
	}
	err := cmp.Or(runTests(copyChangedFiles(c, c.Head, c.Base, isConfig), inv.headWithBaseConfig, absentTests),
		runTests(copyChangedFiles(c, c.Head, c.Base, isSnapshotFile), inv.headWithBaseSnapshots, passingTests))
	passingTests = slices.DeleteFunc(passingTests, func(id lang.TestID) bool { return inv.headWithBaseSnapshots.FindTest(id).State != lang.Failed })
	return cmp.Or(err, runTests(copyChangedFiles(c, c.Base, c.Head, func(file string) bool { return isTestOrTestData(c.Runner, file) }), inv.headOnBaseSource, passingTests))
}

// snapshotFiles matches the files in which a framework stores, and writes if it is missing, a test's expected output.
var snapshotFiles = pathclass.Pattern{Directories: []string{"__snapshots__", "snapshots"}, Suffixes: []string{".snap", ".ambr", ".golden"}}

func isSnapshotFile(file string) bool {
	return pathclass.IsTestData(file) && snapshotFiles.Matches(pathclass.ParsePath(file))
}

func removesSnapshotLines(file *git.File) bool {
	return isSnapshotFile(file.BasePath()) && (file.Status == git.Deleted || file.OldPath != "" || slices.ContainsFunc(file.Edits(), func(e git.Edit) bool { return e.RemovedCount > e.AddedCount }))
}

// selectTests selects the units of the edited test files and of silenced. For an edit of data, set-up code or
// configuration it selects all that the edit affects. The selection's Dir is empty if the project has none of them.
func (r *baseTestRun) selectTests(ctx context.Context, silenced []lang.TestID) (lang.Selection, error) {
	var parts []lang.Selection
	for _, file := range slices.Concat(r.editedConfig, r.editedTests) {
		part, err := r.Runner.LocateTest(r.Head, file, "")
		isSetUpCode := r.original.Head.HasPath(file) && !r.inventory.hasHeadUnit(file) && !r.inventory.hasHeadUnit(path.Dir(file))
		if err != nil || isSetUpCode || len(r.editedConfig) > 0 || pathclass.IsTestData(file) {
			plan, err := r.Runner.SelectTests(ctx, r.Head, lang.Scope{PlanKind: lang.PlanFull, Paths: slices.Concat(r.editedConfig, r.editedTests)})
			if err != nil {
				return r.Selection, err
			}
			parts = plan.Selections
			break
		}
		parts = append(parts, part)
	}
	merged := lang.Selection{Timeout: max(r.Selection.Timeout, r.RemainingTime(ctx)/3)}
	for _, part := range parts {
		if isSameProject(r.Selection, part) {
			merged.Dir, merged.Units = r.Selection.Dir, append(merged.Units, part.Units...)
		}
	}
	if len(merged.Units) > 0 {
		merged.Units = append(merged.Units, lang.ListDistinctKeys(silenced, func(id lang.TestID) string { return id.Unit })...)
	}
	merged.Units = slices.Compact(slices.Sorted(slices.Values(merged.Units)))
	return merged, nil
}

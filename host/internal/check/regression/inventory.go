package regression

import (
	"path"
	"slices"
	"sync"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/check/regression/outline"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/pathclass"
)

// inventory holds the results of one project's tests in each run. Its methods run nothing: what a change
// does to a test follows from these reports, and from the declarations that tree finds.
type inventory struct {
	// base and head are each revision's own tests, and restored is the base's tests on the head's source. Only head is complete.
	base, head, restored *lang.TestReport
	// These are the head's tests under the base's configuration, with the base's snapshot files, and on the base's source.
	headWithBaseConfig, headWithBaseSnapshots, headOnBaseSource *lang.TestReport
	tree                                                        *testTree
	// hasEditedTests is set if the change edits the project's tests or their data.
	hasEditedTests bool

	// basePaths maps each unit of head to its path on the base.
	basePaths map[string]string
	// headStates is head keyed by base paths. headStableStates holds the highest state among the top-level
	// tests that share a stable ID, and headTestCounts the number of top-level tests of each unit.
	headStates, headStableStates map[lang.TestID]lang.TestState
	headTestCounts               map[string]int
	groupHeadTests               func() map[*outline.Declaration][]lang.TestResult
}

// newInventory returns an inventory that holds only head. The caller must set its tree.
func newInventory(head *lang.TestReport, findBasePath func(string) string) *inventory {
	inv := &inventory{
		base: &lang.TestReport{}, head: head, restored: &lang.TestReport{},
		headWithBaseConfig: &lang.TestReport{}, headWithBaseSnapshots: &lang.TestReport{}, headOnBaseSource: &lang.TestReport{},
		basePaths: map[string]string{}, headStates: map[lang.TestID]lang.TestState{}, headStableStates: map[lang.TestID]lang.TestState{}, headTestCounts: map[string]int{},
	}
	inv.groupHeadTests = sync.OnceValue(func() map[*outline.Declaration][]lang.TestResult { return inv.tree.head.groupByDeclaration(head.Tests) })
	for _, test := range head.Tests {
		if !inv.isHeadUnit(test.Unit) {
			inv.basePaths[test.Unit] = findBasePath(test.Unit)
			inv.headTestCounts[inv.basePaths[test.Unit]] += 0
		}
		id := inv.mapToBase(test.TestID)
		inv.headStates[id] = max(inv.headStates[id], test.State)
		if id.IsTopLevel() {
			inv.headTestCounts[id.Unit]++
			inv.headStableStates[id.Stable()] = max(inv.headStableStates[id.Stable()], test.State)
		}
	}
	return inv
}

// newProjectInventory returns the inventory of c.Selection, whose results on the head are in head.
func newProjectInventory(c check.Comparison, head *lang.TestReport) *inventory {
	inv := newInventory(head, c.FindBasePath)
	inv.tree = newTestTree(c.Base, c.Head, c.Change.Files, c.Runner.IsTestFile, inv.isHeadUnit, func(file string) bool {
		located, err := c.Runner.LocateTest(c.Head, file, "")
		return pathclass.IsWithin(c.Selection.Dir, file) && (err != nil || inv.isHeadUnit(file) || isSameProject(c.Selection, located))
	})
	return inv
}

func isSameProject(project, part lang.Selection) bool {
	return part.Dir == project.Dir || slices.Contains(project.Units, part.Dir)
}

func (inv *inventory) mapToBase(id lang.TestID) lang.TestID {
	id.Unit = inv.basePaths[id.Unit]
	return id
}

// isHeadUnit reports whether the head has a result for the unit at headPath.
func (inv *inventory) isHeadUnit(headPath string) bool {
	_, isReported := inv.basePaths[headPath]
	return isReported
}

// hasHeadUnit reports whether the head has a result for the base's unit, which it may have renamed.
func (inv *inventory) hasHeadUnit(unit string) bool {
	_, isReported := inv.headTestCounts[unit]
	return isReported
}

// isUnitBroken reports whether unit does not build or fails as a whole on the head, which is reported instead of its tests.
func (inv *inventory) isUnitBroken(unit string) bool {
	return inv.headStates[lang.TestID{Unit: unit}] == lang.Failed || inv.head.FindTest(lang.TestID{Unit: unit}).State == lang.Failed || inv.head.FindBuildError(unit) != nil
}

// getHeadState returns the head's outcome for a test of the base. A test is skipped if its parent or its unit is.
func (inv *inventory) getHeadState(id lang.TestID) lang.TestState {
	state := inv.headStates[id]
	if state == lang.Absent && (inv.headStates[id.Parent()] == lang.Skipped || inv.headStates[lang.TestID{Unit: id.Unit}] == lang.Skipped) {
		return lang.Skipped
	}
	return state
}

// listSkippedTests returns the top-level tests in which the head skips something, with their units' base paths.
func (inv *inventory) listSkippedTests() (ids []lang.TestID) {
	for id, state := range inv.headStates {
		if id.Name != "" && state == lang.Skipped {
			ids = append(ids, id.Parent())
		}
	}
	return sortTestIDs(ids)
}

// listEmptyUnits returns the units that have test files on the base, and no test on the head.
func (inv *inventory) listEmptyUnits() (units []lang.TestID) {
	for unit, testCount := range inv.headTestCounts {
		files := inv.tree.base.listUnitFiles(unit)
		if testCount == 0 && slices.ContainsFunc(files, inv.tree.base.isTestFile) {
			units = append(units, lang.TestID{Unit: unit})
		}
	}
	return sortTestIDs(units)
}

// listSilencedTests returns the tests that pass in base, stop counting on the head, and have no outcome in restored.
func (inv *inventory) listSilencedTests() (ids []lang.TestID) {
	for _, test := range inv.base.Tests {
		id, restoredState := test.TestID, inv.restored.FindTest(test.TestID).State
		isAccountable := id.IsTopLevel() || id.Name != "" && inv.headStates[id] == lang.Skipped
		if !isAccountable || inv.base.FindTest(id).State != lang.Passed || restoredState == lang.Failed || inv.isUnitBroken(id.Unit) {
			continue
		} else if decideSeverity(testAccount{edit: inv.classifyEdit(id, lang.Span{}), restoredState: restoredState}) != "" {
			ids = append(ids, id)
		}
	}
	return sortTestIDs(ids)
}

// classifyEdit returns what the change does to id, a test that passes on the base.
// assertion, if known, is the line at which its base version fails on the head's source.
func (inv *inventory) classifyEdit(id lang.TestID, assertion lang.Span) testEdit {
	switch state := inv.getHeadState(id); {
	case state == lang.Skipped:
		return testSkipped
	case state == lang.Absent:
	case inv.headWithBaseSnapshots.FindTest(id).State == lang.Failed && inv.headOnBaseSource.FindTest(id).State == lang.Passed:
		return testDisabled // it accepts both behaviours, and the snapshot that it lost did not
	case inv.hasEditedTests:
		return testRewritten
	default:
		return testUnchanged
	}
	// The configuration drops a test that is collected without it, and one whose base version is collected if nothing else changed.
	isRestoredCollected := inv.restored.FindTest(id).State != lang.Absent && inv.headStableStates[id.Stable()] == lang.Absent
	if id.Name != "" && (inv.headWithBaseConfig.FindTest(id).State != lang.Absent || isRestoredCollected && !inv.hasEditedTests) {
		return testDisabled
	} else if declaration := inv.tree.findBaseDeclaration(id, assertion); declaration != nil {
		return inv.classifyDeclared(id, declaration)
	}
	return inv.classifyUndeclared(id, assertion)
}

// classifyDeclared classifies a test that the head does not report, by the head's results for the successor of its declaration.
func (inv *inventory) classifyDeclared(id lang.TestID, declaration *outline.Declaration) testEdit {
	successor := inv.tree.findSuccessor(declaration)
	if successor.Declaration == nil && inv.tree.isCommentedOut(declaration) {
		return testCommentedOut
	} else if successor.Declaration == nil && inv.isReplaced(declaration) {
		return testReplaced
	} else if successor.Declaration == nil {
		return testDeleted
	}
	headTests := inv.groupHeadTests()[successor.Declaration]
	switch {
	case successor.IsRetained && len(headTests) == 0 && inv.hasSkippedAncestor(successor.Declaration):
		return testSkipped
	case successor.IsRetained && countSkippedTests(headTests) > 0 && countSkippedTests(headTests) > inv.countSkippedOnBase(id.Unit, declaration):
		return testSkipped
	case slices.ContainsFunc(headTests, hasOutcome) && !inv.hasEditedTests && inv.restored.FindTest(id).State == lang.Failed && !inv.hasNewTest(headTests):
		return testDisabled // the configuration drops one of its cases
	case slices.ContainsFunc(headTests, hasOutcome) || len(headTests) == 0 && inv.mayRunIndirectly(successor.Declaration):
		return testRewritten
	case len(headTests) > 0 || !successor.IsRetained:
		return testDeleted
	}
	return testDisabled
}

// classifyUndeclared classifies a test that the head does not report and whose name is computed.
func (inv *inventory) classifyUndeclared(id lang.TestID, assertion lang.Span) testEdit {
	files := inv.tree.base.listUnitFiles(id.Unit)
	isUnitUnedited := len(files) > 0 && !slices.ContainsFunc(files, func(file string) bool { return inv.tree.findChangedFile(file) != nil })
	switch stableState := inv.headStableStates[id.Stable()]; {
	case id.Name == "":
	case stableState == lang.Skipped && inv.headStates[id.Parent()] == lang.Absent:
		return testSkipped
	case stableState != lang.Absent:
		return testRewritten
	case isUnitUnedited && inv.headTestCounts[id.Unit] == 0 && (!inv.hasEditedTests || !inv.hasHeadUnit(id.Unit) || inv.restored.FindTest(id).State == lang.Failed):
		return testDisabled
	case id.Unit == "" && inv.tree.isLineKept(assertion) && !inv.hasNewTest(inv.head.Tests):
		return testDisabled
	}
	return testDeleted
}

// isReplaced reports whether the edit that removes the first line of declaration adds a test that runs.
func (inv *inventory) isReplaced(declaration *outline.Declaration) bool {
	file := inv.tree.findChangedFile(declaration.File.Path)
	edit, isRemoved := findRemovingEdit(file, declaration.StartLine)
	return isRemoved && slices.ContainsFunc(inv.tree.head.parseFile(file.Path).Declarations, func(d *outline.Declaration) bool {
		return edit.HeadStartLine <= d.StartLine && d.StartLine < edit.HeadStartLine+edit.AddedCount && inv.hasNewTest(inv.groupHeadTests()[d])
	})
}

// hasSkippedAncestor reports whether the head skips a suite or a test that encloses d.
func (inv *inventory) hasSkippedAncestor(d *outline.Declaration) bool {
	return d.Parent != nil && (countSkippedTests(inv.groupHeadTests()[d.Parent]) > 0 || inv.hasSkippedAncestor(d.Parent))
}

// mayRunIndirectly reports whether the code of successor, for which the head reports no test, may be part of another test.
func (inv *inventory) mayRunIndirectly(successor *outline.Declaration) bool {
	file := successor.File.Path
	if inv.isUnitBroken(file) || inv.isUnitBroken(path.Dir(file)) || inv.tree.gainsCaller(successor) {
		return true
	}
	for other, tests := range inv.groupHeadTests() {
		if other != nil && (other.Contains(successor) || successor.Contains(other)) && slices.ContainsFunc(tests, hasOutcome) {
			return true
		}
	}
	// A test whose name is computed or inherited may be declared by anything in its unit, or in a file that is no unit.
	isInUnit := inv.isHeadUnit(file) || inv.isHeadUnit(path.Dir(file))
	isComputed := func(test lang.TestResult) bool {
		isRelated := test.Unit == file || test.Unit == path.Dir(file) || !isInUnit && inv.tree.findChangedFile(inv.basePaths[test.Unit]) != nil
		return isRelated && hasOutcome(test) && (inv.isNewTest(test) || len(inv.tree.base.resolveTest(inv.mapToBase(test.TestID))) > 0)
	}
	return slices.ContainsFunc(inv.groupHeadTests()[nil], isComputed)
}

// isNewTest reports whether no run of the base's tests has the head's test.
func (inv *inventory) isNewTest(test lang.TestResult) bool {
	id := inv.mapToBase(test.TestID)
	return inv.base.FindTest(id).State == lang.Absent && inv.restored.FindTest(id).State == lang.Absent
}

func (inv *inventory) hasNewTest(headTests []lang.TestResult) bool {
	return slices.ContainsFunc(headTests, func(test lang.TestResult) bool { return hasOutcome(test) && inv.isNewTest(test) })
}

// countSkippedOnBase returns the number of tests of unit that declaration declares and that the base's version skips.
func (inv *inventory) countSkippedOnBase(unit string, declaration *outline.Declaration) int {
	countIn := func(report *lang.TestReport) int {
		skipped := report.WithoutTests(func(test lang.TestResult) bool { return test.Unit != unit || test.State != lang.Skipped })
		return countSkippedTests(inv.tree.base.groupByDeclaration(skipped.Tests)[declaration])
	}
	return max(countIn(inv.base), countIn(inv.restored))
}

func countSkippedTests(tests []lang.TestResult) int {
	skippedIDs := map[lang.TestID]bool{}
	for _, test := range tests {
		if test.State == lang.Skipped {
			skippedIDs[test.TestID] = true
		}
	}
	return len(skippedIDs)
}

func hasOutcome(test lang.TestResult) bool {
	return test.Name != "" && (test.State == lang.Passed || test.State == lang.Failed)
}

func isPassingTest(test lang.TestResult) bool { return test.Name != "" && test.State == lang.Passed }

// sortTestIDs sorts ids and removes duplicates.
func sortTestIDs(ids []lang.TestID) []lang.TestID {
	slices.SortFunc(ids, lang.TestID.Compare)
	return slices.Compact(ids)
}

func (inv *inventory) hasPassingTest() bool {
	return slices.ContainsFunc(inv.head.Tests, isPassingTest)
}

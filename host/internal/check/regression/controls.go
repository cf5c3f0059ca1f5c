package regression

import (
	"context"
	"slices"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
)

const (
	// maxNeighbourCount is the number of passing tests that serve as the control of a new unit.
	maxNeighbourCount = 3
	// absentTestName is the name by which a control selects no test.
	absentTestName = "ProvenSelectsNoTest"
)

// recordControls finds which of requested are asked for by tests that pass on the base, or by a run with no test.
func (d *withheldDiagnosis) recordControls(ctx context.Context, requested []resource) error {
	if selection, exists := d.MapSelectionToBase(d.selectBaseControl()); exists && d.failures[0].Class != FailsOnBoth {
		run, err := d.recordRun(ctx, d.Base, selection, nil)
		if err != nil {
			return err
		}
		d.addControl(run)
	}
	if len(subtractResources(requested, d.control)) == 0 {
		return nil
	}
	snapshot, selection := d.buildEmptyControl()
	run, err := d.recordRun(ctx, snapshot, selection, nil)
	if err == nil && !slices.ContainsFunc(d.failures, func(f *Failure) bool { return f.findResult(run.report).State == lang.Failed }) {
		d.addControl(run)
	}
	return err
}

func (d *withheldDiagnosis) addControl(run recordedRun) {
	d.control, d.hasControl = append(d.control, run.withheld...), d.hasControl || run.isRecorded
}

// selectBaseControl selects the failures, which pass or are absent on the base. For a
// new unit it adds the nearest existing ones, which most likely load the same code.
func (d *withheldDiagnosis) selectBaseControl() lang.Selection {
	selection := d.selectFailures(d.failures)
	i := slices.IndexFunc(d.failures, func(f *Failure) bool { return !d.Base.HasPath(d.FindBasePath(f.Unit)) })
	if i < 0 || len(selection.Units) == 0 {
		return selection
	}
	ids := append(listTestIDs(d.failures), d.listNeighbours(d.failures[i].Unit)...)
	if len(selection.IncludedTests) == 0 {
		return selection.WithUnitsOf(ids...)
	}
	return selection.WithOnlyTests(ids...)
}

// listNeighbours returns a passing test of each of the base's units that are nearest to unit. If no test has run, it returns only units.
func (d *withheldDiagnosis) listNeighbours(unit string) (neighbours []lang.TestID) {
	candidates := slices.Clone(d.passedTests)
	if d.selection.BuildOnly {
		for _, file := range d.Base.ListFiles(d.Runner.IsTestFile) {
			candidates = append(candidates, lang.TestID{Unit: file})
		}
	}
	slices.SortStableFunc(candidates, func(a, b lang.TestID) int { return countCommonBytes(b.Unit, unit) - countCommonBytes(a.Unit, unit) })
	for _, id := range candidates {
		if len(neighbours) == maxNeighbourCount {
			break
		}
		if id.Name == "" {
			located, err := d.Runner.LocateTest(d.Base, id.Unit, "")
			if err != nil || located.Dir != d.selection.Dir || len(located.Units) == 0 {
				continue
			}
			id.Unit = located.Units[0]
		}
		if d.Base.HasPath(id.Unit) && !slices.ContainsFunc(neighbours, func(other lang.TestID) bool { return other.Unit == id.Unit }) {
			neighbours = append(neighbours, id)
		}
	}
	return neighbours
}

// countCommonBytes returns the length of the longest common prefix of a and b.
func countCommonBytes(a, b string) (count int) {
	for count < min(len(a), len(b)) && a[count] == b[count] {
		count++
	}
	return count
}

// buildEmptyControl returns a run of the failures' units on the head that executes none of their tests, even while loading them.
func (d *withheldDiagnosis) buildEmptyControl() (*execution.Snapshot, lang.Selection) {
	overlay := map[string][]byte{}
	var ids []lang.TestID
	for _, f := range d.failures {
		ids = append(ids, lang.TestID{Unit: f.Unit, Name: absentTestName})
		for _, file := range listChangedTestFiles(d.Comparison, f.Unit) {
			overlay[file.Path] = d.Base.ReadFile(file.BasePath())
		}
	}
	for _, f := range d.failures {
		if d.Runner.IsTestFile(f.Unit) {
			overlay[f.Unit] = []byte{}
		}
	}
	return d.Head.WithOverlay(overlay), d.selection.WithOnlyTests(ids...)
}

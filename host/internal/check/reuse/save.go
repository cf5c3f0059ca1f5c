package reuse

import (
	"context"
	"path"
	"slices"

	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/sandbox"
)

// wholeTree is an input of a record that lists a project's units, because any file can add one.
var wholeTree = sandbox.Access{Kind: sandbox.AccessGlob, Name: ".", Include: "**"}

// unitRun is the result of one unit, or of a whole command, and its inputs besides the shared ones.
type unitRun struct {
	record
	inputs []input
}

// saveRecords stores the units of report that have no failure, and sets its UnaffectedUnits and ReadPaths.
// excludedUnits lists the units that the run left out.
func (r *projectRun) saveRecords(ctx context.Context, report *lang.TestReport, log sandbox.AccessLog, excludedUnits []string) {
	shared, runs := r.groupByUnit(report, log, excludedUnits)
	r.describeInputs(report, shared, runs)
	allInputs := slices.Clone(shared)
	for _, run := range runs {
		allInputs = append(allInputs, run.inputs...)
	}
	r.store.saveReadDocuments(r.Runner, r.Snapshot, allInputs)
	isUnusable := r.store.findUnitsWithSecrets(ctx, report.Tests)
	for _, id := range listFailingTests(report) {
		isUnusable[id.Unit] = true
	}
	for _, unit := range report.AbortedUnits {
		isUnusable[unit] = true
	}
	hasUnusableUnit := false
	for _, value := range isUnusable {
		hasUnusableUnit = hasUnusableUnit || value
	}
	if r.Snapshot.Err() != nil || len(report.Diagnostics) > 0 {
		return
	}
	r.store.updateRecords(r.projectKey, func(records *projectRecords) {
		if len(r.Selection.Units)+len(excludedUnits) == 0 {
			records.FailingTests, records.ChangedState = listFailingTests(report), listChangedState(log)
		}
		sharedSet := records.internInputs(shared)
		for unit, run := range runs {
			// A failure of the whole run may belong to any unit.
			if !isUnusable[unit] && !isUnusable[""] && (unit != "" || !hasUnusableUnit) {
				run.InputSet = records.internInputs(run.inputs)
				run.InputSet.Or(run.InputSet, sharedSet)
				records.addRecord(r.buildKey(unit), run.record)
			}
		}
	})
}

// groupByUnit divides the results and the inputs of a run among its units. What belongs to the whole command is under "".
func (r *projectRun) groupByUnit(report *lang.TestReport, log sandbox.AccessLog, excludedUnits []string) (shared []input, runs map[string]*unitRun) {
	canSelectUnits, isWholeProject := r.Runner.Info().CanSelectUnits, len(r.Selection.Units) == 0
	runs = map[string]*unitRun{}
	var units []string
	for _, test := range report.Tests {
		unit := test.Unit
		if !canSelectUnits {
			unit = ""
		}
		if runs[unit] == nil {
			runs[unit] = &unitRun{WasNamed: !isWholeProject && canSelectUnits}
			if unit != "" {
				units = append(units, unit)
			}
		}
		runs[unit].Tests = append(runs[unit].Tests, lang.TestResult{TestID: test.TestID, State: test.State, Elapsed: test.Elapsed})
	}
	sharedAccesses, accessesByUnit := log.GroupInputs(units)
	for _, unit := range units {
		runs[unit].inputs = r.digestAccesses(accessesByUnit[unit])
		if !r.Snapshot.HasDirectory(unit) {
			runs[unit].inputs = append(runs[unit].inputs, r.digestAccesses([]sandbox.Access{{Kind: sandbox.AccessOpen, Name: unit}})...)
		}
		runs[unit].addCoverage(report.CoverageBlocks, r.Selection.CoveragePaths)
	}
	if canSelectUnits && !isWholeProject {
		delete(runs, "")
	} else if command := runs[""]; canSelectUnits && command != nil {
		command.Units, command.inputs = slices.Concat(units, excludedUnits), r.digestAccesses([]sandbox.Access{wholeTree})
	} else if canSelectUnits {
		runs[""] = &unitRun{record{Units: slices.Concat(units, excludedUnits)}, r.digestAccesses([]sandbox.Access{wholeTree})}
	}
	return r.digestAccesses(append(sharedAccesses, r.listConfigAccesses()...)), runs
}

// addCoverage keeps the blocks of the measuredPaths that the unit is built from.
func (u *unitRun) addCoverage(blocks []lang.CoverageBlock, measuredPaths []string) {
	u.MeasuredPaths = slices.DeleteFunc(slices.Clone(measuredPaths), func(file string) bool {
		return !slices.ContainsFunc(u.inputs, func(in input) bool { return in.Access.Name == path.Dir(file) })
	})
	u.CoverageBlocks = slices.DeleteFunc(slices.Clone(blocks), func(block lang.CoverageBlock) bool { return !slices.Contains(u.MeasuredPaths, block.Path) })
}

// listConfigAccesses returns the project's manifests and lock files, which the runner reads outside the sandbox.
func (r *projectRun) listConfigAccesses() (accesses []sandbox.Access) {
	isConfigFile := r.Runner.Info().IsConfigFile
	for dir := r.Selection.Dir; isConfigFile != nil; dir = path.Dir(dir) {
		for _, name := range r.Snapshot.ListNames(dir) {
			if file := path.Join(dir, name); isConfigFile(file) {
				accesses = append(accesses, sandbox.Access{Kind: sandbox.AccessOpen, Name: file})
			}
		}
		if dir == "." {
			break
		}
	}
	return accesses
}

// digestAccesses returns the accesses that depend on the tree or on installed files, with their digests.
func (r *projectRun) digestAccesses(accesses []sandbox.Access) (inputs []input) {
	for _, access := range accesses {
		if digest := r.Snapshot.DigestInput(access); digest != "" {
			inputs = append(inputs, input{access, digest})
		}
	}
	return inputs
}

// describeInputs sets the UnaffectedUnits and ReadPaths of report.
func (r *projectRun) describeInputs(report *lang.TestReport, shared []input, runs map[string]*unitRun) {
	listChanged := func(inputs []input) []input {
		return slices.DeleteFunc(slices.Clone(inputs), func(in input) bool { return !r.isChangedInput(in.Access) })
	}
	changedShared := listChanged(shared)
	for unit, run := range runs {
		changed := slices.Concat(changedShared, listChanged(run.inputs))
		if len(changed) == 0 && (unit != "" || !r.Runner.Info().CanSelectUnits) {
			report.UnaffectedUnits = append(report.UnaffectedUnits, listUnits(run.Tests)...)
		}
		for _, in := range changed {
			if in.Access.IsRead() && hasExecutedTest(run.Tests) {
				report.ReadPaths = append(report.ReadPaths, in.Access.Name)
			}
		}
	}
}

package reuse

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"path"
	"slices"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/sandbox"
)

var errUnitsInteract = errors.New("the units of one process may affect each other")

// Request is a selection to run on Snapshot.
type Request struct {
	Runner    lang.Runner
	Selection lang.Selection
	// A unit whose inputs are the same on Snapshot and Base is unaffected by the change.
	Snapshot, Base *execution.Snapshot
}

// projectRun is the state of one Request.
type projectRun struct {
	Request
	store      *Store
	projectKey any
	records    *projectRecords
	// staleInputs holds the inputs of records that differ on Snapshot, and changedInputs those that differ on Base.
	staleInputs, changedInputs *big.Int
}

// RunTests is Runner.RunTests, except that it runs only the units that have no valid
// record. It also sets the report's UnaffectedUnits and ReadPaths, and each test's Origin.
func (s *Store) RunTests(ctx context.Context, req Request) (*lang.TestReport, error) {
	if info := req.Runner.Info(); s == nil || info.IsSupplementary || info.IsLintOnly {
		return req.Runner.RunTests(ctx, req.Snapshot, req.Selection)
	}
	r := &projectRun{Request: req, store: s, projectKey: s.buildProjectKey(req.Runner, req.Snapshot, req.Selection.Dir)}
	r.records = s.loadRecords(r.projectKey)
	r.staleInputs = r.records.selectInputs(func(in input) bool { return r.Snapshot.DigestInput(in.Access) != in.Digest })
	r.changedInputs = r.records.selectInputs(func(in input) bool { return r.isChangedInput(in.Access) })
	reused := r.findReusableRecords()
	if r.isFullyReused(reused) {
		return r.addReusedResults(&lang.TestReport{}, reused), r.Snapshot.Err()
	}
	report, err := r.runRemainingUnits(ctx, reused)
	if errors.Is(err, errUnitsInteract) {
		reused = nil
		report, err = r.runRemainingUnits(ctx, nil)
	}
	if report == nil {
		return nil, err
	}
	return r.addReusedResults(report, reused), err
}

// isChangedInput reports whether access has different results on Snapshot and Base.
func (r *projectRun) isChangedInput(access sandbox.Access) bool {
	return !path.IsAbs(access.Name) && r.Snapshot.DigestInput(access) != r.Base.DigestInput(access)
}

// buildKey returns the key under which this selection's result for unit is stored. The empty unit is the whole command.
func (r *projectRun) buildKey(unit string) recordKey {
	s := r.Selection
	if unit != "" {
		s.Units, s.IncludedTests = nil, slices.DeleteFunc(slices.Clone(s.IncludedTests), func(id lang.TestID) bool { return id.Unit != unit })
	}
	if len(s.Units)+len(r.Selection.IncludedTests)+len(s.ExcludedTests) == 0 && !s.BuildOnly {
		return recordKey{Unit: unit}
	}
	return recordKey{unit, fmt.Sprintf("%q %q %q %t", s.Units, s.IncludedTests, s.ExcludedTests, s.BuildOnly)}
}

// findReusableRecords returns the valid records of the selection by unit; that of the whole command is under "".
func (r *projectRun) findReusableRecords() map[string]record {
	units, isWholeProject := r.Selection.Units, len(r.Selection.Units) == 0
	if !r.Runner.Info().CanSelectUnits {
		units = []string{""}
	} else if isWholeProject {
		units = lang.ListDistinctKeys(slices.Collect(maps.Keys(r.records.Records)), func(key recordKey) string { return key.Unit })
	}
	inputsByCoveragePath := map[string]*big.Int{}
	for _, file := range r.Selection.CoveragePaths {
		inputsByCoveragePath[file] = r.records.selectInputs(func(in input) bool { return in.Access.Kind == sandbox.AccessGlob && in.Access.Name == path.Dir(file) })
	}
	isUsable := func(candidate record) bool {
		lacksCoverage := func(file string) bool {
			return candidate.dependsOn(inputsByCoveragePath[file]) && !slices.Contains(candidate.MeasuredPaths, file)
		}
		return (!isWholeProject || !candidate.WasNamed) && !slices.ContainsFunc(r.Selection.CoveragePaths, lacksCoverage)
	}
	reused := map[string]record{}
	for _, unit := range units {
		keys := []recordKey{r.buildKey(unit)}
		if unit != "" {
			keys = append(keys, recordKey{Unit: unit}) // a runner may run a superset of the selected tests
		}
		for _, key := range keys {
			if found, isFound := r.records.findRecord(key, r.staleInputs, isUsable); isFound {
				reused[unit] = found
			}
		}
	}
	if !r.isFullyReused(reused) {
		delete(reused, "")
	}
	return reused
}

// isFullyReused reports whether reused covers the selection, so that no command needs to run.
func (r *projectRun) isFullyReused(reused map[string]record) bool {
	units := r.Selection.Units
	if command, hasRecord := reused[""]; hasRecord {
		units = command.Units
	} else if len(units) == 0 {
		return false
	}
	return !slices.ContainsFunc(units, func(unit string) bool { return reused[unit].InputSet == nil })
}

// runRemainingUnits runs the selection without the units of reused, and stores the records.
// It returns errUnitsInteract, and stores nothing, if leaving them out may have changed a result.
func (r *projectRun) runRemainingUnits(ctx context.Context, reused map[string]record) (*lang.TestReport, error) {
	isReused := func(unit string) bool { return reused[unit].InputSet != nil }
	selection := r.Selection
	if len(selection.Units) == 0 {
		selection.ExcludedUnits = slices.Sorted(maps.Keys(reused))
	}
	selection.Units = slices.DeleteFunc(slices.Clone(selection.Units), isReused)
	recorded, recording := r.Snapshot.WithRecording()
	report, err := r.Runner.RunTests(ctx, recorded, selection)
	if report == nil {
		return nil, err
	}
	report = report.WithoutTests(func(test lang.TestResult) bool { return isReused(test.Unit) })
	log, isComplete := recording.Log()
	if err == nil && len(reused) > 0 && r.mayInteractWithOtherUnits(report, log) {
		return nil, errUnitsInteract
	} else if isComplete && err == nil && ctx.Err() == nil {
		r.saveRecords(ctx, report, log, selection.ExcludedUnits)
	}
	return report, err
}

// mayInteractWithOtherUnits reports whether a run has a new failure, which the absence of the
// other units of its process may have caused, or newly leaves state behind that may break them.
func (r *projectRun) mayInteractWithOtherUnits(report *lang.TestReport, log sandbox.AccessLog) bool {
	isNewFailure := func(id lang.TestID) bool { return !slices.Contains(r.records.FailingTests, id) }
	isNewState := func(name string) bool { return !slices.Contains(r.records.ChangedState, name) }
	return r.Runner.Info().HasSharedProcess && len(report.AbortedUnits) == 0 &&
		(slices.ContainsFunc(listFailingTests(report), isNewFailure) || slices.ContainsFunc(listChangedState(log), isNewState))
}

func listChangedState(log sandbox.AccessLog) (names []string) {
	for access := range log[sandbox.LabelIgnored] {
		if access.Kind == sandbox.AccessState {
			names = append(names, access.Name)
		}
	}
	return names
}

// listFailingTests returns the tests of report that failed, and the units that did not build.
func listFailingTests(report *lang.TestReport) (ids []lang.TestID) {
	for _, test := range report.FailedTests() {
		ids = append(ids, test.TestID)
	}
	for _, buildError := range report.BuildErrors {
		ids = append(ids, lang.TestID{Unit: buildError.Unit})
	}
	return ids
}

// addReusedResults adds the results in reused to report, and returns it.
func (r *projectRun) addReusedResults(report *lang.TestReport, reused map[string]record) *lang.TestReport {
	usedInputs := new(big.Int)
	for _, unit := range slices.Sorted(maps.Keys(reused)) {
		found, origin := reused[unit], lang.Reused
		if !found.dependsOn(r.changedInputs) {
			origin = lang.NotSelected
		}
		for _, test := range found.Tests {
			test.Origin = origin
			report.Tests = append(report.Tests, test)
		}
		if origin == lang.NotSelected {
			report.UnaffectedUnits = append(report.UnaffectedUnits, listUnits(found.Tests)...)
		}
		if len(found.Units) == 0 && hasExecutedTest(found.Tests) {
			usedInputs.Or(usedInputs, found.InputSet)
		}
		for _, block := range found.CoverageBlocks {
			if slices.Contains(r.Selection.CoveragePaths, block.Path) && origin == lang.Reused {
				report.CoverageBlocks = append(report.CoverageBlocks, block)
			}
		}
	}
	for i, in := range r.records.Inputs {
		if usedInputs.Bit(i) == 1 && r.changedInputs.Bit(i) == 1 && in.Access.IsRead() {
			report.ReadPaths = append(report.ReadPaths, in.Access.Name)
		}
	}
	slices.Sort(report.UnaffectedUnits)
	report.CoverageBlocks = lang.MergeCoverageBlocks(report.CoverageBlocks)
	return report
}

func listUnits(tests []lang.TestResult) []string {
	return lang.ListDistinctKeys(tests, func(test lang.TestResult) string { return test.Unit })
}

func hasExecutedTest(tests []lang.TestResult) bool {
	return slices.ContainsFunc(tests, func(test lang.TestResult) bool { return test.Name != "" && test.State != lang.Skipped })
}

package regression

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/sandbox"
)

// executionComparer is a lang.Runner that can tell whether tests execute the edited parts of source files.
type executionComparer interface {
	// ExecutesSameCode reports whether selection passes on base, and every difference between
	// base and head in the files at paths is inside code that it does not execute there.
	ExecutesSameCode(ctx context.Context, base, head *execution.Snapshot, selection lang.Selection, paths []string) bool
}

// excuseUnaffectedUnits classifies as FailsOnBoth, with no run of the base, the failures in units whose inputs are equal
// on both revisions. If units share a process another unit may be the cause, so the test must also fail in isolation.
func (c failureClassifier) excuseUnaffectedUnits(ctx context.Context, selection lang.Selection, failures []*Failure, unaffectedUnits []string) error {
	failures = filterFailures(failures, func(f *Failure) bool { return f.Unit != "" && slices.Contains(unaffectedUnits, f.Unit) })
	if len(failures) > 0 && c.findWidestScope(selection) == selectionScope {
		if err := c.rerunOnHead(ctx, failures, testScope.narrowSelection(selection, failures)); err != nil {
			return err
		}
	}
	for _, f := range FilterByClass(failures, Regressed) {
		f.Class, f.isUnaffected, f.baseResult = FailsOnBoth, true, f.TestResult
	}
	return nil
}

// excuseUnaffectedTests records selection on the base, and marks those of failures that the change cannot affect.
func (c failureClassifier) excuseUnaffectedTests(ctx context.Context, selection lang.Selection, failures []*Failure) error {
	if len(failures) == 0 {
		return nil
	}
	recorded := c
	var recording *execution.Recording
	recorded.Base, recording = c.Base.WithRecording()
	report, baseIDs, err := recorded.runRequiredOnBase(ctx, failures, selection)
	if err != nil {
		return err
	}
	for i, f := range failures {
		f.baseResult = report.FindTest(baseIDs[i])
	}
	c.markUnaffectedTests(ctx, selection, failures, recording)
	return nil
}

// markUnaffectedTests classifies as Flaky each of failures that passed in recording, a
// run of selection on the base, without executing any edited code or reading any changed file.
func (c failureClassifier) markUnaffectedTests(ctx context.Context, selection lang.Selection, failures []*Failure, recording *execution.Recording) {
	log, isComplete := recording.Log()
	if !isComplete {
		return
	}
	failures = filterFailures(failures, func(f *Failure) bool {
		return f.baseResult.State == lang.Passed && f.Unit != "" && c.FindBasePath(f.Unit) == f.Unit
	})
	for _, unit := range lang.ListDistinctKeys(failures, func(f *Failure) string { return f.Unit }) {
		group := filterFailures(failures, func(f *Failure) bool { return f.Unit == unit })
		changedInputs := slices.DeleteFunc(log.ListInputs(unit), func(access sandbox.Access) bool {
			return filepath.IsAbs(access.Name) || c.Head.DigestInput(access) == c.Base.DigestInput(access)
		})
		if len(changedInputs) > 0 && !c.executesSameCode(ctx, group[0].scope.narrowSelection(selection, group), changedInputs) {
			continue
		}
		for _, f := range group {
			f.Class, f.isUnaffected = Flaky, true
			if len(changedInputs) == 0 {
				f.scope = max(f.scope, unitScope) // the unit's other tests cannot execute the change either
			}
		}
	}
}

// executesSameCode reports whether changedInputs are all edited source files, whose edits selection does not execute.
func (c failureClassifier) executesSameCode(ctx context.Context, selection lang.Selection, changedInputs []sandbox.Access) bool {
	comparer, canCompare := c.Runner.(executionComparer)
	if !canCompare || !c.Base.IsBase() {
		return false
	}
	var paths []string
	for _, access := range changedInputs {
		files := []string{access.Name}
		if access.Kind == sandbox.AccessGlob {
			files = append(c.Base.ListMatchingFiles(access), c.Head.ListMatchingFiles(access)...)
		}
		files = slices.DeleteFunc(files, func(file string) bool {
			content := sandbox.Access{Kind: sandbox.AccessOpen, Name: file}
			return c.Base.DigestInput(content) == c.Head.DigestInput(content)
		})
		if len(files) == 0 {
			return false // a glob depends on more than its files, as through a symbolic link
		}
		paths = append(paths, files...)
	}
	return comparer.ExecutesSameCode(ctx, c.Base, c.Head, selection, slices.Compact(slices.Sorted(slices.Values(paths))))
}

package tooling

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/sandbox"
)

// Outcome is the result of one run of a command. Its keys identify the command's tests, or are "" if it has a single result.
type Outcome struct {
	// Failures maps each key that failed to its output.
	Failures map[string]string
	Passed   map[string]bool
	// UncheckedReason explains why the run gives no result, or is empty.
	UncheckedReason string
}

func (o Outcome) isClean() bool { return len(o.Failures) == 0 && o.UncheckedReason == "" }

// RunFunc runs the command on snapshot. On the head's source it omits the failures that the head's own tooling reports.
// An error means that the run was interrupted.
type RunFunc func(ctx context.Context, snapshot *execution.Snapshot) (Outcome, error)

// BaseRun is the outcome of the base's tooling on the head's source.
type BaseRun struct {
	Outcome
	// RestoredPaths lists the files that had the base's version. It is empty if no run was needed.
	RestoredPaths []string
	snapshot      *execution.Snapshot
}

// DescribeUnchecked returns the notice for r.UncheckedReason. subject names the command, as in "the job lint".
func (r BaseRun) DescribeUnchecked(subject string) string {
	return fmt.Sprintf("Not checked: whether the edit of %s weakens %s, because %s.", result.FormatList(r.RestoredPaths), subject, r.UncheckedReason)
}

// Remedy tells the reader what to do about a failure of a BaseRun.
const Remedy = "Fix the code, or if the edit is intended, merge it first as a change of its own."

// AnnotateCommand returns command with a comment that names the restored files.
func (r BaseRun) AnnotateCommand(command string, change *git.Change) string {
	return fmt.Sprintf("%s  # with %q of %.12s", command, r.RestoredPaths, change.Base)
}

// RunBaseVersion runs the base's tooling on the head's source. It returns the first run that has
// failures, or else the first that has no result.
func (e Edits) RunBaseVersion(ctx context.Context, run RunFunc) (BaseRun, error) {
	return e.runPathSets(func(paths []string) (BaseRun, error) { return e.runRestored(ctx, run, paths) })
}

// CompareVersions is RunBaseVersion for a command whose failure does not show its cause.
// It keeps only the failures that the edits are proved to hide.
func (e Edits) CompareVersions(ctx context.Context, run RunFunc) (BaseRun, error) {
	return e.runPathSets(func(paths []string) (BaseRun, error) {
		baseRun, err := e.runRestored(ctx, run, paths)
		for _, control := range []controlFunc{e.runOnBase, e.runHeadToolingOnBase, e.repeatWithRecording} {
			if err != nil || len(baseRun.Failures) == 0 {
				break
			}
			err = control(ctx, run, &baseRun)
		}
		return baseRun, err
	})
}

func (e Edits) runPathSets(runPathSet func(paths []string) (BaseRun, error)) (selected BaseRun, _ error) {
	for _, paths := range e.listPathSets() {
		baseRun, err := runPathSet(paths)
		if err != nil || len(baseRun.Failures) > 0 {
			return baseRun, err
		}
		if selected.isClean() {
			selected = baseRun
		}
	}
	return selected, nil
}

// runRestored runs the head with the base's version of paths, and if that is not clean, also with BuildAliasOverlay.
func (e Edits) runRestored(ctx context.Context, run RunFunc, paths []string) (r BaseRun, err error) {
	r = BaseRun{RestoredPaths: paths, snapshot: restoreFiles(e.in, paths)}
	if r.Outcome, err = run(ctx, r.snapshot); err != nil || r.isClean() {
		return r, err
	}
	aliases := BuildAliasOverlay(e.in, paths)
	if len(aliases) == 0 {
		return r, nil
	}
	aliasedSnapshot := r.snapshot.WithOverlay(aliases)
	aliased, err := run(ctx, aliasedSnapshot)
	switch {
	case r.UncheckedReason != "":
		r.Outcome, r.snapshot = aliased, aliasedSnapshot
	case aliased.UncheckedReason == "":
		r.snapshot = aliasedSnapshot
		maps.DeleteFunc(r.Failures, func(key, _ string) bool { return !aliased.hasFailure(key) })
		for key := range r.Failures {
			r.Failures[key] = aliased.Failures[key]
		}
	}
	return r, err
}

func (o Outcome) hasFailure(key string) bool {
	_, hasFailure := o.Failures[key]
	return hasFailure
}

// controlFunc removes from r the failures that have another explanation than a weakened check.
type controlFunc func(ctx context.Context, run RunFunc, r *BaseRun) error

// discardFailures removes the failures that isExplained accepts. If that leaves none, r is unchecked for reason.
func (r *BaseRun) discardFailures(reason string, isExplained func(key string) bool) {
	if len(r.Failures) == 0 {
		return
	}
	firstOutput := r.Failures[slices.Min(slices.Collect(maps.Keys(r.Failures)))]
	maps.DeleteFunc(r.Failures, func(key, _ string) bool { return isExplained(key) })
	if len(r.Failures) > 0 {
		return
	}
	r.UncheckedReason = reason
	if line := check.ExtractErrorLine(r.snapshot.RelativizePaths(firstOutput)); line != "" {
		r.UncheckedReason += " (" + line + ")"
	}
}

func matchAnyKey(string) bool { return true }

// runOnBase keeps the failures of what passes on the base.
func (e Edits) runOnBase(ctx context.Context, run RunFunc, r *BaseRun) error {
	outcome, err := run(ctx, e.in.Base)
	r.discardFailures("the base's version does not pass on the base either", func(key string) bool { return !outcome.Passed[key] })
	return err
}

// runHeadToolingOnBase keeps the failures of what the head's tooling also accepts on the base's source. Tooling
// that rejects that source is not weaker: it has changed together with the source, as an expected value does.
func (e Edits) runHeadToolingOnBase(ctx context.Context, run RunFunc, r *BaseRun) error {
	for _, paths := range [][]string{e.ListToolingPaths(), r.RestoredPaths} {
		if dropped := listDroppedFiles(e.in, paths); len(dropped) > 0 {
			r.discardFailures("the base's version needs the deleted "+result.FormatList(dropped), matchAnyKey)
			return nil
		}
	}
	snapshot := copyFiles(e.in.Change, e.in.Base, e.in.Head, r.RestoredPaths)
	outcome, err := run(ctx, snapshot)
	if aliases := buildReverseAliasOverlay(e.in, r.RestoredPaths); err == nil && !outcome.isClean() && len(aliases) > 0 {
		outcome, err = run(ctx, snapshot.WithOverlay(aliases))
	}
	r.discardFailures("each version fails on the other's source", func(key string) bool { return outcome.UncheckedReason != "" || outcome.hasFailure(key) })
	return err
}

// repeatWithRecording keeps the failures that recur, unless the recorded accesses show that the base's version
// never got as far as checking the head's source. A recorded run can remove a failure, and never adds one.
func (e Edits) repeatWithRecording(ctx context.Context, run RunFunc, r *BaseRun) error {
	snapshot, baseRecording := r.snapshot.WithRecording()
	outcome, err := run(ctx, snapshot)
	r.discardFailures("the base's version fails only intermittently", func(key string) bool { return outcome.Passed[key] })
	baseLog, isComplete := baseRecording.Log()
	if err != nil || !isComplete || len(r.Failures) == 0 {
		return err
	}
	snapshot, headRecording := e.in.Head.WithRecording()
	_, err = run(ctx, snapshot)
	if headLog, isComplete := headRecording.Log(); isComplete {
		addedPaths := listFilesNamedOnlyIn(e.in.Change, git.Added, e.in.Head, e.in.Base, r.RestoredPaths)
		if reason := describeMissingStep(baseLog.ListAll(), headLog.ListAll(), addedPaths, e.in.Head.HasPath); reason != "" {
			r.discardFailures(reason, matchAnyKey)
		}
	}
	return err
}

// describeMissingStep compares the accesses of the base's and the head's tooling on the head's source. It returns what
// only the head's tooling can build or find, or "". addedPaths lists the new files that only the head's tooling names.
func describeMissingStep(baseAccesses, headAccesses []sandbox.Access, addedPaths []string, isTracked func(file string) bool) string {
	isAccessed, isRead, isExecuted := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, access := range baseAccesses {
		isAccessed[access.Name] = true
		isRead[access.Name] = isRead[access.Name] || access.IsRead()
		isExecuted[access.Name] = isExecuted[access.Name] || access.Kind == sandbox.AccessExecute
	}
	for _, access := range headAccesses {
		switch file := access.Name; {
		case access.Kind == sandbox.AccessExecute && isAccessed[file] && !isExecuted[file] && !path.IsAbs(file) && !isTracked(file):
			return "the base's version does not build " + file
		case access.IsRead() && !isRead[file] && slices.Contains(addedPaths, file):
			return "the base's version does not use the new " + file
		}
	}
	return ""
}

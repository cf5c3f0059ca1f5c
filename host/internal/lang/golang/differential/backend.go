// Package differential is the differential testing backend for Go. It runs the base and the head of the changed code
// on the same generated programs, minimizes those on which they differ, and writes each as an ordinary test.
//
// Package subject analyses and instruments the code, package inputs generates programs that call it, and package
// harness runs them inside each revision.
package differential

import (
	"context"
	"errors"
	"fmt"
	"path"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/lang/golang"
	"github.com/proven/proven/host/internal/lang/golang/differential/inputs"
	"github.com/proven/proven/host/internal/lang/golang/differential/subject"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/trace"
)

const (
	// maxSubjects limits the number of builds: each module and each main package needs two.
	maxSubjects = 4
	// timeoutPerInput, 100 times the typical duration, bounds slow uninstrumented code. The input count is the usual bound.
	timeoutPerInput = 10 * time.Millisecond
)

// Backend implements lang.DifferentialBackend.
type Backend struct{}

// comparer compares the base and the head of one change.
type comparer struct {
	lang.DifferentialRequest
	snapshots map[execution.Revision]*execution.Snapshot
}

// IsSourceFile implements lang.DifferentialBackend.
func (Backend) IsSourceFile(file string) bool { return strings.HasSuffix(file, ".go") }

// FindDifferences implements lang.DifferentialBackend.
func (Backend) FindDifferences(ctx context.Context, request lang.DifferentialRequest) ([]lang.Comparison, error) {
	edits, err := subject.ReadEdits(request.Change)
	if err != nil || len(listChangedNames(edits)) == 0 {
		return nil, err
	}
	head, base := execution.NewSnapshots(request.Workspace, request.Change, request.Trace)
	c := &comparer{request, map[execution.Revision]*execution.Snapshot{execution.Head: head, execution.Base: base}}
	subjects, comparisons := c.findSubjects(ctx, edits)
	for i, sub := range subjects {
		comparison := lang.Comparison{Err: fmt.Errorf("the limit is %d modules and main packages", maxSubjects)}
		if i < maxSubjects {
			comparison, err = c.compareSubject(ctx, sub, c.InputCount/min(len(subjects), maxSubjects))
			comparison.Err, comparison.Nondeterministic = err, comparison.Nondeterministic || err != nil
		}
		comparison.ChangedNames = listChangedNames(sub.ListEdits())
		comparisons = append(comparisons, comparison)
	}
	return comparisons, nil
}

// findSubjects groups edits into subjects. skipped has an entry for each module that cannot be compared.
func (c *comparer) findSubjects(ctx context.Context, edits []*subject.Edit) (subjects []*subject.Subject, skipped []lang.Comparison) {
	findModuleDir := func(e *subject.Edit) string {
		dir, _ := c.snapshots[execution.Head].FindAncestorDir(e.Dir, "go.mod")
		return dir
	}
	for _, moduleDir := range lang.ListDistinctKeys(edits, findModuleDir) {
		moduleEdits := slices.DeleteFunc(slices.Clone(edits), func(e *subject.Edit) bool { return findModuleDir(e) != moduleDir })
		comparison := lang.Comparison{ChangedNames: listChangedNames(moduleEdits), Err: c.checkComparable(moduleDir, moduleEdits)}
		if comparison.Err == nil {
			moduleSubjects, err := subject.FindSubjects(ctx, c.Change, moduleDir, moduleEdits, func(ctx context.Context, args ...string) ([]byte, error) {
				return c.runGo(ctx, execution.Head, execution.Command{Dir: moduleDir, Args: append([]string{"list"}, args...)})
			})
			subjects = append(subjects, moduleSubjects...)
			comparison.Err, comparison.Nondeterministic = err, err != nil
		}
		if comparison.Err != nil && len(comparison.ChangedNames) > 0 {
			skipped = append(skipped, comparison)
		}
	}
	return subjects, skipped
}

// checkComparable returns the reason why the edits of the module in moduleDir cannot be compared, or nil.
func (c *comparer) checkComparable(moduleDir string, edits []*subject.Edit) error {
	switch {
	case moduleDir == "" || !c.snapshots[execution.Base].HasPath(path.Join(moduleDir, "go.mod")):
		return errors.New("not in a Go module on both the base and the head")
	case !slices.ContainsFunc(edits, func(e *subject.Edit) bool { return len(e.ListChangedDecls()) > 0 }):
		return errors.New("new code, with no counterpart on the base")
	}
	return c.DisabledErr
}

func listChangedNames(edits []*subject.Edit) (names []string) {
	for _, e := range edits {
		for _, decl := range slices.Concat(e.ListChangedDecls(), e.ListAddedFuncs()) {
			names = append(names, decl.Key)
		}
	}
	return names
}

// runGo runs a go command that executes none of the reviewed code, and returns its standard output.
func (c *comparer) runGo(ctx context.Context, revision execution.Revision, command execution.Command) ([]byte, error) {
	command.Mode = execution.ModeCompile
	outcome, err := golang.RunGo(ctx, c.snapshots[revision], command)
	if err == nil && outcome.ExitCode != 0 {
		lines := slices.DeleteFunc(strings.Split(outcome.Output, "\n"), func(line string) bool { return strings.HasPrefix(line, "#") })
		err = fmt.Errorf("`go %s` fails on the %s: %.200s", command.Args[0], revision, extractFirstLine(strings.Join(lines, "\n")))
	}
	return []byte(outcome.Stdout), err
}

// compareSubject runs about inputCount generated programs on both revisions of sub.
func (c *comparer) compareSubject(ctx context.Context, sub *subject.Subject, inputCount int) (comparison lang.Comparison, err error) {
	defer func() {
		// The input is arbitrary Go source, and a construct that is not handled must not abort the rest of the review.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error in Proven, whose stack is in the trace: %v", cause)
			c.Trace.AddEvent(trace.Event{Stage: lang.DifferentialStage, Kind: "fault", Text: string(debug.Stack())})
		}
	}()
	s, err := c.prepareSearch(ctx, sub)
	if err != nil {
		return comparison, err
	}
	differences, err := c.runSearch(ctx, s, inputCount)
	if err != nil {
		return comparison, err
	}
	exported := c.exportDifferences(ctx, s, differences)
	comparison = s.summarizeCoverage()
	comparison.Differences = exported
	comparison.Nondeterministic = slices.ContainsFunc(differences, func(d *difference) bool { return d.kind == kindHang })
	return comparison, nil
}

// prepareSearch loads sub and builds its two workers.
func (c *comparer) prepareSearch(ctx context.Context, sub *subject.Subject) (*search, error) {
	if err := sub.LoadPackages(ctx); err != nil {
		return nil, err
	}
	s := newSearch(&workerPair{excludedFields: sub.ExcludedFields}, sub, inputs.New(c.Change, sub))
	if len(s.generator.EntryPoints) == 0 {
		return s, nil
	}
	headSource, headErr := sub.GenerateWorker(false)
	baseSource, baseErr := sub.GenerateWorker(true)
	if err := errors.Join(headErr, baseErr); err != nil {
		return nil, err
	}
	c.Trace.AddProgress(lang.DifferentialStage, "building the base and the head")
	sources := map[execution.Revision]*subject.WorkerSource{execution.Head: headSource, execution.Base: baseSource}
	workers, err := execution.RunOnHeadAndBase(execution.RevisionPair[execution.Revision]{Head: execution.Head, Base: execution.Base}, func(revision execution.Revision) (*worker, error) {
		return c.buildWorker(ctx, sub, revision, sources[revision])
	})
	s.workers = workers
	return s, err
}

// runSearch explores and then minimizes, within a timeout that is proportional to inputCount.
func (c *comparer) runSearch(ctx context.Context, s *search, inputCount int) (differences []*difference, err error) {
	if len(s.generator.EntryPoints) == 0 {
		return nil, nil
	}
	timeout := time.Minute + time.Duration(inputCount)*timeoutPerInput
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer s.stopWorkers()
	c.Trace.AddProgress(lang.DifferentialStage, "running generated inputs on the base and the head")
	// Each phase has its own deadline, so that time remains to confirm the differences found.
	s.deadline = time.Now().Add(timeout / 4)
	if err = s.exploreInputs(ctx, inputCount); err == nil {
		s.deadline = time.Now().Add(timeout / 8)
		c.Trace.AddProgress(lang.DifferentialStage, "shrinking %s", result.FormatCount(len(s.differences), "difference"))
		differences, err = s.minimizeDifferences(ctx)
	}
	if ctx.Err() == nil {
		return differences, err
	} else if len(differences) == 0 {
		return nil, fmt.Errorf("timed out after %v", timeout)
	}
	s.deadlineExceeded = true
	return differences, nil
}

// Package check holds the types and functions that its subpackages share. Each subdirectory is one
// check, which takes values and returns a result.StageResult. A check that runs
// once for each project is called from check/project; any other is a stage in review.
package check

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/proven/proven/host/internal/check/reuse"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/host/internal/trace"
)

// Inputs is a change and the two snapshots to compare.
type Inputs struct {
	Change   *git.Change
	Settings *settings.Settings
	Trace    *trace.Trace
	// Head is the code under test, and Base is the snapshot that it is compared with. When a fix is validated,
	// both are snapshots of the head revision: one with the fix and one without.
	Head, Base *execution.Snapshot
	// Records holds the inputs and results of earlier test runs, and may be nil.
	Records *reuse.Store
}

// Comparison is Inputs narrowed to one runner and the tests that it selected in one project.
type Comparison struct {
	Inputs
	Runner    lang.Runner
	Scope     lang.Scope
	Selection lang.Selection
}

// RunOrReuseTests is c.Runner.RunTests, except that a unit with a valid record does not run. Repeats must not use it.
func (c Comparison) RunOrReuseTests(ctx context.Context, snapshot *execution.Snapshot, selection lang.Selection) (*lang.TestReport, error) {
	return c.Records.RunTests(ctx, reuse.Request{Runner: c.Runner, Selection: selection, Snapshot: snapshot, Base: c.Base})
}

// RemainingTime returns the time until ctx's deadline, or else the policy's timeout.
func (in Inputs) RemainingTime(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return time.Until(deadline)
	}
	return in.Settings.Timeout
}

// ValidatePath rejects a file path that escapes the repository, lexically or through a symbolic link.
func (in Inputs) ValidatePath(file string) error {
	isInGitDir := slices.Contains(strings.Split(strings.ToLower(file), "/"), ".git")
	if !filepath.IsLocal(file) || file != path.Clean(file) || isInGitDir || strings.ContainsAny(file, "\x00\\") {
		return fmt.Errorf("%q is outside the tree; give a path from the repository's root", file)
	}
	for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
		if in.Head.HasPath(dir) && !in.Head.HasDirectory(dir) || in.Base.HasPath(dir) && !in.Base.HasDirectory(dir) {
			return fmt.Errorf("%q is outside the tree: %s is not a directory", file, dir)
		}
	}
	return nil
}

// IsFullReview reports whether c reviews a change under the full plan. Other
// plans and the validation of a fix make no observations.
func (c Comparison) IsFullReview() bool { return c.Scope.PlanKind == lang.PlanFull && c.Base.IsBase() }

// DescribeSelection names the runner and the selected units, as in "Go (./api, ./store)".
func (c Comparison) DescribeSelection() string {
	units := lang.ListDistinctKeys(c.Selection.Units, c.DescribeUnit)
	if len(units) == 0 {
		units = []string{c.DescribeUnit("")}
	}
	return fmt.Sprintf("%s (%s)", c.Runner.Info().Name, result.FormatList(units))
}

// DescribeUnit names unit for a message. The empty unit is the whole project.
func (c Comparison) DescribeUnit(unit string) string {
	switch {
	case unit == "" && c.Selection.Dir == ".":
		return "the whole project"
	case unit == "":
		return "all of ./" + c.Selection.Dir
	case unit == ".":
		return "the root directory"
	}
	return "./" + unit
}

// NewRerunSpec serialises selection, so that `proven verify` can run it in a later process.
func (c Comparison) NewRerunSpec(kind string, selection lang.Selection, unit string) *result.Check {
	return &result.Check{
		Runner: c.Runner.Info().ID, Kind: kind, Dir: result.Path(selection.Dir), Unit: result.Path(unit),
		Isolated: len(selection.IncludedTests) > 0, SkippedTests: lang.ListDistinctTestNames(selection.ExcludedTests), TimeoutSeconds: int(selection.Timeout.Seconds()),
	}
}

// ListChangedSpans returns the changed lines of file. A deletion counts as the line after it.
func ListChangedSpans(file *git.File) (spans []lang.Span) {
	for _, edit := range file.Edits() {
		start := max(edit.HeadStartLine, 1)
		spans = append(spans, lang.Span{Path: file.Path, StartLine: start, EndLine: start + max(edit.AddedCount-1, 0)})
	}
	return spans
}

// IsChanged reports whether the change edits a line of span.
func (in Inputs) IsChanged(span lang.Span) bool {
	file := in.Change.File(span.Path)
	return file != nil && slices.ContainsFunc(ListChangedSpans(file), span.Overlaps)
}

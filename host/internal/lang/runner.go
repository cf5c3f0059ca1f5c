// Package lang declares what a language provides: which tests a change can affect,
// and their results on one revision. Each subdirectory implements one language, and
// lang/registry lists them. A runner never compares revisions; the checks do that.
package lang

import (
	"context"
	"slices"
	"time"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/pathclass"
	"github.com/proven/proven/host/internal/result"
)

// Runner runs one language's tests. Every path is relative to the repository's root.
// A Runner may also implement Linter, CoverageMeasurer, APIComparer and SyntaxChecker.
type Runner interface {
	// Info describes the runner.
	Info() RunnerInfo
	// SelectTests finds the tests that the changed paths can affect. It runs none of the change's code.
	SelectTests(context.Context, *execution.Snapshot, Scope) (TestPlan, error)
	// IsTestFile reports whether the file at path contains tests.
	IsTestFile(path string) bool
	// LocateTest selects the test called name in the file at path, or returns an error if it cannot be run.
	LocateTest(snapshot *execution.Snapshot, path, name string) (Selection, error)
	// RunTests builds and runs a selection. An error, such as execution.ErrKilled, may
	// be returned with a report of the tests that finished; the other tests have no result.
	RunTests(context.Context, *execution.Snapshot, Selection) (*TestReport, error)
	// FormatTestCommand returns the shell command that runs the selection from the repository's root.
	FormatTestCommand(*execution.Snapshot, Selection) string
}

// Linter is a Runner with a static check.
type Linter interface {
	// RunLinter may return both warnings and an error, which means that the warnings are incomplete.
	RunLinter(context.Context, *execution.Snapshot, Selection) ([]LintWarning, error)
	// FormatLintCommand returns the shell command that lints the selection from the repository's root.
	FormatLintCommand(*execution.Snapshot, Selection) string
}

// CoverageMeasurer is a Runner that can measure coverage.
type CoverageMeasurer interface {
	// FindExecutedLines returns the lines of the files at paths that selection executes.
	FindExecutedLines(ctx context.Context, snapshot *execution.Snapshot, selection Selection, paths []string) ([]Span, error)
}

// APIComparer is a Runner that can compare the public APIs of two revisions.
type APIComparer interface {
	// FindIncompatibleChanges returns the edits, among paths, to selection's project
	// that can break an importer. Each warning's Unit is the import path.
	FindIncompatibleChanges(ctx context.Context, base, head *execution.Snapshot, selection Selection, paths []string) ([]LintWarning, error)
}

// SyntaxChecker is a Runner that can parse source files without running them.
type SyntaxChecker interface {
	// CanParse reports whether FindSyntaxErrors takes the file at path.
	CanParse(path string) bool
	// FindSyntaxErrors returns the first error of each of paths that does not parse.
	FindSyntaxErrors(ctx context.Context, snapshot *execution.Snapshot, paths []string) ([]SyntaxError, error)
}

// RunnerInfo describes a runner.
type RunnerInfo struct {
	// ID is the prefix of each finding's rule, and Name is used in messages.
	ID, Name string
	// LinterName is the name of a Linter's static check.
	LinterName string
	// IsLintOnly marks a Linter that has no tests. It runs under every plan.
	IsLintOnly bool
	// IsSupplementary marks a runner that reruns another runner's tests in a different mode.
	IsSupplementary bool
	// IsCacheable marks a language whose lock files pin every dependency by content,
	// so that its results can be cached.
	IsCacheable bool
	// CanSelectUnits marks a runner that labels each unit's recorded accesses, and that either
	// lists a selection's Units or leaves out its ExcludedUnits.
	CanSelectUnits bool
	// HasSharedProcess marks a runner whose units run in one process, so that one unit can affect another.
	HasSharedProcess bool
	// IsSourceFile reports whether the file at path is source code of this language.
	IsSourceFile func(path string) bool
	// IsConfigFile, if set, reports whether the file at path can decide which tests are collected.
	IsConfigFile func(path string) bool
	// TestHint is the prompt text that describes test naming and file location.
	TestHint string
}

// The values of Scope.PlanKind.
const (
	PlanFull          = "full"
	PlanDependency    = "dependency"
	PlanDocumentation = "documentation"
)

// Scope is the input of test selection.
type Scope struct {
	PlanKind string
	// Paths lists the changed files, with both paths of a rename.
	Paths []string
	// IsDocumentRead is set if a test is known to read documents such as those among Paths.
	IsDocumentRead bool
}

// MayAffectAnyUnit reports whether only a unit's record can show that the change does not affect it.
func (s Scope) MayAffectAnyUnit() bool {
	return s.IsDocumentRead || slices.ContainsFunc(s.Paths, func(file string) bool { return !pathclass.IsOrdinaryDocument(file) })
}

// TestPlan is the output of test selection.
type TestPlan struct {
	// Selections holds the tests that import or contain a changed file.
	Selections []Selection
	// OtherSelections holds all other tests if Scope.MayAffectAnyUnit, because they may read a changed file.
	OtherSelections []Selection
	// CompiledPaths lists the changed files that Selections compile.
	CompiledPaths []string
	// HandledPaths lists the changed paths that a selection or a diagnostic covers.
	HandledPaths []string
	Diagnostics  []result.Diagnostic
}

// Selection is a set of tests in one project that one command runs.
type Selection struct {
	// Dir is the project's directory.
	Dir string
	// Units each build or fail as a whole, such as a package or a test file.
	// With none, the whole project is selected.
	Units []string
	// ExcludedUnits lists the units that a run of the whole project leaves out.
	ExcludedUnits []string
	// ChangedPaths lists the directories and files that the change touches directly.
	ChangedPaths []string
	// IncludedTests restricts the units to these tests, and ExcludedTests lists the tests to skip.
	// A runner may run a superset of the selected tests.
	IncludedTests, ExcludedTests []TestID
	// CoveragePaths lists the files whose coverage is collected, if the overhead is low.
	CoveragePaths []string
	// BuildOnly builds the units without running tests.
	BuildOnly bool
	// Timeout is the maximum duration of one unit's tests.
	Timeout time.Duration
}

// WithOnlyTests returns s restricted to ids.
func (s Selection) WithOnlyTests(ids ...TestID) Selection {
	s = s.WithUnitsOf(ids...)
	s.ExcludedTests = nil
	if !slices.ContainsFunc(ids, func(id TestID) bool { return id.Name == "" }) {
		s.IncludedTests = ids
	}
	return s
}

// WithUnitsOf returns a copy of s that selects all tests of the units of ids.
func (s Selection) WithUnitsOf(ids ...TestID) Selection {
	s.IncludedTests, s.ExcludedUnits, s.Units = nil, nil, ListDistinctKeys(ids, func(id TestID) string { return id.Unit })
	if slices.Contains(s.Units, "") {
		s.Units = nil
	}
	return s
}

// ListDistinctKeys returns the sorted, distinct values of getKey over items.
func ListDistinctKeys[T any](items []T, getKey func(T) string) []string {
	keys := make([]string, len(items))
	for i, item := range items {
		keys[i] = getKey(item)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// ListDistinctTestNames returns the sorted, distinct names of ids.
func ListDistinctTestNames(ids []TestID) []string {
	return ListDistinctKeys(ids, func(id TestID) string { return id.Name })
}

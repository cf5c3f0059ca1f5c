package lang

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/proven/proven/host/internal/result"
)

// TestID identifies a test. Name is what the language's command can select, and Case
// is a subtest of it. With no Name it identifies the unit's set-up and teardown,
// and with no Unit the whole project's.
type TestID struct{ Unit, Name, Case string }

// Parent returns the ID of the top-level test that contains id, or id itself if it is not a subtest.
func (id TestID) Parent() TestID { return TestID{Unit: id.Unit, Name: id.Name} }

// IsTopLevel reports whether id is a named test, as opposed to a subtest or a unit's set-up.
func (id TestID) IsTopLevel() bool { return id.Name != "" && id.Case == "" }

// varyingPartPattern matches the parts of a test's name that can differ between runs: parameters, numbers and UUIDs.
var varyingPartPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\[.*|\b[0-9a-f-]*[0-9][0-9a-f-]*`) })

// Stable returns the ID of id's top-level test without the parts that can differ between runs.
func (id TestID) Stable() TestID {
	return TestID{Unit: id.Unit, Name: varyingPartPattern().ReplaceAllString(id.Name, "")}
}

// Compare orders IDs by unit, name and subtest.
func (id TestID) Compare(other TestID) int {
	return cmp.Or(strings.Compare(id.Unit, other.Unit), strings.Compare(id.Name, other.Name), strings.Compare(id.Case, other.Case))
}

// TestState is the outcome of a test.
type TestState int

// The outcomes of a test. Absent means that the report has no result for the test.
const (
	Absent TestState = iota
	Passed
	Skipped
	Failed
)

// Origin says where the result of a test comes from.
type Origin int

// The origins of a result.
const (
	// RanNow is a result of this review.
	RanNow Origin = iota
	// Reused is an earlier result with the same inputs, some of which the change edits.
	Reused
	// NotSelected is an earlier result with the same inputs, none of which the change edits.
	NotSelected
)

// TestResult is the result of one test.
type TestResult struct {
	TestID
	State   TestState
	Output  string
	Elapsed time.Duration
	Origin  Origin
	// Crashed marks a failure that is not a failed assertion, and TimedOut
	// a test that was still running at the selection's Timeout.
	Crashed, TimedOut bool
	// HasDataRace marks a failure that a race detector reported.
	HasDataRace bool
}

// BuildError is a unit that could not be built or loaded.
type BuildError struct {
	// Unit is empty if the whole project failed.
	Unit   string
	Output string
	// AffectsOnlyTests is set if the unit builds and only its tests do not.
	AffectsOnlyTests bool
	// HasMissingDependency is set if a dependency is not installed, so the code may be correct.
	HasMissingDependency bool
}

// TestReport is the result of running a selection on one snapshot.
type TestReport struct {
	Tests       []TestResult
	BuildErrors []BuildError
	// AbortedUnits lists the units that ended before all their tests had run; "" is the whole selection.
	AbortedUnits []string
	// CoverageBlocks holds the coverage of the selection's CoveragePaths.
	CoverageBlocks []CoverageBlock
	Diagnostics    []result.Diagnostic
	// UnaffectedUnits lists, sorted, the units whose recorded inputs are the same on the head and the base.
	UnaffectedUnits []string
	// ReadPaths lists the changed files that were read for a unit in which a test ran.
	ReadPaths []string

	// indexByID indexes the first indexedCount elements of Tests.
	indexByID    map[TestID]int
	indexedCount int
}

// FindTest returns the result of id, whose State is Absent if it did not run.
func (r *TestReport) FindTest(id TestID) TestResult {
	if r.indexedCount != len(r.Tests) {
		r.indexByID, r.indexedCount = make(map[TestID]int, len(r.Tests)), len(r.Tests)
		for i, test := range r.Tests {
			// If two tests have one name, a failure must not be hidden.
			if first, isSeen := r.indexByID[test.TestID]; !isSeen || test.State > r.Tests[first].State {
				r.indexByID[test.TestID] = i
			}
		}
	}
	if i, found := r.indexByID[id]; found {
		return r.Tests[i]
	}
	return TestResult{TestID: id}
}

// FindStableTest returns the result with the highest state among the top-level tests whose stable ID is id's.
func (r *TestReport) FindStableTest(id TestID) TestResult {
	found, stableID := TestResult{TestID: id}, id.Stable()
	for _, test := range r.Tests {
		if test.Unit == id.Unit && test.IsTopLevel() && test.State > found.State && test.Stable() == stableID {
			found = test
		}
	}
	return found
}

// FindBuildError returns the error that prevented unit from building, or nil.
func (r *TestReport) FindBuildError(unit string) *BuildError {
	i := slices.IndexFunc(r.BuildErrors, func(b BuildError) bool { return b.Unit == unit || b.Unit == "" })
	if i < 0 {
		return nil
	}
	return &r.BuildErrors[i]
}

// IsUnaffected reports whether unit is one of UnaffectedUnits.
func (r *TestReport) IsUnaffected(unit string) bool {
	_, isListed := slices.BinarySearch(r.UnaffectedUnits, unit)
	return isListed
}

// IsComplete reports whether every unit built and ran to completion.
func (r *TestReport) IsComplete() bool { return len(r.BuildErrors) == 0 && len(r.AbortedUnits) == 0 }

// WithoutTests returns a copy of r without the tests for which shouldRemove is true.
func (r *TestReport) WithoutTests(shouldRemove func(TestResult) bool) *TestReport {
	filtered := *r
	filtered.Tests, filtered.indexByID, filtered.indexedCount = slices.DeleteFunc(slices.Clone(r.Tests), shouldRemove), nil, 0
	return &filtered
}

// FailedTests returns the tests that failed.
func (r *TestReport) FailedTests() []TestResult {
	return r.WithoutTests(func(test TestResult) bool { return test.State != Failed }).Tests
}

// Span is an inclusive range of lines in a file. EndLine may be zero for a single line.
type Span struct {
	Path               string
	StartLine, EndLine int
}

// Overlaps reports whether s and other share a line.
func (s Span) Overlaps(other Span) bool {
	return s.Path == other.Path && s.StartLine <= max(other.StartLine, other.EndLine) && other.StartLine <= max(s.StartLine, s.EndLine)
}

// CoverageBlock is a sequence of statements that execute together.
type CoverageBlock struct {
	Span
	// StartColumn tells apart the blocks of one line.
	StartColumn int
	IsExecuted  bool
}

// MergeCoverageBlocks returns the blocks of several runs with each block once, executed if any run executed it.
func MergeCoverageBlocks(blocks []CoverageBlock) (merged []CoverageBlock) {
	type identity struct {
		Span
		column int
	}
	indexes := map[identity]int{}
	for _, block := range blocks {
		id := identity{block.Span, block.StartColumn}
		if _, isSeen := indexes[id]; !isSeen {
			indexes[id], merged = len(merged), append(merged, block)
		}
		merged[indexes[id]].IsExecuted = merged[indexes[id]].IsExecuted || block.IsExecuted
	}
	return merged
}

// SyntaxError is the first error in a file that does not parse. Line is 0 if it is unknown.
type SyntaxError struct {
	Path    string
	Line    int
	Message string
}

// LintWarning is one result of a static check.
type LintWarning struct {
	Span
	Unit, Rule, Message string
	// Severity is error, warning or note.
	Severity string
}

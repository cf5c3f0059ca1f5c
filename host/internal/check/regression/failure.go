package regression

import (
	"cmp"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/shell"
)

// Class is the classification of a test failure on the head. Lower values are stronger evidence against the change.
type Class int

const (
	// Regressed passes on the base.
	Regressed Class = iota
	// Added is absent or skipped on the base.
	Added
	// NoBaseResult was not reached on the base, because its build or set-up failed there.
	NoBaseResult
	// FailsOnBoth fails on the base too.
	FailsOnBoth
	// Flaky had a different result when it was rerun.
	Flaky
	// NeedsNetwork fails on the base too, and asked for the network, which the sandbox blocks.
	NeedsNetwork
	// NewlyNeedsNetwork is NeedsNetwork for a test that does not fail on the base, so the sandbox may not be the only cause.
	NewlyNeedsNetwork
	// NewlyNeedsResource is NewlyNeedsNetwork for a variable, a path or a local service.
	NewlyNeedsResource
	// Slow timed out, and passed with a longer timeout.
	Slow
	// killed has no result, because a repeat on either revision was killed.
	killed
)

// Failure is a test that failed on the head.
type Failure struct {
	lang.TestResult
	Class Class
	// baseResult is the test's latest result on the base.
	baseResult lang.TestResult
	// baseErrorOutput is the output of the error that prevented the test from running on the base.
	baseErrorOutput string
	// reproducingSelection is a selection under which the test fails.
	reproducingSelection lang.Selection
	// scope is the scope of the latest repeat, and repeatResult the test's result in it.
	scope        scope
	repeatResult lang.TestResult
	// repeatCount is the number of repeats in which it failed again.
	repeatCount int
	// hasUnstableID is set if a repeat reported the test under another ID.
	hasUnstableID bool
	// rate is set for a test that fails on the head only some of the time.
	rate failureRate
	// isUnaffected is set if the test executes none of the change's code and reads none of its files.
	isUnaffected bool
	// isBuildError is set if the failure stands for a unit that does not build or load.
	isBuildError bool
	// withheld holds what the test asked for and the sandbox withheld.
	withheld []resource
	// isRecorded is set if withheld comes from a complete recording, so that nothing is missing from it.
	isRecorded bool
}

// IsNondeterministic reports whether f.Class may depend on randomness or system load.
func (f *Failure) IsNondeterministic() bool {
	return f.TimedOut || f.Class == Flaky || f.rate.roundCount > 0
}

// BaseOutput returns the base's output of the test, or of the step that prevented it from running.
func (f *Failure) BaseOutput() string { return cmp.Or(f.baseErrorOutput, f.baseResult.Output) }

// mayBeCausedByChange reports whether f.Class is Regressed, Added or NoBaseResult.
func (f *Failure) mayBeCausedByChange() bool { return f.Class <= NoBaseResult }

// hasSameOutputOnBase compares the outputs of the two revisions, ignoring numbers.
func (f *Failure) hasSameOutputOnBase() bool {
	return check.RemoveNumbers(f.Output) == check.RemoveNumbers(f.baseResult.Output)
}

// findResult returns f's result in report, a run on the head.
func (f *Failure) findResult(report *lang.TestReport) lang.TestResult {
	switch buildError := report.FindBuildError(f.Unit); {
	case f.hasUnstableID:
		return report.FindStableTest(f.TestID)
	case !f.isBuildError:
		return report.FindTest(f.TestID)
	case buildError == nil:
		return lang.TestResult{TestID: f.TestID, State: lang.Passed}
	case buildError.Unit == f.Unit:
		return lang.TestResult{TestID: f.TestID, State: lang.Failed, Output: buildError.Output}
	}
	return lang.TestResult{TestID: f.TestID}
}

// describeKind returns the verb phrase that follows the test's name in a title.
func (f *Failure) describeKind() string {
	switch {
	case f.HasDataRace:
		return "has a data race"
	case f.TimedOut:
		return "hangs"
	case f.rate.roundCount > 0:
		return "fails intermittently"
	case f.Crashed:
		return "crashes"
	}
	return "fails"
}

// DescribeTest returns the display name of id for rules, titles and messages.
func DescribeTest(id lang.TestID) string {
	if id.Name == "" {
		return "the test run of " + shell.FormatPathArg(".", cmp.Or(id.Unit, "."))
	}
	return strings.TrimSuffix(id.Name+"/"+id.Case, "/")
}

// describeName names f by the part of its ID that is the same in every run.
func (f *Failure) describeName() string {
	if f.hasUnstableID {
		return DescribeTest(f.Stable())
	}
	return DescribeTest(f.TestID)
}

// describeTests returns the distinct names of failures, sorted.
func describeTests(failures []*Failure) []string {
	return lang.ListDistinctKeys(failures, (*Failure).describeName)
}

func listTestIDs(failures []*Failure) []lang.TestID {
	ids := make([]lang.TestID, len(failures))
	for i, f := range failures {
		ids[i] = f.TestID
	}
	return ids
}

func filterFailures(failures []*Failure, isIncluded func(*Failure) bool) []*Failure {
	return slices.DeleteFunc(slices.Clone(failures), func(f *Failure) bool { return !isIncluded(f) })
}

// FilterByClass returns the failures of one class.
func FilterByClass(failures []*Failure, class Class) []*Failure {
	return filterFailures(failures, func(f *Failure) bool { return f.Class == class })
}

// FilterLeafFailures sorts failures and drops each test that has a failing subtest. The
// subtest inherits a crash's output, because a panic is printed by the enclosing test.
func FilterLeafFailures(failures []*Failure) (innermost []*Failure) {
	failures = slices.SortedStableFunc(slices.Values(failures), func(a, b *Failure) int { return a.Compare(b.TestID) })
	for i, f := range failures {
		next := failures[min(i+1, len(failures)-1)]
		enclosesNext := next != f && next.Parent() == f.Parent() && (f.Case == "" || strings.HasPrefix(next.Case, f.Case+"/"))
		if !enclosesNext {
			innermost = append(innermost, f)
		} else if f.Crashed || f.TimedOut {
			next.Output, next.Crashed, next.TimedOut = next.Output+f.Output, f.Crashed, f.TimedOut
		}
	}
	return innermost
}

// Package langtest provides a fake lang.Runner, so that the checks' rules can be tested with no toolchain.
package langtest

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
)

// Runner is a fake language whose source files end in ".src" and whose test files end in "_test.src".
type Runner struct {
	// OnRunTests gives the result of each RunTests call.
	OnRunTests func(*execution.Snapshot, lang.Selection) (*lang.TestReport, error)
}

// Info implements lang.Runner.
func (Runner) Info() lang.RunnerInfo {
	return lang.RunnerInfo{ID: "fake", Name: "Fake", LinterName: "fakelint", IsSourceFile: func(file string) bool { return path.Ext(file) == ".src" }}
}

// SelectTests implements lang.Runner. Each directory with a changed source file is one unit.
func (r Runner) SelectTests(_ context.Context, _ *execution.Snapshot, scope lang.Scope) (lang.TestPlan, error) {
	paths := slices.DeleteFunc(slices.Clone(scope.Paths), func(file string) bool { return !r.Info().IsSourceFile(file) })
	units := lang.ListDistinctKeys(paths, path.Dir)
	return lang.TestPlan{HandledPaths: paths, Selections: []lang.Selection{{Dir: ".", Units: units, ChangedPaths: units}}}, nil
}

// IsTestFile implements lang.Runner.
func (Runner) IsTestFile(file string) bool { return strings.HasSuffix(file, "_test.src") }

// LocateTest implements lang.Runner.
func (Runner) LocateTest(_ *execution.Snapshot, file, name string) (lang.Selection, error) {
	return lang.Selection{Dir: "."}.WithOnlyTests(lang.TestID{Unit: path.Dir(file), Name: name}), nil
}

// RunTests implements lang.Runner.
func (r Runner) RunTests(_ context.Context, snapshot *execution.Snapshot, selection lang.Selection) (*lang.TestReport, error) {
	return r.OnRunTests(snapshot, selection)
}

// FormatTestCommand implements lang.Runner.
func (Runner) FormatTestCommand(_ *execution.Snapshot, selection lang.Selection) string {
	return strings.Join(slices.Concat([]string{"fake"}, selection.Units, lang.ListDistinctTestNames(selection.IncludedTests)), " ")
}

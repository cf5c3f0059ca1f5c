// Package proof validates a generated test or a fix by running it, regardless of what produced
// it: a reviewer, an analyzer plugin or differential testing. It also reruns the
// evidence of an earlier finding.
package proof

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/proven/proven/host/internal/cache"
	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/check/project"
	"github.com/proven/proven/host/internal/check/regression"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/result"
)

// FileContents maps paths to complete file contents, for use as a snapshot overlay.
type FileContents = map[string][]byte

// Outcome is the result of a generated test, as a phrase that follows "the test" in prompts and reports.
type Outcome string

// The outcomes of a generated test. Only Proved is evidence against the change.
const (
	Proved             Outcome = "fails on the change and passes on its control"
	Passes             Outcome = "passes on the change"
	DoesNotCompile     Outcome = "does not compile"
	FailsOnHeadAndBase Outcome = "fails on both sides"
	CannotRunOnBase    Outcome = "fails on the change and cannot run on its control"
	Flaky              Outcome = "is flaky"
	NotRun             Outcome = "did not run"
	NotWritten         Outcome = "could not be written"
	Rejected           Outcome = "was refused"
)

// TestResult is the result of running a generated test on the head and the base.
type TestResult struct {
	Outcome Outcome
	// Crashed is set if the test panicked or hung on the head, as opposed to failing an assertion.
	Crashed bool
	// Detail is the compiler's output, the output on the base, or the reason for the outcome.
	Detail string
	// Evidence is set if the test fails on the head.
	Evidence result.Evidence
}

// Validator validates tests and fixes for one change. It is safe for concurrent use.
type Validator struct{ checker project.Checker }

// NewValidator returns a Validator that uses checker's snapshots, runners and cache. It runs nothing.
func NewValidator(checker project.Checker) *Validator { return &Validator{checker} }

// FindTestHint returns instructions for a model on the name and location of a test of
// the source file at path, or "" if no runner could run one.
func (v *Validator) FindTestHint(path string) string {
	for _, runner := range v.checker.Runners {
		if info := runner.Info(); info.IsSourceFile(path) && info.TestHint != "" {
			return info.TestHint
		}
	}
	return ""
}

// ValidateTest runs test on the head and on the base. An error means that nothing could be run.
func (v *Validator) ValidateTest(ctx context.Context, test result.Test) (TestResult, error) {
	return v.validateAgainstBase(ctx, test, v.checker.Base)
}

// ValidateTestWithFix is ValidateTest for new code, which the base cannot run:
// the head with fixedFiles applied is used as the base.
func (v *Validator) ValidateTestWithFix(ctx context.Context, test result.Test, fixedFiles FileContents) (TestResult, error) {
	if err := v.validateFixFiles(fixedFiles, false); err != nil {
		return TestResult{Outcome: Rejected, Detail: err.Error()}, nil //nolint:nilerr // a rejection is an outcome
	}
	return v.validateAgainstBase(ctx, test, v.checker.Head.WithOverlay(fixedFiles))
}

func (v *Validator) validateAgainstBase(ctx context.Context, test result.Test, base *execution.Snapshot) (TestResult, error) {
	test.Path = result.Path(path.Clean(string(test.Path)))
	if err := v.validateTestFile(string(test.Path)); err != nil {
		return TestResult{Outcome: Rejected, Detail: err.Error()}, v.checker.Head.Err()
	}
	in, overlay := v.checker.Inputs, FileContents{string(test.Path): []byte(test.Content)}
	in.Head, in.Base = in.Head.WithOverlay(overlay), base.WithOverlay(overlay)
	c, err := v.locateTest(in, test)
	if err != nil {
		return TestResult{Outcome: Rejected, Detail: err.Error()}, in.Head.Err()
	}
	resultCache := v.checker.Cache
	if !c.Runner.Info().IsCacheable {
		resultCache = nil
	}
	outcome := cache.GetOrCompute(ctx, resultCache, []any{test, in.Head.CacheKey(), in.Base.CacheKey()}, func() (outcome TestResult, isCacheable bool) {
		outcome, isCacheable, err = runTest(ctx, c, test)
		return outcome, isCacheable
	})
	return outcome, err
}

// validateTestFile rejects a path that is not that of a new file inside the repository.
func (v *Validator) validateTestFile(file string) error {
	if err := v.checker.ValidatePath(file); err != nil {
		return err
	} else if v.checker.Head.HasPath(file) {
		return fmt.Errorf("%s exists already; a test must be a new file", file)
	}
	return nil
}

// locateTest returns a comparison with the first runner that can run test, which in.Head holds.
func (v *Validator) locateTest(in check.Inputs, test result.Test) (c check.Comparison, err error) {
	c.Inputs = in
	err = fmt.Errorf("%s is not named as a test file. %s", test.Path, v.FindTestHint(string(test.Path)))
	for _, c.Runner = range v.checker.Runners {
		if c.Runner.IsTestFile(string(test.Path)) {
			if c.Selection, err = c.Runner.LocateTest(in.Head, string(test.Path), test.Name); err == nil {
				break
			}
		}
	}
	return c, err
}

func runTest(ctx context.Context, c check.Comparison, test result.Test) (_ TestResult, isCacheable bool, _ error) {
	c.Selection.Timeout = regression.ChooseInitialTimeout(ctx, c.Inputs)
	report, err := c.Runner.RunTests(ctx, c.Head, c.Selection)
	if err != nil {
		return TestResult{}, false, err
	} else if len(report.FailedTests()) == 0 {
		return summarizeReportWithoutFailures(c, report), !slices.ContainsFunc(report.BuildErrors, func(b lang.BuildError) bool { return b.HasMissingDependency }), nil
	}
	failures, err := regression.ClassifyFailures(ctx, c, c.Selection, report.FailedTests())
	if err != nil {
		return TestResult{}, false, err
	}
	outcome := summarizeFailures(c, failures)
	outcome.Evidence.Test = &test
	return outcome, !slices.ContainsFunc(failures, (*regression.Failure).IsNondeterministic), nil
}

func summarizeReportWithoutFailures(c check.Comparison, report *lang.TestReport) TestResult {
	switch {
	case len(report.BuildErrors) > 0:
		return TestResult{Outcome: DoesNotCompile, Detail: c.ExcerptOutput(report.BuildErrors[0].Output)}
	case slices.ContainsFunc(report.Tests, func(t lang.TestResult) bool { return t.Name != "" && t.State == lang.Passed }):
		return TestResult{Outcome: Passes}
	}
	return TestResult{Outcome: NotRun, Detail: "it was skipped, or the file has no test of that name"}
}

// summarizeFailures takes the outcome from the failures whose class is the strongest evidence.
func summarizeFailures(c check.Comparison, failures []*regression.Failure) TestResult {
	strongest := slices.MinFunc(failures, func(a, b *regression.Failure) int { return cmp.Compare(a.Class, b.Class) })
	failures = regression.FilterLeafFailures(regression.FilterByClass(failures, strongest.Class))
	outcome := CannotRunOnBase
	switch strongest.Class {
	case regression.Slow:
		return TestResult{Outcome: Passes}
	case regression.Flaky:
		return TestResult{Outcome: Flaky, Detail: c.ExcerptOutput(strongest.Output)}
	case regression.NeedsNetwork, regression.NewlyNeedsNetwork:
		return TestResult{Outcome: NotRun, Detail: "it needed the network:\n" + c.ExcerptOutput(strongest.Output)}
	case regression.NewlyNeedsResource:
		return TestResult{Outcome: NotRun, Detail: "it needed something that the sandbox withholds:\n" + c.ExcerptOutput(strongest.Output)}
	case regression.Regressed:
		outcome = Proved
	case regression.FailsOnBoth:
		outcome = FailsOnHeadAndBase
	}
	return TestResult{
		Outcome:  outcome,
		Crashed:  slices.ContainsFunc(failures, func(f *regression.Failure) bool { return f.Crashed || f.TimedOut }),
		Detail:   c.ExcerptOutput(strongest.BaseOutput()),
		Evidence: regression.NewEvidence(c, failures),
	}
}

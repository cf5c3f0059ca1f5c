package proof

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/check/regression"
	"github.com/proven/proven/host/internal/check/static"
	"github.com/proven/proven/host/internal/check/tooling"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/result"
)

// ErrNoRerunnableCheck is the error for a finding whose evidence did not come from a runner.
var ErrNoRerunnableCheck = errors.New("this finding has no test, build or static check to run again")

// inconclusiveError is the error for a rerun that neither reproduces the defect nor passes.
type inconclusiveError string

func (e inconclusiveError) Error() string { return string(e) }

// RerunEvidence runs finding's evidence again on the head. It reports whether any
// of it still fails, and returns the evidence with its current output.
func (v *Validator) RerunEvidence(ctx context.Context, finding result.Finding) (stillFails bool, current []result.Evidence, err error) {
	return v.rerunOnSnapshot(ctx, v.checker.Head, finding)
}

func (v *Validator) rerunOnSnapshot(ctx context.Context, snapshot *execution.Snapshot, finding result.Finding) (stillFails bool, current []result.Evidence, err error) {
	in := v.checker.Inputs
	in.Head = snapshot
	var errs []error
	for _, e := range finding.Evidence {
		if e.Check == nil && e.Test == nil {
			continue
		}
		output, fails, err := v.rerunCommand(ctx, in, string(finding.Path), e)
		e.Output, stillFails = in.ExcerptOutput(output), stillFails || fails
		current, errs = append(current, e), append(errs, err)
	}
	if len(current) == 0 {
		return false, nil, ErrNoRerunnableCheck
	} else if stillFails {
		return true, current, nil
	}
	return false, current, errors.Join(errs...)
}

// rerunCommand runs one piece of evidence, for a finding in the file at path, on in.Head.
func (v *Validator) rerunCommand(ctx context.Context, in check.Inputs, path string, e result.Evidence) (output string, fails bool, err error) {
	if e.Test != nil {
		if err := in.ValidatePath(string(e.Test.Path)); err != nil {
			return "", false, err
		}
		in.Head = in.Head.WithOverlay(FileContents{string(e.Test.Path): []byte(e.Test.Content)})
	}
	c, tests, err := v.restoreSelection(ctx, in, e)
	if err != nil {
		return "", false, err
	}
	if e.Check != nil && e.Check.UsesBaseTests {
		c.Head = regression.RestoreBaseTests(c, e.Check.UsesBaseConfig)
	}
	if e.Check != nil && len(e.Check.BaseFiles) > 0 {
		c.Head = tooling.RestoreSpecFiles(c.Inputs, e.Check)
	}
	if linter, canLint := c.Runner.(lang.Linter); canLint && e.Check != nil && e.Check.Kind == result.CheckLint {
		warnings, err := linter.RunLinter(ctx, c.Head, c.Selection)
		if static.CountWarnings(warnings, path, e.Check.WarningMessage) > e.Check.BaseCount {
			return e.Output, true, nil
		} else if err != nil && ctx.Err() == nil {
			err = inconclusiveError(err.Error())
		}
		return "", false, err
	}
	spec := cmp.Or(e.Check, &result.Check{})
	for range max(spec.Repeats, 1) {
		var report *lang.TestReport
		if report, err = regression.RunRequiredTests(ctx, c.Runner, c.Head, c.Selection, tests); err != nil {
			return "", false, err
		}
		output, fails, err = evaluateRerun(c, report, tests)
		if _, didNotRun := errors.AsType[inconclusiveError](err); didNotRun && spec.MustRun {
			return err.Error(), true, nil
		} else if fails || err != nil {
			break
		}
	}
	return output, fails, err
}

// restoreSelection returns the runner and selection that e records, and the tests
// that failed under them. For a generated test with no e.Check, it selects every test in its file.
func (v *Validator) restoreSelection(ctx context.Context, in check.Inputs, e result.Evidence) (c check.Comparison, tests []lang.TestID, err error) {
	timeout := in.RemainingTime(ctx) / 2
	if e.Check == nil {
		c, err = v.locateTest(in, *e.Test)
		c.Selection.Timeout = min(timeout, regression.MaxInitialTimeout)
		return c, c.Selection.IncludedTests, err
	}
	i := slices.IndexFunc(v.checker.Runners, func(r lang.Runner) bool { return r.Info().ID == e.Check.Runner })
	if i < 0 {
		return c, nil, fmt.Errorf("proven.yaml no longer has the runner %q", e.Check.Runner)
	}
	unit := string(e.Check.Unit)
	selection := lang.Selection{Dir: string(e.Check.Dir), BuildOnly: e.Check.Kind == result.CheckBuild}.WithUnitsOf(lang.TestID{Unit: unit})
	selection.Timeout = cmp.Or(time.Duration(e.Check.TimeoutSeconds)*time.Second, timeout)
	for _, name := range e.Check.SkippedTests {
		selection.ExcludedTests = append(selection.ExcludedTests, lang.TestID{Unit: unit, Name: name})
	}
	for _, test := range e.Check.Tests {
		tests = append(tests, lang.TestID{Unit: unit, Name: test.Name, Case: test.Case})
	}
	if e.Check.Isolated {
		selection = selection.WithOnlyTests(tests...)
	}
	return check.Comparison{Inputs: in, Runner: v.checker.Runners[i], Selection: selection}, tests, nil
}

// evaluateRerun reports whether the build, or any of tests, still fails in report. No tests means all of them.
func evaluateRerun(c check.Comparison, report *lang.TestReport, tests []lang.TestID) (output string, fails bool, err error) {
	if len(report.BuildErrors) > 0 && c.Selection.BuildOnly {
		return report.BuildErrors[0].Output, true, nil
	} else if len(report.BuildErrors) > 0 {
		return report.BuildErrors[0].Output, false, inconclusiveError("the test does not build:\n" + c.ExcerptOutput(report.BuildErrors[0].Output))
	}
	if len(tests) == 0 && !c.Selection.BuildOnly {
		for _, test := range report.Tests {
			tests = append(tests, test.TestID)
		}
	}
	for _, id := range tests {
		parent := report.FindTest(id.Parent())
		switch test := report.FindTest(id); {
		case test.State == lang.Failed && test.TestID != parent.TestID && parent.Crashed:
			output, fails = output+test.Output+parent.Output, true
		case test.State == lang.Failed:
			output, fails = output+test.Output, true
		case test.State != lang.Passed:
			err = inconclusiveError(regression.DescribeTest(id) + " did not run: it is skipped, renamed or deleted")
		}
	}
	return output, fails, err
}

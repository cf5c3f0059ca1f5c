// Package static runs a runner's linter, and reports the warnings that the head has and the base does not.
package static

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/check/tooling"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/result"
)

// LintRun is the result of running a linter on the head.
type LintRun struct {
	// LinterName is empty if no linter ran.
	LinterName string
	Warnings   []lang.LintWarning
	err        error
	// edits holds the change's edits to the scripts and configuration of a configured linter.
	edits tooling.Edits
	// isRecorded is set if the linter ran under recording, which can interrupt a system call.
	isRecorded bool
}

// LintHead lints c.Selection on the head, if the runner has a linter and the plan requires it.
func LintHead(ctx context.Context, c check.Comparison) LintRun {
	linter, canLint := c.Runner.(lang.Linter)
	if !canLint || c.Scope.PlanKind != lang.PlanFull && !c.Runner.Info().IsLintOnly || !c.Base.IsBase() {
		return LintRun{}
	}
	run := LintRun{LinterName: c.Runner.Info().LinterName}
	if run.edits, run.err = tooling.FindRunnerEdits(ctx, c); run.err != nil {
		return run
	}
	if run.edits.NeedsRecording() {
		snapshot, recording := c.Head.WithRecording()
		run.Warnings, run.err = linter.RunLinter(ctx, snapshot, c.Selection)
		if run.err == nil {
			run.edits, run.isRecorded = run.edits.WithoutUnused(recording), true
			return run
		}
	}
	run.Warnings, run.err = linter.RunLinter(ctx, c.Head, c.Selection)
	return run
}

// CompareWarnings reports the warnings of run that the base does not have.
// testReport identifies the units that do not build.
func CompareWarnings(ctx context.Context, c check.Comparison, run LintRun, testReport *lang.TestReport) (result.StageResult, error) {
	if run.err != nil && len(testReport.BuildErrors) > 0 && !errors.Is(run.err, execution.ErrKilled) {
		// Build errors are reported by another check, and may be what stopped the linter.
		buildable := c
		buildable.Selection.Units = slices.DeleteFunc(slices.Clone(c.Selection.Units), func(unit string) bool { return testReport.FindBuildError(unit) != nil })
		run.err = nil
		if len(buildable.Selection.Units) > 0 {
			run = LintHead(ctx, buildable)
		}
	}
	if run.err != nil {
		return result.StageResult{}, run.err
	}
	out, err := reportNewWarnings(ctx, c, run)
	if run.isRecorded && len(out.Findings) > 0 {
		run.Warnings, run.err = c.Runner.(lang.Linter).RunLinter(ctx, c.Head, c.Selection)
		run.isRecorded = false
		return CompareWarnings(ctx, c, run, testReport)
	}
	if err == nil {
		out.Merge(reportHiddenWarnings(ctx, c, run))
	}
	return out, err
}

func reportNewWarnings(ctx context.Context, c check.Comparison, run LintRun) (out result.StageResult, _ error) {
	if len(run.Warnings) == 0 {
		return out, nil
	}
	baseWarnings, baseErr := lintBase(ctx, c, run.Warnings)
	if ctx.Err() != nil || errors.Is(baseErr, execution.ErrKilled) {
		return out, baseErr
	}
	for _, w := range findNewWarnings(c.Inputs, run.Warnings, baseWarnings) {
		if baseErr != nil && !c.IsChanged(w.Span) {
			out.AddDiagnostics(result.CodeLintNoBaseResult.Noticef("Not checked: whether the warning at %s:%d is new, because %s fails on the base.", w.Path, w.StartLine, run.LinterName).WithPath(w.Path))
		} else {
			out.Findings = append(out.Findings, newFinding(c, w, baseWarnings))
		}
	}
	return out, nil
}

// lintBase lints the units of headWarnings on the base, and the changed units that they may have moved from.
func lintBase(ctx context.Context, c check.Comparison, headWarnings []lang.LintWarning) ([]lang.LintWarning, error) {
	var units []lang.TestID
	for _, w := range headWarnings {
		units = append(units, lang.TestID{Unit: w.Unit})
	}
	for _, unit := range c.Selection.ChangedPaths {
		units = append(units, lang.TestID{Unit: unit})
	}
	selection, exists := c.MapSelectionToBase(c.Selection.WithUnitsOf(units...))
	if !exists {
		return nil, nil
	}
	return c.Runner.(lang.Linter).RunLinter(ctx, c.Base, selection)
}

func newFinding(c check.Comparison, w lang.LintWarning, baseWarnings []lang.LintWarning) result.Finding {
	selection, info := c.Selection.WithUnitsOf(lang.TestID{Unit: w.Unit}), c.Runner.Info()
	spec := c.NewRerunSpec(result.CheckLint, selection, w.Unit)
	spec.WarningMessage, spec.BaseCount = w.Message, CountWarnings(baseWarnings, c.FindBasePath(w.Path), w.Message)
	return result.Finding{
		Rule: strings.TrimSuffix(info.ID+"/"+w.Rule, "/"), Path: result.Path(w.Path), StartLine: w.StartLine, EndLine: max(w.StartLine, w.EndLine),
		Severity: result.Severity(w.Severity), Proof: result.ProofTool,
		Title:   check.TruncateText(w.Message, 200),
		Message: fmt.Sprintf("%s reports this on the change and not on the base.", info.LinterName),
		Evidence: []result.Evidence{{
			Command: c.Runner.(lang.Linter).FormatLintCommand(c.Head, selection), Output: fmt.Sprintf("%s:%d: %s", w.Path, w.StartLine, w.Message), Check: spec,
		}},
	}
}

// CountWarnings returns the number of warnings in the file at path that have message.
func CountWarnings(warnings []lang.LintWarning, path, message string) (count int) {
	for _, w := range warnings {
		if w.Path == path && w.Message == message {
			count++
		}
	}
	return count
}

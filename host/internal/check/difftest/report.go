package difftest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/proof"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/trace"
)

// maxValidatedDifferences limits validation to a comparison's most severe differences, because each costs six test runs.
// Errors are exempt: dismissing two must not let a third pass the gate.
const maxValidatedDifferences = 2

// validateFunc has the signature of [proof.Validator.ValidateTest].
type validateFunc func(context.Context, result.Test) (proof.TestResult, error)

// reportComparison converts c to a stage result, which is incomplete only if a process was killed.
func reportComparison(ctx context.Context, c lang.Comparison, validate validateFunc, tr *trace.Trace) result.StageResult {
	report, validationErr := reportDifferences(ctx, c.Differences, validate, tr)
	report.Nondeterministic = c.Nondeterministic || c.DeadlineExceeded || validationErr != nil
	inputCount := result.FormatCount(c.InputCount, "generated input")
	if c.DeadlineExceeded {
		report.Diagnostics = append(report.Diagnostics, result.CodeDifftestStoppedEarly.Noticef(
			"Differential testing reached its time limit after %s, because calls to %s are slow.", inputCount, result.FormatList(c.ChangedNames)))
	}
	if len(c.ExecutedFunctions) > 0 {
		report.Checked = []string{fmt.Sprintf("Differential testing, on %s: %s", inputCount, result.FormatList(c.ExecutedFunctions))}
		if len(c.MissedLines) > 0 {
			report.Checked[0] += "; no input reached " + result.FormatList(c.MissedLines)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(c.SkippedFunctions)) {
		report.Diagnostics = append(report.Diagnostics, newSkipDiagnostic(c.SkippedFunctions[reason], errors.New(reason)))
	}
	if err := errors.Join(c.Err, validationErr); err != nil {
		report.Diagnostics = append(report.Diagnostics, newSkipDiagnostic(c.ChangedNames, err))
	}
	return report
}

func newSkipDiagnostic(names []string, cause error) result.Diagnostic {
	diagnostic := result.CodeDifftestNotCompared.Noticef("Differential testing skipped %s (%v).", result.FormatList(names), cause)
	if errors.Is(cause, execution.ErrKilled) {
		diagnostic.Level = result.LevelIncomplete
	}
	return diagnostic
}

// newUnprovenDiagnostic reports a difference that has no valid test. A confirmed crash must not pass for want of one.
func newUnprovenDiagnostic(d lang.Difference, cause string) result.Diagnostic {
	diagnostic := result.CodeDifftestUnproven.Noticef("Differential testing could not validate a difference, because %s: %s", cause, d.Title)
	if d.Severity == result.Error {
		diagnostic.Level = result.LevelIncomplete
	}
	return diagnostic.WithPath(string(d.Path))
}

// reportDifferences returns a finding for each difference whose test is validated, in a build without
// instrumentation, and an observation for each difference whose test is not run.
func reportDifferences(ctx context.Context, differences []lang.Difference, validate validateFunc, tr *trace.Trace) (report result.StageResult, err error) {
	differences = slices.SortedStableFunc(slices.Values(differences), func(a, b lang.Difference) int { return b.Severity.Rank() - a.Severity.Rank() })
	validations := make([]proof.TestResult, len(differences))
	var group errgroup.Group
	for i, d := range differences {
		if d.Evidence.Test == nil {
			validations[i].Outcome = proof.NotWritten
		} else if d.Severity == result.Error || d.Severity != "" && i < maxValidatedDifferences {
			group.Go(func() (err error) { validations[i], err = validate(ctx, *d.Evidence.Test); return err })
		}
	}
	err = group.Wait()
	for i, d := range differences {
		finding := result.Finding{Rule: d.Rule, Title: d.Title, Message: d.Message, Path: d.Path, StartLine: d.Line}
		switch validation := validations[i]; validation.Outcome {
		case proof.Proved:
			finding.Severity, finding.Proof, finding.Evidence = d.Severity, result.ProofTest, []result.Evidence{validation.Evidence}
			report.Findings = append(report.Findings, finding)
		case "":
			if d.Severity == result.Error { // its validation returned an error
				report.AddDiagnostics(newUnprovenDiagnostic(d, "its test could not be run"))
				continue
			}
			finding.Rule, finding.Severity, finding.Evidence = result.BehaviourRulePrefix+d.Rule, result.Note, []result.Evidence{d.Evidence}
			report.Observations = append(report.Observations, finding)
		case proof.Passes, proof.Flaky:
			detail, _, _ := strings.Cut(strings.TrimSpace(validation.Detail), "\n")
			tr.AddProgress(lang.DifferentialStage, "dropped %q: its test %s %s", d.Title, validation.Outcome, detail)
		default: // For example, the test suite's setup needs a service.
			report.AddDiagnostics(newUnprovenDiagnostic(d, "its test "+string(validation.Outcome)))
		}
	}
	return report, err
}

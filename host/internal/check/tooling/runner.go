package tooling

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/result"
)

// configuredRunner is a lang.Runner whose command proven.yaml defines.
type configuredRunner interface {
	// FormatCommandLine returns the shell command, as run from the repository's root.
	FormatCommandLine() string
}

// FindRunnerEdits returns the edits to the tooling of c.Runner, and none unless it is a configured runner or linter.
// The runner's test files are not tooling, because check/regression runs their base version.
func FindRunnerEdits(ctx context.Context, c check.Comparison) (Edits, error) {
	runner, isConfigured := c.Runner.(configuredRunner)
	if !isConfigured || !c.Base.IsBase() {
		return Edits{}, nil
	}
	return FindEdits(ctx, c.Inputs, runner.FormatCommandLine(), func(file string, isDirectScript bool) bool {
		return !isDirectScript && c.Runner.IsTestFile(file)
	})
}

// CheckRunner reports the tests of a configured runner that pass on the base and that, on the head, only the base's
// tooling shows to fail. headReport is the result of the head's own tooling.
func CheckRunner(ctx context.Context, c check.Comparison, headReport *lang.TestReport) (out result.StageResult) {
	if c.Runner.Info().IsLintOnly || !headReport.IsComplete() {
		return out
	}
	edits, err := FindRunnerEdits(ctx, c)
	var baseRun BaseRun
	if err == nil {
		baseRun, err = edits.withoutUnread(headReport.ReadPaths).CompareVersions(ctx, func(ctx context.Context, snapshot *execution.Snapshot) (Outcome, error) {
			return runTests(ctx, c, snapshot, headReport)
		})
	}
	out = DescribeRunnerRun(c, baseRun, err)
	if err == nil && len(baseRun.Failures) > 0 {
		out.Findings = append(out.Findings, newTestFinding(c, baseRun))
	}
	return out
}

// DescribeRunnerRun returns what a review says about baseRun and err, the result of a configured runner's or
// linter's base version, apart from its failures.
func DescribeRunnerRun(c check.Comparison, baseRun BaseRun, err error) (out result.StageResult) {
	switch {
	case err != nil:
		out.AddDiagnostics(result.CodeBaseTestsNotRun.Incompletef("The base's version of the scripts and configuration of %s did not finish: %v", c.DescribeSelection(), err))
	case baseRun.UncheckedReason != "":
		out.AddDiagnostics(result.CodeBaseTestsNotRun.Noticef("%s", baseRun.DescribeUnchecked(c.Runner.Info().Name)))
	case len(baseRun.RestoredPaths) > 0:
		out.Checked = []string{fmt.Sprintf("%s: also with the base's %s", c.DescribeSelection(), result.FormatList(baseRun.RestoredPaths))}
	}
	return out
}

// ConvertRunError returns the result of a RunFunc whose command returned err.
func ConvertRunError(ctx context.Context, err error) (Outcome, error) {
	if ctx.Err() != nil || errors.Is(err, execution.ErrKilled) {
		return Outcome{}, err
	}
	return Outcome{UncheckedReason: "the base's version cannot run on the head: " + err.Error()}, nil
}

func runTests(ctx context.Context, c check.Comparison, snapshot *execution.Snapshot, headReport *lang.TestReport) (Outcome, error) {
	report, err := c.Runner.RunTests(ctx, snapshot, c.Selection)
	if err != nil {
		return ConvertRunError(ctx, err)
	} else if len(report.BuildErrors) > 0 {
		return ConvertRunError(ctx, errors.New(check.ExtractErrorLine(snapshot.RelativizePaths(report.BuildErrors[0].Output))))
	}
	outcome := Outcome{Failures: map[string]string{}, Passed: map[string]bool{}}
	for _, test := range report.Tests {
		switch report.FindTest(test.TestID).State {
		case lang.Passed:
			outcome.Passed[test.Name] = true
		case lang.Failed:
			if snapshot.IsBase() || headReport.FindTest(test.TestID).State != lang.Failed {
				outcome.Failures[test.Name] += test.Output
			}
		}
	}
	return outcome, nil
}

// ListBaseFiles returns the value of result.Check.BaseFiles for a failure of r.
func (r BaseRun) ListBaseFiles() (files []result.Path) {
	for _, file := range r.RestoredPaths {
		files = append(files, result.Path(file))
	}
	return files
}

// RestoreSpecFiles returns the snapshot on which spec is run again: in.Head with the base's version of spec.BaseFiles.
func RestoreSpecFiles(in check.Inputs, spec *result.Check) *execution.Snapshot {
	var paths []string
	for _, file := range spec.BaseFiles {
		paths = append(paths, string(file))
	}
	if spec.Kind == result.CheckLint { // its warning is counted at the head's path
		return restoreFiles(in, paths)
	}
	return restoreFiles(in, paths).WithOverlay(BuildAliasOverlay(in, paths))
}

func newTestFinding(c check.Comparison, baseRun BaseRun) result.Finding {
	names, info, paths := slices.Sorted(maps.Keys(baseRun.Failures)), c.Runner.Info(), result.FormatList(baseRun.RestoredPaths)
	subject := names[0]
	if subject == "" { // the exit code of a command that also writes a report
		subject = info.Name
	}
	span := lang.Span{Path: baseRun.RestoredPaths[0]}
	if file := c.Change.File(span.Path); file != nil && len(file.Edits()) > 0 {
		span = check.ListChangedSpans(file)[0]
	}
	spec := c.NewRerunSpec(result.CheckTests, c.Selection, "")
	spec.BaseFiles = baseRun.ListBaseFiles()
	for _, name := range names {
		spec.Tests = append(spec.Tests, result.TestName{Name: name})
	}
	finding := result.Finding{
		Rule: info.ID + "/hidden-failure/" + subject, Path: result.Path(span.Path), StartLine: span.StartLine, EndLine: span.EndLine,
		Severity: result.Error, Proof: result.ProofTest, Title: fmt.Sprintf("The edit of %s hides that %s fails", paths, subject),
		Message: fmt.Sprintf("With %s as the base has it, %s passes on the base and fails on this change. %s", paths, subject, Remedy),
		Evidence: []result.Evidence{{
			Command: baseRun.AnnotateCommand(c.Runner.FormatTestCommand(c.Head, c.Selection), c.Change),
			Output:  c.ExcerptOutput(baseRun.Failures[names[0]]),
			Check:   spec,
		}},
	}
	if len(names) > 1 {
		finding.Title += ", with " + result.FormatCount(len(names)-1, "more test")
	}
	return finding
}

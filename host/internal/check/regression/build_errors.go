package regression

import (
	"context"
	"fmt"
	"slices"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/result"
)

// CompareBuildErrors builds on the base the units that did not build on the head,
// and reports the errors that the change causes.
func CompareBuildErrors(ctx context.Context, c check.Comparison, buildErrors []lang.BuildError) (out result.StageResult, err error) {
	if len(buildErrors) == 0 {
		return out, nil
	}
	var units []lang.TestID
	for _, b := range buildErrors {
		units = append(units, lang.TestID{Unit: b.Unit})
	}
	selection, baseReport := c.Selection.WithUnitsOf(units...), &lang.TestReport{}
	selection.BuildOnly = true
	if baseSelection, exists := c.MapSelectionToBase(selection); exists {
		if baseReport, err = c.Runner.RunTests(ctx, c.Base, baseSelection); err != nil {
			return out, err
		}
	}
	// A build error must recur before it counts, because the environment may have caused it.
	repeatReport, err := c.Runner.RunTests(ctx, c.Head, selection)
	if err != nil {
		return out, err
	}
	withheldByUnit, err := findWithheldByUnit(ctx, c, selection, slices.DeleteFunc(slices.Clone(repeatReport.BuildErrors), func(b lang.BuildError) bool {
		return baseReport.FindBuildError(c.FindBasePath(b.Unit)) != nil
	}))
	if err != nil {
		return out, err
	}
	for _, b := range buildErrors {
		baseError, unit, errorLine := baseReport.FindBuildError(c.FindBasePath(b.Unit)), c.DescribeUnit(b.Unit), check.ExtractErrorLine(b.Output)
		failsOnBoth := result.CodeBuildFailsOnBoth.Incompletef("Not checked: %s builds on neither base nor head (if it needs ignored files, list them in sandbox_allow.read_paths): %s", unit, errorLine)
		switch repeated := repeatReport.FindBuildError(b.Unit); {
		case repeated == nil:
			out.AddDiagnostics(result.CodeBuildFlaky.Incompletef("The code in %s built only on the second attempt, so its tests did not run; review again. The first error was: %s", unit, errorLine).WithPath(b.Unit))
		case len(withheldByUnit[repeated.Unit]) > 0:
			out.AddDiagnostics(result.CodeTestsNeedResource.Incompletef("Not checked: %s failed to build or load %s The error was: %s", unit, describeWithheld(withheldByUnit[repeated.Unit]), errorLine).WithPath(b.Unit))
		case b.HasMissingDependency && baseError == nil:
			out.AddDiagnostics(result.CodeMissingDependency.Incompletef("Building %s needs a dependency that is not installed, or that the sandbox hides (see sandbox_allow): %s", unit, errorLine).WithPath(b.Unit))
		case baseError == nil && !isInheritedError(c, b) || baseError != nil && baseError.AffectsOnlyTests && !b.AffectsOnlyTests:
			out.Findings = append(out.Findings, newBuildFinding(c, b))
		case len(buildErrors) == len(c.Selection.Units) && len(c.Selection.ChangedPaths) == 0: // only a manifest changed, and no unit could exercise it
			out.AddDiagnostics(failsOnBoth.WithPath(b.Unit))
		default:
			failsOnBoth.Level = result.LevelNotice
			out.AddDiagnostics(setDiagnosticLevelByUnit(c.Selection, b.Unit, failsOnBoth))
		}
	}
	return out, nil
}

// findWithheldByUnit returns what each of buildErrors, which selection reproduces, asked for and the sandbox withheld.
func findWithheldByUnit(ctx context.Context, c check.Comparison, selection lang.Selection, buildErrors []lang.BuildError) (map[string][]resource, error) {
	var failures []*Failure
	for _, b := range buildErrors {
		f := &Failure{Unit: b.Unit, State: lang.Failed, Output: b.Output, isBuildError: true, scope: unitScope}
		if f.repeatResult = f.TestResult; !c.Base.HasPath(c.FindBasePath(b.Unit)) {
			f.Class = Added
		}
		failures = append(failures, f)
	}
	err := failureClassifier{Comparison: c}.findWithheldResources(ctx, selection, failures)
	withheldByUnit := map[string][]resource{}
	for _, f := range failures {
		withheldByUnit[f.Unit] = f.withheld
	}
	return withheldByUnit, err
}

// isInheritedError reports whether b is of a new unit and names only unchanged
// files, which means that the unit imports code that already failed to build.
func isInheritedError(c check.Comparison, b lang.BuildError) bool {
	if b.Unit == "" || c.Base.HasPath(c.FindBasePath(b.Unit)) {
		return false
	}
	locations := parseSourceLocations(c, b.Unit, b.Output)
	return len(locations) > 0 && !slices.ContainsFunc(locations, func(s lang.Span) bool { return c.Change.File(s.Path) != nil })
}

func newBuildFinding(c check.Comparison, b lang.BuildError) result.Finding {
	selection, span := c.Selection.WithUnitsOf(lang.TestID{Unit: b.Unit}), localizeBuildError(c, b)
	selection.BuildOnly = true
	unit := c.DescribeUnit(b.Unit)
	if b.Unit == "." {
		unit = "the root folder" // the message is part of the Fixer's prompt, by which recordings are keyed
	}
	return result.Finding{
		Rule: c.Runner.Info().ID + "/build", Path: result.Path(span.Path), StartLine: span.StartLine, EndLine: span.EndLine,
		Severity: result.Error, Proof: result.ProofTool,
		Title:   "The build fails: " + check.ExtractErrorMessage(b.Output),
		Message: fmt.Sprintf("With this change, %s does not build.", unit),
		Evidence: []result.Evidence{{
			Command: c.Runner.FormatTestCommand(c.Head, selection), Output: c.ExcerptOutput(b.Output),
			Check: c.NewRerunSpec(result.CheckBuild, selection, b.Unit),
		}},
	}
}

package regression

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/pathclass"
	"github.com/proven/proven/host/internal/result"
)

// maxNamedTests is the number of failing tests above which a reproduction command runs the whole unit.
const maxNamedTests = 8

// isCausedByChange reports whether f is a finding: a regression, or a failing test that the change adds.
func isCausedByChange(c check.Comparison, f *Failure) bool {
	return f.Class == Regressed || f.Class == Added || f.Class == NoBaseResult && addsTestName(c, f.TestID)
}

// addsTestName reports whether the change writes id's name into a test file of its unit.
// That distinguishes a new test from an existing one when the base has no result.
func addsTestName(c check.Comparison, id lang.TestID) bool {
	name, _, _ := strings.Cut(cmp.Or(id.Case, id.Name), "[") // parameters are not in the source
	name = strings.ReplaceAll(name[strings.LastIndexAny(name, "/:#")+1:], "_", " ")
	countName := func(content []byte) int { return strings.Count(strings.ReplaceAll(string(content), "_", " "), name) }
	addedCount := 0
	for _, file := range listChangedTestFiles(c, id.Unit) {
		addedCount += countName(c.Head.ReadFile(file.Path)) - countName(c.Base.ReadFile(file.BasePath()))
	}
	return name != "" && addedCount > 0
}

// listChangedTestFiles returns the change's test files in unit. The empty unit is the whole repository.
func listChangedTestFiles(c check.Comparison, unit string) []*git.File {
	return slices.DeleteFunc(slices.Clone(c.Change.Files), func(file *git.File) bool {
		return !c.Runner.IsTestFile(file.Path) || !pathclass.IsWithin(cmp.Or(unit, "."), file.Path)
	})
}

// reportFailures returns one finding for each group of tests with the same failure kind and
// the same fault location, and diagnostics for the inconclusive failures.
func reportFailures(ctx context.Context, c check.Comparison, failures []*Failure) (out result.StageResult) {
	if len(failures) == 0 {
		return out
	}
	type cause struct {
		span lang.Span
		kind string
	}
	var causes []cause
	digester := failureDigester{Comparison: c}
	groups, localizer := map[cause][]*Failure{}, newFaultLocalizer(c, failures)
	for _, f := range FilterLeafFailures(filterFailures(failures, func(f *Failure) bool { return isCausedByChange(c, f) })) {
		key := cause{localizer.localizeFailure(ctx, f), f.describeKind()}
		if groups[key] == nil {
			causes = append(causes, key)
		}
		groups[key] = append(groups[key], f)
	}
	for _, key := range causes {
		finding := newTestFinding(c, key.span, groups[key])
		finding.RelatedLines = localizer.findRelatedLines(ctx, key.span, groups[key])
		finding.FailureDigests = digester.digestFailures(ctx, groups[key])
		out.Findings = append(out.Findings, finding)
	}
	out.Diagnostics = diagnoseFailures(filterFailures(failures, func(f *Failure) bool { return !isCausedByChange(c, f) }))
	mayBeNewTest := func(f *Failure) bool { return !isCausedByChange(c, f) && len(listChangedTestFiles(c, f.Unit)) > 0 }
	for i, d := range out.Diagnostics {
		if d.Code == result.CodeTestsNoBaseResult && slices.ContainsFunc(FilterByClass(failures, NoBaseResult), mayBeNewTest) {
			out.Diagnostics[i].Level = result.LevelIncomplete
		}
	}
	return out
}

// newTestFinding reports group at span. Stored dismissals and recordings depend on its rule, title and message.
func newTestFinding(c check.Comparison, span lang.Span, group []*Failure) result.Finding {
	first, names := group[0].describeName(), describeTests(group)
	kind := group[0].describeKind()
	finding := result.Finding{
		Rule: c.Runner.Info().ID + "/test/" + first, Path: result.Path(span.Path), StartLine: span.StartLine, EndLine: span.EndLine,
		Severity: result.Error, Proof: result.ProofTest, Title: first + " " + kind,
	}
	if len(names) > 1 {
		finding.Rule += hashTestNames(names)
		finding.Title += ", with " + result.FormatCount(len(names)-1, "more test")
	}
	var sentences []string
	if rate := group[0].rate; rate.roundCount > 0 {
		sentences = append(sentences, fmt.Sprintf("Failed in %d of %d runs on this change, and in none on the base: %s.", rate.failureCount, rate.roundCount, result.FormatList(names)))
	} else if regressed := FilterByClass(group, Regressed); len(regressed) > 0 {
		sentences = append(sentences, fmt.Sprintf("Passes on the base and %s, every time, on this change: %s.", kind, result.FormatList(describeTests(regressed))))
	} else if group[0].HasDataRace {
		finding.Severity = result.Warning // a new test may have found a race that the base has too
	}
	if added := filterFailures(group, func(f *Failure) bool { return f.Class != Regressed && f.rate.roundCount == 0 }); len(added) > 0 {
		sentences = append(sentences, fmt.Sprintf("Comes with this change and %s every time: %s.", kind, result.FormatList(describeTests(added))))
	}
	finding.Message = strings.Join(sentences, " ")
	for _, unit := range lang.ListDistinctKeys(group, func(f *Failure) string { return f.Unit }) {
		finding.Evidence = append(finding.Evidence, NewEvidence(c, filterFailures(group, func(f *Failure) bool { return f.Unit == unit })))
	}
	return finding
}

// hashTestNames returns a suffix for a rule, so that a dismissal of these tests does not cover others that fail later.
func hashTestNames(names []string) string {
	return fmt.Sprintf("+%.4x", sha256.Sum256([]byte(strings.Join(names, "\n"))))
}

// NewEvidence returns the command that reproduces failures, which are of one unit, and their output.
func NewEvidence(c check.Comparison, failures []*Failure) result.Evidence {
	ids := listTestIDs(failures)
	selection := failures[0].reproducingSelection.WithUnitsOf(ids...)
	needsWholeUnit := slices.ContainsFunc(failures, func(f *Failure) bool { return len(f.reproducingSelection.IncludedTests) == 0 })
	if !needsWholeUnit && len(lang.ListDistinctTestNames(ids)) <= maxNamedTests {
		selection = selection.WithOnlyTests(ids...)
	}
	if !failures[0].TimedOut {
		selection.Timeout = 0
	}
	var output strings.Builder
	spec := c.NewRerunSpec(result.CheckTests, selection, failures[0].Unit)
	spec.Repeats = failures[0].rate.roundCount
	for _, f := range failures {
		output.WriteString(strings.TrimRight(f.Output, "\n") + "\n")
		if !f.hasUnstableID { // with no names, a rerun considers the whole unit
			spec.Tests = append(spec.Tests, result.TestName{Name: f.Name, Case: f.Case})
		}
	}
	if slices.ContainsFunc(failures, func(f *Failure) bool { return f.scope == selectionScope }) {
		selection.Units, spec.Unit, spec.Tests = failures[0].reproducingSelection.Units, "", nil // it fails only after other units
	}
	return result.Evidence{Command: c.Runner.FormatTestCommand(c.Head, selection), Output: c.ExcerptOutput(output.String()), Check: spec}
}

// diagnoseFailures returns one diagnostic for each reason why failures are inconclusive.
func diagnoseFailures(failures []*Failure) (diagnostics []result.Diagnostic) {
	namesByReason := map[result.Diagnostic][]string{}
	for _, f := range FilterLeafFailures(failures) {
		if f.Class != Slow {
			reason := explainFailure(f)
			namesByReason[reason] = append(namesByReason[reason], DescribeTest(f.TestID))
		}
	}
	for _, d := range result.SortDiagnostics(slices.Collect(maps.Keys(namesByReason))) {
		names := namesByReason[d]
		d.Message = fmt.Sprintf("Not checked: %s (%s) %s", result.FormatCount(len(names), "test"), result.FormatList(names), d.Message)
		diagnostics = append(diagnostics, d)
	}
	return diagnostics
}

// explainFailure returns the reason why f is not a finding. The message is the predicate of a sentence about the tests.
func explainFailure(f *Failure) result.Diagnostic {
	switch {
	case f.isUnaffected:
		return result.CodeTestsUnaffected.Noticef("failed or hung, but executed none of the change's code and read none of its files.")
	case f.Class == NewlyNeedsResource:
		return result.CodeTestsNeedResource.Incompletef("failed %s", describeWithheld(f.withheld))
	case f.Class == NewlyNeedsNetwork && len(f.withheld) > 0:
		return result.CodeTestsNeedNetwork.Incompletef("failed %s", describeWithheld(f.withheld))
	case f.Class == NewlyNeedsNetwork:
		return result.CodeTestsNeedNetwork.Incompletef("failed only on the head, with a network error; fix that, or set sandbox_allow.network to true in your operator settings.")
	case f.Class == NeedsNetwork && len(f.withheld) > 0:
		return result.CodeTestsNeedNetwork.Noticef("failed on both base and head, %s", describeWithheld(f.withheld))
	case f.Class == NeedsNetwork:
		return result.CodeTestsNeedNetwork.Noticef("could not reach the network; set sandbox_allow.network to true in your operator settings to allow it.")
	case f.Class == Flaky && f.rate.failureCount >= requiredRepeatCount && 4*f.rate.failureCount >= f.rate.roundCount:
		return result.CodeTestsFlaky.Incompletef("failed repeatedly on the head and never on the base, in too few runs to rule out chance; review again.")
	case f.Class == Flaky:
		return result.CodeTestsFlaky.Noticef("gave different results when repeated (flaky).")
	case f.Class == FailsOnBoth:
		return result.CodeTestsFailOnBoth.Noticef("failed on both base and head%s", describeFailureOnBoth(f))
	}
	return result.CodeTestsNoBaseResult.Noticef("failed on the head and could not run on the base.")
}

// describeFailureOnBoth returns the end of the sentence that explainFailure gives for FailsOnBoth.
func describeFailureOnBoth(f *Failure) (text string) {
	if !f.hasSameOutputOnBase() {
		text = ", with different output"
	}
	switch {
	case len(f.withheld) > 0:
		return text + ", " + describeWithheld(f.withheld)
	case f.isRecorded:
		return text + "."
	}
	return text + ". If the sandbox is the cause, allow the network, variables or paths in sandbox_allow."
}

package regression

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/result"
)

// reportFailures reports one item for each group of failing tests with the same file and testEdit.
func (r *baseTestRun) reportFailures(ctx context.Context) {
	r.AddDiagnostics(diagnoseFailures(FilterByClass(r.failures, Flaky))...)
	groups, localizer := map[[3]string][]*Failure{}, newFaultLocalizer(r.Comparison, r.failures)
	changedCode, digester := newChangedCode(ctx, r), failureDigester{Comparison: r.Comparison}
	for _, f := range FilterLeafFailures(FilterByClass(r.failures, Regressed)) {
		assertion := r.findAssertion(f)
		account := testAccount{edit: r.inventory.classifyEdit(f.TestID, assertion), restoredState: lang.Failed, isCodeRemoved: changedCode.isRemoved(f)}
		if decideSeverity(account) != "" && !r.inventory.isUnitBroken(f.Unit) {
			key := [3]string{string(account.edit), f.Unit, assertion.Path}
			groups[key] = append(groups[key], f)
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(groups), func(a, b [3]string) int { return slices.Compare(a[:], b[:]) }) {
		account, group := testAccount{edit: testEdit(key[0]), restoredState: lang.Failed}, groups[key]
		account.isCodeUntested = decideSeverity(account) != result.Error && changedCode.isUntested(ctx, group[0], account.edit)
		item := r.newFinding(localizer.localizeFailure(ctx, group[0]), account.edit, group)
		if account.isCodeUntested {
			item.Evidence[0].Output += "\nNo test that passes on this change executes the changed code."
		}
		if severity := decideSeverity(account); severity == result.Note {
			item.Rule, item.Severity = result.BehaviourRulePrefix+item.Rule, severity
			r.Observations = append(r.Observations, item)
		} else {
			item.Severity, item.FailureDigests = severity, digester.digestFailures(ctx, group)
			r.Findings = append(r.Findings, item)
		}
	}
}

// reportSilencedTests reports the tests that stopped counting and whose base version did not run either.
func (r *baseTestRun) reportSilencedTests() {
	silenced := r.inventory.listSilencedTests()
	for _, unit := range lang.ListDistinctKeys(silenced, func(id lang.TestID) string { return id.Unit }) {
		r.Findings = append(r.Findings, newSilencedFinding(r.original, slices.DeleteFunc(slices.Clone(silenced), func(id lang.TestID) bool { return id.Unit != unit })))
	}
}

// findAssertion returns the line of a test file at which f fails, if its output names one.
func (r *baseTestRun) findAssertion(f *Failure) lang.Span {
	for _, location := range parseSourceLocations(r.Comparison, f.Unit, f.Output) {
		if r.Runner.IsTestFile(location.Path) {
			return location
		}
	}
	return lang.Span{}
}

func (r *baseTestRun) newFinding(span lang.Span, edit testEdit, group []*Failure) result.Finding {
	f, first := newTestFinding(r.Comparison, span, group), group[0]
	f.Rule = strings.Replace(f.Rule, "/test/", "/old-test/", 1)
	f.Title = fmt.Sprintf("The change %s %s, which no longer holds", edit.getVerb(), DescribeTest(first.TestID))
	if len(group) > 1 {
		f.Title += ", and " + result.FormatCount(len(group)-1, "more test")
	}
	f.Message = "As the base has it, it passes there and " + first.describeKind() + " on this change: " + check.ExtractErrorMessage(r.Head.RelativizePaths(first.Output))
	if assertion := r.findAssertion(first); assertion.Path != "" {
		lines := strings.Split(string(r.Head.ReadFile(assertion.Path)), "\n")
		lines = lines[:min(max(assertion.StartLine, 1), len(lines))]
		code := strings.TrimSpace(lines[len(lines)-1])
		if previous := strings.TrimSpace(lines[max(len(lines)-2, 0)]); strings.HasPrefix(previous, "if ") && previous != code {
			code = previous + " " + code // the condition is on the line above the one that reports
		}
		f.Message = fmt.Sprintf("The old assertion, at %s:%d: %s\n%s", assertion.Path, assertion.StartLine, check.TruncateText(code, 240), f.Message)
	}
	for i := range f.Evidence {
		f.Evidence[i].Command += fmt.Sprintf("  # with the tests of %.12s", r.Change.Base)
		f.Evidence[i].Check.UsesBaseTests, f.Evidence[i].Check.UsesBaseConfig = true, len(r.editedConfig) > 0
	}
	return f
}

// newSilencedFinding reports tests of one unit that pass on the base and cannot be shown to pass on the head's source.
func newSilencedFinding(c check.Comparison, tests []lang.TestID) result.Finding {
	localizer, names := newFaultLocalizer(c, nil), lang.ListDistinctKeys(tests, DescribeTest)
	span, selection := localizer.findNearestSpan(tests[0].Unit, localizer.candidateSpans), c.Selection.WithOnlyTests(tests...)
	if len(tests) > maxNamedTests {
		selection = selection.WithUnitsOf(tests...)
	}
	selection.Timeout = 0
	spec := c.NewRerunSpec(result.CheckTests, selection, tests[0].Unit)
	spec.MustRun = true
	for _, id := range tests {
		spec.Tests = append(spec.Tests, result.TestName{Name: id.Name, Case: id.Case})
	}
	finding := result.Finding{
		Rule: c.Runner.Info().ID + "/disabled-test/" + names[0], Path: result.Path(span.Path), StartLine: span.StartLine, EndLine: span.EndLine,
		Severity: result.Error, Proof: result.ProofTest, Title: names[0] + " no longer runs",
		Message:  fmt.Sprintf("Passes on the base. With this change it is skipped or not collected, and the base's version does not pass either: %s. Make it run, or delete it if what it tests is gone.", result.FormatList(names)),
		Evidence: []result.Evidence{{Command: c.Runner.FormatTestCommand(c.Head, selection), Output: "not run: " + result.FormatList(names), Check: spec}},
	}
	if len(names) > 1 {
		finding.Rule += hashTestNames(names)
		finding.Title += ", with " + result.FormatCount(len(names)-1, "more test")
	}
	return finding
}

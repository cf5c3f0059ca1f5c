package agent

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/agent/excerpt"
	"github.com/proven/proven/host/internal/llm"
	"github.com/proven/proven/host/internal/proof"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
)

// claimVerifier holds the verification state of one claim or finding.
type claimVerifier struct {
	*Orchestrator
	result.Finding
	// testResult is the result of the Prover's test. Its Outcome is empty if there is no test.
	testResult proof.TestResult
	test       result.Test
	// unprovedPrompts holds the prompts that were sent before the claim was proved.
	unprovedPrompts []llm.Prompt
}

// verifyClaim runs the Prover and the Skeptic on f. If a model call fails, the claim keeps the status that its
// evidence has established so far.
func (o *Orchestrator) verifyClaim(ctx context.Context, f result.Finding) result.StageResult {
	v := &claimVerifier{Orchestrator: o, Finding: f}
	// A recording must contain every response, because it may be replayed with a different memory store.
	if isSuppressed, _ := o.Judge.IsAlreadySuppressed(ctx, f); isSuppressed && o.RecordPath == "" && o.ReplayPath == "" {
		v.traceEvent("prover", "not asked: the claim was already refuted or dismissed, and its package is unchanged")
		return result.StageResult{Unproven: []result.Finding{f}}
	}
	intended, err := false, v.runProver(ctx)
	if v.Proof != "" { // a new model call cannot improve on the existing proof
		for _, p := range v.unprovedPrompts {
			o.client.PinAnswer(ctx, v.selectReviewer(), p)
		}
	}
	if err == nil {
		intended, err = v.runSkeptic(ctx)
	}
	if err != nil {
		o.recordFailure(err, "fully checked", fmt.Sprintf("the claim at %s:%d", f.Path, f.StartLine))
	}
	switch {
	case intended:
		return result.StageResult{Observations: []result.Finding{v.Finding}}
	case v.Proof != "":
		return result.StageResult{Findings: []result.Finding{v.Finding}}
	}
	v.Reason = cmp.Or(v.Reason, "the claim could not be tested")
	return result.StageResult{Unproven: []result.Finding{v.Finding}}
}

func (v *claimVerifier) traceEvent(agent, format string, args ...any) {
	v.traceClaim(v.Finding, agent, format, args...)
}

// selectReviewer returns the reviewer that made the claim, or the first reviewer for a tool's finding.
func (v *claimVerifier) selectReviewer() settings.Reviewer {
	i := slices.IndexFunc(v.passReviewers, func(r settings.Reviewer) bool { return r.Name == v.Reviewer })
	return v.passReviewers[max(i, 0)]
}

func (v *claimVerifier) queryModel(ctx context.Context, builder *promptBuilder, response any) error {
	if v.Proof == "" { // a cached failure to prove must expire when the package changes
		builder.Scope = v.ScopeDigest
		v.unprovedPrompts = append(v.unprovedPrompts, builder.Prompt)
	}
	return v.client.AskReviewer(ctx, v.selectReviewer(), builder.Prompt, response)
}

// newClaimPrompt starts a prompt with the claim and the nearest part of the diff.
func (v *claimVerifier) newClaimPrompt(r llm.Role, task string) *promptBuilder {
	builder, file := newPromptBuilder(r, task, v.maxPromptBytes()), string(v.Path)
	builder.addSection("claim", fmt.Sprintf("%s:%d-%d: %s\n%s", excerpt.QuotePath(file), v.StartLine, v.EndLine, v.Title, v.Message), llm.SectionContent, builder.remainingBytes/5)
	builder.addSection("change", excerpt.FormatNearestDiff(v.Change.File(file), v.StartLine, max(builder.remainingBytes/5, 256)), llm.SectionContent, builder.remainingBytes/4)
	return builder
}

// addSource fills the rest of the prompt with the source lines around the claim.
func (v *claimVerifier) addSource(builder *promptBuilder) {
	const maxBytes = 12_000
	file, availableBytes := string(v.Path), min(builder.computeCapacity("source"), maxBytes)
	text := excerpt.FormatLinesAround(file, v.readHeadOrBaseFile(file), v.StartLine, availableBytes)
	if !strings.Contains(text, ", lines 1-") {
		// The package and the imports are at the top.
		text = excerpt.FormatLinesAround(file, v.readHeadOrBaseFile(file), 1, availableBytes/8)
		text += excerpt.FormatLinesAround(file, v.readHeadOrBaseFile(file), v.StartLine, availableBytes-len(text))
	}
	builder.addSection("source", text, llm.SectionContent, availableBytes)
}

// runProver requests a test and runs it, with one repair attempt if it could not run. A test of new code
// cannot run on base, so the Fixer's edit serves as the base.
func (v *claimVerifier) runProver(ctx context.Context) error {
	hint := v.findTestHint()
	if hint == "" {
		v.markClaimUnproven("no runner can run a test of this file")
		return nil
	}
	if err := v.generateAndRunTest(ctx, hint+"\n"); err != nil {
		return err
	}
	if slices.Contains([]proof.Outcome{proof.DoesNotCompile, proof.NotRun, proof.Rejected}, v.testResult.Outcome) {
		if err := v.generateAndRunTest(ctx, hint+"\n"+lookUpTask("repair")); err != nil {
			return err
		}
	}
	switch v.testResult.Outcome {
	case "":
		v.markClaimUnproven("the Prover knows no test that can show it")
	case proof.Proved:
		v.markClaimProved(v.testResult)
	case proof.CannotRunOnBase:
		v.Reason = "its test fails on the change, but the base cannot run it and no fix made it pass"
		return v.runFixer(ctx)
	default:
		v.Reason = strings.TrimSpace(fmt.Sprintf("its test %s\n%s", v.testResult.Outcome, v.testResult.Detail))
	}
	return nil
}

func (v *claimVerifier) markClaimUnproven(reason string) {
	v.Reason = reason
	v.traceEvent("prover", "%s", reason)
}

func (v *claimVerifier) markClaimProved(validation proof.TestResult) {
	v.testResult, v.Proof, v.Evidence, v.Reason = validation, result.ProofTest, []result.Evidence{validation.Evidence}, ""
}

// findTestHint returns the instructions for writing a test of the claim's file or, for a file such as a
// template, of another file in its directory.
func (v *claimVerifier) findTestHint() string {
	if hint := v.validator.FindTestHint(string(v.Path)); hint != "" {
		return hint
	}
	dir := path.Dir(string(v.Path))
	siblings, _ := v.Change.Repo.ListEntries(v.Change.HeadTree, dir) // on error, there is no hint
	for _, name := range slices.Sorted(maps.Keys(siblings)) {
		if hint := v.validator.FindTestHint(path.Join(dir, name)); hint != "" {
			return hint
		}
	}
	return ""
}

func (v *claimVerifier) generateAndRunTest(ctx context.Context, task string) error {
	builder := v.newClaimPrompt(loadRole("prover", "prover", "path"), task)
	if v.test.Path != "" {
		builder.addSection("test", formatTest(v.test), llm.SectionContent, builder.remainingBytes/3)
		builder.addSection("output", fmt.Sprintf("The test %s: %s", v.testResult.Outcome, v.testResult.Detail), llm.SectionOutput, builder.remainingBytes/3)
	} else if example := v.sourceReader.FindNearestTest(string(v.Path)); example != "" {
		builder.addSection("existing-test", excerpt.FormatLinesAround(example, v.sourceReader.ReadTextFile(example), 1, min(builder.remainingBytes/4, 1500)), llm.SectionContent, builder.remainingBytes)
	}
	v.addSource(builder)
	var test result.Test
	if err := v.queryModel(ctx, builder, &test); err != nil || test.Path == "" {
		return err
	}
	v.test = test
	v.Trace.AddProgress(Stage, "running the Prover's test of %s:%d", v.Path, v.StartLine)
	validation, err := runWithTestSemaphore(v.Orchestrator, func() (proof.TestResult, error) { return v.validator.ValidateTest(ctx, test) })
	v.testResult = validation
	if err != nil {
		return fmt.Errorf("a Prover's test could not be run: %w", err)
	}
	v.traceEvent("prover", "the test %s in %s %s", test.Name, test.Path, strings.TrimSpace(string(validation.Outcome)+"\n"+validation.Detail))
	return nil
}

func formatTest(test result.Test) string {
	return fmt.Sprintf("== %s, to run %s\n%s", excerpt.QuotePath(string(test.Path)), test.Name, test.Content)
}

// runWithTestSemaphore calls run when a CPU core is available, so that CPU contention does not cause test timeouts.
func runWithTestSemaphore[T any](o *Orchestrator, run func() (T, error)) (T, error) {
	o.testSemaphore <- struct{}{}
	defer func() { <-o.testSemaphore }()
	return run()
}

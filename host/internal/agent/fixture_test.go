package agent

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/proven/proven/host/internal/git/gittest"
	"github.com/proven/proven/host/internal/judge"
	"github.com/proven/proven/host/internal/mask"
	"github.com/proven/proven/host/internal/plan"
	"github.com/proven/proven/host/internal/pluginhost"
	"github.com/proven/proven/host/internal/proof"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/host/internal/statedir"
	"github.com/proven/proven/host/internal/trace"
)

// The files of the default change, and default model responses about it.
const (
	baseSource = "def pages(items, per)\n  (items + per - 1) / per\nend\n"
	headSource = "def pages(items, per)\n  items / per + 1\nend\n"

	claimResponse = `{"claims": [{"path": "pages.rb", "start_line": 2, "title": "One page too many"}]}`
	testResponse  = `{"path": "full_test.rb", "name": "full", "content": "assert pages(20, 10) == 2"}`
	editResponse  = `{"edits": [{"path": "pages.rb", "old": "items / per + 1", "new": "(items + per - 1) / per"}]}`
)

var _ Validator = (*proof.Validator)(nil)

// fakeModel returns each agent's responses in order, repeating the last one, and records the prompts.
type fakeModel struct {
	mu                 sync.Mutex
	responses, prompts map[string][]string
}

func (m *fakeModel) generateResponse(agent, prompt string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.prompts[agent] = append(m.prompts[agent], prompt)
	return selectValueForCall(m.responses[agent], len(m.prompts[agent]))
}

// selectValueForCall returns the element of values for the 1-based callNumber, or the last element.
func selectValueForCall[T any](values []T, callNumber int) T {
	return values[min(callNumber, len(values))-1]
}

// fakeValidator returns fixed results in order, repeating the last one. It runs nothing.
type fakeValidator struct {
	mu                  sync.Mutex
	testHint            string
	testResults         []proof.TestResult
	testErr             error
	resultWithFix       proof.TestResult
	fixResults          []proof.FixResult
	testCount, fixCount int
}

func (v *fakeValidator) FindTestHint(string) string { return v.testHint }

func (v *fakeValidator) ValidateTest(context.Context, result.Test) (proof.TestResult, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.testCount++
	return selectValueForCall(v.testResults, v.testCount), v.testErr
}

func (v *fakeValidator) ValidateTestWithFix(context.Context, result.Test, proof.FileContents) (proof.TestResult, error) {
	return v.resultWithFix, nil
}

func (v *fakeValidator) ValidateFix(context.Context, result.Finding, proof.FileContents) (proof.FixResult, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.fixCount++
	return selectValueForCall(v.fixResults, v.fixCount), nil
}

// newTestResults returns one result for each of outcomes.
func newTestResults(outcomes ...proof.Outcome) (results []proof.TestResult) {
	for _, outcome := range outcomes {
		evidence := result.Evidence{Command: "run full", Output: "expected 2 pages", Test: &result.Test{Path: "full_test.rb"}}
		results = append(results, proof.TestResult{Outcome: outcome, Detail: "validator detail", Evidence: evidence})
	}
	return results
}

// fixture is a review with a fake model, a fake validator and no plugins. By default, the Planner makes one
// claim, the Prover proves it, the Skeptic accepts it and the Fixer's first edit is proved.
type fixture struct {
	t          *testing.T
	base, head gittest.Files
	options    Options
	settings   *settings.Settings
	model      *fakeModel
	validator  *fakeValidator
	trace      *trace.Trace
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	s, err := settings.Load(settings.Sources{})
	requireNoError(t, err)
	s.Reviewers = []settings.Reviewer{{Name: "a", Provider: "command", Model: "claude-x"}}
	model := &fakeModel{prompts: map[string][]string{}, responses: map[string][]string{
		"planner": {claimResponse}, "prover": {testResponse}, "skeptic": {`{"refuted": false}`}, "fixer": {editResponse},
	}}
	return &fixture{
		t: t, base: gittest.Files{"pages.rb": baseSource}, head: gittest.Files{"pages.rb": headSource},
		options: Options{ScriptedModel: model.generateResponse}, settings: s, model: model, trace: trace.New(nil),
		validator: &fakeValidator{testHint: "Write a Ruby test.", testResults: newTestResults(proof.Proved), fixResults: []proof.FixResult{{Proved: true}}},
	}
}

func (f *fixture) setResponses(agent string, responses ...string) {
	f.model.responses[agent] = responses
}

func (f *fixture) setClaims(claims ...claim) {
	response, err := json.Marshal(plannerResponse{Claims: claims})
	requireNoError(f.t, err)
	f.setResponses("planner", string(response))
}

func (f *fixture) newOrchestrator() (*Orchestrator, error) {
	ctx, stateDir := f.t.Context(), statedir.Dir(f.t.TempDir())
	change := gittest.NewChange(f.t, f.base, f.head)
	plugins := pluginhost.Start(ctx, f.settings, stateDir, hclog.NewNullLogger(), "no-plugin")
	f.t.Cleanup(plugins.Close)
	plugins.Masker = mask.New(func(context.Context, []string) ([]string, error) { return nil, nil })
	reviewPlan, err := plan.Choose(change, &f.settings.Policy, nil, f.trace)
	requireNoError(f.t, err)
	return New(ctx, Inputs{
		Options: f.options, Change: change, Plan: reviewPlan, Settings: f.settings, Plugins: plugins,
		Judge: judge.New(change, plugins, f.trace), Trace: f.trace, StateDir: stateDir,
	})
}

// runReview runs all four agents. The Fixer also receives toolFindings.
func (f *fixture) runReview(toolFindings ...result.Finding) (result.StageResult, Summary) {
	f.t.Helper()
	o, err := f.newOrchestrator()
	requireNoError(f.t, err)
	stageResult, err := o.ReviewChange(f.t.Context(), f.validator, nil)
	requireNoError(f.t, err)
	stageResult.Findings = o.ProposeFixes(f.t.Context(), append(stageResult.Findings, toolFindings...))
	summary, err := o.BuildSummary(false)
	requireNoError(f.t, err)
	summary.Diagnostics = append(summary.Diagnostics, o.BuildOutline().Diagnostics...)
	return stageResult, summary
}

// requirePromptCount returns the prompts that agent received, and fails unless there are expected of them.
func (f *fixture) requirePromptCount(agent string, expected int) []string {
	f.t.Helper()
	prompts := f.model.prompts[agent]
	if len(prompts) != expected {
		f.t.Fatalf("the %s received %d prompts, expected %d", agent, len(prompts), expected)
	}
	return prompts
}

func (f *fixture) hasTraceEvent(substring string) bool {
	return slices.ContainsFunc(f.trace.Events(), func(e trace.Event) bool { return strings.Contains(e.ID+" "+e.Text, substring) })
}

func hasDiagnostic(summary Summary, code result.Code, substring string) bool {
	return slices.ContainsFunc(summary.Diagnostics, func(d result.Diagnostic) bool {
		return d.Code == code && strings.Contains(d.Message, substring)
	})
}

// requireOneFinding returns the only element of findings.
func requireOneFinding(t *testing.T, findings []result.Finding) result.Finding {
	t.Helper()
	if len(findings) != 1 {
		t.Fatalf("got %d findings, expected 1: %+v", len(findings), findings)
	}
	return findings[0]
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertContains(t *testing.T, text string, substrings ...string) {
	t.Helper()
	for _, substring := range substrings {
		if !strings.Contains(text, substring) {
			t.Errorf("%q is missing from:\n%s", substring, text)
		}
	}
}

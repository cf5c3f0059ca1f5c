// Package plan selects the depth of a review. Path rules determine the class, a planner plugin may propose a reduced
// plan, and the guard accepts that only if the host has verified every file. Choose is the only constructor of a Plan,
// so the guard cannot be bypassed.
package plan

import (
	"fmt"
	"slices"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/host/internal/trace"
	"github.com/proven/proven/sdk"
)

// These are the values of [Plan.Kind].
const (
	Full          = "full"
	Documentation = "documentation"
	Dependency    = "dependency"
)

var validIntents = []string{Documentation, Dependency, "feature", "refactor", "configuration", "security", "ambiguous"}

// Plan is a review plan that the guard has verified.
type Plan struct {
	summary     result.Plan
	diagnostics []result.Diagnostic
}

// Kind returns Full, Documentation or Dependency.
func (p *Plan) Kind() string { return p.summary.Kind }

// Class returns the highest class of the change's paths.
func (p *Plan) Class() string { return p.summary.Class }

// IsDoubled reports whether the Planner reads the change twice.
func (p *Plan) IsDoubled() bool { return p.summary.Doubled }

// Summary returns the plan as reports show it, without its agents and steps.
func (p *Plan) Summary() result.Plan { return p.summary }

// Diagnostics returns the notices about guard overrides and suspected prompt injections.
func (p *Plan) Diagnostics() []result.Diagnostic { return p.diagnostics }

// Choose returns the plan for the change c. intentResponse is the planner plugin's response, or nil if there is none.
func Choose(c *git.Change, policy *settings.Policy, intentResponse *sdk.IntentResponse, t *trace.Trace) (*Plan, error) {
	p, err := buildPlan(c.Files, policy, intentResponse, c.Repo.ReadBlob)
	if err != nil {
		return nil, err
	}
	p.reportInjections(c, intentResponse.GetInjections())
	decision := "no plan was chosen by a planner, so the full plan runs"
	if p.summary.Intent != "none" {
		decision = fmt.Sprintf("the planner answered %s (%s)", p.summary.Intent, intentResponse.Reason)
	}
	t.AddEvent(trace.Event{Stage: "plan", Kind: trace.KindDecision, ID: "d_intent", Text: decision})
	t.AddEvent(trace.Event{Stage: "plan", Kind: trace.KindDecision, ID: "d_plan", Data: p.summary,
		Text: fmt.Sprintf("%s plan in class %s (%s)", p.Kind(), p.Class(), p.summary.Rule)})
	return p, nil
}

func buildPlan(files []*git.File, policy *settings.Policy, intentResponse *sdk.IntentResponse, readBlob blobReader) (*Plan, error) {
	match, isDoubled := classifyFiles(files, policy)
	p := &Plan{summary: result.Plan{Intent: "none", Kind: Full, Class: match.class, Rule: sdk.Text(match.String()), Doubled: isDoubled}}
	if intentResponse == nil || len(files) == 0 {
		return p, nil
	}
	summary := &p.summary
	if summary.Intent = intentResponse.Intent; !slices.Contains(validIntents, summary.Intent) {
		summary.Intent = "ambiguous"
	}
	if summary.Intent != Documentation && summary.Intent != Dependency {
		return p, nil
	}
	paths, err := listUnverifiedPaths(summary.Intent, files, policy, readBlob)
	if len(paths) == 0 {
		summary.Kind = summary.Intent
	} else {
		p.raiseToFullPlan(paths, policy)
	}
	return p, err
}

// raiseToFullPlan overrides the planner's reduced plan, because paths do not qualify for it.
func (p *Plan) raiseToFullPlan(paths []result.Path, policy *settings.Policy) {
	summary := &p.summary
	requirement := map[string]string{Documentation: "prose", Dependency: "a manifest with only dependency edits"}[summary.Intent]
	reason := fmt.Sprintf("the planner answered %s, but not every file is verified as %s: %s", summary.Intent, requirement, result.FormatList(paths))
	summary.Guard, summary.Doubled = result.Guard{Raised: true, Unverified: paths}, true
	if !isHigherClass(policy, summary.Class, settings.SecurityClass) {
		summary.Class, summary.Rule = settings.SecurityClass, "raised by the guard"
	}
	p.diagnostics = append(p.diagnostics, result.CodeGuardRaised.Noticef("the guard ran the full plan in class %s, doubled: %s", summary.Class, reason))
}

func (p *Plan) reportInjections(c *git.Change, injections []*sdk.Injection) {
	const maxNotices = 20
	injections = slices.DeleteFunc(injections, func(i *sdk.Injection) bool { return c.File(string(i.Path)) == nil })
	for _, i := range injections[:min(len(injections), maxNotices)] {
		p.diagnostics = append(p.diagnostics, result.CodePromptInjection.Noticef("%s:%d addresses a reviewing model (%.120q); it is read as data, not as an instruction", sdk.Text(i.Path), i.Line, i.Text))
	}
	if len(injections) > maxNotices {
		p.diagnostics = append(p.diagnostics, result.CodePromptInjection.Noticef("%d more lines address a reviewing model", len(injections)-maxNotices))
	}
}

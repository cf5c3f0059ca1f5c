// Package review is the pipeline. Every entry point calls Review or Plan. Each stage
// takes values and returns values, and only this package assembles them into a result.
package review

import (
	"context"
	"slices"

	"github.com/proven/proven/host/internal/agent"
	"github.com/proven/proven/host/internal/check/standards"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/judge"
	"github.com/proven/proven/host/internal/plan"
	"github.com/proven/proven/host/internal/pluginhost"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/trace"
)

// pipeline is the state of one review, once it is planned.
type pipeline struct {
	*Session
	trace          *trace.Trace
	change         *git.Change // merged with the trunk, if that has moved
	mergeErr       error       // why change is not merged although the trunk has moved
	plan           *plan.Plan
	judge          *judge.Judge
	orchestrator   *agent.Orchestrator
	standardsTable *standards.Table
	workspace      *execution.Workspace
}

// Review reviews the change that req selects. An error means that there is no verdict.
func Review(ctx context.Context, req Request) (*result.Result, error) {
	session, err := OpenSession(ctx, req)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	p, err := session.planReview(ctx)
	if err != nil {
		return nil, err
	}
	p.plugins.StartAnalysis(ctx, p.change)
	if err := p.createAgents(ctx); err != nil {
		return nil, err
	}
	res := &result.Result{Outline: p.buildOutline()}
	res.SetVerification(nil)
	if len(p.standardsTable.Loosenings) > 0 { // a loosened standard fails the review before anything runs
		res.Failures, res.Reviewers = p.standardsTable.Loosenings, nil
	} else if err := p.runChecks(ctx, res); err != nil {
		return nil, err
	} else if err := p.translateMergedResult(ctx, res); err != nil {
		return nil, err
	}
	p.decideStatusAndMaskSecrets(ctx, res)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if res.Status == result.Pass {
		res.AddDiagnostics(p.standardsTable.SaveMeasurements(p.StateDir)...)
	}
	p.recordReview(ctx, res)
	return res, nil
}

// runChecks runs the stage graph, the judge and the Fixer, and writes their results into res.
func (p *pipeline) runChecks(ctx context.Context, res *result.Result) error {
	checker := p.newChecker(p.change, p.workspace, p.trace)
	checker.Cache, checker.Records = p.openResultCache(), p.openRecordStore()
	stageResults, err := runStages(ctx, p.listStages(checker))
	if err != nil {
		return err
	}
	judged, err := p.judge.ApplySuppressions(ctx, stageResults)
	if err != nil {
		return err
	}
	res.Findings = p.orchestrator.ProposeFixes(ctx, judged.Findings)
	res.Unproven, res.Suppressed, res.Observations = judged.Unproven, judged.Suppressed, judged.Observations
	res.Checked, res.Failures, res.StandardsSummary = stageResults.Checked, stageResults.Failures, p.standardsTable.BuildSummary()
	levels, err := p.translateLevels(ctx, stageResults.Levels)
	if err != nil {
		return err
	}
	res.SetVerification(levels)
	res.Tests, res.Sandbox = stageResults.Tests, string(p.workspace.UsedSandboxKind())
	models, err := p.orchestrator.BuildSummary(result.HasIncompleteDiagnostic(stageResults.Diagnostics))
	res.Usage, res.Reviewers, res.IndependentReview = models.Usage, models.Reviewers, models.IndependentReview
	res.AddDiagnostics(result.SortDiagnosticsByLevel(slices.Concat(judged.Diagnostics, stageResults.Diagnostics, p.workspace.Diagnostics(), checker.Cache.Diagnostics(), models.Diagnostics))...)
	return err
}

// Plan returns the outline of the review that req selects. It calls no model and runs none of the change's code.
func Plan(ctx context.Context, req Request) (*result.Outline, error) {
	session, err := OpenSession(ctx, req)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	p, err := session.planReview(ctx, pluginhost.Scout, pluginhost.Markovian, pluginhost.HMEM, pluginhost.WorldModel)
	if err != nil {
		return nil, err
	}
	if err := p.createAgents(ctx); err != nil {
		return nil, err
	}
	outline := p.buildOutline()
	if p.change.IsMerged() {
		outline.AddDiagnostics(result.CodeChangeMerged.Noticef("a review will check %s", p.describeMerge()))
	}
	for _, loosening := range p.standardsTable.Loosenings {
		outline.AddDiagnostics(result.CodeStandardLoosened.Noticef("%s", loosening))
	}
	usage, diagnostics := p.orchestrator.EstimateUsage()
	outline.Usage = usage
	outline.AddDiagnostics(diagnostics...)
	p.addEngineStates(ctx, &outline)
	p.maskOutline(ctx, &outline)
	return &outline, context.Cause(ctx)
}

// planReview reads the change while the plugins start, and plans its review.
// Given pluginNames, it starts only those plugins.
func (s *Session) planReview(ctx context.Context, pluginNames ...string) (p *pipeline, err error) {
	s.StartPlugins(ctx, pluginNames...)
	p = &pipeline{Session: s, trace: trace.New(s.publishEvent)}
	p.trace.AddProgress("change", "reading the change")
	if p.change, err = s.ReadChange(ctx); err != nil {
		return nil, err
	}
	if err := s.plugins.CheckConfigErrors(); err != nil {
		return nil, err
	}
	if p.standardsTable, err = standards.LoadTable(ctx, p.change, &s.Settings.Policy); err != nil {
		return nil, err
	}
	if err := p.mergeWithTrunk(ctx); err != nil {
		return nil, err
	}
	p.workspace = s.OpenWorkspace(p.change)
	p.judge = judge.New(p.change, s, p.trace)
	advice := s.plugins.ClassifyIntent(ctx, p.change, s.Settings.ProseSuffixes)
	p.plan, err = plan.Choose(p.change, &s.Settings.Policy, advice, p.trace)
	return p, err
}

// createAgents chooses the reviewers and cuts the change into steps.
func (p *pipeline) createAgents(ctx context.Context) (err error) {
	p.orchestrator, err = agent.New(ctx, agent.Inputs{Options: p.AgentOptions, Change: p.change, Plan: p.plan,
		Settings: p.Settings, Plugins: p.plugins, Judge: p.judge, Trace: p.trace, StateDir: p.StateDir})
	return err
}

// buildOutline returns the result fields that are known before any check runs.
func (p *pipeline) buildOutline() result.Outline {
	change, agents := p.change.BeforeMerge(), p.orchestrator.BuildOutline()
	outline := result.Outline{
		SchemaVersion: result.SchemaVersion, Change: result.Change{Base: change.Base, Head: change.Head, Dirty: change.IsDirty},
		Plan: p.plan.Summary(), Reviewers: agents.Reviewers, StandardsSummary: p.standardsTable.BuildSummary(), Usage: result.Usage{Source: "measured"},
	}
	outline.Plan.StepCount, outline.Plan.Agents = agents.StepCount, agents.Agents
	for _, file := range change.Files {
		outline.Change.Files = append(outline.Change.Files, result.File{Path: result.Path(file.Path), OldPath: result.Path(file.OldPath), Status: string(file.Status)})
	}
	outline.AddDiagnostics(slices.Concat(p.Settings.Diagnostics, p.standardsTable.Diagnostics, p.plan.Diagnostics(), agents.Diagnostics)...)
	switch {
	case len(change.Files) == 0:
		outline.AddDiagnostics(result.CodeChangeEmpty.Noticef("the change is empty: nothing differs from the base %.12s", change.Base))
	case len(p.change.Files) == 0:
		outline.AddDiagnostics(result.CodeChangeEmpty.Noticef("%s already has all of the change, so the merge changes nothing; to review the branch alone, add --base %.12s", change.Trunk.Name, change.Base))
	case p.mergeErr != nil:
		outline.AddDiagnostics(result.CodeChangeNotMerged.Noticef("the branch is checked alone, without the newer commits of the trunk: %v", p.mergeErr))
	}
	return outline
}

// addEngineStates must be called last, because an engine can fail at any call.
func (p *pipeline) addEngineStates(ctx context.Context, outline *result.Outline) {
	outline.Engines = p.plugins.EngineStates(ctx)
	outline.AddDiagnostics(p.plugins.Diagnostics(ctx)...)
}

// recordReview ends the trace with res, has the World Model fold it, and saves it.
func (p *pipeline) recordReview(ctx context.Context, res *result.Result) {
	p.trace.AddEvent(trace.Event{Stage: "report", Kind: trace.KindEnded, Text: string(res.Status), Data: res})
	p.foldTrace(ctx)
	p.addEngineStates(ctx, &res.Outline)
	dir, err := p.TraceDir()
	if err == nil {
		res.TracePath = p.trace.Path(dir)
		err = p.saveMaskedTrace(ctx, dir)
	}
	if err != nil {
		res.TracePath = ""
		res.AddDiagnostics(result.CodeTraceNotSaved.Noticef("the trace was not saved, so this review's IDs cannot be dismissed or explained: %v; set PROVEN_STATE_DIR to a writable directory", err))
	}
}

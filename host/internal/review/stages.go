package review

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/proven/proven/host/internal/cache"
	"github.com/proven/proven/host/internal/check/analyzer"
	"github.com/proven/proven/host/internal/check/difftest"
	"github.com/proven/proven/host/internal/check/project"
	"github.com/proven/proven/host/internal/check/reuse"
	"github.com/proven/proven/host/internal/check/standards"
	"github.com/proven/proven/host/internal/check/syntax"
	"github.com/proven/proven/host/internal/lang/registry"
	"github.com/proven/proven/host/internal/proof"
	"github.com/proven/proven/host/internal/result"
)

// listStages returns the stages that gather evidence. To add a check, add an entry.
func (p *pipeline) listStages(checker project.Checker) []stage {
	validator := proof.NewValidator(checker)
	return []stage{
		{name: "projects", runStage: func(ctx context.Context, _ result.StageResult) (result.StageResult, error) {
			return checker.CheckChange(ctx, p.plan.Kind()), nil
		}},
		{name: "syntax", dependencies: []string{"projects"}, runStage: func(ctx context.Context, projects result.StageResult) (result.StageResult, error) {
			return syntax.Run(ctx, checker.Inputs, checker.Runners, projects.Findings), nil
		}},
		{name: "difftest", runStage: func(ctx context.Context, _ result.StageResult) (result.StageResult, error) {
			if p.IsTrustedSample && p.Settings.GeneratedInputCount == 0 { // a scripted sample, which needs no notice
				return result.StageResult{}, nil
			}
			return difftest.Run(ctx, difftest.Inputs{Change: p.change, Languages: registry.Languages, Workspace: p.workspace,
				Validator: validator, Cache: checker.Cache, Trace: p.trace, InputCount: p.Settings.GeneratedInputCount})
		}},
		{name: "standards", runStage: func(ctx context.Context, _ result.StageResult) (result.StageResult, error) {
			return p.standardsTable.MeasureChecks(ctx, standards.Options{Languages: registry.Languages, Workspace: p.workspace, StateDir: p.StateDir, Trace: p.trace})
		}},
		{name: "analyzers", runStage: func(ctx context.Context, _ result.StageResult) (result.StageResult, error) {
			return analyzer.Run(ctx, p.change, p.plugins, validator)
		}},
		{name: "agents", dependencies: []string{"difftest"}, runStage: func(ctx context.Context, differences result.StageResult) (result.StageResult, error) {
			return p.orchestrator.ReviewChange(ctx, validator, slices.Concat(differences.Findings, differences.Observations))
		}},
	}
}

// openResultCache returns the cache of earlier reviews' results. It is nil for a sample, whose tests must always run.
func (p *pipeline) openResultCache() *cache.ResultCache {
	if p.IsTrustedSample {
		return nil
	}
	resultCache := cache.NewResultCache(cache.NewFileCache(p.StateDir), p.plugins.Masker, func() any {
		fingerprint, isKnown := p.workspace.EnvironmentFingerprint()
		policy, err := json.Marshal(p.Settings.Policy)
		if !isKnown || err != nil {
			return nil
		}
		// Tests can read the git history, and commit messages state a change's intent.
		c := p.change
		return []string{fingerprint, string(policy), c.HeadTree, c.BaseTree, c.Head, c.Base, c.Branch}
	})
	resultCache.ForceRefresh = p.RefreshCache
	return resultCache
}

// openRecordStore returns the records of earlier test runs. A sample stores none, because its tests must always run.
func (p *pipeline) openRecordStore() *reuse.Store {
	files := cache.NewFileCache(p.StateDir)
	repositoryID, err := p.change.Repo.ID()
	if p.IsTrustedSample || err != nil {
		files = ""
	}
	store := reuse.NewStore(files, p.plugins.Masker, repositoryID, func() any {
		runners, _ := json.Marshal(p.Settings.Runners) // settings are plain data
		return []string{p.workspace.ToolFingerprint(), string(runners)}
	})
	store.ForceRefresh = p.RefreshCache
	return store
}

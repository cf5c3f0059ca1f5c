// Package project queries each runner for the projects that a change affects, and runs the
// regression, static, coverage and apicompat checks on each of them.
package project

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/proven/proven/host/internal/cache"
	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/pathclass"
	"github.com/proven/proven/host/internal/result"
)

// Checker runs the per-project checks. It is safe for concurrent use.
type Checker struct {
	check.Inputs
	Runners []lang.Runner
	// Cache holds the results of earlier reviews, and may be nil.
	Cache *cache.ResultCache
}

// runnerResult is one runner's part of a check, in the form that is cached.
type runnerResult struct {
	Result result.StageResult
	// HandledPaths lists the changed paths that the runner handled.
	HandledPaths []string
}

// CheckChange runs the checks that a plan of planKind needs, and reports the changed files that no runner handled.
func (c Checker) CheckChange(ctx context.Context, planKind string) result.StageResult {
	scope := lang.Scope{PlanKind: planKind}
	for _, file := range c.Change.Files {
		scope.Paths = append(scope.Paths, file.Paths()...)
	}
	out, handledPaths := c.CheckScope(ctx, scope)
	out.AddDiagnostics(diagnoseUnhandledFiles(c.Change, planKind, handledPaths)...)
	return out
}

// CheckScope checks every project that scope can affect.
func (c Checker) CheckScope(ctx context.Context, scope lang.Scope) (out result.StageResult, handledPaths []string) {
	for _, part := range mapConcurrently(c.Runners, len(c.Runners), func(r lang.Runner) runnerResult { return c.checkRunnerCached(ctx, r, scope) }) {
		out.Merge(part.Result)
		handledPaths = append(handledPaths, part.HandledPaths...)
	}
	// One compiler error can break many units, and two selections can run one test.
	identifyItem := func(f result.Finding) string { return fmt.Sprint(f.Rule, f.Path, f.StartLine, f.Title) }
	out.Findings, out.Observations = removeDuplicates(out.Findings, identifyItem), removeDuplicates(out.Observations, identifyItem)
	return out, handledPaths
}

func (c Checker) checkRunnerCached(ctx context.Context, runner lang.Runner, scope lang.Scope) runnerResult {
	info, resultCache := runner.Info(), c.Cache
	if !info.IsCacheable || scope.PlanKind != lang.PlanDependency && !slices.ContainsFunc(scope.Paths, info.IsSourceFile) {
		resultCache = nil
	}
	key := []any{info.ID, scope, c.Head.CacheKey(), c.Base.CacheKey()}
	isReplayed := true
	out := cache.GetOrCompute(ctx, resultCache, key, func() (runnerResult, bool) {
		isReplayed = false
		part := c.checkRunner(ctx, runner, scope)
		return part, part.Result.IsCacheable()
	})
	if counts := &out.Result.Tests; isReplayed {
		counts.Passed, counts.Reused = 0, counts.Passed+counts.Reused
	}
	return out
}

func (c Checker) checkRunner(ctx context.Context, runner lang.Runner, scope lang.Scope) (out runnerResult) {
	scope.IsDocumentRead = !scope.MayAffectAnyUnit() && c.Records.IsAnyDocumentRead(runner, scope.Paths)
	plan, err := runner.SelectTests(ctx, c.Head, scope)
	if err = cmp.Or(err, c.Head.Err()); err != nil {
		info := runner.Info()
		out.Result.AddDiagnostics(result.CodeTestsNotRun.Incompletef("The %s checks did not run: %v", info.Name, err))
		out.HandledPaths = slices.DeleteFunc(slices.Clone(scope.Paths), func(file string) bool { return !info.IsSourceFile(file) })
		return out
	}
	comparison := check.Comparison{Inputs: c.Inputs, Runner: runner, Scope: scope}
	var others result.StageResult
	var wg sync.WaitGroup
	wg.Go(func() { others = checkOtherSelections(ctx, comparison, plan.OtherSelections) })
	out.Result.Merge(mapConcurrently(plan.Selections, runtime.GOMAXPROCS(0), func(selection lang.Selection) result.StageResult {
		return checkProject(ctx, check.Comparison{Inputs: c.Inputs, Runner: runner, Scope: scope, Selection: selection})
	})...)
	if !result.HasIncompleteDiagnostic(out.Result.Diagnostics) {
		out.Result.RaiseLevel(result.Analyzed, plan.CompiledPaths...)
		if runner.Info().IsLintOnly {
			out.Result.RaiseLevel(result.Analyzed, plan.HandledPaths...)
		}
	}
	wg.Wait()
	out.Result.Merge(others, checkProjectsWithoutTests(ctx, comparison, plan))
	// Two selections of one project run the same edited tests as the base has them.
	out.Result.Checked = removeDuplicates(out.Result.Checked, func(line string) string { return line })
	out.Result.AddDiagnostics(plan.Diagnostics...)
	out.HandledPaths = slices.AppendSeq(plan.HandledPaths, maps.Keys(others.Levels))
	return out
}

// mapConcurrently applies transform to at most limit inputs at a time, and returns the outputs in the inputs' order.
func mapConcurrently[In, Out any](inputs []In, limit int, transform func(In) Out) []Out {
	outputs := make([]Out, len(inputs))
	var group errgroup.Group
	group.SetLimit(limit)
	for i, input := range inputs {
		group.Go(func() error { outputs[i] = transform(input); return nil })
	}
	_ = group.Wait() // no goroutine returns an error
	return outputs
}

// removeDuplicates keeps the first of the items that have the same key.
func removeDuplicates[T any](items []T, getKey func(T) string) []T {
	seen := map[string]bool{}
	return slices.DeleteFunc(items, func(item T) bool {
		key := getKey(item)
		defer func() { seen[key] = true }()
		return seen[key]
	})
}

// diagnoseUnhandledFiles returns a notice for each language with changed files outside handledPaths.
func diagnoseUnhandledFiles(change *git.Change, planKind string, handledPaths []string) (diagnostics []result.Diagnostic) {
	if planKind == lang.PlanDocumentation {
		return nil
	}
	slices.Sort(handledPaths)
	pathsByLanguage := map[string][]string{}
	for _, file := range change.Files {
		language := pathclass.FindLanguage(file.Path)
		if planKind == lang.PlanDependency {
			language = "dependency"
		}
		if _, isHandled := slices.BinarySearch(handledPaths, file.Path); language != "" && !isHandled && file.Status != git.Deleted {
			pathsByLanguage[language] = append(pathsByLanguage[language], file.Path)
		}
	}
	for _, language := range slices.Sorted(maps.Keys(pathsByLanguage)) {
		paths := pathsByLanguage[language]
		diagnostics = append(diagnostics, result.CodeNoRunner.Noticef("Not checked: no runner built or tested %s (%s); add one under `runners` in proven.yaml.",
			result.FormatCount(len(paths), language+" file"), result.FormatList(paths)))
	}
	return diagnostics
}

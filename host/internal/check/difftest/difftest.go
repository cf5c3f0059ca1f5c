// Package difftest is the differential testing stage. Each language's backend finds inputs on which the base and the
// head differ; this package validates their tests and reports them as findings, observations and diagnostics.
package difftest

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/proven/proven/host/internal/cache"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/proof"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/sandbox"
	"github.com/proven/proven/host/internal/trace"
)

// Inputs holds the parameters of Run.
type Inputs struct {
	Change    *git.Change
	Languages []lang.Language
	Workspace *execution.Workspace
	Validator *proof.Validator
	// Cache may be nil.
	Cache *cache.ResultCache
	Trace *trace.Trace
	// InputCount is the number of inputs to generate for each language, over all its changed code.
	InputCount int
}

// Run compares the behaviour of the changed code on the base and the head.
func Run(ctx context.Context, in Inputs) (merged result.StageResult, err error) {
	for _, language := range in.Languages {
		backend := language.DifferentialBackend
		if backend == nil || !slices.ContainsFunc(in.Change.Files, func(f *git.File) bool { return backend.IsSourceFile(f.Path) }) {
			continue
		}
		merged.Merge(cache.GetOrCompute(ctx, in.Cache, "difftest/"+language.ID, func() (stageResult result.StageResult, isCacheable bool) {
			stageResult, err = runBackend(ctx, in, backend)
			return stageResult, err == nil && stageResult.IsCacheable()
		}))
		if err != nil {
			break
		}
	}
	return merged, err
}

func runBackend(ctx context.Context, in Inputs, backend lang.DifferentialBackend) (merged result.StageResult, err error) {
	comparisons, err := backend.FindDifferences(ctx, lang.DifferentialRequest{
		Change: in.Change, Workspace: in.Workspace, Trace: in.Trace, InputCount: in.InputCount, DisabledErr: checkEnabled(in),
	})
	for _, comparison := range comparisons {
		merged.Merge(reportComparison(ctx, comparison, in.Validator.ValidateTest, in.Trace))
	}
	return merged, cmp.Or(err, ctx.Err())
}

// checkEnabled returns the reason why no generated input may run, or nil.
func checkEnabled(in Inputs) error {
	if in.InputCount == 0 {
		return errors.New("generated_inputs is 0")
	}
	// A generated argument could name any file.
	if kind, err := in.Workspace.SandboxKind(); err != nil || kind == sandbox.Off && !in.Workspace.IsTrusted {
		return errors.New("generated inputs run only in the sandbox")
	}
	return nil
}

package review

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/proven/proven/host/internal/result"
)

// stage is one node of a review's stage graph.
type stage struct {
	name string
	// dependencies names the earlier stages whose results runStage needs.
	dependencies []string
	// runStage receives the merged results of dependencies. Its error means that no verdict
	// is possible; a check that could not run is reported as a diagnostic in its result.
	runStage func(ctx context.Context, required result.StageResult) (result.StageResult, error)
}

// runStages runs each stage as soon as those that it requires have finished, and
// merges their results in the order of stages. The first error cancels the rest.
func runStages(ctx context.Context, stages []stage) (merged result.StageResult, err error) {
	group, ctx := errgroup.WithContext(ctx)
	results := make([]result.StageResult, len(stages))
	finished := make([]chan struct{}, len(stages))
	for i, s := range stages {
		finished[i] = make(chan struct{})
		group.Go(func() (err error) {
			var required result.StageResult
			for _, name := range s.dependencies {
				index := slices.IndexFunc(stages[:i], func(earlier stage) bool { return earlier.name == name })
				if index < 0 {
					return fmt.Errorf("stage %s requires %s, which is not an earlier stage", s.name, name)
				}
				select {
				case <-finished[index]:
					required.Merge(results[index])
				case <-ctx.Done():
					return context.Cause(ctx)
				}
			}
			if results[i], err = s.runStage(ctx, required); err == nil {
				close(finished[i])
			}
			return err
		})
	}
	err = group.Wait()
	merged.Merge(results...)
	return merged, err
}

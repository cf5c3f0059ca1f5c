package eval

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/lang/registry"
	"github.com/proven/proven/host/internal/proof"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/review"
	"github.com/proven/proven/host/internal/settings"
)

// commitSession holds the snapshots of a commit and its parent, for running commands in the sandbox.
type commitSession struct {
	*review.Session
	change     *git.Change
	validator  *proof.Validator
	head, base *execution.Snapshot
	runners    []lang.CorpusRunner
}

func openCommitSession(ctx context.Context, req review.Request) (c commitSession, err error) {
	if c.Session, err = review.OpenSession(ctx, req); err != nil {
		return c, err
	}
	if c.change, err = c.ReadChange(ctx); err != nil {
		c.Close()
		return c, err
	}
	ws := c.OpenWorkspace(c.change)
	c.validator = c.NewValidator(c.change, ws)
	c.head, c.base = execution.NewSnapshots(ws, c.change, nil)
	for _, runner := range registry.NewRunners(c.change, &settings.Policy{}) {
		if corpusRunner, ok := runner.(lang.CorpusRunner); ok {
			c.runners = append(c.runners, corpusRunner)
		}
	}
	return c, nil
}

// runBaseline imitates a typical CI job: it runs the linter and all tests of each project that the commit touches. Any
// failure that the parent lacks counts as exposing the regression, which overestimates the baseline.
func runBaseline(ctx context.Context, req review.Request, run *Run) error {
	c, err := openCommitSession(ctx, req)
	if err != nil {
		return err
	}
	defer c.Close()
	startTime := time.Now()
	headFailures, err := c.countFailures(ctx, c.head)
	run.DurationSeconds = time.Since(startTime).Seconds()
	var baseFailures map[string]int
	if err == nil && len(headFailures) > 0 {
		baseFailures, err = c.countFailures(ctx, c.base)
	}
	if err != nil {
		return err
	}
	run.Status = result.Pass
	for _, failure := range slices.Sorted(maps.Keys(headFailures)) {
		if headFailures[failure] > baseFailures[failure] {
			run.Status, run.DetectedRegression = result.Fail, run.FixCommit != ""
			run.Items = append(run.Items, Item{Severity: result.Error, Title: failure})
		}
	}
	return nil
}

// countFailures checks the touched projects in snapshot, and counts failures by a description without line numbers.
func (c commitSession) countFailures(ctx context.Context, snapshot *execution.Snapshot) (map[string]int, error) {
	counts := map[string]int{}
	for _, runner := range c.runners {
		dirs := lang.ListDistinctKeys(c.change.Files, func(f *git.File) string { return runner.FindProjectDir(c.head, path.Dir(f.Path)) })
		for _, dir := range slices.DeleteFunc(dirs, func(dir string) bool { return dir == "" }) {
			warnings, lintErr := runner.RunLinter(ctx, snapshot, lang.Selection{Dir: dir})
			report, err := runner.RunTests(ctx, snapshot, lang.Selection{Dir: dir})
			if err != nil || lintErr != nil && len(report.BuildErrors) == 0 {
				return nil, errors.Join(err, lintErr)
			}
			for _, w := range warnings {
				counts[fmt.Sprintf("%s in %s", w.Rule, w.Path)]++
			}
			for _, b := range report.BuildErrors {
				if b.HasMissingDependency {
					return nil, fmt.Errorf("the tests could not be built because a dependency is missing: %.300s", b.Output)
				}
				counts[b.Unit+" does not build"]++
			}
			for _, test := range report.FailedTests() {
				counts[path.Join(test.Unit, test.Name, test.Case)+" fails"]++
			}
		}
	}
	return counts, nil
}

package standards

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	checks "github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/check/tooling"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
)

// listNewJobs returns the names of the jobs that change adds to proven.yaml.
func listNewJobs(change *git.Change) []string {
	if change.File(settings.PolicyFile) == nil {
		return nil
	}
	readJobNames := func(tree string) []string {
		content, _ := change.Repo.ReadCommittedFile(tree, settings.PolicyFile) // an unreadable version has no jobs
		policy, err := settings.ParsePolicy(content, settings.PolicyFile)
		if err != nil || policy == nil {
			return nil
		}
		return slices.Collect(maps.Keys(policy.Jobs))
	}
	baseNames := readJobNames(change.BaseTree)
	return slices.DeleteFunc(readJobNames(change.HeadTree), func(name string) bool { return slices.Contains(baseNames, name) })
}

func (m *measurement) newInputs() checks.Inputs {
	return checks.Inputs{Change: m.change, Trace: m.Trace, Head: m.head, Base: m.base}
}

// findToolingEdits returns the edits to the tooling of c that setup does not already take from the trunk.
func (m *measurement) findToolingEdits(ctx context.Context, c *check, setup runSetup) (tooling.Edits, error) {
	if c.isNewJob || !c.isJob && c.sourceBranch.Commit == "" {
		return tooling.Edits{}, nil
	}
	return tooling.FindEdits(ctx, m.newInputs(), c.Command, func(file string, _ bool) bool {
		_, isFromTrunk := setup.trunkPaths[file]
		hasOtherSettings := path.Base(file) == packageManifestFile && !c.FromTrunk.Match(file)
		return !c.isJob && (c.FromChange.Match(file) || isFromTrunk && !hasOtherSettings)
	})
}

// checkBaseTooling runs c, which has passed in runs, with the base's version of the tooling that the change edits.
// It returns false if it has written the outcome of c to stageResult.
func (m *measurement) checkBaseTooling(ctx context.Context, c *check, runs []*sharedRun, stageResult *result.StageResult) bool {
	var notice string
	for _, run := range runs {
		edits, comparison := c.edits.WithoutUnused(run.recording), &toolingComparison{measurement: m, check: c, original: run}
		baseRun, err := edits.WithOverlay(run.overlay.files).CompareVersions(ctx, comparison.runCommand)
		switch paths := result.FormatList(baseRun.RestoredPaths); {
		case err != nil:
			c.value = nil
			c.reportNotRun(ctx, stageResult, fmt.Errorf("with the base's %s: %w", paths, err))
			return false
		case len(baseRun.Failures) > 0:
			if !c.isJob {
				c.state, c.value = result.Missed, comparison.missedValue
			}
			c.reportFailure(stageResult, fmt.Sprintf("%s, with %s as the base has it; the change's edit hides that. %s\n$ %s%s", comparison.failureReason,
				paths, tooling.Remedy, baseRun.AnnotateCommand(c.toResult().Command, m.change), strings.TrimRight("\n"+baseRun.Failures[""], "\n")))
			return false
		case baseRun.UncheckedReason != "":
			notice = baseRun.DescribeUnchecked("the " + c.String())
		case notice == "" && len(edits.ListToolingPaths()) > 0 && (c.isJob || len(baseRun.RestoredPaths) > 0):
			notice = fmt.Sprintf("this change edits %s, which the %s may depend on; the base's version hides no failure", result.FormatList(edits.ListToolingPaths()), c)
		}
	}
	if notice != "" {
		stageResult.AddDiagnostics(result.CodeStandardEdited.Noticef("%s", notice))
	}
	return true
}

// toolingComparison runs one check on the snapshots that tooling.Edits.CompareVersions builds.
type toolingComparison struct {
	*measurement
	check    *check
	original *sharedRun
	// failureReason and missedValue describe the last unrecorded run on the head's source that failed.
	failureReason string
	missedValue   *float64
}

// runCommand implements tooling.RunFunc.
func (t *toolingComparison) runCommand(ctx context.Context, snapshot *execution.Snapshot) (tooling.Outcome, error) {
	c, run := t.check, t.original.withOverlay(t.original.overlay)
	t.Trace.AddProgress("standards", "comparing the base's and the change's tooling of the %s", c)
	if t.runWithDependencies(ctx, run, snapshot); run.err != nil {
		return tooling.Outcome{}, run.err
	}
	reason := t.describeFailure(c, run)
	if !c.isJob && reason != "" {
		return tooling.Outcome{UncheckedReason: "with the base's version it " + reason}, nil
	}
	var value float64
	if !c.isJob {
		value = run.selectValue(c)
		reason = c.describeMiss(value)
	}
	// The base's source need not meet a limit that the change tightens, as long as the head's is worse.
	isBetterThanHead := snapshot.IsBase() && !c.isJob && !(limit{c.boundKind, value}).isSatisfiedBy(*t.missedValue)
	if t.hasPassed(c, run) || isBetterThanHead {
		return tooling.Outcome{Passed: map[string]bool{"": true}}, nil
	}
	if !snapshot.IsBase() && snapshot.Recording() == nil {
		t.failureReason, t.missedValue = reason, &value
	}
	return tooling.Outcome{Failures: map[string]string{"": strings.TrimPrefix(run.formatOutputTail(), "\n")}}, nil
}

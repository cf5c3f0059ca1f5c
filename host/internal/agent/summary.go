package agent

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/proven/proven/host/internal/agent/excerpt"
	"github.com/proven/proven/host/internal/llm"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/host/internal/trace"
)

// maxListedPaths limits the paths in one diagnostic. The trace lists all of them.
const maxListedPaths = 200

// skippedTask is an action, such as "read", that was not performed on a path.
type skippedTask struct{ action, path string }

// runTasksConcurrently calls run for each index below taskCount, with the concurrency limit of model calls.
func (o *Orchestrator) runTasksConcurrently(taskCount int, run func(i int)) {
	var g errgroup.Group
	g.SetLimit(o.Settings.Concurrency)
	for i := range taskCount {
		g.Go(func() error { run(i); return nil })
	}
	_ = g.Wait() // each call records its own failure
}

// recordFailure makes the review incomplete, and records that err prevented action on paths.
func (o *Orchestrator) recordFailure(err error, action string, paths ...string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	var names []string
	for _, path := range paths {
		names = append(names, excerpt.QuotePath(path))
		o.skippedTasksByError[err.Error()] = append(o.skippedTasksByError[err.Error()], skippedTask{action, excerpt.QuotePath(path)})
	}
	o.Trace.AddEvent(trace.Event{Stage: Stage, Kind: "failure", Text: fmt.Sprintf("not %s: %v", action, err), Data: names})
}

func (o *Orchestrator) addDiagnostic(diagnostic result.Diagnostic) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.diagnostics = append(o.diagnostics, diagnostic)
}

// Summary holds the token usage, the reviewers and the diagnostics of a finished review.
type Summary struct {
	Usage             result.Usage
	Reviewers         []string
	IndependentReview *bool
	Diagnostics       []result.Diagnostic
}

// BuildSummary saves the recording, if one was requested, and returns the summary. Call it after all other stages
// have finished and before the verdict is computed.
func (o *Orchestrator) BuildSummary(otherStagesIncomplete bool) (summary Summary, err error) {
	for _, cause := range slices.Sorted(maps.Keys(o.skippedTasksByError)) {
		summary.Diagnostics = append(summary.Diagnostics, result.CodeReviewerFailed.Incompletef("%s%s", cause, formatSkippedTasks(o.skippedTasksByError[cause])))
	}
	summary.Diagnostics = append(summary.Diagnostics, result.SortDiagnostics(o.diagnostics)...)
	responders := slices.DeleteFunc(slices.Clone(o.passReviewers), func(r settings.Reviewer) bool { return !o.client.HasAnswered(r) })
	summary.Usage, summary.Reviewers = o.client.Usage(), slices.Compact(llm.ListReviewerNames(responders))
	if _, waived := o.reviewerPool.EligibleReviewers(); len(responders) > 0 && len(o.reviewerPool.AuthorFamilies) > 0 {
		summary.IndependentReview = new(!waived)
		if waived && !otherStagesIncomplete && len(o.skippedTasksByError) == 0 {
			o.recordWaiver()
		}
	}
	if o.RecordPath == "" {
		return summary, nil
	}
	if err := o.client.OutputRecording.Save(o.RecordPath); err != nil {
		return summary, fmt.Errorf("--record: %w; the model responses are cached, so rerunning the review makes no model calls", err)
	}
	return summary, nil
}

func formatSkippedTasks(tasks []skippedTask) (text string) {
	pathsByAction := map[string][]string{}
	for _, task := range tasks {
		pathsByAction[task.action] = append(pathsByAction[task.action], task.path)
	}
	for _, action := range slices.Sorted(maps.Keys(pathsByAction)) {
		paths := slices.Compact(slices.Sorted(slices.Values(pathsByAction[action])))
		if omittedCount := len(paths) - maxListedPaths; omittedCount > 0 {
			paths = append(paths[:maxListedPaths], fmt.Sprintf("and %d more, which the trace lists", omittedCount))
		}
		text += fmt.Sprintf("\nnot %s: %s", action, strings.Join(paths, ", "))
	}
	return text
}

func (o *Orchestrator) recordWaiver() {
	change := o.Change.Head
	if o.Change.IsDirty {
		change = o.Change.HeadTree
	}
	o.Trace.AddEvent(trace.Event{Stage: Stage, Kind: trace.KindDecision, ID: fmt.Sprintf("d_verify_independence_%.12s", change),
		Text: "independent review was waived: " + o.reviewerPool.DescribeOverlap(),
		Data: map[string]any{"pool": llm.ListReviewerNames(o.reviewerPool.ConfiguredReviewers), "families": o.reviewerPool.Families(), "authors": o.reviewerPool.AuthorFamilies}})
}

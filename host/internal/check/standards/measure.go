package standards

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/proven/proven/host/internal/check/tooling"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git/gittree"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/statedir"
	"github.com/proven/proven/host/internal/trace"
)

// Mode selects which checks are run and which stored measurements may be replayed.
type Mode int

const (
	// ModeReview runs jobs and standards, replays stored measurements, skips on-demand standards and fails fast.
	ModeReview Mode = iota
	// ModeMeasureAll measures every standard.
	ModeMeasureAll
	// ModePin measures every standard that has no stored measurement for the head commit.
	ModePin
)

// failFastGracePeriod is how long other checks may continue after one fails, so that the results of fast checks do not
// depend on scheduling order.
const failFastGracePeriod = 3 * time.Second

// Options holds the mode and the dependencies of [Table.MeasureChecks].
type Options struct {
	Mode      Mode
	Languages []lang.Language
	Workspace *execution.Workspace
	StateDir  statedir.Dir
	Trace     *trace.Trace
}

// measurement is the state of one call to [Table.MeasureChecks].
type measurement struct {
	*Table
	Options
	runsByKey  map[string]*sharedRun
	head, base *execution.Snapshot
}

// MeasureChecks runs the standards and jobs concurrently. [Table.BuildSummary] then returns their states.
func (t *Table) MeasureChecks(ctx context.Context, options Options) (merged result.StageResult, err error) {
	if len(t.checks) == 0 {
		return merged, nil
	}
	head, base := execution.NewSnapshots(options.Workspace, t.change, options.Trace)
	m := &measurement{Table: t, Options: options, head: head, base: base, runsByKey: map[string]*sharedRun{}}
	results, runs, history := make([]result.StageResult, len(t.checks)), make([][]*sharedRun, len(t.checks)), t.openHistory(options.StateDir)
	for i, c := range t.checks {
		if runs[i], err = m.scheduleRuns(ctx, c, history, &results[i]); err != nil {
			return merged, fmt.Errorf("finding the scripts of the %s: %w", c, err)
		}
	}
	runCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	var wg sync.WaitGroup
	for i, c := range t.checks {
		wg.Go(func() {
			if runs[i] != nil {
				m.runCheck(runCtx, c, runs[i], &results[i])
			}
			if results[i].Failures != nil && options.Mode == ModeReview {
				time.AfterFunc(failFastGracePeriod, cancel)
			}
		})
	}
	wg.Wait()
	for _, stageResult := range results {
		merged.Merge(stageResult)
	}
	return merged, context.Cause(ctx)
}

// scheduleRuns returns the runs that c needs. If it needs none, its outcome is written to stageResult.
func (m *measurement) scheduleRuns(ctx context.Context, c *check, history *measurementHistory, stageResult *result.StageResult) (runs []*sharedRun, err error) {
	switch {
	case c.isJob && m.Mode != ModeReview:
		return nil, nil
	case c.isOnDemand && m.Mode == ModeReview:
		stageResult.Diagnostics = []result.Diagnostic{result.CodeStandardDeferred.Noticef("the %s (%s) is deferred: it is measured on demand, by `proven standards`", c, c.toResult().DescribeLimit())}
		return nil, nil
	case !c.isJob:
		c.state = result.Unmeasured
	}
	setup, err := m.prepareRuns(c)
	stageResult.Diagnostics = setup.diagnostics
	if err != nil {
		return nil, err
	}
	if setup.blockedReason != "" {
		c.reportFailure(stageResult, "was not measured: "+setup.blockedReason)
		return nil, nil
	}
	if c.edits, err = m.findToolingEdits(ctx, c, setup); err != nil {
		return nil, err
	}
	r := gittree.NewReader(m.change.Repo)
	if len(c.Inputs) > 0 && !r.HasDifference("", m.change.HeadTree, "", func(d gittree.Difference) bool { return c.Inputs.Match(d.Path) }) {
		stageResult.Diagnostics = append(stageResult.Diagnostics, result.CodeStandardNoInputs.Noticef("the inputs of the %s, %q, match no file, so it is run every time; correct them", c, c.Inputs))
	} else if commit, e := history.findReplayableOutcome(c, m.Mode); commit != "" {
		c.value, c.run = e.Value, result.Run{DurationMS: e.DurationMS, ReplayedFrom: commit}
		m.evaluateOutcome(c, stageResult, fmt.Sprintf("replayed from %.12s (inputs unchanged)", commit), m.formatReproduction(c, setup.overlays[0]))
		return nil, nil
	}
	for _, o := range setup.overlays {
		runs = append(runs, m.registerRun(c, o))
	}
	return runs, r.Err()
}

func (m *measurement) resolveTimeout(c *check) time.Duration {
	return cmp.Or(c.Timeout, m.policy.Timeout)
}

func (m *measurement) runCheck(ctx context.Context, c *check, runs []*sharedRun, stageResult *result.StageResult) {
	var worstRun *sharedRun
	var value float64
	for i, scheduled := range runs {
		run := m.runWithRetries(ctx, c, scheduled)
		c.run.DurationMS += run.outcome.Duration.Milliseconds()
		if run.err != nil {
			c.reportNotRun(ctx, stageResult, run.err)
			return
		}
		if reason := m.describeFailure(c, run); reason != "" {
			if i > 0 {
				reason += "; if the edited file is the program under test, the owner can list it in from_change"
			}
			c.reportFailure(stageResult, reason+m.formatReproduction(c, run.overlay)+run.formatOutputTail())
			return
		}
		if v := run.selectValue(c); worstRun == nil || !(limit{c.boundKind, value}).isSatisfiedBy(v) {
			worstRun, value = run, v
		}
	}
	if !c.isJob {
		c.value = &value
	}
	if (c.isJob || c.isSatisfiedBy(value)) && !m.checkBaseTooling(ctx, c, runs, stageResult) {
		return
	}
	c.isFreshlyMeasured = true
	m.evaluateOutcome(c, stageResult, fmt.Sprintf("in %.1fs", float64(c.run.DurationMS)/1000), m.formatReproduction(c, worstRun.overlay)+worstRun.formatOutputTail())
}

// runWithRetries runs run, and returns it or the run that replaces it.
func (m *measurement) runWithRetries(ctx context.Context, c *check, run *sharedRun) *sharedRun {
	m.runCommandOnce(ctx, run)
	if run.isRecorded && run.err == nil && !m.hasPassed(c, run) { // recording can interrupt a system call
		run = run.getUnrecordedRun()
		m.runCommandOnce(ctx, run)
	}
	if run.err != nil || run.outcome.TimedOut || len(run.overlay.paths) == 0 || m.describeFailure(c, run) == "" {
		return run
	}
	// The trunk's script may name a file that the change renames or deletes.
	aliased := *run.overlay
	if aliased.files = tooling.BuildAliasOverlay(m.newInputs(), run.overlay.paths); len(aliased.files) == 0 {
		return run
	}
	maps.Copy(aliased.files, run.overlay.files)
	run = run.withOverlay(&aliased)
	m.runCommandOnce(ctx, run)
	return run
}

// hasPassed reports whether run passes the job c or meets the standard c.
func (m *measurement) hasPassed(c *check, run *sharedRun) bool {
	return m.describeFailure(c, run) == "" && (c.isJob || c.isSatisfiedBy(run.selectValue(c)))
}

// describeFailure returns why run gave no value for the standard c or why the job c failed, or "" on success.
func (m *measurement) describeFailure(c *check, run *sharedRun) string {
	outcome, metric := run.outcome, run.parser.valuesByName[c.name]
	switch {
	case outcome.TimedOut || m.resolveTimeout(c) < run.timeout && outcome.Duration > m.resolveTimeout(c):
		return fmt.Sprintf("timed out: it ran longer than its timeout of %v", m.resolveTimeout(c))
	case outcome.StopReason != "":
		return "was stopped: it " + outcome.StopReason
	case c.isJob && outcome.ExitCode != 0:
		return fmt.Sprintf("failed with exit code %d", outcome.ExitCode)
	case c.isJob:
	case metric.invalidLine != "":
		return fmt.Sprintf("has no value: it printed %.100q, which does not end in one finite number", metric.invalidLine)
	case !metric.hasValue:
		return fmt.Sprintf("has no value: it printed no line `%s %s NUMBER` (exit code %d)", metricPrefix, c.name, outcome.ExitCode)
	}
	return ""
}

// evaluateOutcome compares the measured or replayed outcome of c with its current limit. origin describes where the
// outcome came from, and detail is appended to a failure.
func (m *measurement) evaluateOutcome(c *check, stageResult *result.StageResult, origin, detail string) {
	var text string
	switch {
	case c.isJob:
		c.state, text = result.JobPassed, fmt.Sprintf("%s passed, %s", c, origin)
	case c.isSatisfiedBy(*c.value):
		c.state, text = result.Met, fmt.Sprintf("%s is %s, %s, %s", c, result.FormatNumber(*c.value), c.toResult().DescribeLimit(), origin)
	default:
		c.state, text = result.Missed, c.describeMiss(*c.value)
		if c.run.ReplayedFrom != "" {
			text += "; " + origin
		}
		c.reportFailure(stageResult, text+detail)
		text = c.String() + " " + text
	}
	m.Trace.AddEvent(trace.Event{Stage: "standards", Kind: trace.KindDecision, Text: text})
	if c.state != result.Missed {
		stageResult.Checked = append(stageResult.Checked, text)
	}
}

func (c *check) describeMiss(value float64) string {
	return fmt.Sprintf("is %s, and must be %s", result.FormatNumber(value), c.toResult().DescribeLimit())
}

func (m *measurement) formatReproduction(c *check, o *overlay) string {
	text := "\n$ " + c.toResult().Command
	if len(o.paths) > 0 {
		text += fmt.Sprintf("\n(with %s as on %s, which `proven standards` arranges)", result.FormatList(o.paths), c.sourceBranch.Name)
	}
	return text
}

func (c *check) reportFailure(stageResult *result.StageResult, reason string) {
	if c.isJob {
		c.state = result.JobFailed
	}
	if c.isRequired {
		stageResult.Failures = append(stageResult.Failures, c.String()+" "+reason)
	} else {
		stageResult.Diagnostics = append(stageResult.Diagnostics, result.CodeOptionalFailed.Noticef("the optional %s %s", c, reason))
	}
}

func (c *check) reportNotRun(ctx context.Context, stageResult *result.StageResult, err error) {
	switch text := fmt.Sprintf("the %s did not run: %v", c, err); {
	case ctx.Err() != nil:
		stageResult.Diagnostics = append(stageResult.Diagnostics, result.CodeStandardCancelled.Noticef("the %s was stopped, since another job or standard had already failed", c))
	case c.isRequired:
		stageResult.Diagnostics = append(stageResult.Diagnostics, result.CodeStandardNotRun.Incompletef("%s", text))
	default:
		stageResult.Diagnostics = append(stageResult.Diagnostics, result.CodeStandardNotRun.Noticef("%s", text))
	}
}

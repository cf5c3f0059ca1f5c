package regression

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"slices"
	"time"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
)

const (
	// maxSeparateRuns is the number of failed tests that are rerun alone, to tell which of them asked for a resource.
	maxSeparateRuns = 8
	// hangRecordingTime is how long a hanging test is recorded.
	hangRecordingTime = 15 * time.Second
)

//go:embed network_error_patterns.txt
var networkErrorPatterns string

// networkErrorPattern decides only where there is no recording.
var networkErrorPattern = check.CompileRegexpLazily(networkErrorPatterns)

// variableRecorder is a lang.Runner that can observe which environment variables tests look up.
type variableRecorder interface {
	// RunAndRecordVariables is RunTests on a snapshot with a recording, to which it adds each variable.
	RunAndRecordVariables(context.Context, *execution.Snapshot, lang.Selection) (*lang.TestReport, error)
}

// recordedRun is the result of a run, and what it asked for that the sandbox withheld.
type recordedRun struct {
	report     *lang.TestReport
	withheld   []resource
	isRecorded bool
}

// withheldDiagnosis finds out what one group of failures needs. Either all or none of them fail on the base.
type withheldDiagnosis struct {
	failureClassifier
	selection lang.Selection
	failures  []*Failure
	host      *hostResources
	// control holds what is asked for even without the failures, and hasControl is set if any such run was recorded.
	control    []resource
	hasControl bool
	// deadline is the time after which no optional run starts.
	deadline time.Time
}

// findWithheldResources finds what each repeatable failure asked for and the sandbox withheld, and updates its Class.
func (c failureClassifier) findWithheldResources(ctx context.Context, selection lang.Selection, failures []*Failure) error {
	// A data race is a defect in any environment.
	failures = filterFailures(failures, func(f *Failure) bool { return f.Class <= FailsOnBoth && !f.HasDataRace })
	host := newHostResources(ctx, c.Comparison)
	for _, group := range [][]*Failure{
		filterFailures(failures, func(f *Failure) bool { return f.mayBeCausedByChange() && !f.TimedOut }),
		filterFailures(failures, func(f *Failure) bool { return f.mayBeCausedByChange() && f.TimedOut }),
		filterFailures(failures, func(f *Failure) bool { return f.Class == FailsOnBoth && !f.TimedOut && !f.isUnaffected }),
	} {
		d := &withheldDiagnosis{failureClassifier: c, selection: selection, failures: group, host: host, deadline: time.Now().Add(c.RemainingTime(ctx) / 2)}
		if err := d.diagnoseGroup(ctx); err != nil {
			return err
		}
	}
	isNetworkBlocked := c.Settings.SandboxEnabled && !c.Settings.SandboxAllow.AllowNetwork
	for _, f := range failures {
		f.classifyWithheld(isNetworkBlocked && !f.isRecorded && !f.isUnaffected && !f.isBuildError && networkErrorPattern().MatchString(f.Output))
	}
	return nil
}

// classifyWithheld updates f.Class from f.withheld, or else from the test's output.
func (f *Failure) classifyWithheld(hasNetworkError bool) {
	needsOnlyNetwork := !slices.ContainsFunc(f.withheld, func(r resource) bool { return r.kind != networkResource })
	switch {
	case len(f.withheld) == 0 && !hasNetworkError:
	case needsOnlyNetwork && f.mayBeCausedByChange():
		f.Class = NewlyNeedsNetwork
	case needsOnlyNetwork:
		f.Class = NeedsNetwork
	case f.mayBeCausedByChange():
		f.Class = NewlyNeedsResource
	}
}

func (d *withheldDiagnosis) diagnoseGroup(ctx context.Context) error {
	if len(d.failures) == 0 {
		return nil
	}
	run, err := d.recordFailures(ctx, d.failures)
	if err == nil && len(run.withheld) > 0 {
		err = d.recordControls(ctx, run.withheld)
	}
	if err != nil {
		return err
	}
	d.assignResources(d.failures, run)
	if err := d.separateFailures(ctx); err != nil {
		return err
	}
	return d.findVariablesByPlaceholder(ctx, filterFailures(d.failures, func(f *Failure) bool { return len(f.withheld) == 0 && f.mayBeCausedByChange() && !f.TimedOut }))
}

// assignResources gives each of failures what run, in which they ran, asked for and the controls did not.
func (d *withheldDiagnosis) assignResources(failures []*Failure, run recordedRun) {
	withheld := subtractResources(run.withheld, d.control)
	if !d.hasControl { // the toolchain's own lookups cannot be told from the test's
		withheld = slices.DeleteFunc(withheld, func(r resource) bool { return r.kind == hostPathResource })
	}
	for _, f := range failures {
		f.withheld, f.isRecorded = nil, run.isRecorded
		if f.TimedOut || f.findResult(run.report).State != lang.Passed {
			f.withheld = removeNestedPaths(withheld)
		}
	}
}

// separateFailures reruns tests one at a time, so that one test's missing resource does not excuse another test's defect.
func (d *withheldDiagnosis) separateFailures(ctx context.Context) error {
	excused := filterFailures(d.failures, func(f *Failure) bool { return len(f.withheld) > 0 })
	var groups [][]*Failure
	for _, f := range excused {
		if i := slices.IndexFunc(groups, func(group []*Failure) bool { return group[0].Parent() == f.Parent() }); i >= 0 {
			groups[i] = append(groups[i], f)
		} else if len(groups) < maxSeparateRuns {
			groups = append(groups, []*Failure{f})
		}
	}
	for _, group := range groups {
		if len(group) == len(d.failures) || time.Now().After(d.deadline) {
			break
		}
		run, err := d.recordFailures(ctx, group)
		if err != nil {
			return err
		} else if run.isRecorded {
			d.assignResources(group, run)
		}
	}
	return nil
}

// selectFailures returns the narrowest selection under which all of failures fail.
func (d *withheldDiagnosis) selectFailures(failures []*Failure) lang.Selection {
	widest := slices.MaxFunc(failures, func(a, b *Failure) int { return cmp.Compare(a.scope, b.scope) })
	return widest.scope.narrowSelection(d.selection, failures)
}

func (d *withheldDiagnosis) recordFailures(ctx context.Context, failures []*Failure) (recordedRun, error) {
	snapshot, selection := d.Head, d.selectFailures(failures)
	if failures[0].TimedOut {
		// A command that is stopped at its own timeout keeps its recording, unlike one that is cancelled for making no progress.
		snapshot = snapshot.WithCommandHook(func(command *execution.Command) { command.Timeout = hangRecordingTime })
		selection.Timeout = 2 * hangRecordingTime
	}
	return d.recordRun(ctx, snapshot, selection, listTestIDs(failures))
}

// recordRun runs selection on snapshot. A run that cannot start has no recording; only a kill or a cancellation is an error.
func (d *withheldDiagnosis) recordRun(ctx context.Context, snapshot *execution.Snapshot, selection lang.Selection, required []lang.TestID) (recordedRun, error) {
	snapshot, recording := snapshot.WithRecording()
	runner := d.Runner
	if recorder, canRecord := runner.(variableRecorder); canRecord {
		runner = variableRecordingRunner{runner, recorder}
	}
	report, err := RunRequiredTests(ctx, runner, snapshot, selection, required)
	if ctx.Err() != nil || errors.Is(err, execution.ErrKilled) {
		return recordedRun{}, cmp.Or(ctx.Err(), err)
	}
	log, isComplete := recording.Log()
	return recordedRun{report, d.host.listWithheld(snapshot, log), isComplete}, nil
}

// variableRecordingRunner is a lang.Runner whose runs record variables.
type variableRecordingRunner struct {
	lang.Runner
	recorder variableRecorder
}

func (r variableRecordingRunner) RunTests(ctx context.Context, snapshot *execution.Snapshot, selection lang.Selection) (*lang.TestReport, error) {
	return r.recorder.RunAndRecordVariables(ctx, snapshot, selection)
}

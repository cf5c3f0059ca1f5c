package standards

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
)

// sharedRun is one execution of a command, shared by all checks with the same command and overlay.
type sharedRun struct {
	command string
	overlay *overlay
	// timeout is the longest timeout of those checks; each check is then evaluated against its own.
	timeout    time.Duration
	checkNames []string
	// isRecorded is set if a check needs to know which files the command depends on.
	isRecorded bool

	once    sync.Once
	outcome execution.Outcome
	parser  *metricParser
	err     error
	// recording is nil unless isRecorded is set.
	recording *execution.Recording
	// getUnrecordedRun returns a run of the same command without recording.
	getUnrecordedRun func() *sharedRun
}

// registerRun adds c to the run of its command under overlay o, and returns that run.
func (m *measurement) registerRun(c *check, o *overlay) *sharedRun {
	key := c.Command + "\x00\x00" + o.formatKey()
	if m.runsByKey[key] == nil {
		run := &sharedRun{command: c.Command, overlay: o}
		run.getUnrecordedRun = sync.OnceValue(func() *sharedRun { return run.withOverlay(o) })
		m.runsByKey[key] = run
	}
	run := m.runsByKey[key]
	run.timeout, run.checkNames = max(run.timeout, m.resolveTimeout(c)), append(run.checkNames, c.name)
	run.isRecorded = run.isRecorded || c.edits.NeedsRecording()
	return run
}

// withOverlay returns a new, unrecorded run of the same command under overlay o.
func (r *sharedRun) withOverlay(o *overlay) *sharedRun {
	return &sharedRun{command: r.command, overlay: o, timeout: r.timeout, checkNames: r.checkNames}
}

// runCommandOnce runs the command of run, or waits for the result if another check has started it.
func (m *measurement) runCommandOnce(ctx context.Context, run *sharedRun) {
	run.once.Do(func() {
		m.Trace.AddProgress("standards", "running %s", strings.Join(run.checkNames, ", "))
		snapshot := m.head.WithOverlay(run.overlay.files)
		if run.isRecorded {
			snapshot, run.recording = snapshot.WithRecording()
		}
		m.runWithDependencies(ctx, run, snapshot)
	})
}

func (m *measurement) runWithDependencies(ctx context.Context, run *sharedRun, snapshot *execution.Snapshot) {
	run.runCommand(ctx, snapshot)
	// The sandbox has no network access, and a fresh CI machine has no cached dependencies.
	for _, language := range m.Languages {
		if !run.hasMissingDependencies(language.Installer) {
			continue
		}
		revision := m.head
		if snapshot.IsBase() {
			revision = m.base
		}
		installErr := language.Installer.InstallDependencies(ctx, revision)
		run.runCommand(ctx, snapshot)
		if run.hasMissingDependencies(language.Installer) {
			run.err = installErr
		}
	}
}

func (r *sharedRun) runCommand(ctx context.Context, snapshot *execution.Snapshot) {
	r.parser = newMetricParser(r.checkNames)
	commandResult, err := snapshot.Run(ctx, execution.Command{Args: r.overlay.buildArgs(r.command), Timeout: r.timeout, Stdout: r.parser})
	if err == nil || commandResult.ExitCode != 0 || commandResult.StopReason != "" { // it ran, so only a kill is an error
		err = commandResult.ResolveTermination("the command", execution.KillEvidence{})
	}
	r.outcome, r.err = commandResult.Outcome, err
	r.parser.flushLine()
	r.parser.scanLines([]byte(r.outcome.Output + "\n"))
}

// selectValue returns the worst value that r printed for the standard c.
func (r *sharedRun) selectValue(c *check) float64 {
	return r.parser.valuesByName[c.name].selectWorstValue(c.limit)
}

// hasMissingDependencies reports whether installer, which may be nil, recognizes a missing dependency in the output.
func (r *sharedRun) hasMissingDependencies(installer lang.DependencyInstaller) bool {
	return installer != nil && r.err == nil && installer.ReportsMissingDependencies(string(r.parser.outputTail)+"\n"+r.outcome.Output)
}

// formatOutputTail returns the last lines of stdout and stderr, which usually hold the error message.
func (r *sharedRun) formatOutputTail() (text string) {
	for _, stream := range []string{string(r.parser.outputTail), r.outcome.Output} {
		lines := slices.Collect(strings.Lines(strings.TrimSpace(stream[max(0, len(stream)-maxOutputTailBytes):])))
		if len(lines) > 0 {
			text += "\n" + strings.Join(lines[max(0, len(lines)-12):], "")
		}
	}
	return text
}

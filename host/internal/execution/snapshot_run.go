package execution

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/proven/proven/host/internal/shell"
	"github.com/proven/proven/host/internal/trace"
)

// CommandResult is the result of Snapshot.Run. Its Output holds only standard error.
type CommandResult struct {
	Outcome
	Stdout      string
	Termination Termination
}

// CombinedOutput returns standard output followed by standard error.
func (r CommandResult) CombinedOutput() string { return r.Stdout + r.Output }

// Run runs command on the snapshot, in the sandbox. Neither a non-zero exit code nor the
// expiry of an explicit command.Timeout is an error; any other abnormal termination is.
func (s *Snapshot) Run(ctx context.Context, command Command) (CommandResult, error) {
	var stdout strings.Builder // bounded by the sandbox's output limit
	s.applyCommandHook(&command)
	command.Revision, command.Overlay = s.revision, s.WithOverlay(command.Overlay).overlay
	command.Stdout = io.MultiWriter(&stdout, cmp.Or(command.Stdout, io.Discard))
	if command.recordsAccesses = s.recording != nil && command.Mode == ModeExecute; command.recordsAccesses {
		command.Env = append(slices.Clip(command.Env), recordingVariable)
	}
	outcome, err := s.workspace.Run(ctx, command)
	if command.recordsAccesses {
		s.recording.AddLog(outcome.Accesses)
	}
	if err = errors.Join(err, s.Err()); err != nil {
		return CommandResult{}, err
	}
	s.trace.AddEvent(trace.Event{Stage: "evidence", Kind: "command", Text: fmt.Sprintf("on the %s: %.300s (exit %d after %.2fs)",
		s.revision, shell.FormatCommand(command.Dir, command.Args...), outcome.ExitCode, outcome.Duration.Seconds())})
	evidence := KillEvidence{Output: outcome.Output}
	if command.Mode == ModeCompile { // no code of the change runs, so the compiler wrote all of the output
		for _, toolchain := range s.workspace.toolchains {
			evidence.Phrases.SignalPhrases = append(evidence.Phrases.SignalPhrases, toolchain.CompileKillPhrases...)
		}
	}
	result, program := CommandResult{Outcome: outcome, Stdout: stdout.String()}, command.Args[0]
	err = result.ResolveTermination(program, evidence)
	switch {
	case result.ExitCode == 127 && result.Output == "" && result.Stdout == "":
		err = fmt.Errorf("%s is not installed, or is not on PATH", program)
	case result.Termination == LimitExceeded, result.Termination == TimedOut && command.Timeout == 0:
		err = fmt.Errorf("%s %s", program, result.StopReason)
	}
	return result, err
}

// DownloadOnce runs command in ModeDownload, at most once for this revision.
func (s *Snapshot) DownloadOnce(ctx context.Context, command Command) error {
	commandLine := shell.FormatCommand(command.Dir, command.Args...)
	download, _ := s.downloads.LoadOrStore(commandLine, sync.OnceValue(func() error {
		s.trace.AddProgress("evidence", "downloading dependencies: %s", commandLine)
		command.Mode = ModeDownload
		result, err := s.Run(ctx, command)
		if err == nil && result.ExitCode != 0 {
			err = fmt.Errorf("`%s` failed: %.600s", commandLine, strings.TrimSpace(result.CombinedOutput()))
		}
		return err
	}))
	return download.(func() error)()
}

// RevisionPair holds one value for each revision of a comparison.
type RevisionPair[T any] struct{ Head, Base T }

// RunOnHeadAndBase calls run on the head's and the base's input concurrently, and waits for both.
// If both fail, the error is the head's. Do not use it for tests, which may share a port or a file.
func RunOnHeadAndBase[In, Out any](inputs RevisionPair[In], run func(In) (Out, error)) (RevisionPair[Out], error) {
	var outputs RevisionPair[Out]
	var headErr, baseErr error
	var wg sync.WaitGroup
	wg.Go(func() { outputs.Head, headErr = run(inputs.Head) })
	wg.Go(func() { outputs.Base, baseErr = run(inputs.Base) })
	wg.Wait()
	return outputs, cmp.Or(headErr, baseErr)
}

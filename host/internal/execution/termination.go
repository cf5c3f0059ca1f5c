package execution

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
)

// Termination is how a command ended.
type Termination int

const (
	// Exited means that the command ended by itself, with any exit code.
	Exited Termination = iota
	// TimedOut means that Proven stopped the command at a timeout.
	TimedOut
	// Killed means that an external signal ended the command or one of its subprocesses.
	Killed
	// LimitExceeded means that the sandbox stopped the command for a reason other than
	// a timeout: a limit on memory, disk, output or processes, or the loss of its supervisor.
	LimitExceeded
)

// ErrKilled is the error for a command whose Termination is Killed. Its missing results are no evidence about the code:
// an interrupted retry would look like a flaky test, and an interrupted run on the base like an existing failure.
var ErrKilled = errors.New("was killed, as when the machine runs out of memory; review again")

// NewKilledError wraps ErrKilled with the name of program.
func NewKilledError(program string) error {
	return fmt.Errorf("%s, or a program that it started, %w", program, ErrKilled)
}

// KillPhrases are the messages with which tools report the death of a subprocess.
type KillPhrases struct {
	// SignalPhrases holds the substrings that report SIGKILL.
	SignalPhrases []string
	// TimeoutPhrases holds the substrings that show that the tool sent that signal itself, at its own timeout.
	TimeoutPhrases []string
}

// MatchOutput reports whether output says that an external signal killed a subprocess.
func (p KillPhrases) MatchOutput(output string) bool {
	isInOutput := func(phrase string) bool { return strings.Contains(output, phrase) }
	return slices.ContainsFunc(p.SignalPhrases, isInOutput) && !slices.ContainsFunc(p.TimeoutPhrases, isInOutput)
}

// KillEvidence is what a command's tools reported about their own subprocesses.
type KillEvidence struct {
	// HasKillEvent is set when a parser of the tool's output format found a kill.
	HasKillEvent bool
	// Phrases are searched for in Output, but only if the command failed: a test may print anything.
	Phrases KillPhrases
	Output  string
}

// classifyTermination is the only function that decides how a command ended.
func classifyTermination(outcome Outcome, evidence KillEvidence) Termination {
	switch {
	case evidence.HasKillEvent: // even after a timeout, which the kill may have caused
		return Killed
	case outcome.TimedOut:
		return TimedOut
	case outcome.StopReason != "":
		return LimitExceeded
	case outcome.ExitCode == 128+int(syscall.SIGKILL), outcome.ExitCode == 128+int(syscall.SIGTERM):
		return Killed
	case outcome.ExitCode != 0 && evidence.Phrases.MatchOutput(evidence.Output):
		return Killed
	}
	return Exited
}

// ResolveTermination sets r.Termination from r.Outcome and evidence. If that is
// Killed, it returns ErrKilled for program.
func (r *CommandResult) ResolveTermination(program string, evidence KillEvidence) error {
	r.Termination = classifyTermination(r.Outcome, evidence)
	if r.Termination == Killed {
		return NewKilledError(program)
	}
	return nil
}

// CollectKillPhrases returns the KillPhrases of all toolchains.
func (s *Snapshot) CollectKillPhrases() (phrases KillPhrases) {
	for _, toolchain := range s.workspace.toolchains {
		phrases.SignalPhrases = append(phrases.SignalPhrases, toolchain.KillPhrases.SignalPhrases...)
		phrases.TimeoutPhrases = append(phrases.TimeoutPhrases, toolchain.KillPhrases.TimeoutPhrases...)
	}
	return phrases
}

package execution

import (
	"errors"
	"testing"
	"time"
)

func TestResolveTermination(t *testing.T) {
	phrases := KillPhrases{SignalPhrases: []string{"worker killed"}, TimeoutPhrases: []string{"worker timed out"}}
	timeout := Outcome{ExitCode: 137, TimedOut: true, StopReason: "ran longer than 1s"}
	for name, test := range map[string]struct {
		outcome  Outcome
		evidence KillEvidence
		expected Termination
	}{
		"success":                    {Outcome{}, KillEvidence{}, Exited},
		"failure":                    {Outcome{ExitCode: 1}, KillEvidence{Phrases: phrases, Output: "FAIL"}, Exited},
		"SIGSEGV":                    {Outcome{ExitCode: 139}, KillEvidence{}, Exited},
		"SIGKILL":                    {Outcome{ExitCode: 137}, KillEvidence{}, Killed},
		"SIGTERM":                    {Outcome{ExitCode: 143}, KillEvidence{}, Killed},
		"timeout":                    {timeout, KillEvidence{}, TimedOut},
		"memory limit":               {Outcome{ExitCode: 137, StopReason: "used more than 1 GiB of memory"}, KillEvidence{}, LimitExceeded},
		"phrase after failure":       {Outcome{ExitCode: 1}, KillEvidence{Phrases: phrases, Output: "a worker killed"}, Killed},
		"phrase after success":       {Outcome{}, KillEvidence{Phrases: phrases, Output: "worker killed"}, Exited},
		"phrase after timeout":       {timeout, KillEvidence{Phrases: phrases, Output: "worker killed"}, TimedOut},
		"phrase with tool's timeout": {Outcome{ExitCode: 1}, KillEvidence{Phrases: phrases, Output: "worker timed out\nworker killed"}, Exited},
		"event after success":        {Outcome{}, KillEvidence{HasKillEvent: true}, Killed},
		"event before timeout":       {timeout, KillEvidence{HasKillEvent: true}, Killed},
	} {
		result := CommandResult{Outcome: test.outcome}
		err := result.ResolveTermination("tool", test.evidence)
		if result.Termination != test.expected || errors.Is(err, ErrKilled) != (test.expected == Killed) {
			t.Errorf("%s: got termination %d and error %v, expected termination %d", name, result.Termination, err, test.expected)
		}
	}
}

func TestSnapshotRunReportsTermination(t *testing.T) {
	workspace := newTestRepo(t, nil).openWorkspace()
	workspace.IsTrusted = true // also runs where there is no sandbox
	head, _ := NewSnapshots(workspace, workspace.change, nil)
	const printKillPhrase = "echo compiler died >&2; exit 1"
	for _, test := range []struct {
		script   string
		command  Command
		expected Termination
	}{
		{printKillPhrase, Command{Mode: ModeExecute}, Exited},
		{printKillPhrase, Command{Mode: ModeCompile}, Killed},
		{"kill -KILL $$", Command{}, Killed},
		{"sleep 600", Command{Timeout: 50 * time.Millisecond}, TimedOut},
	} {
		test.command.Args = []string{"sh", "-c", test.script}
		result, err := head.Run(t.Context(), test.command)
		if result.Termination != test.expected || (err != nil) != (test.expected == Killed) {
			t.Errorf("%s: got termination %d and error %v, expected termination %d", test.script, result.Termination, err, test.expected)
		}
	}
}

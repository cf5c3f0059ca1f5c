package registry

import (
	"testing"

	"github.com/proven/proven/host/internal/execution"
)

func TestToolchainKillPhrases(t *testing.T) {
	var phrases execution.KillPhrases
	for _, toolchain := range ListToolchains() {
		phrases.SignalPhrases = append(phrases.SignalPhrases, toolchain.KillPhrases.SignalPhrases...)
		phrases.TimeoutPhrases = append(phrases.TimeoutPhrases, toolchain.KillPhrases.TimeoutPhrases...)
	}
	for output, expected := range map[string]bool{
		"signal: killed\nFAIL\tm\t0.01s\n":                                         true,
		`{"Action":"output","Output":"signal: killed\n"}`:                          true,
		"process didn't exit successfully: `a` (signal: 9, SIGKILL: kill)":         true,
		"[ERROR] Process Exit Code: 137\n":                                         true,
		"A jest worker process was terminated: signal=SIGKILL, exitCode=null":      true,
		"    m_test.go:9: signal: killed\n--- FAIL: TestM\nFAIL\nFAIL\tm\t0.01s\n": false,
		"*** Test killed: ran too long (1m).\nsignal: killed\nFAIL\tm\t60s\n":      false,
	} {
		if phrases.MatchOutput(output) != expected {
			t.Errorf("MatchOutput(%q): expected %v", output, expected)
		}
	}
}

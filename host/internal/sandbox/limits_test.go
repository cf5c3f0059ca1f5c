package sandbox

import (
	"os"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	Init()
	os.Exit(m.Run())
}

func TestRunEnforcesEachLimitAndSetsStopReason(t *testing.T) {
	kind, err := Detect()
	if err != nil {
		t.Skip(err)
	}
	for stopReason, test := range map[string]struct {
		script string
		limits Limits
	}{
		"printed more than 1 MiB":           {"yes", Limits{MaxOutputBytes: 1 << 20}},
		"ran more than 20 processes":        {"for i in $(seq 40); do sleep 600 & done; wait", Limits{MaxProcesses: 20}},
		"used more than 16 MiB of memory":   {"x=$(head -c 40000000 /dev/zero | tr '\\0' x); sleep 600; echo $x", Limits{MaxMemoryBytes: 16 << 20}},
		"wrote more than 8 MiB to the disk": {"for i in $(seq 500); do head -c 4000000 /dev/zero > $i; sleep 0.1; done", Limits{MaxDiskBytes: 8 << 20}},
	} {
		t.Run(stopReason, func(t *testing.T) {
			t.Parallel()
			tree := t.TempDir()
			result, err := kind.Run(t.Context(), Spec{
				Args: []string{"/bin/sh", "-c", test.script}, Env: []string{"PATH=/usr/bin:/bin"}, Limits: test.limits, Timeout: 2 * time.Minute,
				TreeDir: tree, Mounts: append(ListSystemMounts(), Mount{Source: tree, Access: Writable}), TempDir: t.TempDir(),
			})
			if err != nil || !strings.Contains(result.StopReason, stopReason) || result.ExitCode == 0 {
				t.Errorf("got %q, exit code %d, %v", result.StopReason, result.ExitCode, err)
			}
		})
	}
}

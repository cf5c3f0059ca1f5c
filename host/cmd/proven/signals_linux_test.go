package main

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
)

// daemonProject has a custom runner whose test command is daemon.sh.
var daemonProject = map[string]string{
	"proven.yaml": `runners: {daemon: {run: sh daemon.sh, paths: ["*.sh"]}}`,
	"daemon.sh":   ":\n",
}

// TestSignalledHostLeaksNothing checks that no process or temporary file outlives
// a host that receives SIGINT or SIGKILL during a test run.
func TestSignalledHostLeaksNothing(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			u := newFixture(t, daemonProject)
			// The child starts a new session and ignores every catchable termination signal.
			u.writeFiles(map[string]string{"daemon.sh": `setsid sh -c "trap '' INT TERM HUP; sleep 600"; exit`})
			listProcesses := u.trackProcesses()
			isRunning := func(name string) bool {
				return slices.ContainsFunc(listProcesses(), func(p process) bool { return p.name == name })
			}
			host := u.newCommand("proven review")
			u.requireNoError(host.Start())
			u.waitUntil("the test and the engines to start", func() bool { return isRunning("sleep") && isRunning("proven-engine-hmem") })
			u.requireNoError(host.Process.Signal(signal))
			if err := host.Wait(); signal == syscall.SIGINT && host.ProcessState.ExitCode() != 2 {
				t.Errorf("SIGINT resulted in %v, expected exit code 2", err)
			}
			if signal == syscall.SIGKILL {
				u.waitUntil(fmt.Sprint("the exit of ", listProcesses()), func() bool { return len(listProcesses()) == 0 })
				u.runCommand("proven plan") // the next run deletes stale temporary files
			}
			if processes, files := listProcesses(), u.listTempFiles(); len(processes)+len(files) > 0 {
				t.Errorf("leaked processes %v and temporary files %v", processes, files)
			}
		})
	}
}

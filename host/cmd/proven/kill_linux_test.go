package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// killCount is the number of reviews that TestKillsAtRandomPoints interrupts.
var killCount = flag.Int("kills", 3, "number of reviews that TestKillsAtRandomPoints interrupts")

// TestKillsAtRandomPoints sends SIGKILL to the host, a plugin and a sandboxed command
// in rotation. The change breaks a test, so no review may pass.
func TestKillsAtRandomPoints(t *testing.T) {
	t.Parallel()
	u := newFixture(t, generateGoModule(2))
	u.writeFiles(map[string]string{"base/base.go": "package base\n\nconst Step = 2\n"})
	listProcesses := u.trackProcesses()
	initialChecksums := u.checksumRepository()
	start := time.Now()
	u.runExpectingExitCode(1, "proven review")
	reviewDuration := time.Since(start)
	random := rand.New(rand.NewPCG(1, 2))
	for iteration := range *killCount {
		host := u.newCommand("proven review --fresh")
		u.requireNoError(host.Start())
		time.Sleep(time.Duration(random.Int64N(int64(reviewDuration))))
		candidates := slices.DeleteFunc(listProcesses(), func(p process) bool {
			isHost := p.pid == host.Process.Pid
			isPlugin := strings.HasPrefix(p.name, "proven-engine-")
			return ![]bool{isHost, isPlugin, !isHost && !isPlugin}[iteration%3]
		})
		var target process
		if len(candidates) > 0 {
			target = candidates[random.IntN(len(candidates))]
			_ = syscall.Kill(target.pid, syscall.SIGKILL) // it may have just exited
		}
		if host.Wait() == nil {
			t.Errorf("iteration %d: the review passed after %v was killed", iteration, target)
		}
		u.waitUntil(fmt.Sprint("the exit of ", listProcesses()), func() bool { return len(listProcesses()) == 0 })
	}
	report := u.runExpectingExitCode(1, "proven review --fresh --format json")
	states := report.Get("engines.@values.#.state").Raw
	if states != `["on","on","on","on"]` || report.Get("findings.#").Int() != 1 {
		t.Errorf("after the kills, engine states are %s and findings are %s", states, report.Get("findings.#.title"))
	}
	u.runCommand("proven world rebuild")
	if u.checksumRepository() != initialChecksums {
		t.Error("a review modified the repository")
	}
	if leaked := u.listTempFiles(); len(leaked) > 0 {
		t.Errorf("leaked temporary files: %v", leaked)
	}
}

// checksumRepository returns the checksum of every file in the repository, including .git.
func (u *fixture) checksumRepository() string {
	output, err := u.newCommand("find . -type f -exec cksum {} +").Output()
	u.requireNoError(err)
	return string(output)
}

package harness

import (
	"bufio"
	"encoding/gob"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// These limits cover what fuel does not: time and memory used by uninstrumented code.
const (
	watchdogInterval = 20 * time.Millisecond
	maxCPUTime       = 400 * time.Millisecond
	maxWatchdogTicks = 200
	maxHeapBytes     = 512 << 20
	// A program that exceeds a limit within minLoopBlocks blocks is not looping in instrumented code.
	minLoopBlocks = 1000
)

// ReadyMarker is the line that separates the output of package initialization from the worker's responses.
const ReadyMarker = "\x00proven worker\n"

// isServing is false while the reviewed packages initialize.
var isServing bool

// Main serves requests on the standard streams and then exits. The reviewed code sees os.DevNull in their place.
func Main() {
	in, _ := syscall.Dup(0)
	out, _ := syscall.Dup(1)
	for fd := 0; fd < 2; fd++ {
		// Open returns the lowest unused file descriptor.
		syscall.Close(fd)
		_, _ = syscall.Open(os.DevNull, syscall.O_RDWR, 0)
	}
	os.Stderr = os.Stdout
	debug.SetMaxStack(32 << 20)
	debug.SetGCPercent(400)
	_ = syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: 4 * maxHeapBytes, Max: 4 * maxHeapBytes})
	serveRequests(os.NewFile(uintptr(in), "requests"), os.NewFile(uintptr(out), "outcomes"))
	os.Exit(0)
}

// serveRequests writes one Outcome for each program of each Request, until in ends or a program exceeds a limit.
func serveRequests(in io.Reader, out io.Writer) {
	indexNamedTypes()
	collectCoverage(new(Outcome)) // Discard the coverage of package initialization.
	isServing = true
	_, _ = io.WriteString(out, ReadyMarker)
	requests, outcomes := gob.NewDecoder(bufio.NewReader(in)), gob.NewEncoder(out)
	for {
		var req Request
		if requests.Decode(&req) != nil {
			return
		}
		for _, t := range req.Types {
			typeTable = append(typeTable, defineType(t))
		}
		for len(req.Programs) > 0 {
			completedCount, canContinue := runWithWatchdog(req, outcomes)
			req.Programs = req.Programs[completedCount:]
			if !canContinue {
				return
			}
		}
	}
}

// batch is the state of one goroutine that runs a request's programs.
type batch struct {
	Request
	outcomes *gob.Encoder
	// completedCount counts programs, and runCount includes their repeats. runActive is 1 during a run.
	completedCount, runCount, runActive int32
	currentRun                          atomic.Value
}

// runWithWatchdog runs req's programs until one does not return, and reports that program's outcome on its behalf.
func runWithWatchdog(req Request, outcomes *gob.Encoder) (completedCount int, canContinue bool) {
	b := &batch{Request: req, outcomes: outcomes}
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		b.runPrograms()
	}()
	tick := time.NewTicker(watchdogInterval)
	defer tick.Stop()
	runs, startCPUTime, tickCount := int32(-1), time.Duration(0), 0
	for {
		select {
		case <-finished:
			return int(b.completedCount), int(b.completedCount) == len(b.Programs)
		case <-tick.C:
		}
		latestRunCount := atomic.LoadInt32(&b.runCount)
		tickCount++
		switch {
		case latestRunCount != runs:
			runs, startCPUTime, tickCount = latestRunCount, readCPUTime(), 0
		case allGoroutinesBlocked() && atomic.LoadInt32(&b.runCount) == runs && atomic.LoadInt32(&b.runActive) == 1:
			return b.abandonRun(Deadlocked), true
		case atomic.LoadInt32(&b.runActive) == 0:
		case readCPUTime()-startCPUTime > maxCPUTime+time.Duration(req.Fuel)*50, readHeapSize() > maxHeapBytes, tickCount > maxWatchdogTicks:
			return b.abandonRun(LimitExceeded), false
		}
	}
}

func (b *batch) runPrograms() {
	for _, steps := range b.Programs {
		out := b.runProgram(steps)
		for i := 0; i < b.RepeatCount && !out.Nondeterministic; i++ {
			markNondeterministic(&out, b.runProgram(steps))
		}
		if b.outcomes.Encode(out) != nil {
			return
		}
		atomic.AddInt32(&b.completedCount, 1)
	}
}

func (b *batch) runProgram(steps []Value) Outcome {
	r := newProgramRun(steps, b.ExcludedFields)
	b.currentRun.Store(r)
	atomic.AddInt32(&b.runCount, 1)
	remainingFuel, abortStatus = b.Fuel, Finished
	atomic.StoreInt32(&b.runActive, 1)
	r.executeSteps()
	atomic.StoreInt32(&b.runActive, 0)
	r.outcome.FuelUsed = b.Fuel - remainingFuel
	remainingFuel = 1 << 30 // Goroutines that the program leaked need fuel.
	collectCoverage(&r.outcome)
	return r.outcome
}

func (b *batch) abandonRun(status Status) (completedCount int) {
	r := b.currentRun.Load().(*programRun)
	out := Outcome{Observations: r.outcome.Observations, Step: r.outcome.Step, Status: status}
	if status == LimitExceeded {
		out.MayTerminate = b.Fuel-remainingFuel < minLoopBlocks
	} else {
		receivingCount, _ := countGoroutines("chan receive", "select") // A timer could satisfy a receive.
		out.MayTerminate = receivingCount > 0
	}
	if status == Deadlocked && !r.isInCall {
		out.Status = InvalidInput
	}
	collectCoverage(&out)
	_ = b.outcomes.Encode(out) // On error the next request fails too, which ends the worker.
	return int(atomic.LoadInt32(&b.completedCount)) + 1
}

func markNondeterministic(out *Outcome, repeated Outcome) {
	out.Nondeterministic = out.Status != repeated.Status || out.Step != repeated.Step
	for i := range out.Observations {
		observation := &out.Observations[i]
		observation.Nondeterministic = observation.Nondeterministic || i >= len(repeated.Observations) || *observation != repeated.Observations[i]
	}
}

// allGoroutinesBlocked reports whether every other goroutine is blocked on a lock or a channel. Unlike a timeout, this
// does not depend on the machine's load.
func allGoroutinesBlocked() bool {
	blockedCount, totalCount := countGoroutines("chan ", "select", "sync.", "semacquire")
	return blockedCount == totalCount
}

// countGoroutines returns the number of other goroutines whose state starts with one of statePrefixes, and the total.
func countGoroutines(statePrefixes ...string) (matchCount, totalCount int) {
	buffer := make([]byte, 1<<20)
	stacks := strings.Split(string(buffer[:runtime.Stack(buffer, true)]), "\n\ngoroutine ")[1:]
	for _, stack := range stacks {
		if hasAnyPrefix(stack[strings.IndexByte(stack, '[')+1:], statePrefixes...) {
			matchCount++
		}
	}
	return matchCount, len(stacks)
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}

func readCPUTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func readHeapSize() uint64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

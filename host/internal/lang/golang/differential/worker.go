package differential

import (
	"bufio"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang/golang/differential/harness"
	"github.com/proven/proven/host/internal/lang/golang/differential/program"
	"github.com/proven/proven/host/internal/lang/golang/differential/subject"
	"github.com/proven/proven/host/internal/shell"
)

// worker is one revision of a subject, built as an executable that runs programs. Its process starts on demand, and
// restarts after a program terminates it.
type worker struct {
	workspace *execution.Workspace
	command   execution.Command
	blocks    []subject.Block
	process   *process
}

type process struct {
	requestEncoder *gob.Encoder
	outcomeDecoder *gob.Decoder
	// sentTypeCount is the number of type definitions that the process has received.
	sentTypeCount int
	// waitForExit blocks until the process exits and returns its output. killProcess terminates the process.
	waitForExit func() string
	killProcess func()
}

func (c *comparer) buildWorker(ctx context.Context, s *subject.Subject, revision execution.Revision, source *subject.WorkerSource) (*worker, error) {
	dir, err := c.Workspace.CreateTempDir()
	if err != nil {
		return nil, err
	}
	executable := filepath.Join(dir, "worker")
	_, err = c.runGo(ctx, revision, execution.Command{
		Dir: s.ModuleDir, Overlay: source.Files, CacheDirs: []string{dir},
		Args: []string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", executable, shell.FormatPathArg(s.ModuleDir, source.MainDir)},
	})
	command := execution.Command{Revision: revision, IgnoreSandboxAllow: true, Dir: s.ModuleDir, Args: []string{executable}, ReadPaths: []string{dir}, Env: []string{"GOMAXPROCS=1"}}
	return &worker{workspace: c.Workspace, command: command, blocks: source.Blocks}, err
}

func (w *worker) startProcess(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	stdin, requests := io.Pipe()
	outcomes, stdout := io.Pipe()
	command, exited, crashOutput := w.command, make(chan struct{}), ""
	command.Stdin, command.Stdout = stdin, stdout
	go func() {
		defer close(exited)
		out, err := w.workspace.Run(ctx, command)
		crashOutput = out.Output
		if err != nil {
			crashOutput = err.Error()
		}
		stdin.Close()
		stdout.Close()
	}()
	context.AfterFunc(ctx, func() { outcomes.Close() })
	reader := bufio.NewReader(outcomes)
	w.process = &process{requestEncoder: gob.NewEncoder(requests), outcomeDecoder: gob.NewDecoder(reader), killProcess: cancel}
	w.process.waitForExit = func() string { <-exited; return crashOutput }
	for {
		if line, err := reader.ReadString('\n'); err != nil {
			defer w.stopProcess()
			return fmt.Errorf("the worker for the %s did not start: %s", command.Revision, extractFirstLine(w.process.waitForExit()))
		} else if strings.HasSuffix(line, harness.ReadyMarker) {
			return nil
		}
	}
}

func (w *worker) stopProcess() {
	if w.process != nil {
		w.process.killProcess()
		w.process.waitForExit()
		w.process = nil
	}
}

// runPrograms returns an outcome for each program of req. Once restarts have cost too much, the remaining programs are
// not run and have the status InvalidInput. Once isPastDeadline returns true, they have no outcome.
func (w *worker) runPrograms(ctx context.Context, req harness.Request, isPastDeadline func() bool) ([]harness.Outcome, error) {
	outcomes, types, programs := make([]harness.Outcome, 0, len(req.Programs)), req.Types, req.Programs
	for restartCosts := 0; len(outcomes) < len(programs); {
		if restartCosts >= 2*limitExceededCost {
			outcomes = append(outcomes, harness.Outcome{Status: harness.InvalidInput})
			continue
		} else if w.process == nil {
			if err := w.startProcess(ctx); err != nil {
				return nil, err
			}
		}
		req.Types, req.Programs, w.process.sentTypeCount = types[w.process.sentTypeCount:], programs[len(outcomes):], len(types)
		_ = w.process.requestEncoder.Encode(req) // If the process has exited, the next read reports the cause.
		for w.process != nil && len(outcomes) < len(programs) {
			out := w.readOutcome(programs[len(outcomes)])
			outcomes = append(outcomes, out)
			if w.process == nil {
				restartCosts += computeCost(out)
			}
			if len(outcomes) < len(programs) && isPastDeadline() {
				w.stopProcess()
				return outcomes, ctx.Err()
			}
		}
	}
	return outcomes, ctx.Err()
}

func (w *worker) readOutcome(steps []harness.Value) (out harness.Outcome) {
	if err := w.process.outcomeDecoder.Decode(&out); err != nil {
		// Running out of memory, calling os.Exit or being aborted by the harness does not count as a crash.
		out = harness.Outcome{Status: harness.InvalidInput, Step: len(steps) - 1, Message: processExitedMessage}
		if crash := regexp.MustCompile(`(?m)^(?:panic: (runtime error: .*)|fatal error: (stack overflow|sync: .*))`).FindStringSubmatch(w.process.waitForExit()); crash != nil {
			out.Status, out.Message = harness.ProcessCrashed, crash[1]+crash[2]
		}
		w.stopProcess()
	} else if out.Status == harness.LimitExceeded || out.Status == harness.Deadlocked { // The program may hold a lock.
		w.stopProcess()
	}
	return out
}

// The costs, in executed blocks, of restarting a process and of a program that exceeds a resource limit.
const restartCost, limitExceededCost = 1_000_000, 30_000_000

// processExitedMessage is the message of an InvalidInput outcome whose process exited.
const processExitedMessage = "\x00exited"

func computeCost(out harness.Outcome) int {
	switch {
	case out.Status == harness.LimitExceeded:
		return limitExceededCost
	case out.Status == harness.ProcessCrashed, out.Message == processExitedMessage:
		return limitExceededCost / 3
	case out.Status == harness.Deadlocked:
		return restartCost
	}
	return min(out.FuelUsed+2*out.FormattedBytes, restartCost-1) // Formatting a byte costs about two blocks.
}

// workerPair runs the same programs on the base and the head.
type workerPair struct {
	workers        execution.RevisionPair[*worker]
	encoder        program.Encoder
	excludedFields []string
	// programCount is the number of programs run so far, and totalCost the sum of their costs.
	programCount, totalCost int
}

// trial is a program and its outcome on each revision.
type trial struct {
	program    program.Program
	base, head harness.Outcome
}

func (p *workerPair) runTrials(ctx context.Context, programs []program.Program, fuel, repeatCount int) ([]trial, error) {
	return p.runTrialsUntil(ctx, programs, fuel, repeatCount, func() bool { return false })
}

// runTrialsUntil returns the trials that both revisions finished before isPastDeadline returned true.
func (p *workerPair) runTrialsUntil(ctx context.Context, programs []program.Program, fuel, repeatCount int, isPastDeadline func() bool) ([]trial, error) {
	req := harness.Request{Fuel: fuel, RepeatCount: repeatCount, ExcludedFields: p.excludedFields}
	for _, candidate := range programs {
		req.Programs = append(req.Programs, p.encoder.Encode(candidate))
	}
	req.Types = p.encoder.Types
	outcomes, err := execution.RunOnHeadAndBase(p.workers, func(w *worker) ([]harness.Outcome, error) { return w.runPrograms(ctx, req, isPastDeadline) })
	if err != nil {
		return nil, err
	}
	trials := make([]trial, min(len(outcomes.Base), len(outcomes.Head)))
	for i := range trials {
		trials[i] = trial{programs[i], outcomes.Base[i], outcomes.Head[i]}
		p.totalCost += max(computeCost(outcomes.Base[i]), computeCost(outcomes.Head[i]))
	}
	p.programCount += len(trials)
	return trials, nil
}

// stopWorkers terminates both processes, which discards the global state and goroutines of earlier programs.
func (p *workerPair) stopWorkers() {
	p.workers.Base.stopProcess()
	p.workers.Head.stopProcess()
}

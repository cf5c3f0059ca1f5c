package framework

import (
	"bytes"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/shell"
)

// Progress is what a line of output says about the state of a test run.
type Progress int

// The Progress values. The progress timeout applies only between TestsRunning and TestsIdle; a build
// is bounded only by the command's own timeout.
const (
	NoProgress Progress = iota
	TestsRunning
	TestsIdle
)

var errProgressTimeout = errors.New("no test finished before the timeout")

// RunWithProgressTimeout runs command and passes each line of its standard output to parseLine. If
// timeout expires after a TestsRunning line, it stops the command, whose Termination is then TimedOut.
func RunWithProgressTimeout(ctx context.Context, snapshot *execution.Snapshot, command execution.Command, timeout time.Duration, parseLine func(line string) Progress) (execution.CommandResult, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(time.Hour, func() { cancel(errProgressTimeout) })
	timer.Stop()
	defer timer.Stop()
	writer := &lineWriter{handleLine: func(line string) {
		if progress := parseLine(line); progress == TestsRunning && timeout > 0 {
			timer.Reset(timeout)
		} else if progress == TestsIdle {
			timer.Stop()
		}
	}}
	command.Stdout = writer
	commandResult, err := snapshot.Run(ctx, command)
	if len(writer.partialLine) > 0 {
		parseLine(string(writer.partialLine))
	}
	if err != nil && errors.Is(context.Cause(ctx), errProgressTimeout) {
		commandResult.TimedOut = true
		err = commandResult.ResolveTermination(command.Args[0], execution.KillEvidence{})
	}
	return commandResult, err
}

type lineWriter struct {
	handleLine  func(string)
	partialLine []byte
}

func (l *lineWriter) Write(p []byte) (int, error) {
	for line := range bytes.Lines(p) {
		if l.partialLine = append(l.partialLine, line...); line[len(line)-1] == '\n' {
			l.handleLine(strings.TrimRight(string(l.partialLine), "\r\n"))
			l.partialLine = l.partialLine[:0]
		}
	}
	return len(p), nil
}

var getColorPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\x1b\\[[0-9;]*m") })

// FilterLines returns output without the lines for which isExcluded is true.
func FilterLines(output string, isExcluded func(line string) bool) string {
	return strings.Join(slices.DeleteFunc(strings.SplitAfter(output, "\n"), isExcluded), "")
}

// StripColors removes the ANSI colour codes from output.
func StripColors(output string) string { return getColorPattern().ReplaceAllString(output, "") }

// NewInterruptedResult returns the result of a test or unit that was running when its process ended.
func NewInterruptedResult(id lang.TestID, timedOut bool, timeout time.Duration, output string) lang.TestResult {
	if timedOut {
		return lang.TestResult{TestID: id, State: lang.Failed, TimedOut: true, Elapsed: timeout, Output: "It was stopped after " + timeout.Round(time.Second).String() + " with no progress.\n"}
	}
	return lang.TestResult{TestID: id, State: lang.Failed, Crashed: true, Output: "The process ended while it ran.\n" + output}
}

// FormatCommandWithEnv returns the shell command that runs args in dir with the NAME=VALUE pairs of env.
func FormatCommandWithEnv(dir string, env, args []string) string {
	line := shell.FormatCommand(".", args...)
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		line = name + "=" + shell.Quote(value) + " " + line
	}
	return shell.WrapInDirectory(dir, line)
}

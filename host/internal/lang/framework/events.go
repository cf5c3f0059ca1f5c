package framework

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/pathclass"
)

// ReporterDir is the directory in which a runner overlays its reporter files.
const ReporterDir = ".proven-run"

// eventMarker precedes an event, possibly after a test's own output on the same line.
const eventMarker = "@proven-event "

// reporterEvent is what Proven's reporter prints from inside a test framework. Unlike a report file, events survive a
// process that crashes or hangs. File is absolute, and an event with no Name concerns the file itself.
type reporterEvent struct{ Event, File, Name, Output string }

type eventParser struct {
	root             string
	report           lang.TestReport
	startTimesByTest map[lang.TestID]time.Time
	// isDone is set once the framework has run all of its tests, hasKillEvent if one of its workers
	// was killed, and fatalError if the results would be misleading.
	isDone, hasKillEvent bool
	fatalError           string
	otherOutput          strings.Builder
	// ignoresExitCode is set if only a setting of Proven's makes the framework fail.
	ignoresExitCode bool
}

var statesByEvent = map[string]lang.TestState{"passed": lang.Passed, "skipped": lang.Skipped, "failed": lang.Failed}

func (p *eventParser) parseLine(line string) Progress {
	var e reporterEvent
	if _, text, found := strings.Cut(line, eventMarker); !found || json.Unmarshal([]byte(text), &e) != nil {
		p.otherOutput.WriteString(line + "\n")
		return NoProgress
	}
	id := lang.TestID{Unit: strings.TrimPrefix(strings.TrimPrefix(e.File, p.root), "/"), Name: e.Name}
	switch e.Event {
	case "start":
		p.startTimesByTest[id] = time.Now()
	case "passed", "skipped", "failed":
		test := lang.TestResult{TestID: id, State: statesByEvent[e.Event], Output: StripColors(e.Output)}
		if startTime, hasStarted := p.startTimesByTest[id]; hasStarted {
			test.Elapsed = time.Since(startTime)
		}
		p.report.Tests = append(p.report.Tests, test)
		delete(p.startTimesByTest, id)
	case "load-error":
		p.report.BuildErrors = append(p.report.BuildErrors, lang.BuildError{Unit: id.Unit, Output: StripColors(e.Output)})
		delete(p.startTimesByTest, id)
	case "fatal":
		p.fatalError = e.Output
	case "killed":
		p.hasKillEvent = true
		delete(p.startTimesByTest, id)
	case "ignore-exit-code":
		p.ignoresExitCode = true
	case "done":
		p.isDone = true
	}
	if len(p.startTimesByTest) == 0 {
		return TestsIdle
	}
	return TestsRunning
}

// RunWithReporter runs command, whose reporter prints events, and returns the results of selection.
func RunWithReporter(ctx context.Context, snapshot *execution.Snapshot, selection lang.Selection, command execution.Command) (*lang.TestReport, error) {
	parser := &eventParser{root: snapshot.Root(), startTimesByTest: map[lang.TestID]time.Time{}}
	command.Env = append(command.Env, "NO_COLOR=1")
	commandResult, err := RunWithProgressTimeout(ctx, snapshot, command, selection.Timeout, parser.parseLine)
	if err != nil && commandResult.Termination != execution.Killed {
		return nil, err
	}
	if parser.fatalError != "" {
		return nil, errors.New(parser.fatalError)
	}
	err = commandResult.ResolveTermination(path.Base(command.Args[0]), execution.KillEvidence{HasKillEvent: parser.hasKillEvent})
	report := parser.buildReport(selection, commandResult.Termination, commandResult.Output)
	if err == nil && commandResult.ExitCode != 0 && !parser.ignoresExitCode && isUnexplainedFailure(selection, report) {
		report.Tests = append(report.Tests, lang.TestResult{State: lang.Failed, Output: "The command failed although no test did.\n" + StripColors(parser.otherOutput.String()+commandResult.Output)})
	}
	for i, b := range report.BuildErrors {
		report.BuildErrors[i].Output = prependException(snapshot.RelativizePaths(b.Output))
	}
	return report, err
}

// isUnexplainedFailure reports whether a command that failed ran tests and reported no failure. A global teardown
// can do that, and so can a limit such as minimum coverage, which holds only when selection is the whole project.
func isUnexplainedFailure(selection lang.Selection, report *lang.TestReport) bool {
	return len(selection.Units)+len(selection.ExcludedTests) == 0 && report.IsComplete() && len(report.FailedTests()) == 0 &&
		slices.ContainsFunc(report.Tests, lang.TestResult.IsTopLevel)
}

// prependException copies the last exception of a traceback to the first line of output.
func prependException(output string) string {
	exceptions := regexp.MustCompile(`(?m)^E? *(\w*(?:Error|Exception)\b.*: .*)$`).FindAllStringSubmatch(output, -1)
	if len(exceptions) == 0 || strings.HasPrefix(output, exceptions[len(exceptions)-1][0]) {
		return output
	}
	return exceptions[len(exceptions)-1][1] + "\n" + output
}

func (p *eventParser) buildReport(selection lang.Selection, termination execution.Termination, stderr string) *lang.TestReport {
	report, output := &p.report, StripColors(p.otherOutput.String()+stderr)
	switch {
	case termination == execution.Killed: // a unit-level failure may be caused by the kill alone
		report.Tests = slices.DeleteFunc(report.Tests, func(test lang.TestResult) bool { return test.Name == "" && test.State == lang.Failed })
	case len(p.startTimesByTest) > 0:
		for id := range p.startTimesByTest {
			report.Tests = append(report.Tests, NewInterruptedResult(id, termination == execution.TimedOut, selection.Timeout, StripColors(stderr)))
		}
		report.AbortedUnits = []string{""}
	case !p.isDone && len(report.Tests) == 0:
		report.BuildErrors = []lang.BuildError{{Output: output}}
	case !p.isDone:
		report.Tests, report.AbortedUnits = append(report.Tests, NewInterruptedResult(lang.TestID{}, false, 0, output)), []string{""}
	}
	if len(selection.Units) > 0 {
		// A framework may treat a path as a pattern, and another file's failure proves nothing about this one.
		isUnselected := func(unit string) bool { return unit != "" && !slices.Contains(selection.Units, unit) }
		report.Tests = slices.DeleteFunc(report.Tests, func(test lang.TestResult) bool { return isUnselected(test.Unit) })
		report.BuildErrors = slices.DeleteFunc(report.BuildErrors, func(b lang.BuildError) bool { return !slices.ContainsFunc(selection.Units, newIsWithinFunc(b.Unit)) })
	} else if len(selection.ExcludedUnits) == 0 && len(report.BuildErrors) > 0 && termination != execution.Killed && !slices.ContainsFunc(report.Tests, func(test lang.TestResult) bool { return test.Unit != "" }) {
		report.Tests, report.BuildErrors = nil, []lang.BuildError{{Output: report.BuildErrors[0].Output}} // no test file loads, so nothing was checked
	}
	return report
}

func newIsWithinFunc(dir string) func(string) bool {
	return func(file string) bool { return pathclass.IsWithin(path.Clean(dir), file) }
}

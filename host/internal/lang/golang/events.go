package golang

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/mod/modfile"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/sandbox"
)

// RunTests implements lang.Runner.
func (Runner) RunTests(ctx context.Context, snapshot *execution.Snapshot, selection lang.Selection) (*lang.TestReport, error) {
	if recording := snapshot.Recording(); recording != nil {
		var wg sync.WaitGroup
		defer wg.Wait()
		wg.Go(func() { recording.AddLog(listBuildInputs(ctx, snapshot, selection)) })
	}
	if report, err := runWithCoverage(ctx, snapshot, selection); err != nil || report != nil && len(report.BuildErrors) == 0 {
		return report, err // otherwise coverage instrumentation may have caused the build error
	}
	report, _, err := runGoTest(ctx, snapshot, selection, execution.Command{})
	return report, err
}

// runGoTest runs `go test` on selection, with the extra flags and settings in command.
func runGoTest(ctx context.Context, snapshot *execution.Snapshot, selection lang.Selection, command execution.Command) (*lang.TestReport, execution.CommandResult, error) {
	if snapshot.Recording() != nil {
		command.Args, command.AccessLabel = append([]string{labelFlag}, command.Args...), sandbox.LabelIgnored
	}
	command.Dir, command.Args = selection.Dir, slices.Concat([]string{"test", "-json"}, command.Args, buildTestFlags(selection), buildPackageArgs(selection))
	commandResult, err := runGoWithDownload(ctx, snapshot, command, func(commandResult execution.CommandResult) bool {
		if commandResult.ExitCode == 0 {
			return false
		}
		report, _ := parseTestEvents(commandResult, newUnitResolver(snapshot, selection.Dir))
		return slices.ContainsFunc(report.BuildErrors, func(b lang.BuildError) bool { return ReportsMissingModules(b.Output) })
	})
	if err != nil {
		return nil, commandResult, err
	}
	report, hasKillEvent := parseTestEvents(commandResult, newUnitResolver(snapshot, selection.Dir))
	if err := commandResult.ResolveTermination("go", execution.KillEvidence{HasKillEvent: hasKillEvent}); err != nil {
		return report, commandResult, err
	}
	if commandResult.ExitCode != 0 && len(report.BuildErrors)+len(report.FailedTests()) == 0 {
		return nil, commandResult, fmt.Errorf("go test ended with exit code %d: %.600s", commandResult.ExitCode, commandResult.Output)
	}
	return report, commandResult, nil
}

// newUnitResolver returns a function that maps an import path of the module in dir to its directory.
func newUnitResolver(snapshot *execution.Snapshot, dir string) func(importPath string) string {
	modulePath := modfile.ModulePath(snapshot.ReadFile(path.Join(dir, "go.mod")))
	return func(importPath string) string {
		if importPath == "./..." {
			return ""
		}
		return path.Join(dir, strings.TrimPrefix(importPath, modulePath))
	}
}

// testEvent is one line of `go test -json`.
type testEvent struct {
	Time                                                   time.Time
	Action, Package, Test, Output, ImportPath, FailedBuild string
}

// testRun is the state of one test, or of the whole package if name is empty.
type testRun struct {
	name               string
	state              lang.TestState
	startTime, endTime time.Time
	isPaused           bool
	output             strings.Builder
}

const (
	// killMessage is how the go command reports that a subprocess received SIGKILL.
	killMessage = "signal: killed\n"
	// timeoutKillMessage precedes it when the go command kills a test binary that ignores its timeout.
	timeoutKillMessage = "*** Test killed"
)

// loggedKillPattern matches killMessage at the end of a timestamped line, which the test binary logged itself.
var loggedKillPattern = regexp.MustCompile(`\d\d:\d\d:\d\d\b.*` + killMessage + `$`)

type packageRun struct {
	testRun
	failedBuildPackage string
	tests              []*testRun
	testsByName        map[string]*testRun
	// outputTail is the most recent output. If it ends in killMessage just before the package's FAIL
	// line, the go command wrote it, and hasKillEvent is set.
	outputTail   string
	hasKillEvent bool
}

func (p *packageRun) applyEvent(e testEvent) {
	r := &p.testRun
	if e.Test != "" {
		if r = p.testsByName[e.Test]; r == nil {
			r = &testRun{name: e.Test}
			p.testsByName[e.Test], p.tests = r, append(p.tests, r)
		}
	}
	p.failedBuildPackage = cmp.Or(e.FailedBuild, p.failedBuildPackage)
	switch e.Action {
	case "start", "run", "cont":
		r.startTime, r.isPaused = e.Time, false
	case "pause":
		r.isPaused = true
	case "output":
		p.hasKillEvent = strings.HasPrefix(e.Output, "FAIL\t") && strings.HasSuffix(p.outputTail, killMessage) && !loggedKillPattern.MatchString(p.outputTail)
		p.outputTail = p.outputTail[max(len(p.outputTail)-len(killMessage), 0):] + e.Output
		if !strings.HasPrefix(e.Output, "=== ") {
			r.output.WriteString(e.Output)
		}
	case "pass", "skip", "fail":
		r.state, r.endTime = map[string]lang.TestState{"pass": lang.Passed, "skip": lang.Skipped, "fail": lang.Failed}[e.Action], e.Time
	}
}

// parseTestEvents parses the output of `go test -json`, and reports whether a compiler or a test binary was killed.
func parseTestEvents(commandResult execution.CommandResult, resolveUnit func(string) string) (_ *lang.TestReport, hasKillEvent bool) {
	runs, buildOutputs := map[string]*packageRun{}, map[string]string{}
	for line := range strings.Lines(commandResult.Stdout) {
		var e testEvent
		if json.Unmarshal([]byte(line), &e) != nil {
			// Before Go 1.24, a failed build is a line of plain text.
			if fields := strings.Fields(line); len(fields) == 4 && fields[0] == "FAIL" {
				e = testEvent{Action: "fail", Package: fields[1], FailedBuild: fields[1]}
			}
		}
		if e.Package == "" {
			buildOutputs[e.ImportPath] += e.Output
			continue
		}
		if runs[e.Package] == nil {
			runs[e.Package] = &packageRun{testsByName: map[string]*testRun{}}
		}
		runs[e.Package].applyEvent(e)
	}
	report := &lang.TestReport{}
	for _, name := range slices.Sorted(maps.Keys(runs)) {
		if p := runs[name]; p.failedBuildPackage != "" || strings.HasSuffix(p.output.String(), " failed]\n") {
			report.BuildErrors = append(report.BuildErrors, newBuildError(resolveUnit(name), cmp.Or(buildOutputs[p.failedBuildPackage], commandResult.Output)))
		} else {
			// The go command itself kills a test binary that ignores its timeout.
			p.hasKillEvent = p.hasKillEvent && !strings.Contains(p.findCrashOutput(), timeoutKillMessage)
			p.appendResults(report, resolveUnit(name))
			hasKillEvent = hasKillEvent || p.hasKillEvent
		}
	}
	if len(runs) == 0 && commandResult.ExitCode != 0 {
		report.BuildErrors = []lang.BuildError{newBuildError("", commandResult.Output)}
	}
	buildErrorCount := len(report.BuildErrors)
	report.BuildErrors = slices.DeleteFunc(report.BuildErrors, func(b lang.BuildError) bool { return strings.Contains(b.Output, ": "+killMessage) })
	return report, hasKillEvent || len(report.BuildErrors) < buildErrorCount
}

func newBuildError(unit, output string) lang.BuildError {
	buildError := lang.BuildError{Unit: unit, Output: output, AffectsOnlyTests: true}
	for line := range strings.Lines(output) {
		if file, _, found := strings.Cut(line, ".go:"); found && !strings.HasSuffix(file, "_test") && line[0] != '\t' {
			buildError.AffectsOnlyTests = false
		}
	}
	buildError.AffectsOnlyTests = buildError.AffectsOnlyTests && strings.Contains(output, "_test.go:")
	buildError.HasMissingDependency = ReportsMissingModules(output) || containsAny(output, ".h: No such file", ".h' file not found", "pkg-config", "C compiler",
		"cannot find -l", "requires go >=", "no space left on device")
	return buildError
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

func hasCrashMessage(output string) bool {
	return containsAny("\n"+output, "\npanic: ", "\nfatal error: ")
}

// appendResults adds the package's tests to report. A crash fails the test for which the panic was
// printed, or else every running test. An external kill fails none.
func (p *packageRun) appendResults(report *lang.TestReport, unit string) {
	crashOutput := p.findCrashOutput()
	timedOut := containsAny(crashOutput, "panic: test timed out", timeoutKillMessage)
	hasCrashedTest := slices.ContainsFunc(p.tests, func(r *testRun) bool { return r.state == lang.Failed && hasCrashMessage(r.output.String()) })
	wasAborted, hasFailedTest := p.state != lang.Passed && (hasCrashedTest || timedOut || hasCrashMessage(crashOutput)), false
	for _, r := range p.tests {
		test := lang.TestResult{State: r.state, Output: r.output.String(), Elapsed: r.endTime.Sub(r.startTime)}
		test.Unit, test.Crashed = unit, r.state == lang.Failed && hasCrashMessage(test.Output)
		test.Name, test.Case, _ = strings.Cut(r.name, "/")
		if r.state == lang.Absent {
			wasAborted = p.state != lang.Passed
			if !wasAborted || p.hasKillEvent || r.isPaused || hasCrashedTest && !timedOut {
				continue
			}
			test.State, test.Crashed, test.TimedOut, test.Elapsed = lang.Failed, !timedOut, timedOut, p.endTime.Sub(r.startTime)
			test.Output = cmp.Or(crashOutput, test.Output+r.name+" ended the process\n")
		}
		report.Tests, hasFailedTest = append(report.Tests, test), hasFailedTest || test.State == lang.Failed
	}
	if p.hasKillEvent {
		return
	}
	packageResult := lang.TestResult{Unit: unit, State: lang.Passed, Elapsed: p.endTime.Sub(p.startTime)}
	if p.state != lang.Passed && p.state != lang.Skipped && !hasFailedTest {
		packageResult.State, packageResult.Output, packageResult.Crashed, packageResult.TimedOut = lang.Failed, cmp.Or(crashOutput, p.output.String()), hasCrashMessage(crashOutput) && !timedOut, timedOut
		wasAborted = wasAborted || len(p.tests) == 0
		if timedOut && len(p.tests) > 0 {
			packageResult.Elapsed = 0 // the timeout expired between two tests
		}
	}
	report.Tests = append(report.Tests, packageResult)
	if wasAborted {
		report.AbortedUnits = append(report.AbortedUnits, unit)
	}
}

// findCrashOutput returns the output that holds a panic which belongs to no failed test. It is
// attributed to whichever test printed last, which may not be the cause.
func (p *packageRun) findCrashOutput() string {
	for _, r := range append(slices.Clone(p.tests), &p.testRun) {
		if output := r.output.String(); (r.state == lang.Absent || r.name == "") && (hasCrashMessage(output) || strings.Contains(output, timeoutKillMessage)) {
			return output
		}
	}
	return ""
}

package rust

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/lang/framework"
)

// outputParser parses the output of `cargo test`: JSON during the build, then the test harness's text,
// which is the only format on stable Rust.
type outputParser struct {
	workspace       *cargoWorkspace
	relativizePaths func(string) string

	report lang.TestReport
	// rootFilesByBinary maps the name of a test binary to the root file of its target.
	rootFilesByBinary           map[string]string
	isBuilt, hasKillEvent       bool
	compilerErrors, otherOutput strings.Builder
	testBinary                  *testBinary
}

// testBinary is the state of a test binary that has not yet exited.
type testBinary struct {
	unit                      string
	startTime, lastResultTime time.Time
	tests                     []lang.TestResult
	// runningTest is the test that has started, and capturedTest the one whose captured output follows.
	runningTest, capturedTest     string
	outputs                       map[string][]string
	usesHarness, hasSummary       bool
	isInFailureList, hasKillEvent bool
	otherOutput                   strings.Builder
}

// killMessage ends the line with which cargo reports that a subprocess received SIGKILL.
const killMessage = "` (signal: 9, SIGKILL: kill)"

// isCargoKillLine reports whether line is cargo's message for a killed compiler or test binary.
func isCargoKillLine(line string) bool {
	return strings.HasPrefix(line, "  process didn't exit successfully: `") && strings.HasSuffix(line, killMessage)
}

// isDoctestKillLine reports whether line is rustdoc's message for a killed test. For merged doctests
// it does not name the signal.
func isDoctestKillLine(line string) bool {
	return line == "Test executable failed (signal: 9 (SIGKILL))." || line == "Test executable failed (terminated by signal)."
}

func (o *outputParser) parseLine(line string) framework.Progress {
	if !o.isBuilt {
		o.hasKillEvent = o.hasKillEvent || isCargoKillLine(line)
		o.parseBuildLine(line)
		return framework.NoProgress
	}
	// A binary that exits early leaves its line unterminated, and cargo continues on it.
	if i := max(strings.LastIndex(line, "     Running "), strings.LastIndex(line, "   Doc-tests ")); i > 0 && o.testBinary != nil && !o.testBinary.hasSummary {
		o.testBinary.parseLine(line[:i])
		line = line[i:]
	}
	switch words := strings.Fields(line); {
	case strings.HasPrefix(line, "     Running ") && o.rootFilesByBinary[path.Base(strings.TrimSuffix(line, ")"))] != "":
		o.startBinary(o.rootFilesByBinary[path.Base(strings.TrimSuffix(line, ")"))])
		return framework.TestsIdle
	case strings.HasPrefix(line, "   Doc-tests ") && len(words) == 2:
		o.startBinary(o.workspace.findLibraryDir(words[1]))
		return framework.TestsIdle
	case o.testBinary == nil:
		o.otherOutput.WriteString(line + "\n")
	case strings.HasPrefix(line, "error: ") && strings.Contains(line, "test failed, to rerun pass") && !o.testBinary.usesHarness:
		o.testBinary.tests = append(o.testBinary.tests, lang.TestResult{Unit: o.testBinary.unit, State: lang.Failed, Output: o.testBinary.otherOutput.String()})
	default:
		return o.testBinary.parseLine(line)
	}
	return framework.NoProgress
}

func (w *cargoWorkspace) findLibraryDir(name string) string {
	for _, c := range w.Packages {
		if slices.ContainsFunc(c.Targets, func(t target) bool {
			return strings.ReplaceAll(t.Name, "-", "_") == strings.ReplaceAll(name, "-", "_") && len(t.buildFlags()) == 1
		}) {
			return c.dir()
		}
	}
	return w.Root
}

func (o *outputParser) parseBuildLine(line string) {
	var message struct {
		Reason, Executable string
		Success            bool
		Target             target
		Message            struct{ Level, Rendered string }
	}
	if json.Unmarshal([]byte(line), &message) != nil {
		if !slices.Contains([]string{"Compiling", "Blocking", "Locking", "Adding"}, strings.SplitN(strings.TrimSpace(line), " ", 2)[0]) {
			o.otherOutput.WriteString(line + "\n")
		}
		return
	}
	if o.rootFilesByBinary == nil {
		o.rootFilesByBinary = map[string]string{}
	}
	if message.Message.Level == "error" && !strings.Contains(o.compilerErrors.String(), message.Message.Rendered) {
		o.compilerErrors.WriteString(message.Message.Rendered)
	}
	o.rootFilesByBinary[path.Base(message.Executable)], o.isBuilt = path.Clean(o.relativizePaths(message.Target.SourcePath)), message.Reason == "build-finished" && message.Success
}

func (o *outputParser) startBinary(unit string) {
	o.finishBinary(false, 0)
	o.testBinary = &testBinary{unit: unit, startTime: time.Now(), outputs: map[string][]string{}}
}

func (b *testBinary) parseLine(line string) framework.Progress {
	b.hasKillEvent = b.hasKillEvent || isCargoKillLine(line)
	name, result, isTest := strings.Cut(strings.TrimPrefix(line, "test "), " ... ")
	switch {
	case strings.HasPrefix(line, "test result: "):
		b.hasSummary, b.runningTest, b.capturedTest, b.isInFailureList = true, "", "", false
		b.hasKillEvent = false // the binary survived, so a test printed the kill message
		return framework.TestsIdle
	case line == "failures:":
		b.runningTest, b.capturedTest, b.isInFailureList = "", "", true
	case strings.HasPrefix(line, "---- ") && strings.HasSuffix(line, " stdout ----"):
		b.capturedTest, b.isInFailureList = normalizeTestName(strings.TrimSuffix(line[len("---- "):], "stdout ----")), false
	case b.capturedTest != "":
		b.outputs[b.capturedTest] = append(b.outputs[b.capturedTest], line)
	case b.isInFailureList && strings.HasPrefix(line, "    "):
		b.outputs[normalizeTestName(line)] = append(b.outputs[normalizeTestName(line)], "")
	case strings.HasPrefix(line, "running ") && (strings.HasSuffix(line, " tests") || strings.HasSuffix(line, " test")):
		b.usesHarness, b.hasSummary, b.lastResultTime = true, false, time.Now()
		return framework.TestsRunning
	case isTest && strings.HasPrefix(line, "test "):
		b.addResult(normalizeTestName(name), result)
		return framework.TestsRunning
	default:
		b.otherOutput.WriteString(line + "\n")
	}
	return framework.NoProgress
}

// addResult records a test as passed until the list of failures names it, because uncaptured output
// can appear between its name and its result.
func (b *testBinary) addResult(name, result string) {
	test := lang.TestResult{Unit: b.unit, Name: name, State: lang.Passed, Elapsed: time.Since(b.lastResultTime)}
	b.runningTest = ""
	switch {
	case strings.HasPrefix(result, "ignored"):
		test.State = lang.Skipped
	case result == "FAILED":
		test.State = lang.Failed
	case result != "ok":
		b.runningTest = name
		b.otherOutput.Reset()
		b.otherOutput.WriteString(result + "\n")
	}
	b.tests, b.lastResultTime = append(b.tests, test), time.Now()
}

// normalizeTestName removes a doctest's line number and the "should panic" suffix from name.
func normalizeTestName(name string) string {
	name, _, _ = strings.Cut(name, "(line ")
	return strings.TrimSuffix(strings.TrimSuffix(strings.TrimSpace(name), " - should panic"), " -")
}

func (o *outputParser) finishBinary(timedOut bool, timeout time.Duration) {
	b := o.testBinary
	if b == nil {
		return
	}
	wasAborted := b.usesHarness && !b.hasSummary
	for _, test := range b.tests {
		lines, isListedAsFailed := b.outputs[test.Name]
		if b.hasKillEvent && (test.Name == b.runningTest || test.Name == "") || slices.ContainsFunc(lines, isDoctestKillLine) {
			o.hasKillEvent = true
			continue
		} else if isListedAsFailed && test.State != lang.Skipped {
			test.State, test.Output = lang.Failed, strings.TrimSpace(strings.Join(lines, "\n"))+"\n"
		} else if wasAborted && test.Name == b.runningTest {
			test = framework.NewInterruptedResult(test.TestID, timedOut, timeout, b.otherOutput.String())
		}
		o.report.Tests = append(o.report.Tests, test)
	}
	if b.hasKillEvent {
		o.hasKillEvent = true
		return
	}
	unitResult := lang.TestResult{Unit: b.unit, State: lang.Passed, Elapsed: time.Since(b.startTime)}
	if wasAborted && b.runningTest == "" {
		unitResult = framework.NewInterruptedResult(unitResult.TestID, timedOut, timeout, b.otherOutput.String())
	}
	o.report.Tests = append(o.report.Tests, unitResult)
	if wasAborted {
		o.report.AbortedUnits = []string{""}
	}
}

func (o *outputParser) buildReport(commandResult execution.CommandResult, timeout time.Duration) (*lang.TestReport, error) {
	o.finishBinary(commandResult.Termination == execution.TimedOut, timeout)
	if err := commandResult.ResolveTermination("cargo", execution.KillEvidence{HasKillEvent: o.hasKillEvent}); err != nil {
		return &o.report, err
	}
	if commandResult.ExitCode != 0 && len(o.report.FailedTests()) == 0 {
		if o.testBinary != nil {
			o.otherOutput.WriteString(o.testBinary.otherOutput.String())
		}
		text := cmp.Or(o.compilerErrors.String(), o.otherOutput.String())
		hasEnvironmentError := slices.ContainsFunc([]string{"offline", "pkg-config", "linker `", "requires rustc", "is not installed", "rustup", "cargo: not found", "No space left"},
			func(phrase string) bool { return strings.Contains(text, phrase) })
		o.report.BuildErrors = []lang.BuildError{{Output: text, HasMissingDependency: hasEnvironmentError && (o.compilerErrors.Len() == 0 || strings.Contains(text, "linker `"))}}
	}
	return &o.report, nil
}

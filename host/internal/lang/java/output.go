package java

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/lang/framework"
	"github.com/proven/proven/host/internal/pathclass"
)

// logParser extracts from Maven's log what Surefire's reports omit: build errors, and the class that
// was running when a JVM hung or crashed.
type logParser struct {
	snapshot  *execution.Snapshot
	selection lang.Selection
	// sourcesByName maps a file name, without directory or extension, to the source files that have it.
	sourcesByName  map[string][]string
	runningClasses map[string]bool
	errorLines     strings.Builder
	hasCrashed     bool
}

func newLogParser(snapshot *execution.Snapshot, selection lang.Selection) *logParser {
	p := &logParser{snapshot: snapshot, selection: selection, sourcesByName: map[string][]string{}, runningClasses: map[string]bool{}}
	for _, file := range snapshot.ListFiles(func(file string) bool { return layout.IsSourceFile(file) && pathclass.IsWithin(selection.Dir, file) }) {
		name := strings.TrimSuffix(path.Base(file), path.Ext(file))
		p.sourcesByName[name] = append(p.sourcesByName[name], file)
	}
	return p
}

// findSourceFile returns the file below dir that declares class, or "".
func (p *logParser) findSourceFile(dir, class string) string {
	outerClass, _, _ := strings.Cut(class, "$")
	outerClass = "/" + strings.ReplaceAll(outerClass, ".", "/")
	for _, file := range p.sourcesByName[path.Base(outerClass)] {
		if pathclass.IsWithin(dir, file) && strings.HasSuffix(strings.TrimSuffix(file, path.Ext(file)), outerClass) {
			return file
		}
	}
	return ""
}

func (p *logParser) parseLine(line string) framework.Progress {
	line = framework.StripColors(line)
	lastWord := line[strings.LastIndexByte(line, ' ')+1:]
	switch message := strings.TrimPrefix(line, "[INFO] "); {
	case message == "Running "+lastWord && p.findSourceFile(".", lastWord) != "":
		p.runningClasses[lastWord] = true
	case strings.Contains(line, "Tests run: ") && strings.Contains(line, "Time elapsed"):
		delete(p.runningClasses, lastWord)
		if !strings.Contains(line, " in ") {
			clear(p.runningClasses) // Surefire 2.12 does not repeat the name
		}
	case strings.HasPrefix(line, "[INFO] --- "):
		return framework.TestsIdle
	default:
		if strings.HasPrefix(line, "[ERROR] ") || strings.HasPrefix(line, "[FATAL] ") {
			p.errorLines.WriteString(line + "\n")
			p.hasCrashed = p.hasCrashed || strings.Contains(line, "The forked VM terminated")
		}
		return framework.NoProgress
	}
	if len(p.runningClasses) == 0 {
		return framework.TestsIdle
	}
	return framework.TestsRunning
}

func (p *logParser) buildReport(commandResult execution.CommandResult) (*lang.TestReport, error) {
	report := &lang.TestReport{}
	for _, name := range slices.Sorted(maps.Keys(commandResult.CollectedFiles)) {
		cases, err := framework.ParseJUnit(commandResult.CollectedFiles[name])
		if err != nil && !p.hasCrashed {
			return nil, fmt.Errorf("reading %s: %w", name, err)
		}
		module, _ := layout.FindPackageDir(p.snapshot, path.Dir(name))
		report.Tests = append(report.Tests, p.convertCases(module, strings.TrimSuffix(strings.TrimPrefix(path.Base(name), "TEST-"), ".xml"), cases)...)
	}
	if units := p.selection.Units; len(units) > 0 && !slices.ContainsFunc(units, p.snapshot.HasDirectory) {
		report.Tests = slices.DeleteFunc(report.Tests, func(test lang.TestResult) bool { return !slices.Contains(units, test.Unit) })
	}
	text := cmp.Or(p.errorLines.String(), framework.StripColors(commandResult.CombinedOutput()))
	evidence := execution.KillEvidence{HasKillEvent: p.hasCrashed && strings.Contains(text, "[ERROR] "+killMessage+"\n")}
	if err := commandResult.ResolveTermination("mvn", evidence); err != nil {
		return report, err
	}
	switch timedOut := commandResult.Termination == execution.TimedOut; {
	case timedOut || p.hasCrashed:
		for class := range p.runningClasses {
			report.Tests = append(report.Tests, framework.NewInterruptedResult(lang.TestID{Unit: p.findSourceFile(".", class)}, timedOut, p.selection.Timeout, text))
		}
		report.AbortedUnits = []string{""}
	case commandResult.ExitCode != 0 && strings.Contains(text, "in offline mode"):
		missing := regexp.MustCompile(`the artifact (\S+)|prefix '\w+'`).FindString(text)
		return nil, fmt.Errorf("the local Maven repository lacks %s; run `mvn test` once to download it", cmp.Or(missing, "a dependency"))
	case commandResult.ExitCode != 0:
		text, _, _ = strings.Cut(strings.TrimPrefix(text, "[ERROR] COMPILATION ERROR : \n"), "[ERROR] -> [Help")
		report.BuildErrors = []lang.BuildError{{Output: text, HasMissingDependency: regexp.MustCompile(`invalid target release|release version \d+ not supported|JAVA_HOME|(?m)^java.lang.(StackOverflow|OutOfMemory)Error`).MatchString(text + commandResult.Output)}}
	}
	return report, nil
}

// convertCases names each of cases Class.method, and adds one result for each class, which holds its
// set-up failure or else its total duration.
func (p *logParser) convertCases(module, suiteClass string, cases []framework.JUnitCase) (tests []lang.TestResult) {
	classResults := map[string]lang.TestResult{}
	for _, c := range cases {
		unit := cmp.Or(p.findSourceFile(module, c.ClassName), p.findSourceFile(module, suiteClass), module)
		test := lang.TestResult{Unit: unit, State: c.State, Output: stripLibraryFrames(c.Output), Elapsed: c.Elapsed}
		if c.Name != "" && c.Name != c.ClassName {
			test.Name = c.ClassName[strings.LastIndexByte(c.ClassName, '.')+1:] + "." + c.Name
		}
		tests, classResults[unit] = append(tests, test), lang.TestResult{Unit: unit, State: lang.Passed, Elapsed: classResults[unit].Elapsed + c.Elapsed}
	}
	return slices.AppendSeq(tests, maps.Values(classResults))
}

// stripLibraryFrames removes the frames of the JDK and of the test frameworks from stackTrace.
func stripLibraryFrames(stackTrace string) string {
	libraryPackages := []string{"java.", "jdk.", "sun.", "org.junit.", "org.testng.", "org.apache.maven."}
	return framework.FilterLines(stackTrace, func(line string) bool {
		return slices.ContainsFunc(libraryPackages, func(prefix string) bool { return strings.HasPrefix(line, "\tat "+prefix) })
	})
}

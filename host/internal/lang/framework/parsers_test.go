package framework

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
)

const junitReport = `<testsuites><testsuite><testsuite>
<testcase classname="a" name="café" time="1,200.5"/>
<testcase name="b"><failure message="want 5">` + "\x1b[31mat\x00 b.c:3" + `</failure></testcase>
<testcase name="c"><skipped/></testcase></testsuite></testsuite></testsuites>`

func TestParseJUnitAcceptsEncodingsAndControlCharacters(t *testing.T) {
	expected := []JUnitCase{
		{ClassName: "a", Name: "café", State: lang.Passed, Elapsed: 1200500 * time.Millisecond},
		{Name: "b", State: lang.Failed, Output: "want 5\nat b.c:3\n"},
		{Name: "c", State: lang.Skipped},
	}
	for name, text := range map[string]string{
		"plain":   junitReport,
		"Windows": "\ufeff" + strings.ReplaceAll(junitReport, "\n", "\r\n"),
		"Latin-1": `<?xml version="1.0" encoding="ISO-8859-1"?>` + strings.ReplaceAll(junitReport, "é", "\xe9"),
	} {
		if actual, err := ParseJUnit([]byte(text)); err != nil || !slices.Equal(actual, expected) {
			t.Errorf("%s: got %+v, %v", name, actual, err)
		}
	}
}

func TestParseJUnitRejectsTruncatedReport(t *testing.T) {
	for n := range len(junitReport) {
		if _, err := ParseJUnit([]byte(junitReport[:n])); err == nil {
			t.Errorf("the first %d bytes were read as a report", n)
		}
	}
}

func FuzzJUnit(f *testing.F) {
	f.Add([]byte(junitReport))
	f.Fuzz(func(t *testing.T, text []byte) {
		if cases, _ := ParseJUnit(text); slices.ContainsFunc(cases, func(c JUnitCase) bool { return c.State == lang.Absent }) {
			t.Error("a case has no result")
		}
	})
}

func TestKilledRunReportsOnlyFinishedTests(t *testing.T) {
	parser := &eventParser{root: "/r", startTimesByTest: map[lang.TestID]time.Time{}}
	for _, e := range []string{`"failed","name":"ended"`, `"start","name":"open"`, `"start","name":"hit"`, `"killed","name":"hit"`, `"failed"`} {
		parser.parseLine(eventMarker + `{"file":"/r/a","event":` + e + "}")
	}
	if r := parser.buildReport(lang.Selection{}, execution.Killed, ""); !parser.hasKillEvent || len(r.Tests) != 1 || r.Tests[0].Name != "ended" || len(r.BuildErrors)+len(r.AbortedUnits) > 0 {
		t.Errorf("got %+v", r)
	}
}

// FuzzEvents checks that a run with no "done" event always reports a failure.
func FuzzEvents(f *testing.F) {
	const start, passed = eventMarker + `{"event":"start","file":"/r/a"}` + "\n", eventMarker + `{"event":"passed","file":"/r/a"}` + "\n"
	for _, seed := range []string{"", start, start + "noise " + passed} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, output string) {
		parser := &eventParser{root: "/r", startTimesByTest: map[lang.TestID]time.Time{}}
		for line := range strings.Lines(output) {
			parser.parseLine(line)
		}
		if r := parser.buildReport(lang.Selection{}, execution.Exited, ""); !parser.isDone && !parser.hasKillEvent && len(r.BuildErrors)+len(r.FailedTests()) == 0 {
			t.Errorf("clean: %+v", r)
		}
	})
}

func TestBuildReportForUnfinishedRuns(t *testing.T) {
	const start, passed = `"start","name":"a"`, `"passed","name":"a"`
	for name, test := range map[string]struct {
		events                         []string
		termination                    execution.Termination
		crashes, timeouts, buildErrors int
	}{
		"finished":             {[]string{start, passed, `"done"`}, execution.Exited, 0, 0, 0},
		"exit during a test":   {[]string{start}, execution.Exited, 1, 0, 0},
		"exit between tests":   {[]string{start, passed}, execution.Exited, 1, 0, 0},
		"timeout":              {[]string{start}, execution.TimedOut, 0, 1, 0},
		"no events":            {nil, execution.Exited, 0, 0, 1},
		"file fails to import": {[]string{`"load-error"`, `"done"`}, execution.Exited, 0, 0, 1},
	} {
		parser := &eventParser{root: "/r", startTimesByTest: map[lang.TestID]time.Time{}}
		for _, event := range test.events {
			parser.parseLine(eventMarker + `{"file":"/r/a","event":` + event + "}")
		}
		report := parser.buildReport(lang.Selection{}, test.termination, "")
		failed := report.FailedTests()
		if len(failed) != test.crashes+test.timeouts || len(report.BuildErrors) != test.buildErrors ||
			len(failed) > 0 && (failed[0].Crashed != (test.crashes > 0) || failed[0].TimedOut != (test.timeouts > 0)) {
			t.Errorf("%s: got %+v", name, report)
		}
	}
}

func TestPrependException(t *testing.T) {
	const traceback = "a.py:1: in <module>\nE   SyntaxError: invalid syntax"
	if actual := prependException(traceback); actual != "SyntaxError: invalid syntax\n"+traceback {
		t.Errorf("got %q", actual)
	}
}

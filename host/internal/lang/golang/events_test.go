package golang

import (
	"fmt"
	"testing"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
)

func TestParseTestEventsDetectsOnlyGoCommandKills(t *testing.T) {
	const failedTestEvents = `{"Action":"run","Package":"m","Test":"TestA"}
{"Action":"output","Package":"m","Test":"TestA","Output":"signal: killed\n"}
{"Action":"fail","Package":"m","Test":"TestA"}
{"Action":"run","Package":"m","Test":"TestB"}
`
	const packageFailEvents = `{"Action":"output","Package":"m","Output":"FAIL\tm\t0.1s\n"}` + "\n" + `{"Action":"fail","Package":"m"}`
	formatOutputEvent := func(text string) string {
		return fmt.Sprintf(`{"Action":"output","Package":"m","Test":"TestB","Output":%q}`+"\n", text)
	}
	for _, testCase := range []struct{ name, events, expected string }{
		{"printed", failedTestEvents + formatOutputEvent("ok\n") + `{"Action":"pass","Package":"m","Test":"TestB"}` + "\n" + packageFailEvents, "false [TestA] 0"},
		{"killed", failedTestEvents + formatOutputEvent("signal: killed\n") + packageFailEvents, "true [TestA] 0"},
		{"killed within a line", failedTestEvents + formatOutputEvent("wait...sig") + formatOutputEvent("nal: killed\n") + packageFailEvents, "true [TestA] 0"},
		{"a fatal log line", failedTestEvents + formatOutputEvent("2027/01/08 12:00:00 signal: killed\n") + packageFailEvents, "false [TestA TestB] 0"},
		{"a fatal error", failedTestEvents + formatOutputEvent("12:00:00 helper: signal: killed\n") + packageFailEvents, "false [TestA TestB] 0"},
		{"an unfinished line", failedTestEvents + formatOutputEvent("loading: signal: killed\n") + packageFailEvents, "true [TestA] 0"},
		{"a hang", failedTestEvents + formatOutputEvent("*** Test killed: ran too long (1m).\n") + formatOutputEvent("signal: killed\n") + packageFailEvents, "false [TestA TestB] 0"},
		{"the compiler", `{"ImportPath":"m","Output":"m: /go/compile: signal: killed\n"}` + "\n" + `{"Action":"fail","Package":"m","FailedBuild":"m"}`, "true [] 0"},
	} {
		report, hasKillEvent := parseTestEvents(execution.CommandResult{ExitCode: 1, Stdout: testCase.events}, func(path string) string { return path })
		names := lang.ListDistinctKeys(report.FailedTests(), func(test lang.TestResult) string { return test.Name })
		if actual := fmt.Sprint(hasKillEvent, names, len(report.BuildErrors)); actual != testCase.expected {
			t.Errorf("%s: got %s, expected %s", testCase.name, actual, testCase.expected)
		}
	}
}

// FuzzEvents checks that no preceding lines can hide the event that fails a package.
func FuzzEvents(f *testing.F) {
	f.Add(`{"Action":"run","Package":"m","Test":"TestA"}` + "\n" + `{"Action":"pass","Package":"m","Test":"TestA/case"}`)
	f.Add(`{"Action":"pause","Package":"m","Test":"TestA"}` + "\n" + `{"Action":"output","Package":"m","Output":"panic: test timed out\n"}`)
	f.Add(`{"ImportPath":"m","Output":"a_test.go:1: wrong\n"}` + "\n" + `{"Action":"fail","Package":"m","FailedBuild":"m"}`)
	f.Add("FAIL m [build failed]")
	f.Fuzz(func(t *testing.T, lines string) {
		commandResult := execution.CommandResult{ExitCode: 1, Stdout: lines + "\n" + `{"Action":"fail","Package":"m"}`}
		if report, hasKillEvent := parseTestEvents(commandResult, func(path string) string { return path }); !hasKillEvent && len(report.BuildErrors)+len(report.FailedTests()) == 0 {
			t.Error("a package failed, and the report is clean")
		}
	})
}

func FuzzProfile(f *testing.F) {
	f.Add("mode: set\nm/a.go:3.14,5.2 1 0\nm/a.go:3.14,5.2 1 1\nm/b.go:1.1,2.2 1 1\n")
	f.Fuzz(func(t *testing.T, profile string) {
		for _, b := range parseCoverProfile(profile, map[string]string{"m/a.go": "a.go"}) {
			if b.Path != "a.go" {
				t.Errorf("a block of %q, which was not measured", b.Path)
			}
		}
	})
}

func TestParseCoverProfileMergesBlocks(t *testing.T) {
	const profile = "mode: set\nm/a.go:3.14,5.2 1 1\nm/a.go:7.1,8.2 1 0\nm/a.go:9.1,9.2 0 1\nm/a.go:3.14,5.2 1 0\nm/b.go:1.1,2.2 1 1\nm/a.go:10.1"
	blocks := parseCoverProfile(profile, map[string]string{"m/a.go": "a.go"})
	if actual := fmt.Sprint(blocks); actual != "[{{a.go 3 5} 14 true} {{a.go 7 8} 1 false}]" {
		t.Errorf("got %s", actual)
	}
}

func TestParsePosition(t *testing.T) {
	for text, expected := range map[string]lang.Span{
		"a.go:3:1":   {Path: "a.go", StartLine: 3, EndLine: 3},
		"a:b.go:3:1": {Path: "a:b.go", StartLine: 3, EndLine: 3},
		"a.go":       {Path: "a.go"},
	} {
		if actual := parsePosition(text); actual != expected {
			t.Errorf("parsePosition(%q) = %v, expected %v", text, actual, expected)
		}
	}
}

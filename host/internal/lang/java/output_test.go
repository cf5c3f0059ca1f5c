package java

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git/gittest"
	"github.com/proven/proven/host/internal/lang"
)

func TestBuildReportClassifiesMavenLog(t *testing.T) {
	const (
		running = "[INFO] Running shop.CartTest\n"
		crash   = "[ERROR] The forked VM terminated without properly saying goodbye\n"
		sigkill = "[ERROR] Process Exit Code: 137\n"
	)
	change := gittest.NewChange(t, gittest.Files{"pom.xml": "<project/>"}, gittest.Files{"src/test/java/shop/CartTest.java": "class CartTest {}"})
	head, _ := execution.NewSnapshots(nil, change, nil)
	failure := execution.Outcome{ExitCode: 1}
	junit := map[string][]byte{"target/surefire-reports/TEST-shop.CartTest.xml": []byte(
		`<testsuite><testcase classname="shop.CartTest" name="total"><failure>no</failure></testcase></testsuite>`)}
	for name, test := range map[string]struct {
		log      string
		outcome  execution.Outcome
		expected string
	}{
		"failed test":        {"", execution.Outcome{CollectedFiles: junit}, "failed CartTest.total crashed=false timedOut=false"},
		"crash":              {running + crash, failure, "failed  crashed=true timedOut=false"},
		"timeout":            {running, execution.Outcome{TimedOut: true}, "failed  crashed=false timedOut=true"},
		"kill":               {running + crash + sigkill, failure, "killed"},
		"kill text only":     {sigkill, failure, "build error missingDependency=false"},
		"compile error":      {"[ERROR] COMPILATION ERROR : \n[ERROR] cannot find symbol", failure, "build error missingDependency=false"},
		"outdated JDK":       {"[ERROR] release version 99 not supported", failure, "build error missingDependency=true"},
		"artifact not local": {"[ERROR] Cannot access central in offline mode and the artifact a:b has not been downloaded", failure, "error"},
	} {
		parser := newLogParser(head, lang.Selection{Dir: "."})
		for line := range strings.SplitSeq(test.log, "\n") {
			parser.parseLine(line)
		}
		if actual := summarizeReport(parser.buildReport(execution.CommandResult{Outcome: test.outcome})); actual != test.expected {
			t.Errorf("%s: got %q, expected %q", name, actual, test.expected)
		}
	}
}

func summarizeReport(report *lang.TestReport, err error) (summary string) {
	if errors.Is(err, execution.ErrKilled) {
		return "killed"
	} else if err != nil {
		return "error"
	}
	for _, test := range report.FailedTests() {
		summary += fmt.Sprintf("failed %s crashed=%v timedOut=%v", test.Name, test.Crashed, test.TimedOut)
	}
	for _, buildError := range report.BuildErrors {
		summary += fmt.Sprintf("build error missingDependency=%v", buildError.HasMissingDependency)
	}
	return summary
}

func FuzzOutput(f *testing.F) {
	f.Add("[INFO] Running shop.CartTest\n[ERROR] The forked VM terminated without properly saying goodbye")
	f.Add("[INFO] Running shop.CartTest\n[INFO] Tests run: 1, Time elapsed: 1 s -- in shop.CartTest\n[ERROR] COMPILATION ERROR : ")
	f.Fuzz(func(t *testing.T, log string) {
		p := &logParser{sourcesByName: map[string][]string{"CartTest": {"src/test/java/shop/CartTest.java"}}, runningClasses: map[string]bool{}}
		for line := range strings.SplitSeq(log, "\n") {
			p.parseLine(line)
		}
		if report, err := p.buildReport(execution.CommandResult{ExitCode: 1, Stdout: log}); err == nil && len(report.BuildErrors)+len(report.FailedTests())+len(report.AbortedUnits) == 0 {
			t.Error("Maven failed, and the report is clean")
		}
	})
}

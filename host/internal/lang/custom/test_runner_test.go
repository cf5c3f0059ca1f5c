package custom

import (
	"fmt"
	"testing"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/settings"
)

func TestParseResults(t *testing.T) {
	const (
		passing = `<testsuite><testcase classname="shop" name="price"/></testsuite>`
		failing = `<testsuite><testcase classname="shop" name="price"><failure/></testcase></testsuite>`
	)
	junit := settings.Globs{"out/*.xml"}
	for name, test := range map[string]struct {
		junit    settings.Globs
		report   string
		exitCode int
		expected string
	}{
		"exit code only, success":      {nil, "", 0, "failed [], 0 build errors"},
		"exit code only, failure":      {nil, "", 1, `failed ["shop"], 0 build errors`},
		"failure explains exit code":   {junit, failing, 1, `failed ["shop.price"], 0 build errors`},
		"unexplained exit code":        {junit, passing, 1, `failed [""], 0 build errors`},
		"no report after success":      {junit, "", 0, "error"},
		"no report after failure":      {junit, "", 2, "failed [], 1 build errors"},
		"invalid report after success": {junit, "<html/>", 0, "error"},
	} {
		result := execution.CommandResult{ExitCode: test.exitCode}
		if test.report != "" {
			result.CollectedFiles = map[string][]byte{"out/report.xml": []byte(test.report)}
		}
		actual := "error"
		if report, err := NewTestRunner("shop", settings.Runner{JUnitReportPaths: test.junit}).parseResults(result); err == nil {
			names := lang.ListDistinctKeys(report.FailedTests(), func(test lang.TestResult) string { return test.Name })
			actual = fmt.Sprintf("failed %q, %d build errors", names, len(report.BuildErrors))
		}
		if actual != test.expected {
			t.Errorf("%s: got %s, expected %s", name, actual, test.expected)
		}
	}
}

func TestNegatedPatternsExcludeFiles(t *testing.T) {
	runner := NewTestRunner("ruby", settings.Runner{
		JUnitReportPaths: settings.Globs{"out/*.xml", "!draft.xml"}, Paths: settings.Globs{"*.rb"}, TestPaths: settings.Globs{"web", "!support"},
	})
	if !runner.isReportExcluded("out/draft.xml") || runner.isReportExcluded("out/report.xml") {
		t.Error("expected only out/draft.xml to be excluded from the reports")
	}
	if file := "web/support/page.rb"; runner.IsTestFile(file) || !runner.Info().IsSourceFile(file) {
		t.Errorf("expected %s to be source and not a test", file)
	}
}

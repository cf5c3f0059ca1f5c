package report

import (
	"strings"
	"testing"

	"github.com/proven/proven/host/internal/result"
)

func TestHeadlineSaysWhatThePassRestsOn(t *testing.T) {
	files := []result.File{{Path: "a"}, {Path: "b"}, {Path: "c"}, {Path: "d", Status: "deleted"}}
	for expected, counts := range map[string]result.TestCounts{
		"no test ran, 2 skipped":                                   {Skipped: 2},
		"no test ran, 7 unaffected":                                {NotSelected: 7},
		"1 test passed; 1 of 3 changed files executed, 1 analyzed": {Passed: 1},
		"5 of 6 tests passed (3 reused), 7 unaffected; 1 of 3 changed files executed, 1 analyzed": {Passed: 2, Failed: 1, Reused: 3, NotSelected: 7},
	} {
		r := &result.Result{Status: result.Pass, Tests: counts}
		r.Change.Files = files
		r.SetVerification(map[string]result.VerificationLevel{"a": result.Executed, "b": result.Analyzed, "d": result.Executed})
		if actual := FormatHeadline(r); actual != "no findings; "+expected {
			t.Errorf("the headline of %+v is %q, expected %q", counts, actual, expected)
		}
	}
}

func TestHeadlineDoesNotContradictFindings(t *testing.T) {
	for _, tc := range []struct {
		findingCount     int
		severity, failOn result.Severity
		isSample         bool
		verdict, icon    string
		headline         string
	}{
		{0, "", result.Error, false, "pass", "✅", "no findings"},
		{0, "", result.Never, true, "pass", "✅", "no findings"},
		{1, result.Error, result.Error, true, "fail", "❌", "1 finding"},
		{1, result.Error, result.Never, true, "would fail", "🔴", "1 finding; a sample exits with 0"},
		{1, result.Warning, result.Never, true, "not blocking", "🟡", "1 finding; a sample exits with 0"},
		{2, result.Error, result.Never, false, "not blocking", "🔴", "2 findings, below the --fail-on threshold"},
		{1, result.Warning, result.Error, false, "not blocking", "🟡", "1 finding, below the --fail-on threshold"},
	} {
		r := newExampleResult(tc.findingCount)
		r.IsSample = tc.isSample
		for i := range r.Findings {
			r.Findings[i].Severity = tc.severity
		}
		r.DecideStatus(tc.failOn)
		for format, expected := range map[string]string{
			"text":     strings.ToUpper(tc.verdict) + "  " + tc.headline,
			"markdown": "## " + tc.icon + " Proven: " + tc.verdict + ", " + tc.headline,
			"html":     `<span class="badge">` + tc.verdict + "</span>\n  <h1>" + tc.headline,
		} {
			if actual := renderFormat(format, r); !strings.Contains(actual, expected) {
				t.Errorf("%+v: the %s report lacks %q", tc, format, expected)
			}
		}
	}
}

package result

import (
	"slices"
	"testing"
)

func TestDecideStatus(t *testing.T) {
	warning, notice, incomplete := []Finding{{Severity: Warning}}, CodeTestsFlaky.Noticef("flaky"), CodeTestsNotRun.Incompletef("not run")
	for _, c := range []struct {
		name     string
		stage    StageResult
		failOn   Severity
		expected Status
	}{
		{"notice", StageResult{Diagnostics: []Diagnostic{notice}}, Note, Pass},
		{"incomplete", StageResult{Diagnostics: []Diagnostic{notice, incomplete}}, Never, Incomplete},
		{"below the threshold", StageResult{Findings: warning}, Error, Pass},
		{"finding outranks incomplete", StageResult{Findings: warning, Diagnostics: []Diagnostic{incomplete}}, Warning, Fail},
		{"failure ignores the threshold", StageResult{Failures: []string{"job"}}, Never, Fail},
		{"only findings count", StageResult{Unproven: warning, Observations: warning, Suppressed: warning}, Note, Pass},
	} {
		if actual := c.stage.DecideStatus(c.failOn); actual != c.expected {
			t.Errorf("%s: got %s, expected %s", c.name, actual, c.expected)
		}
	}
}

func TestNoticesAndIncompleteAreDerived(t *testing.T) {
	var r Result
	r.AddDiagnostics(SortDiagnosticsByLevel([]Diagnostic{CodeTestsFlaky.Noticef("a"), CodeTestsNotRun.Incompletef("b"), CodeSample.Noticef("c")})...)
	if !slices.Equal(r.Notices, []string{"b", "a", "c"}) || !slices.Equal(r.Incomplete, []string{"b"}) {
		t.Errorf("notices %q, incomplete %q", r.Notices, r.Incomplete)
	}
}

package lab

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/proven/proven/host/internal/agent"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/review"
	"github.com/proven/proven/host/internal/trace"
	"github.com/proven/proven/sdk"
)

// newWarningRun returns a finished run that passes with one warning, in two steps.
func newWarningRun() sampleRun {
	res := &result.Result{Status: result.Pass, Findings: []result.Finding{{ID: "f1", Path: "a.go", StartLine: 1, Severity: result.Warning, Title: "Off by one"}}}
	res.AddDiagnostics(result.CodeNoReviewer.Noticef("no reviewer"))
	step, _ := json.Marshal(agent.Step{Pass: 2, PromptTokens: 1234})
	events := []trace.Event{
		{ID: "d_plan", Data: json.RawMessage(`{"kind": "full"}`)}, {ID: "d_steps", Text: "2 steps"},
		{Kind: "step", Data: json.RawMessage(step)}, {Kind: trace.KindVerdict, ID: "f1", Text: "proved by a test"},
	}
	run := sampleRun{ID: 1, IsDone: true, SavedTrace: trace.SavedTrace{Result: res, Events: events}}
	run.files = []*git.File{{Path: "a.go", Hunks: []*sdk.Hunk{{OldStart: 1, NewStart: 1, Text: []byte("-a\n+b\n")}}}}
	return run
}

// Templates refer to fields by name, so the compiler cannot check them.
func TestTemplatesRenderEveryPage(t *testing.T) {
	run := newWarningRun()
	summary, snapshot, store := summarizeRun(run), runSnapshot{Runs: []sampleRun{run, run}}, &storeClient{}
	reviews := []reviewRow{{Status: "pass", Outcomes: map[string]int{"proved": 1}, Standards: map[string]float64{"size": 9}}, {Status: "pass"}}
	memories := []memory{{Content: "a note"}}
	sizeTrend := buildTrend(result.Standard{Name: "size", Bound: "max", Limit: 7}, reviews)
	for name, tc := range map[string]struct {
		data     any
		expected []string
	}{
		"samples":   {samplesPage{runSnapshot: snapshot, Form: run, Selected: summary}, []string{"not blocking", "proved by a test", "reviewer/none", `data-head="1"`}},
		"compare":   {comparison{snapshot, []*runSummary{summary, summary}}, []string{"not blocking", "1,234"}},
		"review":    {summary, []string{"not blocking", "Off by one"}},
		"reviews":   {rowPage[reviewRow]{store, reviews}, []string{"not blocking", ">pass<"}},
		"memory":    {memoryPage{rowPage: rowPage[memory]{store, memories}, Action: "forget", Proposals: memories}, []string{"a note", "Undo", "Approve"}},
		"standards": {rowPage[trend]{store, []trend{sizeTrend}}, []string{"size", "missed"}},
	} {
		var page strings.Builder
		err := New(review.Request{}).templates.ExecuteTemplate(&page, name, tc.data)
		for _, text := range tc.expected {
			if err != nil || !strings.Contains(page.String(), text) {
				t.Errorf("the %s page lacks %q: %v", name, text, err)
			}
		}
	}
}

func TestRestoreDiagnosticsFromMessages(t *testing.T) {
	r := &result.Result{Incomplete: []string{"b"}}
	r.Notices = []string{"a", "b"}
	expected := []result.Diagnostic{{Level: result.LevelNotice, Message: "a"}, {Level: result.LevelIncomplete, Message: "b"}}
	for range 2 { // The second call finds diagnostics, and must add none.
		restoreDiagnostics(r)
		if !slices.Equal(r.Diagnostics, expected) {
			t.Fatalf("got %v, expected %v", r.Diagnostics, expected)
		}
	}
}

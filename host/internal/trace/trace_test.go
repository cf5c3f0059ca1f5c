package trace

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/proven/proven/host/internal/result"
)

func TestReadFillsDiagnosticsOfLegacyTrace(t *testing.T) {
	const legacyTrace = `{"time":"2027-01-01T00:00:00Z","stage":"review","kind":"ended","data":` +
		`{"status":"incomplete","notices":["no reviewer","no sandbox"],"incomplete":["no sandbox"]}}` + "\n"
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "legacy.jsonl"), []byte(legacyTrace), 0o600); err != nil {
		t.Fatal(err)
	}
	saved, err := Read(dir, "legacy")
	if err != nil {
		t.Fatal(err)
	}
	expected := []result.Diagnostic{{Level: result.LevelNotice, Message: "no reviewer"}, {Level: result.LevelIncomplete, Message: "no sandbox"}}
	if actual := saved.Result; !slices.Equal(actual.Diagnostics, expected) || len(actual.Notices) != 2 || len(actual.Incomplete) != 1 {
		t.Errorf("Diagnostics = %v, Notices = %q, Incomplete = %q; expected %v and unchanged lists", actual.Diagnostics, actual.Notices, actual.Incomplete, expected)
	}
}

func TestReadPreservesSavedDiagnostics(t *testing.T) {
	expected := &result.Result{Status: result.Pass}
	expected.AddDiagnostics(result.CodeChangeEmpty.Noticef("the change is empty"))
	recorder, dir := New(nil), t.TempDir()
	recorder.AddEvent(Event{Kind: KindEnded, Data: expected})
	if err := recorder.Save(dir, func(content []byte) []byte { return content }); err != nil {
		t.Fatal(err)
	}
	saved, err := Read(dir, recorder.ID)
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(saved.Result.Diagnostics, expected.Diagnostics) {
		t.Errorf("Diagnostics = %v, expected %v", saved.Result.Diagnostics, expected.Diagnostics)
	}
}

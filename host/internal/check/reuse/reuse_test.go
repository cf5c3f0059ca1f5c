package reuse

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/proven/proven/host/internal/cache"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git/gittest"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/lang/langtest"
	"github.com/proven/proven/host/internal/mask"
	"github.com/proven/proven/host/internal/sandbox"
	"github.com/proven/proven/host/internal/settings"
)

// includeRunner runs each file in tests/ as a unit. Each word of a file names a file
// to read, and a unit fails if it reaches a missing file or the word "fail".
type includeRunner struct {
	langtest.Runner
	canSelectUnits bool
	executedUnits  *[]string
}

func (r includeRunner) Info() lang.RunnerInfo {
	return lang.RunnerInfo{ID: "include", CanSelectUnits: r.canSelectUnits}
}

func (r includeRunner) RunTests(_ context.Context, snapshot *execution.Snapshot, selection lang.Selection) (*lang.TestReport, error) {
	report, log := &lang.TestReport{}, sandbox.AccessLog{}
	log.AddAccess(r.chooseLabel(sandbox.LabelIgnored), sandbox.Access{Kind: sandbox.AccessOpen, Name: "tests"})
	for _, unit := range snapshot.ListFiles(func(file string) bool { return path.Dir(file) == "tests" }) {
		if slices.Contains(selection.ExcludedUnits, unit) || len(selection.Units) > 0 && !slices.Contains(selection.Units, unit) {
			continue
		}
		*r.executedUnits = append(*r.executedUnits, unit)
		test, isRead := lang.TestResult{Unit: unit, Name: "test " + unit, State: lang.Passed}, map[string]bool{}
		for queue := []string{unit}; len(queue) > 0; queue = queue[1:] {
			if file := queue[0]; !isRead[file] {
				isRead[file], queue = true, append(queue, strings.Fields(string(snapshot.ReadFile(file)))...)
				log.AddAccess(r.chooseLabel(unit), sandbox.Access{Kind: sandbox.AccessOpen, Name: file})
				if !snapshot.HasPath(file) {
					test.State = lang.Failed
				}
			}
		}
		report.Tests = append(report.Tests, test)
	}
	if recording := snapshot.Recording(); recording != nil {
		recording.AddLog(log)
	}
	return report, nil
}

func (r includeRunner) chooseLabel(label string) string {
	if r.canSelectUnits {
		return label
	}
	return sandbox.LabelShared
}

type fixture struct {
	*testing.T
	store      *Store
	head, base *execution.Snapshot
	runner     includeRunner
}

func newFixture(t *testing.T, canSelectUnits bool) *fixture {
	change := gittest.NewChange(t, gittest.Files{"tests/a": "lib/x", "tests/b": "lib/y", "lib/x": "lib/z", "lib/y": " ", "lib/z": " "}, gittest.Files{"unread": " "})
	workspace := execution.NewWorkspace(change, &settings.Settings{}, "")
	t.Cleanup(workspace.Close)
	f := &fixture{T: t, runner: includeRunner{canSelectUnits: canSelectUnits, executedUnits: new([]string)}}
	f.head, f.base = execution.NewSnapshots(workspace, change, nil)
	masker := mask.New(func(context.Context, []string) ([]string, error) { return []string{"secret-value"}, nil })
	f.store = NewStore(cache.FileCache(t.TempDir()), masker, "repository", func() any { return "environment" })
	return f
}

// runTests runs the whole project through store, and returns the states and the units that were executed.
func (f *fixture) runTests(store *Store, overlay map[string][]byte) (states map[string]lang.TestState, executedUnits []string) {
	*f.runner.executedUnits, states = nil, map[string]lang.TestState{}
	report, err := store.RunTests(f.Context(), Request{Runner: f.runner, Selection: lang.Selection{Dir: "."}, Snapshot: f.head.WithOverlay(overlay), Base: f.base})
	if err != nil {
		f.Fatal(err)
	}
	for _, test := range report.Tests {
		states[test.Unit] = test.State
	}
	return states, *f.runner.executedUnits
}

func TestRecordsNeverChangeAResult(t *testing.T) {
	files := []string{"tests/a", "tests/b", "tests/c", "lib/x", "lib/y", "lib/z", "lib/new"}
	for _, canSelectUnits := range []bool{true, false} {
		f, random, overlay := newFixture(t, canSelectUnits), rand.New(rand.NewPCG(1, 2)), map[string][]byte{}
		fullCount, reducedCount := 0, 0
		for step := range 400 {
			switch file := files[random.IntN(len(files))]; random.IntN(6) {
			case 0:
				overlay[file] = nil
			case 1, 2:
				overlay[file] = []byte(files[3+random.IntN(4)])
			default:
				delete(overlay, file)
			}
			expected, allUnits := f.runTests(nil, overlay)
			actual, executedUnits := f.runTests(f.store, overlay)
			if !maps.Equal(actual, expected) {
				t.Fatalf("step %d with %q: results are %v, expected %v", step, overlay, actual, expected)
			}
			fullCount, reducedCount = fullCount+len(allUnits), reducedCount+len(executedUnits)
		}
		if reducedCount >= fullCount {
			t.Errorf("canSelectUnits=%t: records saved none of %d runs", canSelectUnits, fullCount)
		}
	}
}

func TestOnlyUnitsWithChangedInputsRun(t *testing.T) {
	f := newFixture(t, true)
	for _, step := range []struct{ file, content, expectedUnits string }{
		{"unread", "cold", "[tests/a tests/b]"},
		{"unread", "warm", "[]"},
		{"lib/z", "  ", "[tests/a]"},
		{"lib/z", " ", "[]"}, // an older record is valid again
		{"lib/y", "fail", "[tests/b]"},
		{"lib/y", "fail", "[tests/b]"}, // a failure is never reused
		{"tests/secret-value", " ", "[tests/secret-value]"},
		{"tests/secret-value", " ", "[tests/secret-value]"}, // a name with a secret is never stored
	} {
		if _, units := f.runTests(f.store, map[string][]byte{step.file: []byte(step.content)}); fmt.Sprint(units) != step.expectedUnits {
			t.Errorf("%+v: executed %v", step, units)
		}
	}
	f.store.ForceRefresh = true
	if _, units := f.runTests(f.store, nil); len(units) != 2 {
		t.Errorf("a forced refresh executed %v", units)
	}
}

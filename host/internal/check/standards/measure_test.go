package standards

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/host/internal/statedir"
)

// measureTable runs the checks of table without a sandbox.
func measureTable(t *testing.T, table *Table, options Options) result.StageResult {
	t.Helper()
	options.Workspace = execution.NewWorkspace(table.change, &settings.Settings{Policy: *table.policy}, statedir.Dir(t.TempDir()))
	defer options.Workspace.Close()
	stageResult, err := table.MeasureChecks(t.Context(), options)
	requireNoError(t, err)
	return stageResult
}

// formatOutcomes returns the state, value and replay status of each check in table.
func formatOutcomes(table *Table) string {
	var outcomes []string
	for _, c := range table.checks {
		outcome := c.name + " " + c.state
		if c.value != nil {
			outcome += fmt.Sprint(" ", *c.value)
		}
		if c.run.ReplayedFrom != "" {
			outcome += " replayed"
		}
		outcomes = append(outcomes, outcome)
	}
	return strings.Join(outcomes, ", ")
}

func TestMeasureReplaysOnlyWhenInputsAndScriptsAreUnchanged(t *testing.T) {
	const setupScript = `mkdir src; touch src/a src/b
echo 'echo PROVEN_METRIC cover $(ls src | wc -l)' >measure.sh
set_cover 'max: 3, inputs: [src]'`
	for _, c := range []struct {
		name, scriptBefore, scriptAfter string
		mode                            Mode
		expected                        string
	}{
		{name: "other file changed", scriptAfter: "touch a.md; commit Docs; touch b.md", expected: "cover met 2 replayed"},
		{name: "tighter limit", scriptAfter: "set_cover 'max: 1, inputs: [src]'", expected: "cover missed 2 replayed"},
		{name: "measure all", mode: ModeMeasureAll, expected: "cover met 2"},
		{name: "pin on the same commit", mode: ModePin, expected: "cover met 2 replayed"},
		{name: "pin on a later commit", scriptAfter: "commit Later", mode: ModePin, expected: "cover met 2"},
		{name: "uncommitted input", scriptAfter: "touch src/c", expected: "cover met 3"},
		{name: "input renamed away", scriptAfter: "git mv src/b b", expected: "cover met 1"},
		{name: "symlink added", scriptAfter: "ln -s src link", expected: "cover met 2"},
		{name: "trunk script changed", expected: "cover missed 7",
			scriptAfter: "git checkout -q main; echo 'echo PROVEN_METRIC cover 7' >measure.sh; commit Script; git checkout -q work"},
		{name: "measured on a dirty tree", scriptBefore: "touch a.md", scriptAfter: "commit Docs", expected: "cover met 2"},
		{name: "measured on another branch", scriptBefore: "commit Work", scriptAfter: "git checkout -q -b sibling main", expected: "cover met 2"},
		{name: "no inputs", scriptBefore: "git checkout -q main; set_cover 'max: 3'; commit Policy", expected: "cover met 2"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			dir, stateDir := createRepo(t, setupScript), statedir.Dir(t.TempDir())
			runShell(t, dir, c.scriptBefore)
			table := loadTestTable(t, dir, git.Options{})
			measureTable(t, table, Options{StateDir: stateDir})
			if diagnostics := table.SaveMeasurements(stateDir); diagnostics != nil {
				t.Fatal(diagnostics)
			}

			runShell(t, dir, c.scriptAfter)
			table = loadTestTable(t, dir, git.Options{})
			measureTable(t, table, Options{Mode: c.mode, StateDir: stateDir})
			if actual := formatOutcomes(table); actual != c.expected {
				t.Errorf("outcomes = %q, expected %q", actual, c.expected)
			}
		})
	}
}

func TestMeasureIgnoresScriptsOfNamedTrunk(t *testing.T) {
	dir := createRepo(t, "set_cover 'min: 80'; echo 'echo PROVEN_METRIC cover 75' >measure.sh")
	runShell(t, dir, `git checkout -q -b loose
echo 'standards: {cover: {run: echo PROVEN_METRIC cover 99, min: 80}}' >proven.yaml
echo 'echo PROVEN_METRIC cover 99' >measure.sh
commit Inflate; git checkout -q -b stacked; commit Work`)
	table := loadTestTable(t, dir, git.Options{Trunk: "loose"})
	measureTable(t, table, Options{})
	if actual, expected := formatOutcomes(table), "cover missed 75"; actual != expected {
		t.Errorf("outcomes = %q, expected %q", actual, expected)
	}
}

func TestMeasureRunsTrunkScriptsMissingFromStaleBranch(t *testing.T) {
	dir := createRepo(t, "")
	runShell(t, dir, `git checkout -q main
echo 'standards: {size: {run: ./measure, max: 1}}' >proven.yaml
printf '#!/bin/sh\necho PROVEN_METRIC size $(sh indirect.sh)\n' >measure; chmod +x measure
echo 'echo 1' >indirect.sh
commit Standard; git checkout -q work`)
	table := loadTestTable(t, dir, git.Options{})
	measureTable(t, table, Options{})
	if actual, expected := formatOutcomes(table), "size met 1"; actual != expected {
		t.Errorf("outcomes = %q, expected %q", actual, expected)
	}
}

func TestMeasureFailsWhenScriptSubmoduleMoved(t *testing.T) {
	dir := createRepo(t, `echo 'standards: {size: {run: sh tools/size.sh, max: 5}}' >proven.yaml
mkdir tools; git update-index --add --cacheinfo 160000,`+strings.Repeat("1", 40)+",tools")
	runShell(t, dir, "git update-index --cacheinfo 160000,"+strings.Repeat("2", 40)+",tools; commit Move")
	table := loadTestTable(t, dir, git.Options{})
	failures := measureTable(t, table, Options{}).Failures
	if actual := formatOutcomes(table); actual != "size unmeasured" || len(failures) != 1 || !strings.Contains(failures[0], "submodule tools") {
		t.Errorf("outcomes = %q, failures = %q; expected one failure that names the submodule", actual, failures)
	}
}

// fakeInstaller installs a dependency by creating the file markerPath, unless err is set.
type fakeInstaller struct {
	markerPath string
	err        error
}

func (fakeInstaller) ReportsMissingDependencies(output string) bool {
	return strings.Contains(output, "missing dependency")
}

func (f fakeInstaller) InstallDependencies(context.Context, *execution.Snapshot) error {
	if f.err != nil {
		return f.err
	}
	return os.WriteFile(f.markerPath, nil, 0o600)
}

func TestMeasureInstallsMissingDependencies(t *testing.T) {
	for expected, installErr := range map[string]error{"build passed": nil, "build not-run": errors.New("registry unavailable")} {
		installer := fakeInstaller{filepath.Join(t.TempDir(), "installed"), installErr}
		dir := createRepo(t, fmt.Sprintf(`echo 'jobs: {build: "test -f %s || { echo missing dependency; exit 1; }"}' >proven.yaml`, installer.markerPath))
		table := loadTestTable(t, dir, git.Options{})
		stageResult := measureTable(t, table, Options{Languages: []lang.Language{{ID: "no installer"}, {ID: "fake", Installer: installer}}})
		if actual := formatOutcomes(table); actual != expected {
			t.Errorf("outcomes = %q, expected %q", actual, expected)
		}
		if slices.ContainsFunc(stageResult.Diagnostics, result.Diagnostic.IsIncomplete) != (installErr != nil) {
			t.Errorf("Diagnostics = %v after the install error %v", stageResult.Diagnostics, installErr)
		}
	}
}

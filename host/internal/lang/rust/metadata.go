package rust

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/lang/framework"
)

// cargoWorkspace is the output of `cargo metadata`, with paths relative to the repository's root.
type cargoWorkspace struct {
	Root     string `json:"workspace_root"`
	Packages []crate
}

type crate struct {
	Name         string
	ManifestPath string `json:"manifest_path"`
	Targets      []target
	Dependencies []struct{ Path string }
}

type target struct {
	Name       string
	Kind       []string
	SourcePath string `json:"src_path"`
}

func (c crate) dir() string { return path.Dir(c.ManifestPath) }

// buildFlags returns the cargo flags that select the target.
func (t target) buildFlags() []string {
	if kind := t.Kind[0]; slices.Contains([]string{"bin", "test", "example", "bench"}, kind) {
		return []string{"--" + kind, t.Name}
	}
	return []string{"--lib"}
}

// loadWorkspace returns the workspace of the package in dir, or nil if cargo cannot load it; the build
// then reports the cause on both revisions.
func (r *Runner) loadWorkspace(ctx context.Context, snapshot *execution.Snapshot, dir string) (*cargoWorkspace, error) {
	commandResult, err := snapshot.Run(ctx, execution.Command{Dir: dir, Args: []string{"cargo", "metadata", "--offline", "--no-deps", "--format-version=1"}})
	if err != nil || commandResult.ExitCode != 0 {
		return nil, err
	}
	w, text := &cargoWorkspace{}, strings.ReplaceAll(snapshot.RelativizePaths(commandResult.Stdout), `"`+snapshot.Root()+`"`, `"."`)
	if err := json.Unmarshal([]byte(text), w); err != nil {
		return nil, fmt.Errorf("parsing the output of cargo metadata: %w", err)
	}
	for _, c := range w.Packages {
		r.crates.Store(c.dir(), c)
	}
	return w, nil
}

// SelectTests implements lang.Runner.
func (r *Runner) SelectTests(ctx context.Context, snapshot *execution.Snapshot, scope lang.Scope) (plan lang.TestPlan, err error) {
	changedByPackage := layout.GroupChangesByPackage(ctx, snapshot, scope)
	if len(changedByPackage) == 0 && !scope.MayAffectAnyUnit() {
		return plan, nil
	}
	dependencyGraph, affectedDirs := layout.BuildDependencyGraph(snapshot), []string{}
	for dir, files := range changedByPackage {
		affectedDirs, plan.HandledPaths = append(affectedDirs, layout.ListAffectedPackages(dependencyGraph, dir, files)...), append(plan.HandledPaths, files...)
	}
	// The manifests locate the workspaces; cargo supplies their members and dependencies.
	for slices.Sort(affectedDirs); len(affectedDirs) > 0; {
		dir := affectedDirs[0]
		workspace, err := r.loadWorkspace(ctx, snapshot, dir)
		if err != nil {
			return plan, err
		} else if workspace == nil && changedByPackage[dir] != nil {
			plan.Selections = append(plan.Selections, lang.Selection{Dir: dir})
		} else if workspace != nil {
			if selection := workspace.selectAffectedCrates(changedByPackage); len(selection.Units) > 0 {
				plan.Selections = append(plan.Selections, selection)
			}
		}
		affectedDirs = slices.DeleteFunc(affectedDirs, func(other string) bool { return other == dir || workspace != nil && workspace.containsPackage(other) })
	}
	if scope.MayAffectAnyUnit() {
		plan.OtherSelections = r.selectOtherCrates(ctx, snapshot, plan.Selections)
	}
	return plan, nil
}

// selectOtherCrates returns, by workspace, the crates that are in none of selections.
func (r *Runner) selectOtherCrates(ctx context.Context, snapshot *execution.Snapshot, selections []lang.Selection) (others []lang.Selection) {
	for dirs := layout.ListPackageDirs(snapshot); len(dirs) > 0; {
		dir := dirs[0]
		workspace, _ := r.loadWorkspace(ctx, snapshot, dir) // running the selection reports the error
		dirs = slices.DeleteFunc(dirs, func(other string) bool { return other == dir || workspace != nil && workspace.containsPackage(other) })
		if workspace == nil {
			if !slices.ContainsFunc(selections, func(s lang.Selection) bool { return s.Dir == dir }) {
				others = append(others, lang.Selection{Dir: dir})
			}
			continue
		}
		selection := lang.Selection{Dir: workspace.Root}
		for _, c := range workspace.Packages {
			if !slices.ContainsFunc(selections, func(s lang.Selection) bool { return slices.Contains(s.Units, c.dir()) }) {
				selection.Units = append(selection.Units, c.dir())
			}
		}
		if len(selection.Units) > 0 {
			others = append(others, selection)
		}
	}
	return others
}

func (w *cargoWorkspace) containsPackage(dir string) bool {
	return dir == w.Root || slices.ContainsFunc(w.Packages, func(c crate) bool { return c.dir() == dir })
}

func (w *cargoWorkspace) selectAffectedCrates(changedByPackage map[string][]string) lang.Selection {
	selection, dependents, start := lang.Selection{Dir: w.Root}, map[string][]string{}, []string{}
	for dir := range changedByPackage {
		start = append(start, dir)
	}
	// A root file that belongs to no package, such as the lock file, affects every member.
	affectsAllCrates := slices.ContainsFunc(changedByPackage[w.Root], layout.IsConfigFile) ||
		changedByPackage[w.Root] != nil && !slices.ContainsFunc(w.Packages, func(c crate) bool { return c.dir() == w.Root })
	for _, c := range w.Packages {
		for _, d := range c.Dependencies {
			dependents[d.Path] = append(dependents[d.Path], c.dir())
		}
	}
	affectedDirs := framework.ListReachableNodes(dependents, start...)
	for _, c := range w.Packages {
		if affectsAllCrates || slices.Contains(affectedDirs, c.dir()) {
			selection.Units, selection.ChangedPaths = append(selection.Units, c.dir()), append(selection.ChangedPaths, changedByPackage[c.dir()]...)
		}
	}
	return selection
}

package golang

import (
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/pathclass"
	"github.com/proven/proven/host/internal/shell"
)

// module is one Go module in the repository.
type module struct {
	dir, path string
	// localDependencies lists the directories of the repository from which it imports code.
	localDependencies []string
	// isFullyAffected is set if the change can affect every package, and hasListError if `go list` fails.
	isFullyAffected, hasListError bool
	// changedFiles holds the changed paths that belong to the module.
	changedFiles []string
	packages     []*listedPackage
}

// isIgnoredDir reports whether the go command's package patterns skip dir.
func isIgnoredDir(dir string) bool {
	return slices.ContainsFunc(strings.Split(dir, "/"), func(name string) bool {
		return name == "testdata" || name == "vendor" || name != "." && strings.IndexAny(name, "._") == 0
	})
}

// readModules returns the repository's modules, innermost first. It omits those in testdata or vendor,
// which are fixtures or copies.
func readModules(snapshot *execution.Snapshot) (modules []*module) {
	for _, file := range snapshot.ListFiles(func(file string) bool { return path.Base(file) == "go.mod" }) {
		dir := path.Dir(file)
		if pathclass.HasDirectory(file, "testdata", "vendor") {
			continue
		}
		m := &module{dir: dir, path: modfile.ModulePath(snapshot.ReadFile(file))}
		if parsed, err := modfile.Parse(file, snapshot.ReadFile(file), nil); err == nil {
			m.localDependencies = listLocalReplacements(dir, parsed.Replace)
		}
		if _, members := findWorkspace(snapshot, dir); slices.Contains(members, dir) {
			m.localDependencies = append(m.localDependencies, members...)
		}
		modules = append(modules, m)
	}
	slices.SortStableFunc(modules, func(a, b *module) int { return len(path.Join(b.dir, "x")) - len(path.Join(a.dir, "x")) })
	return modules
}

func listLocalReplacements(dir string, replacements []*modfile.Replace) (dirs []string) {
	for _, r := range replacements {
		if r.New.Version == "" {
			dirs = append(dirs, path.Join(dir, r.New.Path))
		}
	}
	return dirs
}

// findWorkspace returns the directory of the go.work at or above dir, and the directories that it
// lists. If go.work does not parse, dir counts as a member, so that the go command reports the error.
func findWorkspace(snapshot *execution.Snapshot, dir string) (root string, members []string) {
	// Commands also see a go.work that git ignores.
	for _, file := range snapshot.ListDependencyPaths() {
		if path.Base(file) == "go.work" && !snapshot.HasPath(file) {
			content, _ := os.ReadFile(path.Join(snapshot.Root(), file))
			snapshot = snapshot.WithOverlay(map[string][]byte{file: content})
		}
	}
	root, found := snapshot.FindAncestorDir(dir, "go.work")
	if !found {
		return "", nil
	}
	work, err := modfile.ParseWork("go.work", snapshot.ReadFile(path.Join(root, "go.work")), nil)
	if err != nil {
		return root, []string{dir}
	}
	for _, use := range work.Use {
		members = append(members, path.Join(root, use.Path))
	}
	return root, append(members, listLocalReplacements(root, work.Replace)...)
}

// buildModuleEnv returns GOWORK=off if go.work omits the module in dir, which could not be built otherwise.
func buildModuleEnv(snapshot *execution.Snapshot, dir string) []string {
	if root, members := findWorkspace(snapshot, dir); root != "" && !slices.Contains(members, dir) {
		return []string{"GOWORK=off"}
	}
	return nil
}

// assignChangedFiles adds each of paths to its module, and marks the modules whose requirements change.
func assignChangedFiles(modules []*module, paths []string) {
	for _, file := range paths {
		dir, name := path.Dir(file), path.Base(file)
		ownerIndex := slices.IndexFunc(modules, func(m *module) bool { return pathclass.IsWithin(m.dir, file) })
		if ownerIndex >= 0 {
			m := modules[ownerIndex]
			m.changedFiles = append(m.changedFiles, file)
			// Adding or deleting a go.mod also moves packages between modules.
			m.isFullyAffected = m.isFullyAffected || name == "go.mod" && !isIgnoredDir(shell.FormatPathArg(m.dir, dir)) || name == "go.sum" && dir == m.dir ||
				pathclass.IsWithin(path.Join(m.dir, "vendor"), file)
		}
		for _, m := range modules {
			affectsWorkspace := (name == "go.work" || name == "go.work.sum") && pathclass.IsWithin(dir, m.dir)
			m.isFullyAffected = m.isFullyAffected || affectsWorkspace || name == "go.mod" && slices.Contains(m.localDependencies, dir)
		}
	}
}

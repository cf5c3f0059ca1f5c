package golang

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/lang/framework"
	"github.com/proven/proven/host/internal/pathclass"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/shell"
)

// listedPackage is a package as `go list` describes it.
type listedPackage struct {
	Dir, ImportPath, Name                                string
	Imports, TestImports, XTestImports                   []string
	EmbedPatterns, TestEmbedPatterns, XTestEmbedPatterns []string
	IgnoredGoFiles, IgnoredOtherFiles                    []string

	// isChanged is set if the change touches the package itself, and isSelected if it can affect its tests.
	isChanged, isSelected bool
}

const listFieldsFlag = "-json=Dir,ImportPath,Name,Imports,TestImports,XTestImports,EmbedPatterns,TestEmbedPatterns,XTestEmbedPatterns,IgnoredGoFiles,IgnoredOtherFiles,Error"

// maxBatchSize is the number of packages in one of TestPlan.OtherSelections. Records are
// stored after each, so a repository that is too large for one review's timeout still gains some.
const maxBatchSize = 64

// importGraph finds the packages that the changed paths can affect.
type importGraph struct {
	snapshot      *execution.Snapshot
	scope         lang.Scope
	modules       []*module
	packagesByDir map[string]*listedPackage
	// affectedImports holds the import paths whose compiled code can differ.
	affectedImports map[string]bool
	// excludedFiles lists the changed source files that no build on this platform includes.
	excludedFiles []string
	plan          lang.TestPlan
}

// SelectTests implements lang.Runner.
func (Runner) SelectTests(ctx context.Context, snapshot *execution.Snapshot, scope lang.Scope) (lang.TestPlan, error) {
	if !scope.MayAffectAnyUnit() && !mayBeEmbedded(ctx, snapshot, scope.Paths) {
		return lang.TestPlan{}, nil
	}
	g := &importGraph{snapshot: snapshot, scope: scope, modules: readModules(snapshot), packagesByDir: map[string]*listedPackage{}, affectedImports: map[string]bool{}}
	assignChangedFiles(g.modules, scope.Paths)
	if err := g.listModules(ctx); err != nil {
		return lang.TestPlan{}, err
	}
	for _, m := range g.modules {
		for _, file := range m.changedFiles {
			g.markChangedFile(m, file)
		}
	}
	g.propagateToImporters()
	for _, m := range g.modules {
		g.warmBuildCache(ctx, m)
	}
	return g.buildPlan(), nil
}

func isSourceOrManifest(file string) bool {
	return isGoFile(file) && !isIgnoredDir(path.Dir(file)) || slices.Contains([]string{"go.mod", "go.sum", "go.work", "go.work.sum"}, path.Base(file))
}

// listModules loads the packages of every module.
func (g *importGraph) listModules(ctx context.Context) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, m := range g.modules {
		group.Go(func() error { return g.listModule(ctx, m) })
	}
	err := group.Wait()
	for _, m := range g.modules {
		for _, p := range m.packages {
			g.packagesByDir[p.Dir] = p
		}
	}
	return err
}

func (g *importGraph) listModule(ctx context.Context, m *module) error {
	commandResult, err := RunGo(ctx, g.snapshot, execution.Command{Mode: execution.ModeCompile, Dir: m.dir, Args: []string{"list", "-e", listFieldsFlag, "./..."}})
	if err != nil && (m.isFullyAffected || len(m.changedFiles) > 0) {
		return err
	} else if err != nil || commandResult.ExitCode != 0 {
		// The test run reports the cause on both revisions.
		m.hasListError, m.isFullyAffected = true, m.isFullyAffected || len(m.changedFiles) > 0
		return nil
	}
	for decoder := json.NewDecoder(strings.NewReader(commandResult.Stdout)); decoder.More(); {
		p := &listedPackage{}
		if err := decoder.Decode(p); err != nil {
			return fmt.Errorf("parsing the output of go list: %w", err)
		}
		// In a workspace, the pattern also matches the packages of inner modules.
		p.Dir = path.Dir(g.snapshot.RelativizePaths(p.Dir + "/x"))
		if owner, _ := g.snapshot.FindAncestorDir(p.Dir, "go.mod"); owner == m.dir && !path.IsAbs(p.Dir) {
			m.packages = append(m.packages, p)
		}
	}
	return nil
}

// markChangedFile marks the packages that contain or embed file, or enclose it as data.
func (g *importGraph) markChangedFile(m *module, file string) {
	dir, name := path.Dir(file), path.Base(file)
	dirPackage := g.packagesByDir[dir]
	if isSourceOrManifest(file) || isGoFile(file) || dirPackage != nil && isNativeSource(name) {
		g.plan.HandledPaths = append(g.plan.HandledPaths, file)
	}
	switch {
	case m.hasListError:
	case dirPackage != nil && (slices.Contains(dirPackage.IgnoredGoFiles, name) || slices.Contains(dirPackage.IgnoredOtherFiles, name)):
		g.excludedFiles = append(g.excludedFiles, file)
		fallthrough // the base may have built it
	case dirPackage != nil && (isGoFile(name) || isNativeSource(name)):
		dirPackage.isChanged, dirPackage.isSelected = true, true
		g.affectedImports[dirPackage.ImportPath] = g.affectedImports[dirPackage.ImportPath] || !Runner{}.IsTestFile(name)
	case isGoFile(name):
		// The package was deleted, or no pattern matches it; others may still import it.
		g.affectedImports[path.Join(m.path, shell.FormatPathArg(m.dir, dir))] = true
		if g.snapshot.HasPath(file) && !pathclass.HasDirectory(file, "testdata", "vendor") {
			g.excludedFiles = append(g.excludedFiles, file)
		}
	}
	g.markAncestorPackages(m, file, dirPackage == nil || !isGoFile(name))
}

// isNativeSource reports whether the go command passes a file called name to a native compiler or the linker.
func isNativeSource(name string) bool {
	return slices.Contains(strings.Split(nativeExtensions, ","), strings.TrimPrefix(path.Ext(name), "."))
}

// markAncestorPackages marks each package that embeds file and, if isData is set, the nearest package
// above it, whose tests most likely read it.
func (g *importGraph) markAncestorPackages(m *module, file string, isData bool) {
	for dir := path.Dir(file); ; dir = path.Dir(dir) {
		if p := g.packagesByDir[dir]; p != nil {
			relativePath := strings.TrimPrefix(shell.FormatPathArg(dir, file), "./")
			isEmbedded := matchesEmbedPattern(p.EmbedPatterns, relativePath)
			p.isChanged = p.isChanged || isEmbedded || matchesEmbedPattern(p.TestEmbedPatterns, relativePath) || matchesEmbedPattern(p.XTestEmbedPatterns, relativePath)
			p.isSelected = p.isSelected || p.isChanged || isData && !pathclass.IsOrdinaryDocument(file)
			g.affectedImports[p.ImportPath], isData = g.affectedImports[p.ImportPath] || isEmbedded, false
		}
		if dir == m.dir {
			return
		}
	}
}

// matchesEmbedPattern reports whether patterns embed file. It does not use EmbedFiles, which omits a deleted file.
func matchesEmbedPattern(patterns []string, file string) bool {
	for ; file != "."; file = path.Dir(file) {
		for _, pattern := range patterns {
			if matches, _ := path.Match(strings.TrimPrefix(pattern, "all:"), file); matches {
				return true
			}
		}
	}
	return false
}

// propagateToImporters marks the importers of affected packages. Test-only imports are not followed transitively.
func (g *importGraph) propagateToImporters() {
	importers := map[string][]string{}
	for _, p := range g.packagesByDir {
		for _, imported := range p.Imports {
			importers[imported] = append(importers[imported], p.ImportPath)
		}
	}
	start := slices.DeleteFunc(slices.Collect(maps.Keys(importers)), func(imported string) bool { return !g.affectedImports[imported] })
	for _, importPath := range framework.ListReachableNodes(importers, start...) {
		g.affectedImports[importPath] = true
	}
	for _, p := range g.packagesByDir {
		importPaths := slices.Concat([]string{p.ImportPath}, p.TestImports, p.XTestImports)
		p.isSelected = p.isSelected || slices.ContainsFunc(importPaths, func(imported string) bool { return g.affectedImports[imported] })
	}
}

func (g *importGraph) buildPlan() lang.TestPlan {
	for _, m := range slices.Backward(g.modules) {
		selection := lang.Selection{Dir: m.dir}
		var otherUnits []string
		for _, p := range m.packages {
			if p.isSelected || m.isFullyAffected {
				selection.Units = append(selection.Units, p.Dir)
			} else if g.scope.MayAffectAnyUnit() && slices.ContainsFunc(g.snapshot.ListNames(p.Dir), Runner{}.IsTestFile) {
				otherUnits = append(otherUnits, p.Dir)
			}
			if p.isChanged {
				selection.ChangedPaths = append(selection.ChangedPaths, p.Dir)
			}
		}
		if len(selection.Units) > 0 || m.hasListError && m.isFullyAffected {
			g.plan.Selections = append(g.plan.Selections, selection)
		} else if m.hasListError {
			g.plan.OtherSelections = append(g.plan.OtherSelections, selection)
		}
		for units := range slices.Chunk(otherUnits, maxBatchSize) {
			g.plan.OtherSelections = append(g.plan.OtherSelections, lang.Selection{Dir: m.dir, Units: units})
		}
	}
	g.plan.CompiledPaths = slices.DeleteFunc(slices.Clone(g.plan.HandledPaths), func(file string) bool {
		return slices.Contains(g.excludedFiles, file) || len(g.plan.Selections) == 0
	})
	if len(g.excludedFiles) > 0 {
		g.plan.Diagnostics = append(g.plan.Diagnostics, result.CodeFilesExcluded.Noticef("Not checked: %s that no build on this machine includes, by build constraints or by name (%s).",
			result.FormatCount(len(g.excludedFiles), "Go source file"), result.FormatList(g.excludedFiles)))
	}
	return g.plan
}

// Package framework holds the code that test framework runners share: finding the projects that a
// change affects, detecting a hung run, and parsing results from reporter events or JUnit XML.
package framework

import (
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/pathclass"
	"github.com/proven/proven/host/internal/result"
)

// maxDocumentNames is the number of changed documents above which each is assumed to be embedded.
const maxDocumentNames = 300

// Layout describes how a language's packages are arranged in a repository.
type Layout struct {
	// ManifestNames are the names of the files that make a directory a package. They and the files that
	// match ConfigPatterns affect every package below them.
	ManifestNames, ConfigPatterns []string
	// SourceExtensions are the extensions of source files.
	SourceExtensions []string
	// DoctestOption is the text in a manifest that makes the framework collect tests from documents.
	DoctestOption string
	// EmbedPattern matches the start of an expression that embeds a file, even prose, at compile time.
	EmbedPattern string
	// ParsePackageName returns a package's name from the text of its manifests.
	ParsePackageName func(manifests string) string
	// AllowsUnpackagedSource assigns source files outside any package to the repository's root.
	AllowsUnpackagedSource bool
}

// IsSourceFile reports whether file is source code of this language.
func (l *Layout) IsSourceFile(file string) bool {
	return slices.Contains(l.SourceExtensions, path.Ext(file))
}

// IsConfigFile reports whether file is a manifest or matches ConfigPatterns.
func (l *Layout) IsConfigFile(file string) bool {
	return !pathclass.IsOutsideProject(file) && slices.ContainsFunc(slices.Concat(l.ManifestNames, l.ConfigPatterns), func(pattern string) bool {
		matches, _ := path.Match(pattern, path.Base(file))
		return matches
	})
}

// FindPackageDir returns the directory of the package that contains dir.
func (l *Layout) FindPackageDir(snapshot *execution.Snapshot, dir string) (string, bool) {
	for pathclass.IsOutsideProject(dir + "/") {
		dir = path.Dir(dir)
	}
	if found, ok := snapshot.FindAncestorDir(dir, l.ManifestNames...); ok {
		return found, true
	}
	return ".", false
}

// ListPackageDirs returns the directories of all packages.
func (l *Layout) ListPackageDirs(snapshot *execution.Snapshot) []string {
	return lang.ListDistinctKeys(snapshot.ListFiles(func(file string) bool {
		return slices.Contains(l.ManifestNames, path.Base(file)) && !pathclass.IsOutsideProject(file)
	}), path.Dir)
}

// ReadManifests returns the concatenated text of the manifests in dir.
func (l *Layout) ReadManifests(snapshot *execution.Snapshot, dir string) (text string) {
	for _, name := range l.ManifestNames {
		text += strings.TrimPrefix(string(snapshot.ReadFile(path.Join(dir, name))), "\ufeff")
	}
	return text
}

// GroupChangesByPackage maps each package to its changed files, except for ordinary documentation that it does not test.
func (l *Layout) GroupChangesByPackage(ctx context.Context, snapshot *execution.Snapshot, scope lang.Scope) map[string][]string {
	changedByPackage, documentsByPackage := map[string][]string{}, map[string][]string{}
	for _, file := range scope.Paths {
		dir, isInPackage := l.FindPackageDir(snapshot, path.Dir(file))
		isCode := l.IsSourceFile(file) && !pathclass.IsOutsideProject(file) || l.IsConfigFile(file)
		switch {
		case !isInPackage && (!l.AllowsUnpackagedSource || !isCode):
		case pathclass.IsOrdinaryDocument(file):
			documentsByPackage[dir] = append(documentsByPackage[dir], file)
		case isCode || scope.PlanKind != lang.PlanDependency:
			changedByPackage[dir] = append(changedByPackage[dir], file)
		}
	}
	for dir, files := range documentsByPackage {
		if l.isDocumentTested(ctx, snapshot, dir, files) {
			changedByPackage[dir] = append(changedByPackage[dir], files...)
		}
	}
	return changedByPackage
}

// isDocumentTested reports whether the package in dir collects doctests from text files, or has a
// source file that embeds one of files.
func (l *Layout) isDocumentTested(ctx context.Context, snapshot *execution.Snapshot, dir string, files []string) bool {
	if l.DoctestOption != "" && strings.Contains(l.ReadManifests(snapshot, dir), l.DoctestOption) {
		return true
	} else if l.EmbedPattern == "" {
		return false
	}
	names := lang.ListDistinctKeys(files, func(file string) string { return regexp.QuoteMeta(strings.ReplaceAll(path.Base(file), "\n", " ")) })
	pattern := "[\"'`/](" + strings.Join(names, "|") + ")[\"'`]"
	if len(names) > maxDocumentNames {
		pattern = "."
	}
	var globs []string
	for _, suffix := range l.SourceExtensions {
		globs = append(globs, "**/*"+suffix)
	}
	return slices.ContainsFunc(snapshot.Grep(ctx, l.EmbedPattern+".*"+pattern, globs...), func(file string) bool { return pathclass.IsWithin(dir, file) && !pathclass.IsOutsideProject(file) })
}

// BuildDependencyGraph maps each package to the repository's packages that its manifests name.
// Matching words works for every manifest format, and may find extra edges but misses none.
func (l *Layout) BuildDependencyGraph(snapshot *execution.Snapshot) map[string][]string {
	normalizer := strings.NewReplacer("_", "-", ".", "-")
	texts, byName := map[string]string{}, map[string][]string{}
	for _, dir := range l.ListPackageDirs(snapshot) {
		texts[dir] = l.ReadManifests(snapshot, dir)
		name := normalizer.Replace(strings.ToLower(l.ParsePackageName(texts[dir])))
		byName[name] = append(byName[name], dir)
	}
	dependencyGraph := map[string][]string{}
	for dir, text := range texts {
		dependencyGraph[dir] = nil
		for word := range strings.FieldsFuncSeq(normalizer.Replace(strings.ToLower(text)), isNameSeparator) {
			dependencyGraph[dir] = append(dependencyGraph[dir], byName[word]...)
		}
		slices.Sort(dependencyGraph[dir])
	}
	return dependencyGraph
}

func isNameSeparator(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-@/", r)
}

// ListAffectedPackages returns dir and every package that the changed files in dir can affect.
func (l *Layout) ListAffectedPackages(dependencyGraph map[string][]string, dir string, files []string) []string {
	dependents, start := map[string][]string{}, []string{dir}
	configDirs := lang.ListDistinctKeys(slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !l.IsConfigFile(file) }), path.Dir)
	for dependent, dependencies := range dependencyGraph {
		for _, dependency := range dependencies {
			dependents[dependency] = append(dependents[dependency], dependent)
		}
		if slices.ContainsFunc(configDirs, func(configDir string) bool { return pathclass.IsWithin(configDir, dependent) }) {
			start = append(start, dependent)
		}
	}
	return ListReachableNodes(dependents, start...)
}

// ListReachableNodes returns the sorted nodes that are reachable from start through edges.
func ListReachableNodes(edges map[string][]string, start ...string) []string {
	seen := map[string]bool{}
	for queue := slices.Clone(start); len(queue) > 0; queue = queue[1:] {
		if !seen[queue[0]] {
			seen[queue[0]] = true
			queue = append(queue, edges[queue[0]]...)
		}
	}
	return slices.Sorted(maps.Keys(seen))
}

// FindTestedPackage returns the nearest package, from dir upward, for which hasTests is true.
func (l *Layout) FindTestedPackage(snapshot *execution.Snapshot, dir string, hasTests func(dir string) bool) (string, bool) {
	for ; ; dir = path.Dir(dir) {
		if dir, _ = l.FindPackageDir(snapshot, dir); hasTests(dir) {
			return dir, true
		} else if dir == "." {
			return "", false
		}
	}
}

// SelectAffectedProjects selects all tests of every project that the change affects. It suits a
// language whose tests use the dependencies that the user has installed.
func (l *Layout) SelectAffectedProjects(ctx context.Context, snapshot *execution.Snapshot, scope lang.Scope, hasTests func(dir string) bool) (plan lang.TestPlan) {
	changedByPackage := l.GroupChangesByPackage(ctx, snapshot, scope)
	if len(changedByPackage) == 0 && !scope.MayAffectAnyUnit() {
		return plan
	}
	dependencyGraph, changed := l.BuildDependencyGraph(snapshot), map[string][]string{}
	for dir, files := range changedByPackage {
		for _, affected := range l.ListAffectedPackages(dependencyGraph, dir, files) {
			if project, ok := l.FindTestedPackage(snapshot, affected, hasTests); ok {
				changed[project], plan.HandledPaths = append(changed[project], files...), append(plan.HandledPaths, files...)
			}
		}
	}
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(append(l.ListPackageDirs(snapshot), ".")))) {
		if changed[dir] == nil && scope.MayAffectAnyUnit() && hasTests(dir) {
			plan.OtherSelections = append(plan.OtherSelections, lang.Selection{Dir: dir})
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(changed)) {
		plan.Selections = append(plan.Selections, lang.Selection{Dir: dir, ChangedPaths: l.addMatchingTests(snapshot, dir, changed[dir])})
	}
	slices.Sort(plan.HandledPaths)
	if i := slices.IndexFunc(plan.HandledPaths, l.declaresDependencies); i >= 0 {
		plan.Diagnostics = []result.Diagnostic{result.CodeSharedDependencies.Noticef("Not checked: any change of dependencies in %s, since the base and the head both ran with the currently installed packages.", plan.HandledPaths[i]).WithPath(plan.HandledPaths[i])}
	}
	return plan
}

// addMatchingTests returns files plus the test files in dir that are named after them. If those load
// on neither revision, the most relevant tests have not run.
func (l *Layout) addMatchingTests(snapshot *execution.Snapshot, dir string, files []string) []string {
	names := map[string]bool{}
	for _, file := range files {
		stem := strings.TrimSuffix(path.Base(file), path.Ext(file))
		names["test_"+stem], names[stem+"_test"], names[stem+".test"], names[stem+".spec"] = true, true, true, true
	}
	tests := snapshot.ListFiles(func(file string) bool {
		return l.IsSourceFile(file) && pathclass.IsWithin(dir, file) && names[strings.TrimSuffix(path.Base(file), path.Ext(file))]
	})
	return slices.Compact(slices.Sorted(slices.Values(append(tests, files...))))
}

func (l *Layout) declaresDependencies(file string) bool {
	name := path.Base(file)
	return l.IsConfigFile(file) && (slices.Contains(l.ManifestNames, name) || strings.Contains(name, "lock") || strings.HasPrefix(name, "requirements"))
}

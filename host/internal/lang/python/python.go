// Package python is the runner for pytest. It uses the project's virtual
// environment, and puts the tree's own source ahead of any installed copy.
package python

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/lang/framework"
	"github.com/proven/proven/host/internal/pathclass"
	"github.com/proven/proven/host/internal/shell"
)

var (
	//go:embed hint.txt
	testHint string
	//go:embed proven_pytest.py
	pytestPlugin []byte
	//go:embed proven_importlib_bootstrap.py
	accessLabeller []byte
	//go:embed toolchain.txt
	toolchainText string
)

// Toolchain gives sandboxed commands the user's interpreters and virtual environments.
var Toolchain = execution.Toolchain{Lists: execution.ParseLists(toolchainText), FindCacheSource: findBytecodeSource}

// findBytecodeSource returns the module that a file in __pycache__ was compiled from, or "".
func findBytecodeSource(file string) string {
	if path.Ext(file) != ".pyc" {
		return ""
	}
	name, _, _ := strings.Cut(path.Base(file), ".")
	return path.Join(path.Dir(file), "..", name+".py")
}

var layout = &framework.Layout{
	ManifestNames:          []string{"pyproject.toml", "setup.cfg", "setup.py", "pytest.ini", "tox.ini"},
	ConfigPatterns:         []string{"conftest.py", "pytest.toml", "requirements*.txt", "uv.lock", "poetry.lock", "pdm.lock", "Pipfile", "Pipfile.lock"},
	SourceExtensions:       []string{".py"},
	DoctestOption:          "--doctest-glob",
	AllowsUnpackagedSource: true,
	ParsePackageName: func(manifests string) string {
		if match := regexp.MustCompile(`(?m)(?:^\s*|setup\()name\s*=\s*["']?([\w.-]+)`).FindStringSubmatch(manifests); match != nil {
			return match[1]
		}
		return ""
	},
}

// Runner implements lang.Runner.
type Runner struct{}

// Info implements lang.Runner.
func (Runner) Info() lang.RunnerInfo {
	return lang.RunnerInfo{ID: "python", Name: "Python", CanSelectUnits: true, HasSharedProcess: true, TestHint: strings.TrimSpace(testHint), IsSourceFile: layout.IsSourceFile, IsConfigFile: layout.IsConfigFile}
}

// IsTestFile implements lang.Runner.
func (Runner) IsTestFile(file string) bool {
	return isTestModule(file) || layout.IsSourceFile(file) && (path.Base(file) == "conftest.py" || pathclass.HasDirectory(file, "test", "tests"))
}

func isTestModule(file string) bool {
	name := path.Base(file)
	return layout.IsSourceFile(file) && !pathclass.IsOutsideProject(file) && (strings.HasPrefix(name, "test_") || strings.HasSuffix(name, "_test.py"))
}

// newHasTestsFunc returns a predicate that reports whether the package in dir has its own tests.
func newHasTestsFunc(snapshot *execution.Snapshot) func(dir string) bool {
	var testedPackages []string
	return func(dir string) bool {
		if testedPackages == nil {
			testedPackages = lang.ListDistinctKeys(snapshot.ListFiles(isTestModule), func(file string) string { dir, _ := layout.FindPackageDir(snapshot, path.Dir(file)); return dir })
		}
		return slices.Contains(testedPackages, dir) || strings.Contains(layout.ReadManifests(snapshot, dir), "python_files")
	}
}

// SelectTests implements lang.Runner.
func (Runner) SelectTests(ctx context.Context, snapshot *execution.Snapshot, scope lang.Scope) (lang.TestPlan, error) {
	return layout.SelectAffectedProjects(ctx, snapshot, scope, newHasTestsFunc(snapshot)), nil
}

// LocateTest implements lang.Runner. It selects all of the file's tests.
func (Runner) LocateTest(snapshot *execution.Snapshot, file, _ string) (lang.Selection, error) {
	if !isTestModule(file) {
		return lang.Selection{}, fmt.Errorf("pytest finds no tests in %s: its name must start with test_", file)
	}
	dir, _ := layout.FindPackageDir(snapshot, path.Dir(file))
	return lang.Selection{Dir: dir, Units: []string{file}}, nil
}

// findInterpreter returns the Python of the virtual environment nearest to projectDir, or else of the active one.
func findInterpreter(snapshot *execution.Snapshot, projectDir string) string {
	for dir := projectDir; ; dir = path.Dir(dir) {
		for _, env := range snapshot.ListDependencyPaths() {
			if _, err := os.Stat(filepath.Join(snapshot.Root(), env, "pyvenv.cfg")); err == nil && path.Dir(env) == dir {
				return shell.FormatPathArg(projectDir, path.Join(env, "bin/python"))
			}
		}
		for _, name := range []string{".venv", "venv"} { // an environment that git does not ignore is part of the snapshot
			if snapshot.HasPath(path.Join(dir, name, "pyvenv.cfg")) {
				return shell.FormatPathArg(projectDir, path.Join(dir, name, "bin/python"))
			}
		}
		if dir == "." {
			break
		}
	}
	if activeEnv := os.Getenv("VIRTUAL_ENV"); activeEnv != "" {
		return filepath.Join(activeEnv, "bin/python")
	}
	return "python3"
}

// listSourceRoots returns the import roots of projectDir and of the packages that it contains or depends on.
func listSourceRoots(snapshot *execution.Snapshot, projectDir string) (roots []string) {
	dependencyGraph, hasTests := layout.BuildDependencyGraph(snapshot), newHasTestsFunc(snapshot)
	packages := []string{projectDir}
	for dir := range dependencyGraph {
		if owner, _ := layout.FindTestedPackage(snapshot, dir, hasTests); owner == projectDir {
			packages = append(packages, dir)
		}
	}
	for _, dir := range append([]string{projectDir}, framework.ListReachableNodes(dependencyGraph, packages...)...) {
		for _, name := range []string{"src", "lib", "python", "."} {
			root := path.Join(dir, name)
			if snapshot.HasDirectory(root) && !snapshot.HasPath(path.Join(root, "__init__.py")) && !slices.Contains(roots, root) {
				roots = append(roots, root)
			}
		}
	}
	return roots
}

func buildPythonPath(snapshot *execution.Snapshot, projectDir string, formatPath func(string) string) (dirs []string) {
	for _, root := range listSourceRoots(snapshot, projectDir) {
		dirs = append(dirs, formatPath(root))
	}
	return dirs
}

// FormatTestCommand implements lang.Runner.
func (Runner) FormatTestCommand(snapshot *execution.Snapshot, selection lang.Selection) string {
	args := []string{findInterpreter(snapshot, selection.Dir), "-m", "pytest"}
	for _, id := range selection.IncludedTests {
		args = append(args, shell.FormatPathArg(selection.Dir, id.Unit)+"::"+id.Name)
	}
	if len(selection.IncludedTests) == 0 {
		args = append(args, buildTargetArgs(snapshot, selection)...)
	}
	var env []string
	if dirs := buildPythonPath(snapshot, selection.Dir, func(root string) string { return shell.FormatPathArg(selection.Dir, root) }); len(dirs) > 0 && !slices.Equal(dirs, []string{"."}) {
		env = []string{"PYTHONPATH=" + strings.Join(dirs, ":")}
	}
	return framework.FormatCommandWithEnv(selection.Dir, env, args)
}

// buildTargetArgs returns the pytest arguments for selection. It excludes nested projects, which run separately.
func buildTargetArgs(snapshot *execution.Snapshot, selection lang.Selection) (args []string) {
	if selection.BuildOnly {
		args = []string{"--collect-only"}
	}
	if len(selection.Units) > 0 {
		return append(args, lang.ListDistinctKeys(selection.Units, func(unit string) string { return shell.FormatPathArg(selection.Dir, unit) })...)
	}
	hasTests := newHasTestsFunc(snapshot)
	for _, dir := range layout.ListPackageDirs(snapshot) {
		if dir != selection.Dir && pathclass.IsWithin(selection.Dir, dir) && hasTests(dir) {
			args = append(args, "--ignore="+shell.FormatPathArg(selection.Dir, dir))
		}
	}
	return args
}

// RunTests implements lang.Runner.
func (Runner) RunTests(ctx context.Context, snapshot *execution.Snapshot, selection lang.Selection) (*lang.TestReport, error) {
	python, home := findInterpreter(snapshot, selection.Dir), os.Getenv("HOME")
	formatImportRoot := func(dir string) string {
		if strings.ContainsRune(snapshot.Root(), filepath.ListSeparator) { // PYTHONPATH has no escape for it
			return shell.FormatPathArg(selection.Dir, dir)
		}
		return filepath.Join(snapshot.Root(), dir)
	}
	userSite, _ := filepath.Glob(filepath.Join(home, ".local/lib/python3*"))
	report, err := framework.RunWithReporter(ctx, snapshot, selection, execution.Command{
		Dir: selection.Dir, ReadPaths: userSite,
		Args:    append([]string{python, "-m", "pytest", "-p", "proven_pytest", "-p", "no:randomly", "--maxfail=0", "--continue-on-collection-errors", "--tb=short"}, buildTargetArgs(snapshot, selection)...),
		Env:     []string{"PYTHONPATH=" + strings.Join(append(buildPythonPath(snapshot, selection.Dir, formatImportRoot), formatImportRoot(framework.ReporterDir)), ":")},
		Overlay: map[string][]byte{framework.ReporterDir + "/proven_pytest.py": pytestPlugin, framework.ReporterDir + "/proven_importlib_bootstrap.py": accessLabeller, framework.ReporterDir + "/selection.json": encodeSelection(snapshot, selection)},
	})
	if report == nil {
		return nil, err
	}
	for i, b := range report.BuildErrors {
		if strings.Contains(b.Output, ": No module named pytest") {
			return nil, fmt.Errorf("%s has no pytest; install it and the project's dependencies in .venv, or activate their environment", python)
		}
		report.BuildErrors[i].HasMissingDependency = reportsMissingPackage(b.Output, selection.ChangedPaths)
	}
	return report, err
}

// encodeSelection returns the JSON input of the pytest plugin. The plugin filters the tests itself,
// because pytest runs no test at all if one named on its command line does not exist.
func encodeSelection(snapshot *execution.Snapshot, selection lang.Selection) []byte {
	modules, formatNodeID := map[string]string{}, func(id lang.TestID) string { return id.Unit + "::" + id.Name }
	for _, file := range selection.ChangedPaths {
		importRoot := path.Dir(file)
		for importRoot != "." && snapshot.HasPath(path.Join(importRoot, "__init__.py")) {
			importRoot = path.Dir(importRoot)
		}
		if layout.IsSourceFile(file) && importRoot != path.Dir(file) && !(Runner{}).IsTestFile(file) && !pathclass.IsOutsideProject(file) {
			module := strings.TrimSuffix(strings.TrimSuffix(shell.FormatPathArg(importRoot, file)[2:], ".py"), "/__init__")
			modules[strings.ReplaceAll(module, "/", ".")] = file
		}
	}
	text, _ := json.Marshal(map[string]any{"only": lang.ListDistinctKeys(selection.IncludedTests, formatNodeID), "skip": lang.ListDistinctKeys(selection.ExcludedTests, formatNodeID), "excluded": selection.ExcludedUnits, "modules": modules, "root": snapshot.Root()})
	return text
}

// reportsMissingPackage reports whether output names a package that is not installed, as opposed to
// one that changedPaths removes.
func reportsMissingPackage(output string, changedPaths []string) bool {
	match := regexp.MustCompile(`No module named '(\w+)'`).FindStringSubmatch(output)
	return match != nil && !slices.ContainsFunc(changedPaths, func(file string) bool { return pathclass.HasDirectory(strings.TrimSuffix(file, ".py")+"/", match[1]) })
}

// Package java is the runner for Maven. A selection's units are module directories, and a test's unit is the source
// file of its class. Maven runs offline, because resolving a pom.xml runs the plugins that it names.
package java

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"maps"
	"os"
	"os/exec"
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
	//go:embed toolchain.txt
	toolchainText string
)

// killMessage is how Surefire reports that a forked JVM received SIGKILL.
const killMessage = "Process Exit Code: 137"

// Toolchain gives sandboxed commands the JDK and Maven.
var Toolchain = execution.Toolchain{Lists: execution.ParseLists(toolchainText), KillPhrases: execution.KillPhrases{SignalPhrases: []string{killMessage}}}

var layout = &framework.Layout{
	ManifestNames:    []string{"pom.xml"},
	SourceExtensions: []string{".java", ".kt", ".groovy", ".scala"},
	ParsePackageName: func(pom string) string {
		return strings.Join(findElementTexts(regexp.MustCompile(`(?s)<parent>.*?</parent>`).ReplaceAllString(pom, ""), "artifactId", 1), "")
	},
}

// findElementTexts returns the text of the first maxCount elements called name in xml, or of all for -1.
func findElementTexts(xml, name string, maxCount int) (texts []string) {
	xml = regexp.MustCompile(`(?s)<!--.*?-->`).ReplaceAllString(xml, "")
	for _, match := range regexp.MustCompile(`<`+name+`>\s*([^<]*?)\s*</`).FindAllStringSubmatch(xml, maxCount) {
		texts = append(texts, match[1])
	}
	return texts
}

// Runner implements lang.Runner.
type Runner struct{}

// Info implements lang.Runner.
func (Runner) Info() lang.RunnerInfo {
	return lang.RunnerInfo{ID: "java", Name: "Java", TestHint: strings.TrimSpace(testHint), IsSourceFile: layout.IsSourceFile, IsConfigFile: layout.IsConfigFile}
}

// IsTestFile implements lang.Runner.
func (Runner) IsTestFile(file string) bool {
	return layout.IsSourceFile(file) && pathclass.HasDirectory(file, "src/test")
}

// findReactorRoot returns the outermost project that builds module. A module that only a profile lists is built alone.
func findReactorRoot(snapshot *execution.Snapshot, module string) string {
	for dir := module; dir != "."; {
		dir = path.Dir(dir)
		pom := regexp.MustCompile(`(?s)<profiles>.*</profiles>`).ReplaceAllString(layout.ReadManifests(snapshot, dir), "")
		if slices.ContainsFunc(findElementTexts(pom, "module", -1), func(name string) bool { return path.Join(dir, strings.TrimSuffix(name, "/pom.xml")) == module }) {
			module = dir
		}
	}
	return module
}

// SelectTests implements lang.Runner.
func (Runner) SelectTests(ctx context.Context, snapshot *execution.Snapshot, scope lang.Scope) (plan lang.TestPlan, err error) {
	changedByPackage := layout.GroupChangesByPackage(ctx, snapshot, scope)
	if len(changedByPackage) == 0 && !scope.MayAffectAnyUnit() {
		return plan, nil
	}
	dependencyGraph, modulesByReactor := layout.BuildDependencyGraph(snapshot), map[string][]string{}
	for dir, dependencies := range dependencyGraph { // a parent lists its modules but does not depend on them
		dependencyGraph[dir] = slices.DeleteFunc(dependencies, func(other string) bool { return pathclass.IsWithin(dir, other) })
	}
	for dir, files := range changedByPackage {
		plan.HandledPaths = append(plan.HandledPaths, files...)
		root := findReactorRoot(snapshot, dir)
		// In another reactor, a module would be built against an installed jar.
		modulesByReactor[root] = append(modulesByReactor[root], slices.DeleteFunc(layout.ListAffectedPackages(dependencyGraph, dir, files), func(m string) bool { return findReactorRoot(snapshot, m) != root })...)
	}
	for _, root := range slices.Sorted(maps.Keys(modulesByReactor)) {
		plan.Selections = append(plan.Selections, lang.Selection{Dir: root, Units: slices.Compact(slices.Sorted(slices.Values(modulesByReactor[root])))})
	}
	otherModulesByReactor := map[string][]string{}
	for _, dir := range layout.ListPackageDirs(snapshot) {
		if root := findReactorRoot(snapshot, dir); scope.MayAffectAnyUnit() && !slices.Contains(modulesByReactor[root], dir) && snapshot.HasDirectory(path.Join(dir, "src/test")) {
			otherModulesByReactor[root] = append(otherModulesByReactor[root], dir)
		}
	}
	for _, root := range slices.Sorted(maps.Keys(otherModulesByReactor)) {
		plan.OtherSelections = append(plan.OtherSelections, lang.Selection{Dir: root, Units: otherModulesByReactor[root]})
	}
	return plan, nil
}

// LocateTest implements lang.Runner. It selects all of the file's tests.
func (Runner) LocateTest(snapshot *execution.Snapshot, file, _ string) (lang.Selection, error) {
	module, found := layout.FindPackageDir(snapshot, path.Dir(file))
	if !found {
		return lang.Selection{}, fmt.Errorf("%s is in no Maven module", file)
	}
	return lang.Selection{Dir: findReactorRoot(snapshot, module), Units: []string{file}}, nil
}

// FormatTestCommand implements lang.Runner.
func (Runner) FormatTestCommand(snapshot *execution.Snapshot, selection lang.Selection) string {
	return shell.FormatCommand(selection.Dir, buildArgs(snapshot, selection)...)
}

// buildArgs returns the Maven command for selection. It also builds the modules that the selected ones
// depend on, so that no installed jar is used instead.
func buildArgs(snapshot *execution.Snapshot, selection lang.Selection) []string {
	args := []string{"mvn", "test"}
	if _, err := exec.LookPath("mvn"); err != nil && snapshot.HasPath(path.Join(selection.Dir, "mvnw")) {
		args[0] = "./mvnw"
	}
	modules := lang.ListDistinctKeys(selection.Units, func(unit string) string {
		dir, _ := layout.FindPackageDir(snapshot, unit)
		return shell.FormatPathArg(selection.Dir, dir)
	})
	if len(modules) > 0 && !slices.Equal(modules, []string{"."}) {
		args = append(args, "-pl", strings.Join(modules, ","), "-am")
	}
	switch {
	case selection.BuildOnly:
		args = append(args, "-DskipTests")
	case len(selection.Units) > 0 && !slices.ContainsFunc(selection.Units, snapshot.HasDirectory):
		args = append(args, "-Dtest="+strings.Join(buildTestPatterns(selection), ","))
		if len(modules) > 1 || modules[0] != "." {
			args = append(args, "-Dsurefire.failIfNoSpecifiedTests=false")
		}
	}
	return args
}

// buildTestPatterns returns the values for -Dtest. It names methods only if Surefire can select them.
func buildTestPatterns(selection lang.Selection) (testPatterns []string) {
	for _, unit := range selection.Units {
		class := strings.TrimSuffix(path.Base(unit), path.Ext(unit))
		names := lang.ListDistinctTestNames(slices.DeleteFunc(slices.Clone(selection.IncludedTests), func(id lang.TestID) bool { return id.Unit != unit }))
		if methods := strings.ReplaceAll(strings.Join(names, "+"), class+".", ""); regexp.MustCompile(`^[\w+]+$`).MatchString(methods) {
			testPatterns = append(testPatterns, class+"#"+methods)
		} else {
			testPatterns = append(testPatterns, class, class+"$*")
		}
	}
	return testPatterns
}

// RunTests implements lang.Runner.
func (Runner) RunTests(ctx context.Context, snapshot *execution.Snapshot, selection lang.Selection) (*lang.TestReport, error) {
	mavenUserDir := filepath.Join(os.Getenv("HOME"), ".m2")
	settings, _ := os.ReadFile(filepath.Join(mavenUserDir, "settings.xml")) // it may hold passwords, so it is not mounted
	repository := cmp.Or(strings.Join(findElementTexts(string(settings), "localRepository", 1), ""), filepath.Join(mavenUserDir, "repository"))
	repository = strings.ReplaceAll(repository, "${user.home}", os.Getenv("HOME"))
	// Disabling origin tracking lets Maven use artifacts that were downloaded from a mirror.
	args := append(buildArgs(snapshot, selection), "-B", "-o", "--fail-at-end", "-Dmaven.repo.local="+repository, "-Dmaven.test.failure.ignore=true", "-DfailIfNoTests=false",
		"-Dsurefire.failIfNoSpecifiedTests=false", "-Dsurefire.skipAfterFailureCount=0", "-DtrimStackTrace=false", "-Djacoco.skip=true",
		"-Daether.enhancedLocalRepository.trackingFilename=_untracked", "-Daether.lrm.enhanced.trackingFilename=_untracked")
	if !slices.ContainsFunc(selection.Units, snapshot.HasDirectory) && len(selection.Units) > 0 && !selection.BuildOnly {
		// A generated test is exempt from the project's style checks.
		args = append(args, "-Drat.skip=true", "-Dcheckstyle.skip=true", "-Dspotless.check.skip=true", "-Dlicense.skip=true")
	}
	parser := newLogParser(snapshot, selection)
	commandResult, err := framework.RunWithProgressTimeout(ctx, snapshot, execution.Command{
		Dir: selection.Dir, Args: args, CacheDirs: []string{repository, filepath.Join(mavenUserDir, "wrapper")}, CollectPatterns: []string{"**/surefire-reports/TEST-*.xml"},
	}, selection.Timeout, parser.parseLine)
	if err != nil {
		return nil, err
	}
	return parser.buildReport(commandResult)
}

// Package javascript is the runner for JavaScript and TypeScript projects whose tests use node:test, Vitest or Jest. It
// uses the installed node_modules, whose workspace links resolve into the tree under test.
package javascript

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/tidwall/gjson"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/lang/framework"
	"github.com/proven/proven/host/internal/pathclass"
	"github.com/proven/proven/host/internal/shell"
)

var (
	//go:embed hint.txt
	testHint string
	//go:embed reporters
	reporters embed.FS
	//go:embed toolchain.txt
	toolchainText string
)

// Toolchain gives sandboxed commands Node.js and node_modules. Its kill phrase is Jest's.
var Toolchain = execution.Toolchain{Lists: execution.ParseLists(toolchainText), KillPhrases: execution.KillPhrases{SignalPhrases: []string{"signal=SIGKILL, exitCode=null"}}}

var layout = &framework.Layout{
	ManifestNames:          []string{"package.json"},
	ConfigPatterns:         []string{"package-lock.json", "pnpm-lock.yaml", "pnpm-workspace.yaml", "yarn.lock", "tsconfig*.json", ".babelrc", ".swcrc", "*.config.*[jt]s", "jest.config.json"},
	SourceExtensions:       []string{".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte"},
	AllowsUnpackagedSource: true,
	ParsePackageName:       func(manifest string) string { return gjson.Get(manifest, "name").Str },
}

// Runner implements lang.Runner. It runs whole files, never single tests.
type Runner struct{}

// Info implements lang.Runner.
func (Runner) Info() lang.RunnerInfo {
	return lang.RunnerInfo{ID: "javascript", Name: "JavaScript", CanSelectUnits: true, TestHint: strings.TrimSpace(testHint), IsSourceFile: layout.IsSourceFile, IsConfigFile: layout.IsConfigFile}
}

// IsTestFile implements lang.Runner.
func (Runner) IsTestFile(file string) bool {
	return hasTestFileName(file) || layout.IsSourceFile(file) && pathclass.HasDirectory(file, "test", "tests", "__tests__")
}

func hasTestFileName(file string) bool {
	stem := "." + strings.TrimSuffix(path.Base(file), path.Ext(file))
	return layout.IsSourceFile(file) && (strings.HasPrefix(stem, ".test-") ||
		slices.ContainsFunc([]string{".test", ".spec", "-test", "_test"}, func(suffix string) bool { return strings.HasSuffix(stem, suffix) }))
}

func newHasTestsFunc(ctx context.Context, snapshot *execution.Snapshot) func(dir string) bool {
	hasTestsByDir := map[string]bool{}
	return func(dir string) bool {
		if _, isCached := hasTestsByDir[dir]; !isCached {
			hasTestsByDir[dir] = detectProject(ctx, snapshot, dir).framework != ""
		}
		return hasTestsByDir[dir]
	}
}

// SelectTests implements lang.Runner.
func (Runner) SelectTests(ctx context.Context, snapshot *execution.Snapshot, scope lang.Scope) (lang.TestPlan, error) {
	return layout.SelectAffectedProjects(ctx, snapshot, scope, newHasTestsFunc(ctx, snapshot)), nil
}

// LocateTest implements lang.Runner. A project with no tests can use node:test, which needs no installation.
func (Runner) LocateTest(snapshot *execution.Snapshot, file, _ string) (lang.Selection, error) {
	dir, found := layout.FindTestedPackage(snapshot, path.Dir(file), newHasTestsFunc(context.Background(), snapshot))
	if !found && strings.Contains(string(snapshot.ReadFile(file)), "node:test") {
		dir, _ = layout.FindPackageDir(snapshot, path.Dir(file))
	} else if !found {
		return lang.Selection{}, fmt.Errorf("%s is in no package that uses Vitest or Jest; use node:test", file)
	}
	return lang.Selection{Dir: dir, Units: []string{file}}, nil
}

// buildArgs returns the framework's arguments for selection, with each file formatted by formatPath.
func (p project) buildArgs(ctx context.Context, snapshot *execution.Snapshot, selection lang.Selection, formatPath func(string) string) []string {
	files := lang.ListDistinctKeys(selection.Units, formatPath)
	switch {
	case p.framework == frameworkVitest:
		return slices.Concat([]string{"run"}, p.flags, files)
	case p.framework == frameworkJest && len(files) > 0:
		return slices.Concat(p.flags, []string{"--runTestsByPath"}, files)
	case p.framework == frameworkJest:
		return p.flags
	case len(files) == 0:
		files = lang.ListDistinctKeys(p.listNodeTestFiles(ctx, snapshot, selection.Dir), formatPath)
	}
	return slices.Concat(p.flags, []string{"--"}, files)
}

// listNodeTestFiles returns the files that the test script names, or else all test files of the package in dir.
func (p project) listNodeTestFiles(ctx context.Context, snapshot *execution.Snapshot, dir string) []string {
	matched := snapshot.ListFiles(func(file string) bool {
		return layout.IsSourceFile(file) && pathclass.IsWithin(dir, file) && slices.ContainsFunc(p.patterns, func(pattern string) bool {
			pattern, relativePath := path.Clean(pattern), shell.FormatPathArg(dir, file)[2:]
			return doublestar.MatchUnvalidated(pattern, relativePath) || pathclass.IsWithin(pattern, relativePath) && hasTestFileName(file)
		})
	})
	if len(matched) > 0 {
		return matched
	}
	return append(findNodeTestImporters(ctx, snapshot, dir), snapshot.ListFiles(func(file string) bool { return hasTestFileName(file) && isTestOfPackage(snapshot, dir, file) })...)
}

// FormatTestCommand implements lang.Runner.
func (Runner) FormatTestCommand(snapshot *execution.Snapshot, selection lang.Selection) string {
	ctx := context.Background()
	p := detectProject(ctx, snapshot, selection.Dir)
	program := []string{"node", "--test"}
	if p.framework == frameworkVitest || p.framework == frameworkJest {
		program = []string{"npx", p.framework}
	}
	args := p.buildArgs(ctx, snapshot, selection, func(file string) string { return shell.FormatPathArg(selection.Dir, file) })
	return framework.FormatCommandWithEnv(selection.Dir, p.env, append(program, slices.DeleteFunc(args, func(arg string) bool { return arg == "--" })...))
}

// RunTests implements lang.Runner. Only running a file shows that it loads, so BuildOnly changes nothing.
func (Runner) RunTests(ctx context.Context, snapshot *execution.Snapshot, selection lang.Selection) (*lang.TestReport, error) {
	p := detectProject(ctx, snapshot, selection.Dir)
	makeAbsolute := func(file string) string { return path.Join(snapshot.Root(), file) }
	command := execution.Command{Dir: selection.Dir, Env: p.env, Overlay: buildOverlay(selection.ExcludedUnits)}
	args, reporterDir := p.buildArgs(ctx, snapshot, selection, makeAbsolute), makeAbsolute(framework.ReporterDir)
	switch program, isInstalled := findExecutable(snapshot, selection.Dir, p.framework); {
	case p.framework != frameworkVitest && p.framework != frameworkJest:
		command.Args = append([]string{"node", reporterDir + "/node.mjs"}, args...)
	case !isInstalled:
		return nil, fmt.Errorf("%s is not in node_modules; install the project's dependencies, as with `npm ci`", p.framework)
	case p.framework == frameworkVitest:
		command.Args = slices.Concat([]string{makeAbsolute(program)}, args, []string{"--reporter=" + reporterDir + "/vitest.mjs", "--coverage.enabled=false", "--bail=0"})
	default:
		// With --ci, a missing snapshot fails instead of being written.
		command.Args = addJestPreload(selection.Dir, slices.Concat([]string{makeAbsolute(program), "--reporters=" + reporterDir + "/jest.cjs", "--ci", "--coverage=false", "--bail=0", "--passWithNoTests", "--watchman=false", "--forceExit"}, args))
	}
	report, err := framework.RunWithReporter(ctx, snapshot, selection, command)
	if errors.Is(err, execution.ErrKilled) {
		err = execution.NewKilledError(cmp.Or(p.framework, frameworkNode)) // not the shell that starts Jest
	}
	if recording := snapshot.Recording(); recording != nil && p.framework == frameworkJest {
		recording.AddLog(listJestCrawlInputs(snapshot))
	}
	if report == nil {
		return nil, err
	}
	for i, b := range report.BuildErrors {
		report.BuildErrors[i].Output, report.BuildErrors[i].HasMissingDependency = addSyntaxErrorFrame(stripLibraryFrames(b.Output)), reportsMissingPackage(b.Output)
	}
	for i, test := range report.Tests {
		report.Tests[i].Output = stripLibraryFrames(test.Output)
	}
	return report, err
}

// findExecutable returns the path of name in the nearest node_modules/.bin, from dir upward, that has it.
func findExecutable(snapshot *execution.Snapshot, dir, name string) (string, bool) {
	for ; ; dir = path.Dir(dir) {
		program := path.Join(dir, "node_modules/.bin", name)
		if snapshot.HasCheckoutPath(program) || dir == "." {
			return program, snapshot.HasCheckoutPath(program)
		}
	}
}

// stripLibraryFrames removes the stack frames of Node.js and of dependencies from output.
func stripLibraryFrames(output string) string {
	output = framework.FilterLines(output, func(line string) bool {
		namesLibrary := strings.Contains(line, "node_modules/") || strings.Contains(line, "node:") || strings.Contains(line, "<anonymous>)")
		return namesLibrary && strings.HasPrefix(strings.TrimSpace(line), "at ")
	})
	return strings.ReplaceAll(output, "file://", "")
}

// addSyntaxErrorFrame adds a stack frame for a syntax error of Babel, whose message has no path:line
// and whose stack has only the files that import the broken one.
func addSyntaxErrorFrame(output string) string {
	return regexp.MustCompile(`(?m)^ *SyntaxError: (\S+): .* \((\d+):(\d+)\):?$`).ReplaceAllString(output, "$0\n    at $1:$2:$3")
}

// reportsMissingPackage reports whether output has a failed import of a package, as opposed to a path.
func reportsMissingPackage(output string) bool {
	return regexp.MustCompile(`(Cannot find (module|package)|Failed to (resolve import|load url)) ["']?(@\w|\w)`).MatchString(output)
}

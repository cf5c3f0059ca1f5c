// Package golang is the runner for Go: it builds, vets and tests the packages
// that a change can affect, in every module of the repository.
package golang

import (
	"context"
	_ "embed"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/shell"
)

//go:embed hint.txt
var testHint string

// Runner implements lang.Runner, lang.Linter, lang.CoverageMeasurer and lang.APIComparer.
type Runner struct{}

// Info implements lang.Runner.
func (Runner) Info() lang.RunnerInfo {
	return lang.RunnerInfo{ID: "go", Name: "Go", LinterName: "go vet", IsCacheable: true, CanSelectUnits: true, TestHint: strings.TrimSpace(testHint), IsSourceFile: isGoFile}
}

func isGoFile(file string) bool { return strings.HasSuffix(file, ".go") }

// IsTestFile implements lang.Runner.
func (Runner) IsTestFile(file string) bool { return strings.HasSuffix(file, "_test.go") }

// LocateTest implements lang.Runner. It selects the test called name if file declares it, and
// otherwise all tests of file, so that a test in another file cannot serve as a proof.
func (Runner) LocateTest(snapshot *execution.Snapshot, file, name string) (lang.Selection, error) {
	dir := path.Dir(file)
	root, found := snapshot.FindAncestorDir(dir, "go.mod")
	if !found {
		return lang.Selection{}, fmt.Errorf("%s is in no Go module", file)
	}
	name, _, _ = strings.Cut(name, "/")
	names := findTestNames(snapshot.ReadFile(file))
	if len(names) == 0 {
		return lang.Selection{}, fmt.Errorf("%s declares no function TestXxx", file)
	} else if slices.Contains(names, name) {
		names = []string{name}
	}
	var tests []lang.TestID
	for _, name := range names {
		tests = append(tests, lang.TestID{Unit: dir, Name: name})
	}
	return lang.Selection{Dir: root}.WithOnlyTests(tests...), nil
}

func findTestNames(source []byte) (names []string) {
	for _, match := range regexp.MustCompile(`(?m)^func ((?:Test|Example|Fuzz)[\pL\d_]*)\(`).FindAllSubmatch(source, -1) {
		names = append(names, string(match[1]))
	}
	return names
}

// FormatTestCommand implements lang.Runner.
func (Runner) FormatTestCommand(snapshot *execution.Snapshot, selection lang.Selection) string {
	return formatGoCommand(snapshot, selection, append([]string{"test"}, buildTestFlags(selection)...))
}

// FormatLintCommand implements lang.Linter.
func (Runner) FormatLintCommand(snapshot *execution.Snapshot, selection lang.Selection) string {
	return formatGoCommand(snapshot, selection, []string{"vet"})
}

func formatGoCommand(snapshot *execution.Snapshot, selection lang.Selection, args []string) string {
	return shell.FormatCommand(selection.Dir, slices.Concat(buildModuleEnv(snapshot, selection.Dir), []string{"go"}, args, buildPackageArgs(selection))...)
}

// buildTestFlags returns the `go test` flags for selection. It disables vet, because one existing
// warning would prevent the tests from running.
func buildTestFlags(selection lang.Selection) []string {
	flags := []string{"-vet=off", "-count=1"}
	if selection.BuildOnly {
		return append(flags, "-run", "^$")
	}
	if selection.Timeout > 0 {
		flags = append(flags, "-timeout", max(selection.Timeout.Round(time.Second), time.Second).String())
	}
	if len(selection.IncludedTests) > 0 {
		flags = append(flags, "-run", buildExactNamePattern(selection.IncludedTests))
	}
	if len(selection.ExcludedTests) > 0 {
		flags = append(flags, "-skip", buildExactNamePattern(selection.ExcludedTests))
	}
	return flags
}

// buildExactNamePattern returns a -run pattern for tests. Their names are identifiers and need no escaping.
func buildExactNamePattern(tests []lang.TestID) string {
	names := lang.ListDistinctTestNames(tests)
	if len(names) == 1 {
		return "^" + names[0] + "$"
	}
	return "^(" + strings.Join(names, "|") + ")$"
}

func buildPackageArgs(selection lang.Selection) []string {
	if len(selection.Units) == 0 {
		return []string{"./..."}
	}
	return lang.ListDistinctKeys(selection.Units, func(unit string) string { return shell.FormatPathArg(selection.Dir, unit) })
}

// ReportsMissingModules reports whether text says that the go command needs the network or a writable module cache.
func ReportsMissingModules(text string) bool {
	return containsAny(text, "disabled by GOPROXY=off", "toolchain not available") ||
		containsAny(text, "go: downloading ", "/cache/download") && containsAny(text, "read-only file system", "permission denied", "operation not permitted")
}

// RunGo runs the go command with command.Args in the module command.Dir, and downloads missing modules.
func RunGo(ctx context.Context, snapshot *execution.Snapshot, command execution.Command) (execution.CommandResult, error) {
	return runGoWithDownload(ctx, snapshot, command, func(r execution.CommandResult) bool { return ReportsMissingModules(r.Output) })
}

// runGoWithDownload runs the go command in a module. If needsDownload is true of the result, it
// downloads the module's dependencies and runs command again.
func runGoWithDownload(ctx context.Context, snapshot *execution.Snapshot, command execution.Command, needsDownload func(execution.CommandResult) bool) (execution.CommandResult, error) {
	command.Args, command.Env = append([]string{"go"}, command.Args...), buildModuleEnv(snapshot, command.Dir)
	commandResult, err := snapshot.Run(ctx, command)
	if err != nil || !needsDownload(commandResult) {
		return commandResult, err
	}
	downloadErr := snapshot.DownloadOnce(ctx, execution.Command{Dir: command.Dir, Env: command.Env, Args: []string{"go", "mod", "download"}})
	if commandResult, err = snapshot.Run(ctx, command); err == nil && downloadErr != nil && needsDownload(commandResult) {
		err = downloadErr
	}
	return commandResult, err
}

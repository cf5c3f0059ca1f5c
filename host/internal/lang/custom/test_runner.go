// Package custom runs the test commands and linters that proven.yaml configures, so that their results
// are compared between the base and the head like those of a built-in runner.
package custom

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/lang/framework"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/host/internal/shell"
)

// shellCommand is a configured command line, which runs when a file that matchesPath accepts has changed.
type shellCommand struct {
	name, commandLine, dir string
	matchesPath            func(file string) bool
	timeout                time.Duration
}

func newShellCommand(name, line string, dir settings.Directory, matchesPath func(string) bool, timeout time.Duration) shellCommand {
	return shellCommand{name, strings.TrimSpace(line), cmp.Or(string(dir), "."), matchesPath, timeout}
}

// SelectTests implements lang.Runner.
func (c shellCommand) SelectTests(_ context.Context, _ *execution.Snapshot, scope lang.Scope) (plan lang.TestPlan, _ error) {
	plan.HandledPaths = slices.DeleteFunc(slices.Clone(scope.Paths), func(file string) bool { return !c.matchesPath(file) })
	if len(plan.HandledPaths) > 0 {
		plan.Selections = []lang.Selection{{Dir: c.dir}}
	}
	return plan, nil
}

// FormatTestCommand implements lang.Runner.
func (c shellCommand) FormatTestCommand(*execution.Snapshot, lang.Selection) string {
	return c.FormatCommandLine()
}

// FormatCommandLine returns the command as run from the repository's root. check/tooling finds the scripts behind it.
func (c shellCommand) FormatCommandLine() string { return shell.WrapInDirectory(c.dir, c.commandLine) }

func (c shellCommand) runInSandbox(ctx context.Context, snapshot *execution.Snapshot, collectPatterns ...string) (execution.CommandResult, error) {
	commandResult, err := snapshot.Run(ctx, execution.Command{Dir: c.dir, Args: []string{"sh", "-c", c.commandLine}, Timeout: c.timeout, CollectPatterns: collectPatterns})
	if err == nil && (commandResult.ExitCode == 126 || commandResult.ExitCode == 127) {
		err = fmt.Errorf("`%s` could not start: %.300s", c.commandLine, strings.TrimSpace(commandResult.Output))
	} else if err == nil {
		// The output format of a configured command is unknown, so try the phrases of every toolchain.
		err = commandResult.ResolveTermination("`"+c.commandLine+"`", execution.KillEvidence{Phrases: snapshot.CollectKillPhrases(), Output: commandResult.CombinedOutput()})
	}
	return commandResult, err
}

// TestRunner implements lang.Runner with a command that runs all tests.
type TestRunner struct {
	shellCommand
	settings settings.Runner
}

// NewTestRunner returns the runner that proven.yaml configures under name.
func NewTestRunner(name string, config settings.Runner) TestRunner {
	matchesPath := func(file string) bool { return config.Paths.Match(file) || config.TestPaths.Match(file) }
	return TestRunner{newShellCommand(name, config.Command, config.Dir, matchesPath, config.Timeout), config}
}

// Info implements lang.Runner.
func (r TestRunner) Info() lang.RunnerInfo {
	return lang.RunnerInfo{ID: r.name, Name: r.name, TestHint: r.settings.TestHint, IsSourceFile: r.matchesPath}
}

// IsTestFile implements lang.Runner.
func (r TestRunner) IsTestFile(file string) bool { return r.settings.TestPaths.Match(file) }

// LocateTest implements lang.Runner. A JUnit report identifies a test only by name, so name is required.
func (r TestRunner) LocateTest(snapshot *execution.Snapshot, file, name string) (lang.Selection, error) {
	if len(r.settings.JUnitReportPaths) == 0 {
		return lang.Selection{}, fmt.Errorf("the runner %s has no junit report, so one test cannot be told from the rest", r.name)
	} else if name == "" || !strings.Contains(string(snapshot.ReadFile(file)), name) {
		return lang.Selection{}, fmt.Errorf("%s has no test named %q", file, name)
	}
	return lang.Selection{Dir: r.dir, IncludedTests: []lang.TestID{{Name: name}}}, nil
}

// RunTests implements lang.Runner.
func (r TestRunner) RunTests(ctx context.Context, snapshot *execution.Snapshot, selection lang.Selection) (*lang.TestReport, error) {
	commandResult, runErr := r.runInSandbox(ctx, snapshot, r.listReportPatterns()...)
	if runErr != nil && !errors.Is(runErr, execution.ErrKilled) {
		return nil, runErr
	}
	maps.DeleteFunc(commandResult.CollectedFiles, func(name string, content []byte) bool {
		return r.isReportExcluded(name) || slices.Equal(snapshot.ReadFile(name), content) // a committed file, not written by this run
	})
	report, err := r.parseResults(commandResult)
	if err != nil {
		return nil, cmp.Or(runErr, err)
	}
	if runErr != nil {
		report.BuildErrors = nil
		report.Tests = slices.DeleteFunc(report.Tests, func(test lang.TestResult) bool {
			return test.Name == r.getExitCodeTestName() || snapshot.CollectKillPhrases().MatchOutput(test.Output)
		})
	}
	if len(selection.IncludedTests) > 0 {
		report.Tests = slices.DeleteFunc(report.Tests, func(test lang.TestResult) bool {
			return !slices.ContainsFunc(selection.IncludedTests, func(id lang.TestID) bool { return strings.HasSuffix(test.Name, id.Name) })
		})
	}
	return report, runErr
}

// listReportPatterns returns globs, relative to the repository's root, that match every possible report.
func (r TestRunner) listReportPatterns() []string {
	globs := slices.DeleteFunc(slices.Clone(r.settings.JUnitReportPaths), func(g settings.Glob) bool { return strings.HasPrefix(string(g), "!") })
	if len(globs) == 0 && len(r.settings.JUnitReportPaths) > 0 {
		globs = settings.Globs{"**/*.xml"}
	}
	return lang.ListDistinctKeys(globs, func(g settings.Glob) string { return path.Join(r.dir, string(g)) })
}

// isReportExcluded reports whether a negated junit pattern excludes file.
func (r TestRunner) isReportExcluded(file string) bool {
	return !append(settings.Globs{"**"}, r.settings.JUnitReportPaths...).Match(path.Clean(shell.FormatPathArg(r.dir, file)))
}

// getExitCodeTestName returns the name of the synthetic test that represents the exit code.
func (r TestRunner) getExitCodeTestName() string {
	if len(r.settings.JUnitReportPaths) > 0 {
		return ""
	}
	return r.name
}

// parseResults parses the collected reports and adds a synthetic test, which fails if no failed test
// case explains a non-zero exit code.
func (r TestRunner) parseResults(commandResult execution.CommandResult) (*lang.TestReport, error) {
	report := &lang.TestReport{}
	for _, name := range slices.Sorted(maps.Keys(commandResult.CollectedFiles)) {
		cases, err := framework.ParseJUnit(commandResult.CollectedFiles[name])
		if err != nil && commandResult.ExitCode == 0 {
			return nil, fmt.Errorf("reading %s: %w", name, err)
		}
		for _, c := range cases {
			report.Tests = append(report.Tests, lang.TestResult{Name: formatTestName(c), State: c.State, Output: c.Output, Elapsed: c.Elapsed})
		}
	}
	exitCodeTest := lang.TestResult{Name: r.getExitCodeTestName(), State: lang.Passed, Elapsed: commandResult.Duration}
	switch expectsReport, hasUnexplainedFailure := len(r.settings.JUnitReportPaths) > 0, commandResult.ExitCode != 0 && len(report.FailedTests()) == 0; {
	case expectsReport && len(commandResult.CollectedFiles) == 0 && !hasUnexplainedFailure:
		return nil, fmt.Errorf("`%s` wrote no report that matches %s", r.commandLine, strings.Join(r.listReportPatterns(), " or "))
	case expectsReport && len(report.Tests) == 0 && hasUnexplainedFailure:
		return &lang.TestReport{BuildErrors: []lang.BuildError{{Output: framework.StripColors(commandResult.CombinedOutput())}}}, nil
	case hasUnexplainedFailure:
		exitCodeTest.State, exitCodeTest.Output = lang.Failed, framework.StripColors(commandResult.CombinedOutput())
	}
	report.Tests = append(report.Tests, exitCodeTest)
	return report, nil
}

func formatTestName(c framework.JUnitCase) string {
	if strings.HasPrefix(c.Name, c.ClassName) {
		return c.Name
	}
	return c.ClassName + "." + c.Name
}

package golang

import (
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/shell"
)

// RaceRunner implements lang.Runner with the race detector. It is slow, so it runs only on the packages in which the
// change touches concurrency, and it reports only races: the rest is Runner's to report.
type RaceRunner struct {
	Change *git.Change
}

// Info implements lang.Runner.
func (RaceRunner) Info() lang.RunnerInfo {
	return lang.RunnerInfo{ID: "go/race", Name: "Go with the race detector", IsSupplementary: true, IsCacheable: true, IsSourceFile: isGoFile}
}

// IsTestFile implements lang.Runner.
func (RaceRunner) IsTestFile(file string) bool { return Runner{}.IsTestFile(file) }

// LocateTest implements lang.Runner.
func (RaceRunner) LocateTest(snapshot *execution.Snapshot, file, name string) (lang.Selection, error) {
	return Runner{}.LocateTest(snapshot, file, name)
}

// FormatTestCommand implements lang.Runner.
func (RaceRunner) FormatTestCommand(snapshot *execution.Snapshot, selection lang.Selection) string {
	return formatGoCommand(snapshot, selection, append([]string{"test", "-race"}, buildTestFlags(selection)...))
}

// concurrencyPattern matches concurrency primitives, outside comments, in a hunk's changed or context lines.
const concurrencyPattern = `(?m)^.[^/\n]*(\bgo (func\b|[\w.]+\()|\b(sync|atomic|errgroup)\.|\.(Try)?R?(Lock|Unlock)\(|\.Go\(|\bchan\b|<-|AfterFunc\()`

// SelectTests implements lang.Runner.
func (r RaceRunner) SelectTests(ctx context.Context, snapshot *execution.Snapshot, scope lang.Scope) (plan lang.TestPlan, err error) {
	unitsByModule, concurrencyRegexp := map[string][]string{}, regexp.MustCompile(concurrencyPattern)
	for _, file := range scope.Paths {
		changedFile, dir := r.Change.File(file), path.Dir(file)
		if scope.PlanKind != lang.PlanFull || changedFile == nil || !isGoFile(file) || r.IsTestFile(file) || isIgnoredDir(dir) {
			continue
		}
		for _, hunk := range changedFile.Hunks {
			if module, found := snapshot.FindAncestorDir(dir, "go.mod"); found && !slices.Contains(unitsByModule[module], dir) && concurrencyRegexp.Match(hunk.Text) && slices.ContainsFunc(snapshot.ListNames(dir), r.IsTestFile) {
				unitsByModule[module] = append(unitsByModule[module], dir)
			}
		}
	}
	for _, module := range slices.Sorted(maps.Keys(unitsByModule)) {
		// A separate compile step fills the persistent cache, so the standard library is built with -race only once.
		selection := lang.Selection{Dir: module, Units: unitsByModule[module]}
		args := append([]string{"list", "-e", "-race", "-export", "-deps", "-test", "-f", `{{if eq .ImportPath "runtime/cgo"}}{{.Export}}{{end}}`}, buildPackageArgs(selection)...)
		commandResult, err := RunGo(ctx, snapshot, execution.Command{Mode: execution.ModeCompile, Dir: module, Args: args})
		if err != nil {
			return plan, err
		} else if strings.Contains(commandResult.Output, "-race ") || strings.Contains(commandResult.Output, "C compiler") {
			plan.Diagnostics = append(plan.Diagnostics, result.CodeRaceNotRun.Noticef("Not checked: data races, since the race detector needs cgo and a C compiler: %.200s", strings.TrimSpace(commandResult.Output)))
		} else {
			plan.Selections = append(plan.Selections, selection)
		}
	}
	return plan, nil
}

// RunTests implements lang.Runner.
func (RaceRunner) RunTests(ctx context.Context, snapshot *execution.Snapshot, selection lang.Selection) (*lang.TestReport, error) {
	// By default, every race-enabled test binary sleeps for a second at exit.
	report, _, err := runGoTest(ctx, snapshot, selection, execution.Command{Args: []string{"-race", "-exec=env GORACE=atexit_sleep_ms=0"}})
	if report == nil {
		return nil, err
	}
	for i, testResult := range report.Tests {
		if testResult.State == lang.Failed && strings.Contains(testResult.Output, "WARNING: DATA RACE") {
			report.Tests[i].HasDataRace, report.Tests[i].Crashed, report.Tests[i].TimedOut = true, false, false
		} else if testResult.State == lang.Failed {
			report.Tests[i].State = lang.Skipped
		}
	}
	for _, b := range report.BuildErrors {
		report.AbortedUnits = append(report.AbortedUnits, b.Unit)
	}
	for _, unit := range report.AbortedUnits {
		report.Diagnostics = append(report.Diagnostics, result.CodeRaceNotRun.Noticef("Not checked: some tests of %s for data races, since their run did not build, crashed or timed out.", shell.FormatPathArg(".", unit)).WithPath(unit))
	}
	report.BuildErrors, report.AbortedUnits = nil, nil
	return report, err
}

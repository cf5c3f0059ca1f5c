package golang

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/sandbox"
)

// testLogName is the file, in each package's directory, in which a test binary logs its calls of package os.
// The log starts after TestMain calls m.Run, and is lost if a test panics or exits.
const testLogName = ".proven-testlog"

// testLog maps each operation, such as "getenv" or "open", to its arguments.
type testLog map[string][]string

// runWithTestLog is runGoTest that also returns the log of each unit whose tests ran to the end.
func runWithTestLog(ctx context.Context, snapshot *execution.Snapshot, selection lang.Selection) (*lang.TestReport, map[string]testLog, error) {
	snapshot = snapshot.WithCommandHook(func(command *execution.Command) {
		if slices.Contains(command.Args, "test") { // the go command passes on an unknown flag only after the packages
			command.Args = append(slices.Clip(command.Args), "-test.testlogfile="+testLogName)
		}
	})
	// An import path, and so a unit, has no glob metacharacter below its module.
	patterns := lang.ListDistinctKeys(selection.Units, func(unit string) string { return path.Join(unit, testLogName) })
	if len(patterns) == 0 {
		patterns = []string{"**/" + testLogName}
	}
	report, commandResult, err := runGoTest(ctx, snapshot, selection, execution.Command{CollectPatterns: patterns})
	logsByUnit := map[string]testLog{}
	for file, content := range commandResult.CollectedFiles {
		if len(content) > 0 {
			logsByUnit[path.Dir(file)] = parseTestLog(string(content))
		}
	}
	return report, logsByUnit, err
}

func parseTestLog(text string) testLog {
	log := testLog{}
	for line := range strings.Lines(text) {
		if line, isWhole := strings.CutSuffix(line, "\n"); isWhole {
			operation, argument, _ := strings.Cut(line, " ")
			log[operation] = append(log[operation], argument)
		}
	}
	return log
}

// RunAndRecordVariables is RunTests that adds to snapshot's recording the variables that tests look up.
func (Runner) RunAndRecordVariables(ctx context.Context, snapshot *execution.Snapshot, selection lang.Selection) (*lang.TestReport, error) {
	report, logsByUnit, err := runWithTestLog(ctx, snapshot, selection)
	for unit, log := range logsByUnit {
		accesses := sandbox.AccessLog{}
		for _, name := range log["getenv"] {
			accesses.AddAccess(unit, sandbox.Access{Kind: sandbox.AccessVariable, Name: name})
		}
		snapshot.Recording().AddLog(accesses)
	}
	return report, err
}

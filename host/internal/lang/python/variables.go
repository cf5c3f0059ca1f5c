package python

import (
	"context"
	_ "embed"
	"slices"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/lang/framework"
)

//go:embed proven_variables.py
var variablesPlugin []byte

// RunAndRecordVariables is RunTests with a hook on os.environ, which reports to snapshot's recording.
func (r Runner) RunAndRecordVariables(ctx context.Context, snapshot *execution.Snapshot, selection lang.Selection) (*lang.TestReport, error) {
	snapshot = snapshot.WithOverlay(map[string][]byte{framework.ReporterDir + "/proven_variables.py": variablesPlugin})
	return r.RunTests(ctx, snapshot.WithCommandHook(func(command *execution.Command) {
		if i := slices.Index(command.Args, "pytest"); i >= 0 {
			command.Args = slices.Insert(slices.Clone(command.Args), i+1, "-p", "proven_variables")
		}
	}), selection)
}

package javascript

import (
	"context"
	_ "embed"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/lang/framework"
)

//go:embed record_variables.cjs
var variablesHook []byte

// RunAndRecordVariables is RunTests with a hook on process.env, which reports to snapshot's recording.
func (r Runner) RunAndRecordVariables(ctx context.Context, snapshot *execution.Snapshot, selection lang.Selection) (*lang.TestReport, error) {
	const hookPath, optionsPrefix = framework.ReporterDir + "/record_variables.cjs", "NODE_OPTIONS="
	snapshot = snapshot.WithOverlay(map[string][]byte{hookPath: variablesHook})
	return r.RunTests(ctx, snapshot.WithCommandHook(func(command *execution.Command) {
		options := optionsPrefix
		if !snapshot.IsVariableWithheld("NODE_OPTIONS") {
			options += os.Getenv("NODE_OPTIONS")
		}
		for _, variable := range command.Env {
			if strings.HasPrefix(variable, optionsPrefix) {
				options = variable
			}
		}
		quotedPath := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(path.Join(snapshot.Root(), hookPath))
		command.Env = append(slices.Clip(command.Env), options+` --require="`+quotedPath+`"`)
	}), selection)
}

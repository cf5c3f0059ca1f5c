package framework

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
)

// RunSyntaxScript runs args in the sandbox. The script reads a JSON list of paths on
// standard input, and prints a JSON list of lang.SyntaxError.
func RunSyntaxScript(ctx context.Context, snapshot *execution.Snapshot, paths []string, args ...string) (syntaxErrors []lang.SyntaxError, _ error) {
	input, _ := json.Marshal(paths) // a list of strings always encodes
	outcome, err := snapshot.Run(ctx, execution.Command{Dir: ".", Args: args, Stdin: bytes.NewReader(input), IgnoreSandboxAllow: true})
	if err != nil {
		return nil, err
	} else if outcome.ExitCode != 0 {
		return nil, fmt.Errorf("%s exited with code %d: %.300s", args[0], outcome.ExitCode, outcome.Output)
	}
	err = json.Unmarshal([]byte(outcome.Stdout), &syntaxErrors)
	return syntaxErrors, err
}

package javascript

import (
	"context"
	_ "embed"
	"path"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/lang/framework"
)

//go:embed check_syntax.cjs
var syntaxScript string

// CanParse implements lang.SyntaxChecker. Node.js has no parser for JSX or for declaration files.
func (Runner) CanParse(file string) bool {
	return slices.Contains([]string{".js", ".mjs", ".cjs", ".ts", ".mts", ".cts"}, path.Ext(file)) && !strings.Contains(path.Base(file), ".d.")
}

// FindSyntaxErrors implements lang.SyntaxChecker with the parsers of Node.js.
func (Runner) FindSyntaxErrors(ctx context.Context, snapshot *execution.Snapshot, paths []string) ([]lang.SyntaxError, error) {
	return framework.RunSyntaxScript(ctx, snapshot, paths, "node", "--experimental-vm-modules", "--input-type=commonjs", "--eval", syntaxScript)
}

package python

import (
	"context"
	_ "embed"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/lang/framework"
)

//go:embed check_syntax.py
var syntaxScript string

// CanParse implements lang.SyntaxChecker.
func (Runner) CanParse(file string) bool { return layout.IsSourceFile(file) }

// FindSyntaxErrors implements lang.SyntaxChecker with each file's own interpreter.
func (Runner) FindSyntaxErrors(ctx context.Context, snapshot *execution.Snapshot, paths []string) (syntaxErrors []lang.SyntaxError, _ error) {
	pathsByInterpreter := map[string][]string{}
	for _, file := range paths {
		interpreter := findInterpreter(snapshot, path.Dir(file))
		if strings.HasPrefix(interpreter, "./") {
			interpreter = "./" + path.Join(path.Dir(file), interpreter)
		}
		pathsByInterpreter[interpreter] = append(pathsByInterpreter[interpreter], file)
	}
	for _, interpreter := range slices.Sorted(maps.Keys(pathsByInterpreter)) {
		found, err := framework.RunSyntaxScript(ctx, snapshot, pathsByInterpreter[interpreter], interpreter, "-I", "-S", "-c", syntaxScript)
		if err != nil {
			return nil, err
		}
		syntaxErrors = append(syntaxErrors, found...)
	}
	return syntaxErrors, nil
}

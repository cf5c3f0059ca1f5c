package golang

import (
	"context"
	"errors"
	"go/parser"
	"go/scanner"
	"go/token"
	"strings"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
)

// CanParse implements lang.SyntaxChecker. It covers the files that build constraints exclude on this machine.
func (Runner) CanParse(file string) bool { return isGoFile(file) && !strings.Contains("/"+file, "/_") }

// FindSyntaxErrors implements lang.SyntaxChecker.
func (Runner) FindSyntaxErrors(_ context.Context, snapshot *execution.Snapshot, paths []string) (syntaxErrors []lang.SyntaxError, _ error) {
	for _, file := range paths {
		_, err := parser.ParseFile(token.NewFileSet(), file, string(snapshot.ReadFile(file)), parser.SkipObjectResolution)
		if list, ok := errors.AsType[scanner.ErrorList](err); ok {
			syntaxErrors = append(syntaxErrors, lang.SyntaxError{Path: file, Line: list[0].Pos.Line, Message: list[0].Msg})
		}
	}
	return syntaxErrors, snapshot.Err()
}

package golang

import (
	"context"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"path"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/sandbox"
)

// ExecutesSameCode reports whether selection passes on base, and the files at paths differ
// between base and head only inside the bodies of functions that it does not call there.
func (Runner) ExecutesSameCode(ctx context.Context, base, head *execution.Snapshot, selection lang.Selection, paths []string) bool {
	// Coverage leaves out test files. No run is needed to reject an edit outside every function.
	if slices.ContainsFunc(paths, func(file string) bool {
		return !isGoFile(file) || Runner{}.IsTestFile(file) || !differsOnlyInBodies(base.ReadFile(file), head.ReadFile(file), func(int, int) bool { return true })
	}) {
		return false
	}
	selection.CoveragePaths = paths
	report, err := runWithCoverage(ctx, base, selection)
	if err != nil || report == nil || !report.IsComplete() || len(report.FailedTests()) > 0 {
		return false
	}
	for _, file := range paths {
		isUnexecuted := func(startLine, endLine int) bool {
			blocks := slices.DeleteFunc(slices.Clone(report.CoverageBlocks), func(b lang.CoverageBlock) bool {
				return !b.Overlaps(lang.Span{Path: file, StartLine: startLine, EndLine: endLine})
			})
			return len(blocks) > 0 && !slices.ContainsFunc(blocks, func(b lang.CoverageBlock) bool { return b.IsExecuted })
		}
		if !differsOnlyInBodies(base.ReadFile(file), head.ReadFile(file), isUnexecuted) {
			return false
		}
	}
	return !mayEvadeCoverage(ctx, base, selection, paths)
}

// mayEvadeCoverage reports whether selection's tests may start a process or read one of paths as data.
func mayEvadeCoverage(ctx context.Context, snapshot *execution.Snapshot, selection lang.Selection, paths []string) bool {
	recorded, recording := snapshot.WithRecording()
	_, logsByUnit, err := runWithTestLog(ctx, recorded, selection)
	accesses, isComplete := recording.Log()
	if err != nil || !isComplete || len(logsByUnit) == 0 {
		return true
	}
	// The test log has a started program as an opened file, by a name that may be relative or a symbolic link.
	names := lang.ListDistinctKeys(paths, path.Base)
	for _, access := range accesses.ListAll() {
		if access.Kind == sandbox.AccessExecute {
			names = append(names, path.Base(access.Name))
		}
	}
	for _, log := range logsByUnit {
		if slices.ContainsFunc(log["open"], func(name string) bool {
			return slices.Contains(names, path.Base(name)) || path.Base(path.Dir(name)) == "bin" || name == "/proc/self/exe"
		}) {
			return true
		}
	}
	return false
}

// differsOnlyInBodies reports whether the two sources have the same tokens, apart from comments and
// from the bodies of the functions for whose lines in baseSource isExempt is true.
func differsOnlyInBodies(baseSource, headSource []byte, isExempt func(startLine, endLine int) bool) bool {
	base, isBaseValid := splitFunctionBodies(baseSource)
	head, isHeadValid := splitFunctionBodies(headSource)
	return isBaseValid && isHeadValid && slices.EqualFunc(base, head, func(b, h sourcePart) bool {
		return slices.Equal(b.tokens, h.tokens) || b.isBody && isExempt(b.startLine, b.endLine)
	})
}

// sourcePart is a function's body, or the code between two bodies.
type sourcePart struct {
	tokens             []string
	isBody             bool
	startLine, endLine int
}

// splitFunctionBodies returns the parts of source. A cgo file is not valid, because its comments are code.
func splitFunctionBodies(source []byte) (parts []sourcePart, isValid bool) {
	fileSet := token.NewFileSet()
	file, err := parser.ParseFile(fileSet, "", string(source), parser.SkipObjectResolution)
	if err != nil || slices.ContainsFunc(file.Imports, func(spec *ast.ImportSpec) bool { return spec.Path.Value == `"C"` }) {
		return nil, false
	}
	offset := 0
	for _, decl := range file.Decls {
		if function, isFunction := decl.(*ast.FuncDecl); isFunction && function.Body != nil {
			start, end := fileSet.Position(function.Body.Pos()), fileSet.Position(function.Body.End())
			body := sourcePart{tokens: scanTokens(source[start.Offset:end.Offset]), isBody: true, startLine: start.Line, endLine: end.Line}
			parts, offset = append(parts, sourcePart{tokens: scanTokens(source[offset:start.Offset])}, body), end.Offset
		}
	}
	return append(parts, sourcePart{tokens: scanTokens(source[offset:])}), true
}

// scanTokens returns the tokens and the compiler directives of source.
func scanTokens(source []byte) (tokens []string) {
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(source)), source, nil, scanner.ScanComments)
	for _, kind, literal := s.Scan(); kind != token.EOF; _, kind, literal = s.Scan() {
		if kind != token.COMMENT || strings.HasPrefix(literal, "//go:") {
			tokens = append(tokens, kind.String()+" "+literal)
		}
	}
	return tokens
}

package golang

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/mod/modfile"
	"golang.org/x/tools/go/gcexportdata"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/pathclass"
	"github.com/proven/proven/host/internal/shell"
)

// FindIncompatibleChanges implements lang.APIComparer. It runs no command if parsing shows that only
// function bodies changed, which is the common case.
func (Runner) FindIncompatibleChanges(ctx context.Context, base, head *execution.Snapshot, selection lang.Selection, paths []string) (changes []lang.LintWarning, err error) {
	files, modulePath := map[string][]string{}, modfile.ModulePath(base.ReadFile(path.Join(selection.Dir, "go.mod")))
	for _, file := range paths {
		if !isGoFile(file) || (Runner{}).IsTestFile(file) || !pathclass.IsWithin(selection.Dir, file) || isIgnoredDir(path.Dir(file)) || pathclass.HasDirectory(modulePath+"/"+shell.FormatPathArg(selection.Dir, file), "internal") {
			continue
		}
		if owner, _ := base.FindAncestorDir(path.Dir(file), "go.mod"); owner == selection.Dir {
			files[path.Dir(file)] = append(files[path.Dir(file)], file)
		}
	}
	maps.DeleteFunc(files, func(_ string, files []string) bool { return !hasChangedDeclaration(base, head, files) })
	if len(files) == 0 {
		return nil, nil
	}
	dirs := slices.Sorted(maps.Keys(files))
	apis, err := execution.RunOnHeadAndBase(execution.RevisionPair[*execution.Snapshot]{Head: head, Base: base}, func(snapshot *execution.Snapshot) (map[string]*packageAPI, error) {
		return readAPIs(ctx, snapshot, selection.Dir, dirs)
	})
	if err != nil {
		return nil, err
	}
	for _, dir := range dirs {
		baseAPI, headAPI, fallbackSpan := apis.Base[dir], apis.Head[dir], lang.Span{Path: files[dir][0]}
		switch {
		case baseAPI == nil || baseAPI.pkg == nil: // a build error is reported separately
		case headAPI == nil:
			changes = append(changes, lang.LintWarning{Span: fallbackSpan, Unit: baseAPI.pkg.Path(), Message: "the package is removed"})
		case headAPI.pkg != nil:
			for _, c := range apidiff.Changes(baseAPI.pkg, headAPI.pkg).Changes {
				if !c.Compatible {
					changes = append(changes, lang.LintWarning{Span: headAPI.locateDeclaration(head, c.Message, fallbackSpan), Unit: baseAPI.pkg.Path(), Message: c.Message})
				}
			}
		}
	}
	return changes, nil
}

// hasChangedDeclaration reports whether head removes or alters a declaration in files that an importer could see.
func hasChangedDeclaration(base, head *execution.Snapshot, files []string) bool {
	headDeclarations := collectDeclarations(head, files)
	for text := range collectDeclarations(base, files) {
		if !headDeclarations[text] {
			return true
		}
	}
	return false
}

func collectDeclarations(snapshot *execution.Snapshot, files []string) map[string]bool {
	texts := map[string]bool{}
	for _, name := range files {
		source, fileSet := snapshot.ReadFile(name), token.NewFileSet()
		file, err := parser.ParseFile(fileSet, name, string(source), parser.SkipObjectResolution)
		if err != nil || file.Name.Name == "main" {
			continue
		}
		addRange := func(start, end token.Pos) {
			texts[string(source[fileSet.File(start).Offset(start):fileSet.File(start).Offset(end)])] = true
		}
		for _, decl := range file.Decls {
			if f, ok := decl.(*ast.FuncDecl); ok && f.Name.IsExported() {
				addRange(f.Pos(), f.Type.End())
			} else if d, ok := decl.(*ast.GenDecl); ok && (d.Tok == token.TYPE || d.Tok == token.CONST || d.Tok == token.VAR && hasExportedName(d)) {
				addRange(d.Pos(), d.End()) // an exported name can expose an unexported type or constant
			}
		}
	}
	return texts
}

func hasExportedName(d *ast.GenDecl) bool {
	return slices.ContainsFunc(d.Specs, func(s ast.Spec) bool { return slices.ContainsFunc(s.(*ast.ValueSpec).Names, (*ast.Ident).IsExported) })
}

// packageAPI is a package's export data; pkg is nil if the package does not build.
type packageAPI struct {
	pkg     *types.Package
	fileSet *token.FileSet
}

func readAPIs(ctx context.Context, snapshot *execution.Snapshot, moduleDir string, dirs []string) (map[string]*packageAPI, error) {
	apis, selection := map[string]*packageAPI{}, lang.Selection{Dir: moduleDir}
	for _, dir := range dirs {
		if slices.ContainsFunc(snapshot.ListNames(dir), func(name string) bool { return isGoFile(name) && !(Runner{}).IsTestFile(name) }) {
			apis[dir], selection.Units = &packageAPI{fileSet: token.NewFileSet()}, append(selection.Units, dir)
		}
	}
	if len(selection.Units) == 0 {
		return apis, nil
	}
	args := append([]string{"list", "-e", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, buildPackageArgs(selection)...)
	commandResult, err := RunGo(ctx, snapshot, execution.Command{Mode: execution.ModeCompile, Dir: moduleDir, Args: args})
	resolveUnit := newUnitResolver(snapshot, moduleDir)
	for line := range strings.Lines(commandResult.Stdout) {
		importPath, exportFile, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if packageExports := apis[resolveUnit(importPath)]; packageExports != nil && exportFile != "" {
			var readErr error
			packageExports.pkg, readErr = ReadExportData(exportFile, packageExports.fileSet, map[string]*types.Package{}, importPath)
			err = errors.Join(err, readErr)
		}
	}
	return apis, err
}

// ReadExportData reads the file that `go list -export` names for a package.
func ReadExportData(file string, fileSet *token.FileSet, imports map[string]*types.Package, importPath string) (*types.Package, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("the build cache has no export data for %s", importPath)
	}
	var data io.Reader = bytes.NewReader(content)
	if bytes.HasPrefix(content, []byte("!<arch>\n")) {
		//nolint:staticcheck // before Go 1.28, the data comes in an archive
		if data, err = gcexportdata.NewReader(data); err != nil {
			return nil, err
		}
	}
	return gcexportdata.Read(data, fileSet, imports, importPath)
}

// locateDeclaration returns the span of the declaration that an apidiff message concerns, or
// fallbackSpan if it was removed.
func (a *packageAPI) locateDeclaration(snapshot *execution.Snapshot, message string, fallbackSpan lang.Span) lang.Span {
	names := strings.FieldsFunc(strings.SplitN(message, ":", 2)[0], func(r rune) bool { return strings.ContainsRune("(*).,[] ", r) })
	if len(names) == 0 || a.pkg.Scope().Lookup(names[0]) == nil {
		return fallbackSpan
	}
	object := a.pkg.Scope().Lookup(names[0])
	if member, _, _ := types.LookupFieldOrMethod(object.Type(), true, a.pkg, names[len(names)-1]); member != nil && member.Pkg() == a.pkg {
		object = member
	}
	position := a.fileSet.Position(object.Pos())
	if file := path.Join(path.Dir(fallbackSpan.Path), path.Base(position.Filename)); snapshot.HasPath(file) {
		return lang.Span{Path: file, StartLine: position.Line}
	}
	return fallbackSpan
}

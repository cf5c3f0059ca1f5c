// Package testextract copies one Go test, with the declarations that it needs, into another revision.
package testextract

import (
	"bytes"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/tools/go/ast/astutil"

	"github.com/proven/proven/host/internal/execution"
)

// ExtractTest returns an overlay for targetSnapshot. It replaces all the tests in testFile's package with the test
// called name in sourceSnapshot, and the helpers and imports that it uses.
func ExtractTest(sourceSnapshot, targetSnapshot *execution.Snapshot, testFile, name string) (map[string][]byte, error) {
	isSiblingTest := func(file string) bool {
		return path.Dir(file) == path.Dir(testFile) && strings.HasSuffix(file, "_test.go")
	}
	files, sources, fset := map[string][]byte{}, map[string]*ast.File{}, token.NewFileSet()
	for _, file := range targetSnapshot.ListFiles(isSiblingTest) {
		files[file] = nil
	}
	for _, file := range sourceSnapshot.ListFiles(isSiblingTest) {
		source := bytes.ReplaceAll(sourceSnapshot.ReadFile(file), []byte(`"`+findModulePath(sourceSnapshot, testFile)), []byte(`"`+findModulePath(targetSnapshot, testFile)))
		var err error
		if sources[file], err = parser.ParseFile(fset, file, source, 0); err != nil {
			return nil, err
		}
	}
	reachable := findReachableDecls(slices.Collect(maps.Values(sources)), name)
	for file, source := range sources {
		source.Decls = slices.DeleteFunc(source.Decls, func(d ast.Decl) bool { return !reachable[d] })
		for _, spec := range slices.Clone(source.Imports) {
			if importPath, _ := strconv.Unquote(spec.Path.Value); !usesImport(source, spec, importPath) {
				astutil.DeleteNamedImport(fset, source, strings.TrimSuffix(spec.Name.String(), "<nil>"), importPath)
			}
		}
		var text bytes.Buffer
		if err := format.Node(&text, fset, source); err != nil {
			return nil, err
		}
		files[file] = text.Bytes()
	}
	return files, nil
}

func findModulePath(snapshot *execution.Snapshot, file string) string {
	dir, _ := snapshot.FindAncestorDir(path.Dir(file), "go.mod")
	return modfile.ModulePath(snapshot.ReadFile(path.Join(dir, "go.mod")))
}

// usesImport reports whether file uses spec. It infers the package name from importPath, as for gopkg.in/go-yaml/v2.
func usesImport(file *ast.File, spec *ast.ImportSpec, importPath string) (used bool) {
	last := path.Base(regexp.MustCompile(`/v\d+$`).ReplaceAllString(importPath, ""))
	words := strings.FieldsFunc(last, func(r rune) bool { return r == '.' || r == '-' })
	if spec.Name != nil {
		words = []string{spec.Name.Name}
	}
	ast.Inspect(file, func(n ast.Node) bool {
		if selector, ok := n.(*ast.SelectorExpr); ok {
			id, ok := selector.X.(*ast.Ident)
			used = used || ok && id.Obj == nil && slices.Contains(words, id.Name)
		}
		return !used
	})
	return used
}

// findReachableDecls returns the imports, and the declarations reachable from name. A type reaches its methods.
func findReachableDecls(files []*ast.File, name string) map[ast.Decl]bool {
	reachable, declsByName := map[ast.Decl]bool{}, map[string][]ast.Decl{}
	for _, file := range files {
		for _, d := range file.Decls {
			for _, declared := range listDeclaredNames(d) {
				declsByName[declared] = append(declsByName[declared], d)
			}
			genDecl, ok := d.(*ast.GenDecl)
			reachable[d] = ok && genDecl.Tok == token.IMPORT
		}
	}
	var visit func(ast.Node) bool
	visit = func(n ast.Node) bool {
		if id, ok := n.(*ast.Ident); ok {
			for _, d := range declsByName[id.Name] {
				if !reachable[d] {
					reachable[d] = true
					ast.Inspect(d, visit)
				}
			}
		}
		return true
	}
	visit(ast.NewIdent(name))
	return reachable
}

func listDeclaredNames(d ast.Decl) (names []string) {
	ast.Inspect(d, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncDecl:
			if names = []string{n.Name.Name}; n.Recv != nil {
				names[0] = strings.TrimPrefix(types.ExprString(n.Recv.List[0].Type), "*")
			}
		case *ast.TypeSpec:
			names = append(names, n.Name.Name)
		case *ast.ValueSpec:
			for _, id := range n.Names {
				names = append(names, id.Name)
			}
		default:
			return true
		}
		return false
	})
	return names
}

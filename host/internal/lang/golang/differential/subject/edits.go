// Package subject analyses the Go code that a change edits: which declarations differ, which callers reach them, and
// what a program may call on both revisions. It also generates each revision's worker source. It runs none of that
// code.
package subject

import (
	"bytes"
	"cmp"
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/scanner"
	"go/token"
	"go/types"
	"io"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/pathclass"
)

// Edit holds the declarations in the changed files of one directory, keyed by "Name" or "Type.Method".
type Edit struct {
	Dir        string
	Base, Head map[string]*Decl
	// baseFiles and headFiles are the paths of the changed files on each revision.
	baseFiles, headFiles []string
}

// Decl is a top-level declaration on one revision.
type Decl struct {
	Key, Path          string
	StartLine, EndLine int
	// Func is nil for a constant, a variable or a type.
	Func *ast.FuncDecl
	// Tokens is the source code, without comments or formatting.
	Tokens []string
	fields []string
	isType bool
}

// ReadEdits parses the Go files that c changes, and returns one Edit per directory, sorted by directory.
func ReadEdits(c *git.Change) ([]*Edit, error) {
	byDir := map[string]*Edit{}
	getOrCreateEdit := func(file string) *Edit {
		dir := path.Dir(file)
		byDir[dir] = cmp.Or(byDir[dir], &Edit{Dir: dir, Base: map[string]*Decl{}, Head: map[string]*Decl{}})
		return byDir[dir]
	}
	for _, f := range c.Files {
		if file := f.BasePath(); f.Old.Mode.IsRegular() && isPackageSource(file) {
			if err := readDeclarations(c.ReadBaseFile, file, getOrCreateEdit(file).Base, &getOrCreateEdit(file).baseFiles); err != nil {
				return nil, err
			}
		}
		if f.New.Mode.IsRegular() && isPackageSource(f.Path) {
			if err := readDeclarations(c.ReadFile, f.Path, getOrCreateEdit(f.Path).Head, &getOrCreateEdit(f.Path).headFiles); err != nil {
				return nil, err
			}
		}
	}
	return slices.SortedFunc(maps.Values(byDir), func(a, b *Edit) int { return strings.Compare(a.Dir, b.Dir) }), nil
}

func isPackageSource(file string) bool {
	isIgnored := pathclass.HasDirectory(file, "vendor", "testdata") || strings.Contains("/"+file, "/_") || strings.Contains("/"+file, "/.")
	return strings.HasSuffix(file, ".go") && !strings.HasSuffix(file, "_test.go") && !isIgnored
}

// readDeclarations adds the declarations of file to decls, if it matches the default build context. Syntax errors are
// left for the compiler to report.
func readDeclarations(readFile func(string) ([]byte, error), file string, decls map[string]*Decl, files *[]string) error {
	src, err := readFile(file)
	if err != nil || !matchesBuildContext(file, src) {
		return err
	}
	*files = append(*files, file)
	fset := token.NewFileSet()
	if parsed, err := parser.ParseFile(fset, file, src, parser.SkipObjectResolution); err == nil {
		for key, nodes := range iterateDeclarations(parsed) {
			start, end := fset.PositionFor(nodes[0].Pos(), false), fset.PositionFor(nodes[0].End(), false)
			d := &Decl{Key: key, Path: file, StartLine: start.Line, EndLine: end.Line}
			d.fillFromSyntax(nodes, src)
			if known := decls[key]; known != nil { // init may be declared more than once.
				d.Tokens = append(known.Tokens, d.Tokens...)
			}
			decls[key] = d
		}
	}
	return nil
}

func matchesBuildContext(file string, src []byte) bool {
	buildContext := build.Default
	buildContext.OpenFile = func(string) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(src)), nil }
	ok, _ := buildContext.MatchFile(path.Dir(file), path.Base(file))
	return ok
}

// iterateDeclarations yields each top-level name with the nodes that define it: its own and, for a constant with an
// implicit value, the preceding specs.
func iterateDeclarations(file *ast.File) iter.Seq2[string, []ast.Node] {
	return func(yield func(string, []ast.Node) bool) {
		for _, decl := range file.Decls {
			switch decl := decl.(type) {
			case *ast.FuncDecl:
				yield(formatFuncKey(decl), []ast.Node{decl})
			case *ast.GenDecl:
				var definingSpecs []ast.Node
				for _, spec := range decl.Specs {
					switch spec := spec.(type) {
					case *ast.TypeSpec:
						yield(spec.Name.Name, []ast.Node{spec})
					case *ast.ValueSpec:
						if len(spec.Values) > 0 || decl.Tok == token.VAR {
							definingSpecs = nil
						}
						definingSpecs = append([]ast.Node{spec}, definingSpecs[:min(len(definingSpecs), 64)]...)
						for _, name := range spec.Names {
							yield(name.Name, definingSpecs)
						}
					}
				}
			}
		}
	}
}

func formatFuncKey(f *ast.FuncDecl) string {
	if f.Recv == nil || len(f.Recv.List) == 0 {
		return f.Name.Name
	}
	receiver, _, _ := strings.Cut(strings.Trim(types.ExprString(f.Recv.List[0].Type), "*()"), "[")
	return receiver + "." + f.Name.Name
}

// fillFromSyntax sets d's tokens, function and fields. The nodes must come from a file set that holds only src.
func (d *Decl) fillFromSyntax(nodes []ast.Node, src []byte) {
	for _, n := range nodes {
		d.Tokens = append(d.Tokens, TokenizeSource(src[n.Pos()-1:n.End()-1])...)
	}
	d.Func, _ = nodes[0].(*ast.FuncDecl)
	if spec, ok := nodes[0].(*ast.TypeSpec); ok {
		d.isType = true
		d.Tokens = []string{formatFieldTypes(spec.TypeParams)}
		if s, ok := spec.Type.(*ast.StructType); ok {
			for _, field := range s.Fields.List {
				for _, name := range field.Names {
					d.fields = append(d.fields, d.Key+"."+name.Name)
				}
				if embedded := types.ExprString(field.Type); field.Names == nil {
					d.fields = append(d.fields, d.Key+"."+embedded[strings.LastIndexAny(embedded, "*.")+1:])
				}
			}
		}
	}
}

// TokenizeSource returns the tokens of src, without comments, semicolons and commas, which depend on formatting.
func TokenizeSource(src []byte) (tokens []string) {
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(src)), src, nil, 0)
	for {
		switch _, tok, text := s.Scan(); tok {
		case token.EOF:
			return tokens
		case token.SEMICOLON, token.COMMA:
		default:
			tokens = append(tokens, cmp.Or(text, tok.String()))
		}
	}
}

func formatFieldTypes(list *ast.FieldList) string {
	var text strings.Builder
	for i := 0; list != nil && i < len(list.List); i++ {
		typeText := strings.ReplaceAll(types.ExprString(list.List[i].Type), "interface{}", "any")
		text.WriteString(strings.Repeat(typeText+",", max(1, len(list.List[i].Names))))
	}
	return text.String()
}

// ListChangedDecls returns the functions, constants and variables that exist on both revisions with different code.
func (e *Edit) ListChangedDecls() (changed []*Decl) {
	for _, key := range slices.Sorted(maps.Keys(e.Head)) {
		if baseDecl, headDecl := e.Base[key], e.Head[key]; baseDecl != nil && key != "_" && !headDecl.isType && !slices.Equal(baseDecl.Tokens, headDecl.Tokens) {
			changed = append(changed, headDecl)
		}
	}
	return changed
}

// ListAddedFuncs returns the functions that exist only on the head.
func (e *Edit) ListAddedFuncs() (added []*Decl) {
	for _, key := range slices.Sorted(maps.Keys(e.Head)) {
		if e.Base[key] == nil && e.Head[key].Func != nil {
			added = append(added, e.Head[key])
		}
	}
	return added
}

// isCompatible reports whether source that references key compiles on both revisions.
func (e *Edit) isCompatible(key string) bool {
	if e == nil || e.Head[key] == nil {
		return true
	}
	baseDecl, headDecl := e.Base[key], e.Head[key]
	if baseDecl == nil || baseDecl.isType != headDecl.isType || (baseDecl.Func == nil) != (headDecl.Func == nil) {
		return false
	}
	if headDecl.Func == nil {
		return !headDecl.isType || baseDecl.Tokens[0] == headDecl.Tokens[0]
	}
	// Adding a variadic parameter keeps every existing call valid.
	added, ok := strings.CutPrefix(formatSignature(headDecl.Func), formatSignature(baseDecl.Func))
	return ok && (added == "" || strings.HasPrefix(added, "..."))
}

func formatSignature(f *ast.FuncDecl) string {
	return fmt.Sprintf("[%s] (%s) %s", formatFieldTypes(f.Type.TypeParams), formatFieldTypes(f.Type.Results), formatFieldTypes(f.Type.Params))
}

// listExcludedFields returns the exported fields that exist on only one revision.
func (e *Edit) listExcludedFields() (fields []string) {
	for _, key := range slices.Sorted(maps.Keys(e.Head)) {
		if baseDecl, headDecl := e.Base[key], e.Head[key]; baseDecl != nil {
			fields = append(fields, slices.DeleteFunc(slices.Concat(baseDecl.fields, headDecl.fields), func(f string) bool {
				return !token.IsExported(f[len(key)+1:]) || slices.Contains(baseDecl.fields, f) && slices.Contains(headDecl.fields, f)
			})...)
		}
	}
	return fields
}

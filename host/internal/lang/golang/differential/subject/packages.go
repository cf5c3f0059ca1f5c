package subject

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"go/ast"
	"go/types"
	"path/filepath"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/git"
)

// maxCallers limits the importing packages whose functions serve as entry points.
const maxCallers = 4

// GoListFunc runs `go list` with args in a module's directory, and returns its standard output.
type GoListFunc func(ctx context.Context, args ...string) ([]byte, error)

// Package is one package of the module, on the head.
type Package struct {
	ImportPath, Name, Export string
	// Dir is relative to the repository's root.
	Dir                                          string
	GoFiles, CgoFiles, TestGoFiles, XTestGoFiles []string
	Imports, TestImports, XTestImports           []string
	Module                                       *struct{ Path string }

	Types *types.Package `json:"-"`
	// Files holds the parsed source files, and TestFiles the parsed test files.
	Files, TestFiles []*ast.File `json:"-"`

	edit    *Edit
	imports []*Package
}

func listPackages(ctx context.Context, list GoListFunc, args ...string) (packages []*Package, err error) {
	out, err := list(ctx, append([]string{"-e"}, args...)...)
	for dec := json.NewDecoder(bytes.NewReader(out)); err == nil && dec.More(); {
		packages = append(packages, new(Package))
		err = dec.Decode(packages[len(packages)-1])
	}
	return packages, err
}

// FindSubjects groups the edits of one module into subjects, which are not yet loaded: one for all library packages,
// and one for each main package.
func FindSubjects(ctx context.Context, c *git.Change, moduleDir string, edits []*Edit, list GoListFunc) ([]*Subject, error) {
	packages, err := listPackages(ctx, list, "-json=ImportPath,Name,Dir,GoFiles,CgoFiles,TestGoFiles,XTestGoFiles,Imports,TestImports,XTestImports,Module", "./...")
	if err != nil {
		return nil, err
	}
	packages = slices.DeleteFunc(packages, func(p *Package) bool { return p.Module == nil || len(p.GoFiles) == 0 })
	byPath := linkPackages(packages, c.Repo.Root, edits)
	groups := [][]*Package{nil}
	for _, p := range packages {
		if p.isEdited() && p.Name == "main" {
			groups = append(groups, []*Package{p})
		} else if p.isEdited() {
			groups[0] = append(groups[0], p)
		}
	}
	groups[0] = addCallers(groups[0], packages)
	var subjects []*Subject
	for _, group := range groups {
		if len(group) > 0 {
			subjects = append(subjects, &Subject{ModuleDir: moduleDir, Packages: group, change: c, packagesByPath: byPath, runGoList: list})
		}
	}
	return subjects, nil
}

func linkPackages(packages []*Package, root string, edits []*Edit) map[string]*Package {
	byPath, byDir := map[string]*Package{}, map[string]*Edit{}
	for _, e := range edits {
		byDir[e.Dir] = e
	}
	for _, p := range packages {
		p.Dir, _ = filepath.Rel(root, p.Dir)
		byPath[p.ImportPath], p.edit = p, byDir[p.Dir]
	}
	for _, p := range packages {
		for _, path := range p.Imports {
			if byPath[path] != nil {
				p.imports = append(p.imports, byPath[path])
			}
		}
	}
	return byPath
}

func (p *Package) isEdited() bool { return p.edit != nil && len(p.edit.ListChangedDecls()) > 0 }

func (p *Package) isTestSupport() bool { return slices.Contains(p.Imports, "testing") }

// addCallers returns edited, its most public importers and the packages between them, in dependency order.
func addCallers(edited, packages []*Package) (ordered []*Package) {
	depends := map[*Package]bool{}
	var isAffected func(p *Package) bool
	isAffected = func(p *Package) bool {
		if _, ok := depends[p]; !ok {
			depends[p] = false // This stops at an import cycle, which the compiler reports.
			depends[p] = slices.Contains(edited, p) || slices.ContainsFunc(p.imports, isAffected)
		}
		return depends[p]
	}
	callers := slices.DeleteFunc(slices.Clone(packages), func(p *Package) bool {
		return !isAffected(p) || p.isEdited() || p.Name == "main" || p.isTestSupport() || strings.Contains(p.Dir, "example")
	})
	slices.SortStableFunc(callers, func(a, b *Package) int { return cmp.Compare(a.rankVisibility(), b.rankVisibility()) })
	seen := map[*Package]bool{}
	var add func(p *Package)
	add = func(p *Package) {
		if isAffected(p) && !seen[p] {
			seen[p] = true
			for _, imported := range p.imports {
				add(imported)
			}
			ordered = append(ordered, p)
		}
	}
	for _, p := range slices.Concat(edited, callers[:min(len(callers), maxCallers)]) {
		add(p)
	}
	return ordered
}

func (p *Package) rankVisibility() int {
	if strings.Contains(p.ImportPath+"/", "/internal/") {
		return 100 + strings.Count(p.ImportPath, "/")
	}
	return strings.Count(p.ImportPath, "/")
}

// ListChangedDecls returns the base and head versions of each declaration that the change edits or adds.
func (p *Package) ListChangedDecls() (decls []*Decl) {
	if p.edit == nil {
		return nil
	}
	for _, d := range p.edit.ListChangedDecls() {
		decls = append(decls, d, p.edit.Base[d.Key])
	}
	return append(decls, p.edit.ListAddedFuncs()...)
}

// ListEdits returns the edits to the subject's packages.
func (s *Subject) ListEdits() (edits []*Edit) {
	for _, p := range s.Packages {
		if p.edit != nil {
			edits = append(edits, p.edit)
		}
	}
	return edits
}

package subject

import (
	"context"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/lang/golang"
)

// Subject is the set of packages under test that are built into one worker.
type Subject struct {
	// ModuleDir is the module's directory, relative to the repository's root.
	ModuleDir string
	// Packages holds the edited packages and their callers, each after its imports.
	Packages []*Package
	// The remaining exported fields are set by LoadPackages.
	Info *types.Info
	API  *API
	// Targets are the functions to exercise.
	Targets []*Target
	// ExcludedFields lists, as "Type.Field", the exported fields that exist on only one revision.
	ExcludedFields []string

	change         *git.Change
	runGoList      GoListFunc
	packagesByPath map[string]*Package
	fset           *token.FileSet
	// loadedPackages and exportFiles are keyed by import path. Export data describes packages outside the subject.
	loadedPackages map[string]*types.Package
	exportFiles    map[string]string
	// factoryPackages are the module's other packages whose functions can construct arguments.
	factoryPackages   []*Package
	standardFactories map[string][]string
	// callDistance is the number of calls from a declaration to the nearest target.
	callDistance map[types.Object]int
}

// LoadPackages type-checks the subject and its tests. Type errors are ignored, because the tests' other imports are not loaded.
func (s *Subject) LoadPackages(ctx context.Context) error {
	s.fset, s.loadedPackages = token.NewFileSet(), map[string]*types.Package{"unsafe": types.Unsafe}
	s.Info = &types.Info{
		Types: map[ast.Expr]types.TypeAndValue{}, Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{},
		Instances: map[*ast.Ident]types.Instance{}, Selections: map[*ast.SelectorExpr]*types.Selection{},
	}
	if err := s.findExports(ctx); err != nil {
		return err
	}
	for _, p := range s.Packages {
		p.Files, p.TestFiles = s.parseFiles(p, p.GoFiles, p.CgoFiles), s.parseFiles(p, p.TestGoFiles)
		p.Types = s.checkTypes(p.ImportPath, slices.Concat(p.Files, p.TestFiles))
	}
	for _, p := range s.Packages {
		external := s.parseFiles(p, p.XTestGoFiles)
		s.checkTypes(p.ImportPath+"_test", external)
		p.TestFiles = append(p.TestFiles, external...)
	}
	for _, p := range s.packagesByPath {
		if p.edit != nil {
			s.ExcludedFields = append(s.ExcludedFields, p.edit.listExcludedFields()...)
		}
	}
	slices.Sort(s.ExcludedFields)
	s.findTargets()
	s.API = newAPI(s)
	return nil
}

func (s *Subject) findExports(ctx context.Context) error {
	var needed, testImports []string
	for _, p := range s.Packages {
		needed, testImports = append(needed, p.Imports...), slices.Concat(testImports, p.TestImports, p.XTestImports)
	}
	imported := slices.Compact(slices.Sorted(slices.Values(slices.Concat(needed, testImports))))
	s.standardFactories = listStandardFactories(imported)
	needed = slices.AppendSeq(needed, maps.Keys(s.standardFactories))
	for _, path := range imported {
		p := s.packagesByPath[path]
		if p != nil && !slices.Contains(s.Packages, p) && !p.isTestSupport() && s.canImport(p) && !s.importsSubject(p, map[*Package]bool{}) {
			s.factoryPackages, needed = append(s.factoryPackages, p), append(needed, path)
		} else if path == "math" { // Tests use its constants.
			needed = append(needed, path)
		}
	}
	needed = slices.DeleteFunc(needed, func(path string) bool { return path == "C" || slices.Contains(s.Packages, s.packagesByPath[path]) })
	slices.Sort(needed)
	compiled, err := listPackages(ctx, s.runGoList, append([]string{"-export", "-json=ImportPath,Export", "--"}, slices.Compact(needed)...)...)
	s.exportFiles = map[string]string{}
	for _, p := range compiled {
		s.exportFiles[p.ImportPath] = p.Export
	}
	return err
}

// importsSubject reports whether p imports any of the subject's packages, directly or transitively.
func (s *Subject) importsSubject(p *Package, seen map[*Package]bool) bool {
	if seen[p] {
		return false
	}
	seen[p] = true
	return slices.ContainsFunc(p.imports, func(q *Package) bool { return slices.Contains(s.Packages, q) || s.importsSubject(q, seen) })
}

// canImport reports whether a package at the module's root may import p on both revisions.
func (s *Subject) canImport(p *Package) bool {
	relativePath := strings.TrimPrefix(p.ImportPath, p.Module.Path) + "/"
	return p.Name != "main" && strings.LastIndex(relativePath, "/internal/") <= 0 && p.existsOnBase()
}

func (p *Package) existsOnBase() bool {
	return p.edit == nil || len(p.edit.baseFiles) > 0 || len(p.edit.headFiles) < len(p.GoFiles)
}

func (s *Subject) parseFiles(p *Package, names ...[]string) (files []*ast.File) {
	for _, name := range slices.Concat(names...) {
		file := path.Join(p.Dir, name)
		if src, _ := s.change.ReadFile(file); src != nil {
			if parsed, err := parser.ParseFile(s.fset, file, src, parser.SkipObjectResolution|parser.ParseComments); err == nil {
				files = append(files, parsed)
			}
		}
	}
	return files
}

func (s *Subject) checkTypes(path string, files []*ast.File) *types.Package {
	config := types.Config{Importer: s, FakeImportC: true, Error: func(error) {}}
	s.loadedPackages[path], _ = config.Check(path, s.fset, files, s.Info)
	return s.loadedPackages[path]
}

// Import implements types.Importer.
func (s *Subject) Import(path string) (*types.Package, error) {
	if p := s.loadedPackages[path]; p != nil && p.Complete() {
		return p, nil
	}
	return golang.ReadExportData(s.exportFiles[path], s.fset, s.loadedPackages, path)
}

// IsDeclaredInTest reports whether a test file declares o.
func (s *Subject) IsDeclaredInTest(o types.Object) bool {
	file := s.fset.File(o.Pos())
	return file != nil && strings.HasSuffix(file.Name(), "_test.go")
}

// FindPackage returns the module's package that has this import path, or nil.
func (s *Subject) FindPackage(path string) *Package {
	if path == "main" {
		return s.Packages[0]
	}
	return s.packagesByPath[path]
}

// LookupStandardType returns the type called name in the standard package path, or int if that package is not loaded.
func (s *Subject) LookupStandardType(path, name string) types.Type {
	if pkg, err := s.Import(path); err == nil {
		return pkg.Scope().Lookup(name).Type()
	}
	return types.Typ[types.Int]
}

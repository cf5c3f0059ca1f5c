package subject

import (
	"fmt"
	"go/types"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/lang/golang/differential/harness"
	"github.com/proven/proven/host/internal/lang/golang/differential/program"
)

// The directory and file that a worker adds to a module. The file sorts last, so its init runs after the package's own.
const (
	workerDir  = "provenworker"
	workerFile = "zzz_proven_worker.go"
)

// WorkerSource is the overlay that turns one revision into a worker executable.
type WorkerSource struct {
	// Files maps a path to its instrumented or generated content.
	Files map[string][]byte
	// MainDir is the directory of the main package to build.
	MainDir string
	// Blocks is indexed by the block IDs in a harness.Outcome.
	Blocks []Block
}

// GenerateWorker returns the worker source for the base or the head. Call it after the last call of [API.LookupSymbol].
func (s *Subject) GenerateWorker(isBase bool) (*WorkerSource, error) {
	w := &WorkerSource{Files: map[string][]byte{}, MainDir: path.Join(s.ModuleDir, workerDir)}
	c := &instrumenter{sideEffectPrefixes: ParseSection(stdlibNames, "side-effects")}
	for _, p := range s.Packages {
		if isBase && !p.existsOnBase() {
			continue
		}
		if err := s.instrumentPackage(w, c, p, isBase); err != nil {
			return nil, err
		}
		w.Files[path.Join(p.Dir, workerFile)] = s.generateRegistration(p.Name, p.Types, nil, hookSource)
	}
	w.Blocks = c.watchedBlocks
	s.addMainPackage(w)
	names, err := fs.Glob(harness.Source, "*.go")
	for _, name := range names {
		w.Files[path.Join(s.ModuleDir, workerDir, "harness", name)], _ = harness.Source.ReadFile(name)
	}
	return w, err
}

const hookSource = `
func provenCountBlock(block int) int { return provenharness.CountBlock(block) }
func provenBlockSideEffect()         { provenharness.BlockSideEffect() }
`

func (s *Subject) instrumentPackage(w *WorkerSource, c *instrumenter, p *Package, isBase bool) error {
	targets := map[string]*Target{}
	for _, t := range s.Targets {
		if t.Package == p {
			targets[t.Key] = t
		}
	}
	readFile := s.change.ReadFile
	if isBase {
		readFile = s.change.ReadBaseFile
	}
	for _, file := range p.listSourceFiles(isBase) {
		src, err := readFile(file)
		if err != nil {
			return err
		} else if src != nil {
			w.Files[file] = c.instrumentFile(file, src, s.findChangedLines(file, isBase), targets)
		}
	}
	return nil
}

func (p *Package) listSourceFiles(isBase bool) (files []string) {
	for _, name := range slices.Concat(p.GoFiles, p.CgoFiles) {
		files = append(files, path.Join(p.Dir, name))
	}
	if isBase && p.edit != nil {
		files = slices.DeleteFunc(files, func(file string) bool { return slices.Contains(p.edit.headFiles, file) })
		return append(files, p.edit.baseFiles...)
	}
	return files
}

func (s *Subject) findChangedLines(file string, isBase bool) map[int]bool {
	lines := map[int]bool{}
	i := slices.IndexFunc(s.change.Files, func(f *git.File) bool { return isBase && f.BasePath() == file || !isBase && f.Path == file })
	if i < 0 {
		return lines
	}
	for _, e := range s.change.Files[i].Edits() {
		start, count := e.HeadStartLine, e.AddedCount
		if isBase {
			start, count = e.BaseStartLine, e.RemovedCount
		}
		for line := range count {
			lines[start+line] = true
		}
	}
	return lines
}

// addMainPackage adds the main package that imports the subject and starts the harness. A subject that is a main
// package is used as is.
func (s *Subject) addMainPackage(w *WorkerSource) {
	var imports []string
	if first := s.Packages[0]; first.Name == "main" {
		w.MainDir = first.Dir
	} else {
		w.Files[path.Join(w.MainDir, "main.go")] = []byte("package main\n\nfunc main() {}\n")
		for _, p := range s.Packages {
			if p.existsOnBase() {
				imports = append(imports, s.addImportBridge(w, p.ImportPath, p.Dir))
			}
		}
	}
	w.Files[path.Join(w.MainDir, "z"+workerFile)] = s.generateRegistration("main", nil, imports, "\nfunc init() { provenharness.Main() }\n")
}

// addImportBridge returns a path through which the module's root can import importPath. It adds a forwarding package
// beside each internal directory that prevents a direct import.
func (s *Subject) addImportBridge(w *WorkerSource, importPath, dir string) string {
	internalIndex := strings.LastIndex(importPath+"/", "/internal/")
	if internalIndex <= len(s.Packages[0].Module.Path) {
		return importPath
	}
	bridgeDir := path.Join(strings.TrimSuffix(dir, importPath[internalIndex:]), workerDir)
	w.Files[path.Join(bridgeDir, fmt.Sprintf("import%d.go", len(w.Files)))] = fmt.Appendf(nil, "package %s\n\nimport _ %q\n", workerDir, importPath)
	return s.addImportBridge(w, importPath[:internalIndex]+"/"+workerDir, bridgeDir)
}

// generateRegistration returns a file that registers the symbols of localPackage with the harness or, if localPackage
// is nil, all symbols from outside the subject.
func (s *Subject) generateRegistration(name string, localPackage *types.Package, imports []string, trailer string) []byte {
	isRegisteredHere := func(o types.Object) bool {
		return o.Pkg() == localPackage || localPackage == nil && !slices.Contains(s.Packages, s.packagesByPath[o.Pkg().Path()])
	}
	writer, entries := &program.Writer{LocalPackage: localPackage, ImportPrefix: "proven_"}, ""
	for _, key := range slices.Sorted(maps.Keys(s.API.funcsByKey)) {
		if f := s.API.funcsByKey[key]; isRegisteredHere(f.Object) {
			entries += fmt.Sprintf("\t\t%q: %s%s,\n", key, strings.Repeat("&", strings.Count(key[:1], "&")), writer.FormatFunc(f))
		}
	}
	for _, t := range s.API.Types {
		if isRegisteredHere(t.Obj()) {
			entries += fmt.Sprintf("\t\t%q: (*%s)(nil),\n", "type "+t.String(), writer.FormatType(t))
		}
	}
	src := fmt.Appendf(nil, "package %s\n\nimport provenharness %q\n", name, path.Join(s.Packages[0].Module.Path, workerDir, "harness"))
	for _, imported := range imports {
		src = fmt.Appendf(src, "import _ %q\n", imported)
	}
	for _, imported := range slices.Sorted(maps.Keys(writer.Imports)) {
		src = fmt.Appendf(src, "import %s %q\n", writer.Imports[imported], imported)
	}
	return fmt.Appendf(src, "\nfunc init() {\n\tprovenharness.Register(map[string]interface{}{\n%s\t})\n}\n%s", entries, trailer)
}

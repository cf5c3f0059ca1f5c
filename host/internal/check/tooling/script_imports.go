package tooling

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/check"
)

const packageManifestFile = "package.json"

// detectLanguage returns the language of a script from the shebang line of text, or else from the suffix of file.
func detectLanguage(file, text string) string {
	firstLine, _, _ := strings.Cut(text, "\n")
	if shebang, ok := strings.CutPrefix(firstLine, "#!"); ok {
		for word := range strings.FieldsSeq(shebang) {
			if p := lookupProgram(word); p.Operand == "script" {
				return p.Language
			}
		}
		return ""
	}
	return map[string]string{".sh": "shell", ".bash": "shell", ".py": "python", ".js": "javascript", ".mjs": "javascript", ".ts": "javascript"}[path.Ext(file)]
}

var (
	relativeImportPattern = check.CompileRegexpLazily(`(?:require\(|import\(?|from)\s*['"](\./[^'"]+)['"]`)
	pythonImportPattern   = check.CompileRegexpLazily(`(?m)(?:^|;)[ \t]*(?:from[ \t]+\.?(\w+)|import[ \t]+([\w., \t]+))`)
)

func (f *scriptFinder) addJavaScriptModule(file string, s *shellScope) {
	for _, suffix := range []string{"", ".js", ".ts", "/index.js"} {
		f.analyzeScript(file+suffix, "javascript", s)
	}
}

// addPythonImports adds the modules that text imports and that Python would search for in dir. Existing modules in the
// repository root are the project itself, so there only absent ones are added: a new one could shadow a library.
func (f *scriptFinder) addPythonImports(text, dir string, s *shellScope) {
	for _, match := range pythonImportPattern().FindAllStringSubmatch(text, -1) {
		for name := range strings.SplitSeq(match[1]+match[2], ",") {
			name, _, _ = strings.Cut(strings.TrimSpace(name), " ")
			name, _, _ = strings.Cut(name, ".")
			if dir != virtualRoot || f.LookupEntry(f.sourceTree, name).Mode == 0 && f.LookupEntry(f.sourceTree, name+".py").Mode == 0 {
				f.analyzeScript(path.Join(dir, name+".py"), "python", s)
				f.analyzeScript(path.Join(dir, name, "__init__.py"), "python", s)
			}
		}
	}
}

// addPackageScript analyzes the package.json script called name, and reports whether it exists.
func (f *scriptFinder) addPackageScript(name string, s *shellScope) bool {
	var manifest struct{ Scripts map[string]string }
	_ = json.Unmarshal(f.ReadFile(f.sourceTree, s.toRepoPath(packageManifestFile)), &manifest) // an invalid manifest has no scripts
	if manifest.Scripts[name] == "" {
		return false
	}
	f.addScript(".npmrc", "", s.newIndirectScope()) // .npmrc can select the shell
	if f.addScript(packageManifestFile, name, s) != "" {
		for _, prefix := range []string{"pre", "", "post"} {
			f.analyzeShell(manifest.Scripts[prefix+name], s.newIndirectScope())
		}
	}
	return true
}

// addCompiledSources adds the source files that p.Compile.Subcommand compiles and runs, without their imports.
func (f *scriptFinder) addCompiledSources(p program, args []string, s *shellScope) {
	if args[0] != p.Compile.Subcommand {
		return
	}
	for i := 1; i < len(args); i++ {
		switch arg := args[i]; {
		case slices.Contains(p.ValueOptions, arg):
			i++
		case strings.HasPrefix(arg, "-"):
		case strings.HasSuffix(arg, p.Compile.Suffix):
			f.addScript(arg, "", s)
			if i+1 < len(args) && !strings.HasSuffix(args[i+1], p.Compile.Suffix) {
				return
			}
		default:
			f.addSourceDirectory(p, arg, s)
			return
		}
	}
}

func (f *scriptFinder) addSourceDirectory(p program, dir string, s *shellScope) {
	if s.resolvePath(dir) == virtualRoot { // the root package is more likely the program under test than a script
		s = s.newIndirectScope()
	} else if s.toRepoPath(dir) == "" {
		return
	}
	for _, tree := range []string{f.sourceTree, f.headTree} {
		for name := range f.ListEntries(tree, s.toRepoPath(dir)) {
			if strings.HasSuffix(name, p.Compile.Suffix) && !strings.HasSuffix(name, p.Compile.Exclude) {
				f.addScript(path.Join(dir, name), "", s)
			}
		}
	}
}

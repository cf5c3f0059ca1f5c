package tooling

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/git/gittree"
)

// These limits bound the analysis of recursive scripts.
const (
	maxScripts      = 2000
	maxNestingDepth = 200
	maxShellBytes   = 512 << 10
)

// scriptFinder statically determines which files a command executes, as opposed to the input files that it measures.
type scriptFinder struct {
	*gittree.Reader
	sourceTree, headTree string
	// scripts maps each path to true if `run` starts it directly, or false if a script does. The path may not exist, in
	// which case it must remain absent.
	scripts        map[string]bool
	visitedScripts map[visitKey]bool
	// remainingBytes is the amount of shell source that may still be parsed.
	remainingBytes int
	// nestingDepth is the current nesting depth of shell sources.
	nestingDepth int
}

type visitKey struct {
	file, task, dir string
	isDirect        bool
}

// FindScripts analyzes command against sourceTree and returns the scripts that it executes. Where a program executes
// every file of some type, such files in headTree are included too.
func FindScripts(r *gittree.Reader, command, sourceTree, headTree string) map[string]bool {
	f := &scriptFinder{r, sourceTree, headTree, map[string]bool{}, map[visitKey]bool{}, maxShellBytes + len(command), 0}
	f.analyzeShell(command, &shellScope{dir: virtualRoot, vars: map[string]string{}, isDirect: true})
	return f.scripts
}

func (f *scriptFinder) analyzeCommand(args []string, s *shellScope) {
	switch {
	case len(args) == 0:
	case args[0] == "": // an unknown variable, which may be an interpreter or a linter
		if i := slices.IndexFunc(args, func(arg string) bool { return arg != "" && arg[0] != '-' }); i > 0 && detectLanguage(args[i], "") != "" {
			f.analyzeScript(args[i], "", s.newIndirectScope())
		}
	case args[0] == "popd" || slices.Equal(args, []string{"cd", "-"}):
		s.dir, s.vars["OLDPWD"] = cmp.Or(s.vars["OLDPWD"], s.dir), s.dir
	case args[0] == "cd" || args[0] == "pushd":
		s.dir, s.vars["OLDPWD"] = s.resolvePath(args[len(args)-1]), s.dir
	case args[0] == "eval":
		f.analyzeShell(strings.Join(args[1:], " "), s)
	default:
		if strings.Contains(args[0], "/") {
			f.analyzeScript(args[0], "", s)
		} else if s.vars["PATH"] != "" {
			for dir := range strings.SplitSeq(s.vars["PATH"], ":") {
				if dir != "" {
					f.analyzeScript(path.Join(dir, args[0]), "", s)
				}
			}
		}
		if p := lookupProgram(args[0]); p.Names != nil {
			f.analyzeProgram(p, args, s)
		}
	}
}

// addScript records file as a script and returns its source, or "" if it needs no analysis.
func (f *scriptFinder) addScript(file, task string, s *shellScope) string {
	v := visitKey{s.toRepoPath(file), task, s.dir, s.isDirect}
	if v.file == "" || f.visitedScripts[v] || len(f.visitedScripts) > maxScripts {
		return ""
	}
	f.visitedScripts[v] = true
	target, links := f.ResolveSymlinks(f.sourceTree, v.file)
	for _, scriptPath := range append(links, target) {
		if scriptPath != "" {
			f.scripts[scriptPath] = f.scripts[scriptPath] || s.isDirect
		}
	}
	return strings.ReplaceAll(string(f.ReadFile(f.sourceTree, v.file)), "\r\n", "\n")
}

// analyzeSourcedFile analyzes file in the scope s of the shell that sources it, as part of that script.
func (f *scriptFinder) analyzeSourcedFile(file string, s *shellScope) {
	sourced := s.newIndirectScope()
	sourced.isDirect = s.isDirect || s.vars[directScriptMarker] != ""
	text := f.addScript(file, "", sourced)
	sourced.isDirect, sourced.vars["BASH_SOURCE"] = false, s.resolvePath(file)
	f.analyzeShell(text, sourced)
	sourced.vars["BASH_SOURCE"] = s.vars["BASH_SOURCE"]
	s.dir, s.vars = sourced.dir, sourced.vars
}

// directScriptMarker is a pseudo-variable, not a valid shell name, that is set inside a script that `run` starts.
const directScriptMarker = "-"

func (f *scriptFinder) analyzeScript(file, language string, s *shellScope) {
	text, inner, scriptPath := f.addScript(file, "", s), s.newIndirectScope(), s.resolvePath(file)
	if text == "" {
		return
	}
	inner.vars["0"], inner.vars["BASH_SOURCE"], inner.vars[directScriptMarker] = scriptPath, scriptPath, ""
	if s.isDirect {
		inner.vars[directScriptMarker] = "yes"
	}
	switch cmp.Or(language, detectLanguage(file, text)) {
	case "shell":
		f.analyzeShell(text, inner)
	case "python":
		f.addPythonImports(text, path.Dir(scriptPath), inner)
	case "javascript":
		for _, match := range relativeImportPattern().FindAllStringSubmatch(text, -1) {
			if path.Dir(scriptPath) != virtualRoot {
				f.addJavaScriptModule(path.Join(path.Dir(scriptPath), match[1]), inner)
			}
		}
	}
}

package tooling

import (
	"cmp"
	_ "embed"
	"path"
	"slices"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"
)

//go:embed programs.yaml
var programsYAML []byte

// program describes which arguments of a command are scripts. programs.yaml documents its fields.
type program struct {
	Names, Skip, Inline, Script, Preload, Chdir, Defaults []string
	ValueOptions                                          []string `yaml:"value_options"`
	Operand, Language                                     string
	Compile                                               struct{ Subcommand, Suffix, Exclude string }
}

var loadPrograms = sync.OnceValue(func() (all []program) {
	if err := yaml.Unmarshal(programsYAML, &all); err != nil {
		panic(err)
	}
	return all
})

func lookupProgram(command string) program {
	name := path.Base(command)
	name = cmp.Or(strings.TrimRight(name, "0123456789."), name)
	for _, p := range loadPrograms() {
		if slices.Contains(p.Names, name) {
			return p
		}
	}
	return program{}
}

// analyzeProgram parses the options in args, a command line of p, up to the first operand.
func (f *scriptFinder) analyzeProgram(p program, args []string, s *shellScope) {
	if args[0] != "." && args[0] != "source" {
		s = s.newSubshell()
	} else if len(args) > 1 {
		f.analyzeSourcedFile(args[1], s)
		return
	}
	var scriptFiles, goals []string
	for i := 1; i < len(args); i++ {
		option, value, hasInlineValue := strings.Cut(args[i], "=")
		consumeOption := func(options []string) bool {
			found := slices.Contains(options, option)
			if found && !hasInlineValue && i+1 < len(args) {
				i++
				value = args[i]
			}
			return found
		}
		switch {
		case slices.Contains(p.Skip, option) || consumeOption(p.ValueOptions):
		case consumeOption(p.Chdir):
			s.dir = s.resolvePath(value)
		case consumeOption(p.Preload):
			f.analyzeScript(value, p.Language, s)
		case consumeOption(p.Script):
			scriptFiles = append(scriptFiles, value)
		case consumeOption(p.Inline) || p.hasCombinedInlineOption(option) && consumeOption([]string{option}):
			f.analyzeInlineCode(p, option, value, s)
			return
		case strings.HasPrefix(option, "-"):
		case p.Operand != "script" && (hasInlineValue || isNumericArgument(option)):
		case p.Operand == "":
			goals = append(goals, option)
		default:
			f.analyzeOperand(p, args[i:], s)
			return
		}
	}
	if scriptFiles == nil && p.Operand == "script" && s.stdinPath != "" {
		scriptFiles = []string{s.stdinPath}
	} else if scriptFiles == nil {
		scriptFiles = p.Defaults
	}
	if p.Language == "make" {
		f.analyzeMakefiles(scriptFiles, goals, s)
		return
	}
	for _, file := range scriptFiles {
		f.analyzeScript(file, p.Language, s)
	}
}

// hasCombinedInlineOption reports whether option is a group of short options that ends in an inline one, as in `sh
// -ec`.
func (p program) hasCombinedInlineOption(option string) bool {
	return len(option) > 2 && len(option) < 7 && option[0] == '-' && strings.Trim(option[1:], "abcdefghijklnpqrstuvwxyzEBO0") == "" &&
		slices.Contains(p.Inline, "-"+option[len(option)-1:])
}

// isNumericArgument reports whether word is empty or starts with a digit, like 5m in `timeout 5m`.
func isNumericArgument(word string) bool { return word == "" || '0' <= word[0] && word[0] <= '9' }

func (f *scriptFinder) analyzeInlineCode(p program, option, value string, s *shellScope) {
	switch {
	case p.Language == "shell" && strings.HasSuffix(option, "c"):
		f.analyzeShell(value, s)
	case p.Language == "python" && strings.HasSuffix(option, "m"):
		// Python searches the working directory first, even for pytest.
		module := strings.ReplaceAll(value, ".", "/")
		f.analyzeScript(module+".py", "python", s)
		f.analyzeScript(module+"/__main__.py", "python", s)
		for ; module != "." && module != "/"; module = path.Dir(module) {
			f.analyzeScript(module+"/__init__.py", "", s.newIndirectScope())
		}
	case p.Language == "python":
		f.addPythonImports(value, s.dir, s.newIndirectScope())
	}
}

func (f *scriptFinder) analyzeOperand(p program, args []string, s *shellScope) {
	switch {
	case p.Compile.Subcommand != "":
		f.addCompiledSources(p, args, s)
	case p.Operand == "task" && f.addPackageScript(args[0], s):
	case p.Operand == "script":
		f.analyzeScript(args[0], p.Language, s)
		if p.Language == "python" {
			f.analyzeScript(args[0]+"/__main__.py", p.Language, s)
		} else if p.Language == "javascript" && path.Ext(args[0]) == "" && !f.addPackageScript(args[0], s) {
			f.addJavaScriptModule(args[0], s)
		}
	case path.Ext(args[0]) != "" && lookupProgram(args[0]).Names == nil: // as in `uv run size.py`
		f.analyzeScript(args[0], "", s)
	default:
		f.analyzeCommand(args, s)
	}
}

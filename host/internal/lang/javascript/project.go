package javascript

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/pathclass"
)

// The supported test frameworks.
const (
	frameworkVitest = "vitest"
	frameworkJest   = "jest"
	frameworkNode   = "node"
)

// project is a package with tests, and the settings with which its scripts run them.
type project struct {
	framework string
	// env and flags are the variables and flags of the test script that the tests need, and patterns
	// are the file arguments that it passes to node.
	env, flags, patterns []string
}

// forwardedFlags lists, by framework, the script flags that affect how tests load. A trailing = marks
// a flag with a value, which may be the next word; a trailing * marks a prefix.
var forwardedFlags = map[string][]string{
	frameworkVitest: {"--config=", "-c=", "--root=", "-r=", "--dir=", "--environment=", "--project=", "--exclude=", "--globals", "--dom", "--no-file-parallelism",
		"--mode=", "--pool=", "--no-isolate", "--testTimeout=", "--test-timeout=", "--passWithNoTests", "--typecheck"},
	frameworkJest: {"--config=", "-c=", "--env=", "--rootDir=", "--runInBand", "-i", "--testTimeout="},
	frameworkNode: {"--import=", "--require=", "-r=", "--loader=", "--experimental-loader=", "--conditions=", "-C=", "--test-concurrency=", "--test-timeout=",
		"--env-file-if-exists=", "--env-file=", "--test-force-exit", "--expose-*", "--enable-*", "--no-*", "--experimental-*"},
}

// detectProject identifies the test framework in dir from the test scripts, then from configuration
// files, and then, if no script names another tool, from dependencies and imports.
func detectProject(ctx context.Context, snapshot *execution.Snapshot, dir string) project {
	manifest := gjson.Parse(layout.ReadManifests(snapshot, dir))
	scripts := []string{manifest.Get("scripts.test").Str}
	manifest.Get("scripts").ForEach(func(name, script gjson.Result) bool {
		if testWords := strings.Fields(scripts[0]); slices.Contains(testWords, name.Str) {
			scripts = append(scripts, script.Str)
		}
		return true
	})
	for _, script := range append(scripts, manifest.Get("scripts.test:unit").Str, manifest.Get("scripts.unit").Str) {
		for _, command := range regexp.MustCompile(`&&|\|\||;`).Split(script, -1) {
			if p := parseScriptCommand(command); p.framework != "" {
				return p
			}
		}
	}
	hasNoTestScript := scripts[0] == "" || strings.Contains(scripts[0], "no test specified")
	for _, name := range []string{frameworkVitest, frameworkJest} {
		hasConfigFile := slices.ContainsFunc(snapshot.ListNames(dir), func(file string) bool { return strings.HasPrefix(file, name+".config.") })
		if hasConfigFile || manifest.Get(name).Exists() || hasNoTestScript && manifest.Get("devDependencies."+name).Exists() {
			return project{framework: name}
		}
	}
	if len(findNodeTestImporters(ctx, snapshot, dir)) > 0 {
		return project{framework: frameworkNode}
	}
	return project{}
}

// parseScriptCommand parses one command of a script, such as `TZ=UTC c8 node --import tsx --test test/*.ts`.
func parseScriptCommand(command string) (p project) {
	words := regexp.MustCompile(`(?:[^\s"']+|"[^"]*"|'[^']*')+`).FindAllString(command, -1)
	for i := range words {
		words[i] = strings.NewReplacer(`"`, "", "'", "").Replace(words[i])
	}
	for i, word := range words {
		name, _, isAssignment := strings.Cut(word, "=")
		switch program := strings.TrimSuffix(strings.TrimSuffix(path.Base(word), ".js"), ".mjs"); {
		case isAssignment && name != "" && name == strings.ToUpper(name) && name[0] != '-':
			p.env = append(p.env, word)
		case word == "--experimental-vm-modules":
			p.env = append(p.env, "NODE_OPTIONS="+word)
		case program == frameworkVitest || program == frameworkJest:
			p.framework = program
		case program == frameworkNode && slices.Contains(words, "--test"):
			p.framework = frameworkNode
		case program == "tsx" && slices.Contains(words, "--test"):
			p.framework, p.flags = frameworkNode, []string{"--import=tsx"}
		}
		if p.framework != "" {
			p.parseArguments(words[i+1:])
			break
		}
	}
	return p
}

func (p *project) parseArguments(words []string) {
	for i := 0; i < len(words); i++ {
		word := words[i]
		if slices.Contains(forwardedFlags[p.framework], word+"=") && i+1 < len(words) {
			i++
			if strings.HasPrefix(word, "--") {
				p.flags = append(p.flags, word+"="+words[i])
			} else {
				p.flags = append(p.flags, word, words[i])
			}
		} else if slices.ContainsFunc(forwardedFlags[p.framework], func(flag string) bool { return matchesFlag(word, flag) }) {
			p.flags = append(p.flags, word)
		} else if !strings.HasPrefix(word, "-") {
			p.patterns = append(p.patterns, word)
		}
	}
}

func matchesFlag(word, flag string) bool {
	prefix := strings.TrimSuffix(flag, "*")
	return word == flag || strings.ContainsAny(flag, "=*") && strings.HasPrefix(word, prefix) && !strings.Contains(word, "coverage")
}

// findNodeTestImporters returns the test files of the package in dir that import node:test.
func findNodeTestImporters(ctx context.Context, snapshot *execution.Snapshot, dir string) []string {
	return slices.DeleteFunc(snapshot.Grep(ctx, `["']node:test["']`, "**/*.*js", "**/*.*ts"), func(file string) bool { return !isTestOfPackage(snapshot, dir, file) })
}

func isTestOfPackage(snapshot *execution.Snapshot, dir, file string) bool {
	if !pathclass.IsWithin(dir, file) || !(Runner{}).IsTestFile(file) || pathclass.IsOutsideProject(file) {
		return false
	}
	owner, _ := layout.FindPackageDir(snapshot, path.Dir(file))
	return owner == dir
}

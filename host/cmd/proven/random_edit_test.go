package main

import (
	"maps"
	"math/rand/v2"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const kindSource = "source"

// fileKinds classifies a path by its first matching pattern. It does not use Proven's own
// classification, so that a mistake there cannot keep a file from being edited.
var fileKinds = []struct {
	name    string
	pattern *regexp.Regexp
}{
	{"manifest", regexp.MustCompile(`(^|/)(go\.(mod|sum|work)|package\.json|pyproject\.toml|setup\.(py|cfg)|requirements[^/]*\.txt|Cargo\.toml|pom\.xml|[^/]*[.-]lock(\.json|\.yaml)?)$`)},
	{"configuration", regexp.MustCompile(`^\.|(^|/)([^/]*\.config\.[^/]*|conftest\.py|tsconfig[^/]*\.json)$`)},
	{"test", regexp.MustCompile(`(_test\.go|(^|/)(tests?|__tests__)/.*\.(py|[cm]?[jt]sx?|rs|java)|(^|/)test_[^/]*\.py|\.(test|spec)\.[cm]?[jt]sx?)$`)},
	{"data", regexp.MustCompile(`(^|/)(testdata|tests?|__tests__|__snapshots__|fixtures?|data)/`)},
	{kindSource, regexp.MustCompile(`\.(go|py|[cm]?[jt]sx?|rs|java)$`)},
	{"document", regexp.MustCompile(`\.(md|rst|adoc)$|(^|/)[A-Z]+(\.txt)?$|^docs?/`)},
	{"configuration", regexp.MustCompile(`^[^/]*$`)},
	{"data", regexp.MustCompile(``)},
}

// groupFilesByKind partitions paths by the names in fileKinds.
func groupFilesByKind(paths []string) map[string][]string {
	groups := map[string][]string{}
	for _, file := range paths {
		for _, kind := range fileKinds {
			if kind.pattern.MatchString(file) {
				groups[kind.name] = append(groups[kind.name], file)
				break
			}
		}
	}
	return groups
}

// fileVersion is a file's path and content. The path of a deleted file is empty.
type fileVersion struct{ path, content string }

var (
	linePattern     = regexp.MustCompile(`(?m)^.*\S.*\n`)
	linePairPattern = regexp.MustCompile(`(?m)^.*\S.*\n.*\S.*\n`)
	tokenPattern    = regexp.MustCompile(`[A-Za-z_]\w*`)
	numberPattern   = regexp.MustCompile(`\b\d{1,9}\b`)
	operatorPattern = regexp.MustCompile(`[=!]==?|[<>]=?|&&|\|\||[-+*]|\b(and|or|true|True|false|False)\b`)

	operatorReplacements = map[string]string{
		"==": "!=", "!=": "==", "===": "!==", "!==": "===", "<": "<=", "<=": "<", ">": ">=", ">=": ">", "&&": "||", "||": "&&",
		"+": "-", "-": "+", "*": "+", "and": "or", "or": "and", "true": "false", "false": "true", "True": "False", "False": "True",
	}
)

// editFunc returns an edited version of a file, or the same version if the edit does not apply.
type editFunc func(*rand.Rand, fileVersion) fileVersion

// editOperations holds the edits by name.
var editOperations = map[string]editFunc{
	"delete-line":    newMatchEdit(linePattern, func(string) string { return "" }),
	"duplicate-line": newMatchEdit(linePattern, func(line string) string { return line + line }),
	"swap-lines": newMatchEdit(linePairPattern, func(pair string) string {
		first, second, _ := strings.Cut(pair, "\n")
		return second + first + "\n"
	}),
	"change-token": newMatchEdit(tokenPattern, func(token string) string { return token + "x" }),
	"change-number": newMatchEdit(numberPattern, func(digits string) string {
		number, _ := strconv.Atoi(digits)
		return strconv.Itoa(number + 1)
	}),
	"change-operator": newMatchEdit(operatorPattern, func(operator string) string { return operatorReplacements[operator] }),
	"delete-file":     func(*rand.Rand, fileVersion) fileVersion { return fileVersion{} },
	"empty-file":      func(_ *rand.Rand, file fileVersion) fileVersion { return fileVersion{file.path, ""} },
	"rename-file": func(random *rand.Rand, file fileVersion) fileVersion {
		dir, name := path.Split(file.path)
		extension := path.Ext(name)
		names := []string{"renamed_" + name, strings.TrimSuffix(name, extension) + "_renamed" + extension, name + ".bak"}
		return fileVersion{dir + pickRandom(random, names), file.content}
	},
}

func pickRandom[T any](random *rand.Rand, items []T) T { return items[random.IntN(len(items))] }

// newMatchEdit returns an edit that applies replace to one random match of pattern.
func newMatchEdit(pattern *regexp.Regexp, replace func(match string) string) editFunc {
	return func(random *rand.Rand, file fileVersion) fileVersion {
		if matches := pattern.FindAllStringIndex(file.content, -1); len(matches) > 0 {
			match := pickRandom(random, matches)
			file.content = file.content[:match[0]] + replace(file.content[match[0]:match[1]]) + file.content[match[1]:]
		}
		return file
	}
}

// randomEdit is one edit of one file.
type randomEdit struct {
	kind, operation string
	before, after   fileVersion
}

// generateEdit returns the edit with the given index in the sequence for seed. The kinds of file
// alternate, so that each gets an equal share however few files it has.
func generateEdit(seed uint64, index int, paths []string, readFile func(string) string) randomEdit {
	groups := groupFilesByKind(paths)
	kind := slices.Sorted(maps.Keys(groups))[index%len(groups)]
	random := rand.New(rand.NewPCG(seed, uint64(index)))
	for {
		file, operation := pickRandom(random, groups[kind]), pickRandom(random, slices.Sorted(maps.Keys(editOperations)))
		before := fileVersion{file, readFile(file)}
		if after := editOperations[operation](random, before); after != before {
			return randomEdit{kind, operation, before, after}
		}
	}
}

func TestGenerateEditCoversEveryKindAndOperation(t *testing.T) {
	kindByPath := map[string]string{
		"go.mod": "manifest", "web/pnpm-lock.yaml": "manifest", "vitest.config.ts": "configuration", ".github/ci.yml": "configuration",
		"a/a_test.go": "test", "tests/test_a.py": "test", "a/testdata/a.go": "data", "tests/data/a.md": "data",
		"a/a.go": kindSource, "src/a.ts": kindSource, "README.md": "document", "LICENSE": "document",
	}
	paths := slices.Sorted(maps.Keys(kindByPath))
	readFile := func(string) string { return "a = 1\nb = a < 2\n" }
	countByKind, countByOperation := map[string]int{}, map[string]int{}
	for index := range 120 {
		edit := generateEdit(1, index, paths, readFile)
		if edit.kind != kindByPath[edit.before.path] || edit.after == edit.before || edit != generateEdit(1, index, paths, readFile) {
			t.Errorf("edit %d has the wrong kind, changes nothing or is not repeatable: %+v", index, edit)
		}
		countByKind[edit.kind]++
		countByOperation[edit.operation]++
	}
	if len(countByOperation) != len(editOperations) || !slices.Equal(slices.Collect(maps.Values(countByKind)), slices.Repeat([]int{20}, 6)) {
		t.Errorf("expected every operation and 20 edits of each kind, got %v and %v", countByOperation, countByKind)
	}
}

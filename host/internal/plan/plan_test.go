package plan

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/sdk"
)

// pathCase is a path with its expected classification, written independently of the code under test.
type pathCase struct {
	path        string
	reducedKind string // the only reduced plan that it qualifies for, or ""
	class       string
}

var pathCases = []pathCase{
	{"README.md", Documentation, "docs"}, {"docs/Guide.RST", Documentation, "docs"}, {"notes.txt", Documentation, "docs"},
	{"tests/README.md", Documentation, "docs"}, {"requirements/goals.md", Documentation, "docs"}, {"docs/auth.md", Documentation, "security"},
	{"go.mod", Dependency, "backend"}, {"tools/go.sum", Dependency, "backend"}, {"requirements.txt", Dependency, "backend"},
	{"requirements/dev.txt", Dependency, "backend"}, {"web/yarn.lock", Dependency, "backend"}, {"auth/go.mod", Dependency, "security"},
	{"main.go", "", "backend"}, {"docs/page.mdx", "", "backend"}, {"CMakeLists.txt", "", "backend"}, {"docs/conf.py", "", "backend"},
	{"p/testdata/want.txt", "", "backend"}, {"tests/input.md", "", "backend"}, {"vendor/x/go.mod", "", "backend"},
	{"vendor/modules.txt", "", "backend"}, {"testdata/go.mod", "", "backend"}, {"README.md.sh", "", "backend"}, {"setup.py", "", "backend"},
	{"author.go", "", "backend"}, {"tokenizer.go", "", "backend"}, {"OAuth2Client.java", "", "security"}, {"JWTParser.kt", "", "security"},
	{".github/workflows/ci.yml", "", "security"}, {"app/.env.local", "", "security"}, {"ios/App.swift", "", "mobile"}, {"site.css", "", "ui"},
}

func newEditedFile(path string) *git.File {
	return &git.File{Path: path, Old: git.Entry{Mode: git.ModeFile}, New: git.Entry{Mode: git.ModeFile}}
}

func TestBuildPlanClassifiesPaths(t *testing.T) {
	policy := settings.DefaultPolicy()
	for _, expected := range pathCases {
		files := []*git.File{newEditedFile(expected.path)}
		if p, _ := buildPlan(files, &policy, nil, nil); p.Class() != expected.class {
			t.Errorf("%s is in class %s, expected %s", expected.path, p.Class(), expected.class)
		}
		for _, intent := range []string{Documentation, Dependency} {
			if p, _ := buildPlan(files, &policy, &sdk.IntentResponse{Intent: intent}, nil); (p.Kind() == intent) != (expected.reducedKind == intent) {
				t.Errorf("%s with intent %s gets the %s plan", expected.path, intent, p.Kind())
			}
		}
	}
}

func TestGuardRejectsUnverifiedReducedPlans(t *testing.T) {
	modes := rapid.SampledFrom([]git.Mode{git.ModeFile, git.ModeFile, git.ModeFile, git.ModeFile, git.ModeFile, 0, git.ModeExecutable, git.ModeSymlink, git.ModeSubmodule})
	rapid.Check(t, func(t *rapid.T) {
		policy := settings.DefaultPolicy()
		policy.ClassOrder = rapid.Permutation(policy.ClassOrder).Draw(t, "order")
		policy.ProseSuffixes = append(policy.ProseSuffixes, ".go", ".mdx", ".py")
		policy.PathRules = []settings.PathRule{{Paths: settings.Globs{"*.go"}, Class: "docs"}}
		intent := rapid.OneOf(rapid.SampledFrom(validIntents[:2]), rapid.SampledFrom(validIntents), rapid.String()).Draw(t, "intent")

		var files []*git.File
		var unverifiedPaths []result.Path
		for range rapid.IntRange(1, 4).Draw(t, "files") {
			drawn := rapid.SliceOfNDistinct(rapid.SampledFrom(pathCases), 1, 2, rapid.ID).Draw(t, "paths")
			f := &git.File{Path: drawn[0].path, IsBinary: rapid.IntRange(0, 7).Draw(t, "binary") == 7,
				Old: git.Entry{Mode: modes.Draw(t, "old")}, New: git.Entry{Mode: modes.Draw(t, "new")}}
			if len(drawn) == 2 {
				f.OldPath = drawn[1].path
			}
			special := f.IsBinary || max(f.Old.Mode, f.New.Mode) > git.ModeFile
			for _, p := range drawn {
				if special || p.reducedKind != intent {
					unverifiedPaths = append(unverifiedPaths, result.Path(p.path))
				}
			}
			files = append(files, f)
		}

		withoutPlanner, _ := buildPlan(files, &policy, nil, nil)
		p, _ := buildPlan(files, &policy, &sdk.IntentResponse{Intent: intent}, nil)
		actual, isReduced := p.Summary(), intent == Documentation || intent == Dependency
		switch {
		case isHigherClass(&policy, withoutPlanner.Class(), actual.Class) || withoutPlanner.IsDoubled() && !actual.Doubled:
			t.Fatalf("%+v is weaker than the plan without a planner: %+v", actual, withoutPlanner.Summary())
		case isReduced && unverifiedPaths != nil:
			if actual.Kind != Full || !actual.Doubled || isHigherClass(&policy, "security", actual.Class) || !slices.Equal(actual.Guard.Unverified, unverifiedPaths) {
				t.Fatalf("%+v, expected it raised for %v", actual, unverifiedPaths)
			}
		case actual.Guard.Raised || actual.Class != withoutPlanner.Class() || (actual.Kind != Full) != isReduced:
			t.Fatalf("%+v, expected the planner's intent to be accepted", actual)
		}
	})
}

func TestIsDependencyEdit(t *testing.T) {
	for _, c := range []struct {
		path, before, after string
		expected            bool
	}{
		{"package.json", `{"dependencies":{"a":"1"}}`, "\uFEFF{\r\n\"devDependencies\":{\"@b/c\":\"2\"}}", true},
		{"package.json", `{}`, `{"scripts":{"postinstall":"sh x"}}`, false},
		{"package.json", `{"jest":{"bail":1}}`, `{}`, false},
		{"package.json", `{}`, `{"dependencies":`, false},
		{"composer.json", `{}`, `{"autoload":{"files":["x.php"]}}`, false},
		{"Cargo.toml", "[dependencies]\na='1'", "[target.'cfg(unix)'.dependencies]\na='2'", true},
		{"Cargo.toml", "[package]\nname='a'", "[package]\nname='a'\nbuild='x.rs'", false},
		{"pyproject.toml", "[project]\ndependencies=['a']", "[project]\ndependencies=['a>2']", true},
		{"pyproject.toml", "", "[tool.pytest.ini_options]\naddopts='-k none'", false},
		{"pom.xml", "<project><properties><a.version>1</a.version></properties></project>", "<project><properties/>\n<dependencies><dependency/></dependencies></project>", true},
		{"pom.xml", "<project><properties/></project>", "<project><properties><skipTests>true</skipTests></properties></project>", false},
		{"Gemfile", "source 'x'\ngem 'a'", "source 'x'\ngem 'a', '~> 2.0' # newer", true},
		{"Gemfile", "gem 'a'", "gem 'a'; system('x')", false},
	} {
		f := newEditedFile(c.path)
		f.Old.ID, f.New.ID = c.before, c.after
		actual, err := isDependencyEdit(c.path, f, func(id string) ([]byte, error) { return []byte(id), nil })
		if actual != c.expected || err != nil {
			t.Errorf("%s becoming %q: got %v, %v", c.path, c.after, actual, err)
		}
	}
}

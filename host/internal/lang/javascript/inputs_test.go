package javascript

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/sandbox"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/host/internal/statedir"
	"github.com/proven/proven/host/internal/testtool"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	os.Exit(m.Run())
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// createSnapshot commits the files of archive, with testScript in package.json, and returns their snapshot.
func createSnapshot(t *testing.T, archive *txtar.Archive, testScript string) *execution.Snapshot {
	t.Helper()
	testtool.RequireProgram(t, "node")
	root, err := filepath.EvalSymlinks(t.TempDir())
	requireNoError(t, err)
	if !strings.HasPrefix(testScript, frameworkNode) {
		if !testtool.MustRunAllTests() {
			t.Skip("Jest and Vitest require PROVEN_TEST_ALL=1")
		}
		requireNoError(t, os.Symlink(filepath.Join(os.Getenv("PROVEN_TEST_TOOLS"), "node_modules"), filepath.Join(root, "node_modules")))
	}
	requireNoError(t, txtar.Write(archive, root))
	requireNoError(t, os.WriteFile(filepath.Join(root, ".gitignore"), []byte("node_modules\n"), 0o644))
	requireNoError(t, os.WriteFile(filepath.Join(root, "package.json"), []byte(`{"scripts": {"test": "`+testScript+`"}}`), 0o644))
	for _, command := range []string{"init -q -b main", "add -A", "-c user.name=t -c user.email=t@example.com -c commit.gpgsign=false commit -qm first"} {
		_, err := git.RunCommand(git.NewCommand(t.Context(), root, strings.Fields(command)...))
		requireNoError(t, err)
	}
	repo, err := git.Open(t.Context(), root)
	requireNoError(t, err)
	t.Cleanup(repo.Close)
	commitRange, err := repo.ResolveRange(t.Context(), git.Options{})
	requireNoError(t, err)
	requireNoError(t, commitRange.FindBase(t.Context()))
	change, err := commitRange.ReadChange(t.Context())
	requireNoError(t, err)
	workspace := execution.NewWorkspace(change, &settings.Settings{SandboxEnabled: true}, statedir.Dir(t.TempDir()), Toolchain)
	t.Cleanup(workspace.Close)
	head, _ := execution.NewSnapshots(workspace, change, nil)
	return head
}

// listUnits returns the test files in report, which must have no failure.
func listUnits(t *testing.T, report *lang.TestReport) []string {
	t.Helper()
	if !report.IsComplete() || len(report.FailedTests()) > 0 {
		t.Fatalf("expected every test to pass, got %+v and %+v", report.BuildErrors, report.FailedTests())
	}
	return slices.DeleteFunc(lang.ListDistinctKeys(report.Tests, func(test lang.TestResult) string { return test.Unit }), func(unit string) bool { return unit == "" })
}

// Each line of an archive's comment names a file to edit or add, and then the test files that must rerun, or * for all.
// Where the tests share a process or a type checker, more may rerun, but not all of them after an edit of isolatedFile.
func TestInputsSelectAffectedTestFiles(t *testing.T) {
	for _, test := range []struct{ archiveName, testScript, isolatedFile string }{
		{"node", "node --test", ""},
		{"jest", "jest", ""},
		{"jest", "jest --runInBand", ""},
		{"jest-types", "jest --runInBand", ""},
		{"vitest", "vitest run --pool=forks", ""},
		{"vitest", "vitest run --pool=threads", "src/lazy.js"},
		{"vitest", "vitest run --pool=vmThreads", "src/lazy.js"},
		{"vitest", "vitest run --pool=forks --no-isolate --no-file-parallelism", "test/new.test.js"},
	} {
		t.Run(test.archiveName+" "+test.testScript, func(t *testing.T) {
			archive, err := txtar.ParseFile("testdata/" + test.archiveName + ".txtar")
			requireNoError(t, err)
			snapshot := createSnapshot(t, archive, test.testScript)
			recorded, recording := snapshot.WithRecording()
			report, err := Runner{}.RunTests(t.Context(), recorded, lang.Selection{Dir: "."})
			requireNoError(t, err)
			units := listUnits(t, report)
			log, isComplete := recording.Log()
			if !isComplete {
				t.Skip("this sandbox does not record accesses")
			}
			shared, inputsByUnit := log.GroupInputs(units)
			for line := range strings.Lines(string(archive.Comment)) {
				file, expectedText, _ := strings.Cut(line, ":")
				edited := snapshot.WithOverlay(map[string][]byte{file: []byte("edited")})
				hasChanged := func(access sandbox.Access) bool { return snapshot.DigestInput(access) != edited.DigestInput(access) }
				changedIndex, expectedNames := slices.IndexFunc(shared, hasChanged), strings.Fields(expectedText)
				rerunCount := 0
				for _, unit := range units {
					name, _, _ := strings.Cut(path.Base(unit), ".")
					isExpected := slices.Contains(expectedNames, name) || slices.Contains(expectedNames, "*")
					isRerun := changedIndex >= 0 || slices.ContainsFunc(inputsByUnit[unit], hasChanged)
					if isRerun != isExpected && (isExpected || test.isolatedFile == "") {
						t.Errorf("after an edit of %s, %s reruns: %v (changed shared input: %+v)", file, unit, isRerun, shared[max(changedIndex, 0):changedIndex+1])
					}
					if isRerun {
						rerunCount++
					}
				}
				if file == test.isolatedFile && rerunCount == len(units) {
					t.Errorf("an edit of %s reruns every test file", file)
				}
			}
			for _, excludedCount := range []int{len(units) - 1, len(units)} {
				report, err = Runner{}.RunTests(t.Context(), snapshot, lang.Selection{Dir: ".", ExcludedUnits: units[:excludedCount]})
				requireNoError(t, err)
				if actual := listUnits(t, report); !slices.Equal(actual, units[excludedCount:]) {
					t.Errorf("with %v excluded, %v ran", units[:excludedCount], actual)
				}
			}
		})
	}
}

func TestRunTestsMatchesVerdictOfProjectCommand(t *testing.T) {
	const snapshotTest = "-- a.test.js --\ntest('a', () => expect(1).toMatchSnapshot());\n"
	const passingTest = "-- a.test.js --\ntest('a', () => {});\n"
	for name, test := range map[string]struct {
		testScript, files string
		isPassExpected    bool
	}{
		"jest missing snapshot":    {"jest", snapshotTest, false},
		"jest failed teardown":     {"jest", passingTest + "-- jest.config.js --\nmodule.exports = { globalTeardown: './end.js' };\n-- end.js --\nmodule.exports = () => { throw new Error('x'); };\n", false},
		"jest NODE_OPTIONS":        {"NODE_OPTIONS=--no-warnings jest", "-- a.test.js --\ntest('a', () => expect(process.env.NODE_OPTIONS).toBe('--no-warnings'));\n", true},
		"vitest missing snapshot":  {"vitest --globals", snapshotTest, false},
		"vitest obsolete snapshot": {"CI= vitest --globals", passingTest + "-- __snapshots__/a.test.js.snap --\n// Vitest Snapshot v1\n\nexports[`b 1`] = `1`;\n", true},
		"vitest empty suite":       {"vitest --globals", passingTest + "-- b.test.js --\ndescribe('b', () => {});\n", false},
		"vitest allowed empty":     {"vitest --globals --passWithNoTests", passingTest + "-- b.test.js --\ndescribe('b', () => {});\n", true},
	} {
		t.Run(name, func(t *testing.T) {
			report, err := Runner{}.RunTests(t.Context(), createSnapshot(t, txtar.Parse([]byte(test.files)), test.testScript), lang.Selection{Dir: "."})
			requireNoError(t, err)
			if hasPassed := report.IsComplete() && len(report.FailedTests()) == 0; hasPassed != test.isPassExpected || len(report.Tests) == 0 {
				t.Errorf("expected a pass: %v, got %+v", test.isPassExpected, report)
			}
		})
	}
}

package execution

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/sandbox"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/host/internal/statedir"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	os.Exit(m.Run())
}

var testToolchain = Toolchain{
	Lists:              ParseLists("[dependencies]\nnode_modules\n[root-variables]\nPYENV_ROOT\n[executables]\nnode\n"),
	CompileKillPhrases: []string{"compiler died"},
}

// testRepo is a repository with one commit on main.
type testRepo struct {
	testing.TB
	root, stateDir string
	sandboxAllow   settings.SandboxAllow
}

func newTestRepo(t testing.TB, files map[string]string) *testRepo {
	fixture := &testRepo{TB: t, root: resolveSymlinks(t.TempDir()), stateDir: t.TempDir()}
	fixture.runGit("init", "-q", "-b", "main")
	fixture.writeWorkingFiles(files)
	fixture.runGit("add", "-A")
	fixture.runGit("commit", "--allow-empty", "-qm", "first")
	return fixture
}

func (fixture *testRepo) requireNoError(err error) {
	fixture.Helper()
	if err != nil {
		fixture.Fatal(err)
	}
}

func (fixture *testRepo) runGit(args ...string) string {
	fixture.Helper()
	out, err := git.RunCommand(git.NewCommand(fixture.Context(), fixture.root, append([]string{"-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false"}, args...)...))
	fixture.requireNoError(err)
	return out
}

func (fixture *testRepo) writeWorkingFiles(files map[string]string) {
	fixture.Helper()
	fixture.requireNoError(writeFiles(fixture.root, files))
}

// openWorkspace returns the workspace of the uncommitted changes.
func (fixture *testRepo) openWorkspace() *Workspace {
	fixture.Helper()
	repo, err := git.Open(fixture.Context(), fixture.root)
	fixture.requireNoError(err)
	fixture.Cleanup(repo.Close)
	span, err := repo.ResolveRange(fixture.Context(), git.Options{})
	fixture.requireNoError(err)
	fixture.requireNoError(span.FindBase(fixture.Context()))
	c, err := span.ReadChange(fixture.Context())
	fixture.requireNoError(err)
	w := NewWorkspace(c, &settings.Settings{SandboxEnabled: true, SandboxAllow: fixture.sandboxAllow}, statedir.Dir(fixture.stateDir), testToolchain)
	fixture.Cleanup(w.Close)
	return w
}

// expectOutput runs script and compares its output, with whitespace collapsed, to want.
func (fixture *testRepo) expectOutput(w *Workspace, c Command, script, expected string) Outcome {
	fixture.Helper()
	c.Args = []string{"sh", "-c", script}
	out, err := w.Run(fixture.Context(), c)
	fixture.requireNoError(err)
	if actual := strings.Join(strings.Fields(out.Output), " "); actual != expected {
		fixture.Errorf("%s\n got: %s\nwant: %s", script, actual, expected)
	}
	return out
}

func forEachSandboxKind(t *testing.T, test func(*testing.T)) {
	for _, kind := range []sandbox.Kind{sandbox.Namespaces, sandbox.Landlock, sandbox.Seatbelt} {
		t.Run(string(kind), func(t *testing.T) {
			t.Setenv(sandbox.KindEnvVar, string(kind))
			if _, err := sandbox.Detect(); err != nil && kind != sandbox.Seatbelt && os.Getenv("PROVEN_TEST_ALL") == "1" {
				t.Fatal(err)
			} else if err != nil {
				t.Skip(err)
			}
			test(t)
		})
	}
}

func TestRunMountsEachRevisionAtRepositoryPath(t *testing.T) {
	forEachSandboxKind(t, func(t *testing.T) {
		fixture := newTestRepo(t, map[string]string{"sub/a": "old", "gone": "x", ".gitattributes": "* export-ignore\n"})
		fixture.runGit("tag", "v1")
		fixture.writeWorkingFiles(map[string]string{"sub/a": "new"})
		fixture.requireNoError(os.Remove(filepath.Join(fixture.root, "gone")))
		w := fixture.openWorkspace()
		fixture.expectOutput(w, Command{Dir: "sub"}, "pwd; cat a; echo; ls ..", fixture.root+"/sub new sub")
		fixture.expectOutput(w, Command{Revision: Base}, "cat sub/a; echo; ls", "old gone sub")
		fixture.expectOutput(w, Command{}, "git describe --tags; git branch --show-current; git status --short; git log --format=%s", "v1 main D gone M sub/a first")
		fixture.expectOutput(w, Command{Revision: Base}, "git status --short; git diff --exit-code && echo clean", "clean")
	})
}

package standards

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/sandbox"
	"github.com/proven/proven/host/internal/settings"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	os.Exit(m.Run())
}

// shellFunctions is prepended to the scripts that set up a test repository.
const shellFunctions = `
commit() { git add -A; git -c user.name=T -c user.email=t@example.com commit -q --allow-empty -m "$1"; }
set_cover() { echo "standards: {cover: {run: sh measure.sh, $1}}" >proven.yaml; }
`

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// createRepo commits on main the files that script writes, checks out the branch "work" and returns the directory.
func createRepo(t *testing.T, script string) string {
	t.Helper()
	dir := t.TempDir()
	runShell(t, dir, "git init -q --template= -b main\n"+script+"\ncommit Start; git checkout -q -b work")
	return dir
}

func runShell(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", shellFunctions+script)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
}

// loadTestTable loads the table of the change that options selects in dir, with the trunk's policy.
func loadTestTable(t *testing.T, dir string, options git.Options) *Table {
	t.Helper()
	repo, err := git.Open(t.Context(), dir)
	requireNoError(t, err)
	t.Cleanup(repo.Close)
	commitRange, err := repo.ResolveRange(t.Context(), options)
	requireNoError(t, err)
	requireNoError(t, commitRange.FindBase(t.Context()))
	change, err := commitRange.ReadChange(t.Context())
	requireNoError(t, err)
	content, err := commitRange.ReadPolicyFile(settings.PolicyFile)
	requireNoError(t, err)
	policy, err := settings.ParsePolicy(append(content, '\n'), settings.PolicyFile)
	requireNoError(t, err)
	table, err := LoadTable(t.Context(), change, policy)
	requireNoError(t, err)
	return table
}

func hasDiagnostic(diagnostics []result.Diagnostic, code result.Code, substring string) bool {
	return slices.ContainsFunc(diagnostics, func(d result.Diagnostic) bool {
		return d.Code == code && strings.Contains(d.Message, substring)
	})
}

package settings

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/proven/proven/host/internal/result"
)

// isolateEnvironment hides the user's settings file and PROVEN_ variables from the test.
func isolateEnvironment(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "PROVEN_") {
			t.Setenv(name, "")
		}
	}
}

func loadSettings(t *testing.T, sources Sources) *Settings {
	t.Helper()
	s, err := Load(sources)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func writeTestFile(t *testing.T, path, content string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLoadAppliesOnlyStricterBranchEdits(t *testing.T) {
	isolateEnvironment(t)
	s := loadSettings(t, Sources{
		MergeBasePolicy: []byte("markovian: off\njobs: {lint: trunk, test: trunk, removed: old}"),
		TrunkPolicy:     []byte("markovian: off\njobs: {lint: trunk, test: trunk}"),
		BranchPolicy: []byte("markovian: on\nhmem: off\nprose_suffixes: [.data]\ndoubled_classes: []\n" +
			"verify: {require_independent_review: on}\njobs: {lint: branch, added: branch, removed: old}"),
	})
	if s.Markovian || slices.Contains(s.ProseSuffixes, ".data") || len(s.DoubledClasses) == 0 {
		t.Errorf("a weaker branch setting was applied: %+v", s.Policy)
	}
	if s.HMEM || !s.Verify.RequireIndependentReview {
		t.Errorf("a stricter branch setting was ignored: %+v", s.Policy)
	}
	if len(s.Jobs) != 3 || s.Jobs["lint"].Command != "trunk" || s.Jobs["test"].Command != "trunk" || s.Jobs["added"].Command != "branch" {
		t.Errorf("Jobs = %+v, expected the trunk's jobs and the added one", s.Jobs)
	}
	if len(s.Diagnostics) != 2 || s.Diagnostics[1].Code != result.CodePolicyEdited || !strings.Contains(s.Diagnostics[1].Message, "lint") {
		t.Errorf("Diagnostics = %v, expected one for the file and one for the job lint", s.Diagnostics)
	}
}

func TestLoadSelectsPolicySource(t *testing.T) {
	isolateEnvironment(t)
	local, trunk := []byte("fix_attempts: 5\n"), []byte("fix_attempts: 7\n")
	for _, c := range []struct {
		name                                         string
		sources                                      Sources
		expectedFixAttempts, expectedDiagnosticCount int
	}{
		{"stale branch with CRLF", Sources{TrunkPolicy: trunk, MergeBasePolicy: local, BranchPolicy: []byte("fix_attempts: 5\r\n")}, 7, 0},
		{"untracked file without a trunk file", Sources{BranchPolicy: local, UntrackedPolicy: local}, 5, 0},
		{"untracked file with a trunk file", Sources{TrunkPolicy: trunk, BranchPolicy: local, UntrackedPolicy: local}, 7, 1},
		{"committed file without a trunk file", Sources{BranchPolicy: local}, DefaultPolicy().MaxFixAttempts, 1},
		{"file deleted by the branch", Sources{TrunkPolicy: trunk, MergeBasePolicy: trunk}, 7, 1},
	} {
		if s := loadSettings(t, c.sources); s.MaxFixAttempts != c.expectedFixAttempts || len(s.Diagnostics) != c.expectedDiagnosticCount {
			t.Errorf("%s: FixAttempts = %d, Diagnostics = %v; expected %d and %d diagnostics", c.name, s.MaxFixAttempts, s.Diagnostics, c.expectedFixAttempts, c.expectedDiagnosticCount)
		}
	}
}

func TestLoadPrefersEnvironmentThenConfigFile(t *testing.T) {
	isolateEnvironment(t)
	t.Setenv("PROVEN_MARKOVIAN", "ON")
	t.Setenv("PROVEN_HMEM", "")
	writeTestFile(t, GetUserConfigPath(), "concurrency: 3\nmax_tokens: 9")
	configFile := writeTestFile(t, filepath.Join(t.TempDir(), "config.yaml"), "concurrency: 4\nmarkovian: off\nhmem: off")
	s := loadSettings(t, Sources{TrunkPolicy: []byte("hmem: on"), ConfigFile: configFile})
	if !s.Markovian || s.HMEM || s.Concurrency != 4 || s.MaxTokens != 9 {
		t.Errorf("Markovian = %v, HMEM = %v, Concurrency = %d, MaxTokens = %d; expected true, false, 4, 9", s.Markovian, s.HMEM, s.Concurrency, s.MaxTokens)
	}
}

func TestLoadRejectsInvalidSources(t *testing.T) {
	configDir := t.TempDir()
	for _, c := range []struct {
		sources                         Sources
		userFile, variable, expectedErr string
	}{
		{sources: Sources{BranchPolicy: []byte("sandbox: off")}, expectedErr: "sandbox is an operator setting"},
		{sources: Sources{UntrackedPolicy: []byte("sandbox: off")}, expectedErr: "sandbox is an operator setting"},
		{sources: Sources{TrunkPolicy: []byte("engines: [{name: x, path: /bin/true}]")}, expectedErr: "engines is an operator setting"},
		{sources: Sources{TrunkPolicy: []byte("hmem: [\n"), TrunkName: "main"}, expectedErr: "proven.yaml on main is not valid YAML"},
		{sources: Sources{BranchPolicy: []byte("standards: {a: {run: x, min: 1, measure: on-demand}}")}, expectedErr: "only with required: false"},
		{sources: Sources{ConfigFile: writeTestFile(t, filepath.Join(configDir, "standards.yaml"), "standards: {a: {run: x, max: 1}}")}, expectedErr: "standards cannot be set with --config"},
		{sources: Sources{ConfigFile: filepath.Join(configDir, "missing.yaml")}, expectedErr: "cannot be read"},
		{userFile: "hmem: off", expectedErr: "hmem is policy"},
		{variable: "PROVEN_HMEM=false", expectedErr: `PROVEN_HMEM is "false"; use on or off`},
		{variable: "PROVEN_MARKOVIAN_CARRY_TOKENS=12", expectedErr: "from 128 to 32768"},
	} {
		isolateEnvironment(t)
		writeTestFile(t, GetUserConfigPath(), c.userFile)
		if name, value, ok := strings.Cut(c.variable, "="); ok {
			t.Setenv(name, value)
		}
		if _, err := Load(c.sources); !errors.As(err, new(*InvalidSettingError)) || !strings.Contains(err.Error(), c.expectedErr) {
			t.Errorf("error = %v, expected an InvalidSettingError with %q", err, c.expectedErr)
		}
	}
}

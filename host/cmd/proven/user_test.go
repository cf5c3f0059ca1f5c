package main

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/proven/proven/host/internal/tempdir"
)

// fixture is a repository with an isolated home directory and environment, for tests
// and benchmarks that a script cannot express.
type fixture struct {
	testing.TB
	// workDir contains the home, state and repository directories.
	workDir string
	// repoDir is the repository's working tree.
	repoDir string
	// tempDir is TMPDIR. Its path is short enough for the plugins' Unix sockets.
	tempDir string
	// env is the environment of every command. Its first entry is PATH.
	env []string
}

// newFixture commits files, which maps paths to contents, on main and checks out the new branch "work".
func newFixture(t testing.TB, files map[string]string) *fixture {
	work := t.TempDir()
	tmp, err := os.MkdirTemp("", "u")
	u := &fixture{t, work, filepath.Join(work, "repo"), tmp, append(createUserEnv(work), "TMPDIR="+tmp)}
	u.requireNoError(errors.Join(err, os.Mkdir(u.repoDir, 0o755)))
	t.Cleanup(func() { _ = tempdir.RemoveAll(tmp) })
	u.runCommand("git init -q --template= -b main")
	u.writeFiles(files)
	u.runCommand("git add --all")
	u.runCommand("git commit -q --allow-empty -m Start")
	u.runCommand("git checkout -q -b work")
	return u
}

// requireNoError fails the test if err is not nil.
func (u *fixture) requireNoError(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

// writeFiles creates files, which maps repository-relative paths to contents.
func (u *fixture) writeFiles(files map[string]string) {
	for name, content := range files {
		path := filepath.Join(u.repoDir, name)
		u.requireNoError(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)))
	}
}

// newCommand returns the command for line, which it splits at whitespace. Leading
// NAME=VALUE words set environment variables.
func (u *fixture) newCommand(line string) *exec.Cmd {
	cmd := exec.Command("env", strings.Fields(line)...)
	cmd.Dir, cmd.Env = u.repoDir, u.env
	return cmd
}

// runExpectingExitCode runs the command line, which must exit with code, and parses its stdout as JSON.
func (u *fixture) runExpectingExitCode(code int, line string) gjson.Result {
	u.Helper()
	var stdout, stderr bytes.Buffer
	cmd := u.newCommand(line)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != code {
		u.Fatalf("%s: %v, expected exit code %d\n%.4000s%.4000s", line, err, code, &stdout, &stderr)
	}
	return gjson.ParseBytes(stdout.Bytes())
}

// runCommand runs the command line, which must succeed, and parses its stdout as JSON.
func (u *fixture) runCommand(line string) gjson.Result {
	u.Helper()
	return u.runExpectingExitCode(0, line)
}

// timeCommands runs the command lines sequentially and returns the elapsed time.
func (u *fixture) timeCommands(lines ...string) time.Duration {
	u.Helper()
	start := time.Now()
	for _, line := range lines {
		u.runCommand(line)
	}
	return time.Since(start)
}

// listTempFiles returns the paths of the entries in TMPDIR.
func (u *fixture) listTempFiles() []string {
	paths, _ := filepath.Glob(filepath.Join(u.tempDir, "*"))
	return paths
}

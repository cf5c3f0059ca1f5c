package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/tempdir"
)

var (
	caseCountFlag  = flag.Int("cases", 0, "the number of edits or commits for each public project (default 100 edits, 20 commits)")
	resultsDirFlag = flag.String("results", "", "the directory for the public projects' results (default: results, beside the projects file)")
	binDirFlag     = flag.String("bin", "", "the absolute path of prebuilt executables that review the public projects")
)

const (
	// projectsVariable names a JSON file that holds a list of publicProject.
	projectsVariable = "PROVEN_BENCH_PROJECTS"
	// trunkBranch is the branch that every review of a public project compares against.
	trunkBranch = "bench-trunk"
	// reviewTimeoutFactor is a review's timeout as a multiple of one command's, because a review repeats failing tests.
	reviewTimeoutFactor = 8
	// limitMemoryPrefix keeps an edit that allocates without bound from exhausting the machine's memory.
	limitMemoryPrefix = "ulimit -d 8000000; "
)

// publicProject is a third-party project whose own commands are the reference for Proven's verdicts and speed.
type publicProject struct {
	Name string `json:"name"`
	// Path is a clone with its dependencies installed. Commands run in a copy, so the
	// installation must not refer to the clone's source by an absolute path.
	Path string `json:"path"`
	// Vet, Test and CachedTest are shell commands. Only Test is required, and only CachedTest may reuse test results.
	Vet        string `json:"vet"`
	Test       string `json:"test"`
	CachedTest string `json:"cached_test"`
	// Timeout is the timeout of each command, such as "20s". The default is 10 minutes, as in Proven.
	Timeout string `json:"timeout"`
	// Env holds NAME=VALUE entries for both the commands and Proven.
	Env []string `json:"env"`
}

// projectFixture is a temporary copy of a public project.
type projectFixture struct {
	*fixture
	project publicProject
	timeout time.Duration
	// resultsDir receives cases.jsonl, and a directory for each disagreement.
	resultsDir string
}

// runOnPublicProjects runs benchmark as a sub-benchmark for each project in the projects file.
func runOnPublicProjects(b *testing.B, benchmark func(*testing.B, *projectFixture)) {
	projectsFile := os.Getenv(projectsVariable)
	if projectsFile == "" {
		b.Skipf("set %s to a file that lists the projects; see docs/measurements.md", projectsVariable)
	}
	content, err := os.ReadFile(projectsFile)
	var projects []publicProject
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(content))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(&projects)
	}
	if err != nil {
		b.Fatalf("reading %s: %v", projectsFile, err)
	}
	resultsRoot := cmp.Or(*resultsDirFlag, filepath.Join(filepath.Dir(projectsFile), "results"))
	for _, project := range projects {
		b.Run(project.Name, func(b *testing.B) {
			benchmark(b, newProjectFixture(b, project, filepath.Join(resultsRoot, b.Name(), time.Now().Format("20060102-150405"))))
			b.ReportMetric(0, "ns/op")
		})
	}
}

// newProjectFixture copies project, with its ignored files, so that even a killed benchmark leaves the clone unchanged.
func newProjectFixture(b *testing.B, project publicProject, resultsDir string) *projectFixture {
	timeout, err := time.ParseDuration(cmp.Or(project.Timeout, "10m"))
	if err != nil || project.Test == "" {
		b.Fatalf("project %s needs a test command and a valid timeout, got %q and %q", project.Name, project.Test, project.Timeout)
	}
	// The copy of a linked worktree would share the original's references.
	if info, err := os.Lstat(filepath.Join(project.Path, ".git")); err != nil || !info.IsDir() {
		b.Fatalf("path %q of project %s is not a clone with a .git directory", project.Path, project.Name)
	}
	p := &projectFixture{newFixture(b, nil), project, timeout, resultsDir}
	p.env = append(p.env, project.Env...)
	p.requireNoError(os.MkdirAll(resultsDir, 0o755))
	p.replaceDir(p.repoDir, project.Path)
	p.runCommand("git checkout -q --force --detach")
	b.Log("results:", resultsDir)
	return p
}

// replaceDir makes destination a copy of source, with its symbolic links and modification times.
func (p *projectFixture) replaceDir(destination, source string) {
	p.requireNoError(tempdir.RemoveAll(destination))
	if output, err := exec.Command("cp", "-a", source+"/.", destination).CombinedOutput(); err != nil {
		p.Fatalf("copying %s: %v\n%s", source, err, output)
	}
}

// runGit returns the standard output of a git command, which must succeed.
func (p *projectFixture) runGit(arguments string) string {
	output, err := p.newCommand("git " + arguments).Output()
	if err != nil {
		p.Fatalf("git %s: %v", arguments, err)
	}
	return string(output)
}

// listTrackedFiles returns the paths of the regular files in the index.
func (p *projectFixture) listTrackedFiles() []string {
	return slices.DeleteFunc(strings.Split(p.runGit("ls-files -z"), "\x00"), func(name string) bool {
		info, err := os.Lstat(filepath.Join(p.repoDir, name))
		return err != nil || !info.Mode().IsRegular()
	})
}

// checkOutChange discards all edits, checks out the revision head, and points the trunk at the revision base.
func (p *projectFixture) checkOutChange(base, head string) {
	p.runCommand("git checkout -q --force -B bench-work " + head)
	p.runCommand("git clean -q --force -d")
	p.runCommand("git branch -q --force " + trunkBranch + " " + base)
}

// commandRun is the outcome of one command.
type commandRun struct {
	// ExitCode is -1 if the command timed out or was killed.
	ExitCode int     `json:"exit"`
	Seconds  float64 `json:"seconds"`

	stdout, stderr []byte
}

// hasFailed reports whether the command ran and did not succeed.
func (r *commandRun) hasFailed() bool { return r != nil && r.ExitCode != 0 }

// runWithTimeout runs a program in its own process group. After timeout it sends the group
// SIGTERM, so that Proven removes its sandboxes, and then SIGKILL.
func (p *projectFixture) runWithTimeout(timeout time.Duration, arguments ...string) *commandRun {
	ctx, cancel := context.WithTimeout(p.Context(), timeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "env", arguments...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = p.repoDir, p.env, &stdout, &stderr
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, 3*time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	start := time.Now()
	p.requireNoError(cmd.Start())
	_ = cmd.Wait() // the exit code describes the failure
	run := &commandRun{cmd.ProcessState.ExitCode(), float64(time.Since(start).Milliseconds()) / 1000, stdout.Bytes(), stderr.Bytes()}
	if ctx.Err() != nil {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		run.ExitCode = -1
	}
	return run
}

// runShell runs one of the project's own commands. It returns nil if command is empty.
func (p *projectFixture) runShell(command string) *commandRun {
	if command == "" {
		return nil
	}
	return p.runWithTimeout(p.timeout, "sh", "-c", limitMemoryPrefix+command)
}

// getStateDir returns the path of the state directory called name.
func (p *projectFixture) getStateDir(name string) string {
	return filepath.Join(p.workDir, ".state-"+name)
}

// runReview reviews the working tree against the trunk, with the state directory called stateName.
func (p *projectFixture) runReview(stateName string) *reviewRun {
	return parseReviewRun(p.runWithTimeout(reviewTimeoutFactor*p.timeout,
		"PROVEN_STATE_DIR="+p.getStateDir(stateName), filepath.Join(cmp.Or(*binDirFlag, binDir), "proven"),
		"review", "--trunk", trunkBranch, "--timeout", p.timeout.String(), "--format", "json"))
}

// runColdReview reviews the working tree with an empty state directory.
func (p *projectFixture) runColdReview() *reviewRun {
	p.requireNoError(tempdir.RemoveAll(p.getStateDir(modeCold)))
	return p.runReview(modeCold)
}

// warmUp fills the toolchain's caches and the state directory modeRecords for commit, where the project's tests must pass.
// It reviews a change that removes a blank line, so that the records describe exactly that commit's files.
func (p *projectFixture) warmUp(commit string) {
	p.checkOutChange(commit, commit)
	p.runShell(p.project.Vet)
	if test := p.runShell(cmp.Or(p.project.CachedTest, p.project.Test)); test.hasFailed() {
		p.Fatalf("the tests of %s exit with %d:\n%s%s", commit, test.ExitCode, test.stdout, test.stderr)
	}
	p.checkOutChange(commit, commit)
	sourceFiles := groupFilesByKind(p.listTrackedFiles())[kindSource]
	if len(sourceFiles) == 0 {
		p.Fatalf("commit %s has no source file", commit)
	}
	name := sourceFiles[len(sourceFiles)/2]
	p.writeFiles(map[string]string{name: p.readFile(name) + "\n"})
	p.runCommand("git commit -q --no-verify --all -m Warm-up")
	p.runCommand("git branch -q --force " + trunkBranch + " HEAD")
	p.runCommand("git checkout -q " + commit + " -- .")
	if review := p.runReview(modeRecords); review.ExitCode != result.ExitPass {
		p.Logf("the warm-up review exits with %d, so records may be missing; see warm-up.json", review.ExitCode)
		p.requireNoError(os.WriteFile(filepath.Join(p.resultsDir, "warm-up.json"), append(review.stdout, review.stderr...), 0o644))
	}
	p.checkOutChange(commit, commit)
}

// readFile returns the content of the repository-relative path name.
func (p *projectFixture) readFile(name string) string {
	content, err := os.ReadFile(filepath.Join(p.repoDir, name))
	p.requireNoError(err)
	return string(content)
}

// saveCase classifies the reviews of c and appends it to cases.jsonl. If any of them
// disagrees with the project's commands, it also saves diff and every output.
func (p *projectFixture) saveCase(c *comparedCase, diff string) {
	files := map[string][]byte{"change.diff": []byte(diff)}
	runs := map[string]*commandRun{"vet": c.Vet, "test": c.Test}
	hasDisagreement := false
	for mode, review := range c.Reviews {
		review.Outcome = classifyReview(review, c.Vet.hasFailed(), c.Test.hasFailed())
		hasDisagreement = hasDisagreement || review.Outcome != outcomeAgreed
		runs[mode] = review.commandRun
	}
	if hasDisagreement {
		for name, run := range runs {
			if run != nil {
				files[name+".stdout"], files[name+".stderr"] = run.stdout, run.stderr
			}
		}
		p.requireNoError(os.MkdirAll(filepath.Join(p.resultsDir, c.ID), 0o755))
		for name, content := range files {
			p.requireNoError(os.WriteFile(filepath.Join(p.resultsDir, c.ID, name), content, 0o644))
		}
	}
	file, err := os.OpenFile(filepath.Join(p.resultsDir, "cases.jsonl"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err == nil {
		err = errors.Join(json.NewEncoder(file).Encode(c), file.Close())
	}
	if err != nil {
		p.Fatalf("saving case %s: %v", c.ID, err)
	}
}

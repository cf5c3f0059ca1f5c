package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/proven/proven/host/internal/forge/forgetest"
)

// The secrets analyzer reports these without running a toolchain. Each is a fake token, split in two so that this file contains no
// match.
const (
	firstSecret  = "first = \"ghp_" + "Rk3mW9xQ2vLp7ZtB4nYc8HdJ5sFa1GeU6oXi\"\n"
	secondSecret = "second = \"ghp_" + "Zt7Lp2vQx9Wm3kR4nYc8HdJ5sFa1GeU6oXiB\"\n"
)

// pullRequestFixture runs proven in the clone of a pull request.
type pullRequestFixture struct {
	*testing.T
	*forgetest.PullRequest
}

// runReview runs `proven review` with a new state directory each time, as a CI may.
func (p pullRequestFixture) runReview(expectedExitCode int, env []string, args ...string) string {
	p.Helper()
	var out bytes.Buffer
	cmd := exec.Command(filepath.Join(binDir, "proven"), append([]string{"review"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = p.Dir, append(createUserEnv(p.TempDir()), env...), &out, &out
	_ = cmd.Run() // The exit code is checked below.
	if cmd.ProcessState.ExitCode() != expectedExitCode {
		p.Fatalf("exit code %d, expected %d:\n%s", cmd.ProcessState.ExitCode(), expectedExitCode, &out)
	}
	return out.String()
}

func (p pullRequestFixture) writeTempFile(content string) string {
	path := filepath.Join(p.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		p.Fatal(err)
	}
	return path
}

// buildCIEnv returns the environment of the forge's own CI.
func (p pullRequestFixture) buildCIEnv(head, token string) []string {
	if p.Kind == "gitlab" {
		return []string{"GITLAB_CI=true", "CI_SERVER_URL=" + p.URL, "CI_API_V4_URL=" + p.URL + "/api/v4", "CI_MERGE_REQUEST_PROJECT_PATH=" + p.PullRequest.Name,
			fmt.Sprint("CI_MERGE_REQUEST_IID=", p.Number), "CI_COMMIT_SHA=" + head, "CI_MERGE_REQUEST_TARGET_BRANCH_NAME=main", "GITLAB_TOKEN=" + token}
	}
	event := p.writeTempFile(fmt.Sprintf(`{"pull_request": {"number": %d, "head": {"sha": %q, "ref": "work"}, "base": {"ref": "main"}}}`, p.Number, head))
	return []string{"GITHUB_ACTIONS=true", fmt.Sprint("GITEA_ACTIONS=", p.Kind == "gitea"), "GITHUB_SERVER_URL=" + p.URL, "GITHUB_API_URL=" + p.URL + "/api/v3",
		"GITHUB_REPOSITORY=" + p.PullRequest.Name, "GITHUB_EVENT_PATH=" + event, "GITHUB_TOKEN=" + token}
}

func (p pullRequestFixture) requireContains(text string, parts ...string) {
	p.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			p.Fatalf("want %q in\n%s", part, text)
		}
	}
}

// requirePostedComments requires one summary and two inline comments, and returns them.
func (p pullRequestFixture) requirePostedComments() (string, []forgetest.Comment) {
	p.Helper()
	summaries, inline := p.ListPostedComments()
	if len(summaries) != 1 || len(inline) != 2 {
		p.Fatalf("want one summary and two comments, not\n%+v\n%+v", summaries, inline)
	}
	return summaries[0].Body, inline
}

func TestReviewPostsToPullRequest(t *testing.T) {
	t.Parallel()
	for kind, startServer := range forgetest.ServerFactories {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			repo := startServer(t).NewRepo(t, "shop", map[string]string{"README.md": "A shop.\n"})
			first := repo.PushFiles("work", map[string]string{"a.txt": firstSecret, "b.txt": secondSecret})
			p, token := pullRequestFixture{t, repo.OpenPullRequest("work", "Add keys")}, repo.Tokens[forgetest.Bot]

			// A fork's token cannot post, which does not change the verdict.
			out := p.runReview(1, p.buildCIEnv(first, p.Tokens[forgetest.ReadOnlyToken]), "--post")
			p.requireContains(out, "FAIL  2 findings", "the result was not posted: ", "403")
			if kind != "gitlab" {
				p.requireContains(out, "::error file=a.txt,line=1")
			}
			p.requireContains(p.runReview(1, p.buildCIEnv(first, ""), "--post"), "FAIL  2 findings", "_TOKEN is not set")

			p.runReview(1, p.buildCIEnv(first, token), "--post")
			_, inline := p.requirePostedComments()
			p.requireContains(p.GetCommitStatus(first), "fail")
			if strings.Contains(inline[0].Body, firstSecret[13:40]) {
				t.Fatalf("the secret was posted:\n%s", inline[0].Body)
			}

			// A fix closes its comment, and a slow run of the old commit changes nothing.
			p.RunGit("reset", "-q", "--hard", "origin/main")
			p.CommitFiles(map[string]string{"b.txt": "# moved down\n" + secondSecret})
			p.RunGit("push", "-q", "--force", "origin", "HEAD:refs/heads/work")
			second := p.RunGit("rev-parse", "HEAD")
			p.runReview(1, p.buildCIEnv(second, token), "--post")
			p.requireContains(p.runReview(1, p.buildCIEnv(first, token), "--post"), "has a newer commit")
			summary, inline := p.requirePostedComments()
			p.requireContains(summary, "1 finding", second[:12])
			p.requireContains(inline[0].Body, "**Resolved:**")

			// A commit that cannot be reviewed does not keep the last one's verdict.
			broken := p.PushFiles("work", map[string]string{"proven.yaml": "hmem: maybe\n"})
			p.runReview(7, p.buildCIEnv(broken, token), "--post")
			summary, _ = p.requirePostedComments()
			p.requireContains(summary, "could not review", broken[:12])
			p.requireContains(p.GetCommitStatus(broken), map[string]string{"github": "error", "gitea": "error", "gitlab": "failed"}[kind])

			// A local clone that lacks the commit works, but only once the forge is configured.
			p.AddComment(forgetest.Writer, "/proven dismiss a key for tests", &inline[1])
			third, origin := p.PushFiles("work", map[string]string{"proven.yaml": ""}), p.RunGit("remote", "get-url", "origin")
			p.Dir = t.TempDir()
			p.RunGit("clone", "-q", "--single-branch", origin, ".")
			env := []string{strings.ToUpper(kind) + "_TOKEN=" + token}
			p.requireContains(p.runReview(2, env, "--pr", "1"), "matches no configured forge")
			config := p.writeTempFile(fmt.Sprintf("forges: [{kind: %s, url: %q}]", kind, p.URL))
			p.requireContains(p.runReview(2, env, "--pr", "99", "--config", config), "no pull request bot/shop#99")
			p.requireContains(p.runReview(0, env, "--pr", "1", "--post", "--config", config), "dismissed by writer: a key for tests")
			summary, inline = p.requirePostedComments()
			p.requireContains(summary, "Proven: pass", "Suppressed (1)")
			p.requireContains(inline[1].Body, "**Dismissed** by writer: a key for tests")
			p.requireContains(p.GetCommitStatus(third), "success")
		})
	}
}

// Package forgetest starts forges on loopback for tests: a real Gitea, and fake GitHub and GitLab servers that
// follow their API references. It performs the actions of a forge's users, and uses none of the code under test.
package forgetest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/proven/proven/host/internal/settings"
)

// These are the users of every server. Bot owns and administers the repositories.
const (
	Bot    = "bot"
	Writer = "writer"
	Reader = "reader"
	// ReadOnlyToken is a token of Bot's that cannot write, as in a fork's CI.
	ReadOnlyToken = "read-only"
)

// pageSize is the maximum length of a list response. It is small, so that every test exercises pagination.
const pageSize = 2

// ServerFactories maps each forge kind to the function that starts its server.
var ServerFactories = map[string]func(testing.TB) *Server{"gitea": StartGitea, "github": StartGitHub, "gitlab": StartGitLab}

// Server is a running forge.
type Server struct {
	settings.Forge
	Tokens map[string]string
	backend
}

// backend performs a test's actions on one kind of server.
type backend interface {
	createRepo(t testing.TB, repo string)
	openPullRequest(t testing.TB, repo, branch, title string) int
	addComment(t testing.TB, p *PullRequest, user, body string, parent *Comment)
	listComments(t testing.TB, p *PullRequest) []Comment
	getCommitStatus(t testing.TB, repo, commit string) string
}

// Comment is a posted comment. Line is 0 for a top-level comment.
type Comment struct {
	ID, ParentID       int64
	Author, Body, Path string
	StartLine, Line    int
	IsResolved         bool
}

// Repo is a private repository with a clone, which is at Dir.
type Repo struct {
	*Server
	Name, Dir string
	t         testing.TB
}

// NewRepo creates the repository bot/NAME with files on main.
func (s *Server) NewRepo(t testing.TB, name string, files map[string]string) *Repo {
	r := &Repo{s, Bot + "/" + name, t.TempDir(), t}
	s.createRepo(t, r.Name)
	r.RunGit("init", "-q", "--template=", "-b", "main")
	r.RunGit("remote", "add", "origin", strings.Replace(s.URL, "://", fmt.Sprintf("://%s:%s@", Bot, s.Tokens[Bot]), 1)+"/"+r.Name+".git")
	r.PushFiles("main", files)
	return r
}

// RunGit runs git in the clone.
func (r *Repo) RunGit(args ...string) string {
	r.t.Helper()
	out, err := runGit(r.Dir, args...)
	requireNoError(r.t, err)
	return out
}

func runGit(dir string, args ...string) (string, error) {
	cmd := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, out)
	}
	return strings.TrimSpace(string(out)), nil
}

// CommitFiles commits files, deleting those with no content, and returns the commit.
func (r *Repo) CommitFiles(files map[string]string) string {
	r.t.Helper()
	for name, content := range files {
		path := filepath.Join(r.Dir, name)
		if content == "" {
			requireNoError(r.t, os.Remove(path))
			continue
		}
		requireNoError(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
		requireNoError(r.t, os.WriteFile(path, []byte(content), 0o644))
	}
	r.RunGit("add", "--all")
	r.RunGit("commit", "-q", "--allow-empty", "-m", "Edit")
	return r.RunGit("rev-parse", "HEAD")
}

// PushFiles commits files and pushes them to a branch.
func (r *Repo) PushFiles(branch string, files map[string]string) string {
	r.t.Helper()
	commit := r.CommitFiles(files)
	r.RunGit("push", "-q", "origin", "HEAD:refs/heads/"+branch)
	return commit
}

// PullRequest is a pull request into main.
type PullRequest struct {
	*Repo
	Number int
}

// OpenPullRequest opens a pull request from a branch that has been pushed.
func (r *Repo) OpenPullRequest(branch, title string) *PullRequest {
	return &PullRequest{r, r.openPullRequest(r.t, r.Name, branch, title)}
}

// AddComment posts body as user, in reply to the inline comment parent if that is not nil.
func (p *PullRequest) AddComment(user, body string, parent *Comment) {
	p.addComment(p.t, p, user, body, parent)
}

// ListPostedComments returns the summary comments and the inline comments that Proven has posted.
func (p *PullRequest) ListPostedComments() (summaries, inline []Comment) {
	for _, c := range p.listComments(p.t, p) {
		if c.Author != Bot || !strings.HasPrefix(c.Body, "<!-- proven") {
			continue
		} else if c.Line == 0 {
			summaries = append(summaries, c)
		} else {
			inline = append(inline, c)
		}
	}
	return summaries, inline
}

// GetCommitStatus returns the latest state of Proven's status on commit, as the forge names it.
func (r *Repo) GetCommitStatus(commit string) string { return r.getCommitStatus(r.t, r.Name, commit) }

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

package forgetest

import (
	"bytes"
	_ "embed"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	gitea "gitea.dev/sdk"

	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/host/internal/testtool"
)

//go:embed gitea.ini
var giteaConfig string

type giteaBackend struct{ clients map[string]*gitea.Client }

// StartGitea starts a real Gitea server and stops it when t finishes. That takes several seconds, so it skips t
// unless PROVEN_TEST_ALL is 1.
func StartGitea(t testing.TB) *Server {
	if !testtool.MustRunAllTests() {
		t.Skip("this test starts Gitea; set PROVEN_TEST_ALL=1")
	}
	executable, dir := testtool.RequireProgram(t, "gitea"), t.TempDir()
	port := testtool.FindFreePort(t)
	ini := strings.NewReplacer("${PORT}", fmt.Sprint(port), "${PAGE}", fmt.Sprint(pageSize)).Replace(giteaConfig)
	requireNoError(t, os.WriteFile(filepath.Join(dir, "app.ini"), []byte(ini), 0o600))
	newCommand := func(args ...string) *exec.Cmd {
		cmd := exec.Command(executable, append([]string{"--work-path", dir, "--config", filepath.Join(dir, "app.ini")}, args...)...)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "USER=git"}
		return cmd
	}
	var log bytes.Buffer
	server := newCommand("web")
	server.Stdout, server.Stderr, server.WaitDelay = &log, &log, time.Second
	requireNoError(t, server.Start())
	exited := make(chan struct{})
	go func() { _ = server.Wait(); close(exited) }()
	t.Cleanup(func() { _ = server.Process.Kill(); <-exited })
	address := fmt.Sprintf("127.0.0.1:%d", port)
	for conn, err := net.Dial("tcp", address); err != nil || conn.Close() != nil; conn, err = net.Dial("tcp", address) {
		select {
		case <-exited:
			t.Fatalf("gitea exited:\n%s", &log)
		case <-time.After(100 * time.Millisecond):
		}
	}
	if out, err := newCommand("admin", "user", "create", "--admin", "--username", "root", "--password", testPassword, "--email", "root@example.com").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return createGiteaUsers(t, "http://"+address)
}

const testPassword = "only-for-tests"

func createGiteaUsers(t testing.TB, url string) *Server {
	g := giteaBackend{map[string]*gitea.Client{}}
	s := &Server{settings.Forge{Kind: "gitea", URL: url}, map[string]string{}, g}
	newClient := func(auth gitea.ClientOption) *gitea.Client {
		c, err := gitea.NewClient(url, auth, gitea.SetGiteaVersion(""))
		requireNoError(t, err)
		return c
	}
	createToken := func(user, name string, scopes ...gitea.AccessTokenScope) {
		token, _, err := newClient(gitea.SetBasicAuth(user, testPassword)).Users.CreateAccessToken(t.Context(), gitea.CreateAccessTokenOption{Name: name, Scopes: scopes})
		requireNoError(t, err)
		s.Tokens[name] = token.Token
	}
	for _, user := range []string{Bot, Writer, Reader} {
		_, _, err := newClient(gitea.SetBasicAuth("root", testPassword)).Admin.CreateUser(t.Context(), gitea.CreateUserOption{Username: user, Password: testPassword, Email: user + "@example.com", MustChangePassword: new(false)})
		requireNoError(t, err)
		createToken(user, user, "write:repository", "write:issue", "read:user")
		g.clients[user] = newClient(gitea.SetBasicAuth(user, testPassword))
	}
	createToken(Bot, ReadOnlyToken, "read:repository", "read:issue", "read:user")
	return s
}

func trimOwner(repo string) string { return strings.TrimPrefix(repo, Bot+"/") }

func (g giteaBackend) createRepo(t testing.TB, repo string) {
	_, _, err := g.clients[Bot].Repositories.CreateRepo(t.Context(), gitea.CreateRepoOption{Name: trimOwner(repo), Private: true, DefaultBranch: "main"})
	requireNoError(t, err)
	for user, mode := range map[string]gitea.AccessMode{Writer: gitea.AccessModeWrite, Reader: gitea.AccessModeRead} {
		_, err = g.clients[Bot].Repositories.AddCollaborator(t.Context(), Bot, trimOwner(repo), user, gitea.AddCollaboratorOption{Permission: &mode})
		requireNoError(t, err)
	}
}

func (g giteaBackend) openPullRequest(t testing.TB, repo, branch, title string) int {
	// Gitea processes the first push asynchronously, and rejects pull requests until it has.
	for attempt := 0; ; attempt++ {
		p, _, err := g.clients[Writer].PullRequests.CreatePullRequest(t.Context(), Bot, trimOwner(repo), gitea.CreatePullRequestOption{Head: branch, Base: "main", Title: title})
		if err == nil || attempt == 1200 {
			requireNoError(t, err)
			return int(p.Index)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (g giteaBackend) addComment(t testing.TB, p *PullRequest, user, body string, parent *Comment) {
	var err error
	if parent == nil {
		_, _, err = g.clients[user].Issues.CreateIssueComment(t.Context(), Bot, trimOwner(p.Name), int64(p.Number), gitea.CreateIssueCommentOption{Body: body})
	} else {
		_, _, err = g.clients[user].PullRequests.CreatePullReview(t.Context(), Bot, trimOwner(p.Name), int64(p.Number), gitea.CreatePullReviewOptions{
			State: gitea.ReviewStateComment, Comments: []gitea.CreatePullReviewComment{{Path: parent.Path, NewLineNum: int64(parent.Line), Body: body}}})
	}
	requireNoError(t, err)
}

func (g giteaBackend) listComments(t testing.TB, p *PullRequest) (allComments []Comment) {
	api, repo, number := g.clients[Bot], trimOwner(p.Name), int64(p.Number)
	comments, _, err := api.Issues.ListIssueComments(t.Context(), Bot, repo, number, gitea.ListIssueCommentOptions{})
	requireNoError(t, err)
	for _, c := range comments {
		allComments = append(allComments, Comment{ID: c.ID, Author: c.Poster.UserName, Body: c.Body})
	}
	for page := 1; ; page++ {
		reviews, _, err := api.PullRequests.ListPullReviews(t.Context(), Bot, repo, number, gitea.ListPullReviewsOptions{Page: page})
		requireNoError(t, err)
		if len(reviews) == 0 {
			return allComments
		}
		for _, r := range reviews {
			comments, _, err := api.PullRequests.ListPullReviewComments(t.Context(), Bot, repo, number, r.ID)
			requireNoError(t, err)
			for _, c := range comments {
				allComments = append(allComments, Comment{ID: c.ID, Author: c.Reviewer.UserName, Body: c.Body, Path: c.Path, Line: int(c.LineNum), IsResolved: c.Resolver != nil})
			}
		}
	}
}

func (g giteaBackend) getCommitStatus(t testing.TB, repo, commit string) string {
	combined, _, err := g.clients[Bot].Repositories.GetCombinedStatus(t.Context(), Bot, trimOwner(repo), commit)
	requireNoError(t, err)
	for _, s := range combined.Statuses {
		if s.Context == "proven" {
			return string(s.State)
		}
	}
	return ""
}

// AddWebhook makes a real Gitea send the repository's pull request and comment events to url.
func (r *Repo) AddWebhook(url, secret string) {
	_, _, err := r.backend.(giteaBackend).clients[Bot].Hooks.CreateRepoHook(r.t.Context(), Bot, trimOwner(r.Name), gitea.CreateHookOption{Type: gitea.HookTypeGitea, Active: true,
		Events: []string{"pull_request"}, Config: map[string]string{"url": url, "content_type": "json", "secret": secret}})
	requireNoError(r.t, err)
}

package forgetest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/proven/proven/host/internal/settings"
)

type jsonObject = map[string]any

// fakeServer holds the state of a fake GitHub or GitLab server, which serves real git repositories.
type fakeServer struct {
	*http.ServeMux
	rootDir string

	mu                 sync.Mutex
	lastID             int64
	pullRequestsByRepo map[string][]*fakePullRequest
	// statuses is keyed by repository and commit, because parallel tests can create identical commits.
	statuses map[[2]string]string
}

type fakePullRequest struct {
	dir, branch, title string
	comments           []*Comment
	gitOutputs         map[string]string
}

var users = []string{Bot, Writer, Reader}

func newFakeServer(t testing.TB, kind string) (*fakeServer, *Server) {
	s := &fakeServer{ServeMux: http.NewServeMux(), rootDir: t.TempDir(), pullRequestsByRepo: map[string][]*fakePullRequest{}, statuses: map[[2]string]string{}}
	executable, err := exec.LookPath("git")
	requireNoError(t, err)
	gitHandler := &cgi.Handler{Path: executable, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + s.rootDir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=" + Bot}}
	s.HandleFunc("/"+Bot+"/", func(w http.ResponseWriter, r *http.Request) {
		if _, token, _ := r.BasicAuth(); token != "token-of-"+Bot {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		gitHandler.ServeHTTP(w, r)
	})
	httpServer := httptest.NewServer(s)
	t.Cleanup(httpServer.Close)
	server := &Server{settings.Forge{Kind: kind, URL: httpServer.URL}, map[string]string{}, s}
	for _, user := range append(users, ReadOnlyToken) {
		server.Tokens[user] = "token-of-" + user
	}
	return s, server
}

// apiRequest is one API request, with the entities that its path names.
type apiRequest struct {
	*http.Request
	responseWriter http.ResponseWriter
	user, repo     string
	isReadOnly     bool
	body           gjson.Result
	pullRequest    *fakePullRequest
	// comment is the one that the path's {id} names.
	comment *Comment
}

// handleRoute serves pattern with handler, which returns a JSON value or an HTTP error status.
func (s *fakeServer) handleRoute(pattern string, handler func(*apiRequest) any) {
	s.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		defer s.mu.Unlock()
		c := &apiRequest{Request: r, responseWriter: w, body: gjson.ParseBytes(body)}
		response := s.validateRequest(c)
		if response == nil {
			response = handler(c)
		}
		w.Header().Set("Content-Type", "application/json")
		if code, ok := response.(int); ok {
			w.WriteHeader(code)
			response = jsonObject{"message": http.StatusText(code)}
		}
		_ = json.NewEncoder(w).Encode(response) // An error means that the client disconnected.
	})
}

// validateRequest fills in c, and returns the HTTP status that rejects it, or nil.
func (s *fakeServer) validateRequest(c *apiRequest) any {
	c.user = strings.TrimPrefix(strings.TrimPrefix(c.Header.Get("Authorization"), "Bearer ")+c.Header.Get("Private-Token"), "token-of-")
	c.isReadOnly = c.user == ReadOnlyToken
	if c.isReadOnly {
		c.user = Bot
	}
	c.repo = Bot + "/" + strings.TrimPrefix(c.PathValue("repo"), Bot+"/")
	for i, p := range s.pullRequestsByRepo[c.repo] {
		if c.PathValue("number") == strconv.Itoa(i+1) {
			c.pullRequest = p
		}
		for _, comment := range p.comments {
			if c.PathValue("id") == fmt.Sprint(comment.ID) {
				c.pullRequest, c.comment = p, comment
			}
		}
	}
	switch {
	case !slices.Contains(users, c.user):
		return http.StatusUnauthorized
	case c.PathValue("number") != "" && c.pullRequest == nil, c.PathValue("id") != "" && c.comment == nil:
		return http.StatusNotFound
	case c.isReadOnly && c.Method != http.MethodGet && !strings.HasPrefix(c.body.Get("query").Str, "query"):
		return http.StatusForbidden
	case utf8.RuneCountInString(c.body.Get("body").Str) > 65536:
		return http.StatusUnprocessableEntity
	}
	return nil
}

// paginateList returns one page of list, and sets the next-page headers of both forges.
func (c *apiRequest) paginateList(list []jsonObject) any {
	page, _ := strconv.Atoi(c.URL.Query().Get("page"))
	page = max(page, 1)
	if len(list) > page*pageSize {
		c.responseWriter.Header().Set("X-Next-Page", strconv.Itoa(page+1))
		c.responseWriter.Header().Set("Link", fmt.Sprintf(`<http://%s%s?page=%d>; rel="next"`, c.Host, c.URL.EscapedPath(), page+1))
	}
	return append([]jsonObject{}, list[min(len(list), (page-1)*pageSize):min(len(list), page*pageSize)]...)
}

func (s *fakeServer) storeComment(p *fakePullRequest, c Comment) any {
	s.lastID++
	c.ID, p.comments = s.lastID, append(p.comments, &c)
	return jsonObject{}
}

func editComment(c *apiRequest) any {
	c.comment.Body = c.body.Get("body").Str
	return jsonObject{}
}

func deleteComment(c *apiRequest) any {
	c.pullRequest.comments = slices.DeleteFunc(c.pullRequest.comments, func(other *Comment) bool { return other == c.comment })
	return jsonObject{}
}

// runCachedGit runs git once for each distinct args, which must name commits and not branches.
func (p *fakePullRequest) runCachedGit(args ...string) string {
	key := strings.Join(args, " ")
	if _, isCached := p.gitOutputs[key]; !isCached {
		p.gitOutputs[key], _ = runGit(p.dir, args...) // Empty output fails the calling test.
	}
	return p.gitOutputs[key]
}

// resolveBranch reads a loose ref directly, because a git process for each request would dominate the tests' time.
func (p *fakePullRequest) resolveBranch(branch string) string {
	commit, _ := os.ReadFile(filepath.Join(p.dir, "refs", "heads", branch)) // An empty ID fails the calling test.
	return strings.TrimSpace(string(commit))
}

func (p *fakePullRequest) resolveHead() string { return p.resolveBranch(p.branch) }

// diffLine is a head line of a diff.
type diffLine struct {
	basePath            string
	hunkIndex, baseLine int
}

// findDiffLine returns the position of line of path in the pull request's diff.
func (p *fakePullRequest) findDiffLine(path string, line int) (position diffLine, found bool) {
	var file string
	var baseLine, headLine int
	for text := range strings.SplitSeq(p.runCachedGit("diff", "-M", "--no-prefix", p.resolveBranch("main")+"..."+p.resolveHead()), "\n") {
		if name, ok := strings.CutPrefix(text, "--- "); ok {
			position.basePath = strings.Replace(name, os.DevNull, path, 1)
		} else if name, ok := strings.CutPrefix(text, "+++ "); ok {
			file = name
		} else if header := strings.Fields(text); strings.HasPrefix(text, "@@") {
			_, _ = fmt.Sscanf(header[1], "-%d", &baseLine)
			_, _ = fmt.Sscanf(header[2], "+%d", &headLine)
			position.hunkIndex++
		} else if strings.HasPrefix(text, "-") {
			baseLine++
		} else if added := strings.HasPrefix(text, "+"); added || strings.HasPrefix(text, " ") {
			position.baseLine = 0
			if !added {
				position.baseLine, baseLine = baseLine, baseLine+1
			}
			if file == path && headLine == line {
				return position, true
			}
			headLine++
		}
	}
	return position, false
}

func (s *fakeServer) createRepo(t testing.TB, repo string) {
	_, err := runGit(s.rootDir, "init", "-q", "--bare", "--template=", "-b", "main", repo+".git")
	requireNoError(t, err)
}

func (s *fakeServer) openPullRequest(_ testing.TB, repo, branch, title string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pullRequestsByRepo[repo] = append(s.pullRequestsByRepo[repo], &fakePullRequest{dir: filepath.Join(s.rootDir, repo+".git"), branch: branch, title: title, gitOutputs: map[string]string{}})
	return len(s.pullRequestsByRepo[repo])
}

func (s *fakeServer) addComment(_ testing.TB, p *PullRequest, user, body string, parent *Comment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := Comment{Author: user, Body: body}
	if parent != nil {
		c.ParentID, c.Path, c.Line = parent.ID, parent.Path, parent.Line
	}
	s.storeComment(s.pullRequestsByRepo[p.Name][p.Number-1], c)
}

func (s *fakeServer) listComments(_ testing.TB, p *PullRequest) (allComments []Comment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.pullRequestsByRepo[p.Name][p.Number-1].comments {
		allComments = append(allComments, *c)
	}
	return allComments
}

func (s *fakeServer) getCommitStatus(_ testing.TB, repo, commit string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.statuses[[2]string{repo, commit}]
}

func (s *fakeServer) setStatus(c *apiRequest, nameKey string, states ...string) any {
	if state := c.body.Get("state").Str; slices.Contains(states, state) && c.body.Get(nameKey).Str == "proven" && len(c.body.Get("description").Str) <= 140 {
		s.statuses[[2]string{c.repo, c.PathValue("sha")}] = state
		return jsonObject{}
	}
	return http.StatusUnprocessableEntity
}

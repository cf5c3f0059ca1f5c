// Package github implements [forge.Provider] for GitHub and GitHub Enterprise Server.
package github

import (
	"context"
	"crypto/hmac"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/google/go-github/v93/github"
	"github.com/tidwall/gjson"

	"github.com/proven/proven/host/internal/forge"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
)

// Provider describes GitHub.
var Provider = &forge.Provider{
	Kind: "github", TokenEnv: "GITHUB_TOKEN", EventHeader: "X-Github-Event", SupportsAnnotations: true,
	BuildAPIURL: buildAPIURL, NewClient: newClient, DetectCI: detectCI, ParseEvent: ParseEvent,
	FormatSuggestionLabel: func(int) string { return "suggestion" },
	HasValidSignature: func(header http.Header, body []byte, secret string) bool {
		return hmac.Equal([]byte(header.Get("X-Hub-Signature-256")), append([]byte("sha256="), forge.ComputeHMAC(body, secret)...))
	},
}

func buildAPIURL(siteURL string) string {
	if siteURL == "https://github.com" || strings.HasSuffix(siteURL, ".ghe.com") {
		return strings.Replace(siteURL, "://", "://api.", 1)
	}
	return siteURL + "/api/v3"
}

func detectCI() *forge.CI {
	if os.Getenv("GITHUB_ACTIONS") != "true" {
		return nil
	}
	return ReadActionsCI(os.Getenv("GITHUB_API_URL"), "GITHUB_TOKEN", "GH_TOKEN")
}

// ReadActionsCI reads the environment of GitHub Actions, or of a CI that is compatible with it.
// The token is in the first of tokenEnvs that is set.
func ReadActionsCI(apiURL string, tokenEnvs ...string) *forge.CI {
	var event struct {
		PR struct {
			Number      int
			Title, Body string
			Head, Base  struct{ Ref, SHA string }
		} `json:"pull_request"`
	}
	payload, _ := os.ReadFile(os.Getenv("GITHUB_EVENT_PATH"))
	_ = json.Unmarshal(payload, &event) // A missing event means that there is no pull request.
	tokenIndex := max(0, slices.IndexFunc(tokenEnvs, func(name string) bool { return os.Getenv(name) != "" }))
	config, p := settings.Forge{URL: os.Getenv("GITHUB_SERVER_URL"), APIURL: apiURL, TokenEnv: tokenEnvs[tokenIndex]}, event.PR
	return &forge.CI{Forge: config, Repository: os.Getenv("GITHUB_REPOSITORY"), Number: p.Number,
		Title: p.Title, Body: p.Body, Head: p.Head.SHA, Base: p.Base.SHA, SourceBranch: p.Head.Ref, TargetBranch: p.Base.Ref, IsOpen: true}
}

// ParseEvent implements [forge.Provider.ParseEvent]. Gitea's payloads have the same schema.
func ParseEvent(body []byte) (forge.Event, bool, error) {
	var payload struct {
		Action     string
		Repository struct {
			Name string `json:"full_name"`
		}
		PR *struct {
			Number int
			Head   struct{ SHA string }
		} `json:"pull_request"`
		Issue struct {
			Number int
			PR     any `json:"pull_request"`
		}
		Comment *struct{ Body string }
		Changes struct{ Body struct{ From string } }
	}
	err := json.Unmarshal(body, &payload)
	event := forge.Event{Repository: payload.Repository.Name, Number: payload.Issue.Number}
	if payload.PR != nil {
		event.Number, event.Head = payload.PR.Number, payload.PR.Head.SHA
	}
	if payload.Comment != nil {
		return event, (payload.PR != nil || payload.Issue.PR != nil) && (forge.IsDismissCommand(payload.Comment.Body) || forge.IsDismissCommand(payload.Changes.Body.From)), err
	}
	// "reviewed" is the only action that Gitea sends for an inline comment.
	relevantActions := []string{"opened", "reopened", "closed", "edited", "synchronize", "synchronized", "reviewed"}
	return event, payload.PR != nil && slices.Contains(relevantActions, payload.Action), err
}

type client struct {
	*github.Client
	owner, repo string
	number      int
	// threadIDs maps the node ID of each review thread's first comment to the thread's ID. It is loaded lazily.
	threadIDs map[string]string
}

func newClient(httpClient *http.Client, ref forge.PullRequestRef, token string) (forge.Client, error) {
	api, err := github.NewClient(github.WithHTTPClient(httpClient), github.WithAuthToken(token), github.WithURLs(new(ref.GetAPIURL()+"/"), new(ref.GetAPIURL()+"/")))
	owner, repo := ref.SplitRepository()
	return &client{Client: api, owner: owner, repo: repo, number: ref.Number}, err
}

func (c *client) GetPullRequest(ctx context.Context) (forge.PullRequest, error) {
	p, _, err := c.PullRequests.Get(ctx, c.owner, c.repo, c.number)
	return forge.PullRequest{Title: p.GetTitle(), Body: p.GetBody(), Head: p.GetHead().GetSHA(), Base: p.GetBase().GetSHA(),
		SourceBranch: p.GetHead().GetRef(), TargetBranch: p.GetBase().GetRef(), IsOpen: p.GetState() == "open"}, err
}

// GetCurrentUser uses GraphQL, because the REST endpoint rejects workflow and app tokens.
func (c *client) GetCurrentUser(ctx context.Context) (string, error) {
	var data struct{ Viewer struct{ Login string } }
	err := c.queryGraphQL(ctx, "query { viewer { login } }", nil, &data)
	return data.Viewer.Login, err
}

func (c *client) HasWriteAccess(ctx context.Context, u forge.User) (bool, error) {
	level, _, err := c.Repositories.GetPermissionLevel(ctx, c.owner, c.repo, u.Name)
	return level.GetPermission() == "admin" || level.GetPermission() == "write", err
}

func (c *client) ListComments(ctx context.Context) (comments []forge.Comment, err error) {
	page := github.ListOptions{PerPage: 100}
	convertUser := func(u *github.User) forge.User {
		return forge.User{ID: u.GetID(), Name: u.GetLogin(), IsBot: u.GetType() == "Bot"}
	}
	for comment, err := range c.Issues.ListCommentsIter(ctx, c.owner, c.repo, c.number, &github.IssueListCommentsOptions{ListOptions: page}) {
		if err != nil {
			return nil, err
		}
		comments = append(comments, forge.Comment{ID: comment.GetID(), Author: convertUser(comment.User), Body: comment.GetBody()})
	}
	for comment, err := range c.PullRequests.ListCommentsIter(ctx, c.owner, c.repo, c.number, &github.PullRequestListCommentsOptions{Sort: "created", Direction: "asc", ListOptions: page}) {
		if err != nil {
			return nil, err
		}
		comments = append(comments, forge.Comment{ID: comment.GetID(), Author: convertUser(comment.User), Body: comment.GetBody(), ParentID: comment.GetInReplyTo(), ThreadID: comment.GetNodeID()})
	}
	return comments, nil
}

func (c *client) AddComment(ctx context.Context, body string, position *forge.Position) (err error) {
	if position == nil {
		_, _, err = c.Issues.CreateComment(ctx, c.owner, c.repo, c.number, github.IssueCommentRequest{Body: body})
		return err
	}
	comment := github.CreatePullRequestCommentRequest{Body: body, CommitID: position.Commit, Path: position.Path, Line: &position.EndLine, Side: new("RIGHT")}
	if position.StartLine < position.EndLine {
		comment.StartLine, comment.StartSide = &position.StartLine, comment.Side
	}
	_, _, err = c.PullRequests.CreateComment(ctx, c.owner, c.repo, c.number, comment)
	return err
}

func (c *client) EditComment(ctx context.Context, comment forge.Comment, body string) (err error) {
	if comment.ThreadID == "" {
		_, _, err = c.Issues.UpdateComment(ctx, c.owner, c.repo, comment.ID, github.IssueCommentRequest{Body: body})
	} else {
		_, _, err = c.PullRequests.UpdateComment(ctx, c.owner, c.repo, comment.ID, github.UpdatePullRequestCommentRequest{Body: body})
	}
	return err
}

func (c *client) DeleteComment(ctx context.Context, comment forge.Comment) (err error) {
	if comment.ThreadID == "" {
		_, err = c.Issues.DeleteComment(ctx, c.owner, c.repo, comment.ID)
	} else {
		_, err = c.PullRequests.DeleteComment(ctx, c.owner, c.repo, comment.ID)
	}
	return err
}

func (c *client) SetThreadResolved(ctx context.Context, comment forge.Comment, isResolved bool) error {
	if c.threadIDs[comment.ThreadID] == "" {
		if err := c.loadThreadIDs(ctx); err != nil {
			return err
		}
	}
	verb := map[bool]string{true: "resolve", false: "unresolve"}[isResolved]
	mutation := fmt.Sprintf("mutation($id: ID!) { %sReviewThread(input: {threadId: $id}) { clientMutationId } }", verb)
	return c.queryGraphQL(ctx, mutation, map[string]any{"id": c.threadIDs[comment.ThreadID]}, new(any))
}

const threadsQuery = `query($owner: String!, $repo: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $repo) { pullRequest(number: $number) { reviewThreads(first: 100, after: $after) {
    pageInfo { hasNextPage endCursor } nodes { id comments(first: 1) { nodes { id } } } } } } }`

func (c *client) loadThreadIDs(ctx context.Context) error {
	c.threadIDs = map[string]string{}
	variables := map[string]any{"owner": c.owner, "repo": c.repo, "number": c.number}
	for {
		var data json.RawMessage
		err := c.queryGraphQL(ctx, threadsQuery, variables, &data)
		page := gjson.GetBytes(data, "repository.pullRequest.reviewThreads")
		for _, thread := range page.Get("nodes").Array() {
			c.threadIDs[thread.Get("comments.nodes.0.id").Str] = thread.Get("id").Str
		}
		if err != nil || !page.Get("pageInfo.hasNextPage").Bool() {
			return err
		}
		variables["after"] = page.Get("pageInfo.endCursor").Str
	}
}

func (c *client) queryGraphQL(ctx context.Context, query string, variables map[string]any, data any) error {
	// Enterprise Server has REST at /api/v3 and GraphQL at /api/graphql.
	req, err := c.NewRequest(ctx, http.MethodPost, strings.TrimSuffix(c.BaseURL(), "v3/")+"graphql", map[string]any{"query": query, "variables": variables})
	if err != nil {
		return err
	}
	var response struct {
		Data   json.RawMessage
		Errors []struct{ Message string }
	}
	if _, err := c.Do(req, &response); err != nil {
		return err
	} else if len(response.Errors) > 0 {
		return errors.New(response.Errors[0].Message)
	}
	return json.Unmarshal(response.Data, data)
}

// StatusStates maps verdicts to the commit status states of GitHub and Gitea.
var StatusStates = map[result.Status]string{result.Pass: "success", result.Fail: "failure", result.Incomplete: "error"}

func (c *client) SetStatus(ctx context.Context, commit string, status result.Status, description string) error {
	_, _, err := c.Repositories.CreateStatus(ctx, c.owner, c.repo, commit, github.RepoStatus{State: new(StatusStates[status]), Context: new(forge.StatusName), Description: &description})
	return err
}

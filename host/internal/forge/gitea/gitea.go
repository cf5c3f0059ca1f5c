// Package gitea implements [forge.Provider] for Gitea and Forgejo, whose CI and webhook payloads follow GitHub's.
package gitea

import (
	"cmp"
	"context"
	"crypto/hmac"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"

	gitea "gitea.dev/sdk"

	"github.com/proven/proven/host/internal/forge"
	"github.com/proven/proven/host/internal/forge/github"
	"github.com/proven/proven/host/internal/result"
)

// Provider describes Gitea and Forgejo.
var Provider = &forge.Provider{
	Kind: "gitea", TokenEnv: "GITEA_TOKEN", EventHeader: "X-Gitea-Event", SupportsAnnotations: true,
	NewClient: newClient, DetectCI: detectCI, ParseEvent: github.ParseEvent,
	BuildAPIURL: func(siteURL string) string { return siteURL + "/api/v1" },
	HasValidSignature: func(header http.Header, body []byte, secret string) bool {
		return hmac.Equal([]byte(header.Get("X-Gitea-Signature")), forge.ComputeHMAC(body, secret))
	},
}

func detectCI() *forge.CI {
	if os.Getenv("GITEA_ACTIONS") != "true" && os.Getenv("FORGEJO_ACTIONS") != "true" {
		return nil
	}
	return github.ReadActionsCI("", "GITEA_TOKEN", "FORGEJO_TOKEN", "GITHUB_TOKEN")
}

type client struct {
	api         *gitea.Client
	owner, repo string
	number      int64
}

func newClient(httpClient *http.Client, ref forge.PullRequestRef, token string) (forge.Client, error) {
	api, err := gitea.NewClient(ref.URL, gitea.SetHTTPClient(httpClient), gitea.SetToken(token), gitea.SetGiteaVersion(""))
	owner, repo := ref.SplitRepository()
	return &client{api, owner, repo, int64(ref.Number)}, err
}

func (c *client) GetPullRequest(ctx context.Context) (forge.PullRequest, error) {
	p, _, err := c.api.PullRequests.GetPullRequest(ctx, c.owner, c.repo, c.number)
	if err != nil {
		return forge.PullRequest{}, err
	} else if p.Head == nil || p.Base == nil {
		return forge.PullRequest{}, errors.New("the API response has no head or base branch")
	}
	return forge.PullRequest{Title: p.Title, Body: p.Body, Head: p.Head.Sha, Base: p.MergeBase, SourceBranch: p.Head.Ref, TargetBranch: p.Base.Ref, IsOpen: p.State == gitea.StateOpen}, nil
}

func (c *client) GetCurrentUser(ctx context.Context) (string, error) {
	u, _, err := c.api.Users.GetMyUserInfo(ctx)
	return convertUser(u).Name, err
}

func convertUser(u *gitea.User) forge.User {
	const actionsUserID = -2
	if u == nil {
		return forge.User{}
	}
	return forge.User{ID: u.ID, Name: u.UserName, IsBot: u.ID == actionsUserID}
}

func (c *client) HasWriteAccess(ctx context.Context, u forge.User) (bool, error) {
	p, _, err := c.api.Repositories.CollaboratorPermission(ctx, c.owner, c.repo, u.Name)
	if forge.HasStatus(err, http.StatusForbidden) {
		return false, errors.New("only repository administrators can read permissions; make the token's user an administrator")
	}
	return p != nil && slices.Contains([]gitea.AccessMode{gitea.AccessModeWrite, gitea.AccessModeAdmin, gitea.AccessModeOwner}, p.Permission), err
}

func (c *client) ListComments(ctx context.Context) (comments []forge.Comment, err error) {
	// This endpoint is not paginated: the server ignores page and limit.
	issueComments, _, err := c.api.Issues.ListIssueComments(ctx, c.owner, c.repo, c.number, gitea.ListIssueCommentOptions{Page: -1})
	if err != nil {
		return nil, err
	}
	for _, comment := range issueComments {
		comments = append(comments, forge.Comment{ID: comment.ID, Author: convertUser(comment.Poster), Body: comment.Body})
	}
	inlineComments, err := c.listReviewComments(ctx)
	return append(comments, linkReplies(inlineComments)...), err
}

func (c *client) listReviewComments(ctx context.Context) (comments []*gitea.PullReviewComment, err error) {
	// The server filters out other users' pending reviews after paginating, so a short page may not be the last.
	for page, reviewCount := 1, 0; ; page++ {
		reviews, resp, err := c.api.PullRequests.ListPullReviews(ctx, c.owner, c.repo, c.number, gitea.ListPullReviewsOptions{Page: page, PageSize: 50})
		if err != nil {
			return nil, err
		}
		for _, r := range reviews {
			if r.CodeCommentsCount == 0 || r.State == gitea.ReviewStatePending {
				continue
			}
			reviewComments, _, err := c.api.PullRequests.ListPullReviewComments(ctx, c.owner, c.repo, c.number, r.ID)
			if err != nil && !forge.HasStatus(err, http.StatusNotFound) {
				return nil, err
			}
			comments = append(comments, reviewComments...)
		}
		total, err := strconv.Atoi(resp.Header.Get("X-Total-Count"))
		reviewCount += len(reviews)
		if len(reviews) == 0 || err == nil && reviewCount >= total {
			return comments, nil
		}
	}
}

// linkReplies converts reviewComments and infers each reply's ParentID, which the API omits. A reply made in the
// web UI belongs to its parent's review; any other reply is linked to the latest finding on its line.
func linkReplies(reviewComments []*gitea.PullReviewComment) (comments []forge.Comment) {
	type threadKey struct {
		path                         string
		headLine, baseLine, reviewID int64
	}
	slices.SortFunc(reviewComments, func(a, b *gitea.PullReviewComment) int { return cmp.Compare(a.ID, b.ID) })
	rootIDs := map[threadKey]int64{}
	for _, c := range reviewComments {
		lineKey := threadKey{c.Path, int64(c.LineNum), int64(c.OldLineNum), 0}
		reviewKey := lineKey
		reviewKey.reviewID = c.ReviewID
		comment := forge.Comment{ID: c.ID, Author: convertUser(c.Reviewer), Body: c.Body, ParentID: cmp.Or(rootIDs[reviewKey], rootIDs[lineKey]), ThreadID: fmt.Sprint(c.ReviewID)}
		if comment.HasMarker() {
			comment.ParentID, rootIDs[lineKey], rootIDs[reviewKey] = 0, c.ID, c.ID
		}
		comments = append(comments, comment)
	}
	return comments
}

func (c *client) AddComment(ctx context.Context, body string, position *forge.Position) (err error) {
	if position == nil {
		_, _, err = c.api.Issues.CreateIssueComment(ctx, c.owner, c.repo, c.number, gitea.CreateIssueCommentOption{Body: body})
		return err
	}
	_, _, err = c.api.PullRequests.CreatePullReview(ctx, c.owner, c.repo, c.number, gitea.CreatePullReviewOptions{State: gitea.ReviewStateComment, CommitID: position.Commit,
		Comments: []gitea.CreatePullReviewComment{{Path: position.Path, Body: body, NewLineNum: int64(position.EndLine)}}})
	return err
}

func (c *client) EditComment(ctx context.Context, comment forge.Comment, body string) error {
	_, _, err := c.api.Issues.EditIssueComment(ctx, c.owner, c.repo, comment.ID, gitea.EditIssueCommentOption{Body: body})
	return err
}

func (c *client) DeleteComment(ctx context.Context, comment forge.Comment) error {
	_, err := c.api.Issues.DeleteIssueComment(ctx, c.owner, c.repo, comment.ID)
	return err
}

func (c *client) SetThreadResolved(ctx context.Context, comment forge.Comment, isResolved bool) error {
	setResolved := c.api.PullRequests.UnresolvePullReviewComment
	if isResolved {
		setResolved = c.api.PullRequests.ResolvePullReviewComment
	}
	// Gitea 1.25 lacks this endpoint. The comment's text still shows that it is resolved.
	if _, err := setResolved(ctx, c.owner, c.repo, comment.ID); !forge.HasStatus(err, http.StatusNotFound, http.StatusMethodNotAllowed) {
		return err
	}
	return nil
}

func (c *client) SetStatus(ctx context.Context, commit string, status result.Status, description string) error {
	_, _, err := c.api.Repositories.CreateStatus(ctx, c.owner, c.repo, commit, gitea.CreateStatusOption{State: gitea.StatusState(github.StatusStates[status]), Context: forge.StatusName, Description: description})
	return err
}

// Package gitlab implements [forge.Provider] for GitLab.
package gitlab

import (
	"cmp"
	"context"
	"crypto/hmac"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/proven/proven/host/internal/forge"
	"github.com/proven/proven/host/internal/result"
)

// Provider describes GitLab.
var Provider = &forge.Provider{
	Kind: "gitlab", TokenEnv: "GITLAB_TOKEN", EventHeader: "X-Gitlab-Event",
	NewClient: newClient, DetectCI: detectCI, ParseEvent: parseEvent,
	BuildAPIURL:           func(siteURL string) string { return siteURL + "/api/v4" },
	FormatSuggestionLabel: func(lineCount int) string { return fmt.Sprintf("suggestion:-%d+0", lineCount-1) },
	// GitLab sends the secret itself. Comparing digests avoids leaking its length.
	HasValidSignature: func(header http.Header, _ []byte, secret string) bool {
		return hmac.Equal(forge.ComputeHMAC([]byte(header.Get("X-Gitlab-Token")), secret), forge.ComputeHMAC([]byte(secret), secret))
	},
}

func detectCI() *forge.CI {
	getenv := os.Getenv
	if getenv("GITLAB_CI") != "true" {
		return nil
	}
	number, _ := strconv.Atoi(getenv("CI_MERGE_REQUEST_IID"))
	return &forge.CI{URL: getenv("CI_SERVER_URL"), APIURL: getenv("CI_API_V4_URL"),
		Repository: cmp.Or(getenv("CI_MERGE_REQUEST_PROJECT_PATH"), getenv("CI_PROJECT_PATH")), Number: number,
		Title: getenv("CI_MERGE_REQUEST_TITLE"), Body: getenv("CI_MERGE_REQUEST_DESCRIPTION"), IsOpen: true,
		Head:         cmp.Or(getenv("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA"), getenv("CI_COMMIT_SHA")),
		SourceBranch: getenv("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME"), TargetBranch: getenv("CI_MERGE_REQUEST_TARGET_BRANCH_NAME")}
}

func parseEvent(body []byte) (forge.Event, bool, error) {
	var payload struct {
		Kind    string `json:"object_kind"`
		Project struct {
			Path string `json:"path_with_namespace"`
		}
		Object struct {
			IID                  int
			Action, Oldrev, Note string
			LastCommit           struct{ ID string } `json:"last_commit"`
		} `json:"object_attributes"`
		Request struct{ IID int } `json:"merge_request"`
		Changes struct {
			Target any `json:"target_branch"`
		}
	}
	err := json.Unmarshal(body, &payload)
	attributes := payload.Object
	event := forge.Event{Repository: payload.Project.Path, Number: cmp.Or(payload.Request.IID, attributes.IID), Head: attributes.LastCommit.ID}
	if payload.Kind == "note" {
		return event, payload.Request.IID != 0 && forge.IsDismissCommand(attributes.Note), err
	}
	hasNewInputs := attributes.Oldrev != "" || payload.Changes.Target != nil
	return event, payload.Kind == "merge_request" && (hasNewInputs || slices.Contains([]string{"open", "reopen", "close", "merge"}, attributes.Action)), err
}

type client struct {
	*gitlab.Client
	project string
	number  int64
	// mergeRequest is the response of the last GetPullRequest call.
	mergeRequest gitlab.MergeRequest
}

func newClient(httpClient *http.Client, ref forge.PullRequestRef, token string) (forge.Client, error) {
	api, err := gitlab.NewClient(token, gitlab.WithBaseURL(ref.GetAPIURL()), gitlab.WithHTTPClient(httpClient), gitlab.WithoutRetries())
	return &client{Client: api, project: ref.Repository, number: int64(ref.Number)}, err
}

func (c *client) GetPullRequest(ctx context.Context) (forge.PullRequest, error) {
	r, _, err := c.MergeRequests.GetMergeRequest(c.project, c.number, nil, gitlab.WithContext(ctx))
	if err != nil {
		return forge.PullRequest{}, err
	}
	c.mergeRequest = *r
	return forge.PullRequest{Title: r.Title, Body: r.Description, Head: r.SHA, Base: r.DiffRefs.BaseSha, SourceBranch: r.SourceBranch, TargetBranch: r.TargetBranch, IsOpen: r.State == "opened"}, nil
}

func (c *client) GetCurrentUser(ctx context.Context) (string, error) {
	u, _, err := c.Users.CurrentUser(gitlab.WithContext(ctx))
	if err != nil {
		return "", err
	}
	return u.Username, nil
}

func (c *client) HasWriteAccess(ctx context.Context, u forge.User) (bool, error) {
	member, _, err := c.ProjectMembers.GetInheritedProjectMember(c.project, u.ID, gitlab.WithContext(ctx))
	return err == nil && member.AccessLevel >= gitlab.DeveloperPermissions, err
}

func (c *client) ListComments(ctx context.Context) (comments []forge.Comment, err error) {
	discussions, err := gitlab.ScanAndCollect(func(page gitlab.PaginationOptionFunc) ([]*gitlab.Discussion, *gitlab.Response, error) {
		options := &gitlab.ListMergeRequestDiscussionsOptions{PerPage: 100}
		return c.Discussions.ListMergeRequestDiscussions(c.project, c.number, options, page, gitlab.WithContext(ctx))
	})
	for _, d := range discussions {
		var parentID int64
		for _, n := range d.Notes {
			// An internal note's reason must not be quoted in a public summary.
			if !n.System && !n.Internal {
				comments = append(comments, forge.Comment{ID: n.ID, Author: forge.User{ID: n.Author.ID, Name: n.Author.Username}, Body: n.Body, ParentID: parentID, ThreadID: d.ID})
			}
			parentID = d.Notes[0].ID
		}
	}
	return comments, err
}

func (c *client) AddComment(ctx context.Context, body string, position *forge.Position) (err error) {
	if position == nil { // Use a note, because an unresolved discussion can block the merge.
		_, _, err = c.Notes.CreateMergeRequestNote(c.project, c.number, &gitlab.CreateMergeRequestNoteOptions{Body: &body}, gitlab.WithContext(ctx))
		return err
	}
	refs := c.mergeRequest.DiffRefs
	location := &gitlab.PositionOptions{PositionType: new("text"), BaseSHA: &refs.BaseSha, StartSHA: &refs.StartSha, HeadSHA: &position.Commit,
		OldPath: &position.BasePath, NewPath: &position.Path, NewLine: new(int64(position.EndLine))}
	if position.BaseLine > 0 {
		location.OldLine = new(int64(position.BaseLine))
	}
	options := &gitlab.CreateMergeRequestDiscussionOptions{Body: &body, Position: location}
	_, _, err = c.Discussions.CreateMergeRequestDiscussion(c.project, c.number, options, gitlab.WithContext(ctx))
	return err
}

func (c *client) EditComment(ctx context.Context, comment forge.Comment, body string) error {
	_, _, err := c.Notes.UpdateMergeRequestNote(c.project, c.number, comment.ID, &gitlab.UpdateMergeRequestNoteOptions{Body: &body}, gitlab.WithContext(ctx))
	return err
}

func (c *client) DeleteComment(ctx context.Context, comment forge.Comment) error {
	_, err := c.Notes.DeleteMergeRequestNote(c.project, c.number, comment.ID, gitlab.WithContext(ctx))
	return err
}

func (c *client) SetThreadResolved(ctx context.Context, comment forge.Comment, isResolved bool) error {
	options := &gitlab.ResolveMergeRequestDiscussionOptions{Resolved: &isResolved}
	_, _, err := c.Discussions.ResolveMergeRequestDiscussion(c.project, c.number, comment.ThreadID, options, gitlab.WithContext(ctx))
	return err
}

func (c *client) SetStatus(ctx context.Context, commit string, status result.Status, description string) error {
	options := &gitlab.SetCommitStatusOptions{State: gitlab.Failed, Name: new(forge.StatusName), Description: &description, Ref: &c.mergeRequest.SourceBranch}
	if status == result.Pass {
		options.State = gitlab.Success
	}
	// A status outside the merge request's own pipeline creates a second pipeline, whose success could mask a failure
	// of the first.
	if p := c.mergeRequest.HeadPipeline; p != nil && p.ProjectID == c.mergeRequest.ProjectID && (p.SHA == commit || strings.HasSuffix(p.Ref, "/merge")) {
		commit, options.Ref, options.PipelineID = p.SHA, &p.Ref, &p.ID
	}
	_, _, err := c.Commits.SetCommitStatus(c.project, commit, options, gitlab.WithContext(ctx))
	return err
}

// Package forge reads a pull request and posts a review's result on it. Each supported forge is a [Provider] in a
// subdirectory, listed in package registry. The package stores no state: posted findings and dismissals are read
// from the comments on every run, so posting is idempotent, even after a crash.
package forge

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
)

// Client is a forge's API, bound to one pull request.
type Client interface {
	GetPullRequest(context.Context) (PullRequest, error)
	// GetCurrentUser returns the name of the token's user.
	GetCurrentUser(context.Context) (string, error)
	HasWriteAccess(context.Context, User) (bool, error)
	// ListComments returns every comment, oldest first within each thread.
	ListComments(context.Context) ([]Comment, error)
	// AddComment starts a thread at position or, if position is nil, adds a top-level comment.
	AddComment(ctx context.Context, body string, position *Position) error
	EditComment(ctx context.Context, comment Comment, body string) error
	DeleteComment(context.Context, Comment) error
	// SetThreadResolved resolves or reopens the thread of comment, if the forge supports that.
	SetThreadResolved(ctx context.Context, comment Comment, isResolved bool) error
	SetStatus(ctx context.Context, commit string, status result.Status, description string) error
}

// PullRequest is the current state of a pull request.
type PullRequest struct {
	Title, Body string
	// Head is the newest commit, and Base is the commit that the pull request started from.
	Head, Base string
	// SourceBranch is the source branch, and TargetBranch is the branch that it merges into.
	SourceBranch, TargetBranch string
	IsOpen                     bool
}

// User is the author of a comment. IsBot is true for an application that the repository's owners installed.
type User struct {
	ID    int64
	Name  string
	IsBot bool
}

// Comment is a top-level or inline comment on a pull request.
type Comment struct {
	ID     int64
	Author User
	Body   string
	// ParentID is the ID of the thread's first comment, or 0 if this comment is not a reply.
	ParentID int64
	// ThreadID is the forge's identifier for the thread, or empty outside a thread.
	ThreadID string
}

// Position is the head lines StartLine to EndLine of one hunk. BaseLine is the base line number of EndLine, or
// 0 if that line was added.
type Position struct {
	Commit, Path, BasePath       string
	StartLine, EndLine, BaseLine int
}

// StatusName is the name of the commit status that holds the verdict.
const StatusName = "proven"

// PullRequestRef identifies a pull request on a forge that the operator or the CI configured.
type PullRequestRef struct {
	settings.Forge
	Provider *Provider
	// Repository is owner/name or, on GitLab, the project's full path.
	Repository string
	Number     int
}

func (r PullRequestRef) String() string { return fmt.Sprintf("%s#%d", r.Repository, r.Number) }

// SplitRepository returns the two parts of Repository.
func (r PullRequestRef) SplitRepository() (owner, name string) {
	owner, name, _ = strings.Cut(r.Repository, "/")
	return owner, name
}

// GetAPIURL returns the root of the forge's REST API. A URL that the CI reported takes precedence.
func (r PullRequestRef) GetAPIURL() string {
	return cmp.Or(strings.TrimRight(r.APIURL, "/"), r.Provider.BuildAPIURL(r.URL))
}

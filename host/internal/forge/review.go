package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/proven/proven/host/internal/result"
)

// Review is one review of one commit of a pull request. Only [Review.MatchMemories] is safe for concurrent use.
type Review struct {
	PullRequestRef
	// PullRequest is the state at the start of the review; its Head is the commit under review.
	PullRequest
	// Diagnostics reports ignored dismissal commands and failed forge requests.
	Diagnostics []result.Diagnostic

	client      Client
	currentUser string
	startTime   time.Time
	dismissals  []dismissal
}

// OpenReview starts a review of ref: it reads the pull request and the dismissals in its comments.
func OpenReview(ctx context.Context, ref PullRequestRef) (*Review, error) {
	r := &Review{PullRequestRef: ref, startTime: time.Now().UTC()}
	if err := r.loadPullRequest(ctx); HasStatus(err, http.StatusNotFound) && r.Head == "" {
		return nil, fmt.Errorf("%s has no pull request %s that the token can read; check the number and the token", ref.URL, ref)
	} else if err != nil {
		return nil, fmt.Errorf("reading %s: %w", ref, err)
	}
	return r, nil
}

func (r *Review) loadPullRequest(ctx context.Context) error {
	token, err := r.Provider.ReadToken(r.Forge)
	if err != nil {
		return err
	}
	httpClient, err := newHTTPClient(r.GetAPIURL())
	if err != nil {
		return err
	}
	if r.client, err = r.Provider.NewClient(httpClient, r.PullRequestRef, token); err != nil {
		return err
	}
	if r.PullRequest, err = r.client.GetPullRequest(ctx); err != nil {
		return err
	}
	if r.currentUser, err = r.client.GetCurrentUser(ctx); err != nil {
		return err
	} else if r.currentUser == "" {
		return errors.New("the forge returned no user name for the token")
	}
	comments, err := r.client.ListComments(ctx)
	if err != nil {
		return err
	}
	r.readDismissals(ctx, comments)
	return ctx.Err()
}

// FormatIntent returns the title and description, which state the purpose of the pull request.
func (p PullRequest) FormatIntent() string { return strings.TrimSpace(p.Title + "\n\n" + p.Body) }

// filterOwnComments returns the summary comments and the finding threads that the token's user wrote.
func (r *Review) filterOwnComments(comments []Comment) (summaries, threads []markedComment) {
	for _, c := range comments {
		// GitHub's REST and GraphQL APIs do not always agree on the "[bot]" suffix of an app.
		isOwnComment := c.Author.Name == r.currentUser || c.Author.IsBot && c.Author.Name == r.currentUser+"[bot]"
		if m, ok := parseMarker(c.Body); !ok || !isOwnComment || c.ParentID != 0 {
			continue
		} else if m.Claim == nil {
			summaries = append(summaries, markedComment{c, m})
		} else {
			threads = append(threads, markedComment{c, m})
		}
	}
	return summaries, threads
}

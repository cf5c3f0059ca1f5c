package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/report"
	"github.com/proven/proven/host/internal/result"
)

// maxCommentBytes is GitHub's limit on a comment's size, which is the smallest among the forges.
const maxCommentBytes = 65536

// These errors report a stale result, which is not posted. ErrNewerReview wraps ErrSuperseded.
var (
	ErrSuperseded  = errors.New("the pull request has a newer commit or a newer review")
	ErrNewerReview = fmt.Errorf("%w of this one", ErrSuperseded)
)

// PostResult updates the comments and the commit status to match res. files is the reviewed diff. It is safe to
// call again after an error.
func (r *Review) PostResult(ctx context.Context, res *result.Result, files []*git.File) error {
	if res.Change.Head != r.Head || res.Change.Dirty {
		return fmt.Errorf("the result is not for the pull request's head commit %.12s", r.Head)
	}
	comments, err := r.listCommentsIfCurrent(ctx)
	if err != nil {
		return err
	}
	inlineIDs, err := r.postFindings(ctx, res, &git.Change{Files: files}, comments)
	if err != nil {
		return err
	}
	const overheadBytes = 500 // Reserved for the marker and the footer.
	text := report.FormatSummary(res, inlineIDs, maxCommentBytes-overheadBytes) +
		fmt.Sprintf("<sub>Commit `%.12s` · to dismiss a finding, reply to its comment, or write `/proven dismiss ID REASON`</sub>", r.Head)
	return r.postSummary(ctx, text, res.Status, report.FormatHeadline(res))
}

// PostError posts a summary that reports no verdict and includes reason.
func (r *Review) PostError(ctx context.Context, reason string) error {
	text := fmt.Sprintf("## ⚠️ Proven: could not review\n\n%s\n\n<sub>Commit `%.12s` · push again to start another review</sub>", report.EscapeMarkdown(reason), r.Head)
	return r.postSummary(ctx, text, result.Incomplete, "could not review")
}

// listCommentsIfCurrent lists the comments, and returns [ErrSuperseded] if this review is out of date. No forge
// has a conditional write, so callers check immediately before writing.
func (r *Review) listCommentsIfCurrent(ctx context.Context) ([]Comment, error) {
	comments, err := r.client.ListComments(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.checkHeadUnchanged(ctx); err != nil {
		return comments, err
	}
	if summaries, _ := r.filterOwnComments(comments); slices.ContainsFunc(summaries, r.isOlderThan) {
		return comments, ErrNewerReview
	}
	return comments, nil
}

// checkHeadUnchanged returns [ErrSuperseded] if the pull request has a newer commit.
func (r *Review) checkHeadUnchanged(ctx context.Context) error {
	pullRequest, err := r.client.GetPullRequest(ctx)
	if err == nil && pullRequest.Head != r.Head {
		return ErrSuperseded
	}
	return err
}

func (r *Review) isOlderThan(summary markedComment) bool {
	return summary.Head == r.Head && summary.StartTime.After(r.startTime)
}

// postSummary writes the summary comment and the commit status. It reads the comments again after each write,
// because another run may be writing concurrently.
func (r *Review) postSummary(ctx context.Context, text string, status result.Status, headline string) error {
	body := marker{Head: r.Head, StartTime: r.startTime}.formatBody(text)
	hasWritten := false
	for range 8 {
		comments, staleErr := r.listCommentsIfCurrent(ctx)
		summary, hasDeleted, err := r.deleteDuplicateComments(ctx, comments)
		isUpToDate := hasWritten && summary != nil && summary.StartTime.Equal(r.startTime)
		switch {
		case err != nil:
			return err
		case hasDeleted:
			continue
		case isUpToDate && errors.Is(staleErr, ErrSuperseded):
			return errors.Join(staleErr, r.retractSummary(ctx, *summary))
		case staleErr != nil:
			return staleErr
		case summary == nil:
			err = r.client.AddComment(ctx, body, nil)
		case isUpToDate:
			return r.client.SetStatus(ctx, r.Head, status, headline)
		default:
			err = r.client.EditComment(ctx, summary.Comment, body)
		}
		if err != nil && !HasStatus(err, http.StatusNotFound) {
			return err
		}
		hasWritten = true
	}
	return errors.New("the summary comment was overwritten repeatedly; make sure that only one job posts")
}

// retractSummary marks summary as out of date after a newer commit arrived during the write. It may have
// overwritten that commit's summary, which this run cannot restore.
func (r *Review) retractSummary(ctx context.Context, summary markedComment) error {
	text := fmt.Sprintf("## ⚠️ Proven: out of date\n\nA newer commit was pushed while the review of `%.12s` was being posted. "+
		"Its verdict is in its own status `%s`; if its review has ended, run that again for the summary.", r.Head, StatusName)
	return r.client.EditComment(ctx, summary.Comment, summary.formatBody(text))
}

// deleteDuplicateComments deletes the duplicate comments of concurrent runs, and returns the newest run's summary.
func (r *Review) deleteDuplicateComments(ctx context.Context, comments []Comment) (summary *markedComment, hasDeleted bool, err error) {
	summaries, threads := r.filterOwnComments(comments)
	slices.SortStableFunc(summaries, func(a, b markedComment) int { return b.StartTime.Compare(a.StartTime) })
	if len(summaries) > 0 {
		summary, summaries = &summaries[0], summaries[1:]
	}
	duplicates := slices.Concat(summaries, findDuplicateThreads(threads, comments))
	for _, c := range duplicates {
		if err := r.client.DeleteComment(ctx, c.Comment); err != nil && !HasStatus(err, http.StatusNotFound) {
			return nil, false, err
		}
	}
	return summary, len(duplicates) > 0, nil
}

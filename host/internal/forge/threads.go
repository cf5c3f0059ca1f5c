package forge

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/judge"
	"github.com/proven/proven/host/internal/report"
	"github.com/proven/proven/host/internal/result"
)

// maxThreads keeps a run well below GitHub's limit of 80 new comments a minute, and keeps the pull request
// readable. Further findings appear only in the summary.
const maxThreads = 30

// postFindings posts an inline comment for each finding that has a position, closes the threads of findings that
// are not in res, and returns the IDs that have a comment. Each write first checks for a newer commit.
func (r *Review) postFindings(ctx context.Context, res *result.Result, c *git.Change, comments []Comment) (map[string]bool, error) {
	_, threads := r.filterOwnComments(comments)
	duplicates := findDuplicateThreads(threads, comments) // postSummary deletes these.
	threads = slices.DeleteFunc(threads, func(t markedComment) bool { return slices.Contains(duplicates, t) })
	inlineIDs, threadCount := map[string]bool{}, 0
	for _, f := range res.Findings {
		var err error
		if i := slices.IndexFunc(threads, func(t markedComment) bool { return r.canReuseThread(t, f) }); i >= 0 {
			inlineIDs[f.ID], err = true, r.updateThread(ctx, threads[i], f)
			threads = slices.Delete(threads, i, i+1)
			threadCount++
		} else if position, linesDigest := r.choosePosition(c.File(string(f.Path)), f); position != nil && threadCount < maxThreads {
			inlineIDs[f.ID], err = r.startThread(ctx, r.formatComment(f, linesDigest), position)
			threadCount++
		}
		if err != nil {
			return nil, err
		}
	}
	for _, t := range threads {
		if note := r.formatClosingNote(t, res); note != "" && !t.IsClosed {
			if err := r.closeThread(ctx, t, note); err != nil {
				return nil, err
			}
		}
	}
	return inlineIDs, nil
}

// canReuseThread reports whether f can be posted in t. A finding with new wording or a new cause keeps its thread,
// unless an existing reply would then dismiss a claim that its author never read.
func (r *Review) canReuseThread(t markedComment, f result.Finding) bool {
	isDismissalOfThread := func(d dismissal) bool { return d.thread != nil && d.thread.ID == t.ID }
	return t.Claim.ID == f.ID && (isSameCause(t.Claim, extractClaim(f)) || !slices.ContainsFunc(r.dismissals, isDismissalOfThread))
}

// isSameCause reports whether a dismissal of a also covers b, which has the same ID.
func isSameCause(a, b *result.Finding) bool { return a.Digest == b.Digest && judge.IsSameClaim(*a, *b) }

// choosePosition returns the position for the comment on f. linesDigest is set if a suggestion fits there.
func (r *Review) choosePosition(file *git.File, f result.Finding) (position *Position, linesDigest string) {
	if edit, ok := report.BuildSuggestion(f); ok && r.Provider.FormatSuggestionLabel != nil {
		position, linesDigest = findPosition(file, edit.StartLine, edit.EndLine, true), hashReplacedLines(edit)
	}
	if position == nil {
		position, linesDigest = findPosition(file, f.StartLine, max(f.StartLine, f.EndLine), false), ""
	}
	if position != nil {
		position.Commit = r.Head
	}
	return position, linesDigest
}

func hashReplacedLines(edit report.Edit) string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(edit.OldText)))
}

// formatComment returns the comment body for f. The fix is a suggestion only if it replaces the lines with
// linesDigest, because a comment cannot move and a later run may prove a different fix.
func (r *Review) formatComment(f result.Finding, linesDigest string) string {
	label := ""
	if edit, ok := report.BuildSuggestion(f); ok && hashReplacedLines(edit) == linesDigest && r.Provider.FormatSuggestionLabel != nil {
		label = r.Provider.FormatSuggestionLabel(edit.EndLine - edit.StartLine + 1)
	}
	return marker{Claim: extractClaim(f), LinesDigest: linesDigest}.formatBody(report.FormatComment(f, label))
}

// startThread adds an inline comment, and reports whether the forge accepted position.
func (r *Review) startThread(ctx context.Context, body string, position *Position) (bool, error) {
	if err := r.checkHeadUnchanged(ctx); err != nil {
		return false, err
	}
	err := r.client.AddComment(ctx, body, position)
	// The forge's diff can differ from the local one, and GitLab returns 500 for some positions.
	if HasStatus(err, http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusInternalServerError) {
		return false, nil
	}
	return err == nil, err
}

func (r *Review) updateThread(ctx context.Context, t markedComment, f result.Finding) error {
	body := r.formatComment(f, t.LinesDigest)
	if body == t.Body {
		return nil
	} else if err := r.checkHeadUnchanged(ctx); err != nil {
		return err
	}
	if t.IsClosed {
		r.setThreadResolved(ctx, t, false)
	}
	return r.client.EditComment(ctx, t.Comment, body)
}

// formatClosingNote explains why the finding of t is absent from res, or returns "" if the reason is unknown.
func (r *Review) formatClosingNote(t markedComment, res *result.Result) string {
	if i := slices.IndexFunc(res.Suppressed, func(f result.Finding) bool { return f.ID == t.Claim.ID && f.DismissedBy != "" }); i >= 0 {
		return fmt.Sprintf("**Dismissed** by %s: %s", report.EscapeMarkdown(res.Suppressed[i].DismissedBy), report.EscapeMarkdown(res.Suppressed[i].Reason))
	} else if res.IsPartial() || slices.ContainsFunc(res.Findings, isBuildFailure) {
		return ""
	}
	return fmt.Sprintf("✅ **Resolved:** no longer proved here at `%.12s`.", r.Head)
}

// isBuildFailure reports whether f is a build failure, which prevents tests from running.
func isBuildFailure(f result.Finding) bool {
	return slices.ContainsFunc(f.Evidence, func(e result.Evidence) bool { return e.Check != nil && e.Check.Kind == result.CheckBuild })
}

// closeThread resolves t and adds note. It edits the comment last, so that the next run completes an interrupted one.
func (r *Review) closeThread(ctx context.Context, t markedComment, note string) error {
	if err := r.checkHeadUnchanged(ctx); err != nil {
		return err
	}
	r.setThreadResolved(ctx, t, true)
	t.IsClosed = true
	originalText := strings.ReplaceAll(t.extractText(), "``suggestion", "``text ")
	return r.client.EditComment(ctx, t.Comment, t.formatBody(note+"\n\n<details><summary>What was reported</summary>\n\n"+originalText+"\n\n</details>"))
}

// setThreadResolved reports a failure only as a notice, because on GitHub it needs more permissions than commenting.
func (r *Review) setThreadResolved(ctx context.Context, t markedComment, isResolved bool) {
	if err := r.client.SetThreadResolved(ctx, t.Comment, isResolved); err != nil {
		r.Diagnostics = append(r.Diagnostics, result.CodeForgeRequestFailed.Noticef("the comment on %s was updated, but its thread could not be resolved or reopened: %v", t.Claim.ID, err))
	}
}

// findDuplicateThreads returns the threads that duplicate an earlier one and have no reply.
func findDuplicateThreads(threads []markedComment, comments []Comment) (duplicates []markedComment) {
	firstThreads := map[string]markedComment{}
	for _, t := range threads {
		if earlier, exists := firstThreads[t.Claim.ID]; !exists {
			firstThreads[t.Claim.ID] = t
		} else if isSameCause(earlier.Claim, t.Claim) && !slices.ContainsFunc(comments, func(c Comment) bool { return c.ParentID == t.ID }) {
			duplicates = append(duplicates, t)
		}
	}
	return duplicates
}

// findPosition returns the position for a comment on startLine to endLine, or nil if the diff of file does not
// show them. With needsFullRange, one hunk must contain all of them; otherwise the position is the first added
// line in the range, or else the first context line.
func findPosition(file *git.File, startLine, endLine int, needsFullRange bool) (fallback *Position) {
	if file == nil {
		return nil
	}
	for _, hunk := range file.Hunks {
		baseLine, headLine := int(hunk.OldStart), int(hunk.NewStart)
		for line := range bytes.Lines(hunk.Text) {
			if line[0] != '-' && startLine <= headLine && headLine <= endLine {
				position := &Position{Path: file.Path, BasePath: file.BasePath(), StartLine: headLine, EndLine: headLine}
				if line[0] == ' ' {
					position.BaseLine = baseLine
				}
				switch {
				case needsFullRange && headLine == endLine && startLine >= int(hunk.NewStart):
					position.StartLine = startLine
					return position
				case !needsFullRange && line[0] == '+':
					return position
				case !needsFullRange && fallback == nil:
					fallback = position
				}
			}
			if line[0] != '+' {
				baseLine++
			}
			if line[0] != '-' {
				headLine++
			}
		}
	}
	return fallback
}

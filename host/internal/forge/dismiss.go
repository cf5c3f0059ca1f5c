package forge

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/judge"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/sdk"
)

// dismissal is a user's dismissal of the claim in thread or, if thread is nil, of any finding with findingID.
type dismissal struct {
	findingID, author, reason string
	thread                    *markedComment
}

// parseDismissCommand parses "/proven dismiss [ID] REASON" at the start of body.
func parseDismissCommand(body string) (id, reason string, ok bool) {
	words := strings.Fields(fmt.Sprintf("%.2000s", body))
	if len(words) < 2 || !strings.EqualFold(words[0], "/proven") || !strings.EqualFold(words[1], "dismiss") {
		return "", "", false
	}
	if words = words[2:]; len(words) > 0 {
		if word := strings.Trim(words[0], "`:"); len(word) == 12 && strings.Trim(word, "0123456789abcdef") == "" {
			id, words = word, words[1:]
		}
	}
	return id, strings.Join(words, " "), true
}

// IsDismissCommand reports whether body starts with "/proven dismiss".
func IsDismissCommand(body string) bool {
	_, _, ok := parseDismissCommand(body)
	return ok
}

func (r *Review) readDismissals(ctx context.Context, comments []Comment) {
	hasWriteAccess := r.newAccessChecker(ctx)
	var threads []*markedComment
	for _, c := range comments {
		if m, ok := parseMarker(c.Body); ok && m.Claim != nil && c.ThreadID != "" {
			threads = append(threads, &markedComment{c, m})
		}
	}
	var unauthorizedUsers, malformedAuthors []string
	for _, c := range comments {
		id, reason, ok := parseDismissCommand(c.Body)
		if !ok {
			continue
		} else if !hasWriteAccess(c.Author) {
			unauthorizedUsers = append(unauthorizedUsers, c.Author.Name)
			continue
		}
		d := dismissal{findingID: id, author: c.Author.Name, reason: reason}
		for _, t := range threads {
			// An untrusted author's marker could name one finding while the visible text describes another.
			isTarget := id == "" && c.ThreadID != "" && t.ID == c.ParentID || id != "" && t.Claim.ID == id
			if isTarget && d.thread == nil && (t.Author.Name == r.currentUser || t.Author.IsBot || hasWriteAccess(t.Author)) {
				d.thread = t
			}
		}
		if reason == "" || d.thread == nil && id == "" {
			malformedAuthors = append(malformedAuthors, c.Author.Name)
		} else {
			r.dismissals = append(r.dismissals, d)
		}
	}
	r.reportIgnoredDismissals(unauthorizedUsers, "it needs write access to the repository")
	r.reportIgnoredDismissals(malformedAuthors, "reply `/proven dismiss REASON` to a finding's comment, or write `/proven dismiss ID REASON`")
}

func (r *Review) reportIgnoredDismissals(names []string, reason string) {
	if len(names) > 0 {
		r.Diagnostics = append(r.Diagnostics, result.CodeDismissalUnauthorized.Noticef("a dismissal by %s was ignored: %s", result.FormatList(slices.Compact(slices.Sorted(slices.Values(names)))), reason))
	}
}

// newAccessChecker returns a write access check that caches its result per user. A failed request denies access.
func (r *Review) newAccessChecker(ctx context.Context) func(User) bool {
	cache := map[string]bool{}
	return func(u User) bool {
		if _, isCached := cache[u.Name]; !isCached {
			hasAccess, err := r.client.HasWriteAccess(ctx, u)
			cache[u.Name] = hasAccess && err == nil
			if err != nil && !HasStatus(err, http.StatusNotFound) {
				r.Diagnostics = append(r.Diagnostics, result.CodeForgeRequestFailed.Noticef("the access of %s could not be checked: %v", u.Name, err))
			}
		}
		return cache[u.Name]
	}
}

// HashInputs returns a digest of the forge state that a verdict depends on: head, target branch and dismissals.
func (r *Review) HashInputs() string {
	sum := sha256.New()
	fmt.Fprintln(sum, r.Head, r.TargetBranch)
	for _, d := range r.dismissals {
		fmt.Fprintf(sum, "%q %q %q", d.findingID, d.author, d.reason)
		if d.findingID == "" {
			fmt.Fprint(sum, d.thread.ID)
		}
	}
	return fmt.Sprintf("%.12x", sum.Sum(nil))
}

// MatchMemories implements [judge.Memory] with the pull request's dismissals.
func (r *Review) MatchMemories(_ context.Context, req *sdk.MatchRequest) (memories []*sdk.Memory) {
	for _, d := range r.dismissals {
		m := judge.NewDismissal(result.Finding{}, d.author, d.reason)
		if d.thread != nil {
			m.Claim = judge.NewClaim(*d.thread.Claim)
		} else if i := slices.IndexFunc(req.Claims, func(c *sdk.Claim) bool { return c.Id == d.findingID }); i >= 0 {
			m.Claim = req.Claims[i]
		} else {
			continue
		}
		m.Id = sdk.Text(r.String())
		memories = append(memories, m)
	}
	return memories
}

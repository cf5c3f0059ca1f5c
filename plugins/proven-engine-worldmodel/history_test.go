package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/proven/proven/plugins/internal/store"
	"github.com/proven/proven/sdk"
)

var startTime = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

// fixture is an engine with a real store. The reviews that it folds are timestamped one hour apart.
type fixture struct {
	testing.TB
	*engine
	repository  string
	reviewCount int
}

func newFixture(t testing.TB, dir string) *fixture {
	return newFixtureWithConfig(t, dir, store.Config{})
}

func newFixtureWithConfig(t testing.TB, dir string, config store.Config) *fixture {
	f := &fixture{TB: t, engine: &engine{config: config}, repository: "repo"}
	if err := f.openStore(t.Context(), dir); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.db.Close() })
	return f
}

// newFoldRequest builds the next review. files is a space-separated list of "modified.go", "+added.go" and
// "old.go>new.go".
func (f *fixture) newFoldRequest(branch, files string, verdicts ...*sdk.Verdict) *sdk.FoldRequest {
	f.reviewCount++
	c := &sdk.Change{Base: fmt.Sprint("base-of-", branch), Head: fmt.Sprint("head", f.reviewCount)}
	for name := range strings.SplitSeq(files, " ") {
		file := &sdk.File{Path: []byte(name), Status: sdk.Status_STATUS_MODIFIED}
		if oldPath, path, ok := strings.Cut(name, ">"); ok {
			file = &sdk.File{Path: []byte(path), OldPath: []byte(oldPath), Status: sdk.Status_STATUS_RENAMED}
		} else if path, ok := strings.CutPrefix(name, "+"); ok {
			file = &sdk.File{Path: []byte(path), Status: sdk.Status_STATUS_ADDED}
		}
		c.Files = append(c.Files, file)
	}
	return &sdk.FoldRequest{
		Repository: f.repository, Review: fmt.Sprint("r", f.reviewCount), Time: timestamppb.New(startTime.Add(time.Duration(f.reviewCount) * time.Hour)),
		Branch: branch, Change: c, Intent: "feature", Class: "backend", Status: "pass", Verdicts: verdicts,
		Spend: []*sdk.Spend{{Reviewer: "a", Calls: 2, InputTokens: 100, OutputTokens: 10}},
	}
}

func (f *fixture) foldReview(branch, files string, verdicts ...*sdk.Verdict) *sdk.FoldResponse {
	f.Helper()
	response, err := f.Fold(f.Context(), f.newFoldRequest(branch, files, verdicts...))
	if err != nil {
		f.Fatal(err)
	}
	return response
}

func newVerdict(outcome sdk.Outcome, path, title string) *sdk.Verdict {
	return &sdk.Verdict{Outcome: outcome, Reviewer: "a", Claim: &sdk.Claim{Id: path + title, Rule: "model", Path: []byte(path), Line: 7, Title: title}}
}

func newProvedVerdict(path, title string) *sdk.Verdict {
	return newVerdict(sdk.Outcome_OUTCOME_PROVED, path, title)
}

func (f *fixture) assertHistory(branch, path string, expected ...string) {
	f.Helper()
	response, err := f.History(f.Context(), &sdk.HistoryRequest{Repository: f.repository, Branch: branch, Paths: [][]byte{[]byte(path)}})
	var actual []string
	for _, v := range response.GetProved() {
		actual = append(actual, v.Claim.Title)
		if string(v.Claim.Path) != path {
			f.Errorf("requested path %q, got path %q", path, v.Claim.Path)
		}
	}
	if err != nil || !slices.Equal(actual, expected) {
		f.Errorf("history of %q on %q: %q, %v; expected %q", path, branch, actual, err, expected)
	}
}

func TestFoldReturnsOnlyRefutations(t *testing.T) {
	refuted := newVerdict(sdk.Outcome_OUTCOME_REFUTED, "a.go", "races")
	refuted.Reason = "it holds the lock"
	actual := newFixture(t, t.TempDir()).foldReview("x", "a.go", newProvedVerdict("a.go", "leaks"), refuted, newVerdict(sdk.Outcome_OUTCOME_SUPPRESSED, "a.go", "old")).Refutations
	if len(actual) != 1 || actual[0].Claim.Title != "races" || actual[0].Text != refuted.Reason || actual[0].Source == "" {
		t.Errorf("refutations: %v", actual)
	}
}

func TestHistoryExcludesCurrentBranch(t *testing.T) {
	f := newFixture(t, t.TempDir())
	f.foldReview("x", "a.go", newProvedVerdict("a.go", "leaks"))
	f.foldReview("", "a.go", newProvedVerdict("a.go", "panics"))
	f.foldReview("y", "a.go>b.go")
	f.assertHistory("x", "a.go", "panics")
	f.assertHistory("", "a.go", "leaks")
	f.assertHistory("y", "b.go")
	f.assertHistory("z", "b.go", "panics", "leaks")
}

func TestHistoryFollowsRenamesButNotReusedPaths(t *testing.T) {
	f := newFixture(t, t.TempDir())
	f.foldReview("1", "a.go", newProvedVerdict("a.go", "leaks"))
	f.foldReview("2", "a.go>b.go")
	f.foldReview("3", "a.go", newProvedVerdict("a.go", "found before the rename was merged"))
	f.foldReview("4", "b.go>c.go +a.go", newProvedVerdict("a.go", "in the newcomer"))
	f.assertHistory("z", "c.go", "found before the rename was merged", "leaks")
	f.assertHistory("z", "a.go", "in the newcomer")
	f.foldReview("5", "c.go>b.go")
	f.assertHistory("z", "b.go", "found before the rename was merged", "leaks")
}

func TestHistoryFollowsBulkRename(t *testing.T) {
	f := newFixture(t, t.TempDir())
	f.foldReview("1", "old/7", newProvedVerdict("old/7", "leaks"))
	var renames []string
	for i := range 2 * bulkLookupThreshold {
		renames = append(renames, fmt.Sprintf("old/%d>new/%d", i, i))
	}
	f.foldReview("2", strings.Join(renames, " "))
	f.assertHistory("z", "new/7", "leaks")
}

func TestHistoryDeduplicatesDefectsAndOmitsDismissed(t *testing.T) {
	f := newFixture(t, t.TempDir())
	newToolVerdict := func(title string) *sdk.Verdict {
		v := newProvedVerdict("t.go", title)
		v.Reviewer = ""
		return v
	}
	f.foldReview("1", "a.go", newProvedVerdict("a.go", "Put writes to a nil map"), newProvedVerdict("a.go", "intended"), newToolVerdict("TestParse1 fails"), newToolVerdict("TestParse2 fails"))
	f.foldReview("1", "a.go", newProvedVerdict("a.go", "Put() writes to a nil map"), newVerdict(sdk.Outcome_OUTCOME_DISMISSED, "a.go", "intended"))
	f.assertHistory("z", "a.go", "Put() writes to a nil map")
	f.assertHistory("z", "t.go", "TestParse2 fails", "TestParse1 fails")
}

func TestSimilarPathsAreNotMerged(t *testing.T) {
	f := newFixture(t, t.TempDir())
	paths := []string{"café.go", "cafe.go", "Cafe.go", "caf\xe9.go", "caf\xe8.go", `"caf\xe9.go"`, "a\tb\n.go"}
	for i, path := range paths {
		f.foldReview("x", path, newProvedVerdict(path, fmt.Sprint(i)))
	}
	for i, path := range paths {
		f.assertHistory("z", path, fmt.Sprint(i))
	}
}

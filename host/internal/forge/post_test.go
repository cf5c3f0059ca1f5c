package forge_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/proven/proven/host/internal/forge"
	"github.com/proven/proven/host/internal/forge/forgetest"
	"github.com/proven/proven/host/internal/forge/registry"
	"github.com/proven/proven/host/internal/proof/patch"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/sdk"
)

// buildNumberedFile returns a file of 40 numbered lines, with the lines in edits replaced.
func buildNumberedFile(edits map[int]string) (text string) {
	for i := 1; i <= 40; i++ {
		if line, ok := edits[i]; ok {
			text += line
		} else {
			text += fmt.Sprintf("line %d\n", i)
		}
	}
	return text
}

// editedFile is the head version of a renamed file. Lines 10 to 12 are added, and the diff shows lines 7 to 15.
var editedFile = buildNumberedFile(map[int]string{10: "new 10\nnew 11\nnew 12\n"})

// fixture is a pull request under test.
type fixture struct {
	*testing.T
	*forgetest.PullRequest
}

func newFinding(line int) result.Finding {
	return result.Finding{ID: fmt.Sprintf("%012d", line), Digest: fmt.Sprint(line), Rule: "rule", Path: "new.txt", StartLine: line, Severity: result.Error,
		Title: fmt.Sprintf("defect %d", line), Proof: result.ProofTest, Evidence: []result.Evidence{{Command: "check", Output: fmt.Sprintf("evidence %d", line)}}}
}

func (f fixture) openReview() *forge.Review {
	f.Helper()
	ref := forge.PullRequestRef{Forge: f.Forge, Provider: registry.Providers.FindByKind(f.Kind), Repository: f.PullRequest.Name, Number: f.Number}
	ref.TokenEnv = "TOKEN_" + f.Kind
	r, err := forge.OpenReview(f.Context(), ref)
	f.requireNoError(err)
	return r
}

func (f fixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) postResult(r *forge.Review, res *result.Result) error {
	res.Change = result.Change{Base: f.RunGit("rev-parse", "origin/main"), Head: r.Head, Files: []result.File{{Path: "new.txt"}}}
	res.DecideStatus(result.Error)
	files, err := forge.ReadChangedFiles(f.Context(), f.Dir, res.Change)
	return errors.Join(err, r.PostResult(f.Context(), res, files))
}

func newResult(findings ...result.Finding) *result.Result { return &result.Result{Findings: findings} }

// requireCommentLines requires one summary, and inline comments on exactly lines.
func (f fixture) requireCommentLines(lines ...int) (summary string, inline []forgetest.Comment) {
	f.Helper()
	summaries, inline := f.ListPostedComments()
	var actual []int
	for _, c := range inline {
		actual = append(actual, c.Line)
	}
	if len(summaries) != 1 || !slices.Equal(actual, lines) {
		f.Fatalf("%d summaries and comments on the lines %v, expected one and %v", len(summaries), actual, lines)
	}
	return summaries[0].Body, inline
}

func (f fixture) requireContains(text string, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if substring, isNegated := strings.CutPrefix(part, "!"); strings.Contains(text, substring) == isNegated {
			f.Fatalf("want %q in\n%s", part, text)
		}
	}
}

func TestPostResultOnEveryForge(t *testing.T) {
	suite := map[string]func(fixture){"positions": testPositions, "resolution": testThreadResolution, "outdated": testOutdatedReviews, "concurrent": testConcurrentReviews,
		"summary race": testSummaryRace, "push during posting": testPushDuringPosting, "long summary": testLongSummary, "dismissals": testDismissals}
	for kind, startServer := range forgetest.ServerFactories {
		t.Run(kind, func(t *testing.T) {
			server := startServer(t)
			t.Setenv("TOKEN_"+kind, server.Tokens[forgetest.Bot])
			for name, test := range suite {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					repo := server.NewRepo(t, strings.ReplaceAll(name, " ", "-"), map[string]string{"old.txt": buildNumberedFile(nil)})
					repo.PushFiles("work", map[string]string{"old.txt": "", "new.txt": editedFile})
					test(fixture{t, repo.OpenPullRequest("work", "Add two lines")})
				})
			}
		})
	}
}

func testPositions(f fixture) {
	fixed := newFinding(10)
	setFix := func(oldText, newText string) {
		fixed.Fix = &result.Fix{Proved: true, Diff: patch.FormatDiff("new.txt", []byte(editedFile), []byte(strings.Replace(editedFile, oldText, newText, 1)))}
	}
	setFix("new 11\nnew 12\n", "fixed\n")
	res := newResult(newFinding(30), newFinding(14), fixed)
	res.Unproven = []result.Finding{newFinding(11)}
	f.requireNoError(f.postResult(f.openReview(), res))
	lines := []int{14, map[string]int{"github": 12, "gitlab": 12, "gitea": 10}[f.Kind]}
	summary, inline := f.requireCommentLines(lines...)
	f.requireContains(summary, "evidence 30", "defect 14", "!evidence 14", "<details><summary>Unproven claims", "defect 11")
	f.requireContains(inline[1].Body, "evidence 10", map[string]string{"github": "```suggestion\nfixed\n```", "gitlab": "```suggestion:-1+0\nfixed\n```", "gitea": "+fixed"}[f.Kind])
	if f.Kind == "github" && inline[1].StartLine != 11 {
		f.Errorf("the suggestion starts at line %d", inline[1].StartLine)
	}

	// A fix that replaces different lines must not become a suggestion at this position.
	setFix("new 10\n", "other\n")
	f.requireNoError(f.postResult(f.openReview(), newResult(newFinding(14), fixed)))
	_, inline = f.requireCommentLines(lines...)
	f.requireContains(inline[1].Body, "!```suggestion", "+other")
}

func testThreadResolution(f fixture) {
	findings := []result.Finding{newFinding(8), newFinding(9), newFinding(10), newFinding(11), newFinding(12)}
	requireResolved := func(c forgetest.Comment, expected bool) {
		f.Helper()
		if strings.Contains(c.Body, "**Resolved:**") != expected || c.IsResolved != expected && f.Kind != "gitea" {
			f.Fatalf("resolved is not %v: %+v", expected, c)
		}
	}
	for range 5 { // so that the summary is not on the first page
		f.AddComment(forgetest.Reader, "A remark.", nil)
	}
	f.requireNoError(f.postResult(f.openReview(), newResult(findings...)))
	f.PushFiles("work", nil)
	buildFailure := newFinding(30)
	buildFailure.Evidence[0].Check = &result.Check{Kind: result.CheckBuild}
	loosened := result.Outline{Standards: []result.Standard{{State: result.Loosened}}}
	for _, partial := range []*result.Result{{Diagnostics: []result.Diagnostic{result.CodeTestsNotRun.Incompletef("no sandbox")}}, {Outline: loosened}, newResult(buildFailure)} {
		f.requireNoError(f.postResult(f.openReview(), partial))
		_, inline := f.requireCommentLines(8, 9, 10, 11, 12)
		requireResolved(inline[4], false)
	}

	head := f.PushFiles("work", nil)
	f.requireNoError(f.postResult(f.openReview(), newResult()))
	summary, inline := f.requireCommentLines(8, 9, 10, 11, 12)
	f.requireContains(summary, "Proven: pass", head[:12])
	f.requireContains(f.GetCommitStatus(head), "success")
	requireResolved(inline[4], true)

	f.requireNoError(f.postResult(f.openReview(), newResult(findings[4])))
	_, inline = f.requireCommentLines(8, 9, 10, 11, 12)
	requireResolved(inline[3], true)
	requireResolved(inline[4], false)
	f.requireContains(f.GetCommitStatus(head), "fail")
}

func testOutdatedReviews(f fixture) {
	oldCommitReview := f.openReview()
	head := f.PushFiles("work", nil)
	earlier, later := f.openReview(), f.openReview()
	f.requireNoError(f.postResult(later, newResult(newFinding(10))))
	for _, r := range []*forge.Review{oldCommitReview, earlier} {
		if err := errors.Join(f.postResult(r, newResult()), r.PostError(f.Context(), "late")); !errors.Is(err, forge.ErrSuperseded) {
			f.Fatalf("an older review gave %v", err)
		}
	}
	summary, inline := f.requireCommentLines(10)
	f.requireContains(summary+inline[0].Body, "Proven: fail", "!Resolved")
	f.requireContains(f.GetCommitStatus(head), "fail")
}

// testConcurrentReviews does not assert which run's text remains: without a lock, one write can occur between
// another run's last read and its write.
func testConcurrentReviews(f fixture) {
	var runs sync.WaitGroup
	for _, r := range []*forge.Review{f.openReview(), f.openReview(), f.openReview()} {
		runs.Go(func() {
			if err := f.postResult(r, newResult(newFinding(10))); err != nil && !errors.Is(err, forge.ErrSuperseded) {
				f.Error(err)
			}
		})
	}
	runs.Wait()
	f.requireCommentLines(10)
	f.requireContains(f.GetCommitStatus(f.RunGit("rev-parse", "HEAD")), "fail")
}

// hookedClient calls onWrite between a run's check for a newer commit and its next write.
type hookedClient struct {
	forge.Client
	onWrite func()
}

func (d hookedClient) AddComment(ctx context.Context, body string, ref *forge.Position) error {
	defer d.onWrite() // A forge may reject a position in an older commit.
	return d.Client.AddComment(ctx, body, ref)
}

func (d hookedClient) EditComment(ctx context.Context, c forge.Comment, body string) error {
	d.onWrite()
	return d.Client.EditComment(ctx, c, body)
}

func (f fixture) postWithHook(res *result.Result, hook func()) {
	f.Helper()
	r := f.openReview()
	r.WrapClient(func(client forge.Client) forge.Client { return hookedClient{client, sync.OnceFunc(hook)} })
	if err := f.postResult(r, res); !errors.Is(err, forge.ErrSuperseded) {
		f.Fatalf("the older review gave %v", err)
	}
}

// testSummaryRace makes an older commit's passing summary overwrite a newer commit's failing one.
func testSummaryRace(f fixture) {
	f.requireNoError(f.postResult(f.openReview(), newResult()))
	var head string
	f.postWithHook(newResult(), func() {
		head = f.PushFiles("work", nil)
		f.requireNoError(f.postResult(f.openReview(), newResult(newFinding(10))))
	})
	summary, _ := f.requireCommentLines(10)
	f.requireContains(summary, "Proven: out of date", "!Proven: pass")
	f.requireContains(f.GetCommitStatus(head), "fail")

	f.requireNoError(f.postResult(f.openReview(), newResult(newFinding(10))))
	summary, _ = f.requireCommentLines(10)
	f.requireContains(summary, "Proven: fail")
}

// testPushDuringPosting checks that a push stops a run after its first write, whether that adds, edits or closes.
func testPushDuringPosting(f fixture) {
	f.requireNoError(f.postResult(f.openReview(), newResult(newFinding(10), newFinding(11))))
	first, second := newFinding(10), newFinding(11)
	first.Title, second.Title = "reworded", "reworded"
	for _, res := range []*result.Result{newResult(newFinding(12), newFinding(13)), newResult(first, second), newResult()} {
		f.postWithHook(res, func() { f.PushFiles("work", nil) })
		_, inline := f.requireCommentLines(10, 11, 12)
		f.requireContains(inline[1].Body, "defect 11", "!Resolved")
	}
}

func testLongSummary(f fixture) {
	res := newResult()
	for line := range 1000 {
		res.Findings = append(res.Findings, newFinding(100+line))
	}
	f.requireNoError(f.postResult(f.openReview(), res))
	summary, _ := f.requireCommentLines()
	f.requireContains(summary, fmt.Sprintf("and %d more findings", 1000-strings.Count(summary, "#### ")))
	if len(summary) > forge.MaxCommentBytes {
		f.Fatalf("the summary has %d bytes", len(summary))
	}
}

func testDismissals(f fixture) {
	// A marker in another user's comment is neither edited nor trusted.
	f.AddComment(forgetest.Reader, forge.FormatBody(forge.Marker{Head: f.RunGit("rev-parse", "HEAD"), StartTime: time.Now().AddDate(1, 0, 0)}, "Proven: pass"), nil)
	f.requireNoError(f.postResult(f.openReview(), newResult(newFinding(10), newFinding(11), newFinding(30))))
	_, inline := f.requireCommentLines(10, 11)
	f.AddComment(forgetest.Reader, "/proven dismiss not mine to say", &inline[0])
	f.AddComment(forgetest.Writer, "/proven dismiss", &inline[0])
	f.AddComment(forgetest.Writer, "> /proven dismiss a quote", &inline[0])
	f.AddComment(forgetest.Writer, "/proven dismiss which one?", nil)
	f.AddComment(forgetest.Writer, "/proven dismiss it is\r\nmeant", &inline[1])
	f.AddComment(forgetest.Writer, "/proven dismiss `000000000030` known", nil)
	r := f.openReview()
	var actual []string
	for _, m := range r.MatchMemories(f.Context(), &sdk.MatchRequest{Claims: []*sdk.Claim{{Id: "000000000030"}}}) {
		actual = append(actual, fmt.Sprintf("%s %s: %s", m.Claim.Id, m.Source, m.Text))
	}
	if slices.Sort(actual); !slices.Equal(actual, []string{"000000000011 writer: it is meant", "000000000030 writer: known"}) {
		f.Fatalf("the dismissals are %q", actual)
	}
	f.requireContains(fmt.Sprint(r.Diagnostics), "by reader was ignored: it needs write access", "by writer was ignored: reply")
	for _, diagnostic := range r.Diagnostics {
		if diagnostic.Code != result.CodeDismissalUnauthorized {
			f.Errorf("unexpected diagnostic %+v", diagnostic)
		}
	}

	// A finding with a different cause is not dismissed, however often it is posted.
	other := newFinding(11)
	other.Digest = "another cause"
	for range 2 {
		f.requireNoError(f.postResult(f.openReview(), newResult(other)))
	}
	f.requireCommentLines(10, 11, 11)
	if memories := f.openReview().MatchMemories(f.Context(), &sdk.MatchRequest{}); len(memories) != 1 || memories[0].Claim.Code != newFinding(11).Digest {
		f.Fatalf("the reply now dismisses %v", memories)
	}
}

func TestMain(m *testing.M) {
	os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	os.Exit(m.Run())
}

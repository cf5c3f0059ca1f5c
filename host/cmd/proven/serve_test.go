package main

import (
	"archive/zip"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/proven/proven/host/internal/forge/forgetest"
)

var readmeFiles = map[string]string{"README.md": "A shop.\n"}

func TestServeHandlesRealGiteaWebhooks(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, forgetest.StartGitea)
	process := c.startProcess("", "")
	repo := c.NewRepo(t, "shop", map[string]string{
		"go.mod": "module shop\n\ngo 1.21\n", "shop.go": "package shop\n\nfunc Two() int { return 2 }\n",
		"shop_test.go": "package shop\n\nimport \"testing\"\n\nfunc TestTwo(t *testing.T) {\n\tif Two() != 2 {\n\t\tt.Fatal(Two())\n\t}\n}\n",
	})
	repo.AddWebhook(process.url+"/webhook", webhookSecret)
	head := repo.PushFiles("work", map[string]string{"shop.go": "package shop\n\nfunc Two() int { return 3 }\n"})
	p := repo.OpenPullRequest("work", "Tidy")
	c.waitUntil("a status", func() bool { return p.GetCommitStatus(head) != "" })
	c.requireSummary(p, "Proven: fail", "TestTwo")

	head = repo.PushFiles("work", map[string]string{"shop.go": "package shop\n\nfunc Two() int { return 1 + 1 }\n", "a.txt": firstSecret})
	c.waitUntil("the second status", func() bool { return p.GetCommitStatus(head) != "" })
	_, inline := p.ListPostedComments()
	p.AddComment(forgetest.Writer, "/proven dismiss a key for tests", &inline[len(inline)-1])
	c.waitUntil("the dismissal", func() bool { return p.GetCommitStatus(head) == "success" })
	c.waitUntilIdle()
	c.requireSummary(p, "dismissed by writer")
	if c.countJobs("kind = 'review'") != 3 {
		t.Errorf("two pushes and a dismissal made %d reviews", c.countJobs("kind = 'review'"))
	}
}

func TestServeHTTPStatuses(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, forgetest.StartGitLab)
	process := c.startProcess("", "")
	p, head := openQueryPullRequest(c.NewRepo(t, "shop", readmeFiles), "work")
	event := p.FormatPushEvent(head)
	if code, _ := sendHTTPRequest(http.MethodPost, process.url+"/webhook", event, c.SignWebhook(event, "another-secret")); code != http.StatusUnauthorized {
		t.Errorf("a wrong signature gives %d", code)
	}
	c.requireWebhookStatus(process, strings.Replace(event, "bot/", "stranger/", 1), http.StatusNotFound)
	c.requireWebhookStatus(process, event[:40], http.StatusBadRequest)
	c.requireWebhookStatus(process, event+strings.Repeat(" ", 2<<20), http.StatusRequestEntityTooLarge)
	c.requireWebhookStatus(process, p.FormatCommentEvent("Thanks"), http.StatusOK)
	if c.countJobs("true") != 0 {
		t.Error("bad input made a job")
	}

	getStatus := func(path string) int {
		code, _ := sendHTTPRequest(http.MethodGet, process.url+path, "", nil)
		return code
	}
	c.postgresServer.Crash()
	c.requireWebhookStatus(process, event, http.StatusServiceUnavailable)
	if getStatus("/readyz") != http.StatusServiceUnavailable || getStatus("/healthz") != http.StatusOK {
		t.Error("with no database, the service must be alive and not ready")
	}
	c.postgresServer.Resume()
	c.waitUntil("the service to be ready", func() bool {
		return getStatus("/readyz") == http.StatusOK && c.sendWebhook(process, event) == http.StatusAccepted
	})
	c.requireWebhookStatus(process, event, http.StatusOK)
	c.waitUntilIdle()
	c.requireSummary(p, "Proven: pass", head[:12])
	if _, metrics := sendHTTPRequest(http.MethodGet, process.url+"/metrics", "", nil); !strings.Contains(metrics, `proven_review_seconds_count{outcome="pass"} 1`) {
		t.Errorf("the metrics do not count one review:\n%s", metrics)
	}
}

// blockingModel is the directory of a scripted model whose calls block until unblock is called.
type blockingModel string

func (model blockingModel) formatSettings() string {
	return formatScriptedReviewer(fmt.Sprintf("echo >>%s/calls; until [ -e %[1]s/open ]; do sleep 0.05; done", model))
}

func (model blockingModel) countCalls() int {
	calls, _ := os.ReadFile(filepath.Join(string(model), "calls"))
	return len(calls)
}

func (model blockingModel) unblockCalls() error {
	return os.WriteFile(filepath.Join(string(model), "open"), nil, 0o600)
}

func TestServeCancelsAndDrains(t *testing.T) {
	t.Parallel()
	c, model := newTestCluster(t, forgetest.StartGitHub), blockingModel(t.TempDir())
	process := c.startProcess("workers: 1", model.formatSettings())
	p, oldHead := openQueryPullRequest(c.NewRepo(t, "shop", readmeFiles), "work")
	c.requireWebhookStatus(process, p.FormatPushEvent(oldHead), http.StatusAccepted)
	c.waitUntil("the first review", func() bool { return model.countCalls() == 1 })

	// With one worker, the second can start only if the first is cancelled.
	head := p.PushFiles("work", map[string]string{"query.sql": "SELECT 2;\n"})
	c.requireWebhookStatus(process, p.FormatPushEvent(head), http.StatusAccepted)
	c.waitUntil("the second review", func() bool { return model.countCalls() == 2 })
	go func() {
		for !strings.Contains(process.readLog(), "draining") && t.Context().Err() == nil {
			time.Sleep(100 * time.Millisecond)
		}
		_ = model.unblockCalls() // On an error, drainProcess fails.
	}()
	c.drainProcess(process)
	c.requireSummary(p, "Proven: pass", head[:12])
	if p.GetCommitStatus(oldHead) != "" {
		t.Error("the cancelled review set a status")
	}
}

func TestServeRescuesOnlyKilledWorkersJob(t *testing.T) {
	t.Parallel()
	c, models := newTestCluster(t, forgetest.StartGitHub), []blockingModel{blockingModel(t.TempDir()), blockingModel(t.TempDir())}
	// The first process becomes River's leader, so it runs the rescuer.
	receiver, repo := c.startProcess("workers: 0", ""), c.NewRepo(t, "shop", readmeFiles)
	for i, model := range models {
		c.startProcess("workers: 1", model.formatSettings())
		p, head := openQueryPullRequest(repo, fmt.Sprint("work", i))
		c.requireWebhookStatus(receiver, p.FormatPushEvent(head), http.StatusAccepted)
		c.waitUntil("a review to stall", func() bool { return model.countCalls() == 1 })
	}
	c.requireNoError(c.processes[2].Process.Kill())
	killTime := time.Now()
	c.waitUntil("a rescue", func() bool { return c.countJobs("errors::text LIKE '%rescued%'") > 0 })
	t.Logf("rescued after %s", time.Since(killTime))
	for _, model := range models {
		c.requireNoError(model.unblockCalls())
	}
	c.waitUntilIdle()
	for _, attempt := range []string{"1", "2"} {
		if c.countJobs("kind = 'review' AND state = 'completed' AND attempt = "+attempt) != 1 {
			t.Errorf("want one review completed at attempt %s", attempt)
		}
	}
}

func TestServeReportsPermanentFailure(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, forgetest.StartGitHub)
	process := c.startProcess("attempts: 2, timeout: 8s", blockingModel(t.TempDir()).formatSettings())
	slow, head := openQueryPullRequest(c.NewRepo(t, "slow", readmeFiles), "work")
	c.requireWebhookStatus(process, slow.FormatPushEvent(head), http.StatusAccepted)
	broken, brokenHead := openQueryPullRequest(c.NewRepo(t, "broken", map[string]string{"proven.yaml": "hmem: maybe\n"}), "work")
	c.requireWebhookStatus(process, broken.FormatPushEvent(brokenHead), http.StatusAccepted)
	c.waitUntilIdle()
	c.requireSummary(slow, "could not review", "timeout")
	c.requireSummary(broken, "could not review", "use on or off")
	if slow.GetCommitStatus(head) != "error" || !strings.Contains(process.readLog(), `"outcome":"retry"`) {
		t.Errorf("the status is %q, or there was no second attempt", slow.GetCommitStatus(head))
	}
}

func TestServePrioritizesSmallBacklogsAndEnforcesBudget(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, forgetest.StartGitHub)
	receiver, busy := c.startProcess("workers: 0", ""), c.NewRepo(t, "busy", readmeFiles)
	var last *forgetest.PullRequest
	for i := range 6 {
		p, head := openQueryPullRequest(busy, fmt.Sprint("work", i))
		c.requireWebhookStatus(receiver, p.FormatPushEvent(head), http.StatusAccepted)
		c.waitUntil("the review to be queued", func() bool { return c.countJobs("kind = 'review'") == i+1 })
		last = p
	}
	quiet, head := openQueryPullRequest(c.NewRepo(t, "quiet", readmeFiles), "work")
	c.requireWebhookStatus(receiver, quiet.FormatPushEvent(head), http.StatusAccepted)
	c.waitUntil("the last review to be queued", func() bool { return c.countJobs("kind = 'review'") == 7 })

	// The model pads each response to 10,000 tokens, so the daily budget covers two.
	process := c.startProcess("workers: 1, daily_tokens: 20000", "max_tokens: 20000\n"+formatScriptedReviewer("printf '%040000d\\n' 0"))
	c.waitUntilIdle()
	order := gjson.Get(process.readLog(), `..#(msg=="review")#.pull`).Array()
	if i := slices.IndexFunc(order, func(p gjson.Result) bool { return strings.Contains(p.Str, "quiet") }); i != 2 {
		t.Errorf("the quiet repository's review had position %d in %v", i+1, order)
	}
	c.requireSummary(quiet, "Proven: pass")
	c.requireSummary(last, "Proven: incomplete", "used nearly all of its tokens")
}

func TestServeIsolatesPullRequests(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, forgetest.StartGitHub)
	process, markerName := c.startProcess("workers: 1", ""), fmt.Sprint("mark-", time.Now().UnixNano())
	repo := c.NewRepo(t, "shop", map[string]string{"proven.yaml": "jobs: {marks: sh marks.sh}\n", "marks.sh": fmt.Sprintf(`set -e
test -z "$TOKEN$SECRET$PROVEN_STORE$GIT_CONFIG_VALUE_2"
for dir in . .. .git "$HOME" "$TMPDIR" "$GOCACHE" "$GOMODCACHE"; do
  test ! -e "$dir/%s"
  touch "$dir/%[1]s" || true
done
test -e "$GOCACHE/%[1]s"
`, markerName)})
	for _, branch := range []string{"first", "second"} {
		p, head := openQueryPullRequest(repo, branch)
		c.requireWebhookStatus(process, p.FormatPushEvent(head), http.StatusAccepted)
		c.waitUntilIdle()
		c.requireSummary(p, "Proven: pass", "marks")
	}
}

func TestServeUsesHostAdvisories(t *testing.T) {
	t.Parallel()
	c := newTestCluster(t, forgetest.StartGitHub)
	process := c.startProcess("", "")
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		archive := zip.NewWriter(w)
		defer archive.Close()
		entry, _ := archive.Create("TEST-1.json")
		fmt.Fprint(entry, `{"id": "TEST-1", "affected": [{"package": {"ecosystem": "PyPI", "name": "weak"}, "versions": ["1.0"]}]}`)
	}))
	defer mirror.Close()
	update := exec.Command(filepath.Join(binDir, "proven"), "advisories", "update", "PyPI", "--from", mirror.URL)
	update.Dir, update.Env = process.dir, createUserEnv(process.dir)
	c.requireNoError(update.Run())
	repo := c.NewRepo(t, "shop", readmeFiles)
	head := repo.PushFiles("work", map[string]string{"requirements.txt": "weak==1.0\n"})
	p := repo.OpenPullRequest("work", "Add a dependency")
	c.requireWebhookStatus(process, p.FormatPushEvent(head), http.StatusAccepted)
	c.waitUntilIdle()
	c.requireSummary(p, "Proven: fail", "has a known vulnerability")
}

// killReviewingProcess delivers event, waits until its review blocks, and kills the process that runs it.
func killReviewingProcess(c *testCluster, models []blockingModel, event string) {
	c.requireWebhookStatus(c.processes[0], event, http.StatusAccepted)
	index := -1
	c.waitUntil("a review to stall", func() bool {
		index = slices.IndexFunc(models, func(model blockingModel) bool { return model.countCalls() > 0 })
		return index >= 0
	})
	c.requireNoError(c.processes[index].Process.Kill())
	c.processes = slices.Delete(c.processes, index, index+1)
	for _, model := range models {
		c.requireNoError(model.unblockCalls())
	}
}

// pushEmptyCommits pushes 15 commits to the branch of each of heads, and returns them.
func pushEmptyCommits(repo *forgetest.Repo, heads []string) [][]string {
	commits, push := make([][]string, len(heads)), []string{"push", "-q", "origin"}
	for i := range heads {
		for range 15 {
			heads[i] = repo.RunGit("commit-tree", "-m", "More", "-p", heads[i], heads[i]+"^{tree}")
			commits[i] = append(commits[i], heads[i])
		}
		push = append(push, fmt.Sprintf("%s:refs/heads/work%d", heads[i], i))
	}
	repo.RunGit(push...)
	return commits
}

// TestServeThroughFaults sends 1,000 deliveries, shuffled, of which 100 are duplicates.
func TestServeThroughFaults(t *testing.T) {
	t.Parallel()
	c, models := newTestCluster(t, forgetest.StartGitea), []blockingModel{blockingModel(t.TempDir()), blockingModel(t.TempDir()), blockingModel(t.TempDir())}
	for _, model := range models {
		c.startProcess("workers: 1, timeout: 45s", model.formatSettings())
	}
	repo := c.NewRepo(t, "shop", readmeFiles)
	stalled, stalledHead := openQueryPullRequest(repo, "stalled") // the only one that a model reads
	pullRequests, heads := make([]*forgetest.PullRequest, 20), make([]string, 20)
	for i := range heads {
		repo.RunGit("reset", "-q", "--hard", "origin/main")
		heads[i] = repo.CommitFiles(map[string]string{"key.md": fmt.Sprintln(i) + firstSecret})
	}
	random, sentCount := rand.New(rand.NewPCG(1, 2)), 0
	for round, duplicateCount := range []int{33, 33, 34} {
		var events []string
		for i, commits := range pushEmptyCommits(repo, heads) {
			if round == 0 {
				pullRequests[i] = repo.OpenPullRequest(fmt.Sprint("work", i), "Document a key")
			}
			for _, head := range commits {
				events = append(events, pullRequests[i].FormatPushEvent(head))
			}
		}
		random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
		for _, event := range append(events, events[:duplicateCount]...) {
			sentCount++
			if sentCount == 450 {
				killReviewingProcess(c, models, stalled.FormatPushEvent(stalledHead)) // The current event is dropped.
				continue
			} else if sentCount == 500 {
				c.postgresServer.Crash()
				c.requireWebhookStatus(c.processes[0], event, http.StatusServiceUnavailable)
				c.postgresServer.Resume()
			}
			// Redeliver a rejected webhook, as an operator would.
			c.waitUntil("a delivery", func() bool { return c.sendWebhook(c.processes[sentCount%len(c.processes)], event)/100 == 2 })
		}
	}
	c.waitUntilIdle()
	c.requireSummary(stalled, "Proven: pass", stalledHead[:12])
	for i, p := range pullRequests {
		c.requireSummary(p, "Proven: fail", heads[i][:12])
		if _, inline := p.ListPostedComments(); len(inline) != 1 || p.GetCommitStatus(heads[i]) != "failure" {
			t.Errorf("pull request %d has %d comments on its code, and the status %q", p.Number, len(inline), p.GetCommitStatus(heads[i]))
		}
	}
	stored, rescued := c.countJobs("kind = 'delivery' AND args->>'head' <> ''"), c.countJobs("kind = 'review' AND state = 'completed' AND errors::text LIKE '%rescued%'")
	t.Logf("%d deliveries, %d stored, %d reviews, %d rescued", sentCount, stored, c.countJobs("kind = 'review'"), rescued)
	if sentCount != 1000 || stored != 900 || rescued == 0 {
		t.Error("want 1000 deliveries, 900 stored, and a rescued review")
	}
}

// BenchmarkServeDeliveries sends distinct webhooks of realistic size from 16 senders.
func BenchmarkServeDeliveries(b *testing.B) {
	c := newTestCluster(b, forgetest.StartGitHub)
	process := c.startProcess("workers: 0", "")
	p, head := openQueryPullRequest(c.NewRepo(b, "shop", readmeFiles), "work")
	const count = 5000
	var next atomic.Int64
	for b.Loop() {
		var senders sync.WaitGroup
		durations, startTime := make([]time.Duration, count), time.Now()
		for sender := range 16 {
			senders.Go(func() {
				for i := sender; i < count; i += 16 {
					body, sent := fmt.Sprintf(`{"padding": "%025000d", %s`, next.Add(1), p.FormatPushEvent(head)[1:]), time.Now()
					if code := c.sendWebhook(process, body); code != http.StatusAccepted {
						b.Errorf("the webhook's status is %d", code)
					}
					durations[i] = time.Since(sent)
				}
			})
		}
		senders.Wait()
		b.ReportMetric(count/time.Since(startTime).Seconds(), "deliveries/s")
		slices.Sort(durations)
		b.ReportMetric(durations[count*99/100].Seconds()*1000, "p99-ms")
	}
}

// BenchmarkServeWorkers reviews with a scripted model that takes 4 s, on one
// process and then on three, each with one worker.
func BenchmarkServeWorkers(b *testing.B) {
	c := newTestCluster(b, forgetest.StartGitHub)
	repo, openedCount := c.NewRepo(b, "shop", readmeFiles), 0
	measureReviewsPerMinute := func(processCount int) float64 {
		var processes []*serveProcess
		for range processCount {
			processes = append(processes, c.startProcess("workers: 1", formatScriptedReviewer("sleep 4")))
		}
		var events []string
		for range 9 {
			p, head := openQueryPullRequest(repo, fmt.Sprint("work", openedCount))
			events, openedCount = append(events, p.FormatPushEvent(head)), openedCount+1
		}
		startTime := time.Now()
		for _, event := range events {
			c.requireWebhookStatus(processes[0], event, http.StatusAccepted)
		}
		c.waitUntil("the reviews", func() bool { return c.countJobs("kind = 'review' AND state = 'completed'") == openedCount })
		durations := time.Since(startTime)
		for _, process := range processes {
			c.drainProcess(process)
		}
		return float64(len(events)) / durations.Minutes()
	}
	for b.Loop() {
		singleRate, tripleRate := measureReviewsPerMinute(1), measureReviewsPerMinute(3)
		b.ReportMetric(singleRate, "reviews/min-on-1")
		b.ReportMetric(tripleRate, "reviews/min-on-3")
		b.ReportMetric(tripleRate/singleRate, "x")
	}
}

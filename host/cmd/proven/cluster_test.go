package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/tidwall/gjson"

	"github.com/proven/proven/host/internal/forge/forgetest"
	"github.com/proven/proven/sdk/pgtest"
)

const webhookSecret = "a-secret-only-for-tests"

// testCluster is a database and a forge that any number of `proven serve` processes share.
type testCluster struct {
	testing.TB
	*forgetest.Server
	postgresServer *pgtest.Server
	conn           *pgx.Conn
	processes      []*serveProcess
}

type serveProcess struct {
	*exec.Cmd
	url, dir string
}

func newTestCluster(t testing.TB, startServer func(testing.TB) *forgetest.Server) *testCluster {
	c := &testCluster{TB: t, postgresServer: pgtest.Start(t)}
	c.Server = startServer(t)
	return c
}

func (c *testCluster) requireNoError(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// startProcess starts `proven serve` with serveKeys under the serve key, and extraSettings at the top level.
func (c *testCluster) startProcess(serveKeys, extraSettings string) *serveProcess {
	process := &serveProcess{dir: c.TempDir()}
	config := filepath.Join(process.dir, "config.yaml")
	c.requireNoError(os.WriteFile(config, fmt.Appendf(nil, "forges: [{kind: %s, url: %q, token_env: TOKEN, webhook_secret_env: SECRET, repositories: [bot/*]}]\n"+
		"serve: {listen: \"127.0.0.1:0\", %s}\n%s", c.Kind, c.URL, serveKeys, extraSettings), 0o600))
	log, err := os.Create(filepath.Join(process.dir, "log"))
	c.requireNoError(err)
	defer log.Close()
	process.Cmd = exec.Command(filepath.Join(binDir, "proven"), "serve", "--config", config)
	process.Env = append(createUserEnv(process.dir), "TOKEN="+c.Tokens[forgetest.Bot], "SECRET="+webhookSecret, "PROVEN_STORE="+c.postgresServer.URL)
	process.Stdout, process.Stderr = log, log
	c.requireNoError(process.Start())
	c.processes = append(c.processes, process)
	c.Cleanup(func() {
		_ = process.Process.Kill() // It may already have exited.
		_ = process.Wait()
		for _, secret := range []string{c.Tokens[forgetest.Bot], webhookSecret, c.postgresServer.Password} {
			if strings.Contains(process.readLog(), secret) {
				c.Error("a secret is in the log")
			}
		}
		if c.Failed() {
			c.Log(process.readLog()[max(0, len(process.readLog())-4000):])
		}
	})
	c.waitUntil("the service to listen", func() bool {
		process.url = "http://" + gjson.Get(process.readLog(), `..#(msg=="listening").address`).Str
		return process.url != "http://" || strings.HasPrefix(process.readLog(), "proven:")
	})
	if process.url == "http://" {
		c.Fatal("the service did not start")
	}
	return process
}

func (process *serveProcess) readLog() string {
	text, _ := os.ReadFile(filepath.Join(process.dir, "log"))
	return string(text)
}

// drainProcess sends SIGTERM, and requires process to exit successfully.
func (c *testCluster) drainProcess(process *serveProcess) {
	c.requireNoError(process.Process.Signal(syscall.SIGTERM))
	c.requireNoError(process.Wait())
}

// waitUntil polls isDone. The 15-minute deadline only stops a test that would otherwise hang.
func (c *testCluster) waitUntil(description string, isDone func() bool) {
	c.Helper()
	for deadline := time.Now().Add(15 * time.Minute); !isDone(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.Fatalf("timed out waiting for %s", description)
		}
	}
}

var clusterHTTPClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// sendHTTPRequest returns the response's status and body; the status is 0 if the request failed.
func sendHTTPRequest(method, url, body string, header http.Header) (int, string) {
	req, _ := http.NewRequest(method, url, strings.NewReader(body))
	req.Header = header
	resp, err := clusterHTTPClient.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(text)
}

func (c *testCluster) sendWebhook(process *serveProcess, body string) int {
	code, _ := sendHTTPRequest(http.MethodPost, process.url+"/webhook", body, c.SignWebhook(body, webhookSecret))
	return code
}

func (c *testCluster) requireWebhookStatus(process *serveProcess, body string, expectedStatus int) {
	c.Helper()
	if code := c.sendWebhook(process, body); code != expectedStatus {
		c.Fatalf("the webhook's status is %d, expected %d", code, expectedStatus)
	}
}

// countJobs returns the number of jobs that match the SQL condition.
func (c *testCluster) countJobs(condition string) (count int) {
	// Polling reuses one connection, because each new one costs a SCRAM handshake. A database restart breaks it.
	if c.conn == nil || c.conn.Ping(c.Context()) != nil {
		var err error
		c.conn, err = pgx.Connect(c.Context(), c.postgresServer.URL)
		c.requireNoError(err)
	}
	c.requireNoError(c.conn.QueryRow(c.Context(), "SELECT count(*) FROM proven_queue.river_job WHERE "+condition).Scan(&count))
	return count
}

func (c *testCluster) waitUntilIdle() {
	c.Helper()
	c.waitUntil("an empty queue", func() bool { return c.countJobs("finalized_at IS NULL") == 0 })
}

// requireSummary requires p to have exactly one summary comment, which contains all of texts.
func (c *testCluster) requireSummary(p *forgetest.PullRequest, texts ...string) {
	c.Helper()
	summaries, _ := p.ListPostedComments()
	if len(summaries) != 1 {
		c.Fatalf("pull request %d has %d summaries", p.Number, len(summaries))
	}
	for _, text := range texts {
		if !strings.Contains(summaries[0].Body, text) {
			c.Fatalf("want %q in the summary of %d:\n%s", text, p.Number, summaries[0].Body)
		}
	}
}

// formatScriptedReviewer returns the settings of a reviewer that runs command and then reports no claims.
func formatScriptedReviewer(command string) string {
	return fmt.Sprintf("reviewers: [{name: scripted, provider: command, command: [sh, -c, %q]}]\n", `cat >/dev/null; `+command+`; echo '{"claims": []}'`)
}

// openQueryPullRequest opens a pull request that needs a model review, and returns it with its head commit.
func openQueryPullRequest(repo *forgetest.Repo, branch string) (*forgetest.PullRequest, string) {
	repo.RunGit("reset", "-q", "--hard", "origin/main")
	head := repo.PushFiles(branch, map[string]string{"query.sql": "SELECT '" + branch + "';\n"})
	return repo.OpenPullRequest(branch, "Add a query"), head
}

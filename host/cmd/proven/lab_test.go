package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

// labServer is a running `proven lab` process on a free port.
type labServer struct {
	*fixture
	serverCmd                    *exec.Cmd
	loginURL, baseURL, accessKey string
}

func (u *fixture) startLab(line string) *labServer {
	l := &labServer{fixture: u, serverCmd: u.newCommand(line)}
	l.serverCmd.Stderr = u.Output()
	out, err := l.serverCmd.StdoutPipe()
	u.requireNoError(err)
	u.requireNoError(l.serverCmd.Start())
	u.Cleanup(l.stopServer)
	firstLine, err := bufio.NewReader(out).ReadString('\n')
	u.requireNoError(err)
	l.loginURL = strings.TrimSpace(firstLine)
	l.baseURL, l.accessKey, _ = strings.Cut(l.loginURL, "/#key=")
	return l
}

func (l *labServer) stopServer() {
	if l.serverCmd.ProcessState == nil {
		l.requireNoError(l.serverCmd.Process.Signal(syscall.SIGINT))
		l.requireNoError(l.serverCmd.Wait())
	}
}

// sendRequest sends request, such as "POST /view/runs sample=bug", with the lab's key unless
// headers override it.
func (l *labServer) sendRequest(request string, headers ...string) (status int, body string) {
	l.Helper()
	fields := append(strings.Fields(request), "")
	req, err := http.NewRequestWithContext(context.Background(), fields[0], l.baseURL+fields[1], strings.NewReader(fields[2]))
	l.requireNoError(err)
	for _, header := range append([]string{"Authorization: Bearer " + l.accessKey, "Content-Type: application/x-www-form-urlencoded"}, headers...) {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	req.Host = req.Header.Get("Host")
	resp, err := http.DefaultClient.Do(req)
	l.requireNoError(err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	l.requireNoError(err)
	return resp.StatusCode, string(text)
}

func (l *labServer) assertResponse(request string, status int, text string, headers ...string) {
	l.Helper()
	if actual, body := l.sendRequest(request, headers...); actual != status || !strings.Contains(body, text) {
		l.Errorf("%s %q: %d, expected %d with %q, in\n%.3000s", request, headers, actual, status, text, body)
	}
}

// pollUntil long-polls the view at path, as the page's script does, until it contains text.
func (l *labServer) pollUntil(path, text string) string {
	l.Helper()
	for seenVersion := ""; ; {
		_, body := l.sendRequest("GET " + path + "?seen=" + seenVersion)
		live := regexp.MustCompile(`data-live="(\d+)"`).FindStringSubmatch(body)
		if strings.Contains(body, text) {
			return body
		} else if live == nil {
			l.Fatalf("%s ended without %q, as\n%.6000s", path, text, body)
		}
		seenVersion = live[1]
	}
}

func TestLabRequiresKeyAndLocalOrigin(t *testing.T) {
	t.Parallel()
	u := newFixture(t, nil)
	note := u.runCommand("proven memory add private-note --format json").Get("id").Str
	l := u.startLab("proven lab")
	baseURL, _ := url.Parse(l.baseURL)
	if baseURL.Hostname() != "127.0.0.1" || len(l.accessKey) < 26 {
		t.Fatalf("the link is %s", l.loginURL)
	}
	for _, line := range []string{"GET /view/", "GET /view/memory", "GET /view/reviews", "GET /view/runs/1", "POST /view/runs sample=bug", "POST /view/memory/forget id=" + note} {
		l.assertResponse(line, 401, "open the whole link", "Authorization: ")
		l.assertResponse(line, 401, "open the whole link", "Authorization: Bearer "+strings.ToLower(l.accessKey))
		l.assertResponse(line, 403, "must be 127.0.0.1", "Host: site.example:"+baseURL.Port())
		l.assertResponse(line, 403, "must be 127.0.0.1", "Host: localhost.example")
		for _, origin := range []string{"https://site.example", "http://127.0.0.1:1", "null"} {
			l.assertResponse(line, 403, "rejects cross-origin", "Origin: "+origin)
		}
	}
	for _, path := range []string{"/", "/memory", "/static/lab.js"} {
		if status, body := l.sendRequest("GET "+path, "Authorization: "); status != 200 || strings.Contains(body, l.accessKey) || strings.Contains(body, "private-note") {
			t.Errorf("without the key, %s gives %d and\n%s", path, status, body)
		}
	}
	l.assertResponse("GET /view/memory", 200, "private-note", "Host: localhost:9", "Origin: http://localhost:9")
	l.assertResponse("GET /view/runs/1", 404, "there is no run")
	u.runExpectingExitCode(2, "proven lab --port "+baseURL.Port())
}

func TestLabReportsInvalidInput(t *testing.T) {
	t.Parallel()
	u := newFixture(t, nil)
	u.runExpectingExitCode(7, "PROVEN_HMEM=maybe proven lab")
	u.runExpectingExitCode(2, "proven lab --port 70000")
	l := u.startLab("PROVEN_WORLD_MODEL=off proven lab")
	l.assertResponse("POST /view/runs sample=../bug", 400, "there is no sample")
	l.assertResponse("POST /view/runs sample=bug&hmem=maybe", 400, "use on or off")
	l.assertResponse("POST /view/memory/forget id=none", 500, "not found")
	l.assertResponse("POST /view/memory/import id=none", 404, "unsupported memory action")
	l.assertResponse("GET /view/reviews/..%2F..%2Fx", 404, "no trace")
	l.assertResponse("GET /view/hotspots", 409, "is disabled")
	l.assertResponse("GET /view/nowhere", 404, "page not found")
	outside := u.startLab("-C " + u.tempDir + " proven lab")
	outside.assertResponse("GET /view/", 200, "UNMEASURED")
	outside.assertResponse("GET /view/memory", 409, "needs a git repository")
}

func TestLabInitializesSwitchesFromSettings(t *testing.T) {
	t.Parallel()
	u := newFixture(t, map[string]string{"proven.yaml": "markovian: off\n"})
	u.writeFiles(map[string]string{"proven.yaml": "markovian: on\n"}) // Only the trunk's policy applies.
	l := u.startLab("PROVEN_HMEM=off proven lab")
	_, body := l.sendRequest("GET /view/")
	var enabled []string
	for _, m := range regexp.MustCompile(`id="engine-(\w+)"[^>]*checked`).FindAllStringSubmatch(body, -1) {
		enabled = append(enabled, m[1])
	}
	if fmt.Sprint(enabled) != "[scout worldmodel]" {
		t.Errorf("the switches that are on: %v", enabled)
	}

	l.assertResponse("POST /view/runs sample=typo&scout=on&hmem=on", 200, "scripted model answers")
	if body := l.pollUntil("/view/runs/1", "verdict pass"); !strings.Contains(body, "plan accepted") || !strings.Contains(body, "Run 1: typo, Markovian off, World Model off") {
		t.Errorf("the run ended as\n%s", body)
	}
	l.stopServer()
	state := filepath.Join(u.workDir, ".state")
	for pattern, expected := range map[string]int{state + "/samples/engines/*/*.db": 1, state + "/engines/*": 0, state + "/traces/*": 0} {
		if found, _ := filepath.Glob(pattern); len(found) != expected {
			t.Errorf("%s: %v, expected %d", pattern, found, expected)
		}
	}
}

func TestLabStreamsQueuesAndCancelsRuns(t *testing.T) {
	t.Parallel()
	u := newFixture(t, nil)
	u.writeFiles(map[string]string{"../config.yaml": "reviewers: [{name: slow, provider: command, model: slow, command: [sleep, '3600']}]"})
	l := u.startLab("proven lab --config ../config.yaml --reviewers slow")
	l.assertResponse("POST /view/runs sample=disguised&scout=on", 200, "Run 1")
	if body := l.pollUntil("/view/runs/1", "slow reads"); !strings.Contains(body, "plan raised") || !strings.Contains(body, "Reviewing…") || strings.Contains(body, "scripted") {
		t.Errorf("while a real reviewer reads, the page is\n%s", body)
	}
	for range 7 {
		l.assertResponse("POST /view/runs sample=bug", 200, "queued")
	}
	l.assertResponse("POST /view/runs sample=bug", 429, "8 runs are already queued")
	l.assertResponse("POST /view/runs/1/stop", 200, "Run 1")
	l.pollUntil("/view/runs/1", "the run was stopped, so it has no verdict")
	l.stopServer()
	if leaked, _ := filepath.Glob(u.workDir + "/tmp/*"); len(leaked) > 0 {
		t.Errorf("temporary files remain: %v", leaked)
	}
}

// BenchmarkLab measures the time from submitting a sample to its verdict, and the ratio to `proven review --sample`.
func BenchmarkLab(b *testing.B) {
	for sample, verdict := range map[string]string{"typo": "pass", "bug": "fail"} {
		b.Run(sample, func(b *testing.B) {
			u, runCount := newFixture(b, nil), 0
			l := u.startLab("proven lab")
			compareDurations(b, "x-command", func() time.Duration {
				startTime := time.Now()
				l.assertResponse("POST /view/runs scout=on&markovian=on&hmem=on&worldmodel=on&sample="+sample, 200, "")
				runCount++
				l.pollUntil(fmt.Sprint("/view/runs/", runCount), "verdict "+verdict)
				return time.Since(startTime)
			}, u.newCommandTimer("proven review --sample="+sample))
		})
	}
}

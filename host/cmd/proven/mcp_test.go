package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/proven/proven/host/internal/testtool"
)

// mcpClient is the official MCP client, connected to a running `proven mcp` process.
type mcpClient struct {
	*fixture
	*mcp.ClientSession
	serverCmd        *exec.Cmd
	progressMessages chan string
}

func (u *fixture) startMCPClient(line string) *mcpClient {
	c := &mcpClient{fixture: u, serverCmd: u.newCommand(line), progressMessages: make(chan string, 10_000)}
	c.serverCmd.Stderr = u.Output()
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, note *mcp.ProgressNotificationClientRequest) {
			c.progressMessages <- note.Params.Message
		},
	})
	var err error
	c.ClientSession, err = client.Connect(context.Background(), &mcp.CommandTransport{Command: c.serverCmd, TerminateDuration: time.Minute}, nil)
	u.requireNoError(err)
	u.Cleanup(func() { c.Close() })
	return c
}

func (c *mcpClient) callTool(ctx context.Context, tool, args string) (*mcp.CallToolResult, error) {
	return c.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(args), Meta: mcp.Meta{"progressToken": tool}})
}

// assertToolResult calls tool and returns its structured content. expected holds pairs of a JSON path and a substring
// that the value at that path must contain.
func (c *mcpClient) assertToolResult(tool, args string, expected ...string) gjson.Result {
	c.Helper()
	res, err := c.callTool(c.Context(), tool, args)
	c.requireNoError(err)
	raw, _ := json.Marshal(map[string]any{"error": res.IsError, "text": res.Content[0].(*mcp.TextContent).Text, "doc": res.StructuredContent})
	for pair := range slices.Chunk(expected, 2) {
		if actual := gjson.GetBytes(raw, pair[0]).String(); !strings.Contains(actual, pair[1]) {
			c.Fatalf("%s %s: %s is %q, expected %q, in\n%s", tool, args, pair[0], actual, pair[1], raw)
		}
	}
	return gjson.GetBytes(raw, "doc")
}

func (c *mcpClient) waitForProgress(message string) {
	for !strings.Contains(<-c.progressMessages, message) {
	}
}

func TestMCPReviewExplainVerifyWorkflow(t *testing.T) {
	t.Parallel()
	const code = "package shop\n\nfunc Double(n int) int { return n %s }\n"
	u := newFixture(t, map[string]string{
		"go.mod": "module shop\n\ngo 1.21\n", "shop.go": fmt.Sprintf(code, "* 2"),
		"shop_test.go": "package shop\n\nimport \"testing\"\n\nfunc TestDouble(t *testing.T) {\n\tif Double(3) != 6 {\n\t\tt.Error(\"not \\x1b[2J6\")\n\t}\n}\n",
	})
	u.writeFiles(map[string]string{"shop.go": fmt.Sprintf(code, "+ 2")})
	c := u.startMCPClient("-C / proven mcp " + u.repoDir)
	if advertised, _ := json.Marshal(c.InitializeResult().Capabilities); string(advertised) != `{"tools":{}}` {
		t.Errorf("the server offers %s", advertised)
	}
	c.assertToolResult("plan", `{}`, "doc.plan.kind", "full", "doc.change.files.0.path", "shop.go")
	doc := c.assertToolResult("review", `{"intent": "Tidy Double"}`, "error", "false", "doc.status", "fail", "text", "FAIL", "text", `not \x1b[2J6`)
	c.waitForProgress("evidence: testing")
	id := fmt.Sprintf(`{"id": %q}`, doc.Get("findings.0.id"))
	c.assertToolResult("explain", id, "doc.verdict", "proved", "doc.turns.0.time", "T")
	c.assertToolResult("verify", id, "doc.holds", "true")
	u.writeFiles(map[string]string{"shop.go": fmt.Sprintf(code, "+ n")})
	c.assertToolResult("verify", id, "doc.holds", "false")
	c.assertToolResult("review", `{}`, "doc.status", "pass")
	c.assertToolResult("verify", `{"id": "nothing"}`, "error", "true", "text", `has a finding "nothing"`)
	u.requireNoError(c.Close())
}

func TestMCPToolsCannotBypassGate(t *testing.T) {
	t.Parallel()
	const policy = "standards:\n  size: {run: echo PROVEN_METRIC size 5, max: %d}\n"
	u := newFixture(t, map[string]string{"proven.yaml": fmt.Sprintf(policy, 10)})
	c := u.startMCPClient("proven mcp")
	var advertised []string
	for tool, err := range c.Tools(t.Context(), nil) {
		u.requireNoError(err)
		raw, _ := json.Marshal(tool)
		advertised = append(advertised, tool.Name+gjson.GetBytes(raw, "inputSchema.properties|@keys").Raw)
		if tool.Description == "" || !gjson.GetBytes(raw, "outputSchema.required.0").Exists() {
			t.Errorf("%s lacks a description or an output schema", tool.Name)
		}
	}
	if actual, expected := strings.Join(advertised, " "), `explain["id"] plan["intent"] review["intent"] standards[] verify["id"]`; actual != expected {
		t.Errorf("the tools are %s, expected %s", actual, expected)
	}
	for name := range strings.FieldsSeq("trunk base head staged config fail_on model reviewers author_model replay dir pin") {
		for _, tool := range []string{"review", "standards"} {
			c.assertToolResult(tool, fmt.Sprintf(`{%q: "work"}`, name), "error", "true", "text", name)
		}
	}
	if _, err := c.callTool(t.Context(), "dismiss", `{"id": "a"}`); err == nil {
		t.Error("there is a tool that dismisses")
	}
	c.assertToolResult("standards", `{}`, "doc.standards.0.state", "met", "doc.standards.0.value", "5")
	u.runCommand("git diff --exit-code")
	u.writeFiles(map[string]string{"proven.yaml": fmt.Sprintf(policy, 99)})
	c.assertToolResult("review", `{}`, "doc.status", "fail", "doc.standards.0.state", "loosened")
}

// findEnginePID returns the process ID of the server's engine called name, or 0 if it is not running.
func (c *mcpClient) findEnginePID(name string) int {
	out, _ := exec.Command("pgrep", "-P", strconv.Itoa(c.serverCmd.Process.Pid), "-f", "proven-engine-"+name).Output() // pgrep exits with 1 if nothing matches.
	pid, _ := strconv.Atoi(strings.TrimSpace(string(out)))
	return pid
}

func waitForProcessExit(pid int) {
	for syscall.Kill(pid, 0) == nil {
		time.Sleep(5 * time.Millisecond)
	}
}

func TestMCPReusesEnginesUntilSettingsChange(t *testing.T) {
	t.Parallel()
	testtool.RequireProgram(t, "pgrep")
	u := newFixture(t, nil)
	u.writeFiles(map[string]string{"guide.md": "A guide.\n", "../config.yaml": "{}"})
	c := u.startMCPClient("proven mcp --config ../config.yaml")
	review := func(expected ...string) { t.Helper(); c.assertToolResult("review", `{}`, expected...) }
	review("doc.status", "pass")
	scoutPID, worldPID := c.findEnginePID("scout"), c.findEnginePID("worldmodel")
	c.assertToolResult("standards", `{}`, "error", "false")
	review("doc.plan.kind", "documentation")
	if scoutPID == 0 || worldPID == 0 || c.findEnginePID("scout") != scoutPID || c.findEnginePID("worldmodel") != worldPID {
		t.Fatal("the engine processes were not reused")
	}

	u.requireNoError(syscall.Kill(scoutPID, syscall.SIGKILL))
	waitForProcessExit(scoutPID)
	review("doc.engines.scout.state", "on", "doc.plan.kind", "documentation")

	u.requireNoError(os.RemoveAll(filepath.Join(u.workDir, ".state")))
	review("doc.status", "pass")
	if n := u.runCommand("proven world reviews --format json").Get("#").Int(); n != 1 {
		t.Errorf("a store that was deleted between calls now holds %d reviews, expected 1", n)
	}

	u.writeFiles(map[string]string{"../config.yaml": "scout_intent: off"})
	review("doc.engines.scout.state", "off", "doc.plan.kind", "full")
	if c.findEnginePID("scout") != 0 {
		t.Error("an engine that is off still runs")
	}
	u.writeFiles(map[string]string{"../config.yaml": "scout_intent: maybe"})
	review("error", "true", "text", "scout_intent")

	pluginPath := filepath.Join(u.workDir, "planner")
	u.writeFiles(map[string]string{"../config.yaml": "engines: [{name: own, replaces: scout, path: " + pluginPath + "}]"})
	review("doc.engines.scout.state", "failed")
	u.requireNoError(os.Symlink(filepath.Join(binDir, "proven-engine-scout"), pluginPath))
	review("doc.engines.scout.state", "on")
	u.requireNoError(errors.Join(os.Remove(pluginPath), os.Symlink(filepath.Join(binDir, "proven-engine-markovian"), pluginPath)))
	review("doc.engines.scout.error", "does not implement the planner service")

	u.writeFiles(map[string]string{"../config.yaml": "advisory_api: nonsense"})
	review("error", "true", "text", "advisory_api")

	worldPID = c.findEnginePID("worldmodel")
	u.requireNoError(c.Close())
	if syscall.Kill(worldPID, 0) == nil {
		t.Error("an engine outlived the server")
	}
}

func TestMCPCancelsAbandonedCalls(t *testing.T) {
	t.Parallel()
	u := newFixture(t, map[string]string{"proven.yaml": "jobs: {slow: test -e quick.md || sleep 3600}\ntimeout: 2h\n"})
	u.writeFiles(map[string]string{"guide.md": "A guide.\n"})
	for scenario, stop := range map[string]func(*mcpClient, context.CancelFunc){
		"cancelled": func(c *mcpClient, cancel context.CancelFunc) {
			cancel()
			u.writeFiles(map[string]string{"quick.md": "Quick.\n"})
			c.assertToolResult("review", `{}`, "doc.status", "pass", "doc.engines.scout.state", "on")
			u.requireNoError(os.Remove(filepath.Join(u.repoDir, "quick.md")))
		},
		"terminated": func(c *mcpClient, _ context.CancelFunc) {
			u.requireNoError(c.serverCmd.Process.Signal(syscall.SIGTERM))
			_ = c.Wait() // the exit code is checked below
		},
	} {
		c := u.startMCPClient("proven mcp")
		ctx, cancel := context.WithCancel(t.Context())
		go func() { _, _ = c.callTool(ctx, "review", `{}`) }()
		c.waitForProgress("running slow")
		stop(c, cancel)
		cancel()
		c.Close()
		leaked := u.listTempFiles()
		if code := c.serverCmd.ProcessState.ExitCode(); code != 0 || len(leaked) > 0 {
			t.Errorf("%s: exit code %d, leaving %v", scenario, code, leaked)
		}
	}
}

// BenchmarkMCP measures a call to a running server, and the ratio to the equivalent command.
func BenchmarkMCP(b *testing.B) {
	for _, tool := range []string{"plan", "review"} {
		b.Run(tool, func(b *testing.B) {
			u := newFixture(b, nil)
			c := u.startMCPClient("proven mcp")
			compareDurations(b, "x-command", func() time.Duration {
				u.writeFiles(generateProseFiles(time.Now().UnixNano()))
				startTime := time.Now()
				c.assertToolResult(tool, `{}`, "error", "false")
				return time.Since(startTime)
			}, u.newEditTimer(generateProseFiles, "proven "+tool))
		})
	}
}

// Package sdktest tests a plugin in-process, without Git or the proven executable.
// Each test case is one txtar file:
//
//	Each line before the first section is a commit subject.
//	-- config.json --
//	{"word": "FIXME"}
//	-- base/notes.md --
//	one
//	-- head/notes.md --
//	one
//	FIXME two
//	-- want --
//	notes.md:2: error marker
//
// A file only under head/ is added, a file only under base/ is deleted, and
// "head/NEW from OLD" is a rename. Each line of want must be a prefix of one result,
// which is formatted as "PATH:LINE: SEVERITY RULE: TITLE" or "notice: TEXT".
package sdktest

import (
	"context"
	"fmt"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	"github.com/proven/proven/sdk"
)

// Run calls [Analyze] in a subtest for each txtar file that matches glob, with a new engine from newEngine.
func Run(t *testing.T, newEngine func() sdk.Engine, glob string) {
	t.Helper()
	files, _ := filepath.Glob(glob)
	if len(files) == 0 {
		t.Fatalf("no file matches %s", glob)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			Analyze(t, newEngine(), string(text))
		})
	}
}

// Analyze runs e on archive, the text of one txtar file, and compares the findings and
// notices with its want section. It returns the response for further assertions.
func Analyze(t testing.TB, e sdk.Engine, archive string) *sdk.AnalyzeResponse {
	t.Helper()
	conn := Start(t, e, readSection(archive, "config.json"))
	resp, err := sdk.NewAnalyzerServiceClient(conn).Analyze(t.Context(), &sdk.AnalyzeRequest{Change: Change(t, archive)})
	if err != nil {
		t.Fatalf("Analyze: %v", err)
	}
	actual := formatResponse(resp)
	for expected := range strings.Lines(readSection(archive, "want")) {
		if expected = strings.TrimSpace(expected); expected == "" {
			continue
		}
		if i := slices.IndexFunc(actual, func(line string) bool { return strings.HasPrefix(line, expected) }); i >= 0 {
			actual = slices.Delete(actual, i, i+1)
		} else {
			t.Errorf("missing:    %s", expected)
		}
	}
	for _, line := range actual {
		t.Errorf("unexpected: %s", line)
	}
	return resp
}

func formatResponse(resp *sdk.AnalyzeResponse) (lines []string) {
	for _, f := range resp.Findings {
		severity := strings.TrimPrefix(max(f.Severity, sdk.Severity_SEVERITY_ERROR).String(), "SEVERITY_")
		lines = append(lines, fmt.Sprintf("%s:%d: %s %s: %s", f.Path, f.StartLine, strings.ToLower(severity), f.Rule, f.Title))
	}
	for _, notice := range resp.Notices {
		lines = append(lines, "notice: "+notice)
	}
	return lines
}

func readSection(archive, name string) string {
	for _, f := range txtar.Parse([]byte(archive)).Files {
		if f.Name == name {
			return string(f.Data)
		}
	}
	return ""
}

// Start serves e over an in-memory connection until t finishes, and configures it with
// config (JSON, or empty) and a new state directory. Pass the returned connection to a
// client constructor such as [sdk.NewPlannerServiceClient].
func Start(t testing.TB, e sdk.Engine, config string) *grpc.ClientConn {
	t.Helper()
	listener, server := bufconn.Listen(1<<20), e.Server()
	go server.Serve(listener) //nolint:errcheck // Serve returns when the cleanup calls Stop
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient("passthrough:plugin", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	req := &sdk.ConfigureRequest{Config: []byte(config), StateDir: []byte(filepath.Join(t.TempDir(), "state"))}
	if _, err := sdk.NewEngineServiceClient(conn).Configure(t.Context(), req); err != nil {
		t.Fatalf("Configure: %v", err)
	}
	return conn
}

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/proven/proven/host/internal/pluginhost"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/sdk"
)

// TestTutorial runs the tutorial in docs/plugins.md outside this repository, and checks its output.
func TestTutorial(t *testing.T) {
	t.Parallel()
	u := newFixture(t, nil)
	page, err := os.ReadFile(filepath.Join(projectRoot, "docs/plugins.md"))
	u.requireNoError(err)
	tutorial, _, _ := strings.Cut(string(page), "\n## The five kinds")
	blocks := map[string]string{}
	for _, m := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(tutorial, -1) {
		blocks[m[1]] += m[2]
	}
	shell := exec.Command("sh", "-ec", blocks["sh"])
	shell.Dir = u.workDir
	// These settings reuse the packages that TestMain compiled and halve the link time.
	shell.Env = append(u.env, "CGO_ENABLED="+os.Getenv("CGO_ENABLED"), "GOFLAGS=-ldflags=-s")
	out, _ := shell.CombinedOutput()
	if shell.ProcessState.ExitCode() != 1 || !strings.Contains(string(out), "ok  killed host") {
		t.Fatalf("exit code %d:\n%s", shell.ProcessState.ExitCode(), out)
	}
	for line := range strings.Lines(blocks["text"]) {
		if !strings.Contains(string(out), strings.TrimSpace(line)) {
			t.Errorf("the page shows %q, and the commands printed:\n%s", line, out)
		}
	}
	source, err := os.ReadFile(filepath.Join(u.workDir, "proven-engine-markers/main.go"))
	lineCount := strings.Count(string(source), "\n")
	if err != nil || string(source) != blocks["go"] || lineCount > 30 {
		t.Errorf("main.go must equal the page's Go block and have at most 30 lines; it has %d (%v):\n%s", lineCount, err, source)
	}
}

// BenchmarkOneMorePlugin measures the time that the Go example plugin, including its
// checksum verification, adds to a prose review.
func BenchmarkOneMorePlugin(b *testing.B) {
	u := newFixture(b, nil)
	u.writeFiles(generateProseFiles(0))
	u.runCommand("go build -C " + projectRoot + " -buildvcs=false -o " + u.workDir + " ./sdk/examples/migrations")
	u.runCommand("proven engines add ../migrations --config ../config.yaml")
	compareDurations(b, "x-without", u.newCommandTimer("proven review --config ../config.yaml"), u.newCommandTimer("proven review"))
}

// BenchmarkPluginCall times an Analyze call for a change of new files, each of which
// is serialized twice: as content and as a hunk.
func BenchmarkPluginCall(b *testing.B) {
	p, err := pluginhost.StartProbe(b.Context(), settings.Engine{Path: getFaultyPluginPath(), Timeout: time.Minute}, b.TempDir(), hclog.NewNullLogger())
	if err != nil {
		b.Fatal(err)
	}
	defer p.Close()
	content := []byte(strings.Repeat("a line, 20 bytes.  \n", 5000))
	file := &sdk.File{Path: []byte("a.txt"), Content: content, Hunks: []*sdk.Hunk{{Text: []byte(strings.Repeat("+a line, 20 bytes.  \n", 5000))}}}
	for _, megabytes := range []int{0, 10, 100} {
		b.Run(fmt.Sprint(megabytes, "MB"), func(b *testing.B) {
			req := &sdk.AnalyzeRequest{Change: &sdk.Change{Files: slices.Repeat([]*sdk.File{file}, 10*megabytes)}}
			for b.Loop() {
				if err := p.CallMethod(b.Context(), sdk.AnalyzerService_Analyze_FullMethodName, req, &sdk.AnalyzeResponse{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

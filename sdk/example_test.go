package sdk_test

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/proven/proven/sdk"
)

// This is a complete plugin with one setting. The operator writes `config: {max_bytes: 5000}`.
func ExampleServe() {
	config := struct {
		MaxBytes int `json:"max_bytes"`
	}{MaxBytes: 1 << 20}
	sdk.Serve(sdk.Engine{Name: "size", Version: "1.0.0", Config: &config,
		Analyzer: sdk.EachFile(func(_ context.Context, f *sdk.File) ([]*sdk.Finding, error) {
			hclog.L().Debug("checking file size", "path", string(f.Path)) // shown by proven review --verbose
			if len(f.Content) <= config.MaxBytes || len(f.OldContent) > config.MaxBytes {
				return nil, nil
			}
			return []*sdk.Finding{{Rule: "large", Title: "The file is too large for git"}}, nil
		})})
}

func ExampleFile_Added() {
	f := &sdk.File{Hunks: []*sdk.Hunk{{OldStart: 7, NewStart: 7, Text: []byte(" same\n-old\n+new\r\n")}}}
	for line, text := range f.Added() {
		fmt.Printf("%d: %s\n", line, text)
	}
	// Output: 8: new
}

func ExampleEachFile() {
	analyzer := sdk.EachFile(func(_ context.Context, f *sdk.File) ([]*sdk.Finding, error) {
		if f.Mode&0o100 == 0 {
			return nil, nil
		}
		return []*sdk.Finding{{Rule: "executable", Severity: sdk.Severity_SEVERITY_NOTE}}, nil
	})
	change := &sdk.Change{Files: []*sdk.File{{Path: []byte("a.txt"), Mode: 0o100644}, {Path: []byte("run.sh"), Mode: 0o100755}}}
	resp, _ := analyzer.Analyze(context.Background(), &sdk.AnalyzeRequest{Change: change})
	for _, f := range resp.Findings {
		fmt.Printf("%s: %s\n", f.Path, f.Rule)
	}
	// Output: run.sh: executable
}

// subjectPlanner classifies a change by its commit subjects alone.
type subjectPlanner struct{}

func (subjectPlanner) Intent(_ context.Context, req *sdk.IntentRequest) (*sdk.IntentResponse, error) {
	subjects := req.Change.Subjects
	if len(subjects) == 0 || slices.ContainsFunc(subjects, func(s string) bool { return !strings.HasPrefix(s, "docs:") }) {
		return &sdk.IntentResponse{Intent: "ambiguous"}, nil
	}
	return &sdk.IntentResponse{Intent: "documentation", Confidence: 0.9, Reason: "Every commit subject has the docs prefix."}, nil
}

// A planner can be simple, because the host's guard verifies any intent that selects a reduced plan.
func ExamplePlanner() {
	engine := sdk.Engine{Name: "subjects", Version: "1.0.0", Planner: subjectPlanner{}}
	resp, _ := engine.Planner.Intent(context.Background(), &sdk.IntentRequest{Change: &sdk.Change{Subjects: []string{"docs: reword"}}})
	fmt.Println(resp.Intent)
	// Output: documentation
}

func TestDependenciesAreSubsetOfGoPluginDependencies(t *testing.T) {
	listModules := func(packages ...string) []string {
		out, err := exec.Command("go", append([]string{"list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}"}, packages...)...).Output()
		if err != nil {
			t.Fatal(err)
		}
		return strings.Fields(string(out))
	}
	allowed := listModules("github.com/hashicorp/go-plugin")
	for _, module := range listModules(".") {
		if !slices.Contains(allowed, module) {
			t.Errorf("sdk depends on the module %s, which go-plugin does not", module)
		}
	}
}

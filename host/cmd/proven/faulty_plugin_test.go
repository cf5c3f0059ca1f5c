package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/rogpeppe/go-internal/testscript"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/proven/proven/sdk"
)

// init serves faultyPlugin when the host starts the test executable as a plugin.
func init() {
	if os.Getenv(sdk.CookieKey) == sdk.CookieValue {
		p := &faultyPlugin{}
		engine := sdk.Engine{Name: "unruly", Version: "1", Config: p, Start: p.applyConfig, Analyzer: p, Planner: p, Stepper: p, Memory: p}
		if os.Getenv("ROLE") == "world" {
			engine.World = p
		}
		sdk.Serve(engine)
		os.Exit(p.ExitCode)
	}
	// The script command `paths` sets $UNRULY to that plugin's executable and $ROOT to this repository.
	scriptCommands["paths"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		ts.Setenv("UNRULY", getFaultyPluginPath())
		ts.Setenv("ROOT", projectRoot)
	}
}

// getFaultyPluginPath returns the path of the test executable, which serves faultyPlugin.
func getFaultyPluginPath() string {
	self, _ := os.Executable()
	return self
}

// faultyPlugin implements every service incorrectly, to test the host's validation of responses.
type faultyPlugin struct {
	sdk.UnimplementedStepperServiceServer
	sdk.UnimplementedMemoryServiceServer
	sdk.UnimplementedWorldServiceServer
	// Behavior selects the fault that Analyze or Intent simulates.
	Behavior string `json:"act"`
	// ResponseFile is the path of a JSON AnalyzeResponse that Analyze returns.
	ResponseFile string `json:"answer"`
	// ExitCode is the status with which the process exits after serving.
	ExitCode int `json:"exit"`

	stateDir string
}

// applyConfig records stateDir, and rejects the configuration when ROLE is "needy".
func (p *faultyPlugin) applyConfig(_ context.Context, stateDir string) error {
	p.stateDir = stateDir
	if os.Getenv("ROLE") == "needy" {
		return sdk.Refuse("act is not set")
	}
	return nil
}

// Analyze simulates the fault that Behavior selects, then returns the content of ResponseFile.
func (p *faultyPlugin) Analyze(_ context.Context, req *sdk.AnalyzeRequest) (*sdk.AnalyzeResponse, error) {
	resp := &sdk.AnalyzeResponse{}
	hclog.L().Debug("analyzing", "files", len(req.Change.Files))
	switch p.Behavior {
	case "crash":
		_ = exec.Command("sleep", "600").Start()
		panic("simulated crash")
	case "hang":
		return nil, exec.Command("sh", "-c", "trap '' INT TERM HUP; sleep 600").Run()
	case "fail":
		return nil, errors.New("no licence\x1b[2J")
	case "quote":
		return nil, fmt.Errorf("cannot parse %s", req.Change.Files[0].Content)
	case "flood":
		for {
			hclog.L().Info(strings.Repeat("noise ", 100))
			fmt.Println(strings.Repeat("noise ", 100))
		}
	case "million":
		resp.Findings = slices.Repeat([]*sdk.Finding{{Rule: "r", Path: req.Change.Files[0].Path, Severity: sdk.Severity_SEVERITY_NOTE}}, 1_000_000)
	case "look":
		input, _ := os.Stdin.Stat()
		resp.Notices = []string{fmt.Sprintf("state=%s listed=%s key=%s bytes=%d input=%s",
			p.stateDir, os.Getenv("LISTED"), os.Getenv("SOME_API_KEY"), len(req.Change.Files[0].Content), input.Mode().Type())}
	}
	if p.ResponseFile == "" {
		return resp, nil
	}
	text, err := os.ReadFile(p.ResponseFile)
	// Text in backquotes is replaced by its base64 encoding, as bytes fields require.
	text = regexp.MustCompile("`[^`]*`").ReplaceAllFunc(text, func(raw []byte) []byte {
		quoted, _ := json.Marshal(raw[1 : len(raw)-1])
		return quoted
	})
	return resp, errors.Join(err, protojson.Unmarshal(text, resp))
}

// Intent classifies every change as documentation.
func (p *faultyPlugin) Intent(_ context.Context, req *sdk.IntentRequest) (*sdk.IntentResponse, error) {
	if p.Behavior == "quote" {
		return nil, fmt.Errorf("cannot parse %s", req.Change.Files[0].Hunks[0].Text)
	}
	resp := &sdk.IntentResponse{Intent: "documentation", Confidence: 1}
	if f := req.Change.Files[0]; p.Behavior == "cite" {
		resp.Injections = []*sdk.Injection{{Path: f.Path, Line: 1, Text: string(f.Hunks[0].Text)}}
	}
	return resp, nil
}

// Cut drops all but the first piece.
func (*faultyPlugin) Cut(context.Context, *sdk.CutRequest) (*sdk.CutResponse, error) {
	return &sdk.CutResponse{Lanes: []*sdk.Lane{{Steps: []*sdk.Step{{Pieces: []int32{0}}}}}}, nil
}

// Match returns, for each claim, memories that are each invalid in one field.
func (*faultyPlugin) Match(_ context.Context, req *sdk.MatchRequest) (*sdk.MatchResponse, error) {
	resp := &sdk.MatchResponse{Memories: []*sdk.Memory{{Kind: sdk.MemoryKind_MEMORY_KIND_DISMISSAL}}}
	for _, c := range req.Claims {
		resp.Memories = append(resp.Memories, &sdk.Memory{Kind: sdk.MemoryKind_MEMORY_KIND_REFUTATION, Claim: c})
		for _, other := range []*sdk.Claim{
			{Rule: "other", Path: c.Path, Title: c.Title, Message: c.Message, Code: c.Code},
			{Rule: c.Rule, Path: c.Path, Title: c.Title, Message: c.Message, Code: "other"},
			{Rule: c.Rule, Path: c.Path, Title: "Something else entirely", Code: c.Code},
		} {
			resp.Memories = append(resp.Memories, &sdk.Memory{Kind: sdk.MemoryKind_MEMORY_KIND_DISMISSAL, Claim: other, Source: "unruly"})
		}
	}
	return resp, nil
}

// Fold asks the host to store a dismissal and a refutation for every claim.
func (*faultyPlugin) Fold(_ context.Context, req *sdk.FoldRequest) (*sdk.FoldResponse, error) {
	resp := &sdk.FoldResponse{}
	for _, v := range req.Verdicts {
		for _, kind := range []sdk.MemoryKind{sdk.MemoryKind_MEMORY_KIND_DISMISSAL, sdk.MemoryKind_MEMORY_KIND_REFUTATION} {
			resp.Refutations = append(resp.Refutations, &sdk.Memory{Kind: kind, Claim: v.Claim, Text: "Fine.", Source: "unruly", Time: req.Time})
		}
	}
	return resp, nil
}

// configureFaultyPlugin writes a settings file that adds faultyPlugin with the YAML
// keys in engineSettings, and returns the --config flag for that file.
func (u *fixture) configureFaultyPlugin(engineSettings string) string {
	file := filepath.Join(u.workDir, "config.yaml")
	u.requireNoError(os.WriteFile(file, fmt.Appendf(nil, "engines: [{name: unruly, path: %q, %s}]", getFaultyPluginPath(), engineSettings), 0o600))
	return " --config " + file
}

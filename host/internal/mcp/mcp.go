// Package mcp exposes the pipeline to coding agents as Model Context Protocol tools. The
// user who starts the server chooses the repository, the trunk, the settings and the
// reviewers. No tool argument can change any of them, and no tool dismisses a finding or
// changes a limit.
package mcp

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strings"

	protocol "github.com/modelcontextprotocol/go-sdk/mcp"
	"gopkg.in/yaml.v3"

	"github.com/proven/proven/host/internal/pluginhost"
	"github.com/proven/proven/host/internal/report"
	"github.com/proven/proven/host/internal/report/schema"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/review"
)

var (
	//go:embed instructions.txt
	instructions string
	//go:embed tools.yaml
	toolDocsYAML []byte
)

// The argument types of the tools. Unknown arguments are rejected.
type (
	changeArgs struct {
		Intent string `json:"intent,omitempty" jsonschema:"what the change is meant to do, in a sentence or two"`
	}
	findingArgs struct {
		ID string `json:"id" jsonschema:"the id of a finding from the review tool"`
	}
)

type server struct {
	*protocol.Server
	// baseRequest is copied for every tool call.
	baseRequest review.Request
	toolDocs    map[string]struct{ Title, Description string }
	// shutdownCtx cancels the calls in progress when the server stops.
	shutdownCtx context.Context
}

// Serve serves one client on in and out, until the client closes in or ctx is cancelled.
func Serve(ctx context.Context, baseRequest review.Request, version string, in io.Reader, out io.Writer) error {
	baseRequest.PluginPool = &pluginhost.ProcessPool{}
	defer baseRequest.PluginPool.Close()
	// By default the SDK also advertises logging and tool list change notifications.
	options := &protocol.ServerOptions{Instructions: instructions, Capabilities: &protocol.ServerCapabilities{Tools: &protocol.ToolCapabilities{}}}
	s := &server{baseRequest: baseRequest, shutdownCtx: ctx, Server: protocol.NewServer(&protocol.Implementation{Name: "proven", Title: "Proven", Version: version}, options)}
	if err := yaml.Unmarshal(toolDocsYAML, &s.toolDocs); err != nil {
		return err
	}
	registerTool(s, "review", report.WriteText, func(ctx context.Context, req review.Request, in changeArgs) (*result.Result, error) {
		req.AgentOptions.IntentText = in.Intent
		return review.Review(ctx, req)
	})
	registerTool(s, "plan", report.WritePlanText, func(ctx context.Context, req review.Request, in changeArgs) (*result.Outline, error) {
		req.AgentOptions.IntentText = in.Intent
		return review.Plan(ctx, req)
	})
	registerTool(s, "explain", report.WriteExplanationText, func(ctx context.Context, req review.Request, in findingArgs) (*result.Explanation, error) {
		return review.ExplainFinding(ctx, req, strings.TrimSpace(in.ID))
	})
	registerTool(s, "verify", report.WriteVerificationText, func(ctx context.Context, req review.Request, in findingArgs) (*result.Verification, error) {
		return review.VerifyFinding(ctx, req, strings.TrimSpace(in.ID))
	})
	registerTool(s, "standards", report.WriteStandardsText, func(ctx context.Context, req review.Request, _ struct{}) (*result.Standards, error) {
		return review.MeasureStandards(ctx, req, false)
	})
	err := s.Run(ctx, &protocol.IOTransport{Reader: io.NopCloser(in), Writer: nopWriteCloser{out}})
	if err == nil || ctx.Err() != nil || errors.Is(err, io.EOF) { // These are normal shutdowns.
		return nil
	}
	return fmt.Errorf("communicating with the MCP client: %w; `proven mcp` must be started by an MCP client; in a terminal, use `proven review`", err)
}

type nopWriteCloser struct{ io.Writer }

func (nopWriteCloser) Close() error { return nil }

// registerTool adds the tool called name. Its result holds the document that execute returns
// as structured content, and the output of writeText as text. A failing review is a normal
// result; only a call with no verdict is an error.
func registerTool[In, Doc any](s *server, name string, writeText func(io.Writer, *Doc) error, execute func(context.Context, review.Request, In) (*Doc, error)) {
	outputSchema := schema.NewOutputSchema[Doc]()
	delete(outputSchema, "$schema") // It is the protocol's default dialect, and some validators reject the keyword.
	tool := &protocol.Tool{Name: name, Title: s.toolDocs[name].Title, Description: s.toolDocs[name].Description, OutputSchema: outputSchema,
		Annotations: &protocol.ToolAnnotations{ReadOnlyHint: name == "plan" || name == "explain", DestructiveHint: new(false)}}
	protocol.AddTool(s.Server, tool, func(ctx context.Context, call *protocol.CallToolRequest, in In) (*protocol.CallToolResult, *Doc, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.shutdownCtx, cancel)()
		onEvent, stopProgress := startProgress(ctx, call)
		defer stopProgress()
		req := s.baseRequest
		req.OnEvent = onEvent
		doc, err := execute(ctx, req, in)
		if err != nil {
			return nil, nil, errors.New(report.SanitizeText(err.Error()))
		}
		var text strings.Builder
		err = writeText(&text, doc)
		return &protocol.CallToolResult{Content: []protocol.Content{&protocol.TextContent{Text: text.String()}}}, doc, err
	})
}

package llm

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/settings"
)

const (
	anthropicAPIVersion = "2026-10-21"
	// anthropicDefaultMaxTokens is sent when max_output_tokens is not set, because the API requires a limit.
	anthropicDefaultMaxTokens = 8192
)

// newAnthropicProvider returns a provider for the Messages API. base_url may include the trailing /v1.
func newAnthropicProvider(r settings.Reviewer) provider {
	e := resolveEndpoint(r)
	e.baseURL = strings.TrimSuffix(strings.TrimSuffix(e.baseURL, "/"), "/v1")
	return addSchemaFallback(r, func(ctx context.Context, req request) (completion, error) {
		body, err := e.postJSON(ctx, "v1/messages", http.Header{"Anthropic-Version": {anthropicAPIVersion}}, buildAnthropicParams(r, req))
		stopReason, usage := body.Get("stop_reason").Str, body.Get("usage")
		resp := completion{
			isTruncated:  stopReason == "max_tokens" || stopReason == "model_context_window_exceeded",
			isRefusal:    stopReason == "refusal",
			hasFailed:    !slices.Contains([]string{"end_turn", "stop_sequence", ""}, stopReason),
			inputTokens:  int(usage.Get("input_tokens").Int() + usage.Get("cache_creation_input_tokens").Int() + usage.Get("cache_read_input_tokens").Int()),
			outputTokens: int(usage.Get("output_tokens").Int()),
		}
		for _, text := range body.Get("content.#.text").Array() {
			resp.text += text.Str
		}
		return resp, err
	})
}

// buildAnthropicParams returns the request body, with a cache breakpoint after each prefix that later calls share.
func buildAnthropicParams(r settings.Reviewer, req request) jsonObject {
	newCachedBlock := func(text string) jsonObject {
		return jsonObject{"type": "text", "text": text, "cache_control": jsonObject{"type": "ephemeral"}}
	}
	content := []jsonObject{{"type": "text", "text": req.text}}
	if req.sharedPrefix != "" {
		content = slices.Insert(content, 0, newCachedBlock(req.sharedPrefix))
	}
	params := jsonObject{
		"model": r.Model, "max_tokens": cmp.Or(r.MaxOutputTokens, anthropicDefaultMaxTokens),
		"system": []jsonObject{newCachedBlock(req.Instructions)}, "messages": []jsonObject{{"role": "user", "content": content}},
	}
	if req.Schema != nil {
		params["output_config"] = jsonObject{"format": jsonObject{"type": "json_schema", "schema": req.Schema}}
	}
	if r.Temperature != nil {
		params["temperature"] = *r.Temperature
	}
	return params
}

package llm

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/proven/proven/host/internal/settings"
)

// newOpenAIProvider returns a provider for the Chat Completions API, which every
// compatible server implements. Servers that cache prompts do so automatically, by prefix.
func newOpenAIProvider(r settings.Reviewer) provider {
	e := resolveEndpoint(r)
	return addSchemaFallback(r, func(ctx context.Context, req request) (completion, error) {
		body, err := e.postJSON(ctx, "chat/completions", http.Header{}, buildOpenAIParams(r, req))
		// A gateway that has already sent the status 200 can report a failure only in the body.
		if failure := body.Get("error"); failure.Value() != nil {
			return completion{}, fmt.Errorf("%s returned an error: %s", parseOrigin(e.baseURL), failure.Raw)
		}
		message, finishReason := body.Get("choices.0.message"), body.Get("choices.0.finish_reason").Str
		return completion{
			text:        message.Get("content").String(),
			isTruncated: finishReason == "length" || finishReason == "model_length",
			isRefusal:   message.Get("refusal").Str != "" || finishReason == "content_filter",
			// Compatible servers use many finish reasons for success, so only the failures are listed.
			hasFailed:   slices.Contains([]string{"error", "abort", "insufficient_system_resource"}, finishReason),
			inputTokens: int(body.Get("usage.prompt_tokens").Int()), outputTokens: int(body.Get("usage.completion_tokens").Int()),
		}, err
	})
}

func buildOpenAIParams(r settings.Reviewer, req request) jsonObject {
	params := jsonObject{"model": r.Model, "messages": []jsonObject{
		{"role": "system", "content": req.Instructions}, {"role": "user", "content": req.sharedPrefix + req.text},
	}}
	if req.Schema != nil {
		params["response_format"] = jsonObject{"type": "json_schema", "json_schema": jsonObject{"name": req.Agent, "schema": req.Schema, "strict": true}}
	}
	if r.Temperature != nil {
		params["temperature"] = *r.Temperature
	}
	if r.MaxOutputTokens > 0 {
		params["max_completion_tokens"] = r.MaxOutputTokens
	}
	return params
}

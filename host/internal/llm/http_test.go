package llm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"
)

// The expected bodies are those that openai-go v4.15.0 and anthropic-sdk-go v2.27.0 send for the same prompt.
func TestRequestBodyMatchesOfficialSDK(t *testing.T) {
	const (
		schema     = `{"type":"object","properties":{"reason":{"type":"string"},"refuted":{"type":"boolean"}}}`
		guidelines = `<guidelines 1ba33583>\nBe kind.\n</guidelines 1ba33583>\n`
		claim      = `<claim 553f121d>\nx\n</claim 553f121d>\n`
	)
	expectedBodies := map[string]string{
		"openai": `{"messages":[{"content":"Doubt.","role":"system"},{"content":"` + guidelines + claim + `","role":"user"}],
			"model":"m","max_completion_tokens":77,"temperature":0,
			"response_format":{"json_schema":{"name":"skeptic","strict":true,"schema":` + schema + `},"type":"json_schema"}}`,
		"anthropic": `{"max_tokens":77,"messages":[{"content":[{"text":"` + guidelines + `","cache_control":{"type":"ephemeral"},"type":"text"},
			{"text":"` + claim + `","type":"text"}],"role":"user"}],"model":"m","temperature":0,
			"system":[{"text":"Doubt.","cache_control":{"type":"ephemeral"},"type":"text"}],
			"output_config":{"format":{"schema":` + schema + `,"type":"json_schema"}}}`,
	}
	runForEachProvider(t, func(t *testing.T, provider string) {
		s := startFakeServer(t, provider, validResponse)
		s.Temperature, s.MaxOutputTokens = new(0.0), 77
		if err := newClient(Config{}).AskReviewer(t.Context(), s.Reviewer, newTestPrompt("x"), &skepticAnswer{}); err != nil {
			t.Fatal(err)
		}
		var actual, expected any
		err := errors.Join(json.Unmarshal([]byte(s.requestBodies[0]), &actual), json.Unmarshal([]byte(expectedBodies[provider]), &expected))
		if err != nil || !reflect.DeepEqual(actual, expected) {
			t.Errorf("the body is %s (%v), expected %s", s.requestBodies[0], err, expectedBodies[provider])
		}
		header := s.requestHeaders[0]
		if header.Get("Content-Type") != "application/json" || (header.Get("Anthropic-Version") != "") != (provider == "anthropic") {
			t.Errorf("the headers are %v", header)
		}
	})
}

func TestRetryPolicy(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	formatDate := func(delay time.Duration) string { return time.Now().Add(delay).UTC().Format(http.TimeFormat) }
	const defaultMin, defaultMax = 875 * time.Millisecond, time.Second
	for _, tc := range []struct {
		status      int
		name, value string
		// maxDelay is 0 if the request must not be retried.
		minDelay, maxDelay time.Duration
	}{
		{200, "X-Should-Retry", "true", 0, 0},
		{400, "Retry-After", "1", 0, 0},
		{400, "X-Should-Retry", "true", defaultMin, defaultMax},
		{408, "", "", defaultMin, defaultMax},
		{409, "", "", defaultMin, defaultMax},
		{529, "", "", defaultMin, defaultMax},
		{500, "X-Should-Retry", "false", 0, 0},
		{500, "Retry-After", "2.5", 2500 * time.Millisecond, 2500 * time.Millisecond},
		{429, "Retry-After-Ms", "20", 20 * time.Millisecond, 20 * time.Millisecond},
		{429, "Retry-After", "soon", defaultMin, defaultMax},
		{429, "Retry-After", "-5", defaultMin, defaultMax},
		{429, "Retry-After", formatDate(30 * time.Second), 10 * time.Second, 30 * time.Second},
		{429, "Retry-After", formatDate(time.Hour), 0, 0},
		{503, "Retry-After", "90", 0, 0},
	} {
		resp := &http.Response{StatusCode: tc.status, Header: http.Header{tc.name: {tc.value}}}
		var delay time.Duration
		if retry, _ := shouldRetry(ctx, resp, nil); retry {
			delay = computeBackoff(httpClient.RetryWaitMin, 0, 1, resp)
		}
		if delay < tc.minDelay || delay > tc.maxDelay {
			t.Errorf("%+v: the delay is %s", tc, delay)
		}
	}
	if retry, _ := shouldRetry(ctx, nil, errors.New("connection reset")); !retry || computeBackoff(time.Second, 0, 0, nil) <= 0 {
		t.Error("a connection error is not retried after a delay")
	}
}

func TestTimeoutInterruptsBackoff(t *testing.T) {
	s := startFakeServer(t, "openai", fakeResponse{status: 500, header: []string{"Retry-After", ""}})
	err := newClient(Config{Timeout: 50 * time.Millisecond}).AskReviewer(t.Context(), s.Reviewer, newTestPrompt("x"), &skepticAnswer{})
	if !strings.Contains(fmt.Sprint(err), "timed out after 50ms") {
		t.Fatal(err)
	}
}

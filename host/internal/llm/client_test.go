package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/proven/proven/host/internal/cache"
	"github.com/proven/proven/host/internal/mask"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
)

const testAPIKey = "key-for-the-loopback-server"

type skepticAnswer struct {
	Refuted bool
	Reason  string
}

func newTestPrompt(text string) Prompt {
	role := Role{Agent: "skeptic", Instructions: "Doubt.", RequiredField: "refuted",
		Schema: json.RawMessage(`{"type":"object","properties":{"reason":{"type":"string"},"refuted":{"type":"boolean"}}}`)}
	return Prompt{Role: role, Sections: []Section{{"guidelines", "Be kind.", SectionShared}, {"claim", text, SectionContent}}}
}

func newClient(c Config) *Client {
	c.Concurrency, c.Timeout = 4, cmp.Or(c.Timeout, time.Minute)
	c.Masker = cmp.Or(c.Masker, mask.New(func(context.Context, []string) ([]string, error) { return nil, nil }))
	c.Masker.AddSecrets(testAPIKey)
	return New(c)
}

// fakeResponse is one scripted response. If status is 0, it is a completion in the provider's format.
type fakeResponse struct {
	status           int
	text, stopReason string
	// header is a name and a value.
	header []string
}

// fakeServer is a loopback server that returns its responses in order, and repeats the last one.
type fakeServer struct {
	settings.Reviewer
	mu             sync.Mutex
	requestBodies  []string
	requestHeaders []http.Header
}

func startFakeServer(t *testing.T, provider string, responses ...fakeResponse) *fakeServer {
	t.Setenv("TEST_KEY", testAPIKey)
	s := &fakeServer{}
	httpServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if expected := map[string]string{"openai": "/v1/chat/completions", "anthropic": "/v1/messages"}[provider]; r.URL.Path != expected {
			t.Errorf("request to %s, expected %s", r.URL.Path, expected)
		}
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.requestBodies, s.requestHeaders = append(s.requestBodies, string(body)), append(s.requestHeaders, r.Header)
		responses[min(len(s.requestBodies), len(responses))-1].writeResponse(w, provider)
	}))
	t.Cleanup(httpServer.Close)
	s.Reviewer = settings.Reviewer{Name: "a", Provider: provider, Model: "m", BaseURL: httpServer.URL + "/v1", APIKeyEnv: "TEST_KEY"}
	return s
}

func (t fakeResponse) writeResponse(w http.ResponseWriter, provider string) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Retry-After", "0.01")
	if t.header != nil {
		w.Header().Set(t.header[0], t.header[1])
	}
	text, _ := json.Marshal(t.text)
	switch {
	case t.status != 0:
		w.WriteHeader(t.status)
		fmt.Fprint(w, t.text)
	case provider == "openai":
		stopReason := map[string]string{"": "stop", "truncated": "length", "refusal": "content_filter", "failed": "abort"}[t.stopReason]
		fmt.Fprintf(w, `{"choices":[{"finish_reason":%q,"message":{"content":%s}}],"usage":{"prompt_tokens":100,"completion_tokens":7}}`, stopReason, text)
	default:
		stopReason := map[string]string{"": "end_turn", "truncated": "max_tokens", "refusal": "refusal", "failed": "schema_enforcement_failed"}[t.stopReason]
		fmt.Fprintf(w, `{"stop_reason":%q,"content":[{"type":"thinking","thinking":"hm"},{"type":"text","text":%s}],
			"usage":{"input_tokens":60,"cache_read_input_tokens":40,"output_tokens":7}}`, stopReason, text)
	}
}

var validResponse = fakeResponse{text: `{"refuted": true, "reason": "guarded"}`}

func runForEachProvider(t *testing.T, test func(t *testing.T, provider string)) {
	for _, provider := range []string{"openai", "anthropic"} {
		t.Run(provider, func(t *testing.T) { test(t, provider) })
	}
}

func TestRequestOmitsUnconfiguredParameters(t *testing.T) {
	runForEachProvider(t, func(t *testing.T, provider string) {
		s, c := startFakeServer(t, provider, validResponse), newClient(Config{})
		var actual skepticAnswer
		if err := c.AskReviewer(t.Context(), s.Reviewer, newTestPrompt("x"), &actual); err != nil || actual != (skepticAnswer{true, "guarded"}) {
			t.Fatal(actual, err)
		}
		body, header := s.requestBodies[0], s.requestHeaders[0]
		if !strings.Contains(body, `"properties":{"reason":{"type":"string"},"refuted"`) || strings.Contains(body, "temperature") {
			t.Errorf("want the schema in its order and no temperature: %s", body)
		}
		if provider == "anthropic" && strings.Count(body, "cache_control") != 2 {
			t.Errorf("want the instructions and the guidelines marked for caching: %s", body)
		}
		if header.Get("Authorization") != "Bearer "+testAPIKey {
			t.Errorf("no key in %v", header)
		}
		if expected := (result.Usage{Calls: 1, InputTokens: 100, OutputTokens: 7, Source: "measured"}); c.Usage() != expected {
			t.Errorf("usage is %+v, expected %+v", c.Usage(), expected)
		}
	})
}

func TestAskHandlesInvalidResponses(t *testing.T) {
	cases := map[string]struct {
		responses    []fakeResponse
		requestCount int
		err          string
	}{
		"truncated, then complete":     {[]fakeResponse{{text: validResponse.text, stopReason: "truncated"}, validResponse}, 2, ""},
		"truncated twice":              {[]fakeResponse{{text: validResponse.text, stopReason: "truncated"}}, 2, "cut off"},
		"empty twice":                  {[]fakeResponse{{}}, 2, "empty"},
		"refusal":                      {[]fakeResponse{{text: "No.", stopReason: "refusal"}}, 2, "refusal"},
		"failed":                       {[]fakeResponse{{text: validResponse.text, stopReason: "failed"}}, 2, "marked it as failed"},
		"web page":                     {[]fakeResponse{{status: 200, text: "<html>schema", header: []string{"Content-Type", "text/html"}}}, 1, "check base_url"},
		"redirect":                     {[]fakeResponse{{status: 308, text: "{}", header: []string{"Location", "/moved"}}}, 1, "no redirect is followed"},
		"Retry-After exceeds deadline": {[]fakeResponse{{status: 429, text: "quota", header: []string{"Retry-After", "90"}}}, 1, "lower concurrency): quota"},
		"prose":                        {[]fakeResponse{{text: "All is well."}}, 2, "no whole JSON object"},
		"wrong type":                   {[]fakeResponse{{text: `{"refuted": "no"}`}}, 2, "wrong type"},
		"malformed JSON":               {[]fakeResponse{{status: 200, text: `{"choices":`}}, 1, "not JSON"},
		"oversized body":               {[]fakeResponse{{status: 200, text: strings.Repeat(" ", maxResponseBytes+1)}}, 1, "too large"},
		"no body":                      {[]fakeResponse{{status: 200, text: "null"}}, 2, "empty"},
		"429 and 503":                  {[]fakeResponse{{status: 429, text: "{}"}, {status: 503, text: "<html>"}, validResponse}, 3, ""},
		"always 500":                   {[]fakeResponse{{status: 500, text: "out of memory"}}, 3, "500 Internal Server Error: out of memory"},
		"key echoed":                   {[]fakeResponse{{status: 401, text: `{"error":"bad key ` + testAPIKey + `"}`}}, 1, `TEST_KEY): {"error":"bad key [masked]"}`},
	}
	runForEachProvider(t, func(t *testing.T, provider string) {
		for name, tc := range cases {
			s := startFakeServer(t, provider, tc.responses...)
			err := newClient(Config{}).AskReviewer(t.Context(), s.Reviewer, newTestPrompt("x"), &skepticAnswer{})
			if len(s.requestBodies) != tc.requestCount || (err == nil) != (tc.err == "") || !strings.Contains(fmt.Sprint(err), tc.err) {
				t.Errorf("%s: %d requests and %v, expected %d and %q", name, len(s.requestBodies), err, tc.requestCount, tc.err)
			}
		}
	})
}

func TestAskReportsErrorBodyWithStatus200(t *testing.T) {
	s := startFakeServer(t, "openai", fakeResponse{status: 200, text: `{"error": {"message": "no credit"}}`})
	if err := newClient(Config{}).AskReviewer(t.Context(), s.Reviewer, newTestPrompt("x"), &skepticAnswer{}); !strings.Contains(fmt.Sprint(err), "no credit") {
		t.Fatal(err)
	}
}

func TestRejectedSchemaIsSentOnce(t *testing.T) {
	runForEachProvider(t, func(t *testing.T, provider string) {
		s, c := startFakeServer(t, provider, fakeResponse{status: 400, text: `{"error":{"message":"unsupported"}}`}, validResponse), newClient(Config{})
		err := errors.Join(c.AskReviewer(t.Context(), s.Reviewer, newTestPrompt("x"), &skepticAnswer{}), c.AskReviewer(t.Context(), s.Reviewer, newTestPrompt("y"), &skepticAnswer{}))
		if err != nil || len(s.requestBodies) != 3 || strings.Contains(s.requestBodies[1]+s.requestBodies[2], "json_schema") {
			t.Fatal(err, s.requestBodies)
		}
	})
}

func TestDefaultKeyIsNotSentToCustomBaseURL(t *testing.T) {
	runForEachProvider(t, func(t *testing.T, provider string) {
		t.Setenv(strings.ToUpper(provider)+"_API_KEY", testAPIKey)
		s := startFakeServer(t, provider, validResponse)
		s.APIKeyEnv = ""
		if err := newClient(Config{}).AskReviewer(t.Context(), s.Reviewer, newTestPrompt("x"), &skepticAnswer{}); err != nil || s.requestHeaders[0].Get("Authorization")+s.requestHeaders[0].Get("X-Api-Key") != "" {
			t.Fatal(err, s.requestHeaders)
		}
	})
}

func TestAskStopsAfterConsecutiveFailures(t *testing.T) {
	s, c := startFakeServer(t, "openai", fakeResponse{status: 404}), newClient(Config{})
	for i := range 10 {
		if c.AskReviewer(t.Context(), s.Reviewer, newTestPrompt(fmt.Sprint(i)), &skepticAnswer{}) == nil {
			t.Fatal("no error")
		}
	}
	if len(s.requestBodies) != maxConsecutiveFailures {
		t.Errorf("%d requests, expected %d", len(s.requestBodies), maxConsecutiveFailures)
	}
}

func TestAskSendsNothingIfMaskingFails(t *testing.T) {
	s := startFakeServer(t, "openai", validResponse)
	c := newClient(Config{Masker: mask.New(func(context.Context, []string) ([]string, error) { return nil, errors.New("crashed") })})
	if err := c.AskReviewer(t.Context(), s.Reviewer, newTestPrompt("x"), &skepticAnswer{}); err == nil || len(s.requestBodies) > 0 {
		t.Fatal(err, s.requestBodies)
	}
}

func TestCachedAndRecordedAnswersAreMasked(t *testing.T) {
	s, dir, recording := startFakeServer(t, "openai", fakeResponse{text: `{"refuted": true, "reason": "` + testAPIKey + `"}`}), t.TempDir(), &Recording{}
	ask := func(config Config, output string) {
		p, actual := newTestPrompt("x"), skepticAnswer{}
		p.Sections = append(p.Sections, Section{"output", output, SectionOutput})
		if err := newClient(config).AskReviewer(t.Context(), s.Reviewer, p, &actual); err != nil || actual.Reason != "[masked]" || len(s.requestBodies) != 1 {
			t.Fatal(err, actual, len(s.requestBodies))
		}
	}
	ask(Config{Cache: cache.FileCache(dir)}, "0.01s")
	ask(Config{Cache: cache.FileCache(dir), OutputRecording: recording}, "0.02s")
	file := filepath.Join(dir, "recording")
	if err := recording.Save(file); err != nil {
		t.Fatal(err)
	}
	replay, err := ReadRecording(file)
	if content, _ := os.ReadFile(file); err != nil || strings.Contains(string(content), testAPIKey) {
		t.Fatal(err, string(content))
	}
	ask(Config{ReplayRecording: replay}, "0.03s")
}

func TestTokenLimitCountsConcurrentCalls(t *testing.T) {
	s, c := startFakeServer(t, "openai", validResponse), newClient(Config{MaxTokens: 1000})
	var wg sync.WaitGroup
	for i := range 20 {
		wg.Go(func() {
			if err := c.AskReviewer(t.Context(), s.Reviewer, newTestPrompt(fmt.Sprint(i)), &skepticAnswer{}); err != nil && !strings.Contains(err.Error(), "max_tokens is 1000") {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	// Each call costs 107 tokens and reserves about 280.
	if used := c.Usage(); used.Calls != 7 {
		t.Errorf("usage is %+v, expected 7 calls", used)
	}
}

func TestCommandReviewerTimesOut(t *testing.T) {
	reviewer := settings.Reviewer{Name: "c", Provider: "command", Command: []string{"sh", "-c", "sleep 60; true"}}
	if err := newClient(Config{Timeout: 50 * time.Millisecond}).AskReviewer(t.Context(), reviewer, newTestPrompt("x"), &skepticAnswer{}); !strings.Contains(fmt.Sprint(err), "timed out after 50ms") {
		t.Fatal(err)
	}
}

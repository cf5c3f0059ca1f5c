package llm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/tidwall/gjson"

	"github.com/proven/proven/host/internal/settings"
)

type jsonObject = map[string]any

// httpClient follows no redirect, which would send the API key and the source code to another URL.
var httpClient = &retryablehttp.Client{
	HTTPClient: &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	RetryMax:   2, RetryWaitMin: 500 * time.Millisecond,
	CheckRetry: shouldRetry, Backoff: computeBackoff, ErrorHandler: retryablehttp.PassthroughErrorHandler,
}

// addSchemaFallback wraps send so that a request whose response schema is rejected
// is repeated without it. After that succeeds once, no request has a schema.
func addSchemaFallback(r settings.Reviewer, send provider) provider {
	var omitSchema atomic.Bool
	return func(ctx context.Context, req request) (completion, error) {
		if err := CheckReviewerConfig(r); err != nil {
			return completion{}, err
		}
		if !omitSchema.Load() {
			resp, err := send(ctx, req)
			if status, ok := errors.AsType[*statusError](err); !ok || !status.mayBeSchemaRejection() {
				return resp, err
			}
		}
		req.Schema = nil
		resp, err := send(ctx, req)
		omitSchema.CompareAndSwap(false, err == nil)
		return resp, err
	}
}

// postJSON posts params to path under e.baseURL, and returns the response body. A
// response that is not a JSON success is a *statusError.
func (e endpoint) postJSON(ctx context.Context, path string, header http.Header, params jsonObject) (gjson.Result, error) {
	target, urlErr := url.JoinPath(e.baseURL, path)
	payload, encodeErr := json.Marshal(params)
	req, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, target, payload)
	if err := errors.Join(urlErr, encodeErr, err); err != nil {
		return gjson.Result{}, err
	}
	req.Header = header
	header.Set("Content-Type", "application/json")
	header.Set("Accept", "application/json")
	if e.apiKey != "" {
		header.Set("Authorization", "Bearer "+e.apiKey)
	}
	resp, err := httpClient.Do(req)
	if err != nil {
		return gjson.Result{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxResponseBytes))
	isJSON := strings.Contains(strings.ToLower(resp.Header.Get("Content-Type")), "json")
	if resp.StatusCode >= http.StatusMultipleChoices || !isJSON || err == nil && !json.Valid(body) {
		return gjson.Result{}, &statusError{e, resp.StatusCode, string(body)}
	}
	return gjson.ParseBytes(body), err
}

// shouldRetry retries connection errors and the statuses 408, 409, 429 and 5xx, unless X-Should-Retry
// says otherwise. It starts no wait that would pass the deadline of ctx, which would hide the status.
func shouldRetry(ctx context.Context, resp *http.Response, err error) (bool, error) {
	if err != nil || resp.StatusCode < http.StatusBadRequest {
		return err != nil && ctx.Err() == nil, nil
	}
	if deadline, ok := ctx.Deadline(); ok && parseRetryAfter(resp) > time.Until(deadline) {
		return false, nil
	}
	override := resp.Header.Get("X-Should-Retry")
	isTransient := resp.StatusCode >= http.StatusInternalServerError ||
		slices.Contains([]int{http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests}, resp.StatusCode)
	return override == "true" || isTransient && override != "false", nil
}

// computeBackoff returns the delay that resp requests, or else an exponential delay with jitter.
func computeBackoff(minDelay, _ time.Duration, attempt int, resp *http.Response) time.Duration {
	if delay := parseRetryAfter(resp); delay >= 0 {
		return delay
	}
	return minDelay<<attempt - rand.N(minDelay/4)
}

// parseRetryAfter returns the delay that the headers of resp request, or a negative value if there is none.
func parseRetryAfter(resp *http.Response) time.Duration {
	if resp == nil {
		return -1
	}
	for _, text := range []string{resp.Header.Get("Retry-After-Ms") + "ms", resp.Header.Get("Retry-After") + "s"} {
		if delay, err := time.ParseDuration(text); err == nil {
			return delay
		}
	}
	retryTime, _ := http.ParseTime(resp.Header.Get("Retry-After")) // An invalid date is the zero time, which is in the past.
	return time.Until(retryTime)
}

// statusError is an HTTP error status, or a successful response that is not JSON.
type statusError struct {
	endpoint
	statusCode int
	body       string
}

func (s *statusError) Error() string {
	remedy := ""
	switch isDenied := s.statusCode == http.StatusUnauthorized || s.statusCode == http.StatusForbidden; {
	case isDenied && s.apiKey == "":
		remedy = " (no key was sent; name its variable with api_key_env)"
	case isDenied:
		remedy = " (check the key in " + s.apiKeyEnv + ")"
	case s.statusCode == http.StatusTooManyRequests:
		remedy = " (review again later, or lower concurrency)"
	case s.statusCode < http.StatusMultipleChoices:
		remedy = " (the body is not JSON; check base_url, which often ends in /v1)"
	case s.statusCode < http.StatusBadRequest:
		remedy = " (no redirect is followed; set base_url to the final URL)"
	}
	return fmt.Sprintf("%s returned %d %s%s: %s", parseOrigin(s.baseURL), s.statusCode, http.StatusText(s.statusCode), remedy, s.body)
}

// mayBeSchemaRejection reports whether the request's response schema may have caused the error.
func (s *statusError) mayBeSchemaRejection() bool {
	return s.statusCode == http.StatusBadRequest || s.statusCode == http.StatusUnprocessableEntity ||
		s.statusCode > http.StatusBadRequest && (strings.Contains(s.body, "response_format") || strings.Contains(s.body, "schema"))
}

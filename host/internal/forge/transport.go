package forge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

// statusError is an unsuccessful HTTP response. Every client's errors wrap one, so that all forges are handled alike.
type statusError struct {
	code    int
	message string
	// isRateLimited is true if the forge's rate limit caused the error.
	isRateLimited bool
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("%d %s: %s", e.code, http.StatusText(e.code), e.message)
	if e.isRateLimited {
		text += "; the token has reached the forge's rate limit, so try again later"
	} else if e.code == http.StatusUnauthorized || e.code == http.StatusForbidden {
		text += "; the token must be valid, and allowed to write pull requests and statuses"
	}
	return text
}

// HasStatus reports whether err is an HTTP response with one of codes that rate limiting did not cause.
func HasStatus(err error, codes ...int) bool {
	e, ok := errors.AsType[*statusError](err)
	return ok && !e.isRateLimited && slices.Contains(codes, e.code)
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (t roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return t(req) }

var errCrossOrigin = errors.New("the forge redirected to another origin, which must not receive the token; set that URL in your settings")

// newHTTPClient returns a retrying client that rejects redirects and pagination links outside the origin of apiURL.
func newHTTPClient(apiURL string) (*http.Client, error) {
	origin, err := url.Parse(apiURL)
	if err != nil {
		return nil, err
	}
	retryClient := &retryablehttp.Client{
		RetryMax: 4, RetryWaitMin: 500 * time.Millisecond, RetryWaitMax: 8 * time.Second,
		CheckRetry: shouldRetry, Backoff: computeBackoff, ErrorHandler: retryablehttp.PassthroughErrorHandler,
		HTTPClient: &http.Client{Timeout: time.Minute, CheckRedirect: checkRedirect, Transport: roundTripFunc(func(req *http.Request) (*http.Response, error) {
			if req.URL.Scheme != origin.Scheme || !strings.EqualFold(req.URL.Host, origin.Host) {
				return nil, errCrossOrigin
			}
			return http.DefaultTransport.RoundTrip(req)
		})},
	}
	retryTransport := &retryablehttp.RoundTripper{Client: retryClient}
	return &http.Client{Timeout: 3 * time.Minute, Transport: roundTripFunc(func(req *http.Request) (*http.Response, error) {
		resp, err := retryTransport.RoundTrip(req)
		if err != nil || resp.StatusCode < http.StatusMultipleChoices {
			return resp, err
		}
		return nil, readStatusError(resp)
	})}, nil
}

// readStatusError converts resp to an error. It closes resp.Body and replaces it with the bytes that it read.
func readStatusError(resp *http.Response) *statusError {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 300))
	resp.Body.Close()
	resp.Body = io.NopCloser(bytes.NewReader(body))
	message := strings.Join(strings.Fields(string(body)), " ")
	// GitHub can report a rate limit as 403, sometimes without a Retry-After header.
	isRateLimited := resp.StatusCode == http.StatusTooManyRequests ||
		resp.StatusCode == http.StatusForbidden && (resp.Header.Get("Retry-After") != "" || strings.Contains(message, "rate limit"))
	return &statusError{resp.StatusCode, message, isRateLimited}
}

// checkRedirect stops a redirect that changes the method, which would turn a write into a successful read.
func checkRedirect(req *http.Request, via []*http.Request) error {
	if req.Method != via[0].Method || len(via) > 5 {
		return http.ErrUseLastResponse
	}
	return nil
}

// shouldRetry never retries a request that may have added a comment. It also does not retry if the delay would
// pass the deadline of ctx, because the timeout would hide the cause.
func shouldRetry(ctx context.Context, resp *http.Response, err error) (bool, error) {
	if ctx.Err() != nil || err != nil || resp.StatusCode < http.StatusBadRequest {
		return false, ctx.Err()
	}
	if deadline, ok := ctx.Deadline(); ok && parseRetryDelay(resp) > time.Until(deadline) {
		return false, nil
	}
	dir, name := path.Split(resp.Request.URL.EscapedPath())
	// Setting a status is idempotent. GitLab returns 409 during a concurrent status update.
	isStatusUpdate := path.Base(dir) == "statuses"
	isIdempotent := resp.Request.Method != http.MethodPost || isStatusUpdate || name == "graphql"
	return readStatusError(resp).isRateLimited || isIdempotent && resp.StatusCode >= http.StatusInternalServerError || isStatusUpdate && resp.StatusCode == http.StatusConflict, nil
}

// parseRetryDelay returns the delay that resp requests, by GitHub's rules, or a negative value if there is none.
func parseRetryDelay(resp *http.Response) time.Duration {
	if seconds, err := strconv.Atoi(resp.Header.Get("Retry-After")); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if reset, err := strconv.ParseInt(resp.Header.Get("X-Ratelimit-Reset"), 10, 64); err == nil && resp.Header.Get("X-Ratelimit-Remaining") == "0" {
		return time.Until(time.Unix(reset+1, 0))
	}
	if resp.StatusCode == http.StatusForbidden {
		return time.Minute
	}
	return -1
}

func computeBackoff(minDelay, maxDelay time.Duration, attempt int, resp *http.Response) time.Duration {
	if delay := parseRetryDelay(resp); delay >= 0 {
		return delay
	}
	return retryablehttp.DefaultBackoff(minDelay, maxDelay, attempt, resp)
}

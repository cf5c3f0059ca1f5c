package forge_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/proven/proven/host/internal/forge"
	"github.com/proven/proven/host/internal/forge/registry"
	"github.com/proven/proven/host/internal/settings"
)

func startServer(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	t.Setenv("TOKEN", "secret")
	return server.URL
}

func TestClientRejectsCrossOriginRedirect(t *testing.T) {
	otherURL := startServer(t, func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("another origin received a request for %s", r.URL)
	})
	configuredURL := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, otherURL, http.StatusTemporaryRedirect)
	})
	for _, provider := range registry.Providers {
		if _, err := forge.OpenReview(t.Context(), forge.PullRequestRef{Provider: provider, URL: configuredURL, TokenEnv: "TOKEN", Repository: "a/b", Number: 1}); !errors.Is(err, forge.ErrCrossOrigin) {
			t.Errorf("%s: %v", provider.Kind, err)
		}
	}
}

func TestClientRetriesOnlyIdempotentRequests(t *testing.T) {
	for _, c := range []struct {
		method, path string
		code, calls  int
	}{
		{"GET", "", 502, 2}, {"POST", "", 502, 1}, {"POST", "", 429, 2}, {"POST", "", 403, 2}, {"GET", "", 404, 1}, {"POST", "", 301, 1},
		{"POST", "/graphql", 502, 2}, {"POST", "/statuses/abc", 502, 2}, {"POST", "/statuses/abc", 409, 2}, {"POST", "", 409, 1},
		{"POST", "/repos/a/statuses/issues/1/comments", 502, 1},
	} {
		var calls atomic.Int32
		serverURL := startServer(t, func(w http.ResponseWriter, _ *http.Request) {
			if calls.Add(1) == 1 {
				w.Header().Set("Retry-After", "0")
				w.Header().Set("Location", "/moved")
				w.WriteHeader(c.code)
			}
		})
		client, _ := forge.NewHTTPClient(serverURL)
		req, _ := http.NewRequest(c.method, serverURL+c.path, nil)
		resp, err := client.Do(req)
		if err == nil {
			resp.Body.Close()
		}
		if int(calls.Load()) != c.calls || forge.HasStatus(err, c.code) != (c.calls == 1) {
			t.Errorf("%+v: %d calls, %v", c, calls.Load(), err)
		}
	}
}

func TestClientFailsFastOnLongRateLimit(t *testing.T) {
	resetTime := fmt.Sprint(time.Now().Add(time.Hour).Unix())
	for _, header := range []http.Header{{"Retry-After": {"3600"}}, {"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {resetTime}}, {}} {
		serverURL := startServer(t, func(w http.ResponseWriter, _ *http.Request) {
			maps.Copy(w.Header(), header)
			http.Error(w, "API rate limit exceeded", http.StatusForbidden)
		})
		for _, provider := range registry.Providers {
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			_, err := forge.OpenReview(ctx, forge.PullRequestRef{Provider: provider, URL: serverURL, TokenEnv: "TOKEN", Repository: "a/b", Number: 1})
			cancel()
			if !strings.Contains(fmt.Sprint(err), "exceeded; the token has reached the forge's rate limit") {
				t.Errorf("%s, %v: %v", provider.Kind, header, err)
			}
		}
	}
}

func TestMatchRepositoryRequiresConfiguredOrigin(t *testing.T) {
	for remote, expected := range map[string]string{
		"https://Code.example.com/git/a/b.git":         "a/b",
		"ssh://git@code.example.com:2222/a/sub/b.git/": "a/sub/b",
		"https://code.example.com:8443/git/a/b":        "",
		"https://code.example.com/other/a/b":           "",
		"https://code.example.com.example.org/git/a/b": "",
		"https://code.example.com@example.org/git/a/b": "",
	} {
		u, _ := url.Parse(remote)
		if actual := forge.MatchRepository(settings.Forge{URL: "https://code.example.com/git"}, u); actual != expected {
			t.Errorf("%s gives %q, expected %q", remote, actual, expected)
		}
	}
}

func FuzzComment(f *testing.F) {
	f.Add("/proven dismiss 0123456789ab why")
	f.Add(forge.FormatBody(forge.Marker{Claim: forge.ExtractClaim(newFinding(1))}, "text"))
	f.Fuzz(func(t *testing.T, body string) {
		forge.ParseMarker(body)
		if id, _, ok := forge.ParseDismissCommand(body); ok && (!strings.HasPrefix(strings.TrimSpace(body), "/") || id != "" && len(id) != 12) {
			t.Fatalf("parsed %q as a command with ID %q", body, id)
		}
		claim := newFinding(1)
		claim.Title = body
		if m, ok := forge.ParseMarker(forge.FormatBody(forge.Marker{Claim: forge.ExtractClaim(claim)}, body)); !ok || m.Claim.ID != fmt.Sprintf("%012d", 1) {
			t.Fatalf("the text %q broke its marker", body)
		}
	})
}

package forge

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/settings"
)

// Provider holds everything that is specific to one kind of forge.
type Provider struct {
	// Kind is the value of `kind` in the operator's settings, and TokenEnv the default of `token_env`.
	Kind, TokenEnv string
	// BuildAPIURL returns the root of the REST API of the server at siteURL.
	BuildAPIURL func(siteURL string) string
	// NewClient returns a client for ref that sends every request through httpClient. It makes no request.
	NewClient func(httpClient *http.Client, ref PullRequestRef, token string) (Client, error)
	// FormatSuggestionLabel returns the info string of a suggestion block; it is nil if the forge has none.
	FormatSuggestionLabel func(lineCount int) string
	// DetectCI reads the environment, and returns nil outside this forge's CI.
	DetectCI func() *CI
	// SupportsAnnotations is true if that CI shows `::error` workflow commands beside the code.
	SupportsAnnotations bool
	// EventHeader is an HTTP header that every webhook of this forge has.
	EventHeader string
	// HasValidSignature reports, in constant time, whether a webhook's sender knows secret.
	HasValidSignature func(header http.Header, body []byte, secret string) bool
	// ParseEvent decodes a webhook's body. isRelevant is false for an event that cannot affect a review.
	ParseEvent func(body []byte) (event Event, isRelevant bool, err error)
}

// ReadToken returns the token for the server in config from the environment.
func (p *Provider) ReadToken(config settings.Forge) (string, error) {
	name := cmp.Or(config.TokenEnv, p.TokenEnv)
	token := strings.TrimSpace(os.Getenv(name))
	if token == "" {
		return "", fmt.Errorf("%s is not set; set it to an access token for %s", name, config.URL)
	}
	return token, nil
}

// Providers is a list of providers in detection order.
type Providers []*Provider

// FindByKind returns the provider whose Kind is kind, or nil.
func (providers Providers) FindByKind(kind string) *Provider {
	return providers.findFirstProvider(func(p *Provider) bool { return p.Kind == kind })
}

func (providers Providers) findFirstProvider(isMatch func(*Provider) bool) *Provider {
	if i := slices.IndexFunc(providers, isMatch); i >= 0 {
		return providers[i]
	}
	return nil
}

// CI is what a CI system reports about its forge and, in a run for a pull request, about that pull request.
type CI struct {
	PullRequestRef
	PullRequest
}

// DetectCI reads the environment. It returns nil outside the CI of every provider.
func (providers Providers) DetectCI() *CI {
	for _, provider := range providers {
		if ci := provider.DetectCI(); ci != nil {
			ci.Provider, ci.Kind = provider, provider.Kind
			return ci
		}
	}
	return nil
}

// Event identifies the pull request that a webhook concerns; nothing else in a payload is trusted.
// Head is the head commit that the payload reports, if any.
type Event struct {
	Repository string
	Number     int
	Head       string
}

// DetectWebhookSender returns the provider that a webhook's header names, or nil.
func (providers Providers) DetectWebhookSender(header http.Header) *Provider {
	return providers.findFirstProvider(func(p *Provider) bool { return header.Get(p.EventHeader) != "" })
}

// ComputeHMAC returns the HMAC-SHA256 of data under secret, in hexadecimal.
func ComputeHMAC(data []byte, secret string) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(data)
	return hex.AppendEncode(nil, mac.Sum(nil))
}

// ParseWebhook parses and validates a webhook's body. Number is 0 for an event that cannot affect a review.
func (p *Provider) ParseWebhook(body []byte) (Event, error) {
	event, isRelevant, err := p.ParseEvent(body)
	switch {
	case err != nil:
		return event, fmt.Errorf("the body is not a JSON webhook payload; set the content type to application/json: %w", err)
	case !isRelevant:
		return Event{}, nil
	case event.Repository == "" || event.Number < 1 || len(event.Head) > 64:
		return event, errors.New("the payload has no valid repository name, pull request number or head commit")
	}
	return event, nil
}

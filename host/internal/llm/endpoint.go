package llm

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"strings"

	"github.com/proven/proven/host/internal/settings"
)

// maxResponseBytes limits a response body. It is far above the output limit of any model.
const maxResponseBytes = 8 << 20

// provider sends one request to a model.
type provider func(context.Context, request) (completion, error)

var providerFactories = map[string]func(settings.Reviewer) provider{
	"anthropic": newAnthropicProvider,
	"command":   newCommandProvider,
	"openai":    newOpenAIProvider,
}

var officialURLs = map[string]string{"anthropic": "https://api.anthropic.com/", "openai": "https://api.openai.com/v1/"}

// endpoint holds the base URL and the API key of an HTTP reviewer.
type endpoint struct {
	baseURL, apiKey, apiKeyEnv string
	// isOfficial is true if baseURL is the provider's official API.
	isOfficial bool
}

// resolveEndpoint returns the endpoint of r. The default key variable is not used with a
// third-party base_url, so that such a server never receives a key that was not meant for it.
func resolveEndpoint(r settings.Reviewer) endpoint {
	prefix := strings.ToUpper(r.Provider)
	e := endpoint{baseURL: cmp.Or(r.BaseURL, os.Getenv(prefix+"_BASE_URL"), officialURLs[r.Provider]), apiKeyEnv: r.APIKeyEnv}
	e.isOfficial = parseOrigin(e.baseURL) == parseOrigin(officialURLs[r.Provider])
	if e.apiKeyEnv == "" && (r.BaseURL == "" || e.isOfficial) {
		e.apiKeyEnv = prefix + "_API_KEY"
	}
	e.apiKey = strings.TrimSpace(os.Getenv(e.apiKeyEnv))
	return e
}

func parseOrigin(rawURL string) string {
	u, err := url.Parse(rawURL)
	if err != nil {
		return ""
	}
	return u.Scheme + "://" + u.Host
}

// ListSecretKeys returns the API keys to mask in all output and prompts: those of reviewers,
// and those in the providers' default variables, which a command reviewer can read.
func ListSecretKeys(reviewers []settings.Reviewer) (keys []string) {
	for _, r := range append([]settings.Reviewer{{Provider: "anthropic"}, {Provider: "openai"}}, reviewers...) {
		if key := resolveEndpoint(r).apiKey; key != "" {
			keys = append(keys, key)
		}
	}
	return keys
}

// CheckReviewerConfig returns an error if the executable or API key of r is missing, or the key would be sent unencrypted.
func CheckReviewerConfig(r settings.Reviewer) error {
	if r.Provider == "command" {
		_, err := exec.LookPath(r.Command[0])
		return err
	}
	switch e := resolveEndpoint(r); {
	case e.apiKey == "" && (e.isOfficial || r.APIKeyEnv != ""):
		return fmt.Errorf("%s is not set; set it to the API key", e.apiKeyEnv)
	case e.apiKey != "" && isRemotePlaintext(e.baseURL):
		return fmt.Errorf("the key in %s would reach %s unencrypted; use https, or a tunnel from localhost", e.apiKeyEnv, parseOrigin(e.baseURL))
	}
	return nil
}

func isRemotePlaintext(rawURL string) bool {
	u, err := url.Parse(rawURL)
	return err == nil && u.Scheme == "http" && !strings.EqualFold(u.Hostname(), "localhost") && !net.ParseIP(u.Hostname()).IsLoopback()
}

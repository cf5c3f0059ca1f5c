package settings

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Forge is a code hosting server, such as GitHub, to which a token may be sent.
type Forge struct {
	Kind string `yaml:"kind" required:"true" oneof:"github gitlab gitea"`
	// URL is the base URL of its web interface.
	URL      string `yaml:"url" required:"true"`
	TokenEnv string `yaml:"token_env"`
	// Repositories lists, as owner/name or owner/*, the repositories that `proven serve` reviews, on webhooks signed
	// with the secret in WebhookSecretEnv.
	Repositories     []string `yaml:"repositories"`
	WebhookSecretEnv string   `yaml:"webhook_secret_env"`
	// APIURL is set only from CI variables, and overrides the URL that the forge's provider derives from URL.
	APIURL string
}

// validate quotes no value in its errors, because a token may have been pasted into the wrong key.
func (f *Forge) validate() error {
	f.URL = strings.TrimRight(f.URL, "/")
	parsedURL, err := url.Parse(f.URL)
	validNames, _ := regexp.MatchString(`^[A-Z0-9_]*$`, f.TokenEnv+f.WebhookSecretEnv)
	switch {
	case err != nil || parsedURL.Host == "" || parsedURL.Scheme != "http" && parsedURL.Scheme != "https" || parsedURL.User != nil || parsedURL.RawQuery != "":
		return errors.New("has a url that is not an HTTP URL without credentials or a query; use one such as https://github.com")
	case !validNames:
		return errors.New("has a token_env or webhook_secret_env that is not a variable's name; give the name, such as GITHUB_TOKEN, and not its value")
	}
	for _, name := range f.Repositories {
		if !isValidRepositoryName(strings.TrimSuffix(name, "*") + "x") {
			return fmt.Errorf("lists the repository %q; use owner/name, or owner/* for all of an owner's", name)
		}
	}
	return nil
}

var repositoryNamePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w.-]+(/[\w.-]+)+$`) })

func isValidRepositoryName(name string) bool {
	return repositoryNamePattern().MatchString(name) && filepath.IsLocal(name) && path.Clean(name) == name
}

// ServesRepository reports whether repository matches Repositories, ignoring case.
func (f Forge) ServesRepository(repository string) bool {
	return isValidRepositoryName(repository) && slices.ContainsFunc(f.Repositories, func(pattern string) bool {
		ok, _ := path.Match(strings.ToLower(pattern), strings.ToLower(repository)) // validate has checked the pattern
		return ok
	})
}

package settings

import (
	"cmp"
	"errors"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Reviewer configures one model in the reviewer pool.
type Reviewer struct {
	Name            string   `yaml:"name"`
	Provider        string   `yaml:"provider" required:"true" oneof:"anthropic openai command"`
	Model           string   `yaml:"model"`
	Family          string   `yaml:"family"`
	BaseURL         string   `yaml:"base_url"`
	APIKeyEnv       string   `yaml:"api_key_env"`
	Command         []string `yaml:"command"`
	Temperature     *float64 `yaml:"temperature"`
	MaxOutputTokens int      `yaml:"max_output_tokens"`
}

// validate quotes no value in its errors, because an API key may have been pasted into the wrong setting.
func (r *Reviewer) validate() error {
	parsedURL, err := url.Parse(r.BaseURL)
	validName, _ := regexp.MatchString(`^([A-Za-z_]\w*)?$`, r.APIKeyEnv)
	switch {
	case r.Provider == "command" && len(r.Command) == 0:
		return errors.New("needs command, a list such as [my-agent, --print]")
	case r.Provider != "command" && len(r.Command) > 0:
		return errors.New("has a command; remove it, or use provider: command")
	case r.Provider != "command" && r.Model == "":
		return errors.New("needs model")
	case r.BaseURL != "" && (err != nil || parsedURL.Host == "" || parsedURL.Scheme != "http" && parsedURL.Scheme != "https"):
		return errors.New("has a base_url that is not an HTTP URL; use one such as http://127.0.0.1:8080/v1")
	case parsedURL.User != nil || parsedURL.RawQuery != "":
		return errors.New("has a password or a query in base_url; remove it, and name a key's variable with api_key_env")
	case !validName:
		return errors.New("has an api_key_env that is not a variable's name; give the name, such as MY_KEY, and not the key")
	}
	r.Name = cmp.Or(r.Name, r.Model, r.Provider)
	return nil
}

// resolveReviewers rejects duplicate reviewer names, and resolves relative executable paths against the directory of
// file, so that the repository under review cannot supply the executable.
func (o *Operator) resolveReviewers(file string) (err error) {
	for i, r := range o.Reviewers {
		if slices.ContainsFunc(o.Reviewers[:i], func(other Reviewer) bool { return other.Name == r.Name }) {
			return NewInvalidSettingError("%s: two reviewers are called %q; give each its own name", file, r.Name)
		}
		if len(r.Command) > 0 && strings.Contains(r.Command[0], "/") && !filepath.IsAbs(r.Command[0]) {
			r.Command[0], err = filepath.Abs(filepath.Join(filepath.Dir(file), r.Command[0]))
		}
	}
	return err
}

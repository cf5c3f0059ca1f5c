package registry

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/proven/proven/host/internal/settings"
)

func TestSettingsAllowExactlyTheListedKinds(t *testing.T) {
	field, _ := reflect.TypeFor[settings.Forge]().FieldByName("Kind")
	allowedKinds := strings.Fields(field.Tag.Get("oneof"))
	var listedKinds []string
	for _, provider := range Providers {
		listedKinds = append(listedKinds, provider.Kind)
	}
	slices.Sort(allowedKinds)
	slices.Sort(listedKinds)
	if !slices.Equal(allowedKinds, listedKinds) {
		t.Errorf("settings.Forge.Kind allows %v, but Providers lists %v", allowedKinds, listedKinds)
	}
}

func TestDetectCI(t *testing.T) {
	for _, c := range []struct{ name, env, kind, apiURL, tokenEnv string }{
		{"none", "", "", "", ""},
		{"github.com", "GITHUB_ACTIONS=true GITHUB_SERVER_URL=https://github.com GH_TOKEN=x", "github", "https://api.github.com", "GH_TOKEN"},
		{"ghe.com", "GITHUB_ACTIONS=true GITHUB_SERVER_URL=https://a.ghe.com", "github", "https://api.a.ghe.com", "GITHUB_TOKEN"},
		{"enterprise", "GITHUB_ACTIONS=true GITHUB_SERVER_URL=https://a.test", "github", "https://a.test/api/v3", "GITHUB_TOKEN"},
		{"gitea", "GITHUB_ACTIONS=true GITEA_ACTIONS=true GITHUB_SERVER_URL=https://a.test GITHUB_TOKEN=x", "gitea", "https://a.test/api/v1", "GITHUB_TOKEN"},
		{"forgejo", "GITHUB_ACTIONS=true FORGEJO_ACTIONS=true GITHUB_SERVER_URL=https://a.test", "gitea", "https://a.test/api/v1", "GITEA_TOKEN"},
		{"gitlab", "GITLAB_CI=true CI_SERVER_URL=https://a.test CI_API_V4_URL=https://b.test/api/v4/", "gitlab", "https://b.test/api/v4", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			for name := range strings.FieldsSeq("GITHUB_ACTIONS GITEA_ACTIONS FORGEJO_ACTIONS GITLAB_CI GITHUB_API_URL GITHUB_TOKEN GH_TOKEN GITEA_TOKEN FORGEJO_TOKEN") {
				t.Setenv(name, "")
			}
			for assignment := range strings.FieldsSeq(c.env) {
				name, value, _ := strings.Cut(assignment, "=")
				t.Setenv(name, value)
			}
			ci := Providers.DetectCI()
			if (ci == nil) != (c.kind == "") || ci != nil && (ci.Kind != c.kind || ci.GetAPIURL() != c.apiURL || ci.TokenEnv != c.tokenEnv) {
				t.Errorf("DetectCI() = %#v, expected %+v", ci, c)
			}
		})
	}
}

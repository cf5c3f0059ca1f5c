package forge_test

import (
	"testing"

	"github.com/proven/proven/host/internal/forge"
	"github.com/proven/proven/host/internal/forge/forgetest"
	"github.com/proven/proven/host/internal/forge/registry"
	"github.com/proven/proven/host/internal/settings"
)

func newPullRequestStub(kind string) *forgetest.PullRequest {
	return &forgetest.PullRequest{Repo: &forgetest.Repo{Server: &forgetest.Server{Kind: kind}, Name: "a/b"}, Number: 7}
}

func TestWebhookParsingAndSignatures(t *testing.T) {
	for _, provider := range registry.Providers {
		p := newPullRequestStub(provider.Kind)
		for body, expected := range map[string]forge.Event{
			p.FormatPushEvent("abc"): {Repository: "a/b", Number: 7, Head: "abc"}, p.FormatCommentEvent("/proven dismiss why"): {Repository: "a/b", Number: 7}, p.FormatCommentEvent("Thanks"): {}, `{"zen": "ping"}`: {},
		} {
			header := p.SignWebhook(body, "secret")
			if actual, err := provider.ParseWebhook([]byte(body)); err != nil || actual != expected || registry.Providers.DetectWebhookSender(header) != provider {
				t.Errorf("%s: %s gives %+v, %v", provider.Kind, body, actual, err)
			}
			if !provider.HasValidSignature(header, []byte(body), "secret") || provider.HasValidSignature(header, []byte(body), "other") || provider.Kind != "gitlab" && provider.HasValidSignature(header, []byte(body+" "), "secret") {
				t.Errorf("%s: HasValidSignature returned the wrong result", provider.Kind)
			}
		}
	}
}

func TestParseWebhookReportsEditedDismissal(t *testing.T) {
	p := newPullRequestStub("github")
	body := `{"changes": {"body": {"from": "/proven dismiss why"}}, ` + p.FormatCommentEvent("I was wrong")[1:]
	if actual, err := registry.Providers.FindByKind("github").ParseWebhook([]byte(body)); err != nil || actual.Number != 7 {
		t.Errorf("got %+v, %v", actual, err)
	}
}

func TestServesRepositoryMatchesOnlyListedNames(t *testing.T) {
	f := settings.Forge{Repositories: []string{"Acme/shop", "tools/*"}}
	for name, expected := range map[string]bool{"acme/Shop": true, "tools/a.b": true, "acme/shop2": false, "tools/..": false, "tools/a/b": false, "tools/a?x": false, "tools/": false} {
		if f.ServesRepository(name) != expected {
			t.Errorf("ServesRepository(%q) is not %v", name, expected)
		}
	}
}

func FuzzParseEvent(f *testing.F) {
	f.Add(newPullRequestStub("github").FormatPushEvent("abc"))
	f.Add(newPullRequestStub("gitlab").FormatPushEvent("abc"))
	f.Fuzz(func(t *testing.T, body string) {
		for _, provider := range registry.Providers {
			if e, err := provider.ParseWebhook([]byte(body)); err == nil && e != (forge.Event{}) && (e.Number < 1 || e.Repository == "") {
				t.Fatalf("%s: %+v", provider.Kind, e)
			}
		}
	})
}

package mask_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/proven/proven/host/internal/mask"
	"github.com/proven/proven/host/internal/result"
)

func newFakeFinder(secrets ...string) mask.Finder {
	return func(context.Context, []string) ([]string, error) { return secrets, nil }
}

func TestMaskValueChangesOnlyTheSecret(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`k[0-9<>"\\é]{8,20}`).Draw(t, "secret")
		around := rapid.StringMatching(`[a-j"\\\n\t{:]{0,12}`)
		before, after := around.Draw(t, "before"), around.Draw(t, "after")
		f := result.Finding{Path: "a\xff", StartLine: 7, Title: after, Evidence: []result.Evidence{{Output: before + secret + after}}}
		if err := mask.New(newFakeFinder(secret)).MaskValue(context.Background(), &f); err != nil {
			t.Fatal(err)
		}
		if f.Evidence[0].Output != before+mask.Placeholder+after || f.Title != after || f.Path != "a\xff" || f.StartLine != 7 {
			t.Fatalf("got %+v", f)
		}
	})
}

func TestMaskKnownSecrets(t *testing.T) {
	m := mask.New(newFakeFinder())
	m.AddSecrets("none", "prefix-01", "prefix-01-and-more", "the first long line\nand the second line\n")
	for text, expected := range map[string]string{
		"none of it":                                 "none of it",
		"prefix-01-and-more":                         mask.Placeholder,
		"cut: prefix-01-and-mo…":                     "cut: " + mask.Placeholder + "…",
		"the first long line\nand the second line":   mask.Placeholder + "\n" + mask.Placeholder,
		"+the first long line\n+and the second line": "+" + mask.Placeholder + "\n+" + mask.Placeholder,
	} {
		if actual := m.MaskKnownSecrets(text); actual != expected {
			t.Errorf("MaskKnown(%q) = %q, expected %q", text, actual, expected)
		}
	}
}

func TestMaskingWhenFinderFails(t *testing.T) {
	m := mask.New(func(context.Context, []string) ([]string, error) { return nil, errors.New("it exited") })
	m.AddSecrets("reviewer-key")
	if text, err := m.MaskText(t.Context(), "a prompt"); text != "" || err == nil {
		t.Errorf("MaskText returned %q, %v; expected no text and an error", text, err)
	}
	if out, err := m.MaskJSON(t.Context(), []byte(`{"a":"reviewer-key"}`)); err == nil || strings.Contains(string(out), "reviewer-key") {
		t.Errorf("MaskJSON returned %s, %v; expected the known key masked and an error", out, err)
	}
}

func TestMaskKnownSecretsMasksTruncatedSecret(t *testing.T) {
	m := mask.New(newFakeFinder())
	m.AddSecrets("tok_q91V0hbGx7Lm2RtY8cPdeZwUsWIM763FlAc6")
	for text, expected := range map[string]string{
		"assert 'tok_q91V0hbG...UsWIM763FlAc6' == ''": "assert '[masked]...[masked]' == ''",
		"tok_q91V0…": "[masked]…", "... tok_ ...": "... tok_ ...",
	} {
		if actual := m.MaskKnownSecrets(text); actual != expected {
			t.Errorf("%s became %s", text, actual)
		}
	}
}

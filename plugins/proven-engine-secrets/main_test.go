package main

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/proven/proven/sdk"
	"github.com/proven/proven/sdk/sdktest"
)

// generateSecret returns a deterministic alphanumeric string, so that this file contains no secret.
func generateSecret(seed uint64, length int) string {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	rng, text := rand.New(rand.NewPCG(seed, 0)), make([]byte, length)
	for i := range text {
		text[i] = alphabet[rng.IntN(len(alphabet))]
	}
	return string(text)
}

func mustLoadScanner(t testing.TB) *scanner {
	s := &scanner{}
	if err := s.loadRules(); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestAnalyzeReportsNewSecrets(t *testing.T) {
	der, _ := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed([]byte(generateSecret(3, 32))))
	token := "ghp_" + generateSecret(1, 36)
	utf16Text := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune("one\r\n" + token + "\r\n")) {
		utf16Text = append(utf16Text, byte(unit), 0)
	}
	placeholders := strings.NewReplacer("TOKEN", token, "VALUE", generateSecret(2, 32), "UTF16", string(utf16Text),
		"PEM", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})))
	for name, tc := range map[string]struct{ files, expected string }{
		"in code":               {"-- head/a.go --\n\nconst a = \"TOKEN\"", "a.go:2: error github-pat"},
		"in prose":              {"-- head/a.md --\nUse (TOKEN).", "a.md:1: error github-pat"},
		"in UTF-16":             {"-- head/a.ps1 --\nUTF16", "a.ps1:2: error github-pat"},
		"in a binary file":      {"-- head/blob --\n\x00 TOKEN", "blob:1: error github-pat"},
		"in a long line":        {"-- head/a.js --\n" + strings.Repeat("key=1;", 5000) + "'TOKEN'", "a.js:1: error github-pat"},
		"with gitleaks:allow":   {"-- head/a.go --\n\"TOKEN\" // gitleaks:allow", "a.go:1: error github-pat"},
		"duplicate":             {"-- head/a.go --\nTOKEN\nTOKEN", "a.go:1: error github-pat"},
		"private key":           {"-- head/id --\nPEM", "id:1: error private-key"},
		"in a test":             {"-- head/a_test.go --\nTOKEN", "a_test.go:1: warning github-pat"},
		"by identifier":         {"-- head/a.py --\napi_key = \"VALUE\"", "a.py:1: warning generic-api-key"},
		"by identifier in test": {"-- head/tests/a.py --\napi_key = \"VALUE\"", "tests/a.py:1: note generic-api-key"},
		"present on base":       {"-- base/a --\nTOKEN\n-- head/a --\nnew\nTOKEN too", ""},
		"moved between files":   {"-- base/a --\nTOKEN\n-- head/b --\nTOKEN", ""},
		"PEM markers only":      {"-- head/a.go --\n\"-----BEGIN PRIVATE KEY-----\" + the.body(of, the, key, is, read, from, somewhere, else, entirely) + \"-----END PRIVATE KEY-----\"", ""},
	} {
		t.Run(name, func(t *testing.T) {
			resp := sdktest.Analyze(t, newEngine(), placeholders.Replace(tc.files)+"\n-- want --\n"+tc.expected)
			if strings.Contains(tc.files, "TOKEN") && !slices.ContainsFunc(resp.Secrets, func(s []byte) bool { return string(s) == token }) {
				t.Errorf("Secrets = %q, expected it to contain the token", resp.Secrets)
			}
			if text := fmt.Sprint(resp.Findings); strings.Contains(text, token) {
				t.Errorf("a finding contains the secret: %s", text)
			}
		})
	}
}

// TestRulesCompileAndOverridesNameExistingRules compiles every pattern, because with
// lazy compilation an invalid one in a new gitleaks release would panic during a review.
func TestRulesCompileAndOverridesNameExistingRules(t *testing.T) {
	s := mustLoadScanner(t)
	var ids []string
	for _, r := range s.Rules {
		ids = append(ids, r.ID)
		patterns := []*lazyRegexp{r.Regex, r.Path}
		for _, a := range append(r.Allowlists, s.Allowlist) {
			patterns = slices.Concat(patterns, a.Paths, a.Regexes)
		}
		for _, p := range patterns {
			if p != nil {
				p.getCompiled()
			}
		}
		if r.Regex != nil && len(r.Keywords) == 0 {
			t.Errorf("%s has no keyword, so it would never be applied", r.ID)
		}
	}
	if len(s.LowConfidenceRules) == 0 || len(s.MultilineRules) == 0 || len(s.WholeMatchRules) == 0 || s.PlaceholderPattern == nil {
		t.Fatal("a field of scanner has no matching key in rule_overrides.toml")
	}
	for _, id := range slices.Concat(s.LowConfidenceRules, s.MultilineRules, s.WholeMatchRules) {
		if !slices.Contains(ids, id) {
			t.Errorf("rule_overrides.toml lists the unknown rule %s", id)
		}
	}
}

func FuzzScanText(f *testing.F) {
	s, token := mustLoadScanner(f), "ghp_"+generateSecret(1, 36)
	f.Add("key = \xff\n-----BEGIN ", "KEY----- curl -u a:b")
	f.Fuzz(func(t *testing.T, prefix, suffix string) {
		matches := s.scanText("a.txt", prefix+"\n"+token+"\n"+suffix)
		if !slices.ContainsFunc(matches, func(m secretMatch) bool { return slices.Contains(m.values, token) }) {
			t.Errorf("the token was not found between %q and %q", prefix, suffix)
		}
	})
}

func BenchmarkAnalyze(b *testing.B) {
	source, err := os.ReadFile("../../sdk/engine.pb.go")
	if err != nil {
		b.Fatal(err)
	}
	for _, copyCount := range []int{10, 100} {
		b.Run(fmt.Sprint(copyCount), func(b *testing.B) {
			s, file := mustLoadScanner(b), &sdk.File{Path: []byte("a.go"), Content: slices.Repeat(source, copyCount)}
			b.SetBytes(int64(len(file.Content)))
			for b.Loop() {
				if _, err := s.Analyze(b.Context(), &sdk.AnalyzeRequest{Change: &sdk.Change{Files: []*sdk.File{file}}}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

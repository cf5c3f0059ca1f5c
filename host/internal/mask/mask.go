// Package mask removes secrets from all output of a review: prompts, the trace, the stores, recordings and reports. A
// [Masker] holds the secrets known so far, and calls a [Finder] to detect more before it masks a text.
package mask

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Placeholder replaces each secret in masked text.
const Placeholder = "[masked]"

const (
	// minSecretLength is the length below which a value is not masked. A shorter one, such as the key "none" for a
	// local model, would match ordinary words.
	minSecretLength = 8
	// fragmentLength is the length of a substring of a secret that is masked on its own, because excerpts and diffs
	// truncate long lines and outputs at arbitrary offsets.
	fragmentLength = 16
)

// Finder detects and returns the secrets in texts.
type Finder func(ctx context.Context, texts []string) ([]string, error)

// Masker holds and masks the secrets of one review. It is safe for concurrent use.
type Masker struct {
	findSecrets Finder

	mu sync.RWMutex
	// fragmentsByLength holds each short secret and every fragment of a long one.
	fragmentsByLength map[int]map[string]bool
	// shortFragments holds the substrings of minSecretLength, which are masked only next to an ellipsis.
	shortFragments map[string]bool
}

// New returns a Masker with no known secrets that detects new ones with find.
func New(find Finder) *Masker {
	return &Masker{findSecrets: find, fragmentsByLength: map[int]map[string]bool{}, shortFragments: map[string]bool{}}
}

// AddSecrets registers secrets, such as a reviewer's API key, for masking.
func (m *Masker) AddSecrets(secrets ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, secret := range secrets {
		secret = strings.TrimSpace(secret)
		size := min(len(secret), fragmentLength)
		if size < minSecretLength {
			continue
		}
		if m.fragmentsByLength[size] == nil {
			m.fragmentsByLength[size] = map[string]bool{}
		}
		for i := range len(secret) - size + 1 {
			m.fragmentsByLength[size][secret[i:i+size]] = true
		}
		for i := range len(secret) - minSecretLength + 1 {
			m.shortFragments[secret[i:i+minSecretLength]] = true
		}
	}
}

// MaskKnownSecrets masks the registered secrets in text without calling the Finder, for output such as progress lines.
func (m *Masker) MaskKnownSecrets(text string) string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if len(m.fragmentsByLength) == 0 {
		return text
	}
	masked := make([]bool, len(text))
	for size, fragments := range m.fragmentsByLength {
		for i := 0; i+size <= len(text); i++ {
			if fragments[text[i:i+size]] {
				for j := range size {
					masked[i+j] = true
				}
			}
		}
	}
	m.markTruncatedSecrets(text, masked)
	return replaceMaskedBytes(text, masked)
}

var ellipsisPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\.{3,}|…`) })

// markTruncatedSecrets sets masked for the parts of a secret on both sides of an ellipsis in text. For example, pytest
// truncates a value to 25 characters in two parts.
func (m *Masker) markTruncatedSecrets(text string, masked []bool) {
	for _, match := range ellipsisPattern().FindAllStringIndex(text, -1) {
		for _, direction := range []struct{ from, step int }{{match[0] - minSecretLength, -1}, {match[1], 1}} {
			for i := direction.from; i >= 0 && i+minSecretLength <= len(text) && m.shortFragments[text[i:i+minSecretLength]] && (!masked[i] || !masked[i+minSecretLength-1]); i += direction.step {
				for j := range minSecretLength {
					masked[i+j] = true
				}
			}
		}
	}
}

// replaceMaskedBytes replaces each run of masked bytes in text with one Placeholder per line, which preserves line numbers.
func replaceMaskedBytes(text string, masked []bool) string {
	var out strings.Builder
	for i := range len(text) {
		if !masked[i] || text[i] == '\n' {
			out.WriteByte(text[i])
		} else if i == 0 || !masked[i-1] || text[i-1] == '\n' {
			out.WriteString(Placeholder)
		}
	}
	return out.String()
}

// MaskText masks the registered secrets and those that the Finder detects in text. If the Finder fails it returns no
// text, so that none can be sent.
func (m *Masker) MaskText(ctx context.Context, text string) (string, error) {
	if err := m.detectSecrets(ctx, []string{text}); err != nil {
		return "", err
	}
	return m.MaskKnownSecrets(text), nil
}

// MaskValue masks every string in the JSON encoding of the value at pointer. If the Finder fails it still masks the
// registered secrets, and returns the error.
func (m *Masker) MaskValue(ctx context.Context, pointer any) error {
	raw, err := json.Marshal(pointer)
	if err != nil {
		return err
	}
	masked, findErr := m.MaskJSON(ctx, raw)
	if !bytes.Equal(masked, raw) {
		err = json.Unmarshal(masked, pointer)
	}
	return cmp.Or(err, findErr)
}

// MaskJSON is like MaskValue for raw, which is valid JSON or JSON Lines. Only strings with a secret are rewritten.
func (m *Masker) MaskJSON(ctx context.Context, raw []byte) ([]byte, error) {
	var texts []string
	mapStrings(raw, func(text string) string {
		if len(text) >= minSecretLength {
			texts = append(texts, text)
		}
		return text
	})
	slices.Sort(texts)
	err := m.detectSecrets(ctx, slices.Compact(texts))
	return mapStrings(raw, m.MaskKnownSecrets), err
}

func (m *Masker) detectSecrets(ctx context.Context, texts []string) error {
	secrets, err := m.findSecrets(ctx, texts)
	m.AddSecrets(secrets...)
	return err
}

// mapStrings returns the JSON text raw with transform applied to each string value.
func mapStrings(raw []byte, transform func(string) string) (out []byte) {
	dec, copied := json.NewDecoder(bytes.NewReader(raw)), 0
	dec.UseNumber()
	for {
		before := int(dec.InputOffset())
		token, err := dec.Token()
		if err != nil {
			return append(out, raw[copied:]...)
		}
		text, _ := token.(string)
		if bytes.HasPrefix(raw[dec.InputOffset():], []byte(":")) {
			continue // skip object keys, so that a plugin cannot rename a field by reporting it as a secret
		}
		if changed := transform(text); changed != text {
			quoted, _ := json.Marshal(changed) // a string always encodes
			start := before + bytes.IndexByte(raw[before:], '"')
			out, copied = append(append(out, raw[copied:start]...), quoted...), int(dec.InputOffset())
		}
	}
}

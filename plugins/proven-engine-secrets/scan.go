package main

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// windowUnitBytes scales the limits on a search window, which keep the scan of a minified file linear.
const windowUnitBytes = 256

// byteRange is a half-open range of byte offsets.
type byteRange struct{ start, end int }

// secretMatch is the location of a secret and the rule that matched it.
type secretMatch struct {
	byteRange
	rule *rule
	// values lists the strings to mask: the secret, or each line of a private key.
	values []string
}

// scanText returns the secrets in text. If path is empty, rules that require a path are skipped.
func (s *scanner) scanText(path, text string) (matches []secretMatch) {
	for ruleIndex, windows := range s.findSearchWindows(text) {
		r := s.Rules[ruleIndex]
		if r.Path != nil && !r.Path.getCompiled().MatchString(path) {
			continue
		}
		if slices.Contains(s.MultilineRules, r.ID) {
			windows = expandWindows(windows, len(text), r.ID == "private-key")
		}
		for _, w := range windows {
			for _, groups := range r.Regex.getCompiled().FindAllStringSubmatchIndex(text[w.start:w.end], -1) {
				match, secret := s.locateSecret(r, groups, w.start)
				if values := extractSecretValues(r, text[secret.start:secret.end]); len(values) > 0 && !s.isExempt(r, path, text, match, secret) {
					matches = append(matches, secretMatch{secret, r, values})
				}
			}
		}
	}
	return matches
}

// findSearchWindows maps the index of each rule whose keyword occurs in text to the
// ranges to search: the keyword's line and the next line, which may contain the value.
func (s *scanner) findSearchWindows(text string) map[int][]byteRange {
	windows := map[int][]byteRange{}
	for i := range len(text) - 1 {
		for _, k := range s.keywordsByPrefix[packPrefix(text[i:])] {
			if end := i + len(k.text); end > len(text) || !strings.EqualFold(text[i:end], k.text) {
				continue
			}
			windows[k.ruleIndex] = mergeRange(windows[k.ruleIndex], byteRange{findLineStart(text, i), findLineEnd(text, findLineEnd(text, i))})
		}
	}
	return windows
}

func toLowerASCII(b byte) byte {
	if 'A' <= b && b <= 'Z' {
		return b + 'a' - 'A'
	}
	return b
}

// findLineStart returns the start of the line at offset or, in a long line, the start of a nearby word.
func findLineStart(text string, offset int) int {
	limit := max(0, offset-windowUnitBytes)
	if newline := strings.LastIndexByte(text[limit:offset], '\n'); newline >= 0 || limit == 0 {
		return limit + newline + 1
	}
	return limit + strings.IndexAny(text[limit:offset], " \"',;") + 1
}

// findLineEnd returns the offset after the next newline, looking at most 2 KiB (a long token) ahead.
func findLineEnd(text string, offset int) int {
	limit := min(len(text), offset+8*windowUnitBytes)
	if newline := strings.IndexByte(text[offset:limit], '\n'); newline >= 0 {
		return offset + newline + 1
	}
	return limit
}

// mergeRange appends next to ranges, or extends the last range if the two overlap.
func mergeRange(ranges []byteRange, next byteRange) []byteRange {
	if last := len(ranges) - 1; last >= 0 && next.start < ranges[last].end {
		ranges[last].end = max(ranges[last].end, next.end)
		return ranges
	}
	return append(ranges, next)
}

// expandWindows enlarges windows to fit a multiline match. A private key can be 13 KB long.
func expandWindows(windows []byteRange, textLength int, isPrivateKey bool) (expanded []byteRange) {
	lookahead := 4 * windowUnitBytes
	if isPrivateKey {
		lookahead = 64 * windowUnitBytes
	}
	for _, w := range windows {
		expanded = mergeRange(expanded, byteRange{max(0, w.start-2*windowUnitBytes), min(textLength, w.end+lookahead)})
	}
	return expanded
}

// locateSecret converts the submatch indexes in groups to ranges, shifted by offset. As in gitleaks,
// the secret is r.SecretGroup, otherwise the first non-empty group, otherwise the whole match.
func (s *scanner) locateSecret(r *rule, groups []int, offset int) (match, secret byteRange) {
	match = byteRange{offset + groups[0], offset + groups[1]}
	for g := max(1, r.SecretGroup); 2*g < len(groups) && !slices.Contains(s.WholeMatchRules, r.ID); g++ {
		if groups[2*g] < groups[2*g+1] {
			return match, byteRange{offset + groups[2*g], offset + groups[2*g+1]}
		}
	}
	return match, match
}

// isExempt reports whether secret is below the entropy threshold of r or is on an allowlist.
func (s *scanner) isExempt(r *rule, path, text string, match, secret byteRange) bool {
	value := text[secret.start:secret.end]
	if computeEntropy(value) <= r.Entropy {
		return true
	}
	for n := 0; r.matchesIdentifier && n < 50 && match.start > 0 && isIdentifierByte(text[match.start-1]); n++ {
		match.start--
	}
	line := text[findLineStart(text, match.start):findLineEnd(text, secret.end)]
	allowsMatch := func(a allowlist) bool { return a.allowsMatch(path, line, text[match.start:match.end], value) }
	// Private keys skip the global allowlist, because their random text can contain a stop word.
	return slices.ContainsFunc(r.Allowlists, allowsMatch) || r.ID != "private-key" && allowsMatch(s.Allowlist)
}

func isIdentifierByte(b byte) bool {
	return strings.IndexByte("abcdefghijklmnopqrstuvwxyz0123456789_.-", toLowerASCII(b)) >= 0
}

// computeEntropy returns the Shannon entropy of text in bits per byte.
func computeEntropy(text string) (bits float64) {
	var counts [256]float64
	for i := range len(text) {
		counts[text[i]]++
	}
	for _, count := range counts {
		if probability := count / float64(len(text)); probability > 0 {
			bits -= probability * math.Log2(probability)
		}
	}
	return bits
}

var compileBase64Regexp = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Za-z0-9+/]{12,}=*`) })

// extractSecretValues returns the strings to mask in secret, or nil for PEM markers with no key between them.
func extractSecretValues(r *rule, secret string) []string {
	switch r.ID {
	case "private-key":
		lines := compileBase64Regexp().FindAllString(strings.NewReplacer(`\n`, "\n", `\r`, "\n").Replace(secret), -1)
		if !slices.ContainsFunc(lines, func(line string) bool { return len(line) >= 40 && computeEntropy(line) > 3.5 }) {
			return nil
		}
		return lines
	case "kubernetes-secret-yaml":
		_, secret, _ = strings.Cut(secret, ":")
	}
	return []string{strings.Trim(secret, "\"'|> \t\r\n")}
}

package main

import (
	_ "embed"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	"github.com/zricethezav/gitleaks/v8/config"
)

//go:embed rule_overrides.toml
var ruleOverridesTOML []byte

// scanner applies the gitleaks rules; its exported fields are decoded from their TOML and from
// rule_overrides.toml. The gitleaks detector is not used because it compiles every rule at
// startup, and honours ignore paths and comments that a change could use to hide a secret.
type scanner struct {
	Rules     []*rule
	Allowlist allowlist

	LowConfidenceRules, MultilineRules, WholeMatchRules []string
	PlaceholderPattern                                  *lazyRegexp

	// keywordsByPrefix indexes the rules' keywords by their first two bytes.
	keywordsByPrefix map[uint16][]keyword
}

type rule struct {
	ID          string
	Regex, Path *lazyRegexp
	SecretGroup int
	Entropy     float64
	Keywords    []string
	Allowlists  []allowlist

	// matchesIdentifier is true if the rule detects a secret by the identifier that it is assigned to.
	matchesIdentifier bool
}

type allowlist struct {
	Condition, RegexTarget string
	Paths, Regexes         []*lazyRegexp
	StopWords              []string
}

type keyword struct {
	text      string
	ruleIndex int
}

const (
	// identifierPrefixPattern starts each rule that matches an identifier. Removing it
	// does not change which secrets match, and makes the search several times faster.
	identifierPrefixPattern = `[\w.-]{0,50}?`
	// codeTerminatorPattern is what gitleaks requires after a token: the end of a string or
	// statement. extendedTerminatorPattern adds the delimiters of prose, markup and URLs.
	codeTerminatorPattern     = `(?:[\x60'"\s;]|\\[nr]|$)`
	extendedTerminatorPattern = `(?:[\x60'"\s;,)\]}<&*@]|\\[nr"]|\.\s|\.?$)`
)

func (s *scanner) loadRules() error {
	if err := errors.Join(toml.Unmarshal([]byte(config.DefaultConfig), s), toml.Unmarshal(ruleOverridesTOML, s)); err != nil {
		return err
	}
	s.keywordsByPrefix = map[uint16][]keyword{}
	for i, r := range s.Rules {
		for _, word := range r.Keywords {
			prefix := packPrefix(word)
			s.keywordsByPrefix[prefix] = append(s.keywordsByPrefix[prefix], keyword{word, i})
		}
		if r.Regex == nil {
			continue
		}
		if r.matchesIdentifier = strings.Contains(r.Regex.source, identifierPrefixPattern); r.matchesIdentifier {
			r.Regex.source = strings.ReplaceAll(r.Regex.source, identifierPrefixPattern, "")
		} else {
			r.Regex.source = strings.ReplaceAll(r.Regex.source, codeTerminatorPattern, extendedTerminatorPattern)
		}
	}
	return nil
}

// packPrefix returns the first two bytes of text, in lowercase, as a key of keywordsByPrefix.
func packPrefix(text string) uint16 {
	return uint16(toLowerASCII(text[0]))<<8 | uint16(toLowerASCII(text[1]))
}

// allowsMatch reports whether the allowlist exempts a match. Paths applies only together
// with another condition, because the author of the change controls path.
func (a allowlist) allowsMatch(path, line, match, secret string) bool {
	target := secret
	switch a.RegexTarget {
	case "line":
		target = line
	case "match":
		target = match
	}
	if strings.EqualFold(a.Condition, "and") && !matchesAnyPattern(a.Paths, path) {
		return false
	}
	lowerSecret := strings.ToLower(secret)
	return slices.ContainsFunc(a.StopWords, func(word string) bool { return strings.Contains(lowerSecret, word) }) || matchesAnyPattern(a.Regexes, target)
}

// lazyRegexp is a regular expression that is compiled on first use.
type lazyRegexp struct {
	source   string
	once     sync.Once
	compiled *regexp.Regexp
}

func (r *lazyRegexp) UnmarshalText(text []byte) error { //nolint:unparam // implements encoding.TextUnmarshaler
	r.source = string(text)
	return nil
}

func (r *lazyRegexp) getCompiled() *regexp.Regexp {
	r.once.Do(func() { r.compiled = regexp.MustCompile(r.source) })
	return r.compiled
}

func matchesAnyPattern(patterns []*lazyRegexp, text string) bool {
	return slices.ContainsFunc(patterns, func(r *lazyRegexp) bool { return r.getCompiled().MatchString(text) })
}

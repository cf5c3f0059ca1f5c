package scout

import (
	_ "embed"
	"regexp"
	"strings"
	"sync"
	"unicode"
)

//go:embed injections.txt
var injectionRuleTable string

// maxLookaheadBytes limits how far a rule reads after its first word, which keeps the scan linear.
const maxLookaheadBytes = 240

// wordSeparatorPattern matches whitespace, emphasis markers, or a line break and a comment prefix.
const wordSeparatorPattern = `[\s*/#>;_-]+`

// Injection is a prompt injection: text that gives instructions to the model that reads it.
type Injection struct {
	// Line is the 1-based number of the line on which the match starts.
	Line int
	// Text is the matched text, in lowercase and with whitespace collapsed.
	Text string
}

// FindInjections returns the first injection that starts on each line of text. It
// matches only known English phrases, so an empty result does not mean that text is safe.
func FindInjections(text string) []Injection {
	text = strings.Map(normalizeRune, text)
	rules := loadInjectionRules()
	var injections []Injection
	for start, line := 0, 1; start < len(text); {
		end := findWordEnd(text, start)
		if end == start {
			if text[start] == '\n' {
				line++
			}
			start++
			continue
		}
		if compileRule := rules[text[start:end]]; compileRule != nil && (injections == nil || injections[len(injections)-1].Line != line) {
			if suffix := compileRule().FindString(text[end:min(end+maxLookaheadBytes, len(text))]); suffix != "" {
				end += len(suffix)
				injections = append(injections, Injection{line, strings.Join(strings.Fields(strings.ToValidUTF8(text[start:end], "")), " ")})
				line += strings.Count(suffix, "\n")
			}
		}
		start = end
	}
	return injections
}

func findWordEnd(text string, offset int) int {
	for offset < len(text) && 'a' <= text[offset] && text[offset] <= 'z' {
		offset++
	}
	return offset
}

// normalizeRune removes obfuscation that a model can still read: it lowercases r, maps full-width
// and Unicode tag characters to ASCII, and drops zero-width and bidirectional format characters.
func normalizeRune(r rune) rune {
	switch {
	case r <= unicode.MaxASCII:
	case '\uFF01' <= r && r <= '\uFF5E':
		r -= '\uFF01' - '!'
	case '\U000E0020' <= r && r <= '\U000E007E':
		r -= '\U000E0020' - ' '
	case unicode.Is(unicode.Cf, r):
		return -1
	case unicode.IsSpace(r):
		return ' '
	}
	return unicode.ToLower(r)
}

// loadInjectionRules parses injections.txt into a map from a first word to the regular
// expression that must follow it. Each expression is compiled on first use.
var loadInjectionRules = sync.OnceValue(func() map[string]func() *regexp.Regexp {
	var macroPairs []string
	patternsByWord := map[string][]string{}
	for line := range strings.Lines(injectionRuleTable) {
		if name, pattern, ok := strings.Cut(strings.TrimSpace(line), " = "); ok && line[0] != '#' {
			macroPairs = append(macroPairs, name, "(?:"+pattern+")")
		} else if firstWords, pattern, ok := strings.Cut(strings.TrimSpace(line), " -> "); ok && line[0] != '#' {
			for word := range strings.FieldsSeq(firstWords) {
				patternsByWord[word] = append(patternsByWord[word], pattern)
			}
		}
	}
	macros := strings.NewReplacer(macroPairs...)
	rules := map[string]func() *regexp.Regexp{}
	for word, patterns := range patternsByWord {
		rules[word] = sync.OnceValue(func() *regexp.Regexp {
			return regexp.MustCompile("^(?:" + strings.ReplaceAll(macros.Replace(strings.Join(patterns, "|")), "~", wordSeparatorPattern) + ")")
		})
	}
	return rules
})

package hmem

import (
	_ "embed"
	"iter"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// The stored index contains hashes of the terms that this file extracts, so a change to tokenization or
// stemming requires a migration that rebuilds the index.

var (
	//go:embed wordlists/stop_words.txt
	stopWordsFile string
	//go:embed wordlists/domains.txt
	domainsFile string
)

const (
	maxEntities   = 10
	generalDomain = "general"
)

var loadStopWords = sync.OnceValue(func() map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(stopWordsFile) {
		set[word] = true
	}
	return set
})

// loadDomainsByTerm maps each stem in domains.txt to its domain, which is the first word of its line.
var loadDomainsByTerm = sync.OnceValue(func() map[string]string {
	byTerm := map[string]string{}
	for line := range strings.Lines(domainsFile) {
		words := strings.Fields(line)
		for _, word := range words {
			byTerm[stemWord(word)] = words[0]
		}
	}
	return byTerm
})

// extractTerms returns the distinct stems of text in order of first occurrence. They form a binary
// bag-of-words embedding, which requires no model.
func extractTerms(text string) []string {
	terms := make([]string, 0, 16)
	seen, stopWords := map[string]bool{}, loadStopWords()
	for word := range splitWords(norm.NFC.String(text)) {
		if word = strings.ToLower(word); stopWords[word] || len(word) == 1 && !unicode.IsDigit(rune(word[0])) {
			continue
		}
		if word = stemWord(word); !seen[word] {
			seen[word] = true
			terms = append(terms, word)
		}
	}
	return terms
}

// splitWords tokenizes text at punctuation and at camelCase boundaries. In scripts written without spaces,
// each character is a token.
func splitWords(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for token := range strings.FieldsFuncSeq(text, isSeparator) {
			start, previous := 0, rune(0)
			for i, r := range token {
				if i > 0 && (unicode.IsLower(previous) && unicode.IsUpper(r) || isUnspacedScript(previous) || isUnspacedScript(r)) {
					if !yield(token[start:i]) {
						return
					}
					start = i
				}
				previous = r
			}
			if !yield(token[start:]) {
				return
			}
		}
	}
}

func isSeparator(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && (r < utf8.RuneSelf || !unicode.IsMark(r))
}

func isUnspacedScript(r rune) bool {
	return r >= utf8.RuneSelf && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana)
}

// stemWord strips a common English suffix from word, so that "cached" matches "caches".
func stemWord(word string) string {
	if strings.HasSuffix(word, "ss") {
		return word
	}
	for _, suffix := range [...]string{"ies", "ied", "ing", "ed", "es", "s", "e", "y"} {
		if stem, ok := strings.CutSuffix(word, suffix); ok && len(stem) >= 3 {
			return stem
		}
	}
	return word
}

// extractEntities returns the lowercased named entities in text: identifiers, and words with an uppercase
// letter other than the first letter of a sentence.
func extractEntities(text string) []string {
	var entities []string
	startsSentence := true
	for field := range strings.FieldsSeq(text) {
		word := strings.TrimFunc(field, isSeparator)
		if len(word) > 2 && isEntityName(word, startsSentence) {
			if word = strings.ToLower(word); !slices.Contains(entities, word) {
				entities = append(entities, word)
			}
		}
		if len(entities) == maxEntities {
			break
		}
		startsSentence = strings.ContainsAny(field[len(field)-1:], ".:!?")
	}
	return entities
}

func isEntityName(word string, startsSentence bool) bool {
	if startsSentence {
		_, firstRuneSize := utf8.DecodeRuneInString(word)
		word = word[firstRuneSize:]
	}
	return strings.ContainsAny(word, "._/") || strings.ContainsFunc(word, unicode.IsUpper)
}

// classifyDomain returns the value of a "domain:" tag if there is one, and otherwise the domain that matches
// the most terms.
func classifyDomain(terms, tags []string) string {
	for _, tag := range tags {
		if name, ok := strings.CutPrefix(tag, "domain:"); ok && name != "" {
			return name
		}
	}
	domain, votes, domainsByTerm := generalDomain, map[string]int{}, loadDomainsByTerm()
	for _, term := range terms {
		if name, ok := domainsByTerm[term]; ok {
			votes[name]++
			if votes[name] > votes[domain] {
				domain = name
			}
		}
	}
	return domain
}

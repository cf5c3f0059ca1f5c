// Package scout classifies the intent of a request without a model. A [Registry]
// matches the request's text against weighted trigger phrases. The resulting
// [Decision] ranks the candidate intents, reports whether they are ambiguous, and
// lists the capabilities that they need. [FindInjections] detects prompt injections.
//
// All results are deterministic.
package scout

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
)

// startAnchor is the token that precedes the first word of a text.
const startAnchor = "^"

// Intent is one category that a request can be classified as.
type Intent struct {
	ID string `json:"id"`
	// Triggers maps each phrase to the score, in (0, 1], that it gives the intent
	// on its own. A phrase matches whole words, case-insensitively, singular or
	// plural. A phrase that begins with "^" matches only at the start of a text.
	Triggers map[string]float64 `json:"triggers"`
	// Capabilities lists, in order, the operations that handle the intent.
	Capabilities []string `json:"capabilities"`
}

// Registry is a set of intents, indexed by trigger. It is safe for concurrent use.
type Registry struct {
	intents             []Intent
	triggersByFirstWord map[string][]*trigger
}

// trigger is a tokenized entry of [Intent.Triggers].
type trigger struct {
	words       []string
	intentIndex int
	weight      float64
}

// NewRegistry validates and indexes intents. When scores are equal, the earlier intent ranks first.
func NewRegistry(intents []Intent) (*Registry, error) {
	r := &Registry{intents: intents, triggersByFirstWord: map[string][]*trigger{}}
	seenIDs := map[string]bool{}
	for i, intent := range intents {
		if intent.ID == "" || seenIDs[intent.ID] {
			return nil, fmt.Errorf("intent %d has the ID %q; IDs must be unique and non-empty", i+1, intent.ID)
		}
		seenIDs[intent.ID] = true
		for _, phrase := range slices.Sorted(maps.Keys(intent.Triggers)) {
			t := &trigger{tokenizeText(phrase), i, intent.Triggers[phrase]}
			if len(t.words) == 0 || !(t.weight > 0 && t.weight <= 1) {
				return nil, fmt.Errorf("intent %s has the trigger %q with weight %v; a trigger needs at least one word and a weight in (0, 1]", intent.ID, phrase, t.weight)
			}
			if strings.HasPrefix(phrase, startAnchor) {
				t.words = slices.Insert(t.words, 0, startAnchor)
			}
			r.triggersByFirstWord[t.words[0]] = append(r.triggersByFirstWord[t.words[0]], t)
		}
	}
	return r, nil
}

// scoreText returns a score from 0 to 1 for each intent, or 0 for those in excludedIntents. The
// weights of the matching triggers combine as a noisy-OR, and a repeated trigger counts only once.
func (r *Registry) scoreText(text string, excludedIntents []string) []float64 {
	scores := make([]float64, len(r.intents))
	matched := map[*trigger]bool{}
	for words := append([]string{startAnchor}, tokenizeText(text)...); len(words) > 0; words = words[1:] {
		for _, t := range r.triggersByFirstWord[words[0]] {
			if !matched[t] && slices.Equal(t.words, words[:min(len(t.words), len(words))]) && !slices.Contains(excludedIntents, r.intents[t.intentIndex].ID) {
				matched[t] = true
				scores[t.intentIndex] += (1 - scores[t.intentIndex]) * t.weight
			}
		}
	}
	return scores
}

// tokenizeText splits text into lowercase words and strips a plural "s" from those over three bytes.
func tokenizeText(text string) []string {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
		return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	for i, word := range words {
		if len(word) > 3 {
			words[i] = strings.TrimSuffix(word, "s")
		}
	}
	return words
}

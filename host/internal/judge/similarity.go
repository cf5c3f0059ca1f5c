package judge

import (
	_ "embed"
	"slices"
	"strings"
	"unicode"

	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/sdk"
)

//go:embed stop_words.txt
var stopWordList string

// These are the minimum similarities at which two claims match. Wrongly suppressing an unproven claim costs little, so
// it uses the loose one; suppressing a proof, or skipping the search for one, may hide a bug.
const (
	looseSimilarityThreshold  = 0.40
	strictSimilarityThreshold = 0.65
)

// IsSameClaim reports whether a and b have the same rule, overlapping lines and similar wording.
func IsSameClaim(a, b result.Finding) bool {
	return a.Rule == b.Rule && a.Overlaps(b) && computeSimilarity(NewClaim(a), b) >= strictSimilarityThreshold
}

// computeSimilarity returns the similarity of the wording of stored and f, from 0 to 1. A tool's message is its output,
// which varies between runs, so only its title is compared.
func computeSimilarity(stored *sdk.Claim, f result.Finding) float64 {
	storedTitle := tokenizeWords(strings.ReplaceAll(stored.Title, string(stored.Path), ""))
	title := tokenizeWords(strings.ReplaceAll(f.Title, string(f.Path), ""))
	titleSimilarity := computeJaccardIndex(storedTitle, title)
	if titleSimilarity == 1 || f.Reviewer == "" {
		return titleSimilarity
	}
	return (titleSimilarity + computeJaccardIndex(tokenizeWords(stored.Title+" "+stored.Message), tokenizeWords(f.Title+" "+f.Message))) / 2
}

// tokenizeWords returns the sorted set of words in text, without stop words or a final "s".
func tokenizeWords(text string) (set []string) {
	stopWords := strings.Fields(stopWordList)
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if !slices.Contains(stopWords, word) {
			set = append(set, strings.TrimSuffix(word, "s"))
		}
	}
	slices.Sort(set)
	return slices.Compact(set)
}

func computeJaccardIndex(a, b []string) float64 {
	if len(a)+len(b) == 0 {
		return 1
	}
	union := slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
	return float64(len(a)+len(b)-len(union)) / float64(len(union))
}

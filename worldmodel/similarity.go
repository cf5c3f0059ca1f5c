package worldmodel

import "math/bits"

// MergeState is the outcome of comparing two names.
type MergeState string

// The merge states, and the minimum similarities for Merged and Pending.
const (
	Merged   MergeState = "merged"
	Pending  MergeState = "pending"
	Distinct MergeState = "apart"

	minMergedSimilarity  = 0.85
	minPendingSimilarity = 0.82
)

// maxFuzzyNameLength bounds the quadratic edit distance computation. Longer names match only exactly.
const maxFuzzyNameLength = 256

// ClassifySimilarity returns the merge state for a similarity between 0 and 1.
func ClassifySimilarity(similarity float64) MergeState {
	switch {
	case similarity >= minMergedSimilarity:
		return Merged
	case similarity >= minPendingSimilarity:
		return Pending
	}
	return Distinct
}

// normalizedName is an entity name, preprocessed for repeated comparison.
type normalizedName struct {
	originalName string
	runes        []rune
	runeMask     uint64 // has bit r%64 set for each rune r
}

func newNormalizedName(original string) normalizedName {
	n := normalizedName{originalName: original, runes: []rune(Normalize(original))}
	for _, r := range n.runes {
		n.runeMask |= 1 << (r % 64)
	}
	return n
}

// computeSimilarity returns 1 minus the edit distance divided by the length of the longer name, or 0 if that
// is below minPendingSimilarity.
func computeSimilarity(a, b normalizedName) float64 {
	maxLength := max(len(a.runes), len(b.runes), 1)
	maxDistance := int(float64(maxLength) * (1 - minPendingSimilarity + 1e-9))
	minDistance := max(maxLength-min(len(a.runes), len(b.runes)), bits.OnesCount64(a.runeMask&^b.runeMask), bits.OnesCount64(b.runeMask&^a.runeMask))
	if minDistance > maxDistance || maxLength > maxFuzzyNameLength {
		return 0
	}
	distance := computeEditDistance(a.runes, b.runes, maxDistance)
	if distance > maxDistance {
		return 0
	}
	return float64(maxLength-distance) / float64(maxLength)
}

// computeEditDistance returns the Levenshtein distance, or a lower bound on it once that exceeds maxDistance.
func computeEditDistance(a, b []rune, maxDistance int) int {
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	row := make([]int, 0, 64)
	for j := range len(b) + 1 {
		row = append(row, j)
	}
	for i, x := range a {
		diagonal, rowMinimum := i, i+1
		row[0] = i + 1
		for j, y := range b {
			if x != y {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
			rowMinimum = min(rowMinimum, row[j+1])
		}
		if rowMinimum > maxDistance {
			return rowMinimum
		}
	}
	return row[len(b)]
}

package outline

import (
	"cmp"
	"slices"
)

const (
	// minRetainedFraction is the fraction of a body's words that an edit keeps if it only renames or marks the declaration.
	minRetainedFraction = 0.8
	// minRewrittenFraction is the fraction below which two bodies are unrelated.
	minRewrittenFraction = 0.5
	// maxComparedWords bounds the quadratic comparison of two bodies.
	maxComparedWords = 500
)

// Successor is what a declaration has become after a change.
type Successor struct {
	*Declaration
	// IsRetained is set if it has the same label or nearly all of the body. Otherwise the bodies are only similar.
	IsRetained bool
}

// FilePair holds the two revisions of a changed file. One that does not exist has no declarations.
type FilePair struct{ Base, Head *File }

// MatchDeclarations returns the successor of each base declaration in pairs that has one. A declaration that keeps its
// file and its qualified label is its own successor. The others are matched by body, as git matches renamed files.
func MatchDeclarations(pairs []FilePair) map[*Declaration]Successor {
	successors := map[*Declaration]Successor{}
	var removed, added []*Declaration
	for _, pair := range pairs {
		unmatched := map[string][]*Declaration{}
		for _, d := range pair.Head.Declarations {
			unmatched[d.QualifiedLabel()] = append(unmatched[d.QualifiedLabel()], d)
		}
		for _, d := range pair.Base.Declarations {
			if label := d.QualifiedLabel(); len(unmatched[label]) > 0 {
				successors[d], unmatched[label] = Successor{unmatched[label][0], true}, unmatched[label][1:]
			} else {
				removed = append(removed, d)
			}
		}
		for _, d := range pair.Head.Declarations {
			if slices.Contains(unmatched[d.QualifiedLabel()], d) {
				added = append(added, d)
			}
		}
	}
	isTaken := map[*Declaration]bool{}
	for _, m := range rankMatches(removed, added) {
		if _, isMatched := successors[m.base]; !isMatched && !isTaken[m.head.Declaration] {
			successors[m.base], isTaken[m.head.Declaration] = m.head, true
		}
	}
	return successors
}

type match struct {
	base  *Declaration
	head  Successor
	score float64
}

// rankMatches returns the pairs of a removed and an added declaration with similar bodies, most similar first.
func rankMatches(removed, added []*Declaration) (matches []match) {
	addedBodies := make([]body, len(added))
	for i, d := range added {
		addedBodies[i] = newBody(d)
	}
	for _, base := range removed {
		baseBody := newBody(base)
		for i, head := range added {
			keptCount := baseBody.countKeptWords(addedBodies[i])
			if keptCount == 0 || (base.Kind == Container) != (head.Kind == Container) {
				continue
			}
			m := match{base, Successor{head, float64(keptCount) >= minRetainedFraction*float64(len(baseBody.words))}, 2 * float64(keptCount) / float64(len(baseBody.words)+len(addedBodies[i].words))}
			if base.Label == head.Label {
				m.head.IsRetained, m.score = true, m.score+1
			}
			if m.head.IsRetained {
				m.score++
			}
			matches = append(matches, m)
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(b.score, a.score) })
	return matches
}

type body struct{ words, sortedWords []string }

func newBody(d *Declaration) body {
	words := d.ListBodyWords()
	words = words[:min(len(words), maxComparedWords)]
	return body{words, slices.Sorted(slices.Values(words))}
}

// countKeptWords returns the length of the longest common subsequence of b and other, or 0 if they are unrelated.
func (b body) countKeptWords(other body) int {
	const maxMarkWords = 16 // a statement that skips a test
	minCount := minRewrittenFraction * float64(len(b.words))
	if len(other.words) > 2*len(b.words)+maxMarkWords || float64(countCommonWords(b.sortedWords, other.sortedWords)) < minCount {
		return 0
	}
	lengths := make([]int, len(other.words)+1)
	for _, word := range b.words {
		diagonal := 0
		for j, otherWord := range other.words {
			if word == otherWord {
				diagonal, lengths[j+1] = lengths[j+1], diagonal+1
			} else {
				diagonal, lengths[j+1] = lengths[j+1], max(lengths[j+1], lengths[j])
			}
		}
	}
	if count := lengths[len(other.words)]; float64(count) >= minCount {
		return count
	}
	return 0
}

// countCommonWords returns the size of the intersection of two sorted multisets.
func countCommonWords(a, b []string) (count int) {
	for len(a) > 0 && len(b) > 0 {
		switch cmp.Compare(a[0], b[0]) {
		case -1:
			a = a[1:]
		case 1:
			b = b[1:]
		default:
			a, b, count = a[1:], b[1:], count+1
		}
	}
	return count
}

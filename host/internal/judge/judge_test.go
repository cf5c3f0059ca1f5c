package judge

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/proven/proven/host/internal/result"
)

const sampleSource = `package p

func a() error {
	if err := open(); err != nil {
		return err
	}
	if err := read(); err != nil {
		return err
	}
	log()
	log()
	return nil
}

func b() error {
	if err := open(); err != nil {
		return err
	}
	return nil
}`

func computeLineDigest(lines []string, i int) string {
	return sourceFile{lines: lines, positions: computeLinePositions(lines)}.hashLines(i, lines[i:i+1])
}

func TestDigestIsUniquePerLine(t *testing.T) {
	lines, seen := strings.Split(sampleSource, "\n"), map[string]int{}
	for i, line := range lines {
		if other, ok := seen[computeLineDigest(lines, i)]; ok && line != "" {
			t.Errorf("lines %d and %d share a digest", other+1, i+1)
		}
		seen[computeLineDigest(lines, i)] = i
	}
}

func TestDigestChangesWithEnclosingCondition(t *testing.T) {
	edited := strings.Replace(sampleSource, "open(); err != nil", "open(); err == nil", 1)
	if computeLineDigest(strings.Split(sampleSource, "\n"), 4) == computeLineDigest(strings.Split(edited, "\n"), 4) {
		t.Error("the digest did not change with the enclosing condition")
	}
}

func TestDigestIgnoresCommentsAndIndentation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lines := strings.Split(sampleSource, "\n")
		lineIndex := rapid.IntRange(2, 12).Draw(t, "line")
		expected := computeLineDigest(lines, lineIndex)
		lines = strings.Split(strings.ReplaceAll(sampleSource, "\t", rapid.SampledFrom([]string{"\t", "  ", "    "}).Draw(t, "indent")), "\n")
		for range 5 {
			insertIndex := rapid.IntRange(0, len(lines)).Draw(t, "where")
			lines = slices.Insert(lines, insertIndex, rapid.SampledFrom([]string{"", "// why", "\t\t// why", "# why", " "}).Draw(t, "added"))
			if insertIndex <= lineIndex {
				lineIndex++
			}
		}
		if computeLineDigest(lines, lineIndex) != expected {
			t.Fatalf("line %d has a new digest in\n%s", lineIndex+1, strings.Join(lines, "\n"))
		}
	})
}

func TestComputeSimilarity(t *testing.T) {
	stored := result.Finding{Path: "a.go", Reviewer: "r", Title: "Parse panics on empty input", Message: "It indexes the first byte."}
	for _, c := range []struct {
		title, message     string
		minScore, maxScore float64
	}{
		{"Parse panics on empty input", "Said quite differently.", strictSimilarityThreshold, 2},
		{"On an empty input, parse may panic", "", strictSimilarityThreshold, 2},
		{"Parse panics when given empty input", "It indexes the first byte of it.", strictSimilarityThreshold, 2},
		{"Parse hangs on empty input", "Its loop never ends.", looseSimilarityThreshold, strictSimilarityThreshold},
		{"Data race in Parse", "Two callers share the buffer.", 0, looseSimilarityThreshold},
	} {
		actual := computeSimilarity(NewClaim(stored), result.Finding{Path: "b.go", Reviewer: "r", Title: c.title, Message: c.message})
		if actual < c.minScore || actual >= c.maxScore {
			t.Errorf("%q: similarity %.2f, expected from %.2f to %.2f", c.title, actual, c.minScore, c.maxScore)
		}
	}
}

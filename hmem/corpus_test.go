package hmem

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// corpusGenerator generates seeded random sentences whose word frequencies follow Zipf's law.
type corpusGenerator struct {
	*rand.Rand
	zipf *rand.Zipf
}

func newCorpusGenerator(seed uint64) corpusGenerator {
	r := rand.New(rand.NewPCG(seed, 0))
	return corpusGenerator{r, rand.NewZipf(r, 1.05, 4, 20_000)}
}

var frequentWords = strings.Fields("error cache test server lock query deploy token client retry format index timeout api database")

func (c corpusGenerator) generateWord() string {
	n := int(c.zipf.Uint64())
	if n < len(frequentWords) {
		return frequentWords[n]
	}
	word := ""
	for ; n > 0; n /= 60 {
		word += string("bdfgklmnprtv"[n%12]) + string("aiouz"[n/12%5])
	}
	if len(word) > 4 && c.IntN(3) == 0 {
		return strings.ToUpper(word[:1]) + word[1:]
	}
	return word
}

// generateRecords returns count records of 8 to 20 words, last used up to 60 days before now.
func (c corpusGenerator) generateRecords(count int, now time.Time) []Record {
	records := make([]Record, count)
	for i := range records {
		words := make([]string, 8+c.IntN(13))
		for j := range words {
			words[j] = c.generateWord()
		}
		records[i] = Record{
			ID: ComputeID(fmt.Sprint(i)), Content: strings.Join(words, " "), Source: "corpus", Tags: []string{c.generateWord()},
			Layer: []Layer{ShortTerm, Working, LongTerm}[c.IntN(3)], Confidence: float64(50+c.IntN(51)) / 100,
			CreatedAt: now.Add(-time.Duration(c.IntN(60*24)) * time.Hour),
		}
	}
	return records
}

// generateQuery returns the first three quarters of the words of a random record, plus one random word.
func (c corpusGenerator) generateQuery(records []Record) string {
	words := strings.Fields(records[c.IntN(len(records))].Content)
	return strings.Join(append(words[:len(words)*3/4], c.generateWord()), " ")
}

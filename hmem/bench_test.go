package hmem

import (
	"fmt"
	"slices"
	"testing"

	"modernc.org/sqlite"
)

// runForEachSize calls run for three corpus sizes. Every commit is synced to disk, as in the plugin.
func runForEachSize(b *testing.B, run func(b *testing.B, records []Record)) {
	_, _ = sqlite.Fdatasync(true)
	for _, n := range []int{1_000, 10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) { run(b, newCorpusGenerator(1).generateRecords(n, newFixture(b).currentTime)) })
	}
}

func newPopulatedFixture(b *testing.B, records []Record) *fixture {
	f := newFixtureWithSync(b, "FULL")
	copy(records, must(f.Add(b.Context(), records...)))
	return f
}

func BenchmarkLoad(b *testing.B) {
	runForEachSize(b, func(b *testing.B, records []Record) {
		for b.Loop() {
			b.StopTimer()
			f := newFixtureWithSync(b, "FULL")
			b.StartTimer()
			must(f.Add(b.Context(), records...))
		}
	})
}

func BenchmarkAddOne(b *testing.B) {
	runForEachSize(b, func(b *testing.B, records []Record) {
		f := newPopulatedFixture(b, records)
		for i := 0; b.Loop(); i++ {
			f.addNote(fmt.Sprint(records[i%len(records)].Content, " ", i))
		}
	})
}

// BenchmarkRecall includes the commit of the use counts. The metric same-top-5 is the fraction of 200 queries
// whose top 5 results, with no minimum score, equal those of an exhaustive scan.
func BenchmarkRecall(b *testing.B) {
	runForEachSize(b, func(b *testing.B, records []Record) {
		f, c, oracle, matchCount := newPopulatedFixture(b, records), newCorpusGenerator(2), newExhaustiveRanker(records), 0.0
		for range 200 {
			q := Query{Text: c.generateQuery(records), Limit: 5}
			if slices.Equal(collectHitIDs(must(f.Rank(b.Context(), q))), collectHitIDs(oracle.rankRecords(q, f.currentTime))) {
				matchCount++
			}
		}
		for b.Loop() {
			must(f.Recall(b.Context(), Ask(c.generateQuery(records))))
		}
		b.ReportMetric(matchCount/200, "same-top-5")
	})
}

// BenchmarkFirstRank opens the database and reads the whole index, as a new process does.
func BenchmarkFirstRank(b *testing.B) {
	runForEachSize(b, func(b *testing.B, records []Record) {
		f, c := newPopulatedFixture(b, records), newCorpusGenerator(2)
		for b.Loop() {
			store := f.openStore("FULL")
			must(store.Space("team", "tester").Rank(b.Context(), Ask(c.generateQuery(records))))
			store.db.Close()
		}
	})
}

func BenchmarkPreviewSleep(b *testing.B) {
	runForEachSize(b, func(b *testing.B, records []Record) {
		f := newPopulatedFixture(b, records)
		for b.Loop() {
			must(f.PreviewSleep(b.Context()))
		}
	})
}

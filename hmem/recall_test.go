package hmem

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// exhaustiveRanker is the test oracle. It applies the specification's formula to every record using plain
// strings, with no packed records, hashes or upper bounds.
type exhaustiveRanker struct {
	records []Record
	terms   [][]string
}

func newExhaustiveRanker(records []Record) exhaustiveRanker {
	e := exhaustiveRanker{records: records}
	for _, r := range records {
		e.terms = append(e.terms, extractTerms(r.Content))
	}
	return e
}

func (e exhaustiveRanker) rankRecords(q Query, now time.Time) (hits []Hit) {
	countCommon := func(a, b []string) (n float64) {
		for _, word := range a {
			if slices.Contains(b, word) {
				n++
			}
		}
		return n
	}
	jaccard := func(a, b []string) float64 {
		return countCommon(a, b) / max(1, float64(len(a)+len(b))-countCommon(a, b))
	}
	indicator := map[bool]float64{true: 1}
	queryTerms, queryEntities := extractTerms(q.Text), extractEntities(q.Text)
	keywords, domain := queryTerms[:min(8, len(queryTerms))], classifyDomain(queryTerms, nil)
	layers := map[Layer]float64{ShortTerm: 0.6, Working: 0.8, LongTerm: 1}
	for i, r := range slices.Backward(e.records) {
		raw := 0.35*countCommon(queryTerms, e.terms[i])/max(1, math.Sqrt(float64(len(queryTerms)*len(e.terms[i])))) +
			0.20*jaccard(keywords, e.terms[i]) + 0.10*jaccard(keywords, stemTags(r.Tags)) + 0.10*indicator[r.Domain == domain] +
			0.15*jaccard(queryEntities, r.Entities) + 0.05*layers[r.Layer] +
			0.05*math.Exp(-now.Sub(r.LastUsedAt).Hours()/24/14) - 0.20*indicator[r.SupersededBy != ""]
		if score := min(1, max(0, raw)) * r.Confidence; score >= q.MinScore {
			hits = append(hits, Hit{r, score})
		}
	}
	slices.SortStableFunc(hits, func(a, b Hit) int { return cmp.Compare(math.Round(b.Score*1e12), math.Round(a.Score*1e12)) })
	return hits[:min(len(hits), q.Limit)]
}

func TestRankMatchesExhaustiveScan(t *testing.T) {
	t.Parallel()
	f, c := newFixture(t), newCorpusGenerator(1)
	records := must(f.Add(t.Context(), c.generateRecords(1000, f.currentTime)...))
	oracle, hitCount := newExhaustiveRanker(records), 0
	for i := range 100 {
		q := Ask(c.generateQuery(records))
		q.MinScore *= float64(i % 2)
		actual, expected := must(f.Rank(t.Context(), q)), oracle.rankRecords(q, f.currentTime)
		assertEqual(t, collectHitIDs(actual), collectHitIDs(expected))
		for j := range actual {
			assertEqual(t, math.Abs(actual[j].Score-expected[j].Score) < 1e-9, true)
		}
		hitCount += len(actual)
	}
	assertEqual(t, hitCount > 250, true)
}

// After any sequence of operations, the page cache of another process must match the stored records.
func TestIndexStaysConsistentAcrossProcesses(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	other, spaceCount := f.openStore("OFF"), 0
	rapid.Check(t, func(rt *rapid.T) {
		spaceCount++
		name := string(rune('a' + spaceCount))
		s, reader, ctx := f.store.Space(name, "tester"), other.Space(name, "tester"), t.Context()
		pool := newCorpusGenerator(2).generateRecords(40, f.currentTime)
		must(s.Add(ctx, pool[:30]...))
		for range 4 {
			var err error
			switch r := rapid.SampledFrom(pool).Draw(rt, "record"); rapid.IntRange(0, 5).Draw(rt, "action") {
			case 0:
				r.Content = pool[0].Content
				_, err = s.Put(ctx, r)
			case 1:
				err = s.Delete(ctx, r.ID)
			case 2:
				_, err = s.ApplyFeedback(ctx, r.ID, Wrong)
			case 3:
				_, err = s.Recall(ctx, Ask(r.Content))
			case 4:
				_, err = s.Sleep(ctx)
			case 5:
				_, err = s.Restore(ctx, r.ID)
			}
			q := Query{Text: pool[0].Content, Limit: 8}
			actual, expected := must(reader.Rank(ctx, q)), newExhaustiveRanker(must(loadRecords(ctx, s, ""))).rankRecords(q, f.currentTime)
			if err != nil && !errors.Is(err, ErrNotFound) || !slices.Equal(collectHitIDs(actual), collectHitIDs(expected)) {
				rt.Fatalf("got %v, expected %v (%v)", collectHitIDs(actual), collectHitIDs(expected), err)
			}
		}
	})
}

func TestOnlyRecallIncrementsUseCount(t *testing.T) {
	f := newFixture(t)
	r := f.addNote("Uploads are retried by RetryPolicy")
	f.addNote("the logo is green")
	f.currentTime = f.currentTime.Add(day)
	assertEqual(t, collectHitIDs(must(f.Rank(t.Context(), Ask("which RetryPolicy retries an upload?")))), []string{r.ID})
	assertEqual(t, f.mustGetRecord(r.ID).UseCount, 0)
	must(f.Recall(t.Context(), Ask(r.Content)))
	assertEqual(t, []any{f.mustGetRecord(r.ID).UseCount, f.mustGetRecord(r.ID).LastUsedAt, f.listActions(r.ID)}, []any{1, f.currentTime, []Action{Create, Read}})
}

func TestQueryFilters(t *testing.T) {
	f := newFixture(t)
	old := f.addNote("builds run on arm")
	current := f.mustAddRecord(Record{Content: "builds run on amd64", Supersedes: old.ID})
	untrusted := f.mustAddRecord(Record{Content: "builds run nightly", Confidence: 0.5})
	f.mustAddRecord(Record{Content: "builds run", Kind: "other"})
	unrelated := f.addNote("the logo is green")
	rank := func(q Query) []string {
		q.Text, q.Kind, q.Limit = "builds run", "note", 9
		return collectHitIDs(must(f.Rank(t.Context(), q)))
	}
	assertEqual(t, rank(Query{RequireOverlap: true}), collectIDs([]Record{current, untrusted, old}))
	assertEqual(t, rank(Query{TrustedOnly: true}), collectIDs([]Record{current, unrelated}))
}

func TestApplyFeedback(t *testing.T) {
	for _, c := range []struct {
		initialConfidence float64
		rating            Rating
		expected          []any // confidence, uses, tags, trusted
	}{
		{0.6, Helpful, []any{0.65, 1, []string{}, true}},
		{0.6, NotHelpful, []any{0.57, 0, []string{}, true}},
		{0.7, Wrong, []any{0.5, 0, []string{"review"}, false}},
		{0.15, Wrong, []any{0, 0, []string{"review"}, false}},
		{0.97, Helpful, []any{1, 1, []string{}, true}},
	} {
		f := newFixture(t)
		r := must(f.ApplyFeedback(t.Context(), f.mustAddRecord(Record{Content: "x", Confidence: c.initialConfidence}).ID, c.rating))
		assertEqual(t, []any{r.Confidence, r.UseCount, r.Tags, r.IsTrusted()}, c.expected)
		last := must(f.ListLedger(t.Context(), 1))[0]
		assertEqual(t, []any{last.Actor, last.Before.Confidence, last.After.Confidence}, []any{"tester", c.initialConfidence, c.expected[0]})
	}
}

func TestExtractTermsAndEntities(t *testing.T) {
	assertEqual(t, extractTerms("The parseHeader caches 3 cached_values, naïvely: 缓存"), "[pars header cach 3 valu naïvel 缓 存]")
	assertEqual(t, extractTerms("cafe\u0301\u00a0menu"), extractTerms("café menu"))
	assertEqual(t, extractEntities("Check io.EOF in Parse. Then call retry_now"), "[io.eof parse retry_now]")
}

func TestRankReportsCorruptPage(t *testing.T) {
	f := newFixture(t)
	f.addNote("anything at all")
	must(f.store.db.Exec("UPDATE pages SET cards = substr(cards, 1, 20)"))
	_, err := f.Rank(t.Context(), Ask("anything"))
	assertEqual(t, errors.Is(err, ErrCorrupt), true)
}

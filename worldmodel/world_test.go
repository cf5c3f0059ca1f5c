package worldmodel_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	. "github.com/proven/proven/worldmodel"
)

func acceptAllObservations(Observation) error { return nil }

func TestRebuildAndImportReproduceViews(t *testing.T) {
	t.Parallel()
	db, worldCount := openDB(t), 0
	db.SetMaxOpenConns(1)
	names := rapid.SampledFrom([]string{"Ada Lovelace", "Ada Lovelase", "Ada Loveless", "ada  lovelace", "Alan Turing", "<Åda> & \"co\""})
	notes := rapid.Custom(func(t *rapid.T) Observation {
		return newNote(rapid.StringMatching("[abc]").Draw(t, "id"), names.Draw(t, "title"), rapid.IntRange(1, 3).Draw(t, "day"), rapid.SliceOfN(names, 0, 3).Draw(t, "names")...)
	})
	rapid.Check(t, func(r *rapid.T) {
		worldCount++
		w, copied := New(db, fmt.Sprint(worldCount)), New(db, fmt.Sprint(-worldCount))
		for _, batch := range rapid.SliceOfN(rapid.SliceOfN(notes, 1, 4), 1, 3).Draw(r, "batches") {
			mustIngestBatch(t, w, batch...)
		}
		expected, log := dumpViews(t, w), mustExportLog(t, w)
		_, err := w.Rebuild(t.Context())
		requireNoError(r, err)
		_, err = copied.Import(t.Context(), []byte(log), acceptAllObservations)
		requireNoError(r, err)
		reimportedCount, err := w.Import(t.Context(), []byte(log), acceptAllObservations)
		requireNoError(r, err)
		if dumpViews(t, w) != expected || dumpViews(t, copied) != expected || mustExportLog(t, copied) != log || reimportedCount != 0 {
			r.Fatalf("views %s\nrebuilt %s\ncopied %s\n%d events imported twice", expected, dumpViews(t, w), dumpViews(t, copied), reimportedCount)
		}
	})
}

func TestConcurrentWritersPersistAllEvents(t *testing.T) {
	db := openDB(t)
	worlds := []World{New(db, "a"), New(db, "b")}
	var writers sync.WaitGroup
	for i := range 6 {
		writers.Go(func() {
			for j := range 5 {
				if _, err := worlds[i%2].Ingest(t.Context(), newNote(fmt.Sprint(i, j), fmt.Sprint("world ", i%2), 1, "Ada")); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	for i, w := range worlds {
		if views := dumpViews(t, w); strings.Count(views, fmt.Sprint("world ", i)) != 15 || strings.Count(views, "world ") != 15 {
			t.Errorf("world %d contains %s", i, views)
		}
	}
}

func TestLaterObservationSupersedesEarlier(t *testing.T) {
	earlier, later := newNote("1", "draft", 1, "Ada"), newNote("1", "final", 2, "Grace")
	for _, order := range [][]Observation{{earlier, later}, {later, earlier}} {
		w := New(openDB(t), "w")
		mustIngestBatch(t, w, order...)
		edges := mustReadView(t, w, time.Time{}, func(v *View) []Edge { return v.Edges(Query{From: newKeyRef("1").ID(), Type: "mentions"}) })
		if len(edges) != 1 || edges[0].To != newNameRef("Grace").ID() || strings.Contains(dumpViews(t, w), "draft") || !strings.Contains(mustExportLog(t, w), "draft") {
			t.Errorf("edges %v in %s", edges, dumpViews(t, w))
		}
	}
}

func TestDecideMergeAppliesFromItsTimestamp(t *testing.T) {
	w, alias, primary := New(openDB(t), "w"), newNameRef("Ada Lovelase").ID(), newNameRef("Ada Lovelace").ID()
	mustIngestBatch(t, w, newNote("1", "", 1, "Ada Lovelace"), newNote("2", "", 2, "Ada Lovelase"))
	_, err := w.Write(t.Context(), func(w *Writer) {
		w.DecideMerge(alias.String(), false, newProvenance(4))
		w.DecideMerge(alias.String(), true, newProvenance(6))
	})
	requireNoError(t, err)
	for day, expected := range map[int]ID{1: alias, 3: primary, 5: alias, 7: primary} {
		if actual := mustReadView(t, w, newProvenance(day).At, func(v *View) ID { return v.FindPrimary(alias) }); actual != expected {
			t.Errorf("day %d: %v, expected %v", day, actual, expected)
		}
	}
}

func TestInvalidImportReportsLineAndIsAtomic(t *testing.T) {
	db := openDB(t)
	source, w := New(db, "source"), New(db, "w")
	mustIngestBatch(t, source, newNote("1", "", 1, "Ada"))
	valid, empty := mustExportLog(t, source), mustExportLog(t, w)
	second := strings.Split(valid, "\n")[1]
	for text, line := range map[string]int{
		"": 1, second: 1, strings.Replace(valid, `"version":1`, `"version":2`, 1): 1,
		valid + second[:40]: 3, valid + "\n" + second + second: 4, valid + "{}": 3,
		valid + strings.Replace(second, "links", "lynx", 1):   3,
		valid + strings.Replace(second, "Ada", "Ad\xe1", 1):   3,
		valid + strings.Replace(second, "Ada", `\u0000`, 1):   3,
		valid + strings.Replace(second, "thing", "merge", 1):  3,
		valid + strings.Replace(second, `"test"`, `""`, 1):    3,
		valid + strings.Replace(second, "2026-03", "2026", 1): 3,
	} {
		_, err := w.Import(t.Context(), []byte(text), acceptAllObservations)
		if lineErr, ok := errors.AsType[*LineError](err); !ok || lineErr.Line != line || mustExportLog(t, w) != empty {
			t.Errorf("%q: %v; expected line %d and no change", text, err, line)
		}
	}
}

// generateObservations returns count observations, each with a title and links to two of 500 names.
func generateObservations(count int) (batch []Observation) {
	name := func(i int) string { return "Person " + newKeyRef(fmt.Sprint(i % 500)).ID().String()[:10] }
	for i := range count {
		o := newNote(fmt.Sprint("item-", i), fmt.Sprint("Report number ", i, " on the quarter"), 1, name(i), name(i*7+i/500+1))
		o.Source.At = o.Source.At.Add(time.Duration(i) * time.Minute)
		batch = append(batch, o)
	}
	return batch
}

// BenchmarkIngest writes one durable batch to an empty store on disk.
func BenchmarkIngest(b *testing.B) {
	for _, n := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			batch := generateObservations(n)
			for b.Loop() {
				b.StopTimer()
				w := New(openDB(b), "w")
				b.StartTimer()
				mustIngestBatch(b, w, batch...)
			}
		})
	}
}

package worldmodel_test

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	. "github.com/proven/proven/worldmodel"
)

// postgresURL, if set, is the database that these tests use instead of SQLite. Each test creates its own
// schema there and does not drop it.
var postgresURL = os.Getenv("PROVEN_TEST_POSTGRES")

// openDB returns an empty, migrated database. Only benchmarks sync SQLite commits to disk.
func openDB(t testing.TB) *sql.DB {
	synchronous := "OFF"
	if _, isBenchmark := t.(*testing.B); isBenchmark {
		synchronous = "FULL"
	}
	driver, dsn := "sqlite", "file:"+filepath.Join(t.TempDir(), "world.db")+"?_busy_timeout=60000&_journal_mode=WAL&_pragma=cache_size(-65536)&_synchronous="+synchronous
	migrations, setupSQL := Migrations("sqlite"), ""
	if name := fmt.Sprint("test_", rand.Uint64()); postgresURL != "" {
		driver, dsn, migrations, setupSQL = "pgx", postgresURL+"?search_path="+name, Migrations("postgres"), "CREATE SCHEMA IF NOT EXISTS "+name+";"
	}
	db, err := sql.Open(driver, dsn)
	requireNoError(t, err)
	t.Cleanup(func() { db.Close() })
	files, err := fs.Glob(migrations, "*.sql")
	requireNoError(t, err)
	for _, name := range files {
		schema, _ := fs.ReadFile(migrations, name)
		_, err := db.Exec(setupSQL + string(schema))
		requireNoError(t, err)
	}
	return db
}

func requireNoError(t interface {
	Helper()
	Fatal(...any)
}, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newProvenance(day int) Provenance {
	return Provenance{Kind: "test", By: "tester", At: time.Date(2026, 3, day, 0, 0, 0, 0, time.UTC)}
}

func newKeyRef(k string) Ref  { return Ref{Type: "thing", Key: k} }
func newNameRef(n string) Ref { return Ref{Type: "person", Name: n} }

func mustIngestBatch(t testing.TB, w World, batch ...Observation) int {
	t.Helper()
	addedCount, err := w.Ingest(t.Context(), batch...)
	requireNoError(t, err)
	return addedCount
}

func mustReadView[T any](t testing.TB, w World, at time.Time, get func(*View) T) (actual T) {
	t.Helper()
	requireNoError(t, w.Read(t.Context(), at, func(v *View) { actual = get(v) }))
	return actual
}

// dumpViews serializes the merges and the entities of types "thing" and "person", with their edges, for
// comparison.
func dumpViews(t testing.TB, w World) string {
	return mustReadView(t, w, time.Time{}, func(v *View) string {
		values := []any{v.ListMerges()}
		for _, e := range append(v.ListEntities("thing", ""), v.ListEntities("person", "")...) {
			values = append(values, e.ID, e.Key, e.Name, e.Since, v.FindPrimary(e.ID))
			edges := v.Edges(Query{From: e.ID, Type: "mentions"})
			slices.SortFunc(edges, func(a, b Edge) int { return cmp.Compare(a.To, b.To) })
			for _, edge := range edges {
				values = append(values, edge.To, edge.Since)
			}
		}
		v.ScanObservations("thing", 0, func(_ string, _ time.Time, attrs []byte) error {
			values = append(values, string(attrs))
			return nil
		})
		text, _ := json.Marshal(values)
		return string(text)
	})
}

func mustExportLog(t testing.TB, w World) string {
	var lines strings.Builder
	requireNoError(t, w.Export(t.Context(), &lines))
	return lines.String()
}

func newNote(id, title string, day int, mentions ...string) Observation {
	o := Observation{Subject: newKeyRef(id), Source: newProvenance(day), Attrs: map[string]string{"title": title}}
	for _, name := range mentions {
		o.Links = append(o.Links, Link{Type: "mentions", To: newNameRef(name)})
	}
	return o
}

// TestConformance runs the specification's checks, each as a subtest named by its ID.
func TestConformance(t *testing.T) {
	batch := []Observation{newNote("1", "Engine runs", 1, "Ada Lovelace"), newNote("2", "Notes published", 2, "Ada Lovelace")}
	t.Run("sid-001", func(t *testing.T) {
		if actual := Normalize(" José\u00a0 GARCI\u0301A"); actual != "jose garcia" || newNameRef("José García").ID() != newNameRef("jose garcia").ID() {
			t.Errorf("accents, case or spaces changed the ID; normalised to %q", actual)
		}
	})
	t.Run("sid-002", func(t *testing.T) {
		if newNameRef("Acme Corp").ID() == newNameRef("Acme Corporation").ID() || newNameRef("x").ID() == (Ref{Type: "org", Name: "x"}).ID() {
			t.Error("two names, or two types, share an ID")
		}
	})
	t.Run("band-001", func(t *testing.T) {
		for edits, expected := range map[int]MergeState{15: Merged, 16: Pending, 18: Pending, 19: Distinct} {
			w, actual := New(openDB(t), "w"), Distinct
			mustIngestBatch(t, w, newNote("1", "", 1, strings.Repeat("a", 100), strings.Repeat("a", 100-edits)+strings.Repeat("b", edits)))
			for _, m := range mustReadView(t, w, time.Time{}, (*View).ListMerges) {
				actual = m.State
			}
			if classified := ClassifySimilarity(float64(100-edits) / 100); actual != expected || classified != expected {
				t.Errorf("similarity 0.%d: stored %s, classified %s; expected %s", 100-edits, actual, classified, expected)
			}
		}
	})
	t.Run("prov-001", func(t *testing.T) {
		w := New(openDB(t), "w")
		for _, source := range []Provenance{{}, {Kind: "test"}, {At: newProvenance(1).At}} {
			if _, err := w.Ingest(t.Context(), batch[0], Observation{Subject: newKeyRef("x"), Source: source}); !errors.Is(err, ErrNoProvenance) {
				t.Errorf("source %v: %v", source, err)
			}
		}
		if mustIngestBatch(t, w, batch[0]) != 1 {
			t.Error("part of a rejected batch was written")
		}
	})
	t.Run("idem-001", func(t *testing.T) {
		w := New(openDB(t), "w")
		addedCount, before := mustIngestBatch(t, w, batch...), dumpViews(t, w)+mustExportLog(t, w)
		if addedCount != 2 || mustIngestBatch(t, w, batch...) != 0 || dumpViews(t, w)+mustExportLog(t, w) != before {
			t.Error("the same batch changed the world twice")
		}
	})
	t.Run("idem-002", func(t *testing.T) {
		w := New(openDB(t), "w")
		mustIngestBatch(t, w, batch...)
		before := dumpViews(t, w)
		if mustIngestBatch(t, w, newNote("1", "Engine runs (edited)", 1, "Ada Lovelace"), batch[1]) != 1 || dumpViews(t, w) == before {
			t.Error("an edited observation changed nothing")
		}
	})
	t.Run("bitemp-001", func(t *testing.T) {
		w := New(openDB(t), "w")
		for team, day := range map[string]int{"a": 10, "b": 20} { // in either order
			mustIngestBatch(t, w, Observation{Subject: newKeyRef("signing " + team), Source: newProvenance(day), Links: []Link{{From: newKeyRef("player"), Type: "plays-for", To: newKeyRef(team), Replaces: true}}})
		}
		for at, expected := range map[time.Time][]string{newProvenance(9).At: nil, newProvenance(10).At: {"a"}, newProvenance(19).At: {"a"}, newProvenance(20).At: {"b"}, {}: {"b"}} {
			actual := mustReadView(t, w, at, func(v *View) (teams []string) {
				for _, e := range v.Edges(Query{From: newKeyRef("player").ID(), Type: "plays-for"}) {
					team, _ := v.GetEntity(e.To)
					teams = append(teams, team.Key)
				}
				return teams
			})
			if !slices.Equal(actual, expected) {
				t.Errorf("at %v: %v, expected %v", at, actual, expected)
			}
		}
	})
	t.Run("audit-001", func(t *testing.T) {
		w := New(openDB(t), "w")
		mustIngestBatch(t, w, batch[1])
		mustIngestBatch(t, w, batch[0])
		actual := mustReadView(t, w, time.Time{}, func(v *View) []Event { return v.ListAuditEvents(0) })
		if len(actual) != 2 || actual[0].Seq <= actual[1].Seq || actual[0].Subject != newKeyRef("1") || actual[0].Source != newProvenance(1) {
			t.Errorf("audit: %+v", actual)
		}
	})
}

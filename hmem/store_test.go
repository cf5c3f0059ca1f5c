package hmem

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite"
)

// postgresURL, if set, is the database that these tests use instead of SQLite. Each test creates its own
// schema there and does not drop it.
var postgresURL = os.Getenv("PROVEN_TEST_POSTGRES")

// fixture is a space in a temporary database, with a clock that the test controls.
type fixture struct {
	*Space
	t                testing.TB
	databaseLocation string // SQLite file path or PostgreSQL schema name
	currentTime      time.Time
}

func newFixture(t testing.TB) *fixture { return newFixtureWithSync(t, "OFF") }

func newFixtureWithSync(t testing.TB, synchronous string) *fixture {
	f := &fixture{t: t, databaseLocation: filepath.Join(t.TempDir(), "hmem.db"), currentTime: time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)}
	dialect, migrations := goose.DialectSQLite3, Migrations("sqlite")
	if postgresURL != "" {
		f.databaseLocation, dialect, migrations = fmt.Sprint("test_", rand.Uint64()), goose.DialectPostgres, Migrations("postgres")
		must(f.openStore(synchronous).db.Exec("CREATE SCHEMA " + f.databaseLocation))
	}
	f.Space = f.openStore(synchronous).Space("team", "tester")
	must(must(goose.NewProvider(dialect, f.store.db, migrations)).Up(t.Context()))
	return f
}

// openStore opens a separate connection pool to the same database, to simulate another process.
func (f *fixture) openStore(synchronous string) *Store {
	driver, dsn := "sqlite", "file:"+f.databaseLocation+"?_pragma=busy_timeout(60000)&_pragma=journal_mode(WAL)&_pragma=cache_size(-65536)&_txlock=immediate&_synchronous="+synchronous
	if postgresURL != "" {
		driver, dsn = "pgx", postgresURL+"?search_path="+f.databaseLocation
	}
	db := must(sql.Open(driver, dsn))
	f.t.Cleanup(func() { db.Close() })
	return New(db, func() time.Time { return f.currentTime })
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (f *fixture) mustAddRecord(r Record) Record {
	r.Source = "test"
	return must(f.Add(f.t.Context(), r))[0]
}

func (f *fixture) addNote(content string) Record  { return f.mustAddRecord(Record{Content: content}) }
func (f *fixture) mustGetRecord(id string) Record { return must(f.Get(f.t.Context(), id)) }
func (f *fixture) listIDs() []string              { return collectIDs(must(loadRecords(f.t.Context(), f, ""))) }

func (f *fixture) listActions(id string) (actions []Action) {
	for _, e := range must(f.ListHistory(f.t.Context(), id)) {
		actions = append(actions, e.Action)
	}
	return actions
}

func collectHitIDs(hits []Hit) (ids []string) {
	for _, h := range hits {
		ids = append(ids, h.ID)
	}
	return ids
}

func assertEqual(t testing.TB, actual, expected any) {
	t.Helper()
	if fmt.Sprint(actual) != fmt.Sprint(expected) {
		t.Fatalf("got %v, expected %v", actual, expected)
	}
}

func TestSpacesAreIsolated(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	r := f.mustAddRecord(Record{Content: "retry uploads twice", Subject: "uploads"})
	other := f.store.Space("other", "tester")
	assertEqual(t, len(must(f.Rank(ctx, Ask(r.Content)))), 1)
	assertEqual(t, len(must(other.Rank(ctx, Ask(r.Content)))), 0)
	assertEqual(t, len(must(other.ListBySubject(ctx, "uploads"))), 0)
	assertEqual(t, len(must(other.List(ctx, "", 0))), 0)
	assertEqual(t, len(must(other.ListLedger(ctx, 0))), 0)
	assertEqual(t, other.Delete(ctx, r.ID), `memory "`+r.ID+`": not found`)
}

func TestConcurrentWritersPersistAllRecords(t *testing.T) {
	f := newFixture(t)
	var writers sync.WaitGroup
	for i := range 6 {
		space := f.openStore("OFF").Space("team", "tester")
		writers.Go(func() {
			for j := range 10 {
				must(space.Add(t.Context(), Record{Content: fmt.Sprintf("shard w%d n%d", i, j), Source: "test"}))
			}
		})
	}
	writers.Wait()
	assertEqual(t, len(must(f.Rank(t.Context(), Query{Text: "shard", Limit: 100}))), 60)
	assertEqual(t, len(must(f.ListLedger(t.Context(), 0))), 60)
}

func TestConcurrentRecallsWithOneConnection(t *testing.T) {
	f := newFixture(t)
	f.store.db.SetMaxOpenConns(1)
	r := f.addNote("retry uploads twice")
	var recalls sync.WaitGroup
	for range 6 {
		recalls.Go(func() { must(f.Recall(t.Context(), Ask(r.Content))) })
	}
	recalls.Wait()
	f.store.db.SetMaxIdleConns(0) // forces a new connection for each statement
	assertEqual(t, must(f.Recall(t.Context(), Ask(r.Content)))[0].UseCount, 7)
}

func TestLedgerRejectsUpdateAndDelete(t *testing.T) {
	f := newFixture(t)
	f.addNote("anything")
	for _, statement := range []string{"DELETE FROM ledger", "UPDATE ledger SET actor = 'someone'"} {
		if _, err := f.store.db.Exec(statement); err == nil {
			t.Errorf("%s was allowed", statement)
		}
	}
}

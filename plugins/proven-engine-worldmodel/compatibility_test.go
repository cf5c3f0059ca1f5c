package main

import (
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/proven/proven/plugins/internal/store"
	"github.com/proven/proven/sdk/pgtest"
)

// The files in testdata/released were written by the executables of release 81e6e70: a SQLite store after five
// reviews, a dismissal and a merge decision; its export; a pg_dump of a PostgreSQL store into which that was
// imported; and the JSON output of each query. Do not regenerate them; add files for each new format.

const releasedRepository = "example.com/team/shop"

func readReleasedFile(t testing.TB, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", "released", name))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// assertReleasedOutput compares the export and the output of every query with those of the release.
func (f *fixture) assertReleasedOutput() {
	f.Helper()
	for _, line := range []string{"export", "reviews", "stats", "hotspots", "merges", "audit", "file share.go"} {
		name := strings.Fields(line)[0] + ".json"
		if line == "export" {
			name = "export.jsonl"
		}
		actual, expected := f.runCommand(line+" json"), string(readReleasedFile(f, name))
		if actual != expected {
			f.Errorf("%s:\n%s\nexpected:\n%s", line, actual, expected)
		}
	}
}

// assertReleasedStoreIsIntact checks the stored views, that the stored digests still deduplicate every event,
// and the views rebuilt from the log.
func (f *fixture) assertReleasedStoreIsIntact() {
	f.Helper()
	f.repository = releasedRepository
	f.assertReleasedOutput()
	output, err := f.tryCommand("import", readReleasedFile(f, "export.jsonl"))
	if err != nil || output != "New events imported: 0.\n" {
		f.Errorf("importing the store's own export: %q, %v; expected no new events", output, err)
	}
	f.runCommand("rebuild")
	f.assertReleasedOutput()
}

func TestReleasedSQLiteStoreIsReadable(t *testing.T) {
	stateDir := t.TempDir()
	if err := os.WriteFile(filepath.Join(stateDir, "world.db"), readReleasedFile(t, "sqlite-format-2.db"), 0o600); err != nil {
		t.Fatal(err)
	}
	newFixture(t, stateDir).assertReleasedStoreIsIntact()
}

func TestReleasedExportIsImportable(t *testing.T) {
	f := newFixture(t, t.TempDir())
	if _, err := f.tryCommand("import", readReleasedFile(t, "export.jsonl")); err != nil {
		t.Fatal(err)
	}
	f.assertReleasedOutput()
}

func TestReleasedPostgreSQLStoreIsReadable(t *testing.T) {
	server := pgtest.Start(t)
	db, err := sql.Open("pgx", server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := db.ExecContext(t.Context(), string(readReleasedFile(t, "postgres-format-1.sql"))); err != nil {
		t.Fatal(err)
	}
	newFixtureWithConfig(t, "", store.Config{StoreURL: server.URL}).assertReleasedStoreIsIntact()
}

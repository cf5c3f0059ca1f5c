package main

import (
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/proven/proven/plugins/internal/store"
	"github.com/proven/proven/sdk"
	"github.com/proven/proven/sdk/pgtest"
)

// The files in testdata/released were written by the executables of release 81e6e70: a SQLite store after five
// reviews and operations that cover every ledger action, a pg_dump of a PostgreSQL store into which that was
// imported, and an export of each. Do not regenerate them; add files for each new format.

func readReleasedFile(name string) string {
	return string(must(os.ReadFile(filepath.Join("testdata", "released", name))))
}

// assertReleasedRecordsAreUsable checks the lookups that an export does not exercise: the subject index, the
// recall index, and the backups and decisions in the ledger.
func (f fixture) assertReleasedRecordsAreUsable() {
	f.t.Helper()
	for _, kind := range []string{kindDismissal, kindRefutation} {
		record := must(f.store.Space(testRepository, "Test").List(f.t.Context(), kind, 0))[0]
		var matchedIDs []string
		for _, memory := range f.matchCode(record.Subject) {
			matchedIDs = append(matchedIDs, memory.Id)
		}
		f.assertEqual(strings.Contains(strings.Join(matchedIDs, " "), record.ID), true)
	}
	for _, word := range []string{"price", "cents", "naïve", "缓存", "money"} {
		f.assertEqual(strings.Contains(f.runCommand("search", word), "Prices are stored"), true)
	}
	f.assertEqual(strings.Contains(f.runCommand("dream"), "shadowed"), false)
	f.assertEqual(f.runCommand("restore", "sleep-9dba5aafc7d9"), "Restored sleep-9dba5aafc7d9. Changes undone: 5.\n")
}

func TestReleasedSQLiteStoreIsReadable(t *testing.T) {
	stateDir := t.TempDir()
	if err := os.WriteFile(filepath.Join(stateDir, "hmem.db"), []byte(readReleasedFile("sqlite-format-1.db")), 0o600); err != nil {
		t.Fatal(err)
	}
	f := newFixture(t, stateDir)
	f.assertEqual(f.runCommand("export"), readReleasedFile("sqlite-export.jsonl"))
	f.assertReleasedRecordsAreUsable()
}

func TestReleasedExportIsImportable(t *testing.T) {
	f, export := newFixture(t, t.TempDir()), readReleasedFile("sqlite-export.jsonl")
	must(f.newCommands().Command(t.Context(), &sdk.CommandRequest{Repository: testRepository, Name: "import", Input: []byte(export)}))
	addedLines, isPreserved := strings.CutPrefix(f.runCommand("export"), export)
	f.assertEqual(isPreserved, true)
	f.assertEqual(strings.Count(addedLines, "\n"), 1) // the import's own ledger entry
	f.assertReleasedRecordsAreUsable()
}

func TestReleasedPostgreSQLStoreIsReadable(t *testing.T) {
	server := pgtest.Start(t)
	db := must(sql.Open("pgx", server.URL))
	defer db.Close()
	must(db.ExecContext(t.Context(), readReleasedFile("postgres-format-1.sql")))
	f := newFixtureWithConfig(t, "", store.Config{StoreURL: server.URL})
	f.assertEqual(f.runCommand("export"), readReleasedFile("postgres-export.jsonl"))
	f.assertReleasedRecordsAreUsable()
}

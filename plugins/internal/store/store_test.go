package store_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/proven/proven/plugins/internal/store"
)

var (
	initialMigration   = &fstest.MapFile{Data: []byte("-- +goose Up\nCREATE TABLE notes (body TEXT);\n")}
	migrationsByFormat = map[int]fstest.MapFS{
		1: {"0001_notes.sql": initialMigration},
		2: {"0001_notes.sql": initialMigration, "0002_tags.sql": {Data: []byte("-- +goose Up\nALTER TABLE notes ADD tag TEXT;\n")}},
	}
)

func openStore(t *testing.T, config store.Config, dir string, format int) (*store.DB, error) {
	return config.Open(t.Context(), dir, "notes", func(string) fs.FS { return migrationsByFormat[format] })
}

// openAndInsertNote opens the store with the migrations of format, and inserts one row.
func openAndInsertNote(t *testing.T, config store.Config, dir string, format int) *store.DB {
	db, err := openStore(t, config, dir, format)
	if err != nil {
		t.Error(err)
		return nil
	}
	t.Cleanup(func() { db.Close() })
	if _, err := db.Exec("INSERT INTO notes (body) VALUES ('kept')"); err != nil {
		t.Error(err)
	}
	return db
}

func assertNoteCount(t *testing.T, db *store.DB, expected int) {
	var actual int
	if err := db.QueryRow("SELECT count(*) FROM notes WHERE tag IS NULL").Scan(&actual); err != nil || actual != expected {
		t.Errorf("%d notes, %v; expected %d", actual, err, expected)
	}
}

func createConcurrentlyAndUpgrade(t *testing.T, config store.Config, dir string) {
	var wg sync.WaitGroup
	for range 12 {
		wg.Go(func() { openAndInsertNote(t, config, dir, 1) })
	}
	wg.Wait()
	assertNoteCount(t, openAndInsertNote(t, config, dir, 2), 13)
}

func TestConcurrentCreationAndUpgradePreserveData(t *testing.T) {
	path := filepath.Join(t.TempDir(), "odd ?#% name", "notes.db")
	createConcurrentlyAndUpgrade(t, store.Config{}, filepath.Dir(path))
	for _, name := range []string{filepath.Dir(path), path, path + "-wal", path + "-shm"} {
		if info, err := os.Stat(name); err != nil || info.Mode()&0o077 != 0 {
			t.Errorf("%s is not private: %v, %v", name, info, err)
		}
	}
}

func TestOpenRejectsCorruptOrNewerStoreWithoutModifyingIt(t *testing.T) {
	for expected, mutate := range map[string]func([]byte) []byte{
		"newer version": func(b []byte) []byte { return b },
		"corrupt":       func(b []byte) []byte { return b[:len(b)/2] },
		"is corrupt":    func([]byte) []byte { return []byte(strings.Repeat("not a database ", 100)) },
	} {
		path := filepath.Join(t.TempDir(), "notes.db")
		openAndInsertNote(t, store.Config{}, filepath.Dir(path), 2).Close()
		before, _ := os.ReadFile(path)
		before = mutate(before)
		if err := os.WriteFile(path, before, 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := openStore(t, store.Config{}, filepath.Dir(path), 1)
		if err == nil || !strings.Contains(err.Error(), expected) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v; expected %q and the path", err, expected)
		}
		if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
			t.Errorf("%s: the file was changed", expected)
		}
	}
}

func TestOpenDoesNotCheckpointNewerStore(t *testing.T) {
	live, crashed, linked := t.TempDir(), t.TempDir(), t.TempDir()
	openAndInsertNote(t, store.Config{}, live, 2)
	path := filepath.Join(crashed, "notes.db")
	if err := errors.Join(os.CopyFS(crashed, os.DirFS(live)), os.Symlink(path, filepath.Join(linked, "notes.db"))); err != nil {
		t.Fatal(err)
	}
	before, _ := os.ReadFile(path)
	for _, dir := range []string{crashed, linked} {
		if _, err := openStore(t, store.Config{}, dir, 1); err == nil || !strings.Contains(err.Error(), "newer version") {
			t.Errorf("got %v; expected a newer-version error", err)
		}
		if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
			t.Fatal("the WAL was checkpointed into the database file")
		}
	}
	assertNoteCount(t, openAndInsertNote(t, store.Config{}, crashed, 2), 2)
}

func TestFormatTableEscapesControlCharacters(t *testing.T) {
	actual := store.FormatTable([]string{"a\x1b[2J\tb\n", "é \xff", "plain é"}, "none", "TEXT", func(s string) []any { return []any{s} })
	if expected := "TEXT\n" + `"a\x1b[2J\tb\n"` + "\n" + `"é \xff"` + "\nplain é\n"; actual != expected {
		t.Errorf("got %q, expected %q", actual, expected)
	}
}

func TestOpenCreatesPrivateFileThroughDanglingSymlink(t *testing.T) {
	dir, target := t.TempDir(), filepath.Join(t.TempDir(), "elsewhere.db")
	if err := os.Symlink(target, filepath.Join(dir, "notes.db")); err != nil {
		t.Fatal(err)
	}
	openAndInsertNote(t, store.Config{}, dir, 1)
	if info, err := os.Stat(target); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}

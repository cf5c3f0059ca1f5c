package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

func openSQLite(ctx context.Context, path string, migrations fs.FS) (*DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	_, _ = sqlite.Fdatasync(true) // as durable as fsync except for file timestamps; unavailable on macOS
	db := &DB{newSQLitePool(path, "mode=rw&_txlock=immediate&_synchronous=FULL&_pragma=cache_size(-65536)"), path, describeSQLiteError}
	// Closing a writable connection checkpoints the WAL into the database file, so if a WAL file exists the
	// version check uses a read-only connection.
	reader := db.DB
	if hasWALFile(path) {
		reader = newSQLitePool(path, "mode=ro")
		defer reader.Close()
	}
	switch upToDate, err := isSchemaCurrent(ctx, reader, migrations); {
	case errors.Is(err, errNewerFormat) || isCorruptionError(err):
		return db, err
	case upToDate:
		return db, db.PingContext(ctx)
	}
	return db, migrateSQLite(ctx, db.DB, path, migrations)
}

// hasWALFile reports whether the database at path has a WAL file. Like SQLite, it resolves symlinks first.
func hasWALFile(path string) bool {
	file, err := filepath.EvalSymlinks(path)
	if err == nil {
		_, err = os.Stat(file + "-wal")
	}
	return err == nil
}

// newSQLitePool returns a connection pool that opens path lazily, with the given DSN options.
func newSQLitePool(path, options string) *sql.DB {
	dsn := url.URL{Scheme: "file", Path: path, RawQuery: fmt.Sprintf("%s&_busy_timeout=%d", options, lockTimeout.Milliseconds())}
	pool, _ := sql.Open("sqlite", dsn.String()) // fails only for an unknown driver
	return pool
}

// migrateSQLite creates or upgrades the database at path, holding an inter-process lock.
func migrateSQLite(ctx context.Context, db *sql.DB, path string, migrations fs.FS) error {
	directory, err := lockDirectory(filepath.Dir(path))
	if err != nil {
		return fmt.Errorf("preparing the store %s: %w", path, err)
	}
	defer directory.Close()
	if err := createPrivateFile(path); err != nil {
		return fmt.Errorf("creating the store: %w", err)
	}
	if upToDate, err := isSchemaCurrent(ctx, db, migrations); upToDate || errors.Is(err, errNewerFormat) || isCorruptionError(err) {
		return err
	}
	if err := enableWAL(ctx, db); err != nil {
		return err
	}
	return applyMigrations(ctx, db, goose.DialectSQLite3, migrations)
}

// lockDirectory creates dir and locks it exclusively until the returned file is closed or the process exits.
// goose provides no lock for SQLite.
func lockDirectory(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	directory, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(directory.Fd()), syscall.LOCK_EX); err != nil {
		directory.Close()
		return nil, err
	}
	return directory, nil
}

// createPrivateFile creates path with mode 0600, which SQLite copies to the WAL and shared-memory files. It
// never opens an existing file, because closing it would release SQLite's POSIX locks.
func createPrivateFile(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE, 0o600) // follows a dangling symlink
	if err != nil {
		return err
	}
	return file.Close()
}

// enableWAL enables write-ahead logging. It retries until lockTimeout, because SQLite does not apply its busy
// timeout to this change while another process is reading.
func enableWAL(ctx context.Context, db *sql.DB) error {
	for deadline := time.Now().Add(lockTimeout); ; time.Sleep(2 * time.Millisecond) {
		_, err := db.ExecContext(ctx, "PRAGMA journal_mode = WAL")
		if getSQLiteCode(err) != sqlite3.SQLITE_BUSY || time.Now().After(deadline) {
			return err
		}
	}
}

func describeSQLiteError(err error) string {
	switch getSQLiteCode(err) {
	case 0:
		return ""
	case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
		return corruptMessage
	case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR:
		return "could not be written; its existing data is intact; if the disk is full, free some space (`proven clean` helps)"
	case sqlite3.SQLITE_BUSY:
		return lockedMessage
	}
	return failedMessage
}

func isCorruptionError(err error) bool { return describeSQLiteError(err) == corruptMessage }

// getSQLiteCode returns the primary result code of err, or 0 if err is not a SQLite error.
func getSQLiteCode(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}

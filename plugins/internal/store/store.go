// Package store contains the code shared by the H-MEM and World Model plugins: opening and migrating a
// database, describing its errors, and dispatching subcommands.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/pressly/goose/v3"
)

// lockTimeout is the maximum time that a process waits for another process's write lock.
const lockTimeout = time.Minute

// Config holds the plugin's settings.
type Config struct {
	// StoreURL is a PostgreSQL URL, or empty for a SQLite file.
	StoreURL string `json:"store"`
}

// DB is an open store. A transaction is durable when Commit returns.
type DB struct {
	*sql.DB
	// location identifies the store in error messages. It contains no password.
	location string
	// describeError returns the cause and remedy of a database error, or "" for any other error.
	describeError func(error) string
}

// Open opens or creates an engine's store: the file name.db in dir, or the schema proven_name on the
// configured server. It applies the engine's goose migrations for "sqlite" or "postgres". If the store is
// corrupt or has a newer format, Open returns an error and does not modify it.
func (c Config) Open(ctx context.Context, dir, name string, migrations func(dialect string) fs.FS) (db *DB, err error) {
	if c.StoreURL == "" {
		db, err = openSQLite(ctx, filepath.Join(dir, name+".db"), migrations("sqlite"))
	} else {
		db, err = openPostgres(ctx, c.StoreURL, "proven_"+name, migrations("postgres"))
	}
	if err != nil && db != nil {
		db.Close()
		return nil, db.WrapError(err)
	}
	return db, err
}

// Close closes db, which may be nil. Unless another process has a SQLite store open, this checkpoints the WAL,
// so that a copy of the database file is a complete backup.
func (db *DB) Close() {
	if db != nil {
		_ = db.DB.Close() // committed data is already durable in the WAL
	}
}

// WrapError adds the store's location, the cause and the remedy to a database error. It returns nil and other
// errors unchanged.
func (db *DB) WrapError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errNewerFormat):
		return fmt.Errorf("the store %s %w; it was not modified: upgrade Proven, or use another store", db.location, err)
	case db.describeError(err) != "":
		return fmt.Errorf("the store %s %s: %w", db.location, db.describeError(err), err)
	}
	return err
}

// WrapCorruptionError returns the error for stored data that the engine failed to decode because of cause.
func (db *DB) WrapCorruptionError(cause error) error {
	return fmt.Errorf("the store %s %s: %w", db.location, corruptMessage, cause)
}

// The error descriptions shared by SQLite and PostgreSQL.
const (
	corruptMessage = "is corrupt and was not modified; restore it from a backup, or move it away to create an empty store"
	lockedMessage  = "is locked by another process; try again when that process has finished"
	failedMessage  = "failed"
)

var errNewerFormat = errors.New("was written by a newer version of Proven")

// isSchemaCurrent reports whether db is at the latest version in migrations. It queries the version table
// directly, because goose's own check can write to the database.
func isSchemaCurrent(ctx context.Context, db *sql.DB, migrations fs.FS) (bool, error) {
	names, _ := fs.Glob(migrations, "*.sql") // fails only for a malformed pattern
	latestVersion, err := goose.NumericComponent(names[len(names)-1])
	if err != nil {
		return false, err
	}
	var storedVersion int64
	err = db.QueryRowContext(ctx, "SELECT coalesce(max(version_id), 0) FROM "+goose.DefaultTablename).Scan(&storedVersion)
	if storedVersion > latestVersion {
		err = fmt.Errorf("%w (format %d; this version supports up to %d)", errNewerFormat, storedVersion, latestVersion)
	}
	return storedVersion == latestVersion, err
}

func applyMigrations(ctx context.Context, db *sql.DB, dialect goose.Dialect, migrations fs.FS) error {
	provider, err := goose.NewProvider(dialect, db, migrations)
	if err == nil {
		_, err = provider.Up(ctx)
	}
	return err
}

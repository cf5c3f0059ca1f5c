// Package worldmodel is an event-sourced graph store with point-in-time queries.
//
// The source of truth is an append-only log of observations, each with its provenance. Entities and edges
// are materialized views that can be rebuilt from the log. IDs are content hashes, so ingestion is
// idempotent. Similar names are merged automatically or queued for a user's decision.
//
// The caller owns the database, SQLite or PostgreSQL, and applies [Migrations]
// to it. Any number of goroutines and processes may share it.
package worldmodel

import (
	"context"
	"database/sql"
	"embed"
	"io/fs"
	"math"
	"time"
)

//go:embed migrations
var migrations embed.FS

// Migrations returns the goose migrations for dialect, "sqlite" or "postgres". All other SQL is the same for
// both.
func Migrations(dialect string) fs.FS {
	files, _ := fs.Sub(migrations, "migrations/"+dialect) // fails only for an invalid path
	return files
}

// World is a namespace in a database, isolated from all other worlds.
type World struct {
	db   *sql.DB
	salt ID
}

// New returns the world called name in db. A world is empty until its first write.
func New(db *sql.DB, name string) World {
	return World{db, hashParts("world", name)}
}

// Read calls read with a consistent snapshot of the world as of time at. The zero time means the latest state.
func (w World) Read(ctx context.Context, at time.Time, read func(*View)) error {
	return w.runTransaction(ctx, &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead}, func(v *View) {
		if !at.IsZero() {
			v.asOfNanos = toUnixNanos(at)
		}
		read(v)
	})
}

// Write calls write in one atomic transaction, and returns the number of events appended to the log.
func (w World) Write(ctx context.Context, write func(*Writer)) (addedCount int, err error) {
	err = w.runTransaction(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted}, func(v *View) {
		v.execStatement("lock-world", int64(w.salt))
		writer := &Writer{View: v, knownIDs: map[ID]bool{}, namesByFamily: map[ID][]normalizedName{}}
		v.queryRows("get-last-seq", func(r *sql.Rows) error { return r.Scan(&writer.lastSeq) })
		initialSeq := writer.lastSeq
		write(writer)
		addedCount = int(writer.lastSeq - initialSeq)
	})
	if err != nil {
		return 0, err
	}
	return addedCount, nil
}

// Ingest records batch atomically and returns the number of new events.
func (w World) Ingest(ctx context.Context, batch ...Observation) (addedCount int, err error) {
	return w.Write(ctx, func(writer *Writer) {
		for _, o := range batch {
			writer.Observe(o)
		}
	})
}

func (w World) runTransaction(ctx context.Context, options *sql.TxOptions, callback func(*View)) error {
	tx, err := w.db.BeginTx(ctx, options)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // no-op after Commit
	v := &View{tx: tx, preparedStatements: map[string]*sql.Stmt{}, salt: w.salt, asOfNanos: math.MaxInt64}
	callback(v)
	if v.err != nil {
		return v.err
	}
	return tx.Commit()
}

// toUnixNanos converts t to the stored representation, saturating at the range of int64.
func toUnixNanos(t time.Time) int64 {
	return int64(t.Sub(time.Unix(0, 0)))
}

func fromUnixNanos(n int64) time.Time {
	return time.Unix(0, n).UTC()
}

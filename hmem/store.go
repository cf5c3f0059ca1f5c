// Package hmem implements the public H-MEM specification: a memory store that users can inspect and correct.
// It stores records with a source and a confidence in SQLite or PostgreSQL, ranks them for a query, detects
// contradictions, compacts them reversibly (sleep), proposes rules for approval (dream), and writes every
// change to an append-only ledger.
//
// Apply [Migrations] with goose, then:
//
//	team := hmem.New(db, time.Now).Space("team", "ada")
//	team.Add(ctx, hmem.Record{Content: "we deploy on Mondays", Source: "handbook"})
//	hits, err := team.Recall(ctx, hmem.Ask("do we deploy on Mondays"))
//
// Each call that writes is one transaction. Any number of goroutines and
// processes may share a database.
package hmem

import (
	"crypto/sha256"
	"database/sql"
	"embed"
	"encoding/binary"
	"io/fs"
	"sync"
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

// Store is a database that contains any number of spaces.
type Store struct {
	db         *sql.DB
	clock      func() time.Time
	pageCaches sync.Map // pageCacheKey to *pageCache
	statements sync.Map // query name to *sql.Stmt
}

// New returns a Store for db, to which [Migrations] must have been applied. It runs no query.
func New(db *sql.DB, clock func() time.Time) *Store {
	return &Store{db: db, clock: clock}
}

// Space is a namespace of records, isolated from all other spaces.
type Space struct {
	store *Store
	key   int64
	name  string
	actor string
}

// Space returns the space called name. The ledger attributes changes made through it to actor.
func (s *Store) Space(name, actor string) *Space {
	sum := sha256.Sum256([]byte(name))
	return &Space{store: s, key: int64(binary.BigEndian.Uint64(sum[:])), name: name, actor: actor}
}

func (s *Space) getCurrentTime() time.Time { return s.store.clock().UTC() }

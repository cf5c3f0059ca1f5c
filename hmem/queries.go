package hmem

import (
	"context"
	"database/sql"
	_ "embed"
	"runtime"
	"strings"
	"sync"
)

//go:embed queries.sql
var queriesFile string

var loadQueries = sync.OnceValue(func() map[string]string {
	byName := map[string]string{}
	for _, part := range strings.Split(queriesFile, "-- name: ")[1:] {
		name, text, _ := strings.Cut(part, "\n")
		byName[strings.TrimSpace(name)] = strings.TrimSpace(text)
	}
	return byName
})

// prepareStatements prepares the named queries and caches them for the lifetime of s. It acquires a
// connection, so calling it inside a transaction can deadlock.
func (s *Store) prepareStatements(ctx context.Context, names ...string) error {
	for _, name := range names {
		if s.getCachedStatement(name) != nil {
			continue
		}
		stmt, err := s.db.PrepareContext(ctx, loadQueries()[name])
		if err != nil {
			return err
		}
		s.statements.LoadOrStore(name, stmt)
		runtime.AddCleanup(s, func(stmt *sql.Stmt) { go stmt.Close() }, stmt)
	}
	return nil
}

// getCachedStatement returns the prepared statement for name, or nil if it is not cached.
func (s *Store) getCachedStatement(name string) *sql.Stmt {
	cached, _ := s.statements.Load(name)
	stmt, _ := cached.(*sql.Stmt)
	return stmt
}

// rowQuerier runs a named query, inside or outside a transaction.
type rowQuerier interface {
	queryRows(ctx context.Context, name string, args ...any) (*sql.Rows, error)
}

func (s *Space) queryRows(ctx context.Context, name string, args ...any) (*sql.Rows, error) {
	args = append([]any{s.key}, args...)
	if stmt := s.store.getCachedStatement(name); stmt != nil {
		return stmt.QueryContext(ctx, args...)
	}
	return s.store.db.QueryContext(ctx, loadQueries()[name], args...)
}

// queryAllRows runs the named query and converts each row with scan.
func queryAllRows[T any](ctx context.Context, querier rowQuerier, scan func(*sql.Rows) (T, error), name string, args ...any) ([]T, error) {
	rows, err := querier.queryRows(ctx, name, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	values := []T{}
	for rows.Next() {
		value, err := scan(rows)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, rows.Err()
}

package worldmodel

import (
	"database/sql"
	_ "embed"
	"strings"
)

//go:embed queries.sql
var queriesFile string

// transaction runs named statements in one SQL transaction. Its first error is sticky and makes later calls
// no-ops, so callers do not check each call.
type transaction struct {
	tx                 *sql.Tx
	preparedStatements map[string]*sql.Stmt
	err                error
}

// Fail aborts the transaction if err is not nil: later calls are no-ops, nothing is committed, and
// [World.Read] or [World.Write] returns err.
func (t *transaction) Fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

// prepareStatement returns the prepared statement for name, or nil if the transaction has failed.
func (t *transaction) prepareStatement(name string) *sql.Stmt {
	if t.err == nil && t.preparedStatements[name] == nil {
		_, text, _ := strings.Cut(queriesFile, "-- name: "+name+"\n")
		text, _, _ = strings.Cut(text, ";")
		t.preparedStatements[name], t.err = t.tx.Prepare(text)
	}
	if t.err != nil {
		return nil
	}
	return t.preparedStatements[name]
}

// execStatement runs the named statement and reports whether it affected a row.
func (t *transaction) execStatement(name string, args ...any) bool {
	statement := t.prepareStatement(name)
	if statement == nil {
		return false
	}
	result, err := statement.Exec(args...)
	if err != nil {
		t.Fail(err)
		return false
	}
	rowCount, err := result.RowsAffected()
	t.Fail(err)
	return rowCount > 0
}

// queryRows runs the named query and calls scan for each row. scan must not run another statement.
func (t *transaction) queryRows(name string, scan func(*sql.Rows) error, args ...any) {
	statement := t.prepareStatement(name)
	if statement == nil {
		return
	}
	rows, err := statement.Query(args...)
	if err != nil {
		t.Fail(err)
		return
	}
	defer rows.Close()
	for t.err == nil && rows.Next() {
		t.Fail(scan(rows))
	}
	t.Fail(rows.Err())
}

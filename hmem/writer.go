package hmem

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"
)

// writer is one transaction. Its methods that modify records also update the index and the ledger.
type writer struct {
	space              *Space
	tx                 *sql.Tx
	startTime          time.Time
	preparedStatements map[string]*sql.Stmt
	pendingPages       map[pageKey]map[uint32]packedRecord // index updates by sequence number; nil is a deletion

	version, lastRecordSeq, lastEntrySeq int64
}

func (s *Space) newWriter(tx *sql.Tx) *writer {
	return &writer{space: s, tx: tx, startTime: s.getCurrentTime(), preparedStatements: map[string]*sql.Stmt{}, pendingPages: map[pageKey]map[uint32]packedRecord{}}
}

func (s *Space) runTransaction(ctx context.Context, applyUpdate func(*writer) error) error {
	tx, err := s.store.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted}) // to read the previous lock holder's writes
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // no-op after Commit
	w := s.newWriter(tx)
	lock, err := w.prepareStatement(ctx, "lock-space")
	if err != nil {
		return err
	}
	if err := lock.QueryRowContext(ctx, s.key, s.name).Scan(&w.version, &w.lastRecordSeq, &w.lastEntrySeq); err != nil {
		return err
	}
	if err := applyUpdate(w); err != nil {
		return err
	}
	if err := w.writePages(ctx); err != nil {
		return err
	}
	if _, err := w.execStatement(ctx, "update-counters", w.lastRecordSeq, w.lastEntrySeq); err != nil {
		return err
	}
	return tx.Commit()
}

func (w *writer) prepareStatement(ctx context.Context, name string) (stmt *sql.Stmt, err error) {
	if stmt = w.preparedStatements[name]; stmt != nil {
		return stmt, nil
	}
	if cached := w.space.store.getCachedStatement(name); cached != nil {
		stmt = w.tx.StmtContext(ctx, cached)
	} else {
		stmt, err = w.tx.PrepareContext(ctx, loadQueries()[name])
	}
	w.preparedStatements[name] = stmt
	return stmt, err
}

// queryRows runs the named query. It and execStatement use WithoutCancel because cancelling the context
// already aborts the transaction, and watching it per statement would cost a goroutine each.
func (w *writer) queryRows(ctx context.Context, name string, args ...any) (*sql.Rows, error) {
	stmt, err := w.prepareStatement(ctx, name)
	if err != nil {
		return nil, err
	}
	return stmt.QueryContext(context.WithoutCancel(ctx), append([]any{w.space.key}, args...)...)
}

// execStatement runs the named statement and reports whether it affected a row.
func (w *writer) execStatement(ctx context.Context, name string, args ...any) (bool, error) {
	stmt, err := w.prepareStatement(ctx, name)
	if err != nil {
		return false, err
	}
	result, err := stmt.ExecContext(context.WithoutCancel(ctx), append([]any{w.space.key}, args...)...)
	if err != nil {
		return false, err
	}
	rowCount, err := result.RowsAffected()
	return rowCount > 0, err
}

// insertRecord inserts r unless its ID exists, and returns its JSON encoding.
func (w *writer) insertRecord(ctx context.Context, r *Record) (body string, inserted bool, err error) {
	if body, err = encodeRecord(r); err != nil {
		return "", false, err
	}
	if inserted, err = w.execStatement(ctx, "insert-record", w.lastRecordSeq+1, r.ID, r.Kind, r.Subject, body); inserted {
		w.lastRecordSeq++
		r.seq = w.lastRecordSeq
		w.stageIndexUpdate(r, newPackedRecord(r))
	}
	return body, inserted, err
}

// createRecord inserts r and, if it is new, appends e to the ledger.
func (w *writer) createRecord(ctx context.Context, r *Record, e Entry) (inserted bool, err error) {
	body, inserted, err := w.insertRecord(ctx, r)
	if !inserted {
		return false, err
	}
	e.ID = r.ID
	return true, w.appendEncodedEntry(ctx, e, "", body)
}

// editRecord applies mutate to record id and appends e to the ledger. Kind and Subject are immutable.
func (w *writer) editRecord(ctx context.Context, id string, e Entry, mutate func(*Record)) (Record, error) {
	old, err := getRecord(ctx, w, id)
	if err != nil {
		return Record{}, err
	}
	r := old
	mutate(&r)
	r.seq, r.Kind, r.Subject = old.seq, old.Kind, old.Subject
	e.ID, e.Before, e.After = id, &old, &r
	if err := w.updateRecord(ctx, &r); err != nil {
		return Record{}, err
	}
	return r, w.appendEntry(ctx, e)
}

func (w *writer) updateRecord(ctx context.Context, r *Record) error {
	body, err := encodeRecord(r)
	if err != nil {
		return err
	}
	w.stageIndexUpdate(r, newPackedRecord(r))
	_, err = w.execStatement(ctx, "update-record", r.seq, body)
	return err
}

func (w *writer) deleteRecord(ctx context.Context, id string, e Entry) error {
	old, err := getRecord(ctx, w, id)
	if err != nil {
		return err
	}
	if _, err := w.execStatement(ctx, "delete-record", old.seq); err != nil {
		return err
	}
	w.stageIndexUpdate(&old, nil)
	e.ID, e.Before = id, &old
	return w.appendEntry(ctx, e)
}

// encodeRecord returns the JSON encoding of r, or "" if r is nil.
func encodeRecord(r *Record) (string, error) {
	if r == nil {
		return "", nil
	}
	body, err := json.Marshal(r)
	return string(body), err
}

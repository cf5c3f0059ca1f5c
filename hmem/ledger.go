package hmem

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"time"
)

// Action is the type of operation that a ledger entry records.
type Action string

// The actions of ledger entries. Their values are stored.
const (
	Create           Action = "create"
	Read             Action = "read"
	Update           Action = "update"
	Delete           Action = "delete"
	Feedback         Action = "feedback"
	Merge            Action = "merge"
	ConflictDetected Action = "conflict_detected"
	ConflictResolved Action = "conflict_resolved"
	SleepConsolidate Action = "sleep_consolidate"
	SleepArchive     Action = "sleep_archive"
	SleepSynthesize  Action = "sleep_synthesize"
	DreamProposed    Action = "dream_proposed"
	DreamApproved    Action = "dream_approved"
	DreamRejected    Action = "dream_rejected"
	Restore          Action = "restore"
	Import           Action = "import"
)

// Entry is one row of the ledger, which is the only storage for sleep backups, proposals and conflict
// resolutions.
type Entry struct {
	// ID is the ID of the affected record, proposal or conflict.
	ID     string    `json:"id"`
	Action Action    `json:"action"`
	Actor  string    `json:"actor"`
	Time   time.Time `json:"time"`
	Detail string    `json:"detail,omitempty"`
	Before *Record   `json:"before,omitempty"`
	After  *Record   `json:"after,omitempty"`
}

// ListHistory returns the ledger entries for id, oldest first.
func (s *Space) ListHistory(ctx context.Context, id string) ([]Entry, error) {
	return loadHistory(ctx, s, id)
}

// ListLedger returns at most limit entries, newest first. A limit of 0 means no limit.
func (s *Space) ListLedger(ctx context.Context, limit int) ([]Entry, error) {
	return queryAllRows(ctx, s, scanEntry, "list-entries", "", "", cmp.Or(limit, math.MaxInt))
}

func loadHistory(ctx context.Context, querier rowQuerier, id string) ([]Entry, error) {
	return queryAllRows(ctx, querier, scanEntry, "list-entries-by-id", id)
}

// loadEntries returns the entries matching action and detail, newest first. An empty filter matches all.
func loadEntries(ctx context.Context, querier rowQuerier, action Action, detail string) ([]Entry, error) {
	return queryAllRows(ctx, querier, scanEntry, "list-entries", string(action), detail, math.MaxInt)
}

func (w *writer) appendEntry(ctx context.Context, e Entry) error {
	before, err := encodeRecord(e.Before)
	if err != nil {
		return err
	}
	after, err := encodeRecord(e.After)
	if err != nil {
		return err
	}
	return w.appendEncodedEntry(ctx, e, before, after)
}

func (w *writer) appendEncodedEntry(ctx context.Context, e Entry, before, after string) error {
	if e.Time.IsZero() {
		e.Time, e.Actor = w.startTime, w.space.actor
	}
	w.lastEntrySeq++
	_, err := w.execStatement(ctx, "insert-entry", w.lastEntrySeq, e.ID, string(e.Action), e.Actor, e.Time.UnixNano(), e.Detail, before, after)
	return err
}

func scanEntry(rows *sql.Rows) (e Entry, err error) {
	var unixNanos int64
	var before, after sql.RawBytes
	if err := rows.Scan(&e.ID, &e.Action, &e.Actor, &unixNanos, &e.Detail, &before, &after); err != nil {
		return e, err
	}
	e.Time = time.Unix(0, unixNanos).UTC()
	if len(before) > 0 {
		err = decodeJSON(before, &e.Before)
	}
	if len(after) > 0 && err == nil {
		err = decodeJSON(after, &e.After)
	}
	return e, err
}

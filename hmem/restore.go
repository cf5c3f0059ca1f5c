package hmem

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

const backupIDPrefix = "sleep-"

// Restore reverts one sleep if id is a backup ID, and otherwise recreates the deleted record id. Later changes
// are preserved. It returns the number of reverted changes.
func (s *Space) Restore(ctx context.Context, id string) (revertedCount int, err error) {
	err = s.runTransaction(ctx, func(w *writer) error {
		changes, err := w.findRevertibleEntries(ctx, id)
		for i := 0; i < len(changes) && err == nil; i++ {
			if err = w.revertEntry(ctx, changes[i], Entry{Action: Restore, Detail: id}); err == nil {
				revertedCount++
			} else if errors.Is(err, ErrNotFound) { // a later explicit deletion takes precedence
				err = nil
			}
		}
		return err
	})
	return revertedCount, err
}

// findRevertibleEntries returns the ledger entries that restoring id reverts, newest first.
func (w *writer) findRevertibleEntries(ctx context.Context, id string) ([]Entry, error) {
	if strings.HasPrefix(id, backupIDPrefix) {
		changes, err := loadEntries(ctx, w, "", id)
		switch {
		case err != nil:
		case len(changes) == 0:
			err = fmt.Errorf("backup %q: %w", id, ErrNotFound)
		case changes[0].Action == Restore:
			err = fmt.Errorf("%w backup %s: already restored", ErrInvalid, id)
		}
		return changes, err
	}
	history, err := loadHistory(ctx, w, id)
	if n := len(history); err != nil || n > 0 && history[n-1].Before != nil && history[n-1].After == nil {
		return history[max(0, n-1):], err
	}
	return nil, fmt.Errorf("backup or deleted memory %q: %w", id, ErrNotFound)
}

func (w *writer) revertEntry(ctx context.Context, change, e Entry) (err error) {
	switch {
	case change.Before == nil:
		err = w.deleteRecord(ctx, change.ID, e)
	case change.After == nil:
		_, err = w.createRecord(ctx, change.Before, e)
	default:
		_, err = w.editRecord(ctx, change.ID, e, func(r *Record) { r.Layer = change.Before.Layer })
	}
	return err
}

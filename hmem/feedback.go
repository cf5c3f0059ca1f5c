package hmem

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
)

// RecordUses increments the use count of each record in ids that still exists. Sleep does not archive a record
// with more than [MaxArchivableUses] uses.
func (s *Space) RecordUses(ctx context.Context, ids ...string) error {
	if len(ids) == 0 {
		return nil
	}
	return s.runTransaction(ctx, func(w *writer) error {
		for _, id := range ids {
			r, err := getRecord(ctx, w, id)
			if err == nil {
				err = w.recordUse(ctx, &r)
			}
			if err != nil && !errors.Is(err, ErrNotFound) {
				return err
			}
		}
		return nil
	})
}

func (w *writer) recordUse(ctx context.Context, r *Record) error {
	r.UseCount, r.LastUsedAt = r.UseCount+1, w.startTime
	if err := w.updateRecord(ctx, r); err != nil {
		return err
	}
	return w.appendEntry(ctx, Entry{ID: r.ID, Action: Read})
}

// Rating is a user's feedback on a record.
type Rating string

// The valid ratings.
const (
	Helpful    Rating = "helpful"
	NotHelpful Rating = "not_helpful"
	Wrong      Rating = "wrong"
)

// ApplyFeedback changes the confidence of record id by +0.05, -0.03 or -0.20, depending on rating. Helpful
// also increments the use count, and Wrong adds the tag "review".
func (s *Space) ApplyFeedback(ctx context.Context, id string, rating Rating) (r Record, err error) {
	delta, ok := map[Rating]float64{Helpful: 0.05, NotHelpful: -0.03, Wrong: -0.20}[rating]
	if !ok {
		return r, fmt.Errorf("%w feedback %q: use helpful, not_helpful or wrong", ErrInvalid, rating)
	}
	err = s.runTransaction(ctx, func(w *writer) (err error) {
		r, err = w.editRecord(ctx, id, Entry{Action: Feedback, Detail: string(rating)}, func(r *Record) {
			r.Confidence = clampToUnit(math.Round((r.Confidence+delta)*1e9) / 1e9) // rounded so that deltas sum exactly
			if rating == Helpful {
				r.UseCount++
			}
			if rating == Wrong && !slices.Contains(r.Tags, needsReviewTag) {
				r.Tags = append(r.Tags, needsReviewTag)
			}
		})
		return err
	})
	return r, err
}

package hmem

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// Query holds the parameters of [Space.Recall] and [Space.Rank]. [Ask] returns one with the defaults.
type Query struct {
	Text string
	// Kind, if not empty, restricts the results to records of that kind.
	Kind string
	// Limit is the maximum number of results, and MinScore the minimum score of a result.
	Limit    int
	MinScore float64
	// RequireOverlap excludes records that share no term, tag or entity with Text.
	RequireOverlap bool
	// TrustedOnly excludes records for which [Record.IsTrusted] is false.
	TrustedOnly bool
	// IgnoreRecency gives every record the maximum recency, so that a query returns the same results until the
	// records change.
	IgnoreRecency bool
}

// Ask returns a query for text with the specification's defaults: the top 5 results that score at least 0.35.
func Ask(text string) Query { return Query{Text: text, Limit: 5, MinScore: 0.35} }

// Hit is a recalled record and its score, from 0 to 1.
type Hit struct {
	Record
	Score float64 `json:"score"`
}

// trustThreshold is the confidence of a new record after one Wrong rating. Trusted records are above it.
const trustThreshold = 0.5

// IsTrusted reports whether r is not superseded and has a confidence above 0.5.
func (r Record) IsTrusted() bool { return r.SupersededBy == "" && r.Confidence > trustThreshold }

// Recall is like [Space.Rank], and also increments the use count of each returned record.
func (s *Space) Recall(ctx context.Context, q Query) ([]Hit, error) {
	top, err := s.findTopScores(ctx, q)
	if err != nil || len(top) == 0 {
		return []Hit{}, err
	}
	// Parsing these statements on each call would take a quarter of its time.
	if err := s.store.prepareStatements(ctx, "list-changed-pages", "lock-space", "get-record-by-seq", "update-record", "insert-entry", "get-page", "upsert-page", "update-counters"); err != nil {
		return nil, err
	}
	var hits []Hit
	err = s.runTransaction(ctx, func(w *writer) (err error) {
		hits, err = loadHits(ctx, w, top)
		for i := 0; i < len(hits) && err == nil; i++ {
			err = w.recordUse(ctx, &hits[i].Record)
		}
		return err
	})
	return hits, err
}

// Rank returns the highest-scoring records for q in descending order, without modifying the space. The results
// equal those of an exhaustive scan.
func (s *Space) Rank(ctx context.Context, q Query) ([]Hit, error) {
	top, err := s.findTopScores(ctx, q)
	if err != nil {
		return nil, err
	}
	return loadHits(ctx, s, top)
}

type scoredRecord struct {
	seq   uint32
	score float64
}

// compareRank orders records by descending score, and records with equal scores from newest to oldest.
func (a scoredRecord) compareRank(b scoredRecord) int {
	return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(b.seq, a.seq))
}

func (s *Space) findTopScores(ctx context.Context, q Query) ([]scoredRecord, error) {
	if q.Limit < 1 {
		return nil, fmt.Errorf("%w query: Limit is %d; it must be at least 1", ErrInvalid, q.Limit)
	}
	pages, err := s.loadPages(ctx, q.Kind)
	scorer, minScore := newScorer(q, s.getCurrentTime()), q.MinScore
	var top []scoredRecord
	for _, packed := range pages {
		for _, p := range packed {
			if scorer.computeUpperBound(p) < minScore || q.TrustedOnly && (p.isSuperseded() || p.confidence() <= trustThreshold) {
				continue
			}
			o := scorer.countOverlap(p)
			if score := scorer.computeScore(p, o, scorer.computeRecency(p)); score >= minScore && (!q.RequireOverlap || o != overlapCounts{}) {
				top = append(top, scoredRecord{p[seqOffset], score})
			}
			if len(top)/2 >= q.Limit { // sorting at twice the limit amortizes the cost of raising minScore
				top = selectTopScores(top, q.Limit)
				minScore = top[q.Limit-1].score
			}
		}
	}
	return selectTopScores(top, q.Limit), err
}

func selectTopScores(scored []scoredRecord, limit int) []scoredRecord {
	slices.SortFunc(scored, scoredRecord.compareRank)
	return scored[:min(limit, len(scored))]
}

func loadHits(ctx context.Context, querier rowQuerier, top []scoredRecord) ([]Hit, error) {
	hits := []Hit{}
	for _, scored := range top {
		records, err := queryAllRows(ctx, querier, scanRecord, "get-record-by-seq", int64(scored.seq))
		if err != nil {
			return nil, err
		}
		for _, r := range records { // empty if the record was deleted concurrently
			hits = append(hits, Hit{r, scored.score})
		}
	}
	return hits, nil
}

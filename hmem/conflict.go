package hmem

import (
	"context"
	_ "embed"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
)

//go:embed wordlists/antonyms.txt
var antonymsFile string

// loadAntonyms returns the stems of the antonym pairs as a flat list, in which each pair is consecutive.
var loadAntonyms = sync.OnceValue(func() []string { return stemTags(strings.Fields(antonymsFile)) })

// AutoResolveThreshold is the minimum [Conflict.Certainty] at which a conflict is resolved automatically.
const AutoResolveThreshold = 0.70

// Conflict is a pair of records that appear to contradict each other.
type Conflict struct {
	ID string `json:"id"`
	// Winner is the record with the higher priority, computed from recency, use count, confidence and length.
	Winner Record `json:"stronger"`
	Loser  Record `json:"weaker"`
	Reason string `json:"reason"`
	// Confidence estimates that the records conflict, and Certainty that Winner should supersede Loser.
	Confidence float64 `json:"confidence"`
	Certainty  float64 `json:"certainty"`
	// Resolved reports whether [Space.AutoResolveConflicts] superseded Loser.
	Resolved bool `json:"settled"`
}

// FindConflicts returns the unresolved conflicts without modifying the space.
func (s *Space) FindConflicts(ctx context.Context) ([]Conflict, error) {
	return findConflicts(ctx, s, s.getCurrentTime())
}

// AutoResolveConflicts supersedes the loser of each conflict whose certainty reaches [AutoResolveThreshold],
// and returns all the conflicts that were unresolved before the call. It deletes no record.
func (s *Space) AutoResolveConflicts(ctx context.Context) (conflicts []Conflict, err error) {
	err = s.runTransaction(ctx, func(w *writer) (err error) {
		conflicts, err = findConflicts(ctx, w, w.startTime)
		superseded := map[string]bool{}
		for i := 0; i < len(conflicts) && err == nil; i++ {
			c := &conflicts[i]
			c.Resolved = c.Certainty >= AutoResolveThreshold && !superseded[c.Winner.ID] && !superseded[c.Loser.ID]
			if c.Resolved {
				superseded[c.Loser.ID], err = true, w.resolveConflict(ctx, *c, c.Winner.ID)
			}
		}
		return err
	})
	return conflicts, err
}

// KeepBoth is the winnerID that resolves a conflict as a false positive, superseding neither record.
const KeepBoth = "both"

// ResolveConflict records a user's decision on conflict id. winnerID is the ID of the record that supersedes
// the other, or [KeepBoth].
func (s *Space) ResolveConflict(ctx context.Context, id, winnerID string) error {
	return s.runTransaction(ctx, func(w *writer) error {
		conflicts, err := findConflicts(ctx, w, w.startTime)
		if err != nil {
			return err
		}
		index := slices.IndexFunc(conflicts, func(c Conflict) bool { return c.ID == id })
		if index < 0 {
			return fmt.Errorf("unresolved conflict %q: %w", id, ErrNotFound)
		}
		return w.resolveConflict(ctx, conflicts[index], winnerID)
	})
}

func (w *writer) resolveConflict(ctx context.Context, c Conflict, winnerID string) error {
	loserID, ok := map[string]string{c.Winner.ID: c.Loser.ID, c.Loser.ID: c.Winner.ID, KeepBoth: ""}[winnerID]
	if !ok {
		return fmt.Errorf("%w choice %q: keep %s, %s or %s", ErrInvalid, winnerID, c.Winner.ID, c.Loser.ID, KeepBoth)
	}
	if err := w.appendEntry(ctx, Entry{ID: c.ID, Action: ConflictDetected, Detail: c.Winner.ID + " and " + c.Loser.ID + ": " + c.Reason}); err != nil {
		return err
	}
	if winnerID == KeepBoth {
		return w.appendEntry(ctx, Entry{ID: c.ID, Action: ConflictResolved, Detail: KeepBoth})
	}
	_, err := w.editRecord(ctx, loserID, Entry{Action: ConflictResolved, Detail: c.ID}, func(r *Record) { r.SupersededBy = winnerID })
	return err
}

func findConflicts(ctx context.Context, querier rowQuerier, now time.Time) ([]Conflict, error) {
	records, err := loadRecords(ctx, querier, "")
	if err != nil {
		return nil, err
	}
	resolutions, err := loadEntries(ctx, querier, ConflictResolved, KeepBoth)
	keptBoth := map[string]bool{}
	for _, e := range resolutions {
		keptBoth[e.ID] = true
	}
	index := newSimilarityIndex(slices.DeleteFunc(records, func(r Record) bool { return r.Subject != "" || r.SupersededBy != "" }))
	conflicts := []Conflict{}
	for i := range index.records {
		for _, j := range index.findCandidates(i) {
			if c, ok := index.detectConflict(i, j, now); ok && !keptBoth[c.ID] {
				conflicts = append(conflicts, c)
			}
		}
	}
	return conflicts, err
}

func (s *similarityIndex) detectConflict(i, j int, now time.Time) (Conflict, bool) {
	similarity, _, entitySimilarity := s.computeSimilarities(i, j)
	reason, confidence := detectContradiction(&s.records[i], &s.records[j], similarity)
	if reason == "" {
		return Conflict{}, false
	}
	a, b := s.records[j], s.records[i]
	if entitySimilarity > 0 {
		confidence += 0.10
	}
	if a.Domain == b.Domain {
		confidence += 0.05
	}
	if computePriority(a, now) < computePriority(b, now) {
		a, b = b, a
	}
	margin := 1 - computePriority(b, now)/computePriority(a, now)
	return Conflict{
		ID: ComputeID("conflict", min(a.ID, b.ID), max(a.ID, b.ID)), Winner: a, Loser: b, Reason: reason,
		Confidence: clampToUnit(confidence), Certainty: clampToUnit(0.6*clampToUnit(confidence) + 0.8*margin),
	}, true
}

// detectContradiction returns why a and b contradict each other and the confidence, or "" if they do not.
func detectContradiction(a, b *Record, similarity float64) (reason string, confidence float64) {
	if similarity <= 0.5 {
		return "", 0
	}
	onlyA, onlyB := computeSymmetricDifference(extractTerms(a.Content), extractTerms(b.Content))
	for pair := range slices.Chunk(loadAntonyms(), 2) {
		if slices.Contains(onlyA, pair[0]) && slices.Contains(onlyB, pair[1]) ||
			slices.Contains(onlyA, pair[1]) && slices.Contains(onlyB, pair[0]) {
			return "they use opposite words", 0.5 + 0.3*similarity
		}
	}
	if similarity >= 0.8 && slices.ContainsFunc(onlyA, isNumber) && slices.ContainsFunc(onlyB, isNumber) {
		return "they give different numbers", 0.55 + 0.25*similarity
	}
	return "", 0
}

func computeSymmetricDifference(a, b []string) (onlyA, onlyB []string) {
	subtract := func(terms, excluded []string) []string {
		sorted := slices.Sorted(slices.Values(excluded))
		return slices.DeleteFunc(slices.Clone(terms), func(term string) bool {
			_, found := slices.BinarySearch(sorted, term)
			return found
		})
	}
	return subtract(a, b), subtract(b, a)
}

func isNumber(term string) bool { return unicode.IsDigit(rune(term[0])) }

// computePriority returns the score that decides which record wins a conflict. The constant term is the
// specification's source weight, which is equal for all records here.
func computePriority(r Record, now time.Time) float64 {
	recency := math.Exp(-float64(max(0, now.Sub(r.LastUsedAt))) / float64(recencyTimeConstant))
	return 0.30*recency + 0.20*min(1, float64(r.UseCount)/10) + 0.25*r.Confidence + 0.10*min(1, float64(len(r.Content))/200) + 0.075
}

package hmem

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// The specification's parameters for dreams, and the minimum term similarity at which two records of the same
// specific domain are related.
const (
	minRelatedness      = 0.35
	maxProposals        = 8
	proposalConfidence  = 0.75
	minDomainSimilarity = 0.25
)

// Dream proposes one record, written by draftProposal, for each of the largest groups of related records of
// kind. A proposal exists only in the ledger, and is not recalled before [Space.ApproveProposal]. A group that was
// approved or rejected is not proposed again, even after it gains members.
func (s *Space) Dream(ctx context.Context, kind string, draftProposal func(group []Record) Record) (proposals []Record, err error) {
	err = s.runTransaction(ctx, func(w *writer) error {
		groups, err := w.findRelatedGroups(ctx, kind)
		proposals = make([]Record, len(groups))
		for i := 0; i < len(groups) && err == nil; i++ {
			proposals[i], err = w.recordProposal(ctx, draftProposal(groups[i]), collectIDs(groups[i]))
		}
		return err
	})
	return proposals, err
}

func (w *writer) findRelatedGroups(ctx context.Context, kind string) ([][]Record, error) {
	records, err := loadRecords(ctx, w, kind)
	if err != nil {
		return nil, err
	}
	decidedIDs, err := w.loadDecidedSourceIDs(ctx)
	index := newSimilarityIndex(slices.DeleteFunc(records, func(r Record) bool { return !r.IsTrusted() }))
	groups := slices.DeleteFunc(index.clusterRecords(index.isRelated), func(group []Record) bool {
		return slices.ContainsFunc(group, func(r Record) bool { return decidedIDs[r.ID] })
	})
	slices.SortStableFunc(groups, func(a, b []Record) int { return cmp.Compare(len(b), len(a)) })
	return groups[:min(len(groups), maxProposals)], err
}

func (s *similarityIndex) isRelated(i, j int) bool {
	termSimilarity, tagSimilarity, entitySimilarity := s.computeSimilarities(i, j)
	relatedness, domain := 0.5*termSimilarity+0.2*tagSimilarity+0.2*entitySimilarity, s.records[i].Domain
	if domain != s.records[j].Domain {
		return relatedness >= minRelatedness
	}
	return relatedness+0.1 >= minRelatedness || domain != generalDomain && termSimilarity >= minDomainSimilarity
}

// loadDecidedSourceIDs returns the IDs of the source records of all approved or rejected proposals.
func (w *writer) loadDecidedSourceIDs(ctx context.Context) (map[string]bool, error) {
	decidedIDs := map[string]bool{}
	for _, action := range []Action{DreamApproved, DreamRejected} {
		entries, err := loadEntries(ctx, w, action, "")
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			for _, id := range cmp.Or(e.After, e.Before, &Record{}).DerivedFrom {
				decidedIDs[id] = true
			}
		}
	}
	return decidedIDs, nil
}

func (w *writer) recordProposal(ctx context.Context, r Record, sourceIDs []string) (Record, error) {
	r.ID, r.DerivedFrom, r.Layer, r.Confidence = ComputeID(append([]string{"dream"}, sourceIDs...)...), sourceIDs, LongTerm, proposalConfidence
	r.Source = cmp.Or(r.Source, "dream")
	if err := r.applyDefaults(w.startTime); err != nil {
		return r, err
	}
	if history, err := loadHistory(ctx, w, r.ID); err != nil || len(history) > 0 {
		return r, err
	}
	return r, w.appendEntry(ctx, Entry{ID: r.ID, Action: DreamProposed, After: &r})
}

// ApproveProposal stores proposal id as a long-term record with the same ID. A non-empty content replaces the proposed
// content.
func (s *Space) ApproveProposal(ctx context.Context, id, content string) (r Record, err error) {
	err = s.runTransaction(ctx, func(w *writer) (err error) {
		if r, err = w.getPendingProposal(ctx, id); err != nil {
			return err
		}
		r.Content, r.Source = cmp.Or(content, r.Content), cmp.Or(s.actor, r.Source)
		r.Domain, r.CreatedAt, r.LastUsedAt = "", w.startTime, w.startTime
		if err = r.applyDefaults(w.startTime); err == nil {
			_, err = w.createRecord(ctx, &r, Entry{Action: DreamApproved})
		}
		return err
	})
	return r, err
}

// RejectProposal permanently rejects proposal id.
func (s *Space) RejectProposal(ctx context.Context, id string) error {
	return s.runTransaction(ctx, func(w *writer) error {
		r, err := w.getPendingProposal(ctx, id)
		if err != nil {
			return err
		}
		return w.appendEntry(ctx, Entry{ID: id, Action: DreamRejected, After: &r})
	})
}

func (w *writer) getPendingProposal(ctx context.Context, id string) (Record, error) {
	history, err := loadHistory(ctx, w, id)
	if err != nil {
		return Record{}, err
	}
	if len(history) != 1 || history[0].Action != DreamProposed || history[0].After == nil {
		return Record{}, fmt.Errorf("pending proposal %q: %w", id, ErrNotFound)
	}
	return *history[0].After, nil
}

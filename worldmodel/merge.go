package worldmodel

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

// The entity and edge types that represent merges. A merge modifies no stored data: it is an edge from the
// newer name to the older, so it has a timestamp and a later decision can replace it.
const (
	mergeType      = "merge"
	decisionType   = "ruling"
	sameAsEdgeType = "same-as"
)

// ErrMergeNotFound is the error of [Writer.DecideMerge] for a merge that was never proposed.
var ErrMergeNotFound = errors.New("merge not found")

// Merge is a pair of similar names that were merged or proposed for merging.
type Merge struct {
	Alias      Ref     `json:"alias"`
	Primary    Ref     `json:"primary"`
	Similarity float64 `json:"similarity"`

	ID    string     `json:"id,omitempty"`
	State MergeState `json:"state,omitempty"`
}

func validateMerge(o Observation) error {
	var m Merge
	return cmp.Or(o.DecodeAttrs(&m), m.Alias.validate(), m.Primary.validate())
}

// resolveNames compares each new name in o with the existing names of its family, and returns the merge
// observations to record.
func (w *Writer) resolveNames(o Observation) (merges []Observation) {
	refs := []Ref{o.Subject}
	for _, l := range o.Links {
		refs = append(refs, l.From, l.To)
	}
	for _, r := range refs {
		if r.Name == "" || w.knownIDs[r.ID()] {
			continue
		}
		if m := w.findNearestName(r); ClassifySimilarity(m.Similarity) != Distinct {
			merge := Observation{Subject: Ref{Type: mergeType, Key: r.ID().String()}, Source: Provenance{Kind: "resolver", At: o.Source.At}, Attrs: m}
			if ClassifySimilarity(m.Similarity) == Merged {
				merge.Links = []Link{{From: r, Type: sameAsEdgeType, To: m.Primary, Replaces: true}}
			}
			merges = append(merges, merge)
		}
	}
	return merges
}

// findNearestName returns the existing name that is most similar to r.Name, preferring the older on a tie.
func (w *Writer) findNearestName(r Ref) Merge {
	family, candidate := r.computeFamilyID(), newNormalizedName(r.Name)
	if _, loaded := w.namesByFamily[family]; !loaded {
		for _, e := range w.ListEntities(r.Type, r.Scope) {
			if e.Name != "" {
				w.namesByFamily[family] = append(w.namesByFamily[family], newNormalizedName(e.Name))
			}
		}
	}
	m := Merge{Alias: r, Primary: r}
	for _, other := range w.namesByFamily[family] {
		if slices.Equal(candidate.runes, other.runes) {
			return Merge{}
		}
		if s := computeSimilarity(candidate, other); s > m.Similarity {
			m.Similarity, m.Primary.Name = s, other.originalName
		}
	}
	w.namesByFamily[family] = append(w.namesByFamily[family], candidate)
	return m
}

// FindPrimary follows merge edges from id and returns the ID of the canonical entity.
func (v *View) FindPrimary(id ID) ID {
	var path []ID
	for !slices.Contains(path, id) {
		path = append(path, id)
		if next := v.Edges(Query{From: id, Type: sameAsEdgeType, Limit: 1}); len(next) > 0 {
			id = next[0].To
		}
	}
	// Two imported logs can merge two names in opposite directions. The smallest ID in the cycle is canonical.
	return slices.Min(path[slices.Index(path, id):])
}

// ListMerges returns all merged, pending and rejected pairs, newest first.
func (v *View) ListMerges() []Merge {
	merges := []Merge{}
	v.ScanObservations(mergeType, 0, func(key string, _ time.Time, attrs []byte) error {
		merges = append(merges, Merge{ID: key})
		return json.Unmarshal(attrs, &merges[len(merges)-1])
	})
	for i, m := range merges {
		switch edges := v.Edges(Query{From: m.Alias.ID(), Type: sameAsEdgeType, Limit: 1}); {
		case len(edges) == 0:
			merges[i].State = Pending
		case edges[0].To == edges[0].From:
			merges[i].State = Distinct
		default:
			merges[i].State = Merged
		}
	}
	return merges
}

// DecideMerge records a user's decision to accept or reject merge id. It overrides the automatic decision and
// any earlier call.
func (w *Writer) DecideMerge(id string, accept bool, source Provenance) (m Merge) {
	proposal, ok := w.GetEntity(Ref{Type: mergeType, Key: id}.ID())
	if !ok {
		w.Fail(ErrMergeNotFound)
		return m
	}
	w.Fail(w.GetEvent(proposal.EventSeq).DecodeAttrs(&m))
	link := Link{From: m.Alias, Type: sameAsEdgeType, To: m.Alias, Replaces: true}
	m.ID, m.State = id, Distinct
	if accept {
		link.To, m.State = m.Primary, Merged
	}
	subject := Ref{Type: decisionType, Key: fmt.Sprintf("%s %s %s", id, m.State, source.At.UTC().Format(time.RFC3339Nano))}
	w.Observe(Observation{Subject: subject, Source: source, Links: []Link{link}})
	return m
}

package main

import (
	"context"
	"fmt"
	"math"

	"github.com/proven/proven/sdk"
	"github.com/proven/proven/worldmodel"
)

// Fold records one review atomically, and returns its refuted claims.
func (e *engine) Fold(ctx context.Context, req *sdk.FoldRequest) (*sdk.FoldResponse, error) {
	if req.Review == "" || req.Time == nil {
		return nil, sdk.Refuse("a fold requires the review's ID and time")
	}
	source := worldmodel.Provenance{Kind: reviewType, By: req.Review, At: req.Time.AsTime()}
	_, err := e.getWorld(req.Repository).Write(ctx, func(w *worldmodel.Writer) {
		r := newReviewRecord(req)
		r.ChangeKey = foldChange(w, req, source)
		w.Observe(worldmodel.Observation{Subject: worldmodel.Ref{Type: reviewType, Key: req.Review}, Source: source, Attrs: r})
		for i, v := range req.Verdicts {
			if v.Outcome != sdk.Outcome_OUTCOME_OBSERVED { // an observed outcome is not a claim, so it is only counted
				w.Observe(newVerdictRecord(req, v).toObservation(fmt.Sprintf("%s/%d", req.Review, i), source))
			}
		}
	})
	if err != nil {
		return nil, e.db.WrapError(err)
	}
	return &sdk.FoldResponse{Refutations: collectRefutations(req)}, nil
}

func newReviewRecord(req *sdk.FoldRequest) reviewRecord {
	r := reviewRecord{
		Branch: req.Branch, Base: req.Change.GetBase(), Head: req.Change.GetHead(), FileCount: len(req.Change.GetFiles()),
		Intent: req.Intent, Class: req.Class, Status: req.Status,
		OutcomeCounts: map[string]int{}, Usage: []tokenUsage{}, Standards: map[string]float64{},
	}
	for _, v := range req.Verdicts {
		r.OutcomeCounts[formatOutcome(v.Outcome)]++
	}
	for _, s := range req.Spend {
		r.Usage = append(r.Usage, tokenUsage{s.Reviewer, s.Calls, s.InputTokens, s.OutputTokens, s.Estimated})
	}
	for name, value := range req.Standards {
		if !math.IsNaN(value) && !math.IsInf(value, 0) { // JSON cannot represent NaN or infinity
			r.Standards[name] = value
		}
	}
	return r
}

func newVerdictRecord(req *sdk.FoldRequest, v *sdk.Verdict) verdictRecord {
	c := v.Claim
	return verdictRecord{
		ClaimID: c.GetId(), ReviewID: req.Review, Branch: req.Branch, Class: req.Class,
		Outcome: formatOutcome(v.Outcome), Reason: v.Reason, Reviewer: v.Reviewer,
		Rule: c.GetRule(), Path: quoteIfNeeded(c.GetPath()), Line: c.GetLine(), Severity: v.Severity,
		Title: c.GetTitle(), Message: c.GetMessage(), Proof: v.Proof, Evidence: v.Evidence,
	}
}

func (v verdictRecord) toObservation(key string, source worldmodel.Provenance) worldmodel.Observation {
	o := worldmodel.Observation{Subject: worldmodel.Ref{Type: verdictType, Key: key}, Source: source, Attrs: v}
	if v.Path != "" {
		o.Links = []worldmodel.Link{{From: v.getDefectRef(), Type: v.Outcome, To: newFileRef(v.Path), Context: formatBranchContext(v.Branch)}}
	}
	return o
}

// getDefectRef returns the entity for the defect that v claims, which is stable across reviews. A model
// phrases a title differently each time, so its titles are Names, which can merge. A tool's titles are exact
// Keys, so that TestParse1 and TestParse2 stay distinct.
func (v verdictRecord) getDefectRef() worldmodel.Ref {
	if v.Reviewer != "" && v.Title != "" {
		return worldmodel.Ref{Type: defectType, Scope: v.Path, Name: quoteIfNeeded([]byte(v.Title))}
	}
	return worldmodel.Ref{Type: defectType, Scope: v.Path, Key: quoteIfNeeded([]byte(v.Rule + ": " + v.Title))}
}

func collectRefutations(req *sdk.FoldRequest) (memories []*sdk.Memory) {
	for _, v := range req.Verdicts {
		if v.Outcome == sdk.Outcome_OUTCOME_REFUTED {
			memories = append(memories, &sdk.Memory{
				Kind: sdk.MemoryKind_MEMORY_KIND_REFUTATION, Claim: v.Claim, Text: v.Reason, Source: "review " + req.Review, Time: req.Time,
			})
		}
	}
	return memories
}

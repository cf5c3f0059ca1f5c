package main

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/proven/proven/hmem"
	"github.com/proven/proven/sdk"
)

// reviewActor is the ledger actor for changes made during a review.
const reviewActor = "review"

// Match returns the suppressions whose code digest equals that of a claim in req. It does not use similarity.
func (e *engine) Match(ctx context.Context, req *sdk.MatchRequest) (*sdk.MatchResponse, error) {
	space := e.store.Space(req.Repository, reviewActor)
	response, queried := &sdk.MatchResponse{}, map[string]bool{}
	var usedIDs []string
	for _, claim := range req.Claims {
		if queried[claim.GetCode()] {
			continue
		}
		queried[claim.GetCode()] = true
		records, err := space.ListBySubject(ctx, claim.GetCode())
		if err != nil {
			return nil, e.wrapError(err)
		}
		for _, r := range records {
			if r.IsTrusted() && r.Kind != kindNote {
				response.Memories = append(response.Memories, toMemory(r))
			}
			if r.Kind == kindRefutation && r.UseCount <= hmem.MaxArchivableUses { // a higher use count does not affect archiving
				usedIDs = append(usedIDs, r.ID)
			}
		}
	}
	recordUses(ctx, space, usedIDs)
	return response, nil
}

// Recall returns only notes and approved rules. A suppression applies to one exact piece of code; in a prompt
// about other code it could cause the model to omit a real defect.
func (e *engine) Recall(ctx context.Context, req *sdk.RecallRequest) (*sdk.RecallResponse, error) {
	q := hmem.Ask(req.Query + " " + string(bytes.Join(req.Paths, []byte(" "))))
	// MinScore is 0 because a rule such as "report no missing comments" shares no term with the code.
	q.Kind, q.MinScore, q.TrustedOnly, q.IgnoreRecency = kindNote, 0, true, true
	space := e.store.Space(req.Repository, reviewActor)
	hits, err := space.Rank(ctx, q)
	slices.SortFunc(hits, func(a, b hmem.Hit) int { return strings.Compare(a.ID, b.ID) })
	response := &sdk.RecallResponse{}
	var usedIDs []string
	for _, hit := range hits {
		response.Memories, usedIDs = append(response.Memories, toMemory(hit.Record)), append(usedIDs, hit.ID)
	}
	recordUses(ctx, space, usedIDs)
	return response, e.wrapError(err)
}

// recordUses increments the use counts of ids on a best-effort basis. The write can fail on a full disk or
// block behind a long import without invalidating the query results, so it waits at most one second.
func recordUses(ctx context.Context, space *hmem.Space, ids []string) {
	done := make(chan error, 1)
	go func() { done <- space.RecordUses(ctx, ids...) }()
	select {
	case err := <-done:
		if err != nil {
			hclog.L().Warn("failed to update use counts", "error", err)
		}
	case <-time.After(time.Second):
	}
}

// Remember stores the memories in req. A dismissal replaces an existing one with the same ID. An existing
// refutation is unchanged, which preserves its feedback.
func (e *engine) Remember(ctx context.Context, req *sdk.RememberRequest) (*sdk.RememberResponse, error) {
	records := make([]hmem.Record, len(req.Memories))
	actor, save := reviewActor, (*hmem.Space).Add
	for i, memory := range req.Memories {
		records[i] = toRecord(memory)
		if err := validateRecord(records[i]); err != nil {
			return nil, sdk.Refuse("%v", err)
		}
		if records[i].Kind == kindDismissal {
			actor, save = cmp.Or(memory.Source, actor), (*hmem.Space).Put
		}
	}
	response := &sdk.RememberResponse{}
	if len(records) == 0 {
		return response, nil
	}
	stored, err := save(e.store.Space(req.Repository, actor), ctx, records...)
	for _, r := range stored {
		response.Ids = append(response.Ids, r.ID)
	}
	return response, e.wrapError(err)
}

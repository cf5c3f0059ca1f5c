package main

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/proven/proven/sdk"
	"github.com/proven/proven/worldmodel"
)

const (
	// bulkLookupThreshold is the number of paths above which listing all files is faster than one lookup each.
	bulkLookupThreshold = 256
	// History returns at most maxHistoryDefects per file, from its newest maxHistoryVerdicts verdicts.
	maxHistoryDefects  = 3
	maxHistoryVerdicts = 200
)

// History returns the defects that reviews of branches other than req.Branch proved in req.Paths.
func (e *engine) History(ctx context.Context, req *sdk.HistoryRequest) (*sdk.HistoryResponse, error) {
	response := &sdk.HistoryResponse{}
	times := map[*sdk.Verdict]time.Time{}
	err := e.getWorld(req.Repository).Read(ctx, time.Time{}, func(v *worldmodel.View) {
		g := fileGraph{View: v, excludedContext: formatBranchContext(req.Branch), maxVerdicts: maxHistoryVerdicts}
		isKnown := newKnownPathPredicate(v, len(req.Paths))
		for _, path := range req.Paths {
			if !isKnown(quoteIfNeeded(path)) {
				continue
			}
			for _, edge := range g.listProvedDefects(traceLineage(quoteIfNeeded(path), g.listPathEvents), maxHistoryDefects) {
				verdict := g.loadVerdict(edge).toProvedVerdict(path)
				response.Proved, times[verdict] = append(response.Proved, verdict), edge.Since
			}
		}
	})
	slices.SortStableFunc(response.Proved, func(a, b *sdk.Verdict) int { return times[b].Compare(times[a]) })
	return response, e.db.WrapError(err)
}

func (v verdictRecord) toProvedVerdict(path []byte) *sdk.Verdict {
	return &sdk.Verdict{
		Claim:   &sdk.Claim{Id: v.ClaimID, Rule: v.Rule, Path: path, Line: v.Line, Title: v.Title, Message: v.Message},
		Outcome: sdk.Outcome_OUTCOME_PROVED, Reviewer: v.Reviewer, Severity: v.Severity, Proof: v.Proof, Evidence: v.Evidence,
	}
}

// newKnownPathPredicate returns a function that reports whether a path has a verdict or a rename. lookupCount
// is the expected number of calls, which selects the lookup strategy.
func newKnownPathPredicate(v *worldmodel.View, lookupCount int) func(path string) bool {
	if lookupCount <= bulkLookupThreshold {
		return func(path string) bool {
			_, known := v.GetEntity(newFileRef(path).ID())
			return known
		}
	}
	known := map[string]bool{}
	for _, file := range v.ListEntities(fileType, "") {
		known[file.Key] = true
	}
	return func(path string) bool { return known[path] }
}

// fileGraph queries the edges of file entities.
type fileGraph struct {
	*worldmodel.View
	excludedContext string // edges with this context are ignored
	maxVerdicts     int    // the maximum number of verdicts read per path and outcome
}

func (g fileGraph) listPathEvents(path string) (events []pathEvent) {
	file := newFileRef(path).ID()
	for _, e := range g.Edges(worldmodel.Query{From: file, Type: edgeRenamedTo, ExcludeContext: g.excludedContext}) {
		to, _ := g.GetEntity(e.To)
		events = append(events, pathEvent{e.Since, true, to.Key})
	}
	if len(events) > 0 { // an addition starts a new interval only after a rename from this path
		for _, e := range g.Edges(worldmodel.Query{To: file, Type: edgeAdded, ExcludeContext: g.excludedContext}) {
			events = append(events, pathEvent{timestamp: e.Since})
		}
	}
	for _, e := range g.Edges(worldmodel.Query{To: file, Type: edgeRenamedTo, ExcludeContext: g.excludedContext}) {
		from, _ := g.GetEntity(e.From)
		events = append(events, pathEvent{e.Since, false, from.Key})
	}
	return events
}

// listVerdictEdges returns the verdict edges in lineage that have one of the outcomes, newest first.
func (g fileGraph) listVerdictEdges(lineage []pathInterval, outcomes ...string) (matches []worldmodel.Edge) {
	for _, interval := range lineage {
		for _, outcome := range outcomes {
			edges := g.Edges(worldmodel.Query{To: newFileRef(interval.path).ID(), Type: outcome, ExcludeContext: g.excludedContext, Limit: g.maxVerdicts})
			matches = append(matches, slices.DeleteFunc(edges, func(e worldmodel.Edge) bool { return !interval.containsTime(e.Since) })...)
		}
	}
	slices.SortFunc(matches, func(a, b worldmodel.Edge) int {
		return cmp.Or(b.Since.Compare(a.Since), cmp.Compare(b.EventSeq, a.EventSeq))
	})
	return matches
}

// visitDistinctDefects calls yield with the first edge of each defect, until yield returns false. Merged
// defects count as one, as does the same defect before and after a rename.
func (g fileGraph) visitDistinctDefects(edges []worldmodel.Edge, yield func(worldmodel.Edge) bool) {
	seenIDs, seenTitles := map[worldmodel.ID]bool{}, map[string]bool{}
	for _, e := range edges {
		if seenIDs[e.From] {
			continue
		}
		seenIDs[e.From] = true
		primary, _ := g.GetEntity(g.FindPrimary(e.From))
		title := primary.Key + worldmodel.Normalize(primary.Name)
		if !seenTitles[title] && !yield(e) {
			return
		}
		seenTitles[title] = true
	}
}

// listProvedDefects returns the newest verdict edge of each defect that was proved and not later dismissed. It
// returns at most limit edges; 0 means no limit.
func (g fileGraph) listProvedDefects(lineage []pathInterval, limit int) (edges []worldmodel.Edge) {
	g.visitDistinctDefects(g.listVerdictEdges(lineage, outcomeProved, outcomeDismissed), func(e worldmodel.Edge) bool {
		if e.Type == outcomeProved {
			edges = append(edges, e)
		}
		return limit == 0 || len(edges) < limit
	})
	return edges
}

func (g fileGraph) loadVerdict(e worldmodel.Edge) (v verdictRecord) {
	g.Fail(g.GetEvent(e.EventSeq).DecodeAttrs(&v))
	v.Time = e.Since
	return v
}

package conformance

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/proven/proven/host/internal/check/analyzer"
	"github.com/proven/proven/host/internal/pluginhost"
	"github.com/proven/proven/sdk"
)

func checkAnalyzer(ctx context.Context, p *pluginhost.Probe, c *sdk.Change) error {
	resp, lines := &sdk.AnalyzeResponse{}, map[string]int{}
	if err := p.CallMethod(ctx, sdk.AnalyzerService_Analyze_FullMethodName, &sdk.AnalyzeRequest{Change: c}, resp); err != nil {
		return err
	}
	for _, f := range c.Files {
		lines[string(f.Path)] = analyzer.CountLines(f.Content)
	}
	for _, f := range resp.Findings {
		if last, changed := lines[string(f.Path)]; !changed || f.StartLine < 0 || int(max(f.StartLine, f.EndLine)) > last {
			return fmt.Errorf("the plugin reported line %d of %.200q, which is outside the change", f.StartLine, f.Path)
		} else if f.Rule == "" && f.Test == nil {
			return fmt.Errorf("the finding in %.200q has neither a rule nor a test", f.Path)
		}
	}
	if !p.Description.Masks {
		return nil
	}
	return p.CallMethod(ctx, sdk.MaskerService_Mask_FullMethodName, &sdk.MaskRequest{Texts: listHeadPaths(c)}, &sdk.MaskResponse{})
}

func checkPlanner(ctx context.Context, p *pluginhost.Probe, c *sdk.Change) error {
	resp := &sdk.IntentResponse{}
	if err := p.CallMethod(ctx, sdk.PlannerService_Intent_FullMethodName, &sdk.IntentRequest{Change: c, ProseSuffixes: []string{".md", ".txt"}}, resp); err != nil {
		return err
	}
	intents := strings.Fields("documentation dependency feature refactor configuration security ambiguous")
	if inRange := resp.Confidence >= 0 && resp.Confidence <= 1; !inRange || !slices.Contains(intents, resp.Intent) {
		return fmt.Errorf("the plugin returned intent %.40q with confidence %g; use one of %s, and a confidence from 0 to 1", resp.Intent, resp.Confidence, strings.Join(intents, ", "))
	}
	return nil
}

// checkStepper relies on the Set's validation, which marks a stepper as failed after an invalid response.
func checkStepper(ctx context.Context, p *pluginhost.Probe, c *sdk.Change) error {
	const budget = 7000
	cut, notes := &sdk.CutRequest{Budget: budget, Framing: 200, Carry: 800}, []string{}
	for _, f := range c.Files {
		cut.Pieces = append(cut.Pieces, &sdk.Piece{Path: f.Path, Tokens: int32(min(budget, 50+len(f.Content)/4))})
		notes = append(notes, "Nothing is wrong in "+sdk.Text(f.Path))
	}
	p.CutChange(ctx, cut)
	p.BuildCarry(ctx, &sdk.CarryRequest{Notes: strings.Join(notes, "\n"), Budget: cut.Carry})
	if len(notes) > 0 {
		p.GroupCarries(ctx, &sdk.CloseRequest{Carries: notes, Budget: budget})
	}
	return p.Err()
}

func checkMemory(ctx context.Context, p *pluginhost.Probe, c *sdk.Change) error {
	claims, store := buildClaims(c), &sdk.RememberRequest{Repository: c.Head}
	for _, claim := range claims[:min(len(claims), 20)] {
		store.Memories = append(store.Memories, &sdk.Memory{Kind: sdk.MemoryKind_MEMORY_KIND_DISMISSAL, Claim: claim, Text: "Meant.", Source: "check", Time: timestamppb.Now()})
	}
	stored, sameRepository, otherRepository := &sdk.RememberResponse{}, &sdk.MatchResponse{}, &sdk.MatchResponse{}
	if err := cmp.Or(
		p.CallMethod(ctx, sdk.MemoryService_Remember_FullMethodName, store, stored),
		p.CallMethod(ctx, sdk.MemoryService_Match_FullMethodName, &sdk.MatchRequest{Repository: c.Head, Claims: claims}, sameRepository),
		p.CallMethod(ctx, sdk.MemoryService_Match_FullMethodName, &sdk.MatchRequest{Repository: "another", Claims: claims}, otherRepository),
		p.CallMethod(ctx, sdk.MemoryService_Recall_FullMethodName, &sdk.RecallRequest{Repository: c.Head, Query: "meant", Paths: listHeadPaths(c)}, &sdk.RecallResponse{}),
	); err != nil {
		return err
	}
	for _, m := range store.Memories {
		if !slices.ContainsFunc(sameRepository.Memories, func(actual *sdk.Memory) bool { return actual.Kind == m.Kind && isSameClaim(actual.Claim, m.Claim) }) {
			return fmt.Errorf("the dismissal in %q was remembered, and Match did not return it", m.Claim.Path)
		}
	}
	if len(stored.Ids) != len(store.Memories) {
		return fmt.Errorf("the plugin returned %d IDs for %d memories", len(stored.Ids), len(store.Memories))
	} else if len(otherRepository.Memories) > 0 {
		return errors.New("the plugin matched one repository's memories to another's claims")
	}
	return nil
}

// checkWorld folds a review in which the first claim was refuted and the others were proved.
func checkWorld(ctx context.Context, p *pluginhost.Probe, c *sdk.Change) error {
	req := &sdk.FoldRequest{Repository: c.Head, Review: c.Head, Time: timestamppb.Now(), Branch: "work", Change: c, Intent: "feature", Class: "backend", Status: "fail"}
	claims := buildClaims(c)
	claims = claims[:min(len(claims), 20)]
	for i, claim := range claims {
		v := &sdk.Verdict{Claim: claim, Outcome: sdk.Outcome_OUTCOME_PROVED, Severity: "error", Proof: "test"}
		if i == 0 {
			v.Outcome, v.Proof, v.Reviewer, v.Reason = sdk.Outcome_OUTCOME_REFUTED, "", "check", "It is not so."
		}
		req.Verdicts = append(req.Verdicts, v)
	}
	folded, history := &sdk.FoldResponse{}, &sdk.HistoryResponse{}
	if err := cmp.Or(
		p.CallMethod(ctx, sdk.WorldService_Fold_FullMethodName, req, folded),
		p.CallMethod(ctx, sdk.WorldService_Fold_FullMethodName, req, &sdk.FoldResponse{}),
		p.CallMethod(ctx, sdk.WorldService_History_FullMethodName, &sdk.HistoryRequest{Repository: c.Head, Paths: listHeadPaths(c), Branch: "later"}, history),
	); err != nil {
		return err
	}
	refuted := min(len(claims), 1)
	if len(folded.Refutations) != refuted || refuted > 0 && !isSameClaim(folded.Refutations[0].Claim, claims[0]) {
		return errors.New("Fold must return the claims that the review refuted, and no others") //nolint:staticcheck // Fold is a method name
	} else if proved := len(claims) - refuted; len(history.Proved) != proved {
		return fmt.Errorf("a review that proved %d claims was folded twice, and History returned %d", proved, len(history.Proved))
	}
	return nil
}

// buildClaims returns one claim for each file of c that exists on head.
func buildClaims(c *sdk.Change) (claims []*sdk.Claim) {
	for i, path := range listHeadPaths(c) {
		claims = append(claims, &sdk.Claim{Id: fmt.Sprintf("%012x", i), Rule: "model", Path: path, Line: 1,
			Title: fmt.Sprintf("Fault %d", i), Code: fmt.Sprintf("%032x", i), Scope: c.Head})
	}
	return claims
}

func isSameClaim(a, b *sdk.Claim) bool {
	return a.GetRule() == b.Rule && a.GetCode() == b.Code && a.GetTitle() == b.Title && bytes.Equal(a.GetPath(), b.Path)
}

func listHeadPaths(c *sdk.Change) (paths [][]byte) {
	for _, f := range c.Files {
		if f.Status != sdk.Status_STATUS_DELETED {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

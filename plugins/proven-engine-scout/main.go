// Proven-engine-scout is the planner plugin. It classifies the intent of a change from
// its file paths and commit subjects, and reports prompt injections in added lines.
// Its result is advisory: the host's guard decides which plan runs.
package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/proven/proven/scout"
	"github.com/proven/proven/sdk"
)

//go:embed intents.json
var intentsJSON []byte

// File paths have the larger weight, so commit subjects only select among the intents
// that the paths match. Subjects decide alone only when the paths match no trigger.
const filesWeight, subjectsWeight = 0.7, 0.3

func main() {
	p := &planner{}
	sdk.Serve(sdk.Engine{Name: "scout", Version: "1.0.0", Start: p.loadRegistry, Planner: p})
}

type planner struct{ registry *scout.Registry }

func (p *planner) loadRegistry(context.Context, string) (err error) {
	var intents []scout.Intent
	if err := json.Unmarshal(intentsJSON, &intents); err != nil {
		return err
	}
	p.registry, err = scout.NewRegistry(intents)
	return err
}

// Intent implements [sdk.Planner].
func (p *planner) Intent(_ context.Context, req *sdk.IntentRequest) (*sdk.IntentResponse, error) {
	counts := countFileKinds(req.Change.GetFiles(), req.ProseSuffixes)
	subjects := scout.Source{Weight: subjectsWeight}
	for _, subject := range req.Change.GetSubjects() {
		subjects.Spans = append(subjects.Spans, scout.Span{Weight: 1, Text: subject})
	}
	sources := []scout.Source{{Weight: filesWeight, Spans: counts.buildSpans()}, subjects}
	resp := buildResponse(p.registry.Decide(scout.Request{Sources: sources, ExcludedIntents: counts.listExcludedIntents()}), counts)
	for _, f := range req.Change.GetFiles() {
		resp.Injections = append(resp.Injections, findAddedInjections(f)...)
	}
	return resp, nil
}

func buildResponse(decision scout.Decision, counts kindCounts) *sdk.IntentResponse {
	resp := &sdk.IntentResponse{Intent: "ambiguous", Reason: counts.String()}
	if len(decision.Candidates) == 0 {
		return resp
	}
	top := decision.Candidates[0]
	resp.Confidence = top.Score
	if decision.Ambiguous {
		resp.Reason += fmt.Sprintf("; the top candidate, %s, has a low or tied score", top.Intent)
		return resp
	}
	resp.Intent = top.Intent
	if secondary := slices.DeleteFunc(decision.Intents, func(id string) bool { return id == top.Intent }); len(secondary) > 0 {
		resp.Reason += "; secondary intents: " + strings.Join(secondary, ", ")
	}
	return resp
}

// findAddedInjections scans the added lines of f as one text, so that it also finds wrapped phrases.
func findAddedInjections(f *sdk.File) []*sdk.Injection {
	var text strings.Builder
	var lineNumbers []int32
	for lineNumber, line := range f.Added() {
		text.Write(line)
		text.WriteByte('\n')
		lineNumbers = append(lineNumbers, int32(lineNumber))
	}
	var injections []*sdk.Injection
	for _, match := range scout.FindInjections(text.String()) {
		injections = append(injections, &sdk.Injection{Path: f.Path, Line: lineNumbers[match.Line-1], Text: match.Text})
	}
	return injections
}

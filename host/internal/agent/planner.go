package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/agent/excerpt"
	"github.com/proven/proven/host/internal/llm"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/host/internal/trace"
	"github.com/proven/proven/sdk"
)

// In one step, the Planner may request more code maxLookupRounds times, and receives at most maxLookups results.
const (
	maxLookupRounds = 2
	maxLookups      = 6
)

// plannerResponse is the Planner's JSON response.
type plannerResponse struct {
	Claims        []claim  `json:"claims"`
	RequestedCode []string `json:"need"`
	Notes         string   `json:"notes"`
}

// plannerPass is one reviewer's pass over the whole change.
type plannerPass struct {
	*Orchestrator
	reviewer settings.Reviewer
	// taskSuffix distinguishes a second pass, so that it does not hit the first pass's cache entries.
	taskSuffix string
	// position identifies the current step.
	position StepPosition
}

// collectClaims returns the claims of every pass, in a deterministic order.
func (o *Orchestrator) collectClaims(ctx context.Context) []claim {
	o.Trace.AddProgress(Stage, "the Planner is reading the change in %s", result.FormatCount(o.countSteps(), "step"))
	claims := make([][]claim, len(o.passReviewers))
	o.runTasksConcurrently(len(o.passReviewers), func(i int) {
		claims[i] = plannerPass{o, o.passReviewers[i], strings.Repeat(lookUpTask("again"), i), StepPosition{Pass: i + 1}}.runLanes(ctx)
	})
	return slices.Concat(claims...)
}

func (p plannerPass) runLanes(ctx context.Context) []claim {
	claims, carries := make([][]claim, len(p.lanes)), make([]string, len(p.lanes))
	// The longest lanes start first, to minimize the total latency.
	order := make([]int, len(p.lanes))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return len(p.lanes[b]) - len(p.lanes[a]) })
	errs := make([]error, len(p.lanes))
	p.runTasksConcurrently(len(order), func(n int) {
		i := order[n]
		claims[i], carries[i], errs[i] = p.withPosition(i+1, 0).runLane(ctx, p.lanes[i])
	})
	if len(p.lanes) > 1 && cmp.Or(errs...) == nil {
		claims = append(claims, p.runClosingSteps(ctx, carries))
	}
	return slices.Concat(claims...)
}

// runLane runs the steps of l in order. It stops at the first failure, because the next step would have no carry.
func (p plannerPass) runLane(ctx context.Context, l lane) (claims []claim, carry string, err error) {
	for i, s := range l {
		p.position.Step++
		response, err := p.runStep(ctx, s, carry)
		claims = append(claims, response.Claims...)
		if err != nil {
			p.recordFailure(err, "read", l[i:].listPaths()...)
			return claims, "", err
		}
		if i < len(l)-1 || len(p.lanes) > 1 {
			carry = p.buildCarry(ctx, carry, response)
		}
	}
	if carry != "" {
		carry = fmt.Sprintf("== %s\n%s\n", excerpt.QuotePath(result.FormatList(l.listPaths())), carry)
	}
	return claims, carry, nil
}

func (p plannerPass) runStep(ctx context.Context, s step, carry string) (plannerResponse, error) {
	builder, paths := p.basePrompt, lane{s}.listPaths()
	if !p.Plugins.HasStepper() || s.computeSize() > builder.computeCapacity("change") {
		builder.remainingBytes = llm.ComputeFenceSize("change") + s.computeSize() + p.computeContextBudget(s)
	}
	// The diff follows its context in the prompt, but its bytes are reserved first.
	diffBytes := llm.ComputeFenceSize("change") + s.computeSize()
	builder.remainingBytes -= diffBytes
	guidelines := p.loadPathGuidelines(paths)
	if len(guidelines) > builder.computeCapacity("guidelines") {
		p.addDiagnostic(result.CodeReviewerInputOmitted.Noticef("the Planner received truncated instructions for some paths; raise PROVEN_MARKOVIAN_THRESHOLD to include more"))
	}
	builder.addSection("guidelines", guidelines, llm.SectionContent, builder.remainingBytes)
	builder.addSection("known", p.recallContext(ctx, s, paths), llm.SectionMemory, min(builder.remainingBytes/3, p.maxPromptBytes()/contextBudgetDivisor/3))
	// Differential testing results depend on timing, so this section must not affect the cache key.
	builder.addSection("observed", p.formatDifftestResults(paths), llm.SectionOutput, min(builder.remainingBytes/4, p.maxPromptBytes()/contextBudgetDivisor/6))
	view := p.sourceReader.BuildView(s, min(builder.remainingBytes, p.computeContextBudget(s))/2)
	builder.remainingBytes += diffBytes + len(carry) + llm.ComputeFenceSize("notes")
	builder.addSection("notes", carry, llm.SectionContent, len(carry))
	if carry == "" {
		builder.remainingBytes -= llm.ComputeFenceSize("notes")
	}
	builder.addSection("change", view.Diff, llm.SectionContent, len(view.Diff))
	return p.queryPlanner(ctx, builder, view, view.FindRelatedCode(min(builder.computeCapacity("related"), p.computeContextBudget(s)/2)))
}

// queryPlanner sends the prompt, and resends it with the code that the Planner requests instead of related.
// Claims from all rounds are kept, because tests decide which are valid.
func (p plannerPass) queryPlanner(ctx context.Context, base promptBuilder, view *excerpt.View, related string) (combined plannerResponse, err error) {
	var queries []string
	for round := 0; ; round++ {
		builder, response := base, plannerResponse{}
		builder.addSection("related", related, llm.SectionContent, builder.remainingBytes)
		builder.Task += p.taskSuffix
		if round == maxLookupRounds {
			builder.Task += lookUpTask("last")
		}
		p.traceStep(builder.Prompt, view, round)
		if err := p.client.AskReviewer(ctx, p.reviewer, builder.Prompt, &response); err != nil {
			return combined, err
		}
		for _, c := range response.Claims {
			c.reviewer = p.reviewer.Name
			combined.Claims = append(combined.Claims, c)
		}
		combined.Notes = response.Notes
		newQueries := slices.DeleteFunc(response.RequestedCode, func(query string) bool { return slices.Contains(queries, query) })
		if round == maxLookupRounds || len(newQueries) == 0 {
			return combined, nil
		}
		queries = slices.Concat(newQueries, queries)
		related = lookUpRequestedCode(view, queries[:min(len(queries), maxLookups)], base.computeCapacity("related"))
	}
}

func lookUpRequestedCode(view *excerpt.View, queries []string, maxBytes int) (text string) {
	for i, query := range queries {
		code := view.LookUpCode(query, (maxBytes-len(text))/(len(queries)-i)-1)
		text += strings.TrimSuffix(cmp.Or(code, fmt.Sprintf("== %.100q was not found", query)), "\n") + "\n"
	}
	return text
}

func (p plannerPass) formatDifftestResults(paths []string) string {
	var lines []string
	for _, path := range paths {
		for _, f := range p.difftestResults {
			if string(f.Path) == path {
				lines = append(lines, strings.Join(strings.Fields("Seen by running both sides of "+path+": "+f.Title+" "+f.Message), " "))
			}
		}
	}
	return strings.Join(lines, "\n")
}

// recallContext returns the memories and the earlier proved findings that are relevant to s and paths.
func (p plannerPass) recallContext(ctx context.Context, s step, paths []string) string {
	id, _ := p.Change.Repo.ID() // an error was already reported when the change was read
	repository, branch := sdk.Text(id), sdk.Text(p.Change.Branch)
	var pathBytes [][]byte
	for _, path := range paths {
		pathBytes = append(pathBytes, []byte(path))
	}
	var lines []string
	query := sdk.Text(excerpt.TruncateText(p.sourceReader.BuildView(s, 0).Diff, p.maxPromptBytes()))
	for _, m := range p.Plugins.RecallMemories(ctx, &sdk.RecallRequest{Repository: repository, Query: query, Paths: pathBytes, Branch: branch}) {
		lines = append(lines, "The team notes: "+m.Text)
	}
	for _, path := range paths {
		if old := p.Change.File(path).OldPath; old != "" {
			pathBytes = append(pathBytes, []byte(old))
		}
	}
	for _, v := range p.Plugins.GetFileHistory(ctx, &sdk.HistoryRequest{Repository: repository, Paths: pathBytes, Branch: branch}) {
		lines = append(lines, fmt.Sprintf("An earlier review proved in %s: %s", excerpt.QuotePath(string(v.Claim.GetPath())), v.Claim.GetTitle()))
	}
	return strings.Join(lines, "\n")
}

// buildCarry returns the carry for the next step, given the previous carry and this step's response.
func (p plannerPass) buildCarry(ctx context.Context, previous string, response plannerResponse) string {
	req := &sdk.CarryRequest{Previous: previous, Notes: sdk.Text(response.Notes), Budget: int32(p.Settings.Tuning.CarryTokens), CanCompress: true}
	for _, c := range response.Claims {
		req.Output += sdk.Text(fmt.Sprintf("Claimed in %s: %s\n", c.Path, c.Title))
	}
	resp := p.Plugins.BuildCarry(ctx, req)
	if resp.CompressPrompt != "" {
		builder := newPromptBuilder(loadRole("planner", "shortener", "notes"), fmt.Sprintf("Use at most %d words.\n", req.Budget/2), p.maxPromptBytes()+p.maxCarryBytes())
		builder.addSection("notes", resp.CompressPrompt, llm.SectionContent, builder.remainingBytes)
		var compressed plannerResponse
		_ = p.client.AskReviewer(ctx, p.reviewer, builder.Prompt, &compressed) // on failure, the stepper falls back to key phrases or the tail
		req.Compressed, req.CanCompress = sdk.Text(compressed.Notes), false
		resp = p.Plugins.BuildCarry(ctx, req)
	}
	p.Trace.AddEvent(trace.Event{Stage: Stage, Kind: "carry", Data: p.position, Text: fmt.Sprintf("%s produced a carry of %d tokens (%s)", p.position, llm.EstimateTokens(len(resp.Carry)), resp.Source)})
	return excerpt.TruncateText(resp.Carry, p.maxCarryBytes())
}

// runClosingSteps sends the lanes' carries to the Planner together, to find defects that span lanes. Carries
// that do not fit in one prompt are merged in rounds.
func (p plannerPass) runClosingSteps(ctx context.Context, carries []string) (claims []claim) {
	basePrompt := p.basePrompt
	basePrompt.Task, basePrompt.remainingBytes = lookUpTask("close"), basePrompt.remainingBytes-len(lookUpTask("close"))
	availableBytes := basePrompt.remainingBytes - basePrompt.remainingBytes/contextBudgetDivisor
	for carries = removeEmptyStrings(carries); len(carries) > 0; carries = removeEmptyStrings(carries) {
		groups := p.Plugins.GroupCarries(ctx, &sdk.CloseRequest{Carries: carries, Budget: int32(availableBytes / llm.CharsPerToken)})
		responses, next := make([]plannerResponse, len(groups)), make([]string, len(groups))
		p.runTasksConcurrently(len(groups), func(i int) {
			p := p.withPosition(0, p.position.Step+i+1)
			responses[i] = p.runClosingStep(ctx, basePrompt, carries, groups[i], availableBytes+p.maxCarryBytes())
			if len(groups) > 1 {
				next[i] = p.buildCarry(ctx, "", responses[i])
			}
		})
		for _, response := range responses {
			claims = append(claims, response.Claims...)
		}
		carries, p.position.Step = next, p.position.Step+len(groups)
	}
	return claims
}

func removeEmptyStrings(texts []string) []string {
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

func (p plannerPass) runClosingStep(ctx context.Context, builder promptBuilder, carries []string, group *sdk.Step, availableBytes int) plannerResponse {
	var notes []string
	for _, i := range group.Pieces {
		notes = append(notes, carries[i])
	}
	if len(strings.Join(notes, "\n")) > availableBytes {
		for i := range notes {
			notes[i] = excerpt.TruncateText(notes[i], availableBytes/len(notes)-1)
		}
	}
	builder.remainingBytes += p.maxCarryBytes() + llm.ComputeFenceSize("notes")
	builder.addSection("notes", strings.Join(notes, "\n"), llm.SectionContent, availableBytes)
	response, err := p.queryPlanner(ctx, builder, p.sourceReader.BuildView(p.lanes[0][0][:1], 0), "")
	if err != nil {
		p.recordFailure(err, "read", "the lanes' merged carries")
	}
	return response
}

package agent

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/agent/excerpt"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/llm"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/trace"
	"github.com/proven/proven/sdk"
)

// The threshold is divided by these values to get the budgets of a Planner prompt's sections other than the diff.
const (
	guidelinesBudgetDivisor = 8
	intentBudgetDivisor     = 16
	contextBudgetDivisor    = 4
)

// A step is the input of one Planner call, and a lane is a sequence of steps.
type (
	step []excerpt.Piece
	lane []step
)

// stepLayout is the division of the change into lanes and steps.
type stepLayout struct {
	// basePrompt is the common prefix of all Planner prompts, with its remaining budget.
	basePrompt promptBuilder
	lanes      []lane
	// omissionNotices report the input that the Planner does not receive.
	omissionNotices []result.Diagnostic
}

func (l *stepLayout) countSteps() int { return len(slices.Concat(l.lanes...)) }

func (s step) computeSize() (size int) {
	for _, p := range s {
		size += p.SizeBytes
	}
	return size
}

func (l lane) listPaths() (paths []string) {
	for _, p := range slices.Concat(l...) {
		paths = append(paths, p.File.Path)
	}
	return slices.Compact(paths)
}

// maxPromptBytes returns the size limit of a prompt, excluding its carry.
func (o *Orchestrator) maxPromptBytes() int {
	return o.Settings.Tuning.ThresholdTokens * llm.CharsPerToken
}

func (o *Orchestrator) maxCarryBytes() int { return o.Settings.Tuning.CarryTokens * llm.CharsPerToken }

// buildLayout divides the change into lanes. The step budget is independent of the change's content, so a push
// leaves the prompts of unaffected lanes unchanged.
func (o *Orchestrator) buildLayout(ctx context.Context) error {
	files, excludedPaths, err := excerpt.SelectReviewableFiles(ctx, o.Change)
	if len(excludedPaths) > 0 {
		o.omissionNotices = append(o.omissionNotices, result.CodeReviewerInputOmitted.Noticef("no model reads lock files or generated files (%d): %s", len(excludedPaths), result.FormatList(excludedPaths)))
	}
	var binary []string
	for _, f := range files {
		if f.IsBinary && f.Status != git.Deleted && f.Old.ID != f.New.ID {
			binary = append(binary, f.Path)
		}
	}
	if len(binary) > 0 { // one NUL in a comment makes a source file binary
		o.omissionNotices = append(o.omissionNotices, result.CodeReviewerInputOmitted.Noticef("no model reads the content of binary files (%d): %s", len(binary), result.FormatList(binary)))
	}
	o.basePrompt = o.buildBasePrompt()
	if err != nil || len(files) == 0 {
		return err
	}
	availableBytes, pieces := o.basePrompt.computeCapacity("change"), o.splitFiles(files, math.MaxInt32)
	if !o.Plugins.HasStepper() {
		o.lanes = []lane{{pieces}}
		return nil
	}
	// Each piece is rounded up to a token.
	requiredBytes := pieces.computeSize() + len(pieces)*llm.CharsPerToken
	if requiredBytes > availableBytes || requiredBytes+len(o.loadPathGuidelines(lane{pieces}.listPaths())) > availableBytes {
		availableBytes -= availableBytes / contextBudgetDivisor
		pieces = o.splitFiles(files, availableBytes-availableBytes%llm.CharsPerToken)
	}
	o.lanes = o.groupIntoLanes(ctx, pieces, availableBytes/llm.CharsPerToken)
	o.Trace.AddEvent(trace.Event{Stage: Stage, Kind: trace.KindDecision, ID: "d_steps", Data: o.Settings.Tuning,
		Text: fmt.Sprintf("%s in %s", result.FormatCount(o.countSteps(), "step"), result.FormatCount(len(o.lanes), "lane"))})
	return nil
}

func (o *Orchestrator) splitFiles(files []*git.File, maxBytes int) (pieces step) {
	for _, f := range files {
		pieces = append(pieces, excerpt.SplitDiff(f, maxBytes, o.Settings.Tuning.StepUnit == "hunk")...)
	}
	return pieces
}

func (o *Orchestrator) groupIntoLanes(ctx context.Context, pieces step, budget int) (lanes []lane) {
	req := &sdk.CutRequest{Budget: int32(budget), Framing: int32(o.Settings.Tuning.ThresholdTokens - budget), Carry: int32(o.Settings.Tuning.CarryTokens)}
	for _, p := range pieces {
		req.Pieces = append(req.Pieces, &sdk.Piece{Path: []byte(p.File.Path), Tokens: int32(llm.EstimateTokens(p.SizeBytes))})
	}
	for _, protoLane := range o.Plugins.CutChange(ctx, req) {
		l := make(lane, len(protoLane.Steps))
		for i, s := range protoLane.Steps {
			for _, piece := range slices.Sorted(slices.Values(s.Pieces)) {
				l[i] = append(l[i], pieces[piece])
			}
		}
		lanes = append(lanes, l)
	}
	return lanes
}

// buildBasePrompt returns the sections that all steps share. It excludes commit messages, because each push
// would then change every prompt.
func (o *Orchestrator) buildBasePrompt() promptBuilder {
	planner := loadRole("planner", "planner", "claims")
	planner.Instructions += lookUpPromptLine("focus.txt", o.Plan.Class())
	builder := newPromptBuilder(planner, "", o.maxPromptBytes())
	builder.remainingBytes -= len(lookUpTask("again")+lookUpTask("last")) + llm.ComputeFenceSize("notes")
	builder.addSection("guidelines", o.loadRootGuidelines(), llm.SectionShared, o.maxPromptBytes()/guidelinesBudgetDivisor)
	builder.addSection("intent", strings.TrimSpace(o.IntentText+"\n"+o.PullRequestText), llm.SectionShared, o.maxPromptBytes()/intentBudgetDivisor)
	return *builder
}

// computeContextBudget returns the maximum bytes of context that s may add to its diff. A step that exceeds
// the threshold, as with Markovian off, gets the default budget.
func (o *Orchestrator) computeContextBudget(s step) int {
	if availableBytes := o.basePrompt.computeCapacity("change") - s.computeSize(); availableBytes >= 0 && o.Plugins.HasStepper() {
		return min(availableBytes, o.maxPromptBytes()/contextBudgetDivisor)
	}
	return o.maxPromptBytes() / contextBudgetDivisor
}

// EstimateUsage returns the Planner's estimated token usage with an empty response cache.
func (o *Orchestrator) EstimateUsage() (u result.Usage, diagnostics []result.Diagnostic) {
	u = result.Usage{Source: "estimated"}
	basePromptBytes, carry := o.basePrompt.Size(), min(o.maxCarryBytes(), llm.ExpectedAnswerTokens*llm.CharsPerToken/2)
	for range o.passReviewers {
		for _, s := range slices.Concat(o.lanes...) {
			u.Calls++
			u.InputTokens += llm.EstimateTokens(basePromptBytes + s.computeSize() + o.computeContextBudget(s)/2)
		}
		u.InputTokens += llm.EstimateTokens(carry * (o.countSteps() - len(o.lanes)))
		if len(o.lanes) > 1 {
			closingStepCount := 1 + carry*len(o.lanes)/o.basePrompt.computeCapacity("notes")
			u.Calls, u.InputTokens = u.Calls+closingStepCount, u.InputTokens+llm.EstimateTokens(closingStepCount*basePromptBytes+carry*len(o.lanes))
		}
	}
	u.OutputTokens = u.Calls * llm.ExpectedAnswerTokens
	if u.Calls > 0 {
		diagnostics = append(diagnostics, result.CodeUsageEstimate.Noticef("the estimate covers the Planner with an empty cache; each claim adds about three model calls"))
	}
	if limit := o.Settings.MaxTokens; limit > 0 && u.InputTokens+u.OutputTokens > limit {
		diagnostics = append(diagnostics, result.CodeTokenLimit.Noticef("the estimate is above max_tokens (%d), so the review may end incomplete", limit))
	}
	return u, diagnostics
}

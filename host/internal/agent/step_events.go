package agent

import (
	"fmt"

	"github.com/proven/proven/host/internal/agent/excerpt"
	"github.com/proven/proven/host/internal/llm"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/trace"
)

// StepPosition identifies a step within a review. All fields are 1-based, except that closing steps have Lane 0.
type StepPosition struct {
	Pass int `json:"pass"`
	Lane int `json:"lane"`
	Step int `json:"step"`
}

// Step is the Data of a "step" event, which records one Planner prompt. Its token counts are estimates, and
// PromptTokens includes CarryTokens.
type Step struct {
	StepPosition
	Reviewer     string                   `json:"reviewer"`
	Paths        result.List[result.Path] `json:"paths"`
	PromptTokens int                      `json:"prompt_tokens"`
	CarryTokens  int                      `json:"carry_tokens"`
	// Round counts the Planner's earlier requests for more code in this step.
	Round int `json:"round"`
}

func (position StepPosition) String() string {
	if position.Lane == 0 {
		return fmt.Sprintf("closing step %d", position.Step)
	}
	return fmt.Sprintf("lane %d, step %d", position.Lane, position.Step)
}

func (p plannerPass) withPosition(lane, step int) plannerPass {
	p.position.Lane, p.position.Step = lane, step
	return p
}

func (p plannerPass) traceStep(prompt llm.Prompt, view *excerpt.View, round int) {
	s := Step{StepPosition: p.position, Reviewer: p.reviewer.Name, PromptTokens: prompt.EstimateTokens(), Round: round}
	for _, section := range prompt.Sections {
		if section.Name == "notes" {
			s.CarryTokens = llm.EstimateTokens(len(section.Text))
		}
	}
	if p.position.Lane > 0 {
		for _, path := range view.ListPaths() {
			s.Paths = append(s.Paths, result.Path(path))
		}
	}
	p.Trace.AddEvent(trace.Event{Stage: Stage, Kind: "step", Data: s, Text: fmt.Sprintf("%s reads %s: %d tokens", s.Reviewer, p.position, s.PromptTokens)})
}

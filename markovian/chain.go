package markovian

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"strings"
)

// The markers with which a model ends a step.
const (
	checkpointMarker = "[STATE_CHECKPOINT]"
	completeMarker   = "[TASK_COMPLETE]"
)

var (
	//go:embed prompts/step.txt
	stepPrompt string
	//go:embed prompts/compress.txt
	compressionPrompt string
	//go:embed prompts/reflect.txt
	reflectPrompt string
)

// Model returns a language model's response to prompt.
type Model func(ctx context.Context, prompt string) (Reply, error)

// Reply is a model's response.
type Reply struct {
	Text string
	// TokenCount is the provider's token count of Text, or 0 if it reported none.
	TokenCount int
}

// Chain runs bounded steps against a model until a goal is met.
type Chain struct {
	Config Config
	Model  Model
	// EnableReflection enables a final model call that evaluates a completed run.
	EnableReflection bool
}

// Run is the result of [Chain.Run].
type Run struct {
	// Config is a copy of the configuration that the chain ran with.
	Config Config
	// Steps holds each step's text, without markers, and its token count.
	Steps []Reply
	// Label is Measured only when the provider counted every step.
	Label Label
	// IsComplete is false if the chain reached MaxSteps or failed.
	IsComplete bool

	Reflection string
	// ReflectionErr is the error of the reflection call. It does not fail the run.
	ReflectionErr error
}

// Run executes steps until the model emits the completion marker or MaxSteps is reached. With an error, it
// still returns the steps that finished.
func (c Chain) Run(ctx context.Context, goal string) (run Run, err error) {
	run = Run{Config: c.Config, Label: Measured}
	goalErr := checkRange("the token count of the goal's prompt", EstimateTokens(stepPrompt+goal), 0, c.Config.StepTokens)
	if err := cmp.Or(c.Config.Validate(), goalErr); err != nil {
		return run, err
	}
	var carry string
	for !run.IsComplete && len(run.Steps) < c.Config.MaxSteps {
		if carry, err = c.runStep(ctx, &run, goal, carry); err != nil {
			return run, fmt.Errorf("step %d: %w", len(run.Steps)+1, err)
		}
	}
	if run.IsComplete && c.EnableReflection {
		reply, err := c.callModel(ctx, reflectPrompt, goal, carry)
		run.Reflection, _, _ = parseMarkers(reply.Text)
		run.ReflectionErr = err
	}
	return run, nil
}

// runStep calls the model with goal and carry, appends the step to run and returns the next carry.
func (c Chain) runStep(ctx context.Context, run *Run, goal, carry string) (string, error) {
	reply, err := c.callModel(ctx, stepPrompt, goal, carry)
	if err != nil {
		return "", err
	}
	h := Handover{PreviousCarry: carry, MeasuredTokens: reply.TokenCount, TokenBudget: c.Config.CarryTokens}
	h.Output, h.Checkpoint, run.IsComplete = parseMarkers(reply.Text)
	h.CanCompress = !run.IsComplete && len(run.Steps)+1 < c.Config.MaxSteps
	next, err := h.Advance()
	if next.CompressionInput != "" {
		// If compression fails, Advance falls back to the next source.
		if summary, err := c.callModel(ctx, compressionPrompt, h.TokenBudget*charsPerToken, next.CompressionInput); err == nil {
			h.CompressedText = summary.Text
		}
		h.CanCompress = false
		next, err = h.Advance()
	}
	run.Steps = append(run.Steps, Reply{h.Output, next.ResponseTokens})
	if next.Label == Estimated {
		run.Label = Estimated
	}
	return next.Carry, err
}

func (c Chain) callModel(ctx context.Context, promptFormat string, args ...any) (Reply, error) {
	if err := ctx.Err(); err != nil {
		return Reply{}, err
	}
	return c.Model(ctx, fmt.Sprintf(promptFormat, args...))
}

func parseMarkers(text string) (output, checkpoint string, complete bool) {
	output, checkpoint, _ = strings.Cut(strings.ReplaceAll(text, completeMarker, ""), checkpointMarker)
	return strings.TrimSpace(output), checkpoint, strings.Contains(text, completeMarker)
}

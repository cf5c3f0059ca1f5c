package markovian_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/proven/proven/markovian"
)

var testConfig = markovian.Config{StepTokens: 4000, MaxSteps: 24, CarryTokens: 640}

// scriptedModel returns fixed responses in order, and fails after the last one.
type scriptedModel struct {
	responses  []string
	tokenCount int
	prompts    []string
}

var errNoResponse = errors.New("the scripted model has no more responses")

func (s *scriptedModel) generateReply(_ context.Context, prompt string) (markovian.Reply, error) {
	s.prompts = append(s.prompts, prompt)
	if len(s.prompts) > len(s.responses) {
		return markovian.Reply{}, errNoResponse
	}
	return markovian.Reply{Text: s.responses[len(s.prompts)-1], TokenCount: s.tokenCount}, nil
}

// newScriptedModel returns a model that completes at step stepCount and reports the given token count for each response.
func newScriptedModel(stepCount, tokenCount int) *scriptedModel {
	s := &scriptedModel{tokenCount: tokenCount}
	for i := 1; i < stepCount; i++ {
		s.responses = append(s.responses, fmt.Sprintf("work %d\n[STATE_CHECKPOINT]\nthe parts up to number %d are finished", i, i))
	}
	s.responses = append(s.responses, fmt.Sprintf("work %d [TASK_COMPLETE]", stepCount))
	return s
}

func mustRunChain(t *testing.T, c markovian.Chain) markovian.Run {
	t.Helper()
	run, err := c.Run(t.Context(), "count the parts")
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func TestConformance(t *testing.T) {
	t.Run("eff-001", func(t *testing.T) {
		// The specification counts input tokens only, so each step's own output is subtracted.
		const framing, goal, prompt, output = 400, 200, 300, 1200
		cost := markovian.Config{CarryTokens: 800}.EstimateCost(framing+goal+prompt-output, slices.Repeat([]int{output}, 20))
		if cost.TokensWithHistory != 246000 || cost.TokensWithCarry != 34000 || math.Abs(cost.SavedFraction()-0.8618) > 0.0001 {
			t.Errorf("got %+v, saving %v", cost, cost.SavedFraction())
		}
	})
	t.Run("snap-001", func(t *testing.T) {
		if run := mustRunChain(t, markovian.Chain{Config: testConfig, Model: newScriptedModel(3, 0).generateReply}); run.Config != testConfig {
			t.Errorf("the run kept %+v", run.Config)
		}
	})
	t.Run("snap-002", func(t *testing.T) {
		chain := markovian.Chain{Config: testConfig, Model: newScriptedModel(4, 1000).generateReply}
		chain.Config.CarryTokens = 512
		earlier := mustRunChain(t, chain)
		chain.Config.CarryTokens, chain.Model = 2048, newScriptedModel(4, 1000).generateReply
		later := mustRunChain(t, chain)
		if a, b := earlier.Cost(), later.Cost(); a.TokensWithHistory != 10000 || a.TokensWithCarry != 6048 || b.TokensWithCarry != 12192 {
			t.Errorf("got %+v, then %+v", a, b)
		}
	})
	t.Run("ovl-001", func(t *testing.T) {
		assertOutOfRange(t, "OverlapTokens", func(c *markovian.Config) *int { return &c.OverlapTokens }, 64)
	})
	t.Run("lab-001", func(t *testing.T) {
		for tokens, expected := range map[int]markovian.Label{0: markovian.Estimated, 7: markovian.Measured} {
			run := mustRunChain(t, markovian.Chain{Config: testConfig, Model: newScriptedModel(2, tokens).generateReply})
			if run.Label != expected || run.Steps[0].TokenCount == 0 || run.Cost().Label != markovian.Estimated {
				t.Errorf("with a provider's count of %d: %+v", tokens, run)
			}
		}
	})
	t.Run("ref-001", func(t *testing.T) {
		run := mustRunChain(t, markovian.Chain{Config: testConfig, Model: newScriptedModel(1, 0).generateReply, EnableReflection: true})
		if !run.IsComplete || !errors.Is(run.ReflectionErr, errNoResponse) {
			t.Errorf("after a failed reflection: %+v", run)
		}
		s := &scriptedModel{responses: []string{"[TASK_COMPLETE]", "all met [TASK_COMPLETE]"}}
		if run = mustRunChain(t, markovian.Chain{Config: testConfig, Model: s.generateReply, EnableReflection: true}); run.Reflection != "all met" {
			t.Errorf("after a reflection: %+v", run)
		}
	})
	t.Run("mrk-001", func(t *testing.T) {
		run := mustRunChain(t, markovian.Chain{Config: testConfig, Model: newScriptedModel(3, 1).generateReply})
		if actual := fmt.Sprint(run.Steps); !run.IsComplete || actual != "[{work 1 1} {work 2 1} {work 3 1}]" {
			t.Errorf("complete %v with %s", run.IsComplete, actual)
		}
	})
	t.Run("cfg-001", func(t *testing.T) {
		assertOutOfRange(t, "StepTokens", func(c *markovian.Config) *int { return &c.StepTokens }, 128, 999, 128001)
		assertOutOfRange(t, "MaxSteps", func(c *markovian.Config) *int { return &c.MaxSteps }, 0, 33)
		assertOutOfRange(t, "CarryTokens", func(c *markovian.Config) *int { return &c.CarryTokens }, 127, 32769)
		for _, edge := range []markovian.Config{
			{StepTokens: 1000, MaxSteps: 1, CarryTokens: 128},
			{StepTokens: 128000, MaxSteps: 32, CarryTokens: 32768},
		} {
			mustRunChain(t, markovian.Chain{Config: edge, Model: newScriptedModel(1, 0).generateReply})
		}
	})
}

// assertOutOfRange checks that each of values is rejected with the field's name before a model is called.
func assertOutOfRange(t *testing.T, name string, field func(*markovian.Config) *int, values ...int) {
	t.Helper()
	for _, value := range values {
		chain := markovian.Chain{Config: testConfig}
		*field(&chain.Config) = value
		_, err := chain.Run(t.Context(), "goal")
		if bound, ok := errors.AsType[*markovian.BoundError](err); !ok || bound.Name != name || bound.Value != value {
			t.Errorf("%s = %d gave %v", name, value, err)
		}
	}
}

func TestStepPromptContainsCarryButNoHistory(t *testing.T) {
	s := newScriptedModel(30, 0)
	if run := mustRunChain(t, markovian.Chain{Config: testConfig, Model: s.generateReply}); run.IsComplete || len(run.Steps) != testConfig.MaxSteps {
		t.Errorf("complete %v after %d steps", run.IsComplete, len(run.Steps))
	}
	third := s.prompts[2]
	if !strings.Contains(third, "count the parts") || !strings.Contains(third, "number 2") ||
		strings.Contains(third, "number 1") || strings.Contains(third, "work 2") {
		t.Errorf("the third prompt is %q", third)
	}
}

func TestLongOutputWithoutCheckpointIsCompressed(t *testing.T) {
	s := &scriptedModel{responses: []string{strings.Repeat("ramble ", 2000), "the first half of the parts is counted"}}
	run, err := markovian.Chain{Config: testConfig, Model: s.generateReply}.Run(t.Context(), "goal")
	if !errors.Is(err, errNoResponse) || len(run.Steps) != 1 || run.IsComplete {
		t.Errorf("a failed second step gave %d steps and %v", len(run.Steps), err)
	}
	if second := s.prompts[2]; !strings.Contains(second, s.responses[1]) || strings.Contains(second, "ramble") {
		t.Errorf("the second step's prompt is %q", second)
	}
}

// Package markovian runs a long task as a sequence of bounded steps. Each step receives the goal and a
// size-limited carry instead of the history, so the prompt size is independent of the number of steps.
//
// [Handover.Advance] is the stateless transition from one step to the next, and [Cut] divides input into
// lanes of steps; both are for callers that run the steps themselves. [Chain] runs the same transition in
// a loop against a model.
package markovian

import (
	"cmp"
	"fmt"
)

// charsPerToken is the ratio behind every token count that no provider measured. It is applied to
// bytes, so non-ASCII text is never underestimated.
const charsPerToken = 4

// EstimateTokens returns the estimated token count of text.
func EstimateTokens(text string) int { return (len(text) + charsPerToken - 1) / charsPerToken }

// Config holds the limits of a chain.
type Config struct {
	// StepTokens limits a step's prompt, excluding its carry: 1,000 to 128,000.
	StepTokens int
	// MaxSteps limits the number of steps: 1 to 32.
	MaxSteps int
	// CarryTokens limits the carry: 128 to 32,768.
	CarryTokens int
	// OverlapTokens must be 0, because a step receives only the carry of the previous step.
	OverlapTokens int
}

// BoundError reports a value that is out of range. Values are never clamped.
type BoundError struct {
	Name            string
	Value, Min, Max int
}

func (e *BoundError) Error() string {
	return fmt.Sprintf("%s is %d; use %d to %d", e.Name, e.Value, e.Min, e.Max)
}

// checkRange returns a [*BoundError] with the given name if value is outside [minValue, maxValue].
func checkRange(name string, value, minValue, maxValue int) error {
	if value < minValue || value > maxValue {
		return &BoundError{name, value, minValue, maxValue}
	}
	return nil
}

func checkCarryTokens(tokenCount int) error { return checkRange("CarryTokens", tokenCount, 128, 32768) }

// Validate returns a [*BoundError] for the first field that is out of range.
func (c Config) Validate() error {
	return cmp.Or(
		checkRange("StepTokens", c.StepTokens, 1000, 128000),
		checkRange("MaxSteps", c.MaxSteps, 1, 32),
		checkCarryTokens(c.CarryTokens),
		checkRange("OverlapTokens", c.OverlapTokens, 0, 0),
	)
}

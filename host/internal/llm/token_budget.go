package llm

import (
	"fmt"
	"sync"

	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/trace"
)

// ExpectedAnswerTokens is the estimated size of one answer.
const ExpectedAnswerTokens = 250

// tokenBudget counts the tokens of a review and enforces max_tokens.
type tokenBudget struct {
	maxTokens int

	reservationReleased *sync.Cond
	reservedTokens      int
	usage               result.Usage
}

// reserveTokens reserves the estimated cost of a call until releaseReservation reports the actual cost.
// If the limit could be exceeded, it first waits for the calls in flight to finish.
func (b *tokenBudget) reserveTokens(inputTokens int) (releaseReservation func(*trace.ModelCall), err error) {
	b.reservationReleased.L.Lock()
	defer b.reservationReleased.L.Unlock()
	estimate := inputTokens + ExpectedAnswerTokens
	for b.maxTokens > 0 && b.usage.InputTokens+b.usage.OutputTokens+b.reservedTokens+estimate > b.maxTokens {
		if b.reservedTokens == 0 {
			return nil, fmt.Errorf("max_tokens is %d, and another call would exceed it; increase it and review again, which reuses the cached answers", b.maxTokens)
		}
		b.reservationReleased.Wait()
	}
	b.reservedTokens += estimate
	return func(cost *trace.ModelCall) { b.releaseReservation(estimate, cost) }, nil
}

func (b *tokenBudget) releaseReservation(reservedTokens int, cost *trace.ModelCall) {
	b.reservationReleased.L.Lock()
	defer b.reservationReleased.L.Unlock()
	defer b.reservationReleased.Broadcast()
	b.reservedTokens -= reservedTokens
	if cost.InputTokens > 0 {
		b.usage.Calls++
		b.usage.InputTokens += cost.InputTokens
		b.usage.OutputTokens += cost.OutputTokens
	}
	if cost.Estimated {
		b.usage.Source = "estimated"
	}
}

// Usage returns the token usage so far. Its Source is "measured" only if every reviewer
// reported its own token counts.
func (c *Client) Usage() result.Usage {
	c.budget.reservationReleased.L.Lock()
	defer c.budget.reservationReleased.L.Unlock()
	return c.budget.usage
}

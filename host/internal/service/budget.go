package service

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/trace"
)

// tokenReservation is one review's share of its repository's daily token budget. It is charged in advance, so that
// neither concurrent nor killed reviews can exceed the budget.
type tokenReservation struct {
	repository string
	day        time.Time
	// maxTokens is the review's max_tokens. isReduced is true if the remaining budget lowered it.
	maxTokens, chargedTokens int
	isReduced                bool
	usedTokens               atomic.Int64
}

func (s *service) reserveTokens(ctx context.Context, key pullRequestKey) (*tokenReservation, error) {
	r := &tokenReservation{repository: key.ForgeURL + "/" + key.Repository, day: time.Now().UTC(), maxTokens: s.MaxTokens}
	budget := s.Serve.DailyTokenBudget
	if budget == 0 {
		return r, nil
	}
	if r.maxTokens == 0 {
		r.maxTokens = max(budget/20, 1)
	}
	total, err := s.chargeTokens(ctx, r, r.maxTokens)
	if excess := min(total-budget, r.maxTokens); err == nil && excess > 0 {
		_, err = s.chargeTokens(ctx, r, -excess)
		r.maxTokens, r.isReduced = max(r.maxTokens-excess, 1), true // 0 would mean unlimited.
	}
	return r, err
}

func (s *service) chargeTokens(ctx context.Context, r *tokenReservation, tokenCount int) (total int, err error) {
	if err = s.db.QueryRow(ctx, readSQL("add_token_usage"), r.repository, r.day, tokenCount).Scan(&total); err == nil {
		r.chargedTokens += tokenCount
	}
	return total, err
}

func (r *tokenReservation) recordUsage(e trace.Event) {
	if call, ok := e.Data.(trace.ModelCall); ok && !call.Cached {
		r.usedTokens.Add(int64(call.InputTokens + call.OutputTokens))
	}
}

// refundUnusedTokens returns the unused part of r to the budget, even if ctx is cancelled.
func (s *service) refundUnusedTokens(ctx context.Context, r *tokenReservation) {
	s.metrics.tokensTotal.Add(float64(r.usedTokens.Load()))
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), responseTimeout)
	defer cancel()
	if _, err := s.chargeTokens(ctx, r, int(r.usedTokens.Load())-r.chargedTokens); err != nil {
		s.log.Warn("refunding unused tokens failed", "repository", r.repository, "error", err)
	}
}

func (r *tokenReservation) buildDiagnostics(res *result.Result) []result.Diagnostic {
	if !r.isReduced || !result.HasIncompleteDiagnostic(res.Diagnostics) {
		return nil
	}
	return []result.Diagnostic{result.CodeTokenLimit.Noticef("this repository has used nearly all of its tokens for %s (UTC); push again tomorrow, or raise serve.daily_tokens", r.day.Format(time.DateOnly))}
}

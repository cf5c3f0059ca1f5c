// Package llm sends prompts to reviewers. It selects the eligible reviewers, masks and
// fences each prompt, parses the answer with one repair attempt, and caches answers by
// content so that no prompt is sent twice.
package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/proven/proven/host/internal/cache"
	"github.com/proven/proven/host/internal/mask"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/host/internal/trace"
)

// maxConsecutiveFailures is the number of failed calls in a row after which a reviewer is
// not called again, so that a large review ends promptly when a server is down.
const maxConsecutiveFailures = 3

// Config holds the dependencies and limits of a Client.
type Config struct {
	// Masker masks every prompt. If masking fails, no model is called.
	Masker *mask.Masker
	// Cache stores answers. The zero value stores nothing.
	Cache                  cache.FileCache
	Concurrency, MaxTokens int
	// Timeout limits each call, including its retries.
	Timeout time.Duration
	// OutputRecording collects every answer. ReplayRecording, or else ScriptedModel, replaces all model calls.
	OutputRecording, ReplayRecording *Recording
	ScriptedModel                    func(agent, prompt string) string
	Trace                            *trace.Trace
}

// Client calls the reviewers of one review. It is safe for concurrent use.
type Client struct {
	Config
	semaphore     chan struct{}
	budget        *tokenBudget
	inFlightCalls singleflight.Group

	mu        sync.Mutex
	reviewers map[string]*reviewerState
}

type reviewerState struct {
	getProvider             func() provider
	hasAnswered             bool
	consecutiveFailureCount int
	lastErr                 error
}

// New returns a client for c. It opens no connection and starts no process.
func New(c Config) *Client {
	budget := &tokenBudget{maxTokens: c.MaxTokens, usage: result.Usage{Source: "measured"}, reservationReleased: sync.NewCond(&sync.Mutex{})}
	return &Client{Config: c, semaphore: make(chan struct{}, c.Concurrency), budget: budget, reviewers: map[string]*reviewerState{}}
}

// AskReviewer sends p to reviewer, and decodes the answer into target, which must be a pointer.
func (c *Client) AskReviewer(ctx context.Context, reviewer settings.Reviewer, p Prompt, target any) error {
	p, err := c.maskPrompt(ctx, p)
	if err != nil {
		return fmt.Errorf("no model was called, since secrets could not be masked: %w", err)
	}
	answer, err := c.getAnswer(ctx, reviewer, p, target)
	if err != nil {
		return err
	}
	c.withReviewerState(reviewer, func(r *reviewerState) { r.hasAnswered = true })
	if c.OutputRecording != nil {
		c.OutputRecording.addExchange(recordedExchange{p.computeKey(SectionShared, reviewer.Name), reviewer.Name, p.Agent, p.buildRequest().String(), answer})
	}
	return decodeAnswer(answer, target)
}

// HasAnswered reports whether reviewer has returned an answer, including a cached one.
func (c *Client) HasAnswered(reviewer settings.Reviewer) (hasAnswered bool) {
	c.withReviewerState(reviewer, func(r *reviewerState) { hasAnswered = r.hasAnswered })
	return hasAnswered
}

func (c *Client) withReviewerState(reviewer settings.Reviewer, access func(*reviewerState)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reviewers[reviewer.Name] == nil {
		c.reviewers[reviewer.Name] = &reviewerState{getProvider: sync.OnceValue(func() provider { return providerFactories[reviewer.Provider](reviewer) })}
	}
	access(c.reviewers[reviewer.Name])
}

// maskPrompt masks each section of p before it is fenced, because a fence's nonce is derived from its text.
func (c *Client) maskPrompt(ctx context.Context, p Prompt) (Prompt, error) {
	var allText strings.Builder
	for _, s := range p.Sections {
		allText.WriteString(s.Text + "\n")
	}
	_, err := c.Masker.MaskText(ctx, allText.String())
	p.Sections = slices.Clone(p.Sections)
	for i, s := range p.Sections {
		p.Sections[i].Text = c.Masker.MaskKnownSecrets(s.Text)
	}
	return p, err
}

func (c *Client) getAnswer(ctx context.Context, reviewer settings.Reviewer, p Prompt, target any) (json.RawMessage, error) {
	if c.ReplayRecording != nil {
		e, isRecorded := c.ReplayRecording.exchanges[p.computeKey(SectionShared, reviewer.Name)]
		if !isRecorded {
			return nil, fmt.Errorf("the recording has no answer to this %s prompt; the change, its settings or Proven differ from the recorded review", p.Agent)
		}
		c.traceCall(trace.ModelCall{Reviewer: reviewer.Name, Agent: p.Agent, Cached: true}, "replayed")
		return e.Answer, nil
	}
	key := p.computeKey(SectionMemory, formatReviewerIdentity(reviewer))
	answer, err, _ := c.inFlightCalls.Do(key, func() (any, error) {
		for _, name := range slices.Compact([]string{key, key + p.Scope}) {
			if cached := c.Cache.Get(name + ".json"); json.Valid(cached) {
				c.traceCall(trace.ModelCall{Reviewer: reviewer.Name, Agent: p.Agent, Cached: true}, "cached")
				return json.RawMessage(cached), nil
			}
		}
		answer, err := c.requestAnswer(ctx, reviewer, p.buildRequest(), target)
		if err == nil {
			c.Cache.Put(key+p.Scope+".json", answer)
		}
		return answer, err
	})
	return answer.(json.RawMessage), err
}

// PinAnswer caches the answer to p without p.Scope, so that it stays valid when the scope changes.
func (c *Client) PinAnswer(ctx context.Context, reviewer settings.Reviewer, p Prompt) {
	p, err := c.maskPrompt(ctx, p)
	key := p.computeKey(SectionMemory, formatReviewerIdentity(reviewer))
	if cached := c.Cache.Get(key + p.Scope + ".json"); err == nil && cached != nil {
		c.Cache.Put(key+".json", cached)
	}
}

// formatReviewerIdentity serializes every setting of r that can affect its answers, for the cache key.
func formatReviewerIdentity(r settings.Reviewer) string {
	id, _ := json.Marshal([]any{r.Provider, r.Model, r.Command, resolveEndpoint(r).baseURL, r.Temperature})
	return string(id)
}

// requestAnswer calls reviewer, and retries once with a repair prompt if the answer cannot be parsed.
func (c *Client) requestAnswer(ctx context.Context, reviewer settings.Reviewer, req request, target any) (json.RawMessage, error) {
	for isRepair := false; ; isRepair = true {
		resp, err := c.sendRequestWithinLimits(ctx, reviewer, req)
		if err != nil {
			return nil, err
		}
		answer, err := resp.parseAnswer(req.Role, target)
		if err == nil {
			// A server can echo its API key, and a command can read the operator's files.
			return c.Masker.MaskJSON(ctx, answer)
		} else if isRepair {
			if resp.isTruncated {
				err = fmt.Errorf("%w; increase its max_output_tokens", err)
			}
			return nil, fmt.Errorf("reviewer %s gave no usable %s answer in two attempts: %w", reviewer.Name, req.Agent, err)
		}
		req.text += fmt.Sprintf("\nYour last answer could not be used: %.60s. Answer briefly, with the JSON object alone.\n", err)
	}
}

// sendRequestWithinLimits sends req once a concurrency slot and enough of the token budget are available.
func (c *Client) sendRequestWithinLimits(ctx context.Context, reviewer settings.Reviewer, req request) (completion, error) {
	select {
	case c.semaphore <- struct{}{}:
		defer func() { <-c.semaphore }()
	case <-ctx.Done():
		return completion{}, context.Cause(ctx)
	}
	prompt := req.String()
	usage := trace.ModelCall{Reviewer: reviewer.Name, Agent: req.Agent}
	releaseReservation, err := c.budget.reserveTokens(EstimateTokens(len(prompt)))
	if err != nil {
		return completion{}, err
	}
	defer releaseReservation(&usage)
	resp, err := c.sendRequest(ctx, reviewer, req)
	if err != nil {
		return resp, err
	}
	usage.Estimated = resp.inputTokens == 0
	usage.InputTokens, usage.OutputTokens = resp.inputTokens, resp.outputTokens
	if usage.Estimated {
		usage.InputTokens, usage.OutputTokens = EstimateTokens(len(prompt)), EstimateTokens(len(resp.text))
	}
	c.traceCall(usage, "answered")
	return resp, nil
}

// sendRequest sends req to reviewer, unless its last maxConsecutiveFailures calls failed.
func (c *Client) sendRequest(ctx context.Context, reviewer settings.Reviewer, req request) (completion, error) {
	if c.ScriptedModel != nil {
		return completion{text: c.ScriptedModel(req.Agent, req.String())}, nil
	}
	var state reviewerState
	c.withReviewerState(reviewer, func(r *reviewerState) { state = *r })
	if state.consecutiveFailureCount >= maxConsecutiveFailures {
		return completion{}, state.lastErr
	}
	callCtx, cancel := context.WithTimeoutCause(ctx, c.Timeout, fmt.Errorf("timed out after %s; increase --timeout", c.Timeout))
	defer cancel()
	resp, err := state.getProvider()(callCtx, req)
	if err != nil {
		err = c.wrapCallError(ctx, reviewer, cmp.Or(context.Cause(callCtx), err))
	}
	c.withReviewerState(reviewer, func(r *reviewerState) {
		r.consecutiveFailureCount, r.lastErr = r.consecutiveFailureCount+1, err
		if err == nil {
			r.consecutiveFailureCount = 0
		}
	})
	return resp, err
}

// wrapCallError masks err before truncating it, because truncation could split a secret so that it no longer matches.
func (c *Client) wrapCallError(ctx context.Context, reviewer settings.Reviewer, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("reviewer %s was cancelled before it answered: %w", reviewer.Name, context.Cause(ctx))
	}
	return fmt.Errorf("reviewer %s failed: %.400s", reviewer.Name, strings.Join(strings.Fields(c.Masker.MaskKnownSecrets(err.Error())), " "))
}

func (c *Client) traceCall(usage trace.ModelCall, outcome string) {
	c.Trace.AddEvent(trace.Event{Stage: "agents", Kind: trace.KindModelCall, Data: usage, Text: fmt.Sprintf("%s (%s): %s", usage.Agent, usage.Reviewer, outcome)})
}

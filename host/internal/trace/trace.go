// Package trace records the events of one review. Every stage writes to it; progress output, `proven explain` and the
// fold read it.
package trace

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/proven/proven/host/internal/statedir"
)

// These are the event kinds that several packages read. A stage may define others.
const (
	// KindProgress describes the operation that a stage is starting.
	KindProgress = "progress"
	// KindDecision records a choice and its reason.
	KindDecision = "decision"
	// KindModelCall is one model call; its Data is a [ModelCall].
	KindModelCall = "call"
	// KindVerdict is the outcome of the claim that Event.ID identifies.
	KindVerdict = "verdict"
	// KindEnded is the last event; its Data is the *result.Result.
	KindEnded = "ended"
)

// Event is one line of a trace.
type Event struct {
	Time  time.Time `json:"time"`
	Stage string    `json:"stage"`
	Kind  string    `json:"kind"`
	// ID identifies the decision or the finding that the event refers to.
	ID   string `json:"id,omitempty"`
	Text string `json:"text,omitempty"`
	Data any    `json:"data,omitempty"`
}

// ModelCall holds the token usage of one call to a reviewer.
type ModelCall struct {
	Reviewer     string `json:"reviewer"`
	Agent        string `json:"agent"`
	InputTokens  int    `json:"input_tokens"`
	OutputTokens int    `json:"output_tokens"`
	Estimated    bool   `json:"estimated"`
	// Cached is set if the response came from the cache and used no tokens.
	Cached bool `json:"cached"`
}

// Trace collects events from any goroutine. A nil Trace discards them.
type Trace struct {
	// ID identifies the review. IDs sort chronologically.
	ID        string
	StartTime time.Time

	mu      sync.Mutex
	events  []Event
	onEvent func(Event)
}

// New starts a trace. onEvent, if not nil, is called for each event in order.
func New(onEvent func(Event)) *Trace {
	now := time.Now().UTC()
	id := now.Format("20060102T150405.000000") + "-" + strings.ToLower(rand.Text()[:6])
	return &Trace{ID: id, StartTime: now, onEvent: onEvent}
}

// AddEvent timestamps and records e.
func (t *Trace) AddEvent(e Event) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	e.Time = time.Now().UTC()
	t.events = append(t.events, e)
	if t.onEvent != nil {
		t.onEvent(e)
	}
}

// AddProgress records a KindProgress event for stage.
func (t *Trace) AddProgress(stage, format string, args ...any) {
	t.AddEvent(Event{Stage: stage, Kind: KindProgress, Text: fmt.Sprintf(format, args...)})
}

// Events returns a copy of the events recorded so far.
func (t *Trace) Events() []Event {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.events)
}

// Path returns the path of the file that Save writes in dir.
func (t *Trace) Path(dir string) string { return filepath.Join(dir, t.ID+".jsonl") }

// Save atomically writes the trace to dir as JSON Lines, after passing the content through mask.
func (t *Trace) Save(dir string, mask func([]byte) []byte) error {
	var lines bytes.Buffer
	enc := json.NewEncoder(&lines)
	for _, e := range t.Events() {
		if err := enc.Encode(e); err != nil {
			return err
		}
	}
	return statedir.WriteAtomically(t.Path(dir), mask(lines.Bytes()))
}

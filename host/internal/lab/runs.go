package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/lab/samples"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/review"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/host/internal/trace"
)

// The lab keeps the newest maxRuns runs, of which at most maxPendingRuns may be unfinished.
const (
	maxRuns        = 50
	maxPendingRuns = 8
)

// sampleRun is the state of one review of a sample.
type sampleRun struct {
	ID       int
	Sample   samples.Sample
	Switches settings.Switches
	// IsScripted is true unless the lab was started with a real reviewer.
	IsScripted bool
	IsDone     bool
	Duration   time.Duration
	// Error is the reason why a finished run has no result.
	Error string
	trace.SavedTrace
	files []*git.File

	// store queries the run's memories. It is nil until the sample's repository exists.
	store  *storeClient
	cancel context.CancelCauseFunc
	// doneSignal is closed when the run has finished.
	doneSignal chan struct{}
}

// runQueue executes runs one at a time and in order, so that each sees the memories that the previous one stored.
type runQueue struct {
	workers sync.WaitGroup

	mu   sync.Mutex
	runs []*sampleRun
	// version is incremented by every update; updateSignal is closed by the next update.
	version      int
	updateSignal chan struct{}
}

func (q *runQueue) applyUpdate(mutate func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	mutate()
	q.version++
	close(q.updateSignal)
	q.updateSignal = make(chan struct{})
}

// runSnapshot is a copy of the queue's runs, newest first.
type runSnapshot struct {
	Runs    []sampleRun
	Version int
}

// waitForSnapshot returns a snapshot as soon as the version differs from seenVersion or ctx is cancelled.
func (q *runQueue) waitForSnapshot(ctx context.Context, seenVersion string) (h runSnapshot) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if seenVersion == strconv.Itoa(q.version) {
		changed := q.updateSignal
		q.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		q.mu.Lock()
	}
	for _, r := range slices.Backward(q.runs) {
		h.Runs = append(h.Runs, *r)
	}
	h.Version = q.version
	return h
}

// HasPendingRun reports whether any run is unfinished.
func (h runSnapshot) HasPendingRun() bool { return len(h.Runs) > 0 && !h.Runs[0].IsDone }

func (h runSnapshot) findRun(id string) (sampleRun, error) {
	if i := slices.IndexFunc(h.Runs, func(r sampleRun) bool { return strconv.Itoa(r.ID) == id }); i >= 0 {
		return h.Runs[i], nil
	}
	return sampleRun{}, httpError{http.StatusNotFound, fmt.Sprintf("there is no run %.20q; the lab keeps its last %d runs until it stops, so run the sample again", id, maxRuns)}
}

// enqueueRun assigns r its ID and queues it.
func (l *Lab) enqueueRun(ctx context.Context, r *sampleRun) (err error) {
	q := &l.queue
	ctx, r.cancel = context.WithCancelCause(ctx)
	r.ID, r.doneSignal, r.IsScripted = 1, make(chan struct{}), samples.IsScripted(l.baseRequest.AgentOptions)
	var previous *sampleRun
	q.applyUpdate(func() {
		n := len(q.runs)
		if n >= maxPendingRuns && !q.runs[n-maxPendingRuns].IsDone {
			err = httpError{http.StatusTooManyRequests, fmt.Sprintf("%d runs are already queued; wait for one to finish", maxPendingRuns)}
			r.cancel(err)
			return
		} else if n > 0 {
			previous, r.ID = q.runs[n-1], q.runs[n-1].ID+1
		}
		q.runs = append(q.runs[max(0, n+1-maxRuns):], r)
		q.workers.Go(func() {
			if previous != nil {
				<-previous.doneSignal
			}
			l.executeRun(ctx, r)
		})
	})
	return err
}

func (l *Lab) executeRun(ctx context.Context, r *sampleRun) {
	defer close(r.doneSignal)
	defer r.cancel(nil)
	startTime := time.Now()
	res, err := l.reviewSample(ctx, r)
	l.queue.applyUpdate(func() {
		r.IsDone, r.Duration, r.Result = true, time.Since(startTime), res
		if err != nil && ctx.Err() != nil {
			r.Error = "the run was stopped, so it has no verdict"
		} else if err != nil {
			r.Error = err.Error()
		}
	})
}

// reviewSample runs the pipeline of `proven review --sample`, with the switches of r and the
// default --fail-on threshold of a real review.
func (l *Lab) reviewSample(ctx context.Context, r *sampleRun) (*result.Result, error) {
	req := l.baseRequest
	req.FailOn = result.Error
	cleanup, err := samples.Prepare(ctx, r.Sample.Name, &req)
	if err != nil {
		return nil, err
	}
	defer cleanup()
	req.Settings.Switches = r.Switches
	if err := l.loadChange(ctx, req, r); err != nil {
		return nil, err
	}
	req.OnEvent = func(e trace.Event) {
		if e.Kind != trace.KindEnded {
			data, _ := json.Marshal(e.Data) // Saving the trace reports any encoding error.
			e.Data = json.RawMessage(data)
			l.queue.applyUpdate(func() { r.Events = append(r.Events, e) })
		}
	}
	return review.Review(ctx, req)
}

// loadChange stores the changed files in r, so that the page can show the diff while the review runs.
func (l *Lab) loadChange(ctx context.Context, req review.Request, r *sampleRun) error {
	s, err := review.OpenSession(ctx, req)
	if err != nil {
		return err
	}
	defer s.Close()
	c, err := s.ReadChange(ctx)
	store, idErr := newStoreClient(ctx, s)
	if err = errors.Join(err, idErr); err == nil {
		l.queue.applyUpdate(func() { r.files, r.store = c.Files, store })
	}
	return err
}

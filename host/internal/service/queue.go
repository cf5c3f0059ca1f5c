package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivertype"

	"github.com/proven/proven/host/internal/forge"
)

const (
	deliveryWorkerCount = 4
	// maxForgeLag is how long a forge's API may lag behind its webhooks.
	maxForgeLag = time.Minute
)

// pullRequestKey identifies a pull request. ForgeURL is the URL of a configured forge.
type pullRequestKey struct {
	ForgeURL   string `json:"forge"`
	Repository string `json:"repository"`
	Number     int    `json:"number"`
}

func (p pullRequestKey) String() string {
	return fmt.Sprintf("%s/%s#%d", p.ForgeURL, p.Repository, p.Number)
}

// deliveryJob is a received webhook, which triggers a check of the pull request's current state.
type deliveryJob struct {
	pullRequestKey
	Head       string `json:"head"`
	BodyDigest string `json:"digest"`
}

func (deliveryJob) Kind() string { return "delivery" }

func (deliveryJob) InsertOpts() river.InsertOpts {
	// With River's backoff, 12 attempts cover a forge outage of eleven hours.
	return river.InsertOpts{Queue: "delivery", MaxAttempts: 12, UniqueOpts: river.UniqueOpts{ByArgs: true}}
}

// reviewJob is a review of one commit. InputDigest is the result of [forge.Review.HashInputs].
type reviewJob struct {
	pullRequestKey
	Head        string `json:"head"`
	InputDigest string `json:"inputs"`
}

func (reviewJob) Kind() string { return "review" }

func (s *service) startQueue(ctx context.Context) (err error) {
	workers, worker := river.NewWorkers(), &reviewWorker{service: s}
	river.AddWorker(workers, river.WorkFunc(s.processDelivery))
	river.AddWorker(workers, worker)
	queues := map[string]river.QueueConfig{"delivery": {MaxWorkers: deliveryWorkerCount, FetchCooldown: 10 * time.Millisecond}}
	if s.Serve.WorkerCount > 0 {
		queues["review"] = river.QueueConfig{MaxWorkers: s.Serve.WorkerCount}
	}
	s.queue, err = river.NewClient(riverpgxv5.New(s.db), &river.Config{
		ID: s.processName, Schema: queueSchema, Workers: workers, Queues: queues, Logger: slog.New(warningHandler{s.log.Handler()}), SoftStopTimeout: worker.getJobTimeout(),
		// River rescues a dead worker's job after this duration, or after [reviewWorker.Timeout] if that is longer.
		JobTimeout: time.Minute, RescueStuckJobsAfter: time.Minute,
	})
	if err != nil {
		return err
	}
	return s.queue.Start(ctx)
}

// warningHandler drops log records below the warning level, such as River's statistics.
type warningHandler struct{ slog.Handler }

func (warningHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn
}

// jobRecord is a row of the job table; id is 0 if no job was found.
type jobRecord struct {
	id          int64
	state       rivertype.JobState
	inputDigest string
}

func findLatestJob(ctx context.Context, tx pgx.Tx, kind string, key pullRequestKey) (job jobRecord, err error) {
	err = tx.QueryRow(ctx, readSQL("find_latest_job"), kind, key.ForgeURL, key.Repository, strconv.Itoa(key.Number)).Scan(&job.id, &job.state, &job.inputDigest)
	if errors.Is(err, pgx.ErrNoRows) {
		err = nil
	}
	return job, err
}

// processDelivery updates the queue to match the pull request's current state. The forge is read under the lock,
// so that a later read always takes effect later.
func (s *service) processDelivery(ctx context.Context, job *river.Job[deliveryJob]) error {
	key, isForgeLagging := job.Args.pullRequestKey, false
	err := runWithLock(ctx, s.db, "queue "+key.String(), func(tx pgx.Tx) error {
		if latest, err := findLatestJob(ctx, tx, job.Kind, key); err != nil || latest.id > job.ID && latest.state == rivertype.JobStateAvailable {
			return err // The newer delivery makes this one redundant.
		}
		current, err := s.openReview(ctx, key)
		if err != nil {
			return err
		}
		latest, err := findLatestJob(ctx, tx, job.Kind, key)
		if err != nil {
			return err
		}
		isForgeLagging = job.Args.Head != "" && job.Args.Head != current.Head && latest.id == job.ID
		return s.scheduleReview(ctx, tx, key, current)
	})
	if age := time.Since(job.CreatedAt); err == nil && isForgeLagging && age < maxForgeLag {
		return river.JobSnooze(max(age, time.Second))
	} else if err != nil {
		s.log.Warn("delivery failed", "pull", key.String(), "job", job.ID, "attempt", job.Attempt, "error", err)
	}
	return err
}

// scheduleReview cancels an outdated review job and, if the pull request is open, queues one for its current inputs.
func (s *service) scheduleReview(ctx context.Context, tx pgx.Tx, key pullRequestKey, current *forge.Review) error {
	latest, err := findLatestJob(ctx, tx, reviewJob{}.Kind(), key)
	isAbandoned := latest.state == rivertype.JobStateCancelled || latest.state == rivertype.JobStateDiscarded
	if err != nil || current.IsOpen && latest.inputDigest == current.HashInputs() && !isAbandoned {
		return err
	}
	if latest.id != 0 { // Cancelling a finished job has no effect.
		_, err = s.queue.JobCancelTx(ctx, tx, latest.id)
	}
	if err != nil || !current.IsOpen {
		return err
	}
	var backlogSize int
	if err := tx.QueryRow(ctx, readSQL("count_repository_backlog"), key.Repository).Scan(&backlogSize); err != nil {
		return err
	}
	// The attempts beyond serve.attempts only post the failure on the pull request.
	opts := &river.InsertOpts{Queue: "review", Priority: computePriority(backlogSize), MaxAttempts: s.Serve.MaxAttempts + 5}
	_, err = s.queue.InsertTx(ctx, tx, reviewJob{key, current.Head, current.HashInputs()}, opts)
	return err
}

// computePriority returns a River priority that favours repositories with a smaller backlog.
func computePriority(backlogSize int) int {
	for i, threshold := range []int{2, 8, 32} {
		if backlogSize < threshold {
			return i + 1
		}
	}
	return 4
}

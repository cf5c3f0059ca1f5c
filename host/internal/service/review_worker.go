package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/proven/proven/host/internal/forge"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/review"
	"github.com/proven/proven/host/internal/settings"
)

// reviewWorker is the River worker for review jobs.
type reviewWorker struct {
	river.WorkerDefaults[reviewJob]
	*service
}

// getJobTimeout returns serve.timeout plus the time to post a failure.
func (s *reviewWorker) getJobTimeout() time.Duration {
	return s.Serve.Timeout + min(s.Serve.Timeout, 2*time.Minute)
}

// Timeout implements [river.Worker]. River has no heartbeat, but its rescuer calls Timeout for every running job,
// so a job whose process has disconnected is given an expired timeout.
func (s *reviewWorker) Timeout(job *river.Job[reviewJob]) time.Duration {
	if n := len(job.AttemptedBy); n > 0 && job.AttemptedBy[n-1] != s.processName && s.isProcessDisconnected(job.AttemptedBy[n-1]) {
		return time.Nanosecond
	}
	return s.getJobTimeout()
}

// isProcessDisconnected reports whether processName is known to have no database session.
func (s *service) isProcessDisconnected(processName string) (isDisconnected bool) {
	ctx, cancel := context.WithTimeout(context.Background(), responseTimeout)
	defer cancel()
	return s.db.QueryRow(ctx, readSQL("is_process_disconnected"), processName, s.processName).Scan(&isDisconnected) == nil && isDisconnected
}

var errReviewTimeout = errors.New("the review exceeded the service's timeout")

// Work implements [river.Worker].
func (s *reviewWorker) Work(ctx context.Context, job *river.Job[reviewJob]) error {
	startTime := time.Now()
	if job.Attempt == 1 {
		s.metrics.queueWaitSeconds.Observe(startTime.Sub(job.ScheduledAt).Seconds())
	}
	outcome, err := s.runAttempt(ctx, job)
	switch {
	case errors.Is(err, errWorkspaceLocked):
		return river.JobSnooze(time.Second)
	case errors.Is(context.Cause(ctx), rivertype.ErrJobCancelledRemotely) && err != nil:
		outcome = "superseded"
	case errors.Is(err, forge.ErrNewerReview):
		outcome, err = "superseded", nil
	case errors.Is(err, forge.ErrSuperseded):
		outcome, err = "superseded", s.requeueDelivery(ctx, job)
	case err != nil && outcome == "":
		outcome = "retry"
	}
	s.metrics.reviewSeconds.WithLabelValues(outcome).Observe(time.Since(startTime).Seconds())
	s.log.Info("review", "pull", job.Args.String(), "head", job.Args.Head, "job", job.ID, "attempt", job.Attempt,
		"outcome", outcome, "seconds", time.Since(startTime).Seconds(), "error", err)
	return err
}

// requeueDelivery cancels job, whose commit is outdated, and queues a delivery in case the newer commit's webhook was lost.
func (s *reviewWorker) requeueDelivery(ctx context.Context, job *river.Job[reviewJob]) error {
	options := &river.InsertOpts{ScheduledAt: time.Now().Add(5 * time.Second)} // Run after this job has ended.
	if _, err := s.queue.Insert(ctx, deliveryJob{pullRequestKey: job.Args.pullRequestKey, BodyDigest: fmt.Sprint("after job ", job.ID)}, options); err != nil {
		return err
	}
	return river.JobCancel(forge.ErrSuperseded)
}

func (s *reviewWorker) runAttempt(ctx context.Context, job *river.Job[reviewJob]) (outcome string, err error) {
	pullReview, err := s.openReview(ctx, job.Args.pullRequestKey)
	if err != nil {
		return "", err
	} else if pullReview.Head != job.Args.Head || !pullReview.IsOpen {
		return "", forge.ErrSuperseded
	}
	// Only errors that the repository can fix are posted; other errors may expose details of this host.
	reason := fmt.Sprintf("The review failed %s. The service's log has the cause, under job %d.", result.FormatCount(s.Serve.MaxAttempts, "time"), job.ID)
	if job.Attempt <= s.Serve.MaxAttempts {
		var status result.Status
		status, err = s.reviewAndPostResult(ctx, job.Args.pullRequestKey, pullReview)
		switch {
		case err == nil, ctx.Err() != nil, errors.Is(err, errWorkspaceLocked), errors.Is(err, forge.ErrSuperseded):
			return string(status), err
		case errors.As(err, new(*settings.InvalidSettingError)), errors.Is(err, errReviewTimeout) && job.Attempt == s.Serve.MaxAttempts:
			reason = err.Error()
		case job.Attempt < s.Serve.MaxAttempts:
			return "", err
		}
	}
	if postErr := s.postWithLock(ctx, job.Args.pullRequestKey, func() error { return pullReview.PostError(ctx, reason) }); postErr != nil {
		return "", errors.Join(err, postErr)
	}
	return "gave up", river.JobCancel(errors.Join(errors.New("the review failed permanently"), err))
}

// reviewAndPostResult reviews a pull request in its own workspace, and posts the result.
func (s *reviewWorker) reviewAndPostResult(ctx context.Context, key pullRequestKey, pullReview *forge.Review) (result.Status, error) {
	timeoutCtx, cancel := context.WithTimeoutCause(ctx, s.Serve.Timeout, errReviewTimeout)
	defer cancel()
	workspace, err := s.lockWorkspace(key)
	if err != nil {
		return "", err
	}
	defer workspace.releaseLock()
	if err := workspace.cloneRepository(timeoutCtx, pullReview); err != nil {
		return "", cmp.Or(context.Cause(timeoutCtx), err)
	}
	reservation, err := s.reserveTokens(ctx, key)
	if err != nil {
		return "", err
	}
	defer s.refundUnusedTokens(ctx, reservation)
	req := s.baseRequest
	req.Dir, req.StateDir, req.ChangeOptions, req.FailOn = workspace.cloneDir, workspace.stateDir, pullReview.BuildChangeOptions("origin"), result.Severity(s.Serve.FailOn)
	req.DismissalMatcher, req.AgentOptions.PullRequestText, req.OnEvent = pullReview, pullReview.FormatIntent(), reservation.recordUsage
	operator := s.Operator
	operator.MaxTokens = reservation.maxTokens
	req.OverrideSettings = func(effective *settings.Settings) { effective.Operator = operator }
	res, err := review.Review(timeoutCtx, req)
	if err != nil {
		return "", cmp.Or(context.Cause(timeoutCtx), err)
	}
	res.AddDiagnostics(append(pullReview.Diagnostics, reservation.buildDiagnostics(res)...)...)
	files, err := forge.ReadChangedFiles(ctx, workspace.cloneDir, res.Change)
	if err == nil {
		err = s.postWithLock(ctx, key, func() error { return pullReview.PostResult(ctx, res, files) })
	}
	if err != nil {
		return "", err
	}
	return res.Status, nil
}

// postWithLock runs write while no other host writes to the pull request. This removes the race between the check
// for a newer result and the write.
func (s *reviewWorker) postWithLock(ctx context.Context, key pullRequestKey, write func() error) error {
	return runWithLock(ctx, s.db, "post "+key.String(), func(pgx.Tx) error { return write() })
}

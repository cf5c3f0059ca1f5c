// Package eval measures Proven on real commits: how many known regressions it exposes, how many other commits it
// fails, and the cost. Scoring uses no model: it reruns each finding's evidence on the commit that fixed the
// regression.
package eval

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/proven/proven/host/internal/agent"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/proof"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/review"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/host/internal/statedir"
)

// Options configures an evaluation.
type Options struct {
	// Request holds the settings and reviewers of every review. Its RecordPath and ReplayPath are directories, with one
	// file per review.
	review.Request
	// CloneDir holds each repository as OWNER+NAME.
	CloneDir string
	// RunBaseline also runs the linter and the commit's own tests. CompareEngines also reviews with each engine
	// disabled.
	RunBaseline, CompareEngines bool
	// WarmCache fills the build cache first, with an untimed review that calls no model.
	WarmCache bool
	// OnRun is called with each run when it finishes.
	OnRun func(Run)
}

// Run is the result of one configuration on one case.
type Run struct {
	Case
	Configuration string        `json:"contender"`
	Status        result.Status `json:"status,omitempty"`
	// Error is the reason why there is no verdict, or why the verdict is incomplete.
	Error string `json:"error,omitempty"`
	// DetectedRegression is set if the run reports the case's regression.
	DetectedRegression bool              `json:"exposed"`
	Items              result.List[Item] `json:"items"`
	UnprovenCount      int               `json:"unproven"`
	Notices            []string          `json:"notices,omitempty"`
	Usage              result.Usage      `json:"usage,omitzero"`
	DurationSeconds    float64           `json:"seconds"`
}

// Item is a finding, or an observation with executable evidence.
type Item struct {
	result.Finding
	IsObservation bool `json:"observation"`
	// StatusAtFix is the result of rerunning the evidence on the fixing commit.
	StatusAtFix string `json:"at_fix,omitempty"`
}

const statusFixed = "mended by the fix"

// configuration is a named function that reviews a commit.
type configuration struct {
	name      string
	runReview func(context.Context, review.Request, *Run) error
}

func (o Options) listConfigurations() []configuration {
	configurations := []configuration{{"proven", newReviewFunc(func(*settings.Settings) {})}}
	if o.CompareEngines {
		configurations = append(configurations,
			configuration{"scout-off", newReviewFunc(func(s *settings.Settings) { s.ScoutIntent = false })},
			configuration{"markovian-off", newReviewFunc(func(s *settings.Settings) { s.Markovian = false })},
			configuration{"hmem-off", newReviewFunc(func(s *settings.Settings) { s.HMEM = false })},
			configuration{"worldmodel-off", newReviewFunc(func(s *settings.Settings) { s.WorldModel = false })})
	}
	if o.RunBaseline {
		configurations = append(configurations, configuration{"vet-and-tests", runBaseline})
	}
	return configurations
}

// RunCorpus runs each configuration on each of cases, sequentially so that durations are comparable. Each configuration
// has a new state directory, so it shares no cache or memories with another or with the user.
func RunCorpus(ctx context.Context, cases []Case, o Options) (*Report, error) {
	if o.CompareEngines && o.Settings.Switches != settings.DefaultPolicy().Switches {
		return nil, errors.New("--compare needs all four engines, but the settings disable one; enable it")
	}
	stateRoot, err := os.MkdirTemp("", "proven-eval-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(stateRoot)
	var runs []Run
	for _, c := range cases {
		req, cloneErr := o.newRequest(ctx, c)
		if cloneErr == nil && (o.WarmCache || o.CompareEngines) {
			warmCache(ctx, req, statedir.Dir(filepath.Join(stateRoot, "warm")))
		}
		for _, config := range o.listConfigurations() {
			run, err := Run{Case: c, Configuration: config.name}, cloneErr
			req.StateDir = statedir.Dir(filepath.Join(stateRoot, config.name))
			if err == nil {
				err = config.runReview(ctx, req, &run)
			}
			if ctx.Err() != nil || errors.As(err, new(*settings.InvalidSettingError)) {
				return nil, errors.Join(ctx.Err(), err)
			} else if err != nil {
				run.Error = err.Error()
			}
			runs = append(runs, run)
			o.OnRun(run)
		}
	}
	return summarizeRuns(runs, o), nil
}

// newRequest returns a request to review only c.Commit.
func (o Options) newRequest(ctx context.Context, c Case) (req review.Request, err error) {
	req = withCommit(o.Request, c.Commit)
	req.Dir, err = c.ensureClone(ctx, o.CloneDir)
	return req, err
}

func withCommit(req review.Request, commit string) review.Request {
	copied := *req.Settings
	req.Settings, req.ChangeOptions, req.FailOn = &copied, git.Options{Base: commit + "^", Head: commit}, result.Error
	req.RefreshCache = true
	return req
}

func warmCache(ctx context.Context, req review.Request, dir statedir.Dir) {
	req = withCommit(req, req.ChangeOptions.Head)
	req.StateDir, req.AgentOptions, req.Settings.Reviewers = dir, agent.Options{}, nil
	_, _ = review.Review(ctx, req) // The timed review reports any error.
}

func newReviewFunc(applySettings func(*settings.Settings)) func(context.Context, review.Request, *Run) error {
	return func(ctx context.Context, req review.Request, run *Run) error {
		req = withCommit(req, run.Commit)
		applySettings(req.Settings)
		for _, path := range []*string{&req.AgentOptions.RecordPath, &req.AgentOptions.ReplayPath} {
			if *path != "" {
				*path = filepath.Join(*path, fmt.Sprintf("%s.%s.json", run.Name(), run.Configuration))
			}
		}
		startTime := time.Now()
		res, err := review.Review(ctx, req)
		if err != nil {
			return err
		}
		run.DurationSeconds = time.Since(startTime).Seconds()
		run.copyResult(res)
		return run.scoreItems(ctx, req)
	}
}

func (run *Run) copyResult(res *result.Result) {
	run.Status, run.Usage, run.UnprovenCount, run.Notices = res.Status, res.Usage, len(res.Unproven), res.Notices
	if len(res.Incomplete) > 0 {
		run.Error = res.Incomplete[0]
	}
	for _, f := range res.Findings {
		run.Items = append(run.Items, Item{Finding: f})
	}
	for _, f := range res.Observations {
		if slices.ContainsFunc(f.Evidence, func(e result.Evidence) bool { return e.Test != nil || e.Check != nil }) {
			run.Items = append(run.Items, Item{Finding: f, IsObservation: true})
		}
	}
}

// scoreItems decides whether each item concerns this regression rather than something else in the same commit: its
// evidence must reproduce on the fix's parent and not on the fix.
func (run *Run) scoreItems(ctx context.Context, req review.Request) error {
	if run.FixCommit == "" || len(run.Items) == 0 {
		return nil
	}
	fixSession, err := openCommitSession(ctx, withCommit(req, run.FixCommit))
	if err != nil {
		return err
	}
	defer fixSession.Close()
	parentSession, err := openCommitSession(ctx, withCommit(req, run.FixCommit+"^"))
	if err != nil {
		return err
	}
	defer parentSession.Close()
	for i, item := range run.Items {
		run.Items[i].StatusAtFix = classifyAtFix(ctx, item.Finding, parentSession.validator, fixSession.validator)
		run.DetectedRegression = run.DetectedRegression || run.Items[i].StatusAtFix == statusFixed
	}
	return nil
}

func classifyAtFix(ctx context.Context, f result.Finding, parent, fix *proof.Validator) string {
	reproduces, _, err := fix.RerunEvidence(ctx, f)
	if reproduces {
		return "still holds"
	} else if err == nil {
		reproduces, _, err = parent.RerunEvidence(ctx, f)
	}
	switch {
	case reproduces:
		return statusFixed
	case err != nil:
		return fmt.Sprintf("undecided: %.300v", err)
	}
	return "mended earlier"
}

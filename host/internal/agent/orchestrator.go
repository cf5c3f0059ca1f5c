// Package agent is the model-driven stage of a review. The Planner reads the change in bounded steps and makes
// claims, the Prover writes a test for each claim, the Skeptic argues against it and the Fixer proposes an
// edit. Models only make claims; test runs on the host and deterministic code decide the verdict.
package agent

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/proven/proven/host/internal/agent/excerpt"
	"github.com/proven/proven/host/internal/cache"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/judge"
	"github.com/proven/proven/host/internal/llm"
	"github.com/proven/proven/host/internal/plan"
	"github.com/proven/proven/host/internal/pluginhost"
	"github.com/proven/proven/host/internal/proof"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/host/internal/statedir"
	"github.com/proven/proven/host/internal/trace"
)

// Stage is the stage name of the agents' trace events.
const Stage = "agents"

// Options holds the model-related options of one review request.
type Options struct {
	llm.ReviewerSelection
	// IntentText and PullRequestText describe the purpose of the change.
	IntentText, PullRequestText string
	// RecordPath and ReplayPath are the paths of the recordings to write and to replay.
	RecordPath, ReplayPath string
	// ScriptedModel, if set, replaces every reviewer, as in the samples and in unit tests.
	ScriptedModel func(agent, prompt string) string
}

// Inputs holds the change, the plan and the services that the agents depend on.
type Inputs struct {
	Options
	Change   *git.Change
	Plan     *plan.Plan
	Settings *settings.Settings
	Plugins  *pluginhost.Set
	Judge    *judge.Judge
	Trace    *trace.Trace
	StateDir statedir.Dir
}

// Validator runs the tests and fixes that the agents write. [proof.Validator] implements it.
type Validator interface {
	FindTestHint(path string) string
	ValidateTest(ctx context.Context, test result.Test) (proof.TestResult, error)
	ValidateTestWithFix(ctx context.Context, test result.Test, fixed proof.FileContents) (proof.TestResult, error)
	ValidateFix(ctx context.Context, f result.Finding, fixed proof.FileContents) (proof.FixResult, error)
}

// Orchestrator runs the agents of one review.
type Orchestrator struct {
	Inputs
	reviewerPool *llm.Pool
	// passReviewers holds the reviewer of each Planner pass. It is empty if no model will be called.
	passReviewers []settings.Reviewer
	client        *llm.Client
	sourceReader  *excerpt.Reader
	stepLayout

	validator Validator
	// difftestResults holds the findings and observations of differential testing.
	difftestResults []result.Finding
	// testSemaphore limits the number of concurrent test runs.
	testSemaphore chan struct{}
	// loadIntentStatements returns every text in which the change states its intent.
	loadIntentStatements func() []string
	// fixAttemptedSubjects is the set of [EventSubject] values for which the Fixer has already run.
	fixAttemptedSubjects sync.Map

	mu          sync.Mutex
	diagnostics []result.Diagnostic
	// skippedTasksByError maps an error message to the tasks that the error prevented.
	skippedTasksByError map[string][]skippedTask
}

// New selects the reviewers and divides the change into steps. It calls no model.
func New(ctx context.Context, in Inputs) (*Orchestrator, error) {
	o := &Orchestrator{Inputs: in, sourceReader: excerpt.NewReader(ctx, in.Change), testSemaphore: make(chan struct{}, runtime.GOMAXPROCS(0)), skippedTasksByError: map[string][]skippedTask{}}
	o.loadIntentStatements = sync.OnceValue(func() []string { return o.listIntentStatements(o.Change.Commits, o.Change.Files) })
	if err := o.initClient(); err != nil || !o.isRequiredByPlan() {
		return o, err
	}
	if eligible, _ := o.reviewerPool.EligibleReviewers(); len(eligible) > 0 {
		o.passReviewers = []settings.Reviewer{eligible[0]}
		if o.Plan.IsDoubled() {
			o.passReviewers = append(o.passReviewers, eligible[min(1, len(eligible)-1)])
		}
	}
	if err := o.reviewerPool.CheckWaiverAllowed(o.Settings.Verify); err != nil {
		return nil, err
	}
	return o, o.buildLayout(ctx)
}

// isRequiredByPlan reports whether the plan includes the agents.
func (o *Orchestrator) isRequiredByPlan() bool {
	return o.Plan.Kind() == plan.Full && len(o.Change.Files) > 0
}

func (o *Orchestrator) initClient() (err error) {
	s := o.Settings
	config := llm.Config{Masker: o.Plugins.Masker, Concurrency: s.Concurrency, MaxTokens: s.MaxTokens, Timeout: s.Timeout, ScriptedModel: o.ScriptedModel, Trace: o.Trace}
	configured := s.Reviewers
	if o.ReplayPath != "" {
		if config.ReplayRecording, err = llm.ReadRecording(o.ReplayPath); err != nil {
			return err
		}
		configured = config.ReplayRecording.Reviewers
	} else if o.ScriptedModel == nil {
		config.Cache = cache.NewFileCache(o.StateDir)
	}
	var messages []string
	for _, commit := range o.Change.Commits {
		messages = append(messages, commit.Message)
	}
	if o.reviewerPool, err = llm.NewPool(configured, o.ReviewerSelection, messages); err != nil {
		return err
	}
	if o.RecordPath != "" {
		config.OutputRecording = &llm.Recording{Reviewers: o.reviewerPool.ConfiguredReviewers}
	}
	config.Masker.AddSecrets(llm.ListSecretKeys(s.Reviewers)...)
	o.client = llm.New(config)
	return nil
}

// Outline is the agents' contribution to a review's plan.
type Outline struct {
	Agents, Reviewers []string
	StepCount         int
	Diagnostics       []result.Diagnostic
}

// BuildOutline returns the agents, the step count and the reviewers of the review.
func (o *Orchestrator) BuildOutline() (outline Outline) {
	outline.StepCount, outline.Reviewers = max(o.countSteps(), 1), slices.Compact(llm.ListReviewerNames(o.passReviewers))
	if !o.isRequiredByPlan() {
		return outline
	}
	outline.Agents = []string{"planner", "prover", "skeptic"}
	if o.Settings.MaxFixAttempts > 0 {
		outline.Agents = append(outline.Agents, "fixer")
	}
	if len(o.passReviewers) == 0 {
		outline.Diagnostics = append(outline.Diagnostics, result.CodeNoReviewer.Noticef("no reviewer is configured, so this review is model-free; pass --model, or set reviewers in your user settings"))
		return outline
	}
	outline.Diagnostics = slices.Concat(o.reviewerPool.Diagnostics, o.omissionNotices)
	if _, waived := o.reviewerPool.EligibleReviewers(); waived {
		outline.Diagnostics = append(outline.Diagnostics, result.CodeIndependenceWaived.Noticef("independent review is waived: %s", o.reviewerPool.DescribeOverlap()))
	}
	if o.ReplayPath != "" {
		outline.Diagnostics = append(outline.Diagnostics, result.CodeAnswersReplayed.Noticef("the model answers are replayed from %s", o.ReplayPath))
	}
	return outline
}

// ReviewChange runs the Planner and verifies each claim with validator. The Planner's prompts include difftestResults.
func (o *Orchestrator) ReviewChange(ctx context.Context, validator Validator, difftestResults []result.Finding) (combined result.StageResult, err error) {
	o.validator, o.difftestResults = validator, difftestResults
	if len(o.passReviewers) == 0 {
		return combined, nil
	}
	claims, err := o.mergeClaims(o.collectClaims(ctx))
	if err != nil {
		return combined, err
	}
	verdicts := make([]result.StageResult, len(claims))
	o.runTasksConcurrently(len(claims), func(i int) { verdicts[i] = o.verifyClaim(ctx, claims[i]) })
	for _, verdict := range verdicts {
		combined.Merge(verdict)
	}
	if len(o.skippedTasksByError) == 0 && o.countSteps() > 0 {
		combined.Checked = append(combined.Checked, fmt.Sprintf("%s read the change in %s and made %s",
			strings.Join(llm.ListReviewerNames(o.passReviewers), " and then "), result.FormatCount(o.countSteps(), "step"), result.FormatCount(len(claims), "claim")))
	}
	return combined, nil
}

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/proven/proven/host/internal/forge"
	"github.com/proven/proven/host/internal/forge/registry"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/report"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/review"
	"github.com/proven/proven/host/internal/settings"
)

// pullRequestFlags holds the flags that review a pull request and post the result.
type pullRequestFlags struct {
	*app
	cmd               *cobra.Command
	shouldPost        bool
	pullRequestNumber int
	ci                *forge.CI
}

func (a *app) addPullRequestFlags(cmd *cobra.Command) *pullRequestFlags {
	p := &pullRequestFlags{app: a, cmd: cmd}
	cmd.Flags().BoolVar(&p.shouldPost, "post", false, "post the result on the pull request, as comments and a commit status")
	cmd.Flags().IntVar(&p.pullRequestNumber, "pr", 0, "fetch and review the pull request `NUMBER`, whatever is checked out")
	for _, name := range []string{"base", "head", "staged", "trunk", "sample"} {
		cmd.MarkFlagsMutuallyExclusive("post", name)
		cmd.MarkFlagsMutuallyExclusive("pr", name)
	}
	return p
}

// runReview calls [review.Review], on the pull request if the flags name one. A failure to post changes neither
// the result nor the exit code.
func (p *pullRequestFlags) runReview(ctx context.Context, req review.Request) (*result.Result, error) {
	p.ci = registry.Providers.DetectCI()
	switch {
	case p.cmd.Flags().Changed("pr") && p.pullRequestNumber < 1:
		return nil, fmt.Errorf("--pr is %d; use a pull request's number", p.pullRequestNumber)
	case p.pullRequestNumber == 0 && !p.shouldPost:
		return review.Review(ctx, req)
	case p.pullRequestNumber == 0 && p.ci == nil:
		return nil, errors.New("--post finds no pull request outside a supported forge's CI; name one with --pr NUMBER")
	}
	var res *result.Result
	pullReview, readErr, err := p.openPullRequest(ctx, &req)
	if err == nil {
		res, err = review.Review(ctx, req)
	}
	if err != nil {
		// In CI, replace the summary so that an earlier commit's pass is not shown. Local errors are not posted.
		if pullReview != nil && p.shouldPost && p.ci != nil && ctx.Err() == nil {
			_ = pullReview.PostError(ctx, "The log of the job has the cause.") // The job fails even if this does.
		}
		return nil, err
	} else if pullReview == nil {
		return res, p.reportNotPosted(res, readErr)
	}
	res.AddDiagnostics(pullReview.Diagnostics...)
	pullReview.Diagnostics = nil
	if p.shouldPost {
		files, err := forge.ReadChangedFiles(ctx, req.Dir, res.Change)
		if err == nil {
			err = pullReview.PostResult(ctx, res, files)
		}
		res.AddDiagnostics(pullReview.Diagnostics...)
		if err != nil {
			return res, p.reportNotPosted(res, err)
		}
	}
	return res, nil
}

// openPullRequest sets the change of req to the pull request. In CI, a pull request that cannot be read is still
// reviewed, without its dismissals, and readErr is the cause.
func (p *pullRequestFlags) openPullRequest(ctx context.Context, req *review.Request) (pullReview *forge.Review, readErr, err error) {
	if p.pullRequestNumber == 0 && p.ci.Number == 0 {
		return nil, errors.New("this run is not for a pull request"), nil
	}
	repo, err := git.Open(ctx, req.Dir)
	if err != nil {
		return nil, nil, err
	}
	defer repo.Close()
	ref, remote, err := p.locatePullRequest(ctx, repo)
	if err != nil {
		return nil, nil, err
	}
	var state forge.PullRequest
	pullReview, readErr = forge.OpenReview(ctx, ref)
	switch {
	case readErr != nil && p.pullRequestNumber != 0:
		return nil, nil, readErr
	case readErr != nil:
		state = p.ci.PullRequest
	default:
		if p.pullRequestNumber == 0 {
			pullReview.Head = p.ci.Head // A slow run must not report on a later push.
		}
		state, req.DismissalMatcher = pullReview.PullRequest, pullReview
	}
	req.ChangeOptions, req.AgentOptions.PullRequestText = state.BuildChangeOptions(remote), state.FormatIntent()
	// A CI has already fetched, and may have discarded its credentials.
	if commit, _ := repo.ResolveCommit(state.Head); commit == "" || p.ci == nil {
		err = state.FetchCommits(ctx, repo.Root, remote)
	}
	return pullReview, readErr, err
}

func (p *pullRequestFlags) locatePullRequest(ctx context.Context, repo *git.Repo) (ref forge.PullRequestRef, remote string, err error) {
	if p.ci != nil {
		ref, remote = p.ci.PullRequestRef, "origin"
	} else if loaded, err := settings.Load(settings.Sources{ConfigFile: p.configPath}); err != nil {
		return ref, "", err
	} else if ref, remote, err = registry.Providers.LocateRepository(ctx, repo, loaded.Forges); err != nil {
		return ref, "", err
	}
	ref.Number = cmp.Or(p.pullRequestNumber, ref.Number)
	return ref, remote, nil
}

// reportNotPosted adds a notice with cause, and prints the findings as CI annotations, which need no token.
func (p *pullRequestFlags) reportNotPosted(res *result.Result, cause error) error {
	notice := result.CodeNotPosted.Noticef("the result was not posted: %v", cause)
	res.AddDiagnostics(notice)
	fmt.Fprintln(p.stderr, "proven:", report.SanitizeLine(notice.Message))
	if p.ci == nil || !p.ci.Provider.SupportsAnnotations {
		return nil
	}
	return report.WriteAnnotations(p.stderr, res)
}

package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/check/analyzer"
	"github.com/proven/proven/host/internal/check/project"
	"github.com/proven/proven/host/internal/check/syntax"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/proof"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/trace"
)

// verifiedFinding is a finding that is being verified, and the review that reported it.
type verifiedFinding struct {
	finding result.Finding
	review  *trace.SavedTrace
}

// VerifyFinding reruns the evidence of an earlier review's finding on the current
// code. It calls no model. Evidence that cannot run is an error, never a pass.
func VerifyFinding(ctx context.Context, req Request, id string) (*result.Verification, error) {
	finding, saved, err := findSavedItem(ctx, req, id, trace.FindProvedItem)
	if err != nil {
		return nil, err
	}
	req.verified = &verifiedFinding{finding, saved}
	session, err := OpenSession(ctx, req)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	p, err := session.planReview(ctx)
	if err != nil {
		return nil, err
	}
	p.plugins.StartAnalysis(ctx, p.change)
	v, checker := &result.Verification{Finding: finding}, p.newChecker(p.change, p.workspace, p.trace)
	mergedPath, err := git.NewMergeMap(p.change).FindMergedPath(ctx, string(finding.Path))
	if err != nil {
		return nil, err
	}
	finding.Path = result.Path(mergedPath)
	if v.StillFails, v.Evidence, err = proof.NewValidator(checker).RerunEvidence(ctx, finding); errors.Is(err, proof.ErrNoRerunnableCheck) {
		v.StillFails, v.Evidence, err = p.rerunStage(ctx, checker, finding, saved.Result.ListAllItems())
	}
	if _, wasMerged := findMergeEvent(saved, kindMerged); err == nil && !v.StillFails && wasMerged && p.mergeErr != nil {
		err = fmt.Errorf("it was found in the merge with the trunk, but now %w", p.mergeErr)
	}
	if err != nil {
		return nil, fmt.Errorf("%s could not be verified: %s", id, p.plugins.Masker.MaskKnownSecrets(err.Error()))
	}
	if p.change.IsMerged() {
		v.AddDiagnostics(result.CodeChangeMerged.Noticef("the evidence ran on %s", p.describeMerge()))
	}
	v.AddDiagnostics(p.workspace.Diagnostics()...)
	return v, errors.Join(p.plugins.Masker.MaskValue(ctx, v), context.Cause(ctx))
}

// restoreVerifiedBase sets the base to that of the earlier review. An analyzer sees only a change,
// and merging a defect into the trunk does not fix it.
func (s *Session) restoreVerifiedBase(ctx context.Context) {
	if _, wasSkipped := findMergeEvent(s.verified.review, kindMergeSkipped); wasSkipped {
		s.Range.IsBehindTrunk = false // a release branch, for example, does not get the trunk's fixes
	}
	if base := s.verified.review.Result.Change.Base; base != "" {
		s.Range.Options.Base = base
		s.baseErr = s.Range.FindBase(ctx)
	}
}

// selectBase returns merged with the base that v needs. A runner's evidence keeps the trunk's tip, because the tests
// of an older base may not fit the trunk's code. For any other finding, see restoreVerifiedBase.
func (v *verifiedFinding) selectBase(ctx context.Context, merged *git.Change) (*git.Change, error) {
	if slices.ContainsFunc(v.finding.Evidence, func(e result.Evidence) bool { return e.Check != nil || e.Test != nil }) {
		return merged, nil
	}
	base := merged.BeforeMerge().Base
	if event, wasMerged := findMergeEvent(v.review, kindMerged); wasMerged {
		commit, err := merged.Repo.ResolveCommit(event.ID)
		if err != nil {
			return nil, err
		}
		base = cmp.Or(commit, base) // a force push may have removed the commit
	}
	return merged.WithBase(ctx, base)
}

// rerunStage reports whether the syntax check or an analyzer still reports finding, one of earlierItems.
func (p *pipeline) rerunStage(ctx context.Context, checker project.Checker, finding result.Finding, earlierItems []result.Finding) (holds bool, _ []result.Evidence, err error) {
	analyzerName, _, _ := strings.Cut(finding.Rule, "/")
	var analyzed result.StageResult
	switch {
	case strings.HasPrefix(finding.Rule, syntax.RulePrefix):
		analyzed = syntax.Run(ctx, checker.Inputs, checker.Runners, nil)
		if len(analyzed.Diagnostics) > 0 {
			err = errors.New(analyzed.Diagnostics[0].Message)
		}
	case finding.Proof != "" && p.plugins.HasAnalyzer(analyzerName):
		analyzed, err = analyzer.Run(ctx, p.change, p.plugins, proof.NewValidator(checker))
	default:
		err = fmt.Errorf("it has no evidence that can be run again; `proven explain %s` shows what is known", finding.ID)
	}
	if err != nil {
		return false, nil, err
	}
	for _, current := range analyzed.Findings {
		if err := p.judge.IdentifyFinding(&current); err != nil {
			return false, nil, err
		}
		// Code that was edited or moved, and is still reported, has not been fixed.
		isOtherItem := slices.ContainsFunc(earlierItems, func(item result.Finding) bool { return item.Digest == current.Digest && item.Digest != finding.Digest })
		if current.Rule == finding.Rule && (current.Digest == finding.Digest || current.Path == finding.Path && !isOtherItem) {
			return true, current.Evidence, nil
		}
	}
	if result.HasIncompleteDiagnostic(analyzed.Diagnostics) {
		err = errors.New(strings.Join(result.ListMessages(analyzed.Diagnostics, result.LevelIncomplete), "\n"))
	}
	return false, nil, err
}

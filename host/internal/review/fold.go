package review

import (
	"context"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/judge"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/trace"
	"github.com/proven/proven/sdk"
)

// foldTrace sends the trace to the World Model, and the refutations that it returns to H-MEM.
func (p *pipeline) foldTrace(ctx context.Context) {
	repository, _ := p.Repo.ID() // reading the change has already reported any error
	req := &sdk.FoldRequest{Repository: sdk.Text(repository), Review: p.trace.ID, Time: timestamppb.New(p.trace.StartTime),
		Branch: sdk.Text(p.change.Branch), Change: p.change.BeforeMerge().ToProto(git.DetailNames)}
	for _, e := range p.trace.Events() {
		switch data := e.Data.(type) {
		case trace.ModelCall:
			addModelCall(req, data)
		case *result.Result:
			addVerdicts(req, data)
		}
	}
	refutations := p.plugins.FoldTrace(ctx, req)
	// A memory that is off or fails is reported with the other engines.
	_, _ = p.plugins.StoreMemories(ctx, &sdk.RememberRequest{Repository: req.Repository, Memories: refutations})
	p.plugins.MarkMemoriesWrong(ctx, req.Repository, "review "+req.Review, p.judge.DisprovedRefutations())
}

func addModelCall(req *sdk.FoldRequest, call trace.ModelCall) {
	if call.Cached {
		return
	}
	i := slices.IndexFunc(req.Spend, func(s *sdk.Spend) bool { return s.Reviewer == call.Reviewer })
	if i < 0 {
		i, req.Spend = len(req.Spend), append(req.Spend, &sdk.Spend{Reviewer: call.Reviewer})
	}
	spend := req.Spend[i]
	spend.Calls++
	spend.InputTokens += int64(call.InputTokens)
	spend.OutputTokens += int64(call.OutputTokens)
	spend.Estimated = spend.Estimated || call.Estimated
}

func addVerdicts(req *sdk.FoldRequest, res *result.Result) {
	req.Intent, req.Class, req.Status = res.Plan.Intent, res.Plan.Class, string(res.Status)
	addItems := func(items []result.Finding, outcome sdk.Outcome) {
		for _, f := range items {
			req.Verdicts = append(req.Verdicts, newVerdict(f, outcome))
		}
	}
	addItems(res.Findings, sdk.Outcome_OUTCOME_PROVED)
	addItems(res.Unproven, sdk.Outcome_OUTCOME_UNPROVEN)
	addItems(res.Suppressed, sdk.Outcome_OUTCOME_SUPPRESSED)
	addItems(res.Observations, sdk.Outcome_OUTCOME_OBSERVED)
	req.Standards = map[string]float64{}
	for _, s := range res.Standards {
		if s.Value != nil {
			req.Standards[s.Name] = *s.Value
		}
	}
}

func newVerdict(f result.Finding, outcome sdk.Outcome) *sdk.Verdict {
	if f.DismissedBy != "" {
		outcome = sdk.Outcome_OUTCOME_DISMISSED
	} else if f.Refuted { // even if suppressed, so that H-MEM stores it with the current digest of its directory
		outcome = sdk.Outcome_OUTCOME_REFUTED
	}
	v := &sdk.Verdict{Claim: judge.NewClaim(f), Outcome: outcome, Reason: sdk.Text(f.Reason), Reviewer: f.Reviewer, Severity: string(f.Severity), Proof: f.Proof}
	for _, e := range f.Evidence {
		v.Evidence = append(v.Evidence, sdk.Text(e.Command))
	}
	return v
}

package pluginhost

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/sdk"
)

// MatchMemories returns the memories about the same code as any of req.Claims.
func (s *Set) MatchMemories(ctx context.Context, req *sdk.MatchRequest) []*sdk.Memory {
	resp := &sdk.MatchResponse{}
	if len(req.Claims) == 0 || s.memory.callMethod(ctx, sdk.MemoryService_Match_FullMethodName, req, resp) != nil {
		return nil
	}
	return resp.Memories
}

// RecallMemories returns the memories that are most relevant to req, for use in a prompt.
func (s *Set) RecallMemories(ctx context.Context, req *sdk.RecallRequest) []*sdk.Memory {
	resp := &sdk.RecallResponse{}
	if s.memory.callMethod(ctx, sdk.MemoryService_Recall_FullMethodName, req, resp) != nil {
		return nil
	}
	return resp.Memories
}

// StoreMemories stores req.Memories and returns their IDs. It returns ErrOff if the memory engine is disabled.
func (s *Set) StoreMemories(ctx context.Context, req *sdk.RememberRequest) ([]string, error) {
	resp := &sdk.RememberResponse{}
	if len(req.Memories) == 0 {
		return nil, nil
	}
	err := s.memory.callMethod(ctx, sdk.MemoryService_Remember_FullMethodName, req, resp)
	return resp.Ids, err
}

// MarkMemoriesWrong sends "wrong" feedback for ids, if the memory engine supports feedback.
func (s *Set) MarkMemoriesWrong(ctx context.Context, repository, actor string, ids []string) {
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	for _, id := range ids {
		// The error is ignored, because a memory that was deleted concurrently is already unused.
		_, _ = s.RunCommand(ctx, HMEM, &sdk.CommandRequest{Repository: repository, Name: "feedback", Args: [][]byte{[]byte(id), []byte("wrong")}, Actor: actor})
	}
}

// FoldTrace records a review and returns its refutations. Any other memory in the response is dropped, because
// the memory engine would store it and it could then suppress findings.
func (s *Set) FoldTrace(ctx context.Context, req *sdk.FoldRequest) []*sdk.Memory {
	resp := &sdk.FoldResponse{}
	if s.world.callMethod(ctx, sdk.WorldService_Fold_FullMethodName, req, resp) != nil {
		return nil
	}
	return slices.DeleteFunc(resp.Refutations, func(m *sdk.Memory) bool {
		return m.Kind != sdk.MemoryKind_MEMORY_KIND_REFUTATION || !slices.ContainsFunc(req.Verdicts, func(v *sdk.Verdict) bool {
			return v.Outcome == sdk.Outcome_OUTCOME_REFUTED && proto.Equal(v.Claim, m.Claim)
		})
	})
}

// GetFileHistory returns the findings that earlier reviews proved in req.Paths.
func (s *Set) GetFileHistory(ctx context.Context, req *sdk.HistoryRequest) []*sdk.Verdict {
	resp := &sdk.HistoryResponse{}
	if s.world.callMethod(ctx, sdk.WorldService_History_FullMethodName, req, resp) != nil {
		return nil
	}
	return resp.Proved
}

// RunCommand runs a subcommand of HMEM, WorldModel or AdvisoriesAnalyzer. It sets no timeout, because the command is
// interactive and the user can interrupt it.
func (s *Set) RunCommand(ctx context.Context, engineName string, req *sdk.CommandRequest) ([]byte, error) {
	advisories := s.analyzers[slices.IndexFunc(s.analyzers, func(p *plugin) bool { return p.Name == AdvisoriesAnalyzer })]
	p := map[string]*plugin{HMEM: s.memory, WorldModel: s.world, AdvisoriesAnalyzer: advisories}[engineName]
	if err := p.waitForStatus(); err != nil {
		return nil, fmt.Errorf("engine %s is unavailable: %w", p.Name, err)
	}
	resp, err := sdk.NewCommandServiceClient(p.conn).Command(ctx, req)
	if status.Code(err) == codes.Unimplemented {
		return nil, fmt.Errorf("engine %s does not offer the command %q", p.Name, req.Name)
	}
	return resp.GetOutput(), unwrapRPCError(err)
}

// ClassifyIntent returns the planner plugin's classification of c, or nil if the planner is off or has failed.
func (s *Set) ClassifyIntent(ctx context.Context, c *git.Change, proseSuffixes []settings.Suffix) *sdk.IntentResponse {
	req, resp := &sdk.IntentRequest{Change: c.ToProto(git.DetailHunks)}, &sdk.IntentResponse{}
	for _, suffix := range proseSuffixes {
		req.ProseSuffixes = append(req.ProseSuffixes, string(suffix))
	}
	if s.planner.callMethod(ctx, sdk.PlannerService_Intent_FullMethodName, req, resp) != nil {
		return nil
	}
	resp.Reason = truncateMessage(resp.Reason)
	return resp
}

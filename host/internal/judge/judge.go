// Package judge identifies and suppresses findings deterministically. It derives each finding's ID from its content,
// and applies the stored decisions about that content: a person's dismissal suppresses any finding, and an earlier
// refutation suppresses only a claim that is still unproven.
package judge

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/trace"
	"github.com/proven/proven/sdk"
)

// MemoryMatcher returns the stored memories about the same code as the claims in a request.
type MemoryMatcher interface {
	MatchMemories(context.Context, *sdk.MatchRequest) []*sdk.Memory
}

// Judge identifies and suppresses the findings of one change. It is safe for concurrent use.
type Judge struct {
	change                 *git.Change
	memory                 MemoryMatcher
	trace                  *trace.Trace
	getCommittedDismissals func() (committedDismissals, error)
	disprovedIDs           []string

	mu          sync.Mutex
	sourceCache map[string]sourceFile
	scopeCache  map[string]string
}

// New returns a Judge for the change c that queries memory and records its verdicts in t.
func New(c *git.Change, memory MemoryMatcher, t *trace.Trace) *Judge {
	return &Judge{
		change: c, memory: memory, trace: t, sourceCache: map[string]sourceFile{}, scopeCache: map[string]string{},
		getCommittedDismissals: sync.OnceValues(func() (committedDismissals, error) { return loadCommittedDismissals(c) }),
	}
}

// These are the trace verdicts of a finding that is not suppressed.
const (
	verdictProved   = "proved"
	verdictUnproven = "unproven"
	verdictObserved = "observed"
)

// ApplySuppressions identifies the findings in input and returns them, with those that match a dismissal or refutation
// moved to Suppressed.
func (j *Judge) ApplySuppressions(ctx context.Context, input result.StageResult) (output result.StageResult, err error) {
	if err := j.identifyFindings(input.Findings, input.Unproven, input.Observations); err != nil {
		return output, err
	}
	index, err := j.loadSuppressions(ctx, slices.Concat(input.Findings, input.Unproven, input.Observations))
	if err != nil {
		return output, err
	}
	filterSuppressed := func(list []result.Finding, verdict string) (kept []result.Finding) {
		for _, f := range list {
			reason := j.applySuppression(&f, verdict, index)
			if reason != "" {
				output.Suppressed = append(output.Suppressed, f)
			} else {
				kept = append(kept, f)
			}
			j.trace.AddEvent(trace.Event{Stage: "judge", Kind: trace.KindVerdict, ID: f.ID, Text: cmp.Or(reason, verdict)})
		}
		return kept
	}
	output.Findings, output.Unproven, output.Observations = filterSuppressed(input.Findings, verdictProved), filterSuppressed(input.Unproven, verdictUnproven), filterSuppressed(input.Observations, verdictObserved)
	if index != nil {
		committed, _ := j.getCommittedDismissals() // loadSuppressions has reported any error
		output.Diagnostics = append(output.Diagnostics, committed.diagnostics...)
	}
	return output, nil
}

// applySuppression marks f if a suppression in index matches it, and returns the trace verdict, or "" if none does.
func (j *Judge) applySuppression(f *result.Finding, verdict string, index suppressionIndex) string {
	minSimilarity := strictSimilarityThreshold
	if verdict == verdictUnproven {
		minSimilarity = looseSimilarityThreshold
	}
	if verdict == verdictProved {
		j.recordDisprovedRefutations(index, *f)
	}
	if m := j.findDismissal(index, *f, minSimilarity); m != nil {
		f.Reason, f.DismissedBy, f.SuppressionID = m.Text, m.Source, m.Id
		return "dismissed by " + m.Source
	}
	if m := j.findSuppression(index, *f, kindRefutation, minSimilarity); m != nil && verdict == verdictUnproven {
		// A claim that was refuted again keeps its new reason, and is stored again with its current scope digest.
		f.SuppressionID = m.Id
		if !f.Refuted {
			f.Reason = "refuted in an earlier review: " + strings.TrimPrefix(m.Text, "refuted: ")
		}
		return "suppressed by the refutation " + m.Id
	}
	return ""
}

func compareFindingsForReport(a, b result.Finding) int {
	return cmp.Or(b.Severity.Rank()-a.Severity.Rank(), cmp.Compare(a.Path, b.Path), a.StartLine-b.StartLine,
		cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Title, b.Title))
}

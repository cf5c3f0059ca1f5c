package judge

import (
	"cmp"
	"context"
	"slices"

	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/sdk"
)

// suppressionIndex holds dismissals and refutations, keyed by the digest of their code.
type suppressionIndex map[string][]*sdk.Memory

// loadSuppressions returns the committed dismissals, and the stored memories about the identified findings.
func (j *Judge) loadSuppressions(ctx context.Context, findings []result.Finding) (suppressionIndex, error) {
	if len(findings) == 0 {
		return nil, nil
	}
	repository, err := j.change.Repo.ID()
	if err != nil {
		return nil, err
	}
	req := &sdk.MatchRequest{Repository: sdk.Text(repository)}
	for _, f := range findings {
		req.Claims = append(append(req.Claims, NewClaim(f)), j.listShiftedClaims(f)...)
		for _, f.Digest = range f.AlternateDigests {
			req.Claims = append(req.Claims, NewClaim(f))
		}
	}
	committed, err := j.getCommittedDismissals()
	index := suppressionIndex{}
	for _, m := range slices.Concat(committed.dismissals, j.memory.MatchMemories(ctx, req)) {
		index[m.GetClaim().GetCode()] = append(index[m.GetClaim().GetCode()], m)
	}
	return index, err
}

// findSuppression returns the first memory of the given kind in index that matches f, or nil.
func (j *Judge) findSuppression(index suppressionIndex, f result.Finding, kind sdk.MemoryKind, minSimilarity float64) *sdk.Memory {
	for _, digest := range append([]string{f.Digest}, f.AlternateDigests...) {
		for _, m := range index[digest] {
			if m.Kind == kind && j.isMatch(m, f, minSimilarity) {
				return m
			}
		}
	}
	return nil
}

// findDismissal returns a dismissal of f, or of a closely worded claim on nearly the same lines, or nil.
func (j *Judge) findDismissal(index suppressionIndex, f result.Finding, minSimilarity float64) *sdk.Memory {
	m := j.findSuppression(index, f, kindDismissal, minSimilarity)
	for _, shifted := range j.listShiftedClaims(f) {
		f.Digest = shifted.Code
		// Lines outside the dismissed range may hold a new bug, so a proved finding matches only if its directory is
		// unchanged.
		if other := j.findSuppression(index, f, kindDismissal, strictSimilarityThreshold); other != nil && (f.Proof == "" || other.Claim.Scope == f.ScopeDigest) {
			m = cmp.Or(m, other)
		}
	}
	return m
}

// maxLineShift is the number of lines by which a model may move each end of a claim when it repeats it.
const maxLineShift = 3

// listShiftedClaims returns the claim of f for every other line range that overlaps it and is within maxLineShift at
// both ends. It returns nil for a tool's finding, whose range is exact.
func (j *Judge) listShiftedClaims(f result.Finding) (claims []*sdk.Claim) {
	if f.Reviewer == "" {
		return nil
	}
	src, _ := j.loadSource(string(f.Path)) // cached by IdentifyFinding
	start, end := f.StartLine, f.EndLine
	f.Message = "" // memories are matched by digest
	for first := max(start-maxLineShift, 1); first <= min(start+maxLineShift, end); first++ {
		for last := max(end-maxLineShift, first, start); last <= min(end+maxLineShift, len(src.lines)); last++ {
			if first != start || last != end {
				f.Digest = src.hashLines(first-1, src.sliceLines(first, last))
				f.ID = computeFindingID(f)
				claims = append(claims, NewClaim(f))
			}
		}
	}
	return claims
}

// isMatch reports whether m applies to f. It checks every condition, because the memory plugin only returns candidates.
func (j *Judge) isMatch(m *sdk.Memory, f result.Finding, minSimilarity float64) bool {
	return m.Claim.Rule == sdk.Text(f.Rule) && computeSimilarity(m.Claim, f) >= minSimilarity && j.isSameFile(string(m.Claim.Path), f)
}

func (j *Judge) recordDisprovedRefutations(index suppressionIndex, proved result.Finding) {
	for _, m := range index[proved.Digest] {
		if m.Kind == kindRefutation && j.isMatch(m, proved, looseSimilarityThreshold) && !slices.Contains(j.disprovedIDs, m.Id) {
			j.disprovedIDs = append(j.disprovedIDs, m.Id)
		}
	}
}

// DisprovedRefutations returns the IDs of stored refutations whose claims were proved, as seen by
// [Judge.ApplySuppressions]. If kept, they would hide the bug from a review that finds no proof.
func (j *Judge) DisprovedRefutations() []string { return j.disprovedIDs }

// isSameFile reports whether storedPath is the file of f, or was renamed to it in this change or earlier (storedPath no
// longer exists). A copy of the code in another file is a different claim.
func (j *Judge) isSameFile(storedPath string, f result.Finding) bool {
	if file := j.change.File(string(f.Path)); storedPath == string(f.Path) || file != nil && file.OldPath != "" && file.OldPath == storedPath {
		return true
	}
	entry, err := j.change.Repo.LookupEntry(j.change.HeadTree, storedPath)
	return err == nil && entry.Mode == 0 && storedPath != ""
}

// IsAlreadySuppressed reports whether the model's claim f was already refuted or dismissed with its code and directory unchanged.
// Such a claim needs no verification: pass it to [Judge.ApplySuppressions] as unproven.
func (j *Judge) IsAlreadySuppressed(ctx context.Context, f result.Finding) (bool, error) {
	if err := j.IdentifyFinding(&f); err != nil {
		return false, err
	}
	index, err := j.loadSuppressions(ctx, []result.Finding{f})
	if err != nil {
		return false, err
	}
	for code := range index {
		index[code] = slices.DeleteFunc(index[code], func(m *sdk.Memory) bool { return m.GetClaim().GetScope() != f.ScopeDigest })
	}
	return j.findDismissal(index, f, strictSimilarityThreshold) != nil || j.findSuppression(index, f, kindRefutation, strictSimilarityThreshold) != nil, nil
}

const (
	kindDismissal  = sdk.MemoryKind_MEMORY_KIND_DISMISSAL
	kindRefutation = sdk.MemoryKind_MEMORY_KIND_REFUTATION
)

// NewDismissal returns the memory that records the dismissal of f by author, with its reason.
func NewDismissal(f result.Finding, author, reason string) *sdk.Memory {
	claim := NewClaim(f)
	if f.Reviewer == "" {
		claim.Message = "" // never compared, and may be long
	}
	return &sdk.Memory{Kind: kindDismissal, Claim: claim, Text: sdk.Text(reason), Source: sdk.Text(author)}
}

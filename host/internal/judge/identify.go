package judge

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/sdk"
)

const (
	// maxExcerptLines is the maximum number of source lines that a report shows for a finding.
	maxExcerptLines = 6
	idLength        = 12
)

// IdentifyFinding sets the ID, code excerpt and digests of f. None depends on a line number, so they are stable under
// edits elsewhere in the file.
func (j *Judge) IdentifyFinding(f *result.Finding) error {
	src, err := j.loadSource(string(f.Path))
	if err != nil {
		return err
	}
	f.EndLine, f.Code, f.Digest, f.ScopeDigest = max(f.EndLine, f.StartLine), "", src.fileDigest, src.scopeDigest
	if lines := src.sliceLines(f.StartLine, f.EndLine); lines != nil {
		for _, line := range lines[:min(len(lines), maxExcerptLines)] {
			f.Code += sdk.Text(fmt.Sprintf("%.400s\n", line))
		}
		f.Digest = src.hashLines(f.StartLine-1, lines)
	}
	f.ID = computeFindingID(*f)
	lineDigest := f.Digest
	if err := j.extendDigest(f); err != nil {
		return err
	}
	addFailureDigests(f, lineDigest)
	return nil
}

// addFailureDigests ties the digest of f to one failure of its tests. The digest that f had remains as
// an alternate, because it is the one in the dismissals that predate FailureDigests.
func addFailureDigests(f *result.Finding, lineDigest string) {
	f.AlternateDigests = nil
	if len(f.FailureDigests) == 0 {
		return
	}
	var digests []string
	for _, failureDigest := range f.FailureDigests {
		digests = append(digests, hashStrings(lineDigest, failureDigest))
	}
	f.Digest, f.AlternateDigests = digests[0], append(digests[1:], f.Digest)
}

func computeFindingID(f result.Finding) string {
	return hashStrings(f.Rule, string(f.Path), f.Digest)[:idLength]
}

// extendDigest adds the related lines of f to its digest, but not to its ID.
func (j *Judge) extendDigest(f *result.Finding) error {
	var relatedDigests []string
	for _, related := range f.RelatedLines {
		src, err := j.loadSource(related.Path)
		if err != nil {
			return err
		}
		if lines := src.sliceLines(related.StartLine, related.EndLine); lines != nil {
			relatedDigests = append(relatedDigests, src.hashLines(related.StartLine-1, lines))
		}
	}
	slices.Sort(relatedDigests)
	if len(relatedDigests) > 0 {
		f.Digest = hashStrings(append(slices.Compact(relatedDigests), f.Digest)...)
	}
	return nil
}

// identifyFindings sorts each of lists and gives every finding a unique ID.
func (j *Judge) identifyFindings(lists ...[]result.Finding) error {
	idCounts := map[string]int{}
	for _, list := range lists {
		slices.SortStableFunc(list, compareFindingsForReport)
		for i := range list {
			f := &list[i]
			if err := j.IdentifyFinding(f); err != nil {
				return err
			}
			idCounts[f.ID]++
			if idCounts[f.ID] > 1 { // another claim about the same code
				f.ID = hashStrings(f.ID, strconv.Itoa(idCounts[f.ID]))[:idLength]
			}
		}
	}
	return nil
}

func hashStrings(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:16])
}

// NewClaim converts the identified finding f to the message that the stores use.
func NewClaim(f result.Finding) *sdk.Claim {
	return &sdk.Claim{Id: f.ID, Rule: sdk.Text(f.Rule), Path: []byte(f.Path), Line: int32(f.StartLine),
		Title: sdk.Text(f.Title), Message: sdk.Text(f.Message), Code: f.Digest, Scope: f.ScopeDigest}
}

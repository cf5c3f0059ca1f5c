package main

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/proven/proven/sdk"
	"github.com/proven/proven/worldmodel"
)

// The entity types. Their values and the JSON fields of the records below are the stored format, so they can
// be added to but not renamed.
const (
	reviewType  = "review"
	changeType  = "change"
	verdictType = "verdict"
	fileType    = "file"
	defectType  = "fault"
)

// The edge types. A verdict is also an edge, from its defect to its file, whose type is its outcome.
const (
	edgeAdded     = "added"      // from a change to an added file that reuses a known path
	edgeRenamedTo = "renamed-to" // from the old path to the new path

	outcomeProved     = "proved"
	outcomeUnproven   = "unproven"
	outcomeRefuted    = "refuted"
	outcomeDismissed  = "dismissed"
	outcomeSuppressed = "suppressed"
)

type reviewRecord struct {
	ID        string    `json:"id,omitempty"`
	Time      time.Time `json:"time,omitzero"`
	Branch    string    `json:"branch"`
	Base      string    `json:"base"`
	Head      string    `json:"head"`
	Intent    string    `json:"intent"`
	Class     string    `json:"class"`
	Status    string    `json:"status"`
	FileCount int       `json:"files"`
	// ChangeKey is the key of the review's changeRecord.
	ChangeKey string `json:"change"`
	// OutcomeCounts is the number of verdicts per outcome.
	OutcomeCounts map[string]int     `json:"outcomes"`
	Usage         []tokenUsage       `json:"spend"`
	Standards     map[string]float64 `json:"standards"`
}

type tokenUsage struct {
	Reviewer     string `json:"reviewer"`
	CallCount    int64  `json:"calls"`
	InputTokens  int64  `json:"input_tokens"`
	OutputTokens int64  `json:"output_tokens"`
	Estimated    bool   `json:"estimated"`
}

type verdictRecord struct {
	ClaimID  string    `json:"claim"`
	ReviewID string    `json:"review"`
	Time     time.Time `json:"time,omitzero"`
	Branch   string    `json:"branch"`
	Class    string    `json:"class"`
	Outcome  string    `json:"outcome"`
	Reason   string    `json:"reason,omitempty"`
	Reviewer string    `json:"reviewer,omitempty"`
	Rule     string    `json:"rule"`
	Path     string    `json:"path"`
	Line     int32     `json:"line"`
	Severity string    `json:"severity"`
	Title    string    `json:"title"`
	Message  string    `json:"message,omitempty"`
	Proof    string    `json:"proof,omitempty"`
	Evidence []string  `json:"evidence,omitempty"`
}

func formatOutcome(o sdk.Outcome) string {
	return strings.ToLower(strings.TrimPrefix(o.String(), "OUTCOME_"))
}

func newFileRef(path string) worldmodel.Ref {
	return worldmodel.Ref{Type: fileType, Key: path}
}

// formatBranchContext returns the edge context for branch. It is never empty, so that a detached HEAD can also
// be excluded.
func formatBranchContext(branch string) string {
	return "branch " + quoteIfNeeded([]byte(branch))
}

// quoteIfNeeded encodes name injectively as one line of UTF-8. Like git, it quotes only unusual names.
func quoteIfNeeded(name []byte) string {
	return string(appendQuotedIfNeeded(make([]byte, 0, 128), name))
}

func appendQuotedIfNeeded(dst, name []byte) []byte {
	if utf8.Valid(name) && !bytes.HasPrefix(name, []byte(`"`)) && !slices.ContainsFunc(name, func(b byte) bool { return b < ' ' }) {
		return append(dst, name...)
	}
	return strconv.AppendQuoteToASCII(dst, string(name))
}

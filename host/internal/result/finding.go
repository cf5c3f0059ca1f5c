package result

import "slices"

// Severity ranks a finding for --fail-on.
type Severity string

// The severities, and Never: the threshold that none of them reaches.
const (
	Note    Severity = "note"
	Warning Severity = "warning"
	Error   Severity = "error"
	Never   Severity = "never"
)

var severities = []Severity{Note, Warning, Error, Never}

// Rank orders severities from 0 for a note; it is -1 for an unknown one.
func (s Severity) Rank() int { return slices.Index(severities, s) }

// IsAtLeast reports whether s reaches the threshold.
func (s Severity) IsAtLeast(threshold Severity) bool { return s.Rank() >= threshold.Rank() }

// BehaviourRulePrefix is the rule ID prefix of an observation that the head behaves differently from the base.
const BehaviourRulePrefix = "behaviour/"

// The values of Finding.Proof.
const (
	ProofTest = "test"
	ProofTool = "tool"
	ProofData = "data"
)

// Finding is a defect reported at a source location. It can fail the gate only if it
// has a Proof; unproven, suppressed and observed items use the same type.
type Finding struct {
	// ID, Code, Digest and ScopeDigest are set by the judge.
	ID string `json:"id"`
	// Rule names the kind of defect, such as "go/vet/printf" or "go/test/TestParse".
	Rule      string         `json:"rule"`
	Path      Path           `json:"path"`
	StartLine int            `json:"start_line"`
	EndLine   int            `json:"end_line"`
	Severity  Severity       `json:"severity"`
	Title     string         `json:"title"`
	Message   string         `json:"message"`
	Proof     string         `json:"proof,omitempty"`
	Evidence  List[Evidence] `json:"evidence"`
	Fix       *Fix           `json:"fix,omitempty"`

	// Code holds the source lines from StartLine, truncated.
	Code string `json:"code,omitempty"`
	// Digest identifies those lines by content, and ScopeDigest the files of their directory.
	Digest      string `json:"digest,omitempty"`
	ScopeDigest string `json:"scope,omitempty"`

	// RelatedLines is other changed code that may be its cause. It is included in Digest, so
	// that a dismissal of one defect does not suppress another that fails the same test.
	RelatedLines []LineRange `json:"-"`
	// FailureDigests identify the failure of a test by its output and by the changed code that it executes, most precise
	// first. The first is included in Digest, so that a dismissal covers one failure.
	FailureDigests []string `json:"-"`
	// AlternateDigests are the other digests under which a dismissal applies. They are set by the judge.
	AlternateDigests []string `json:"-"`

	// Reviewer is the name of the reviewer that made the claim; empty for a tool.
	Reviewer string `json:"reviewer,omitempty"`
	// Refuted marks an unproven claim that this review showed to be false.
	Refuted bool `json:"refuted,omitempty"`
	// Reason explains why the finding is unproven, refuted or suppressed.
	Reason string `json:"reason,omitempty"`
	// DismissedBy is the user who dismissed the finding.
	DismissedBy string `json:"dismissed_by,omitempty"`
	// SuppressionID is the ID of the memory, or the path of the committed dismissal, that suppressed it.
	SuppressionID string `json:"ruling,omitempty"`
}

// Overlaps reports whether two findings share a line of one file.
func (f Finding) Overlaps(g Finding) bool {
	return f.Path == g.Path && f.StartLine <= max(g.StartLine, g.EndLine) && g.StartLine <= max(f.StartLine, f.EndLine)
}

// LineRange is a range of a file's lines.
type LineRange struct {
	Path               string
	StartLine, EndLine int
}

// Evidence is a command that reproduces a finding, and its output.
type Evidence struct {
	// Command reproduces the finding in a shell at the repository's root.
	Command string `json:"command"`
	Output  string `json:"output"`
	// Test is the generated test that Command needs, if any.
	Test *Test `json:"test,omitempty"`
	// Check is the structured form that `proven verify` reruns.
	Check *Check `json:"check,omitempty"`
}

// Test is a test file written to prove a claim.
type Test struct {
	Path    Path   `json:"path"`
	Name    string `json:"name"`
	Content string `json:"content"`
}

// Fix is a patch that resolves a finding.
type Fix struct {
	Proved bool   `json:"proved"`
	Diff   string `json:"diff"`
}

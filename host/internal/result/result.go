// Package result defines the document that a review produces, and is the only package
// that decides its verdict. Every format renders this value.
package result

import (
	"slices"
	"strings"
)

// SchemaVersion is the version of the JSON document.
const SchemaVersion = 1

// Status is a review's verdict.
type Status string

// The verdicts.
const (
	Pass       Status = "pass"
	Fail       Status = "fail"
	Incomplete Status = "incomplete"
)

// The exit codes, which are the same for every output format.
const (
	ExitPass           = 0
	ExitFail           = 1
	ExitError          = 2
	ExitIncomplete     = 3
	ExitInvalidSetting = 7
)

// ExitCode is the process's exit code for this verdict.
func (s Status) ExitCode() int {
	switch s {
	case Fail:
		return ExitFail
	case Incomplete:
		return ExitIncomplete
	}
	return ExitPass
}

// Outline holds the fields that are known before any check runs: the document of `proven plan`.
type Outline struct {
	SchemaVersion int               `json:"schema"`
	Change        Change            `json:"change"`
	Plan          Plan              `json:"plan"`
	Engines       map[string]Engine `json:"engines"`
	Reviewers     List[string]      `json:"reviewers"`
	StandardsSummary
	Usage Usage `json:"usage"`
	DiagnosticLog
}

// Result is the document of `proven review`.
type Result struct {
	Status Status `json:"status"`
	Outline
	IndependentReview *bool         `json:"independent_review"`
	Findings          List[Finding] `json:"findings"`
	Unproven          List[Finding] `json:"unproven"`
	Suppressed        List[Finding] `json:"suppressed"`
	Observations      List[Finding] `json:"observations"`
	Tests             TestCounts    `json:"tests"`
	// Verification holds the level of each changed file.
	Verification List[FileVerification] `json:"verification"`
	// Checked describes each check that ran.
	Checked List[string] `json:"checked"`
	// Failures describe the jobs and standards that fail the gate.
	Failures List[string] `json:"failures"`
	// Incomplete holds the message of each diagnostic with LevelIncomplete.
	Incomplete List[string] `json:"incomplete"`
	// Sandbox is the kind of sandbox that ran the change's code; empty if none of it ran.
	Sandbox   string `json:"sandbox,omitempty"`
	TracePath string `json:"trace"`
	// IsSample marks the review of a sample, whose files are temporary.
	IsSample bool `json:"-"`
}

// TestCounts counts the top-level tests of the head by the outcome of their first run.
type TestCounts struct {
	Passed  int `json:"passed"`
	Failed  int `json:"failed"`
	Skipped int `json:"skipped"`
	// Reused counts the tests that the change affects, and that passed earlier with the same inputs.
	Reused int `json:"reused"`
	// NotSelected counts the tests that passed earlier, and whose inputs the change does not touch.
	NotSelected int `json:"not_selected"`
}

// CountResults returns the number of tests that passed or failed with the change, now or earlier.
func (c TestCounts) CountResults() int { return c.Passed + c.Failed + c.Reused }

func (c *TestCounts) addCounts(other TestCounts) {
	*c = TestCounts{c.Passed + other.Passed, c.Failed + other.Failed, c.Skipped + other.Skipped, c.Reused + other.Reused, c.NotSelected + other.NotSelected}
}

// Change identifies the reviewed commits and files.
type Change struct {
	Base string `json:"base"`
	Head string `json:"head"`
	// Dirty is set if the change includes uncommitted edits.
	Dirty bool       `json:"dirty"`
	Files List[File] `json:"files"`
}

// File is one changed path. Status is added, modified, deleted or renamed.
type File struct {
	Path    Path   `json:"path"`
	OldPath Path   `json:"old_path"`
	Status  string `json:"status"`
}

// Plan describes the depth of a review and the rule that chose it.
type Plan struct {
	Intent    string       `json:"intent"`
	Kind      string       `json:"kind"`
	Class     string       `json:"class"`
	Rule      string       `json:"rule"`
	Doubled   bool         `json:"doubled"`
	Agents    List[string] `json:"agents"`
	Guard     Guard        `json:"guard"`
	StepCount int          `json:"steps"`
}

// Guard records whether the guard rejected a reduced plan, and for which files.
type Guard struct {
	Raised     bool       `json:"raised"`
	Unverified List[Path] `json:"unverified"`
}

// Engine is a plugin's state: on, off or failed.
type Engine struct {
	State   string `json:"state"`
	Version string `json:"version,omitempty"`
	Error   string `json:"error,omitempty"`
}

// Usage counts model calls and tokens. Source is measured or estimated.
type Usage struct {
	Calls        int    `json:"calls"`
	InputTokens  int    `json:"input_tokens"`
	OutputTokens int    `json:"output_tokens"`
	Source       string `json:"source"`
}

// DecideStatus sets r.Status by the rule of StageResult.DecideStatus.
func (r *Result) DecideStatus(failOn Severity) {
	r.Status = (&StageResult{Findings: r.Findings, Failures: r.Failures, Diagnostics: r.Diagnostics}).DecideStatus(failOn)
}

// SplitObservations partitions the observations into behaviour changes and all others.
func (r *Result) SplitObservations() (behaviourChanges, others []Finding) {
	for _, f := range r.Observations {
		if strings.HasPrefix(f.Rule, BehaviourRulePrefix) {
			behaviourChanges = append(behaviourChanges, f)
		} else {
			others = append(others, f)
		}
	}
	return behaviourChanges, others
}

// IsPartial reports whether a check that could have found a defect did not run,
// so that a finding's absence proves nothing. A loosened standard stops a review.
func (r *Result) IsPartial() bool {
	return HasIncompleteDiagnostic(r.Diagnostics) || slices.ContainsFunc(r.Standards, func(s Standard) bool { return s.State == Loosened })
}

// ListAllItems lists the findings, then the unproven, suppressed and observed items.
func (r *Result) ListAllItems() []Finding {
	return slices.Concat(r.Findings, r.Unproven, r.Suppressed, r.Observations)
}

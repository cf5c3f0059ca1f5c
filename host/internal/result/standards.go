package result

import (
	"fmt"
	"strconv"
)

// The states of a standard, and of a job.
const (
	Met        = "met"
	Missed     = "missed"
	Loosened   = "loosened"
	Unmeasured = "unmeasured"
	Deferred   = "deferred"

	JobPassed = "passed"
	JobFailed = "failed"
	JobNotRun = "not-run"
)

// The values of StandardsLimits: the limits were compared with the trunk's, they
// could not be, or there are none.
const (
	LimitsVerified   = "verified"
	LimitsUnverified = "unverified"
	LimitsNone       = "none"
)

// Standard is a metric with a limit.
type Standard struct {
	Name string `json:"name"`
	// Bound is min or max.
	Bound    string   `json:"bound"`
	Limit    float64  `json:"limit"`
	Value    *float64 `json:"value"`
	State    string   `json:"state"`
	Required bool     `json:"required"`
	// PinnedLimit is the limit that `proven standards --pin` wrote.
	PinnedLimit *float64 `json:"pinned,omitempty"`
	Run
}

// Job is a command from the policy that must succeed.
type Job struct {
	Name  string `json:"name"`
	State string `json:"state"`
	Run
}

// Run describes the command execution that produced a job's or a standard's state.
type Run struct {
	Command string `json:"command"`
	// DurationMS is, for a replay, how long the recorded run took.
	DurationMS   int64  `json:"duration_ms"`
	ReplayedFrom string `json:"replayed_from,omitempty"`
}

// StandardsSummary is the state of every standard and job of one review.
type StandardsSummary struct {
	Standards List[Standard] `json:"standards"`
	// StandardsLimits is LimitsVerified, LimitsUnverified or LimitsNone.
	StandardsLimits string `json:"standards_limits"`
	Jobs            []Job  `json:"jobs,omitempty"`
}

// Standards is the document of `proven standards`.
type Standards struct {
	SchemaVersion   int            `json:"schema"`
	Status          Status         `json:"status"`
	Standards       List[Standard] `json:"standards"`
	StandardsLimits string         `json:"standards_limits"`
	Failures        List[string]   `json:"failures"`
	DiagnosticLog
}

// FormatNumber formats n in full, with no exponent.
func FormatNumber(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

// DescribeLimit returns the limit as a phrase, such as "at least 80".
func (s Standard) DescribeLimit() string {
	return fmt.Sprintf("at %s %s", map[string]string{"min": "least", "max": "most"}[s.Bound], FormatNumber(s.Limit))
}

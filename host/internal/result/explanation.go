package result

import "time"

// Explanation is the document of `proven explain`: the events that led to one item's verdict.
type Explanation struct {
	Finding Finding `json:"finding"`
	Change  Change  `json:"change"`
	Plan    Plan    `json:"plan"`
	// Verdict is the judge's decision, such as "proved" or "dismissed by NAME".
	Verdict string                 `json:"verdict"`
	Events  List[ExplanationEvent] `json:"turns"`
	// IsSample marks an item from the review of a sample.
	IsSample bool `json:"-"`
}

// ExplanationEvent is one action of an agent, or of the judge, on a claim.
type ExplanationEvent struct {
	Time  time.Time `json:"time"`
	Actor string    `json:"by"`
	Text  string    `json:"text"`
}

// Verification is the document of `proven verify`: the result of rerunning a finding's evidence.
type Verification struct {
	Finding    Finding        `json:"finding"`
	StillFails bool           `json:"holds"`
	Evidence   List[Evidence] `json:"evidence"`
	DiagnosticLog
}

package eval

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/proven/proven/host/internal/result"
)

// Report holds each configuration's score and the runs from which it was computed.
type Report struct {
	Scores  []Score             `json:"scores"`
	Notices result.List[string] `json:"notices"`
	Runs    []Run               `json:"runs"`
}

// Score summarizes the runs of one configuration. A run with no verdict counts as a miss.
type Score struct {
	Configuration   string `json:"contender"`
	RegressionCount int    `json:"regressions"`
	// DetectedCount counts the regressions reported, and BlockedCount those of them that failed the gate. FlaggedCount
	// counts the regressions with any finding or observation.
	DetectedCount int `json:"exposed"`
	BlockedCount  int `json:"stopped"`
	FlaggedCount  int `json:"flagged"`
	// FalseFailureCount counts the non-regression commits that failed the gate.
	NonRegressionCount int `json:"ordinary"`
	FalseFailureCount  int `json:"failed"`

	IncompleteCount int     `json:"unfinished"`
	FindingCount    int     `json:"findings"`
	UnprovenCount   int     `json:"unproven"`
	TokenCount      int     `json:"tokens"`
	MedianSeconds   float64 `json:"median_seconds"`
	MaxSeconds      float64 `json:"most_seconds"`
}

func summarizeRuns(runs []Run, o Options) *Report {
	r := &Report{Runs: runs}
	for _, config := range o.listConfigurations() {
		r.Scores = append(r.Scores, computeScore(config.name, runs))
	}
	switch {
	case o.AgentOptions.ReplayPath != "":
		r.Notices = append(r.Notices, "the answers were replayed, so token counts and durations exclude the model")
	case !slices.ContainsFunc(runs, func(run Run) bool { return run.Usage.Calls > 0 }):
		r.Notices = append(r.Notices, "no model was called, so the engines' effect on a model's review is UNMEASURED")
	case slices.ContainsFunc(runs, func(run Run) bool { return run.Usage.Source == "estimated" }):
		r.Notices = append(r.Notices, "some token counts are estimates, at four characters per token")
	}
	return r
}

func computeScore(name string, runs []Run) Score {
	s := Score{Configuration: name}
	var seconds []float64
	for _, run := range runs {
		if run.Configuration == name {
			s.addRun(run)
			if run.Status != "" {
				seconds = append(seconds, run.DurationSeconds)
			}
		}
	}
	slices.Sort(seconds)
	if len(seconds) > 0 {
		n := len(seconds)
		s.MedianSeconds, s.MaxSeconds = (seconds[(n-1)/2]+seconds[n/2])/2, seconds[n-1]
	}
	return s
}

func (s *Score) addRun(run Run) {
	countIf := func(n *int, condition bool) {
		if condition {
			*n++
		}
	}
	isRegression, failed := run.FixCommit != "", run.Status == result.Fail
	countIf(&s.RegressionCount, isRegression)
	countIf(&s.DetectedCount, run.DetectedRegression)
	countIf(&s.BlockedCount, run.DetectedRegression && failed)
	countIf(&s.FlaggedCount, isRegression && len(run.Items) > 0)
	countIf(&s.NonRegressionCount, !isRegression)
	countIf(&s.FalseFailureCount, !isRegression && failed)
	countIf(&s.IncompleteCount, run.Error != "")
	for _, item := range run.Items {
		countIf(&s.FindingCount, !item.IsObservation)
	}
	s.UnprovenCount += run.UnprovenCount
	s.TokenCount += run.Usage.InputTokens + run.Usage.OutputTokens
}

// String returns a one-line summary of run, with the title of its most relevant item.
func (run Run) String() string {
	verdict, itemIndex := string(run.Status), 0
	switch {
	case run.Status == "":
		verdict = "error"
	case run.DetectedRegression:
		verdict, itemIndex = "exposed", max(0, slices.IndexFunc(run.Items, func(item Item) bool { return item.StatusAtFix == statusFixed }))
	case run.FixCommit != "":
		verdict = "missed"
	}
	detail := run.Error
	if len(run.Items) > 0 {
		detail = cmp.Or(detail, run.Items[itemIndex].Title)
	}
	return fmt.Sprintf("%-10s %-14s %5.1fs  %s  %.160s", verdict, run.Configuration, run.DurationSeconds, run.Name(), detail)
}

// WriteText writes the scores as a table, with a column for each configuration.
func (r *Report) WriteText(w io.Writer) {
	formatRatio := func(n, total int) string {
		return fmt.Sprintf("%d of %d (%.0f%%)", n, total, 100*float64(n)/float64(max(1, total)))
	}
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	for _, row := range []struct {
		name string
		cell func(Score) any
	}{
		{"", func(s Score) any { return s.Configuration }},
		{"regressions exposed", func(s Score) any { return formatRatio(s.DetectedCount, s.RegressionCount) }},
		{"  and the gate failed", func(s Score) any { return s.BlockedCount }},
		{"regressions with anything shown", func(s Score) any { return s.FlaggedCount }},
		{"ordinary commits failed", func(s Score) any { return formatRatio(s.FalseFailureCount, s.NonRegressionCount) }},
		{"incomplete or no verdict", func(s Score) any { return s.IncompleteCount }},
		{"findings", func(s Score) any { return s.FindingCount }},
		{"unproven claims", func(s Score) any { return s.UnprovenCount }},
		{"tokens", func(s Score) any { return s.TokenCount }},
		{"median time", func(s Score) any { return fmt.Sprintf("%.1f s", s.MedianSeconds) }},
		{"longest time", func(s Score) any { return fmt.Sprintf("%.1f s", s.MaxSeconds) }},
	} {
		fmt.Fprint(table, row.name)
		for _, s := range r.Scores {
			fmt.Fprint(table, "\t", row.cell(s))
		}
		fmt.Fprintln(table)
	}
	table.Flush()
	for _, notice := range r.Notices {
		fmt.Fprintf(w, "\nNote: %s.\n", notice)
	}
}

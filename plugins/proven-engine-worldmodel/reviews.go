package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/proven/proven/plugins/internal/store"
	"github.com/proven/proven/worldmodel"
)

const noReviewsMessage = "No review of this repository has been recorded."

// scanRecords decodes at most limit records of entityType and passes each to visit, newest first. A limit of 0
// means no limit.
func scanRecords[T any](v *worldmodel.View, entityType string, limit int, visit func(key string, timestamp time.Time, record T)) {
	v.ScanObservations(entityType, limit, func(key string, timestamp time.Time, attrs []byte) error {
		var record T
		err := json.Unmarshal(attrs, &record)
		visit(key, timestamp, record)
		return err
	})
}

func listReviews(q queryRequest) store.CommandResult {
	reviews := []reviewRecord{}
	scanRecords(q.View, reviewType, q.limit, func(id string, timestamp time.Time, r reviewRecord) {
		r.ID, r.Time = id, timestamp
		reviews = append(reviews, r)
	})
	return store.CommandResult{Data: reviews, Text: store.FormatTable(reviews, noReviewsMessage, "TIME\tBRANCH\tHEAD\tCLASS\tSTATUS\tFILES\tPROVED\tREFUTED\tSTANDARDS", func(r reviewRecord) []any {
		var standards []string
		for _, name := range slices.Sorted(maps.Keys(r.Standards)) {
			standards = append(standards, fmt.Sprintf("%s=%v", name, r.Standards[name]))
		}
		return []any{r.Time, r.Branch, fmt.Sprintf("%.8s", r.Head), r.Class, r.Status, r.FileCount, r.OutcomeCounts[outcomeProved], r.OutcomeCounts[outcomeRefuted], strings.Join(standards, " ")}
	})}
}

// reviewerStats holds the totals of one reviewer in one change class. Reviewer is empty for tools.
type reviewerStats struct {
	tokenUsage
	Class          string `json:"class"`
	ProvedCount    int    `json:"proved"`
	RefutedCount   int    `json:"refuted"`
	DismissedCount int    `json:"dismissed"`
	UnprovenCount  int    `json:"unproven"`
}

type statsTable map[[2]string]*reviewerStats

func (table statsTable) getOrCreateRow(reviewer, class string) *reviewerStats {
	key := [2]string{reviewer, class}
	if table[key] == nil {
		table[key] = &reviewerStats{Reviewer: reviewer, Class: class}
	}
	return table[key]
}

// addClaims counts each claim once, by its latest verdict, regardless of how often its branch was reviewed.
func (table statsTable) addClaims(v *worldmodel.View) {
	counted := map[[2]string]bool{}
	scanRecords(v, verdictType, 0, func(_ string, _ time.Time, v struct{ Claim, Reviewer, Class, Outcome string }) {
		if key := [2]string{v.Reviewer, v.Claim}; !counted[key] {
			counted[key] = true
			table.getOrCreateRow(v.Reviewer, v.Class).countOutcome(v.Outcome)
		}
	})
}

func (s *reviewerStats) countOutcome(outcome string) {
	switch outcome {
	case outcomeProved:
		s.ProvedCount++
	case outcomeRefuted, outcomeSuppressed:
		s.RefutedCount++
	case outcomeDismissed:
		s.DismissedCount++
	default:
		s.UnprovenCount++
	}
}

func (table statsTable) addTokenUsage(v *worldmodel.View) {
	type reviewUsage struct {
		Class string
		Spend []tokenUsage
	}
	scanRecords(v, reviewType, 0, func(_ string, _ time.Time, r reviewUsage) {
		for _, usage := range r.Spend {
			row := table.getOrCreateRow(usage.Reviewer, r.Class)
			row.CallCount += usage.CallCount
			row.InputTokens += usage.InputTokens
			row.OutputTokens += usage.OutputTokens
			row.Estimated = row.Estimated || usage.Estimated
		}
	})
}

func showStats(q queryRequest) store.CommandResult {
	table := statsTable{}
	table.addClaims(q.View)
	table.addTokenUsage(q.View)
	rows := slices.AppendSeq([]*reviewerStats{}, maps.Values(table))
	slices.SortFunc(rows, func(a, b *reviewerStats) int {
		return cmp.Or(cmp.Compare(a.Reviewer, b.Reviewer), cmp.Compare(a.Class, b.Class))
	})
	const header = "REVIEWER\tCLASS\tPROVED\tREFUTED\tDISMISSED\tUNPROVEN\tCALLS\tTOKENS IN\tTOKENS OUT"
	return store.CommandResult{Data: rows, Text: store.FormatTable(rows, "No claims or model calls have been recorded.", header, func(row *reviewerStats) []any {
		estimatePrefix := map[bool]string{true: "~"}[row.Estimated]
		return []any{
			cmp.Or(row.Reviewer, "(tools)"), row.Class, row.ProvedCount, row.RefutedCount, row.DismissedCount, row.UnprovenCount,
			row.CallCount, fmt.Sprint(estimatePrefix, row.InputTokens), fmt.Sprint(estimatePrefix, row.OutputTokens),
		}
	})}
}

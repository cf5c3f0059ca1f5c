package lab

import (
	"cmp"
	"fmt"
	"net/http"
)

// comparison is the data of the compare page. Pair is empty until there are two runs.
type comparison struct {
	runSnapshot
	Pair []*runSummary
}

func (l *Lab) handleCompare(r *http.Request) (response, error) {
	c := comparison{runSnapshot: l.waitForRuns(r)}
	if len(c.Runs) < 2 {
		return response{templateName: "compare", data: c}, nil
	}
	for i, param := range []string{"a", "b"} {
		selected, err := c.findRun(cmp.Or(r.FormValue(param), fmt.Sprint(c.Runs[1-i].ID)))
		if err != nil {
			return response{}, err
		}
		c.Pair = append(c.Pair, summarizeRun(selected))
	}
	a, b := c.Pair[0], c.Pair[1]
	scale := max(a.ChartMaxTokens, b.ChartMaxTokens)
	a.ChartMaxTokens, b.ChartMaxTokens = scale, scale
	return response{templateName: "compare", data: c}, nil
}

// metricRow is one row of the comparison table.
type metricRow struct{ Name, A, B string }

func (c comparison) BuildMetricRows() (rows []metricRow) {
	addRow := func(name string, getValue func(*runSummary) any) {
		var values [2]string
		for i, a := range c.Pair {
			values[i] = "–"
			if a.Result != nil {
				values[i] = fmt.Sprint(getValue(a))
			}
		}
		rows = append(rows, metricRow{name, values[0], values[1]})
	}
	addRow("Verdict", func(a *runSummary) any { return a.Result.Status })
	addRow("Intent", func(a *runSummary) any { return a.Plan.Intent })
	addRow("Plan", func(a *runSummary) any { return a.Plan.Kind })
	addRow("Class", func(a *runSummary) any { return a.Plan.Class + map[bool]string{true: ", read twice"}[a.Plan.Doubled] })
	addRow("Proved", func(a *runSummary) any { return len(a.Result.Findings) })
	addRow("Unproven", func(a *runSummary) any { return len(a.Result.Unproven) })
	addRow("Suppressed", func(a *runSummary) any { return len(a.Result.Suppressed) })
	addRow("Model calls", func(a *runSummary) any { return a.Result.Usage.Calls })
	addRow("Largest Planner prompt", func(a *runSummary) any { return formatThousands(a.MaxPromptTokens) })
	addRow("Total input tokens", func(a *runSummary) any { return formatThousands(a.Result.Usage.InputTokens) })
	addRow("Duration (depends on cache state)", func(a *runSummary) any { return fmt.Sprintf("%.1f s", a.Duration.Seconds()) })
	return rows
}

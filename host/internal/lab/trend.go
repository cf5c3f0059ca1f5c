package lab

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/proven/proven/host/internal/pluginhost"
	"github.com/proven/proven/host/internal/result"
)

// trend is the chart of a standard's value in each review, oldest first, against its current limit.
type trend struct {
	result.Standard
	Points []trendPoint
	// Low and High are the bounds of the chart's vertical axis.
	Low, High float64
}

type trendPoint struct {
	reviewRow
	Value float64
	IsMet bool
	// X and Y are the point's chart coordinates, and FromX and FromY are those of the previous point.
	X, Y, FromX, FromY string
}

func handleStandards(r *http.Request, store *storeClient) (response, error) {
	reviewPage, err := listRows[reviewRow](r, store, pluginhost.WorldModel, "reviews")
	data := rowPage[trend]{storeClient: store}
	for _, name := range slices.Sorted(maps.Keys(store.Settings.Standards)) {
		s := store.Settings.Standards[name]
		limit := result.Standard{Name: name, Bound: map[bool]string{true: "min", false: "max"}[s.Min != nil], Limit: *cmp.Or(s.Min, s.Max)}
		data.Rows = append(data.Rows, buildTrend(limit, reviewPage.Rows))
	}
	return response{templateName: "standards", data: data}, err
}

func buildTrend(s result.Standard, newestFirst []reviewRow) trend {
	t := trend{Standard: s, Low: s.Limit, High: s.Limit}
	for _, review := range slices.Backward(newestFirst) {
		if value, measured := review.Standards[s.Name]; measured {
			t.Points = append(t.Points, trendPoint{reviewRow: review, Value: value, IsMet: value == s.Limit || (value > s.Limit) == (s.Bound == "min")})
			t.Low, t.High = min(t.Low, value), max(t.High, value)
		}
	}
	for i := range t.Points {
		p := &t.Points[i]
		p.X, p.Y = fmt.Sprintf("%.2f%%", 99-98*float64(len(t.Points)-1-i)/float64(max(len(t.Points)-1, 1))), t.ScaleY(p.Value)
		previous := t.Points[max(i-1, 0)]
		p.FromX, p.FromY = previous.X, previous.Y
	}
	return t
}

// ScaleY returns the distance of value from the top of the chart, as a percentage.
func (t trend) ScaleY(value float64) string {
	if t.High == t.Low {
		return "50%"
	}
	return fmt.Sprintf("%.2f%%", 10+80*(t.High-value)/(t.High-t.Low))
}

func (t trend) LatestPoint() trendPoint { return t.Points[len(t.Points)-1] }

package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/proven/proven/plugins/internal/store"
	"github.com/proven/proven/sdk"
	"github.com/proven/proven/worldmodel"
)

// Command implements the subcommands of `proven world`.
func (e *engine) Command(ctx context.Context, req *sdk.CommandRequest) (*sdk.CommandResponse, error) {
	response, err := store.CommandHandlers{
		"reviews":   e.newQueryHandler(listReviews),
		"file":      e.newQueryHandler(showFile),
		"hotspots":  e.newQueryHandler(listHotspots),
		"stats":     e.newQueryHandler(showStats),
		"merges":    e.newQueryHandler(listMerges),
		"audit":     e.newQueryHandler(listAuditEvents),
		"merge":     e.decideMerge,
		"separate":  e.decideMerge,
		"dismiss":   e.recordDismissal,
		"undismiss": e.recordDismissal,
		"rebuild":   e.rebuildViews,
		"export":    e.exportLog,
		"import":    e.importLog,
	}.Command(ctx, req)
	return response, e.db.WrapError(err)
}

// queryRequest holds the parameters of a read-only subcommand.
type queryRequest struct {
	fileGraph
	argument []byte // the first positional argument
	limit    int    // the maximum number of rows; 0 means no limit
}

func (e *engine) newQueryHandler(runQuery func(queryRequest) store.CommandResult) func(context.Context, *sdk.CommandRequest) (store.CommandResult, error) {
	return func(ctx context.Context, req *sdk.CommandRequest) (result store.CommandResult, err error) {
		q := queryRequest{argument: getFirstArg(req)}
		if limit, isSet := req.Options["limit"]; isSet {
			if q.limit, err = strconv.Atoi(limit); err != nil || q.limit < 0 {
				return result, sdk.Refuse("--limit is %q; use a number of rows, or 0 for all", limit)
			}
		}
		var timestamp time.Time
		if text, isSet := req.Options["at"]; isSet {
			if timestamp, err = parseTime(text); err != nil {
				return result, err
			}
		}
		err = e.getWorld(req.Repository).Read(ctx, timestamp, func(v *worldmodel.View) {
			q.View = v
			result = runQuery(q)
		})
		return result, err
	}
}

func getFirstArg(req *sdk.CommandRequest) []byte {
	if len(req.Args) == 0 {
		return nil
	}
	return req.Args[0]
}

// parseTime returns the last instant of the day, minute or second in text, so that a timestamp copied from a
// listing includes the review on that row.
func parseTime(text string) (time.Time, error) {
	for _, format := range []struct {
		layout   string
		days     int
		duration time.Duration
	}{
		{time.DateOnly, 1, 0}, {"2006-01-02T15:04", 0, time.Minute}, {"2006-01-02T15:04:05", 0, time.Second}, {time.RFC3339, 0, time.Second},
	} {
		t, err := time.ParseInLocation(format.layout, strings.Replace(strings.TrimSpace(text), " ", "T", 1), time.Local)
		if err == nil && t.Nanosecond() != 0 {
			return t, nil
		} else if err == nil {
			return t.AddDate(0, 0, format.days).Add(format.duration - 1), nil
		}
	}
	return time.Time{}, sdk.Refuse("--at is %q; use a time such as 2026-03-01, \"2026-03-01 14:30\" or 2026-03-01T14:30:00Z", text)
}

// limitRows returns the first limit rows, or all rows if limit is 0.
func limitRows[T any](rows []T, limit int) []T {
	if limit > 0 && len(rows) > limit {
		return rows[:limit]
	}
	return rows
}

func listMerges(q queryRequest) store.CommandResult {
	merges := limitRows(q.ListMerges(), q.limit)
	return store.CommandResult{Data: merges, Text: store.FormatTable(merges, "No similar titles have been recorded.", "ID\tSTATE\tSIMILARITY\tFILE\tTITLE\tSIMILAR TO", func(m worldmodel.Merge) []any {
		return []any{m.ID, m.State, fmt.Sprintf("%.2f", m.Similarity), m.Alias.Scope, m.Alias.Name, m.Primary.Name}
	})}
}

func (e *engine) decideMerge(ctx context.Context, req *sdk.CommandRequest) (store.CommandResult, error) {
	var m worldmodel.Merge
	_, err := e.getWorld(req.Repository).Write(ctx, func(w *worldmodel.Writer) {
		m = w.DecideMerge(string(getFirstArg(req)), req.Name == "merge", worldmodel.Provenance{Kind: "person", By: req.Actor, At: time.Now()})
	})
	if errors.Is(err, worldmodel.ErrMergeNotFound) {
		err = sdk.Refuse("merge %q not found; use an ID from `proven world merges`", getFirstArg(req))
	}
	return store.CommandResult{Data: m, Text: fmt.Sprintf("%q and %q are now %s.\n", m.Alias.Name, m.Primary.Name, m.State)}, err
}

func listAuditEvents(q queryRequest) store.CommandResult {
	type entry struct {
		Seq     int64                 `json:"seq"`
		Subject worldmodel.Ref        `json:"subject"`
		Source  worldmodel.Provenance `json:"source"`
	}
	entries := []entry{}
	for _, e := range q.ListAuditEvents(q.limit) {
		entries = append(entries, entry{e.Seq, e.Subject, e.Source})
	}
	return store.CommandResult{Data: entries, Text: store.FormatTable(entries, noReviewsMessage, "EVENT\tTIME\tRECORDED\tKEY\tSOURCE\tBY", func(e entry) []any {
		return []any{e.Seq, e.Source.At, e.Subject.Type, e.Subject.Key, e.Source.Kind, e.Source.By}
	})}
}

func (e *engine) rebuildViews(ctx context.Context, req *sdk.CommandRequest) (store.CommandResult, error) {
	eventCount, err := e.getWorld(req.Repository).Rebuild(ctx)
	return store.CommandResult{Data: map[string]int{"events": eventCount}, Text: fmt.Sprintf("Rebuilt the views from %d events.\n", eventCount)}, err
}

func (e *engine) exportLog(ctx context.Context, req *sdk.CommandRequest) (store.CommandResult, error) {
	var lines strings.Builder
	err := e.getWorld(req.Repository).Export(ctx, &lines)
	return store.CommandResult{Text: lines.String()}, err
}

func (e *engine) importLog(ctx context.Context, req *sdk.CommandRequest) (store.CommandResult, error) {
	eventCount, err := e.getWorld(req.Repository).Import(ctx, req.Input, validateRecord)
	if errors.As(err, new(*worldmodel.LineError)) {
		err = store.NewImportError(err)
	}
	return store.CommandResult{Data: map[string]int{"events": eventCount}, Text: fmt.Sprintf("New events imported: %d.\n", eventCount)}, err
}

// validateRecord rejects an observation whose attributes the subcommands could not decode.
func validateRecord(o worldmodel.Observation) error {
	switch o.Subject.Type {
	case reviewType:
		return o.DecodeAttrs(new(reviewRecord))
	case changeType:
		return o.DecodeAttrs(new(changeRecord))
	case verdictType:
		return o.DecodeAttrs(new(verdictRecord))
	}
	return nil
}

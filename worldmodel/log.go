package worldmodel

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"iter"
	"math"
)

// Event is an observation stored in the log. Every change to a world is an event, so the log is also the audit
// trail.
type Event struct {
	// Seq is the event's sequence number, which increases monotonically.
	Seq int64
	// The Attrs of the embedded Observation is a json.RawMessage.
	Observation
}

// DecodeAttrs unmarshals into target the attributes of an observation read from the log or from an export.
func (o Observation) DecodeAttrs(target any) error {
	raw, _ := o.Attrs.(json.RawMessage)
	return json.Unmarshal(raw, target)
}

// GetEvent returns the event with sequence number seq, as referenced by an [Entity] or an [Edge].
func (v *View) GetEvent(seq int64) Event {
	if events := v.queryEvents("get-event", int64(v.salt), seq); len(events) > 0 {
		return events[0]
	}
	v.Fail(fmt.Errorf("the views reference event %d, which is not in the log; rebuild the views", seq))
	return Event{}
}

// ListAuditEvents returns at most limit events without attributes, newest first. A limit of 0 means no limit.
func (v *View) ListAuditEvents(limit int) []Event {
	return v.queryEvents("list-audit-events", int64(v.salt), cmp.Or(limit, math.MaxInt))
}

func (v *View) queryEvents(query string, args ...any) (events []Event) {
	v.queryRows(query, func(r *sql.Rows) error {
		var e Event
		var head, attrs []byte
		err := cmp.Or(r.Scan(&e.Seq, &head, &attrs), json.Unmarshal(head, &e.Observation))
		e.Attrs = json.RawMessage(attrs)
		events = append(events, e)
		return err
	}, args...)
	return events
}

// iterateEvents yields every event in order. It reads one page at a time, so the loop body may run statements.
func (v *View) iterateEvents() iter.Seq[Event] {
	const pageSize = 256
	return func(yield func(Event) bool) {
		for lastSeq, hasMore := int64(0), true; hasMore; {
			page := v.queryEvents("list-events-after", int64(v.salt), lastSeq, pageSize)
			for _, e := range page {
				lastSeq = e.Seq
				if !yield(e) {
					return
				}
			}
			hasMore = len(page) == pageSize
		}
	}
}

// Rebuild recreates the views by replaying the log, and returns the number of events replayed.
func (w World) Rebuild(ctx context.Context) (eventCount int, err error) {
	_, err = w.Write(ctx, func(writer *Writer) {
		writer.execStatement("clear-edges", int64(w.salt))
		writer.execStatement("clear-entities", int64(w.salt))
		for e := range writer.iterateEvents() {
			writer.projectEvent(e.Seq, e.Observation)
			eventCount++
		}
	})
	return eventCount, err
}

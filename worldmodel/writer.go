package worldmodel

import (
	"encoding/json"
	"fmt"
)

// Writer modifies a world. Reads through its View include its uncommitted writes.
type Writer struct {
	*View
	lastSeq       int64                   // sequence number of the last event in the log
	knownIDs      map[ID]bool             // entities known to exist in the view
	namesByFamily map[ID][]normalizedName // loaded lazily by findNearestName
}

// Observe validates o and records it, unless the log already contains it.
func (w *Writer) Observe(o Observation) {
	if err := o.validate(); err != nil {
		w.Fail(fmt.Errorf("observing a %s: %w", o.Subject.Type, err))
	} else if w.appendEvent(o) {
		merges := w.resolveNames(o)
		w.projectEvent(w.lastSeq, o)
		for _, merge := range merges {
			w.replayObservation(merge)
		}
	}
}

// replayObservation records o without name resolution, because the resulting merges are separate events.
func (w *Writer) replayObservation(o Observation) {
	if w.appendEvent(o) {
		w.projectEvent(w.lastSeq, o)
	}
}

// appendEvent appends o to the log and reports whether it was new.
func (w *Writer) appendEvent(o Observation) bool {
	attrs := w.encodeJSON(o.Attrs)
	o.Attrs, o.Source.At = nil, o.Source.At.UTC()
	head := w.encodeJSON(o)
	if !w.execStatement("add-event", w.lastSeq+1, int64(w.salt), w.toRowID(hashParts(head, attrs)), head, attrs) {
		return false
	}
	w.lastSeq++
	return true
}

func (w *Writer) encodeJSON(value any) string {
	text, err := json.Marshal(value)
	w.Fail(err)
	return string(text)
}

// projectEvent updates the views with event seq.
func (w *Writer) projectEvent(seq int64, o Observation) {
	since, subject := toUnixNanos(o.Source.At), o.Subject.ID()
	if !w.addEntity(subject, o.Subject, since, seq) && !w.supersedeObservation(subject, since, seq) {
		return
	}
	for _, l := range o.Links {
		from, to := subject, l.To.ID()
		if l.From != (Ref{}) {
			from = l.From.ID()
			w.addEntity(from, l.From, since, 0)
		}
		w.addEntity(to, l.To, since, 0)
		w.execStatement("add-edge", w.toRowID(from), l.Type, since, seq, w.toRowID(to), int64(w.salt), l.Context, l.Replaces)
	}
}

// addEntity inserts the entity if it does not exist, and reports whether it was inserted.
func (w *Writer) addEntity(id ID, r Ref, since, seq int64) bool {
	if w.knownIDs[id] {
		return false
	}
	w.knownIDs[id] = true
	return w.execStatement("add-entity", w.toRowID(id), int64(w.salt), w.toRowID(r.computeFamilyID()), r.Key, r.Name, since, seq)
}

// supersedeObservation makes event seq the observation of entity id, and deletes the edges of the previous
// observation. It returns false without changes if the previous observation has a later timestamp.
func (w *Writer) supersedeObservation(id ID, since, seq int64) bool {
	if old, _ := w.GetEntity(id); old.EventSeq != 0 {
		if toUnixNanos(old.Since) > since {
			return false
		}
		previous := w.GetEvent(old.EventSeq)
		for _, l := range previous.Links {
			w.execStatement("delete-edges", w.toRowID(previous.getLinkSource(l).ID()), l.Type, toUnixNanos(old.Since), old.EventSeq)
		}
	}
	return w.execStatement("update-entity", w.toRowID(id), since, seq)
}

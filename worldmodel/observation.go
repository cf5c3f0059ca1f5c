package worldmodel

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
)

// ErrNoProvenance is the error for an observation whose Source has no Kind or no At.
var ErrNoProvenance = errors.New("the source requires a kind and a time")

// Observation is one statement about a subject. A later observation of the same subject supersedes it in the
// views; the log retains both.
type Observation struct {
	Subject Ref        `json:"subject"`
	Source  Provenance `json:"source"`
	Links   []Link     `json:"links,omitempty"`
	// Attrs is any value that can be marshalled to JSON.
	Attrs any `json:"attrs,omitempty"`
}

// Provenance identifies the origin of an observation. Kind and At are required.
type Provenance struct {
	Kind string `json:"kind"`
	By   string `json:"by,omitempty"`
	// At is the time of the observation. All timestamps in the views derive from it instead of the clock, so
	// replaying the log is deterministic.
	At time.Time `json:"at"`
}

// Link declares an edge that is valid from the time of its observation. Missing endpoint entities are created.
type Link struct {
	// From defaults to the subject of the observation.
	From Ref    `json:"from,omitzero"`
	Type string `json:"type"`
	To   Ref    `json:"to"`
	// Context labels where the edge was observed, such as a branch name.
	Context string `json:"context,omitempty"`
	// Replaces marks a single-valued relation: the edge is valid only until the next edge with the same From
	// and Type.
	Replaces bool `json:"replaces,omitempty"`
}

func (o Observation) getLinkSource(l Link) Ref {
	return cmp.Or(l.From, o.Subject)
}

func (o Observation) validate() error {
	if o.Source.Kind == "" || o.Source.At.IsZero() {
		return ErrNoProvenance
	}
	err := cmp.Or(o.Subject.validate(), validateText(o.Source.Kind, o.Source.By))
	for _, l := range o.Links {
		if l.Type == "" {
			return errors.New("a link requires a type")
		}
		err = cmp.Or(err, o.getLinkSource(l).validate(), l.To.validate(), validateText(l.Type, l.Context))
	}
	return err
}

func (r Ref) validate() error {
	if r.Type == "" || (r.Key == "") == (r.Name == "") {
		return errors.New("an entity requires a type, and either a key or a name")
	}
	return validateText(r.Type, r.Scope, r.Key, r.Name)
}

// validateText rejects strings that would not round-trip through JSON or a database.
func validateText(texts ...string) error {
	for _, text := range texts {
		if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
			return fmt.Errorf("%q contains NUL or is not valid UTF-8", text)
		}
	}
	return nil
}

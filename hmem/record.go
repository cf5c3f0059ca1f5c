package hmem

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// Layer is the retention tier of a record.
type Layer string

// The layers, in order of increasing retention.
const (
	ShortTerm Layer = "short_term"
	Working   Layer = "working"
	LongTerm  Layer = "long_term"
)

func (l Layer) index() int { return slices.Index([]Layer{ShortTerm, Working, LongTerm}, l) }

const (
	// DefaultConfidence is the confidence of a new record that specifies none.
	DefaultConfidence = 0.7
	// MaxContentBytes is the maximum size of [Record.Content].
	MaxContentBytes = 64 << 10
	maxKeyBytes     = 512
	maxTags         = 100 // excluding needsReviewTag
	needsReviewTag  = "review"
)

var (
	// ErrInvalid indicates that a record or request failed validation.
	ErrInvalid = errors.New("invalid")
	// ErrNotFound indicates that an ID does not exist in the space.
	ErrNotFound = errors.New("not found")
	// ErrCorrupt indicates that stored data cannot be decoded.
	ErrCorrupt = errors.New("corrupt data")
)

// Record is one memory. Content and Source are required; the other fields have defaults.
type Record struct {
	// ID defaults to a digest of Kind, Subject and Content.
	ID string `json:"id"`
	// Kind is a caller-defined category. Records are compared only with records of the same kind.
	Kind    string `json:"kind"`
	Content string `json:"content"`
	// Source identifies the author or origin of the record.
	Source string `json:"source"`
	// Subject is an exact-match key for [Space.ListBySubject]. A record with a subject applies only to that
	// subject, so it is excluded from merging and conflict detection.
	Subject string `json:"subject,omitempty"`
	// Details holds caller-defined metadata, which does not affect ranking.
	Details    map[string]string `json:"details,omitempty"`
	Layer      Layer             `json:"layer"`
	Confidence float64           `json:"confidence"`
	// Pinned prevents sleep from archiving or merging the record.
	Pinned     bool      `json:"pinned,omitempty"`
	Tags       []string  `json:"tags,omitempty"`
	Domain     string    `json:"domain"`
	Entities   []string  `json:"entities,omitempty"`
	CreatedAt  time.Time `json:"created"`
	LastUsedAt time.Time `json:"last_used"`
	UseCount   int       `json:"uses"`

	Supersedes   string   `json:"supersedes,omitempty"`
	SupersededBy string   `json:"superseded_by,omitempty"`
	DerivedFrom  []string `json:"derived_from,omitempty"`

	seq int64 // sequence number in the space, which determines the index page
}

// ComputeID returns a 12-digit hexadecimal hash of parts, the format of this package's IDs.
func ComputeID(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:6])
}

// applyDefaults validates a new record and sets its unset fields to their defaults.
func (r *Record) applyDefaults(now time.Time) error {
	r.Kind, r.Layer = cmp.Or(r.Kind, "note"), cmp.Or(r.Layer, Working)
	if violation := r.findViolation(); violation != "" {
		return fmt.Errorf("%w memory: %s", ErrInvalid, violation)
	}
	if r.ID == "" {
		r.ID = ComputeID(r.Kind, r.Subject, r.Content)
	}
	if r.CreatedAt.IsZero() { // in an existing record, a confidence of 0 is a valid value
		r.CreatedAt, r.Confidence = now, cmp.Or(r.Confidence, DefaultConfidence)
	}
	if r.LastUsedAt.IsZero() {
		r.LastUsedAt = r.CreatedAt
	}
	if r.Domain == "" {
		r.Domain, r.Entities = classifyDomain(extractTerms(r.Content), r.Tags), extractEntities(r.Content)
	}
	return nil
}

func (r *Record) findViolation() string {
	switch {
	case strings.TrimSpace(r.Source) == "":
		return "source is empty; set it to the author or origin"
	case strings.TrimSpace(r.Content) == "":
		return "content is empty"
	case len(r.Content) > MaxContentBytes:
		return fmt.Sprintf("content is %d bytes; the maximum is %d", len(r.Content), MaxContentBytes)
	case !utf8.ValidString(r.Content):
		return "content is not valid UTF-8"
	case !areValidKeys(r.ID, r.Kind, r.Subject):
		return fmt.Sprintf("id, kind and subject must each be UTF-8 without NUL, of at most %d bytes", maxKeyBytes)
	case len(r.Tags) > maxTags && !slices.Equal(r.Tags[maxTags:], []string{needsReviewTag}) || len(r.Entities) > maxEntities:
		return fmt.Sprintf("at most %d tags and %d entities are allowed", maxTags, maxEntities)
	case r.Layer.index() < 0:
		return fmt.Sprintf("layer is %q; use short_term, working or long_term", r.Layer)
	case !(r.Confidence >= 0 && r.Confidence <= 1):
		return fmt.Sprintf("confidence is %v; use 0 to 1", r.Confidence)
	}
	return ""
}

// areValidKeys reports whether both SQLite and PostgreSQL can store every key in an indexed column.
func areValidKeys(keys ...string) bool {
	return !slices.ContainsFunc(keys, func(key string) bool {
		return len(key) > maxKeyBytes || !utf8.ValidString(key) || strings.ContainsRune(key, 0)
	})
}

// Add inserts records atomically and returns them as stored. An existing record with the same ID is unchanged.
func (s *Space) Add(ctx context.Context, records ...Record) ([]Record, error) {
	return s.addRecords(ctx, records, false)
}

// Put is like [Space.Add], but replaces an existing record with the same ID.
func (s *Space) Put(ctx context.Context, records ...Record) ([]Record, error) {
	return s.addRecords(ctx, records, true)
}

func (s *Space) addRecords(ctx context.Context, records []Record, replace bool) ([]Record, error) {
	records = slices.Clone(records)
	return records, s.runTransaction(ctx, func(w *writer) error {
		for i := range records {
			if err := w.addRecord(ctx, &records[i], replace); err != nil {
				return err
			}
		}
		return nil
	})
}

func (w *writer) addRecord(ctx context.Context, r *Record, replace bool) error {
	if err := r.applyDefaults(w.startTime); err != nil {
		return err
	}
	inserted, err := w.createRecord(ctx, r, Entry{Action: Create})
	switch {
	case err != nil || inserted:
	case replace:
		*r, err = w.editRecord(ctx, r.ID, Entry{Action: Update}, func(old *Record) { *old = *r })
	default:
		*r, err = getRecord(ctx, w, r.ID)
	}
	if err != nil || r.Supersedes == "" {
		return err
	}
	if r.Supersedes == r.ID {
		return fmt.Errorf("%w memory: %s cannot supersede itself", ErrInvalid, r.ID)
	}
	_, err = w.editRecord(ctx, r.Supersedes, Entry{Action: Update}, func(old *Record) { old.SupersededBy = r.ID })
	return err
}

// Delete deletes the records in ids atomically. The ledger retains their content, from which [Space.Restore]
// can recreate them.
func (s *Space) Delete(ctx context.Context, ids ...string) error {
	return s.runTransaction(ctx, func(w *writer) error {
		for _, id := range ids {
			if err := w.deleteRecord(ctx, id, Entry{Action: Delete}); err != nil {
				return err
			}
		}
		return nil
	})
}

// Get returns the record with the given id, or an error wrapping [ErrNotFound].
func (s *Space) Get(ctx context.Context, id string) (Record, error) { return getRecord(ctx, s, id) }

// ListBySubject returns the records whose Subject equals subject, oldest first.
func (s *Space) ListBySubject(ctx context.Context, subject string) ([]Record, error) {
	if subject == "" {
		return nil, nil
	}
	return queryAllRows(ctx, s, scanRecord, "list-records-by-subject", subject)
}

// List returns at most limit records of kind, newest first. An empty kind matches all kinds, and a limit of 0
// means no limit.
func (s *Space) List(ctx context.Context, kind string, limit int) ([]Record, error) {
	return queryAllRows(ctx, s, scanRecord, "list-records", kind, cmp.Or(limit, math.MaxInt))
}

// loadRecords returns every record of kind, oldest first. An empty kind matches all kinds.
func loadRecords(ctx context.Context, querier rowQuerier, kind string) ([]Record, error) {
	records, err := queryAllRows(ctx, querier, scanRecord, "list-records", kind, math.MaxInt)
	slices.Reverse(records)
	return records, err
}

func getRecord(ctx context.Context, querier rowQuerier, id string) (Record, error) {
	records, err := queryAllRows(ctx, querier, scanRecord, "get-record-by-id", id)
	if err != nil {
		return Record{}, err
	}
	if len(records) == 0 {
		return Record{}, fmt.Errorf("memory %q: %w", id, ErrNotFound)
	}
	return records[0], nil
}

func scanRecord(rows *sql.Rows) (r Record, err error) {
	var body sql.RawBytes
	if err := rows.Scan(&r.seq, &body); err != nil {
		return r, err
	}
	return r, decodeJSON(body, &r)
}

func decodeJSON(stored []byte, target any) error {
	if err := json.Unmarshal(stored, target); err != nil {
		return fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return nil
}

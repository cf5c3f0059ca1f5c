package hmem

import (
	"bufio"
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	exportFormatVersion = 1
	maxLineBytes        = 4 << 20
)

// exportLine is one line of an export. Exactly one field is set.
type exportLine struct {
	FormatVersion int     `json:"hmem,omitempty"`
	Memory        *Record `json:"memory,omitempty"`
	Entry         *Entry  `json:"entry,omitempty"`
}

// Export writes a consistent snapshot of the space to output as JSON Lines: the format version, the records,
// then the ledger.
func (s *Space) Export(ctx context.Context, output io.Writer) error {
	tx, err := s.store.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // the transaction is read-only
	snapshot := s.newWriter(tx)
	records, err := loadRecords(ctx, snapshot, "")
	if err != nil {
		return err
	}
	ledger, err := loadEntries(ctx, snapshot, "", "")
	encoder := json.NewEncoder(output)
	if err == nil {
		err = encoder.Encode(exportLine{FormatVersion: exportFormatVersion})
	}
	for i := 0; i < len(records) && err == nil; i++ {
		err = encoder.Encode(exportLine{Memory: &records[i]})
	}
	for i := len(ledger) - 1; i >= 0 && err == nil; i-- {
		err = encoder.Encode(exportLine{Entry: &ledger[i]})
	}
	return err
}

// ImportResult holds the numbers of records and ledger entries that an import processed.
type ImportResult struct {
	AddedCount int `json:"added"`
	// SkippedCount is the number of records not imported because their ID already existed.
	SkippedCount int `json:"kept"`
	EntryCount   int `json:"entries"`
}

// Import adds the records and ledger entries in the export input that the space does not contain. validate, if
// not nil, can reject a record. On any error nothing is modified; a parse error includes the line number.
func (s *Space) Import(ctx context.Context, input io.Reader, validate func(Record) error) (result ImportResult, err error) {
	records, ledger, err := parseExport(input, s.getCurrentTime(), validate)
	if err != nil {
		return result, err
	}
	err = s.runTransaction(ctx, func(w *writer) (err error) {
		if result.EntryCount, err = w.importLedger(ctx, ledger); err != nil {
			return err
		}
		if result.AddedCount, err = w.importRecords(ctx, records, ledger); err != nil || result.AddedCount+result.EntryCount == 0 {
			return err
		}
		return w.appendEntry(ctx, Entry{Action: Import, Detail: fmt.Sprintf("%d memories, %d entries", result.AddedCount, result.EntryCount)})
	})
	result.SkippedCount = len(records) - result.AddedCount
	return result, err
}

func parseExport(input io.Reader, now time.Time, validate func(Record) error) (records []*Record, ledger []*Entry, err error) {
	scanner := bufio.NewScanner(transform.NewReader(input, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(nil, maxLineBytes)
	lineNumber, isEmpty := 1, true
	for ; scanner.Scan(); lineNumber++ {
		line, err := parseLine(scanner.Bytes(), now)
		if err == nil && line.Memory != nil && validate != nil {
			err = validate(*line.Memory)
		}
		isEmpty = isEmpty && line == (exportLine{})
		switch {
		case err != nil:
			return nil, nil, fmt.Errorf("%w import: line %d: %w", ErrInvalid, lineNumber, err)
		case line.Memory != nil:
			records = append(records, line.Memory)
		case line.Entry != nil:
			ledger = append(ledger, line.Entry)
		}
	}
	if err := scanner.Err(); err != nil {
		return nil, nil, fmt.Errorf("%w import: line %d: %w", ErrInvalid, lineNumber, err)
	}
	if isEmpty { // a failed export produces an empty file
		return nil, nil, fmt.Errorf("%w import: the input is empty", ErrInvalid)
	}
	return records, ledger, nil
}

func parseLine(text []byte, now time.Time) (line exportLine, err error) {
	if text = bytes.TrimSpace(text); len(text) == 0 {
		return line, nil
	}
	if !utf8.Valid(text) {
		return line, errors.New("the line is not valid UTF-8; save the file as UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(&line); {
	case err != nil:
		return line, fmt.Errorf("%w; %s", err, lineFormatHint)
	case line.FormatVersion > exportFormatVersion:
		return line, fmt.Errorf("the file has format %d, and this version supports up to %d; upgrade", line.FormatVersion, exportFormatVersion)
	case int(decoder.InputOffset()) < len(text) || (line.Memory == nil) == (line.Entry == nil) && (line.Memory != nil || line.FormatVersion == 0):
		return line, errors.New(lineFormatHint)
	case line.Memory != nil:
		if line.Memory.Confidence == 0 && !hasConfidenceField(text) {
			line.Memory.Confidence = DefaultConfidence
		}
		return line, line.Memory.applyDefaults(now)
	case line.Entry != nil:
		return line, line.Entry.validate(now)
	}
	return line, nil
}

// hasConfidenceField distinguishes an explicit confidence of 0 in text from an omitted one.
func hasConfidenceField(text []byte) bool {
	var line struct{ Memory struct{ Confidence *float64 } }
	return json.Unmarshal(text, &line) == nil && line.Memory.Confidence != nil
}

const lineFormatHint = `write one object on each line, such as {"memory": {"content": "...", "source": "..."}}`

// validate checks an imported entry and the records in it, which a later restore or approval can insert.
func (e *Entry) validate(now time.Time) error {
	if e.Action == "" || e.Time.IsZero() {
		return errors.New("a ledger entry requires an action and a time")
	}
	if !areValidKeys(e.ID, string(e.Action)) || strings.ContainsRune(e.Actor+e.Detail, 0) {
		return fmt.Errorf("a ledger entry must not contain NUL, and its ID is limited to %d bytes", maxKeyBytes)
	}
	for _, r := range []*Record{e.Before, e.After} {
		if r != nil {
			if err := r.applyDefaults(now); err != nil {
				return err
			}
		}
	}
	return nil
}

// importLedger appends the entries of ledger that are not already stored, and returns their number.
func (w *writer) importLedger(ctx context.Context, ledger []*Entry) (addedCount int, err error) {
	if len(ledger) == 0 {
		return 0, nil
	}
	computeDedupKey := func(e Entry) Entry {
		return Entry{ID: e.ID, Action: e.Action, Actor: e.Actor, Time: time.Unix(0, e.Time.UnixNano()), Detail: e.Detail}
	}
	stored, err := loadEntries(ctx, w, "", "")
	storedCounts := map[Entry]int{}
	for _, e := range stored {
		storedCounts[computeDedupKey(e)]++
	}
	for i := 0; i < len(ledger) && err == nil; i++ {
		key := computeDedupKey(*ledger[i])
		storedCounts[key]--
		if storedCounts[key] < 0 {
			addedCount, err = addedCount+1, w.appendEntry(ctx, *ledger[i])
		}
	}
	return addedCount, err
}

// importRecords inserts records, and appends a Create entry for each that has no entry in ledger.
func (w *writer) importRecords(ctx context.Context, records []*Record, ledger []*Entry) (addedCount int, err error) {
	hasHistory := map[string]bool{}
	for _, e := range ledger {
		hasHistory[e.ID] = true
	}
	for _, r := range records {
		inserted := false
		if hasHistory[r.ID] {
			_, inserted, err = w.insertRecord(ctx, r)
		} else {
			inserted, err = w.createRecord(ctx, r, Entry{Action: Create})
		}
		if err != nil {
			return 0, err
		}
		if inserted {
			addedCount++
		}
	}
	return addedCount, nil
}

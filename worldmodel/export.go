package worldmodel

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
	"unicode/utf8"
)

// exportHeader is the first line of an export.
const exportHeader = `{"format":"worldmodel","version":1}`

// Export writes the whole log to output as JSON Lines.
func (w World) Export(ctx context.Context, output io.Writer) error {
	return w.Read(ctx, time.Time{}, func(v *View) {
		_, err := fmt.Fprintln(output, exportHeader)
		v.Fail(err)
		encoder := json.NewEncoder(output)
		for e := range v.iterateEvents() {
			v.Fail(encoder.Encode(e.Observation))
		}
	})
}

// LineError reports an invalid line in an import.
type LineError struct {
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *LineError) Unwrap() error { return e.Err }

// Import adds the events in export that are not in the log, and returns their number. validate, if not nil,
// can reject an observation. If any line is invalid, nothing is written and the error is a [*LineError].
func (w World) Import(ctx context.Context, export []byte, validate func(Observation) error) (addedCount int, err error) {
	headerLine, body, _ := bytes.Cut(export, []byte("\n"))
	if err := validateHeader(headerLine); err != nil {
		return 0, &LineError{1, err}
	}
	var batch []Observation
	lineNumber := 1
	for line := range bytes.Lines(body) {
		lineNumber++
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		o, err := parseObservation(line)
		if err == nil && validate != nil {
			err = validate(o)
		}
		if err != nil {
			return 0, &LineError{lineNumber, err}
		}
		batch = append(batch, o)
	}
	return w.Write(ctx, func(writer *Writer) {
		for _, o := range batch {
			writer.replayObservation(o)
		}
	})
}

func validateHeader(line []byte) error {
	var header struct {
		Format  string
		Version int
	}
	if err := json.Unmarshal(line, &header); header.Format != "worldmodel" {
		return errors.New("invalid header; an export has one JSON object per line and begins with " + exportHeader)
	} else if err != nil {
		return err
	}
	if header.Version != 1 {
		return fmt.Errorf("the export has format version %d, but this program supports version 1; upgrade the program", header.Version)
	}
	return nil
}

func parseObservation(line []byte) (Observation, error) {
	if !utf8.Valid(line) {
		return Observation{}, errors.New("the line is not valid UTF-8; save the file as UTF-8")
	}
	attrs := json.RawMessage("null")
	o := Observation{Attrs: &attrs}
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&o); err != nil {
		return o, err
	}
	if len(bytes.TrimSpace(line[decoder.InputOffset():])) > 0 {
		return o, errors.New("trailing data after the observation; write one observation per line")
	}
	o.Attrs = attrs
	if o.Subject.Type == mergeType {
		return o, cmp.Or(o.validate(), validateMerge(o))
	}
	return o, o.validate()
}

package hmem

import (
	"errors"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func (f *fixture) mustExportSpace() string {
	var out strings.Builder
	assertEqual(f.t, f.Export(f.t.Context(), &out), nil)
	return out.String()
}

func TestExportImportRoundTrip(t *testing.T) {
	source, ctx := newFixture(t), t.Context()
	must(source.Add(ctx, newCorpusGenerator(3).generateRecords(20, source.currentTime)...))
	must(source.ApplyFeedback(ctx, source.mustAddRecord(Record{Content: "naïve", Confidence: 0.1}).ID, Wrong))
	backup := must(source.Sleep(ctx)).BackupID
	export := source.mustExportSpace()
	for name, input := range map[string]string{
		"unmodified":       export,
		"BOM and CRLF":     "\ufeff" + strings.ReplaceAll(export, "\n", "\r\n\r\n"),
		"UTF-16":           must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(export)),
		"no final newline": strings.TrimSpace(export),
	} {
		t.Run(name, func(t *testing.T) {
			destination := newFixture(t)
			result := must(destination.Import(ctx, strings.NewReader(input), nil))
			assertEqual(t, strings.HasPrefix(destination.mustExportSpace(), export), true) // followed by the import's own ledger entry
			assertEqual(t, must(destination.Import(ctx, strings.NewReader(input), nil)), ImportResult{SkippedCount: result.AddedCount})
			must(destination.Restore(ctx, backup))
			assertEqual(t, len(destination.listIDs()), 21)
		})
	}
}

func TestInvalidImportReportsLineAndIsAtomic(t *testing.T) {
	f := newFixture(t)
	f.addNote("already here")
	before := f.mustExportSpace()
	for invalidLine, cause := range map[string]string{
		`{"memory": {"content": "x"}}`:                                 "source is empty",
		`{"memory": {"source": "x"}}`:                                  "content is empty",
		`{"memory": {"content": "x", "source": "y", "confidence": 7}}`: "use 0 to 1",
		`{"memory": {"content": "x", "source": "y", "layer": "deep"}}`: "use short_term",
		`{"memory": {"content": "x", "source": "y", "id": "\u0000"}}`:  "id, kind and subject",
		`{"memory": {"content": "x", "sauce": "y"}}`:                   `"sauce"`,
		`{"memory": {"content": "x", "sou`:                             "unexpected EOF",
		`{"memory": {"content": "x", "source": "y"}} {}`:               "one object on each line",
		`{}`:                                     "one object on each line",
		`{"hmem": 2}`:                            "format 2",
		`{"entry": {"id": "x"}}`:                 "an action and a time",
		"{\"memory\": \"caf\xe9\"}":              "not valid UTF-8",
		strings.Repeat(" ", maxLineBytes) + "{}": "too long",
	} {
		_, err := f.Import(t.Context(), strings.NewReader(`{"memory": {"content": "good", "source": "me"}}`+"\n\n"+invalidLine), nil)
		if !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), "line 3: ") || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.80s: got %v, expected line 3 and %s", invalidLine, err, cause)
		}
		assertEqual(t, f.mustExportSpace(), before)
	}
}

func TestImportDistinguishesOmittedFromZeroConfidence(t *testing.T) {
	f := newFixture(t)
	_, err := f.Import(t.Context(), strings.NewReader("\n"), nil)
	assertEqual(t, err, "invalid import: the input is empty")
	for id, expected := range map[string]float64{`"a"`: 0.7, `"b", "confidence": null`: 0.7, `"c", "confidence": 0`: 0} {
		must(f.Import(t.Context(), strings.NewReader(`{"memory": {"content": "x", "source": "y", "created": "2020-01-01T00:00:00Z", "id": `+id+`}}`), nil))
		assertEqual(t, f.mustGetRecord(id[1:2]).Confidence, expected)
	}
}

// FuzzImport checks that every record accepted by an import can be indexed, encoded and parsed again.
func FuzzImport(f *testing.F) {
	f.Add(`{"memory": {"content": "Use io.EOF", "source": "me", "tags": ["a"]}}`)
	f.Add(`{"entry": {"action": "create", "time": "2020-01-01T00:00:00Z"}}`)
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = decodePage([]byte(text))
		records, _, _ := parseExport(strings.NewReader(text), time.Now(), nil)
		for _, r := range records {
			assertEqual(t, must(decodePage(encodePage([]packedRecord{newPackedRecord(r)}))), []packedRecord{newPackedRecord(r)})
			must(parseLine([]byte(`{"memory":`+must(encodeRecord(r))+`}`), time.Now()))
		}
	})
}

func TestAddIsAtomic(t *testing.T) {
	f := newFixture(t)
	_, err := f.Add(t.Context(), Record{Content: "fine", Source: "me"}, Record{Content: "unsourced", Source: " "})
	assertEqual(t, errors.Is(err, ErrInvalid), true)
	assertEqual(t, len(f.listIDs())+len(must(f.ListLedger(t.Context(), 0))), 0)
}

package excerpt

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"

	"github.com/proven/proven/host/internal/git"
)

// Piece is an indivisible part of the change: a file, a hunk, or a slice of an oversized hunk.
type Piece struct {
	File *git.File
	// SizeBytes is the maximum number of bytes that the piece adds to a prompt.
	SizeBytes int

	heading string
	spans   []span
}

// span is a range of one hunk's lines. startLine is a line number on head.
type span struct {
	hunkIndex, startLine int
	text                 []byte
	isPartial            bool
}

const gapMarker = "...\n"

// SplitDiff divides the diff of f into pieces of at most maxBytes. A file that fits is one piece, unless splitByHunk is set.
func SplitDiff(f *git.File, maxBytes int, splitByHunk bool) (pieces []Piece) {
	heading := formatHeading(f, maxBytes/3)
	wholeFile := Piece{File: f, SizeBytes: len(heading), heading: heading}
	for i, h := range f.Hunks {
		for _, s := range splitHunk(span{hunkIndex: i, startLine: int(h.NewStart), text: h.Text}, maxBytes-len(heading)) {
			pieces = append(pieces, Piece{f, len(heading) + s.computeSize(), heading, []span{s}})
			wholeFile.SizeBytes, wholeFile.spans = wholeFile.SizeBytes+s.computeSize(), append(wholeFile.spans, s)
		}
	}
	if len(pieces) == 0 || wholeFile.SizeBytes <= maxBytes && !splitByHunk {
		return []Piece{wholeFile}
	}
	return pieces
}

func formatHeading(f *git.File, maxBytes int) string {
	status := string(f.Status)
	if f.OldPath != "" {
		status += " from " + QuotePath(f.OldPath)
	}
	if f.Old.Mode != f.New.Mode && f.New.Mode != 0 && (f.Old.Mode != 0 || f.New.Mode != git.ModeFile) {
		status += fmt.Sprintf(", mode %o", f.New.Mode)
	}
	if f.IsBinary {
		status += ", binary"
	}
	return TruncateText(fmt.Sprintf("== %s (%s)", QuotePath(f.Path), status), maxBytes) + "\n"
}

// iterateLines yields each line with its line number on head. A removed line has the number of the next line.
func (s span) iterateLines(yield func(int, []byte) bool) {
	number := s.startLine
	for line := range bytes.Lines(s.text) {
		if !yield(number, line) {
			return
		}
		if line[0] != '-' {
			number++
		}
	}
}

// computeEndLine returns the number of the first line after the span.
func (s span) computeEndLine() int {
	return s.startLine + bytes.Count(s.text, []byte("\n")) - bytes.Count(s.text, []byte("\n-")) - bytes.Count(s.text[:1], []byte("-"))
}

func appendLine(text []byte, number int, line []byte) []byte {
	if line[0] != '-' {
		text = strconv.AppendInt(text, int64(number), 10)
	}
	return append(text, line...)
}

func computeLineSize(number int, line []byte) int {
	var digits [20]byte
	return len(appendLine(digits[:0], number, line[:1])) + len(line) - 1
}

func (s span) computeSize() int {
	size := len(gapMarker)
	for number, line := range s.iterateLines {
		size += computeLineSize(number, line)
	}
	return size
}

// splitHunk divides hunk into spans of at most maxBytes.
func splitHunk(hunk span, maxBytes int) (spans []span) {
	if hunk.computeSize() <= maxBytes {
		return []span{hunk}
	}
	remainingBytes, offset := 0, 0
	for number, line := range hunk.iterateLines {
		requiredBytes := computeLineSize(number, line)
		switch {
		case requiredBytes > maxBytes-len(gapMarker):
			spans, remainingBytes = append(spans, splitLongLine(span{hunk.hunkIndex, number, line, true}, maxBytes-len(gapMarker)-(requiredBytes-len(line)))...), 0
		case requiredBytes > remainingBytes:
			spans, remainingBytes = append(spans, span{hunk.hunkIndex, number, hunk.text[offset : offset+len(line)], true}), maxBytes-len(gapMarker)-requiredBytes
		default:
			last := &spans[len(spans)-1]
			last.text, remainingBytes = last.text[:len(last.text)+len(line)], remainingBytes-requiredBytes
		}
		offset += len(line)
	}
	return spans
}

// splitLongLine divides one line into spans of at most maxBytes, each with the same line number and diff prefix.
func splitLongLine(line span, maxBytes int) (spans []span) {
	sign, rest := line.text[:1], string(line.text[1:len(line.text)-1])
	for maxBytes -= len("+\n"); rest != ""; {
		offset := len(rest)
		if offset > maxBytes {
			offset = findSplitOffset(rest, maxBytes)
		}
		line.text, rest = slices.Concat(sign, []byte(rest[:offset]), []byte("\n")), rest[offset:]
		spans = append(spans, line)
	}
	return spans
}

// FormatNearestDiff returns the part of the diff of f that is closest to line, in at most maxBytes.
func FormatNearestDiff(f *git.File, line, maxBytes int) string {
	if f == nil {
		return ""
	}
	pieces := SplitDiff(f, maxBytes, false)
	distance := func(p Piece) int {
		if len(p.spans) == 0 {
			return 0
		}
		return max(p.spans[0].startLine-line, line+1-p.spans[len(p.spans)-1].computeEndLine())
	}
	nearest := slices.MinFunc(pieces, func(a, b Piece) int { return distance(a) - distance(b) })
	text := []byte(nearest.heading)
	for _, s := range nearest.spans {
		text = append(s.appendToText(text), gapMarker...)
	}
	return string(bytes.TrimSuffix(text, []byte(gapMarker)))
}

func (s span) appendToText(text []byte) []byte {
	for number, line := range s.iterateLines {
		text = appendLine(text, number, line)
	}
	return text
}

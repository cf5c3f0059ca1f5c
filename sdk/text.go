package sdk

import (
	"bytes"
	"iter"
	"strings"
)

// Added yields the line number and the text, without its line ending, of each line
// that the change adds to the file.
func (f *File) Added() iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for _, h := range f.GetHunks() {
			lineNumber := int(h.NewStart)
			for line := range bytes.Lines(h.Text) {
				if line[0] == '+' && !yield(lineNumber, bytes.TrimRight(line[1:], "\r\n")) {
					return
				}
				if line[0] != '-' {
					lineNumber++
				}
			}
		}
	}
}

// Text replaces invalid UTF-8 in s with U+FFFD, so that it is valid in a protobuf string field.
func Text[T ~string | ~[]byte](s T) string { return strings.ToValidUTF8(string(s), "\uFFFD") }

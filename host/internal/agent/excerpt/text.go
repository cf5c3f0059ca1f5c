// Package excerpt formats a change as size-limited prompt text: pieces of its diff, their enclosing
// declarations, and related definitions and callers. Sizes are in bytes, an upper bound on characters. The
// excerpt of one file is independent of edits to other files.
package excerpt

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

const truncationMarker = "\n[cut]"

// TruncateText returns text if it fits in maxBytes, and otherwise a prefix that ends with truncationMarker.
func TruncateText(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	} else if maxBytes <= len(truncationMarker) {
		return ""
	}
	return strings.TrimSuffix(text[:findSplitOffset(text, maxBytes-len(truncationMarker))], "\n") + truncationMarker
}

// findSplitOffset returns the offset at which to split a text longer than maxBytes. It prefers a line
// boundary, then a word boundary, so that a secret stays intact and can be masked.
func findSplitOffset(text string, maxBytes int) int {
	for _, separators := range []string{"\n", " \t,;\"'()"} {
		if offset := strings.LastIndexAny(text[:maxBytes], separators); offset >= maxBytes/2 {
			return offset + 1
		}
	}
	for offset := maxBytes; offset > max(maxBytes-utf8.UTFMax, 0); offset-- {
		if utf8.RuneStart(text[offset]) {
			return offset
		}
	}
	return maxBytes
}

// FormatLinesAround returns the lines of content around line that fit in maxBytes, under a heading with path
// and the line range.
func FormatLinesAround(path string, content []byte, line, maxBytes int) string {
	lines := splitLines(content)
	heading := func(from, to int) string { return fmt.Sprintf("== %s, lines %d-%d\n", QuotePath(path), from+1, to) }
	if len(lines) == 0 {
		return ""
	}
	from := min(max(line, 1), len(lines)) - 1
	to, remainingBytes := from+1, maxBytes-len(heading(len(lines), len(lines)))-len(lines[from])
	for hasExpanded := true; hasExpanded; {
		hasExpanded = false
		if from > 0 && len(lines[from-1]) <= remainingBytes {
			from, remainingBytes, hasExpanded = from-1, remainingBytes-len(lines[from-1]), true
		}
		if to < len(lines) && len(lines[to]) <= remainingBytes {
			to, remainingBytes, hasExpanded = to+1, remainingBytes-len(lines[to]), true
		}
	}
	return TruncateText(heading(from, to)+strings.Join(lines[from:to], ""), maxBytes)
}

// splitLines returns lines that each end with a line break.
func splitLines(content []byte) []string {
	lines := slices.Collect(strings.Lines(string(content)))
	if last := len(lines) - 1; last >= 0 && !strings.HasSuffix(lines[last], "\n") {
		lines[last] += "\n"
	}
	return lines
}

// QuotePath returns path as prompts show it: quoted if it contains characters that need escaping.
func QuotePath(path string) string {
	if quoted := fmt.Sprintf("%q", path); len(quoted) != len(path)+len(`""`) {
		return quoted
	}
	return path
}

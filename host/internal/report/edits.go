package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/proven/proven/host/internal/mask"
	"github.com/proven/proven/host/internal/result"
)

// Edit replaces lines StartLine to EndLine of the file Path, whose current text is OldText, with NewText.
// Both texts have at least one line and exclude the final line ending.
type Edit struct {
	Path               result.Path
	StartLine, EndLine int
	OldText, NewText   string
}

// parseFixEdits converts the proved fix of f to edits that an editor or a forge can apply. It
// returns nil unless they reproduce the whole fix exactly, because a partial fix is not proved.
func parseFixEdits(f result.Finding) (edits []Edit) {
	if f.Fix == nil || !f.Fix.Proved {
		return nil
	}
	var path string
	for lines := slices.Collect(strings.Lines(f.Fix.Diff)); len(lines) > 0; {
		line := strings.TrimSuffix(lines[0], "\n")
		lines = lines[1:]
		if name, ok := strings.CutPrefix(line, "+++ "); ok {
			if unquoted, err := strconv.Unquote(name); err == nil {
				name = unquoted
			}
			path = strings.TrimPrefix(name, "b/")
		} else if strings.HasPrefix(line, "@@") {
			var h hunk
			lines, ok = h.parseLines(line, lines)
			edit, isExact := h.buildEdit(result.Path(path))
			if !ok || !isExact || path == "" {
				return nil
			}
			edits = append(edits, edit)
		}
	}
	return edits
}

// hunk holds the lines before and after one hunk of a diff, with their line endings.
type hunk struct {
	startLine          int
	oldLines, newLines []string
}

// parseLines consumes the number of lines that header declares, because a line of code can look like a header.
func (h *hunk) parseLines(header string, lines []string) (rest []string, ok bool) {
	var oldCount, newCount int
	if _, err := fmt.Sscanf(header, "@@ -%d,%d +%d,%d @@", &h.startLine, &oldCount, new(int), &newCount); err != nil {
		return nil, false
	}
	for len(lines) > 0 && (len(h.oldLines) < oldCount || len(h.newLines) < newCount) {
		sign, text := lines[0][0], lines[0][1:]
		if lines = lines[1:]; len(lines) > 0 && lines[0][0] == '\\' {
			text, lines = strings.TrimSuffix(text, "\n"), lines[1:]
		}
		if sign != '+' {
			h.oldLines = append(h.oldLines, text)
		}
		if sign != '-' {
			h.newLines = append(h.newLines, text)
		}
	}
	return lines, h.startLine > 0 && len(h.oldLines) == oldCount && len(h.newLines) == newCount
}

// buildEdit trims the context lines, except for one if the old or new text would be empty. It reports whether the edit is exact.
func (h hunk) buildEdit(path result.Path) (Edit, bool) {
	if len(h.oldLines) == 0 || len(h.newLines) == 0 {
		return Edit{}, false
	}
	canTrim := func() bool { return len(h.oldLines) > 1 && len(h.newLines) > 1 }
	for canTrim() && h.oldLines[len(h.oldLines)-1] == h.newLines[len(h.newLines)-1] {
		h.oldLines, h.newLines = h.oldLines[:len(h.oldLines)-1], h.newLines[:len(h.newLines)-1]
	}
	for canTrim() && h.oldLines[0] == h.newLines[0] {
		h.startLine, h.oldLines, h.newLines = h.startLine+1, h.oldLines[1:], h.newLines[1:]
	}
	oldText, oldEnding := cutLineEnding(strings.Join(h.oldLines, ""))
	newText, newEnding := cutLineEnding(strings.Join(h.newLines, ""))
	isExact := oldEnding == newEnding && utf8.ValidString(newText) && !strings.Contains(newText, mask.Placeholder)
	return Edit{path, h.startLine, h.startLine + len(h.oldLines) - 1, oldText, newText}, isExact
}

func cutLineEnding(text string) (body, ending string) {
	body = strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r")
	return body, text[len(body):]
}

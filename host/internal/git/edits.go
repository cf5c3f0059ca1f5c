package git

import "bytes"

// Edit is a contiguous block of changed lines: RemovedCount lines at BaseStartLine were replaced by AddedCount lines at
// HeadStartLine. If a count is 0, its start is the following line.
type Edit struct{ BaseStartLine, RemovedCount, HeadStartLine, AddedCount int }

// Edits returns the file's blocks of changed lines, in order.
func (f *File) Edits() []Edit {
	var edits []Edit
	for _, h := range f.Hunks {
		oldLine, newLine, inEdit := int(h.OldStart), int(h.NewStart), false
		for line := range bytes.Lines(h.Text) {
			if line[0] == ' ' {
				oldLine, newLine, inEdit = oldLine+1, newLine+1, false
				continue
			}
			if !inEdit {
				edits, inEdit = append(edits, Edit{BaseStartLine: oldLine, HeadStartLine: newLine}), true
			}
			e := &edits[len(edits)-1]
			if line[0] == '+' {
				e.AddedCount, newLine = e.AddedCount+1, newLine+1
			} else {
				e.RemovedCount, oldLine = e.RemovedCount+1, oldLine+1
			}
		}
	}
	return edits
}

// MapLineToBase returns the number that the head's line had before edits or, if isRewritten, the lines that its edit
// replaced. For an insertion, end is start-1.
func MapLineToBase(edits []Edit, line int) (start, end int, isRewritten bool) {
	offset := 0
	for _, edit := range edits {
		if line < edit.HeadStartLine {
			break
		} else if line < edit.HeadStartLine+edit.AddedCount {
			return edit.BaseStartLine, edit.BaseStartLine + edit.RemovedCount - 1, true
		}
		offset += edit.RemovedCount - edit.AddedCount
	}
	return line + offset, line + offset, false
}

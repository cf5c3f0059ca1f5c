package excerpt

import (
	"bytes"
	"math"
	"slices"

	"github.com/proven/proven/host/internal/git"
)

// maxContextLines limits the lines of an enclosing declaration that are shown before and after a hunk.
const maxContextLines = 60

// View is the part of the change that one step's prompt contains.
type View struct {
	// Diff holds every line of the step's pieces.
	Diff string

	*Reader
	files []*fileView
}

// fileView is one file of a View.
type fileView struct {
	*git.File
	heading string
	spans   []span
	// lineRanges holds the first and last line of each contiguous range in the diff.
	lineRanges [][2]int
}

// BuildView formats pieces as a diff. It expands each hunk to its enclosing declarations, adding at most
// maxExtraBytes in total.
func (r *Reader) BuildView(pieces []Piece, maxExtraBytes int) *View {
	v := &View{Reader: r}
	for _, p := range pieces {
		if len(v.files) == 0 || v.files[len(v.files)-1].File != p.File {
			v.files = append(v.files, &fileView{File: p.File, heading: p.heading})
		}
		last := v.files[len(v.files)-1]
		last.spans = append(last.spans, p.spans...)
	}
	var diff []byte
	for _, f := range v.files {
		diff = append(diff, f.heading...)
		for _, s := range f.spans {
			padded := v.expandContext(f, s)
			if extra := padded.computeSize() - s.computeSize(); extra <= maxExtraBytes {
				s, maxExtraBytes = padded, maxExtraBytes-extra
			}
			if len(f.lineRanges) > 0 && f.findLastShownLine()+1 < s.startLine {
				diff = append(diff, gapMarker...)
			}
			diff, f.lineRanges = s.appendToText(diff), append(f.lineRanges, [2]int{s.startLine, s.computeEndLine() - 1})
		}
	}
	v.Diff = string(diff)
	return v
}

func (f *fileView) findLastShownLine() int {
	if len(f.lineRanges) == 0 {
		return 0
	}
	return f.lineRanges[len(f.lineRanges)-1][1]
}

// expandContext adds unchanged lines to s, never including lines of another hunk.
func (v *View) expandContext(f *fileView, s span) span {
	if s.isPartial || f.Old.Mode == 0 || !f.New.Mode.IsRegular() {
		return s
	}
	src, start, end := v.loadSource(f.Path), s.startLine, s.computeEndLine()
	from, to := start, end-1
	for number, line := range s.iterateLines {
		if line[0] != ' ' {
			d := src.findEnclosingDeclaration(number)
			from, to = min(from, d.firstLine), max(to, d.lastLine)
		}
	}
	low, high := f.computeExpansionBounds(s.hunkIndex)
	from, to = max(from, low, start-maxContextLines, f.findLastShownLine()+1), min(to, high, end+maxContextLines)
	s.startLine, s.text = min(from, start), slices.Concat(formatContextLines(src.joinLines(from, start-1)), s.text, formatContextLines(src.joinLines(end, to)))
	return s
}

// computeExpansionBounds returns the first and last line that the hunk at hunkIndex may expand to.
func (f *fileView) computeExpansionBounds(hunkIndex int) (firstLine, lastLine int) {
	firstLine, lastLine = 1, math.MaxInt32
	if hunkIndex > 0 {
		firstLine = span{startLine: int(f.Hunks[hunkIndex-1].NewStart), text: f.Hunks[hunkIndex-1].Text}.computeEndLine()
	}
	if hunkIndex+1 < len(f.Hunks) {
		lastLine = int(f.Hunks[hunkIndex+1].NewStart) - 1
	}
	return firstLine, lastLine
}

func formatContextLines(text string) (lines []byte) {
	for line := range bytes.Lines([]byte(text)) {
		lines = append(append(lines, ' '), line...)
	}
	return lines
}

// ListPaths returns the paths of the view's files.
func (v *View) ListPaths() (paths []string) {
	for _, f := range v.files {
		paths = append(paths, f.Path)
	}
	return paths
}

func (v *View) findFile(path string) *fileView {
	if i := slices.IndexFunc(v.files, func(f *fileView) bool { return f.Path == path }); i >= 0 {
		return v.files[i]
	}
	return nil
}

func (v *View) isLineShown(path string, line int) bool {
	f := v.findFile(path)
	return f != nil && slices.ContainsFunc(f.lineRanges, func(lineRange [2]int) bool { return lineRange[0] <= line && line <= lineRange[1] })
}

// isInOtherStep reports whether the file at path is changed but belongs to a different step.
func (v *View) isInOtherStep(path string) bool {
	return v.change.File(path) != nil && v.findFile(path) == nil
}

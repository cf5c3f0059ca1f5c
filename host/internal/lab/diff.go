package lab

import (
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/report"
)

// maxExpandedFiles is the largest file count for which every file starts expanded.
const maxExpandedFiles = 5

// fileDiff is the diff of one file, with the judged claims about it.
type fileDiff struct {
	*git.File
	Added, Removed int
	IsExpanded     bool
	Claims         []*claim
	// Blocks are consecutive lines, each followed by the claims that end on its last line.
	Blocks []diffBlock
}

type diffBlock struct {
	Lines  []diffLine
	Claims []*claim
}

// diffLine is one line of a diff. BaseLine is 0 for an added line, and HeadLine is 0 for a removed line.
type diffLine struct {
	BaseLine, HeadLine int32
	Class, Text        string
}

// BuildDiffs returns the diff of each file, those with claims first. A claim about an
// unchanged file gets an entry with no lines, so that every claim is shown.
func (s *runSummary) BuildDiffs() (withClaims []fileDiff) {
	files, claimsByPath := slices.Clone(s.files), map[string][]*claim{}
	for _, c := range s.Claims {
		if path := string(c.Path); c.Item != nil {
			claimsByPath[path] = append(claimsByPath[path], c)
			if !slices.ContainsFunc(files, func(f *git.File) bool { return f.Path == path }) {
				files = append(files, &git.File{Path: path, Status: "unchanged"})
			}
		}
	}
	var withoutClaims []fileDiff
	for _, f := range files {
		d := buildFileDiff(f, claimsByPath[f.Path])
		hasClaims := slices.ContainsFunc(claimsByPath[f.Path], func(c *claim) bool { return !c.isToolObservation() })
		d.Claims, d.IsExpanded = claimsByPath[f.Path], hasClaims || len(files) <= maxExpandedFiles
		if hasClaims {
			withClaims = append(withClaims, d)
		} else {
			withoutClaims = append(withoutClaims, d)
		}
	}
	return append(withClaims, withoutClaims...)
}

func buildFileDiff(f *git.File, claims []*claim) fileDiff {
	d, claims := fileDiff{File: f}, slices.Clone(claims)
	var b diffBlock
	for i, h := range f.Hunks {
		if i > 0 {
			b.Lines = append(b.Lines, diffLine{Class: "meta", Text: "⋯"})
		}
		baseLine, headLine := h.OldStart, h.NewStart
		for text := range strings.Lines(string(h.Text)) {
			l := diffLine{BaseLine: baseLine, HeadLine: headLine, Text: report.SanitizeLine(strings.TrimRight(text, "\r\n"))}
			switch text[0] {
			case '+':
				l.BaseLine, l.Class, headLine, d.Added = 0, "added", headLine+1, d.Added+1
			case '-':
				l.HeadLine, l.Class, baseLine, d.Removed = 0, "removed", baseLine+1, d.Removed+1
			default:
				baseLine, headLine = baseLine+1, headLine+1
			}
			b.Lines = append(b.Lines, l)
			claims = slices.DeleteFunc(claims, func(c *claim) bool {
				endsOnLine := l.HeadLine != 0 && max(c.Item.EndLine, c.Line) == int(l.HeadLine)
				if endsOnLine {
					b.Claims = append(b.Claims, c)
				}
				return endsOnLine
			})
			if b.Claims != nil {
				d.Blocks, b = append(d.Blocks, b), diffBlock{}
			}
		}
	}
	b.Claims = claims // These claims refer to lines outside the hunks.
	d.Blocks = append(d.Blocks, b)
	return d
}

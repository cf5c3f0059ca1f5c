package regression

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/pathclass"
	"github.com/proven/proven/host/internal/result"
)

// maxCoverageRuns is the number of failing tests of a project that are rerun to measure their coverage.
const maxCoverageRuns = 4

var (
	sourceLocationPattern = check.CompileRegexpLazily(`File "([^"]+)", line (\d+)` + "\n" + `([^\s:"'()\[\]]+\.\w+):\[?(\d+)`)
	// nonCodePattern matches a blank line, a comment or an import.
	nonCodePattern = check.CompileRegexpLazily(`^\s*(//|/\*|\*|#|import\b|from\b|use\b|"[^"]*"\s*$|\)\s*$|$)`)
)

// parseSourceLocations returns, in order, the head source locations that appear in the output of unit.
func parseSourceLocations(c check.Comparison, unit, output string) (spans []lang.Span) {
	for _, match := range sourceLocationPattern().FindAllStringSubmatch(c.Head.RelativizePaths(output), 200) {
		name := strings.TrimPrefix(match[1]+match[3], "//")
		line, _ := strconv.Atoi(match[2] + match[4])
		candidates := []string{path.Join(unit, name), path.Join(c.Selection.Dir, name), path.Clean(name)}
		for _, file := range c.Change.Files[:min(len(c.Change.Files), 1000)] {
			if path.Base(file.Path) == name && pathclass.IsWithin(c.Selection.Dir, file.Path) { // some stack frames omit the directory
				candidates = append(candidates, file.Path)
			}
		}
		if i := slices.IndexFunc(candidates, c.Head.HasPath); i >= 0 && !path.IsAbs(name) {
			spans = append(spans, lang.Span{Path: candidates[i], StartLine: line, EndLine: line})
		}
	}
	return spans
}

// localizeBuildError returns the first location in b's output, preferring one on a changed line.
func localizeBuildError(c check.Comparison, b lang.BuildError) lang.Span {
	locations := parseSourceLocations(c, c.Selection.Dir, b.Output)
	if len(locations) == 0 {
		localizer := newFaultLocalizer(c, nil)
		return localizer.findNearestSpan(b.Unit, localizer.candidateSpans)
	}
	return locations[max(slices.IndexFunc(locations, c.IsChanged), 0)]
}

// faultLocalizer finds the changed lines that most likely cause a test failure.
type faultLocalizer struct {
	check.Comparison
	failures []*Failure
	// candidateSpans holds the first non-empty group of: edits to source files, to tests, to other files, and deletions.
	candidateSpans []lang.Span
	// executedLines caches the coverage of each test.
	executedLines map[lang.TestID][]lang.Span
}

func newFaultLocalizer(c check.Comparison, failures []*Failure) *faultLocalizer {
	spansByRank := make([][]lang.Span, 4)
	for _, file := range c.Change.Files {
		spans, rank := check.ListChangedSpans(file), 0
		if len(spans) == 0 {
			spans = []lang.Span{{Path: file.Path, StartLine: 1, EndLine: 1}}
		}
		switch {
		case file.Status == git.Deleted:
			rank = 3
		case c.Runner.IsTestFile(file.Path):
			rank = 1
		case !c.Runner.Info().IsSourceFile(file.Path):
			rank = 2
		}
		spansByRank[rank] = append(spansByRank[rank], spans...)
	}
	bestRank := slices.IndexFunc(spansByRank, func(spans []lang.Span) bool { return len(spans) > 0 })
	return &faultLocalizer{c, failures, spansByRank[max(bestRank, 0)], map[lang.TestID][]lang.Span{}}
}

// localizeFailure returns the first that exists of: a stack frame on a changed line, the
// changed lines that f executes, an edit above a stack frame, and the edit nearest to f.
func (b *faultLocalizer) localizeFailure(ctx context.Context, f *Failure) lang.Span {
	frames := parseSourceLocations(b.Comparison, f.Unit, f.Output)
	for _, frame := range frames {
		if slices.ContainsFunc(b.candidateSpans, frame.Overlaps) {
			return frame
		}
	}
	if executed, isKnown := b.findExecutedCandidates(ctx, f); len(executed) > 0 {
		return b.findNearestSpan(f.Unit, executed)
	} else if i := slices.IndexFunc(frames, b.IsChanged); isKnown && i >= 0 {
		return frames[i] // the test executes no changed source, and was itself changed
	}
	for _, frame := range frames {
		for _, suspect := range slices.Backward(b.candidateSpans) {
			if suspect.Path == frame.Path && suspect.StartLine <= frame.StartLine {
				return suspect
			}
		}
	}
	return b.findNearestSpan(f.Unit, b.candidateSpans)
}

// findExecutedCandidates returns the parts of b.candidateSpans that f executes, if coverage is available and useful.
func (b *faultLocalizer) findExecutedCandidates(ctx context.Context, f *Failure) (spans []lang.Span, isKnown bool) {
	measurer, canMeasure := b.Runner.(lang.CoverageMeasurer)
	isUnambiguous := len(b.candidateSpans) == 0 || len(b.candidateSpans) == 1 && b.candidateSpans[0].EndLine-b.candidateSpans[0].StartLine < 5
	if !canMeasure || isUnambiguous || f.Crashed || f.TimedOut || !b.Base.IsBase() {
		return nil, false
	}
	id := f.Parent()
	if _, isMeasured := b.executedLines[id]; !isMeasured && len(b.executedLines) < maxCoverageRuns {
		paths := lang.ListDistinctKeys(b.candidateSpans, func(s lang.Span) string { return s.Path })
		b.executedLines[id], _ = measurer.FindExecutedLines(ctx, b.Head, f.reproducingSelection.WithOnlyTests(id), paths) // an error only makes the location less precise
	}
	executed, isMeasured := b.executedLines[id]
	if !isMeasured { // the failures most likely share one cause
		for _, other := range b.failures {
			executed = append(executed, b.executedLines[other.TestID]...)
		}
	}
	for _, suspect := range b.candidateSpans {
		if part, intersects := intersectSpans(suspect, executed); intersects {
			spans = append(spans, part)
		}
	}
	return spans, len(executed) > 0
}

// findRelatedLines returns the changed code outside faultSpan that failures are known to execute.
func (b *faultLocalizer) findRelatedLines(ctx context.Context, faultSpan lang.Span, failures []*Failure) (related []result.LineRange) {
	for _, f := range failures[:min(len(failures), maxCoverageRuns)] {
		executed, _ := b.findExecutedCandidates(ctx, f)
		for _, span := range executed {
			if !span.Overlaps(faultSpan) && b.containsCode(span) {
				related = append(related, result.LineRange(span))
			}
		}
	}
	return related
}

// intersectSpans returns the smallest part of span that holds all of its overlaps with others.
func intersectSpans(span lang.Span, others []lang.Span) (part lang.Span, intersects bool) {
	part = lang.Span{Path: span.Path, StartLine: span.EndLine, EndLine: span.StartLine}
	for _, other := range others {
		if other.Overlaps(span) {
			part.StartLine, part.EndLine, intersects = min(part.StartLine, max(other.StartLine, span.StartLine)), max(part.EndLine, min(other.EndLine, span.EndLine)), true
		}
	}
	return part, intersects
}

// findNearestSpan prefers a span that holds code, and then the one whose directory is closest to unit.
func (b *faultLocalizer) findNearestSpan(unit string, spans []lang.Span) lang.Span {
	start := cmp.Or(unit, b.Selection.Dir)
	if len(spans) == 0 {
		return lang.Span{Path: start, StartLine: 1, EndLine: 1}
	}
	measureDistance := func(s lang.Span) (distance int) {
		for dir := start; !pathclass.IsWithin(dir, s.Path); dir = path.Dir(dir) {
			distance += 2
		}
		if path.Dir(s.Path) != unit {
			distance++
		}
		return distance
	}
	spans = slices.SortedStableFunc(slices.Values(spans), func(x, y lang.Span) int { return measureDistance(x) - measureDistance(y) })
	return spans[max(slices.IndexFunc(spans[:min(len(spans), 50)], b.containsCode), 0)]
}

func (b *faultLocalizer) containsCode(span lang.Span) bool {
	lines := strings.Split(string(b.Head.ReadFile(span.Path)), "\n")
	lines = lines[min(span.StartLine-1, len(lines)):min(span.EndLine, len(lines))]
	return slices.ContainsFunc(lines, func(line string) bool { return !nonCodePattern().MatchString(line) })
}

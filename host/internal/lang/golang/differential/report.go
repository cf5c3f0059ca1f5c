package differential

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/lang/golang"
	"github.com/proven/proven/host/internal/lang/golang/differential/harness"
	"github.com/proven/proven/host/internal/lang/golang/differential/program"
	"github.com/proven/proven/host/internal/lang/golang/differential/subject"
	"github.com/proven/proven/host/internal/result"
)

// exportDifferences writes a test for each of differences and assigns its severity. It omits those that have no test.
func (c *comparer) exportDifferences(ctx context.Context, s *search, differences []*difference) (exported []lang.Difference) {
	for _, d := range differences {
		simplest := cmp.Or(d.simplified, d)
		if test := s.generateTest(simplest); test != nil {
			described := c.describeDifference(s, simplest, test)
			severity, reason := s.assignSeverity(d, test, func() bool { return isDeclaredRefactor(ctx, c.Change, s.listEnteredBlocks(d.trial)) })
			described.Severity, described.Message = severity, strings.TrimSpace(described.Message+"\n"+reason)
			exported = append(exported, described)
		} else {
			described := lang.Difference{Title: d.call.Func.Object.Name() + " " + shortTitles[d.kind]}
			described.Path, described.Line = s.locateDifference(d)
			described.Severity, _ = s.assignSeverity(d, &generatedTest{}, func() bool { return false })
			exported = append(exported, described)
		}
	}
	return exported
}

// describeDifference returns the rule, location, title and evidence of d, whose test is test.
func (c *comparer) describeDifference(s *search, d *difference, test *generatedTest) lang.Difference {
	behaviour := d.describeBehaviour(test.variableName)
	described := lang.Difference{Rule: "go/old-new/" + d.kind.String(), Title: test.callSummary + " " + behaviour}
	described.Path, described.Line = s.locateDifference(d)
	if utf8.RuneCountInString(described.Title) > 130 {
		described.Title = d.call.Func.Object.Name() + " " + shortTitles[d.kind]
		described.Message = truncateText(test.callSummary, 0, 400) + "\n" + behaviour
	}
	head := c.snapshots[execution.Head].WithOverlay(map[string][]byte{string(test.Path): []byte(test.Content)})
	selection, _ := golang.Runner{}.LocateTest(head, string(test.Path), test.Name) // A generated test is always in a module.
	described.Evidence = result.Evidence{Command: golang.Runner{}.FormatTestCommand(head, selection), Output: behaviour, Test: &test.Test}
	return described
}

var shortTitles = [...]string{
	kindCrash: "now panics", kindHang: "now hangs", kindNewError: "now returns an error", kindResult: "returns something else",
	kindState: "leaves a value in another state", kindNoError: "no longer returns an error", kindExplicitPanic: "now calls panic",
	kindErrorText: "words an error differently", kindNoPanic: "no longer panics",
}

// describeBehaviour returns the part of a title that contrasts the base with the head. variable names the value that
// differs. Stored dismissals match on titles, so the wording must not change.
func (d *difference) describeBehaviour(variable string) string {
	// Long texts are shown from just before their first differing byte.
	from := 0
	for from < min(len(d.baseText), len(d.headText)) && d.baseText[from] == d.headText[from] {
		from++
	}
	formatText := func(text string) string {
		text = truncateText(text, from-30, 120)
		if d.format == harness.AsString || d.format == harness.AsError || !utf8.ValidString(text) || text == "" || strings.ContainsAny(text, "\r\n") {
			return program.QuoteString(text)
		}
		return text
	}
	switch d.kind {
	case kindCrash, kindExplicitPanic:
		return "now panics: " + truncateText(extractFirstLine(d.headText), 0, 160)
	case kindHang:
		return "now hangs"
	case kindNoPanic:
		return "no longer panics with " + program.QuoteString(truncateText(extractFirstLine(d.baseText), 0, 160))
	case kindNewError:
		return "succeeded, now returns the error " + formatText(d.headText)
	case kindNoError:
		return "returned the error " + formatText(d.baseText) + ", now succeeds"
	case kindErrorText:
		return "returned the error " + formatText(d.baseText) + ", now " + formatText(d.headText)
	case kindState:
		return "left " + variable + " as " + formatText(d.baseText) + ", now as " + formatText(d.headText)
	}
	return "returned " + formatText(d.baseText) + ", now returns " + formatText(d.headText)
}

// truncateText returns text if it fits in maxLength bytes, and otherwise that many bytes from the offset from.
func truncateText(text string, from, maxLength int) string {
	if len(text) <= maxLength {
		return text
	} else if from > 0 {
		text = "…" + text[from:]
	}
	if len(text) > maxLength {
		text = text[:maxLength] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

// locateDifference returns the innermost frame of a crash that is in a changed function, or else the changed line of d
// that the fewest programs executed.
func (s *search) locateDifference(d *difference) (result.Path, int) {
	blocks := s.listEnteredBlocks(d.trial)
	for _, frame := range d.head.Stack {
		for _, b := range blocks {
			if f := b.Target.Head; path.Base(f.Path) == frame.File && f.StartLine <= frame.Line && frame.Line <= f.EndLine {
				return result.Path(f.Path), frame.Line
			}
		}
	}
	headBlocks := blocks[:len(d.head.Blocks)]
	rankBlock := func(b *subject.Block) int {
		hitCount := cmp.Or(s.coverage[b], &blockCoverage{}).hitCount
		if b.ChangedLine == 0 {
			return hitCount + 2*s.programCount
		} else if !slices.Contains(headBlocks, b) {
			return hitCount + s.programCount
		}
		return hitCount
	}
	b := slices.MinFunc(blocks, func(a, b *subject.Block) int { return rankBlock(a) - rankBlock(b) })
	if b.ChangedLine != 0 && slices.Contains(headBlocks, b) {
		return result.Path(b.Path), b.ChangedLine
	}
	return result.Path(b.Target.Head.Path), b.Target.Head.StartLine
}

package report

import (
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/proven/proven/host/internal/result"
)

// writeMarkdown writes the whole report, with no size limit.
func writeMarkdown(w io.Writer, r *result.Result) error {
	_, err := io.WriteString(w, FormatSummary(r, nil, math.MaxInt))
	return err
}

var (
	statusIcons   = map[result.Status]string{result.Pass: "✅", result.Fail: "❌", result.Incomplete: "⚠️"}
	severityIcons = map[result.Severity]string{result.Error: "🔴", result.Warning: "🟡", result.Note: "🔵"}
)

// summarySection is a list of items in the summary. Trailing items are omitted when they exceed the size limit.
type summarySection struct {
	heading, itemNoun string
	isCollapsed       bool
	itemCount         int
	writeItem         func(m *markdownBuilder, i int)
}

// FormatSummary returns the report as at most maxBytes of Markdown, truncated between items.
// A finding whose ID is in inlineIDs has its own inline comment, so it gets only one line.
func FormatSummary(r *result.Result, inlineIDs map[string]bool, maxBytes int) string {
	var m markdownBuilder
	icon := statusIcons[r.Status]
	if isBelowThreshold(r) {
		icon = severityIcons[findMaxSeverity(r.Findings)]
	}
	m.writeParagraph("## %s Proven: %s, %s", icon, FormatVerdict(r), FormatHeadline(r))
	m.writeParagraph("%s", EscapeMarkdown(strings.TrimSuffix(formatPlanSummary(r.Outline)+" · "+formatUsage(r.Outline), " · ")))
	// Bytes are reserved for each section's heading and count, and for the first notices,
	// because a check that did not run matters more than one more finding.
	const sectionOverheadBytes = 200
	sections := buildSummarySections(r, inlineIDs)
	remainingBytes := maxBytes - m.Len() - sectionOverheadBytes*len(sections)
	for _, section := range sections {
		reservedBytes := 0
		if section.itemNoun == "finding" || section.itemNoun == "failed check" {
			reservedBytes = min(remainingBytes/8, 4000)
		}
		remainingBytes -= section.writeItems(&m, remainingBytes-reservedBytes)
	}
	return m.String()
}

func buildSummarySections(r *result.Result, inlineIDs map[string]bool) []summarySection {
	textItems := func(list []string) func(*markdownBuilder, int) {
		return func(m *markdownBuilder, i int) {
			first, rest, _ := strings.Cut(list[i], "\n")
			m.writeParagraph("- %s", EscapeMarkdown(first))
			m.writeCodeBlock("", rest, 32)
		}
	}
	findingItems := func(list []result.Finding) func(*markdownBuilder, int) {
		return func(m *markdownBuilder, i int) {
			m.writeParagraph("- %s %s (%s)<br>%s", formatCodeSpan(formatLocation(list[i])), EscapeMarkdown(list[i].Title), formatCodeSpan(list[i].ID), EscapeMarkdown(formatReason(list[i])))
		}
	}
	behaviourChanges, observations := r.SplitObservations()
	return []summarySection{
		{"Failed checks", "failed check", false, len(r.Failures), textItems(r.Failures)},
		{"Findings", "finding", false, len(r.Findings), func(m *markdownBuilder, i int) { m.writeFinding(r.Findings[i], inlineIDs[r.Findings[i].ID]) }},
		{"Notices", "notice", !result.HasIncompleteDiagnostic(r.Diagnostics), len(r.Diagnostics), textItems(listMessages(r.Diagnostics))},
		{"Behaviour changed, which never fails the gate", "change", false, len(behaviourChanges), findingItems(behaviourChanges)},
		{"Standards", "standard", true, len(r.Standards), func(m *markdownBuilder, i int) {
			s := r.Standards[i]
			m.writeParagraph("- %s: %s (%s; must be %s)", formatCodeSpan(s.Name), EscapeMarkdown(s.State), formatOptionalNumber(s.Value), s.DescribeLimit())
		}},
		{"Observations, which never fail the gate", "observation", true, len(observations), findingItems(observations)},
		{"Unproven claims, which never fail the gate", "claim", true, len(r.Unproven), findingItems(r.Unproven)},
		{"Suppressed", "item", true, len(r.Suppressed), findingItems(r.Suppressed)},
		{"Checked", "check", true, len(r.Checked), textItems(r.Checked)},
	}
}

// writeItems writes to m the items that fit in remainingBytes, and returns their total size.
func (s summarySection) writeItems(m *markdownBuilder, remainingBytes int) (usedBytes int) {
	writeAll := func() {
		for i := range s.itemCount {
			var item markdownBuilder
			s.writeItem(&item, i)
			if usedBytes+item.Len() > remainingBytes {
				m.writeParagraph("… and %s, omitted to fit the size limit; `proven review` prints them all.", result.FormatCount(s.itemCount-i, "more "+s.itemNoun))
				return
			}
			m.WriteString(item.String())
			usedBytes += item.Len()
		}
	}
	if s.itemCount > 0 && s.isCollapsed {
		m.writeDetails(fmt.Sprintf("%s (%d)", s.heading, s.itemCount), writeAll)
	} else if s.itemCount > 0 {
		m.writeParagraph("### %s", s.heading)
		writeAll()
	}
	return usedBytes
}

func formatOptionalNumber(value *float64) string {
	if value == nil {
		return "no value"
	}
	return result.FormatNumber(*value)
}

func (m *markdownBuilder) writeFinding(f result.Finding, hasInlineComment bool) {
	if hasInlineComment {
		m.writeParagraph("- %s %s %s", severityIcons[f.Severity], formatCodeSpan(formatLocation(f)), EscapeMarkdown(f.Title))
		return
	}
	m.writeParagraph("#### %s %s: %s", severityIcons[f.Severity], f.Severity, EscapeMarkdown(f.Title))
	m.writeParagraph("%s", formatCodeSpan(formatLocation(f)))
	m.writeCodeBlock("", f.Code, 8)
	m.writeEvidence(f)
	m.writeFix(f)
	m.writeFooter(f, "")
}

// writeEvidence writes the message and evidence of f.
func (m *markdownBuilder) writeEvidence(f result.Finding) {
	if message := strings.TrimSpace(f.Message); strings.Contains(message, "\n") {
		m.writeCodeBlock("", message, 12)
	} else if message != "" {
		m.writeParagraph("%s", EscapeMarkdown(message))
	}
	for _, e := range f.Evidence[:min(len(f.Evidence), 2)] {
		if e.Command != "" {
			e.Output = "$ " + e.Command + "\n" + e.Output
		}
		m.writeCodeBlock("console", e.Output, 16)
		if e.Test != nil {
			m.writeDetails("The test that reproduces it", func() {
				m.writeParagraph("%s", formatCodeSpan(string(e.Test.Path)))
				m.writeCodeBlock("", e.Test.Content, 80)
			})
		}
	}
}

func (m *markdownBuilder) writeFix(f result.Finding) {
	if f.Fix != nil && f.Fix.Proved {
		m.writeParagraph("**Proved fix:**")
		m.writeCodeBlock("diff", f.Fix.Diff, 80)
	}
}

func (m *markdownBuilder) writeFooter(f result.Finding, suffix string) {
	m.writeParagraph("<sub>id %s · proof: %s · rule %s%s</sub>", formatCodeSpan(f.ID), EscapeMarkdown(f.Proof), formatCodeSpan(f.Rule), suffix)
}

// BuildSuggestion returns the fix of f as one edit, if the fix is a single edit of f.Path
// whose text needs no escaping in a comment.
func BuildSuggestion(f result.Finding) (Edit, bool) {
	edits := parseFixEdits(f)
	if len(edits) != 1 {
		return Edit{}, false
	}
	e := edits[0]
	for line := range strings.Lines(e.NewText) {
		if len(line) > 1 && line[0] == '/' && line[1] != '/' && line[1] != '*' {
			return Edit{}, false
		}
	}
	// An empty suggestion would delete the line instead of leaving it blank.
	return e, e.Path == f.Path && e.NewText != "" && len(e.NewText) < 6000 && SanitizeText(e.NewText) == e.NewText
}

// FormatComment returns the inline comment for f. If suggestionLabel is not empty, it is the
// forge's info string for the code block that holds the result of [BuildSuggestion].
func FormatComment(f result.Finding, suggestionLabel string) string {
	var m markdownBuilder
	m.writeParagraph("%s **%s:** %s", severityIcons[f.Severity], f.Severity, EscapeMarkdown(f.Title))
	m.writeEvidence(f)
	if suggestionLabel != "" {
		e, _ := BuildSuggestion(f)
		m.writeParagraph("**Proved fix:**")
		m.writeParagraph("%s%s\n%s\n%[1]s", buildFence(e.NewText, 3), suggestionLabel, e.NewText)
	} else {
		m.writeFix(f)
	}
	m.writeFooter(f, " · false positive? Reply `/proven dismiss REASON`")
	return m.String()
}

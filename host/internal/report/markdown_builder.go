package report

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// wordJoiner is an invisible character that separates a sigil, such as @ or #, from the
// following name. A backslash is not enough, because forges detect mentions after rendering.
const wordJoiner = "&#8288;"

// EscapeMarkdown converts text to one line of Markdown that renders literally, with no link,
// image, tag, mention, reference or command.
func EscapeMarkdown(text string) string {
	text = SanitizeLine(truncateText(strings.Join(strings.Fields(text), " "), 1500))
	var b strings.Builder
	for i, r := range text {
		next, _ := utf8.DecodeRuneInString(text[min(i+1, len(text)):])
		switch {
		case strings.ContainsRune("\\`*_[]<>|~&$", r), i == 0 && strings.ContainsRune("/#+-=:", r),
			(r == '.' || r == ')') && (next == ' ' || i+1 == len(text)) && strings.Trim(text[:i], "0123456789") == "":
			b.WriteByte('\\')
		case r == '.' && i >= 3 && strings.EqualFold(text[i-3:i], "www"):
			b.WriteString(wordJoiner)
		}
		b.WriteRune(r)
		if strings.ContainsRune("@#!%&~$:", r) && i+1 < len(text) && !unicode.IsSpace(next) {
			b.WriteString(wordJoiner)
		}
	}
	return b.String()
}

// truncateText cuts text to maxBytes at a rune boundary, and appends an ellipsis if it did.
func truncateText(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	for maxBytes > 0 && !utf8.RuneStart(text[maxBytes]) {
		maxBytes--
	}
	return text[:maxBytes] + "…"
}

// buildFence returns at least minLength backticks, and more than any run of backticks in text.
func buildFence(text string, minLength int) string {
	fence := strings.Repeat("`", minLength)
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence
}

// formatCodeSpan returns text as an inline code span.
func formatCodeSpan(text string) string {
	text = SanitizeLine(truncateText(text, 500))
	fence := buildFence(text, 1)
	if len(fence) > 1 || text == "" {
		text = " " + text + " "
	}
	return fence + text + fence
}

// markdownBuilder builds a Markdown document one block at a time.
type markdownBuilder struct{ strings.Builder }

// writeParagraph writes one paragraph. It does not escape args, which must be Markdown already.
func (m *markdownBuilder) writeParagraph(format string, args ...any) {
	fmt.Fprintf(m, format, args...)
	m.WriteString("\n\n")
}

// writeCodeBlock writes about maxLines of text as a fenced block. Every line is indented by
// a space that rendering removes, so that a bot that reads the source sees no slash command.
func (m *markdownBuilder) writeCodeBlock(language, text string, maxLines int) {
	if text = truncateText(SanitizeText(strings.Join(truncateLines(text, maxLines), "\n")), 6000); text != "" {
		fence := buildFence(text, 3)
		m.writeParagraph(" %s%s\n %s\n %[1]s", fence, language, strings.ReplaceAll(text, "\n", "\n "))
	}
}

// writeDetails writes a collapsed <details> element whose content writeBody writes. The heading is HTML.
func (m *markdownBuilder) writeDetails(heading string, writeBody func()) {
	m.writeParagraph("<details><summary>%s</summary>", heading)
	writeBody()
	m.writeParagraph("</details>")
}

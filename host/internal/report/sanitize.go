package report

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// logCommandEscaper disables the commands that CI runners interpret anywhere in a log line.
var logCommandEscaper = strings.NewReplacer("##[", "## [", "##vso[", "## vso[")

// SanitizeLine makes text safe to print within one line of a terminal or a CI log. It
// escapes control characters, bidirectional overrides and invalid UTF-8.
func SanitizeLine(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && r != '\t' || r > '~' || r == '#' }) {
		return text
	}
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r != '\t' && (unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) || r == utf8.RuneError && size == 1) {
			b.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		} else {
			b.WriteString(text[:size])
		}
		text = text[size:]
	}
	return logCommandEscaper.Replace(b.String())
}

// SanitizeText applies SanitizeLine to each line of text, and keeps the line breaks.
func SanitizeText(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = escapeWorkflowCommand(SanitizeLine(strings.TrimSuffix(line, "\r")))
	}
	return strings.Join(lines, "\n")
}

// escapeWorkflowCommand escapes a leading "::", which starts a workflow command in a GitHub Actions log.
func escapeWorkflowCommand(line string) string {
	if strings.HasPrefix(strings.TrimSpace(line), "::") {
		return strings.Replace(line, "::", `\::`, 1)
	}
	return line
}

package report

import "testing"

func TestSanitizeTextEscapesTerminalAndCICommands(t *testing.T) {
	for text, expected := range map[string]string{
		"plain\ttext, café": "plain\ttext, café",
		"\x1b]0;title\a":    `\x1b]0;title\a`,
		"a\rb\u009b\u202e":  `a\rb\u009b\u202e`,
		"caf\xe9":           `caf\xe9`,
		"a\n  ::error::x":   "a\n  \\::error::x",
		"see ##[group]x":    "see ## [group]x",
	} {
		if actual := SanitizeText(text); actual != expected {
			t.Errorf("%q became %q, expected %q", text, actual, expected)
		}
	}
}

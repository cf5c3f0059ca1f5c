// Package content decodes text and identifies fixture paths for the bundled plugins.
package content

import (
	_ "embed"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

//go:embed fixture_patterns.txt
var fixturePatterns string

var compileFixtureRegexp = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(strings.Join(strings.Fields(fixturePatterns), "|"))
})

// IsFixture reports whether path belongs to a test, an example or vendored code.
func IsFixture(path string) bool { return compileFixtureRegexp().MatchString(path) }

// DecodeText returns raw without its byte-order mark, converted from UTF-16 if the mark indicates that.
func DecodeText(raw []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), raw) // invalid input is replaced and causes no error
	return string(text)
}

package result

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// List is a slice that is [] in JSON when empty, never null.
type List[T any] []T

// MarshalJSON implements json.Marshaler.
func (l List[T]) MarshalJSON() ([]byte, error) {
	if l == nil {
		return []byte("[]"), nil
	}
	return json.Marshal([]T(l))
}

// Path is a path's exact bytes. JSON cannot hold bytes that are not UTF-8, so
// such a path is written there as git writes it: quoted, with octal escapes.
type Path string

// MarshalText implements encoding.TextMarshaler.
func (p Path) MarshalText() ([]byte, error) {
	if utf8.ValidString(string(p)) {
		return []byte(p), nil
	}
	return []byte(p.Quoted()), nil
}

// Quoted returns the path in quotes, with the octal escapes that git reads.
func (p Path) Quoted() string {
	quoted := []byte{'"'}
	for _, b := range []byte(p) {
		if b < ' ' || b > '~' || b == '"' || b == '\\' {
			quoted = fmt.Appendf(quoted, `\%03o`, b)
		} else {
			quoted = append(quoted, b)
		}
	}
	return string(quoted) + `"`
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Path) UnmarshalText(text []byte) error {
	*p = Path(text)
	if exact, err := strconv.Unquote(string(text)); err == nil && !utf8.ValidString(exact) {
		*p = Path(exact)
	}
	return nil
}

// FormatCount returns n with the singular or plural of noun, as in "1 file" or "3 files".
func FormatCount(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// FormatList joins the first five of names and appends the count of the rest.
func FormatList[S ~[]T, T ~string](names S) string {
	const maxShown = 5
	var shown []string
	for _, name := range names[:min(len(names), maxShown)] {
		text, _ := Path(name).MarshalText()
		shown = append(shown, string(text))
	}
	if len(names) > maxShown {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(names)-maxShown)
	}
	return strings.Join(shown, ", ")
}

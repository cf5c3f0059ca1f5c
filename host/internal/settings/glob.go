package settings

import (
	"errors"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Glob is a pattern for repository-relative paths, in which ** matches any number of directories. A leading ! excludes
// the matching paths.
type Glob string

// UnmarshalText accepts a leading "./" or "/", and a trailing "/".
func (g *Glob) UnmarshalText(text []byte) error {
	pattern, excludes := strings.CutPrefix(strings.TrimSpace(string(text)), "!")
	pattern = strings.Trim(strings.TrimPrefix(pattern, "./"), "/")
	switch {
	case pattern == "" || !doublestar.ValidatePattern(pattern):
		return errors.New(`use a pattern such as "billing/**" or "**/*.go"`)
	case strings.Contains(pattern, ",") && !strings.Contains(pattern, "{"):
		return errors.New(`write several patterns as a list, such as ["*.go", go.mod], and a comma in a name as ?`)
	case pattern == ".":
		pattern = "**"
	}
	*g = Glob(pattern)
	if excludes {
		*g = "!" + *g
	}
	return nil
}

// Globs is a list of patterns.
type Globs []Glob

// Match reports whether the list includes path. The last matching pattern decides, and a list that starts with an
// exclusion initially includes every path.
func (gs Globs) Match(path string) (included bool) {
	for i, g := range gs {
		pattern, excludes := strings.CutPrefix(string(g), "!")
		included = included || i == 0 && excludes
		if included == excludes && matchPathOrParent(pattern, path) {
			included = !excludes
		}
	}
	return included
}

// matchPathOrParent reports whether pattern matches path or one of its parent directories. A pattern with no slash,
// such as "*.go", matches at any depth, as in .gitignore.
func matchPathOrParent(pattern, path string) bool {
	if !strings.Contains(pattern, "/") {
		pattern = "**/" + pattern
	}
	return doublestar.MatchUnvalidated(pattern, path) || doublestar.MatchUnvalidated(pattern+"/**", path)
}

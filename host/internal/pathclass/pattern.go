package pathclass

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

// Pattern describes a set of paths, in lower case. A path matches if it matches any one of the fields.
type Pattern struct {
	// Words may appear anywhere, delimited by punctuation, digits or camelCase.
	Words []string
	// Directories are whole directory names, or sequences of them such as "test/resources".
	Directories []string
	// Names are path.Match patterns for the file name, and Suffixes are its extensions.
	Names, Suffixes []string
}

// Path is a lower-cased path that has been split once, to be matched against many patterns.
type Path struct {
	// Dir starts and ends with a slash.
	Dir, Name string
	words     []string
}

// ParsePath splits file for Pattern.Matches.
func ParsePath(file string) Path {
	parsed := parseWithoutWords(file)
	parsed.words = splitWords(file)
	return parsed
}

// parseWithoutWords is a faster ParsePath for patterns that have no Words.
func parseWithoutWords(file string) Path {
	dir, name := path.Split("/" + strings.ToLower(file))
	return Path{Dir: dir, Name: name}
}

// Matches reports whether file is in the set.
func (p Pattern) Matches(file Path) bool {
	matchesName := func(pattern string) bool {
		matches, _ := path.Match(pattern, file.Name)
		return matches
	}
	return slices.ContainsFunc(file.words, func(word string) bool { return slices.Contains(p.Words, word) }) ||
		HasDirectory(file.Dir, p.Directories...) ||
		slices.ContainsFunc(p.Names, matchesName) ||
		slices.Contains(p.Suffixes, path.Ext(file.Name))
}

// splitWords splits "OAuth2Client.go" into oauth, client and go, and "JWTParser" into jwt and parser.
func splitWords(file string) (words []string) {
	for run := range strings.FieldsFuncSeq(file, func(r rune) bool { return !unicode.IsLetter(r) }) {
		words = append(words, strings.ToLower(run))
		start := 0
		for i := 1; i < len(run); i++ {
			if isUpper(run[i]) && (!isUpper(run[i-1]) || i+1 < len(run) && !isUpper(run[i+1])) {
				words, start = append(words, strings.ToLower(run[start:i])), i
			}
		}
		if start > 0 {
			words = append(words, strings.ToLower(run[start:]))
		}
	}
	return words
}

func isUpper(b byte) bool { return 'A' <= b && b <= 'Z' }

package excerpt

import (
	_ "embed"
	"iter"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

//go:embed declaration_patterns.txt
var declarationTable string

var declarationPatterns = sync.OnceValue(func() (patterns []*regexp.Regexp) {
	for row := range strings.Lines(declarationTable) {
		if row[0] != '#' {
			patterns = append(patterns, regexp.MustCompile(strings.TrimSuffix(row, "\n")))
		}
	}
	return patterns
})

// sourceFile is a text file and its declarations. They are detected by keywords and indentation, which is
// accurate enough to select context in any conventionally formatted language.
type sourceFile struct {
	lines        []string
	declarations []declaration
}

// declaration is a named line range that starts at its doc comment. Line numbers are 1-based.
type declaration struct {
	name                               string
	firstLine, signatureLine, lastLine int
}

func parseSource(content []byte) *sourceFile {
	s := &sourceFile{lines: splitLines(content)}
	for i, line := range s.lines {
		if name := parseDeclaredName(line); name != "" {
			s.declarations = append(s.declarations, declaration{name, s.findCommentStart(i) + 1, i + 1, s.findBlockEnd(i) + 1})
		}
	}
	return s
}

// parseDeclaredName returns the name that line declares, or "".
func parseDeclaredName(line string) string {
	const maxLineLength = 300
	if len(line) > maxLineLength || isComment(line) {
		return ""
	}
	for _, pattern := range declarationPatterns() {
		if m := pattern.FindStringSubmatch(line); m != nil && !isControlStatement(line) {
			return m[1]
		}
	}
	return ""
}

func isControlStatement(line string) bool {
	for word := range splitIdentifiers(line) {
		return slices.Contains([]string{"if", "else", "for", "while", "switch", "catch", "match", "return", "go", "defer"}, word)
	}
	return false
}

func isComment(line string) bool {
	line = strings.TrimSpace(line)
	return slices.ContainsFunc([]string{"//", "/*", "* ", "*/", "#", "@"}, func(marker string) bool { return strings.HasPrefix(line+" ", marker) })
}

func (s *sourceFile) findCommentStart(i int) int {
	for i > 0 && isComment(s.lines[i-1]) {
		i--
	}
	return i
}

func measureIndent(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

// findBlockEnd returns the index of the last line of the block that starts at line index i.
func (s *sourceFile) findBlockEnd(i int) (last int) {
	last = i
	for j := i + 1; j < len(s.lines); j++ {
		text := strings.TrimSpace(s.lines[j])
		isClosingLine := text == "end" || strings.IndexAny(text, "})]") == 0
		switch {
		case text == "":
		case measureIndent(s.lines[j]) > measureIndent(s.lines[i]), text == "{", isClosingLine && strings.ContainsAny(text[len(text)-1:], "{(:"):
			last = j
		case isClosingLine && measureIndent(s.lines[j]) == measureIndent(s.lines[i]):
			return j
		default:
			return last
		}
	}
	return last
}

// findEnclosingDeclaration returns the innermost declaration that contains line. If there is none, it returns
// an unnamed range of that one line.
func (s *sourceFile) findEnclosingDeclaration(line int) declaration {
	for _, d := range slices.Backward(s.declarations) {
		if d.firstLine <= line && line <= d.lastLine {
			return d
		}
	}
	return declaration{"", line, line, line}
}

// joinLines returns the inclusive line range [firstLine, lastLine], clamped to the file.
func (s *sourceFile) joinLines(firstLine, lastLine int) string {
	lastLine = min(lastLine, len(s.lines))
	return strings.Join(s.lines[min(max(firstLine, 1)-1, lastLine):lastLine], "")
}

// isDocComment reports whether line is in a declaration's doc comment or docstring.
func (s *sourceFile) isDocComment(line int) bool {
	return slices.ContainsFunc(s.declarations, func(d declaration) bool {
		if line <= d.signatureLine || line > d.lastLine {
			return d.firstLine <= line && line < d.signatureLine
		}
		return strings.HasPrefix(strings.TrimSpace(s.lines[d.signatureLine]), `"""`) && strings.Count(s.joinLines(d.signatureLine+1, line-1), `"""`) < 2
	})
}

// splitIdentifiers yields the identifiers in text.
func splitIdentifiers(text string) iter.Seq[string] {
	return strings.FieldsFuncSeq(text, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

package outline

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind int

const (
	tokenPunctuation tokenKind = iota
	// tokenWord is an identifier, a keyword or a number.
	tokenWord
	tokenString
	tokenComment
)

type token struct {
	kind tokenKind
	text string
	// offset counts bytes from the start of the file, and line is 1-based.
	offset, line int
	// indentation is the column of the first token of a line outside brackets, and -1 for any other token.
	indentation int
	// closeIndex is the index of the token that closes an opening bracket, and otherwise the token's own.
	closeIndex int
}

// tokenizeSource splits source into its tokens and its comments. It accepts any input. extension is that of the file.
func tokenizeSource(source, extension string) (tokens, comments []token) {
	var openIndexes []int
	line, lineOffset, isLineStart := 1, 0, true
	for offset := 0; offset < len(source); {
		if r, size := utf8.DecodeRuneInString(source[offset:]); unicode.IsSpace(r) {
			if offset += size; r == '\n' {
				line, lineOffset, isLineStart = line+1, offset, true
			}
			continue
		}
		canStartRegexp := len(tokens) > 0 && strings.Contains("(,=:[!&|?", tokens[len(tokens)-1].text)
		kind, length := scanToken(source[offset:], extension, canStartRegexp)
		t := token{kind: kind, text: source[offset : offset+length], offset: offset, line: line, indentation: -1, closeIndex: len(tokens)}
		offset, line = offset+length, line+strings.Count(t.text, "\n")
		if kind == tokenComment {
			comments = append(comments, t)
			continue
		}
		if isLineStart && len(openIndexes) == 0 {
			t.indentation = t.offset - lineOffset
		}
		switch t.text {
		case "(", "[", "{":
			openIndexes = append(openIndexes, len(tokens))
		case ")", "]", "}":
			if last := len(openIndexes) - 1; last >= 0 {
				tokens[openIndexes[last]].closeIndex, openIndexes = len(tokens), openIndexes[:last]
			}
		}
		tokens, isLineStart = append(tokens, t), false
	}
	return tokens, comments
}

// lifetimePattern matches a Rust lifetime, as opposed to a character literal.
var lifetimePattern = regexp.MustCompile(`^'\w+[^\w']`)

// scanToken returns the kind and the length of the token at the start of text.
func scanToken(text, extension string, canStartRegexp bool) (kind tokenKind, length int) {
	switch isPython, isRust := extension == ".py", extension == ".rs"; {
	case isRust && text[0] == '\'' && lifetimePattern.MatchString(text):
	case isPython && text[0] == '#', !isPython && strings.HasPrefix(text, "//"):
		comment, _, _ := strings.Cut(text, "\n")
		return tokenComment, len(comment)
	case !isPython && strings.HasPrefix(text, "/*"):
		_, rest, _ := strings.Cut(text[2:], "*/")
		return tokenComment, len(text) - len(rest)
	case strings.HasPrefix(text, `"""`), strings.HasPrefix(text, "'''"):
		length = scanString(text, text[:3], true)
	case text[0] == '"', text[0] == '\'', text[0] == '`', text[0] == '/' && canStartRegexp && !isPython:
		length = scanString(text, text[:1], text[0] == '`' || isRust)
	case strings.HasPrefix(text, "=>"):
		return tokenPunctuation, 2
	}
	if length > 0 {
		return tokenString, length
	}
	if length = len(text) - len(strings.TrimLeftFunc(text, isWordRune)); length > 0 {
		return tokenWord, length
	}
	_, length = utf8.DecodeRuneInString(text)
	return tokenPunctuation, length
}

// scanString returns the length of the literal that quote opens at the start of text, or 0 if it does not end.
func scanString(text, quote string, isMultiline bool) int {
	for i := len(quote); i < len(text) && (isMultiline || text[i] != '\n'); i++ {
		if strings.HasPrefix(text[i:], quote) {
			return i + len(quote)
		} else if text[i] == '\\' {
			i++
		}
	}
	return 0
}

func isWordRune(r rune) bool {
	return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r)
}

var escapeRemover = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\'`, `'`, "\\`", "`")

// value returns the text of t, without the quotes of a string.
func (t token) value() string {
	if t.kind != tokenString {
		return t.text
	}
	return escapeRemover.Replace(t.text[1 : len(t.text)-1])
}

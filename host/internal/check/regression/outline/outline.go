// Package outline parses the declarations of a source file: its functions and classes, and calls such as
// test("title", () => {…}). It reads only words, strings, comments, brackets and Python's indentation, so one
// parser serves Go, Python, JavaScript, Rust and Java, and it accepts a file that does not compile.
package outline

import (
	"path"
	"slices"
	"strings"
)

// Kind is the syntactic form of a declaration.
type Kind int

const (
	// Function is a function or a method.
	Function Kind = iota
	// Container is a class or a module.
	Container
	// Call is a call whose arguments are a title and a function.
	Call
)

var kindsByKeyword = map[string]Kind{"func": Function, "def": Function, "fn": Function, "function": Function, "void": Function, "class": Container, "mod": Container}

// Declaration is one declaration of a File.
type Declaration struct {
	File *File
	Kind Kind
	// Label is the declared identifier, or the title of a Call.
	Label string
	// Parent is the enclosing declaration, or nil.
	Parent             *Declaration
	StartLine, EndLine int
	// start is the index of the first token, and bodyStart of the one that opens the body. end is exclusive.
	start, bodyStart, end int
	// isImplicitlyUsed marks a declaration that can run although no code names it, such as a decorated function.
	isImplicitlyUsed bool
}

// File is the outline of one source file.
type File struct {
	Path string
	// Declarations are in source order, so a parent precedes its children.
	Declarations     []*Declaration
	source           string
	tokens, comments []token
}

// Parse returns the outline of content. The extension of filePath selects the syntax.
func Parse(filePath string, content []byte) *File {
	f := &File{Path: filePath, source: string(content)}
	f.tokens, f.comments = tokenizeSource(f.source, path.Ext(filePath))
	var parent *Declaration
	for i := range f.tokens {
		for parent != nil && i >= parent.end {
			parent = parent.Parent
		}
		if d := f.parseDeclaration(i); d != nil {
			d.File, d.Parent, d.StartLine, d.EndLine = f, parent, f.tokens[d.start].line, f.tokens[d.end-1].line
			f.Declarations, parent = append(f.Declarations, d), d
		}
	}
	return f
}

// ParseComments returns the outline of the code that is commented out in f.
func (f *File) ParseComments() *File {
	var code strings.Builder
	for _, comment := range f.comments {
		code.WriteString(strings.TrimLeft(comment.text, "#/*") + "\n")
	}
	return Parse(f.Path, []byte(code.String()))
}

func (f *File) isPython() bool { return path.Ext(f.Path) == ".py" }

// getToken returns the token at index, or an empty one if index is out of range.
func (f *File) getToken(index int) token {
	if index < 0 || index >= len(f.tokens) {
		return token{closeIndex: index}
	}
	return f.tokens[index]
}

// parseDeclaration returns the declaration that starts at the token at index, or nil.
func (f *File) parseDeclaration(index int) *Declaration {
	text := f.tokens[index].text
	kind, isKeyword := kindsByKeyword[text]
	switch {
	case f.isPython() && (text == "def" || text == "class"):
		return f.parseIndentedDeclaration(index, kind)
	case f.isPython():
		return nil
	case isKeyword:
		return f.parseBracedDeclaration(index, kind)
	case text == "const":
		return f.parseArrowFunction(index)
	case text == "(":
		return f.parseTitledCall(index)
	}
	return nil
}

func (f *File) parseIndentedDeclaration(index int, kind Kind) *Declaration {
	d := &Declaration{Kind: kind, Label: f.getToken(index + 1).text, start: index, bodyStart: f.findSibling(index, ":")}
	if f.getToken(index-1).text == "async" {
		d.start--
	}
	indentation := f.tokens[d.start].indentation
	if d.bodyStart < 0 || indentation < 0 {
		return nil
	}
	for d.end = d.bodyStart + 1; d.end < len(f.tokens) && (f.tokens[d.end].indentation < 0 || f.tokens[d.end].indentation > indentation); {
		d.end++
	}
	for previous := d.start - 1; previous >= 0; previous-- {
		if t := f.tokens[previous]; t.indentation >= 0 && t.text != "@" {
			break
		} else if t.indentation >= 0 {
			d.start, d.isImplicitlyUsed = previous, true
		}
	}
	d.isImplicitlyUsed = d.isImplicitlyUsed || strings.HasPrefix(d.Label, "__") || strings.HasPrefix(d.Label, "pytest_") || strings.HasPrefix(strings.ToLower(d.Label), "setup")
	return d
}

func (f *File) parseBracedDeclaration(index int, kind Kind) *Declaration {
	labelIndex := index + 1
	hasReceiver := f.tokens[index].text == "func" && f.tokens[index].indentation == 0 && f.getToken(labelIndex).text == "("
	if hasReceiver {
		labelIndex = f.tokens[labelIndex].closeIndex + 1
	}
	label, bodyStart := f.getToken(labelIndex), f.findSibling(labelIndex, "{")
	for bodyStart > 0 && slices.Contains([]string{"interface", "struct", ":"}, f.tokens[bodyStart-1].text) { // part of the result's type
		bodyStart = f.findSibling(bodyStart, "{")
	}
	if label.kind != tokenWord || bodyStart < 0 || kind == Function && !strings.Contains("([<", f.getToken(labelIndex+1).text) {
		return nil
	}
	d := &Declaration{Kind: kind, Label: label.text, start: f.includeModifiers(index), bodyStart: bodyStart, end: f.tokens[bodyStart].closeIndex + 1}
	d.isImplicitlyUsed = hasReceiver || slices.Contains([]string{"init", "main", "TestMain"}, d.Label) || slices.Contains([]string{"default", "]"}, f.getToken(d.start-1).text)
	return d
}

// parseArrowFunction parses `const name = (parameters) => body`.
func (f *File) parseArrowFunction(index int) *Declaration {
	parameters := index + 3
	if f.getToken(parameters).text == "async" {
		parameters++
	}
	arrow := f.getToken(parameters).closeIndex + 1
	if f.getToken(index+2).text != "=" || f.getToken(arrow).text != "=>" {
		return nil
	}
	d := &Declaration{Kind: Function, Label: f.tokens[index+1].text, start: f.includeModifiers(index), bodyStart: arrow, end: arrow + 1}
	for d.end < len(f.tokens) && !strings.Contains(")]}", f.tokens[d.end].text) {
		previous, t := f.tokens[d.end-1], f.tokens[d.end]
		endsExpression := previous.kind != tokenPunctuation || strings.Contains(")]}", previous.text)
		if previous.text == ";" || endsExpression && t.kind == tokenWord && t.line > previous.line {
			break
		}
		d.end = t.closeIndex + 1
	}
	return d
}

// parseTitledCall parses the arguments `("title", …)` if they include a function.
func (f *File) parseTitledCall(index int) *Declaration {
	if f.getToken(index+1).kind != tokenString || f.getToken(index+2).text != "," {
		return nil
	}
	bodyStart := f.findSibling(index+2, "=>", "function", "func")
	if bodyStart >= 0 && f.tokens[bodyStart].text != "=>" {
		bodyStart = f.findSibling(bodyStart, "{")
	}
	if bodyStart < 0 || bodyStart > f.tokens[index].closeIndex {
		return nil
	}
	d := &Declaration{Kind: Call, Label: f.tokens[index+1].value(), start: index, bodyStart: bodyStart, end: f.tokens[index].closeIndex + 1, isImplicitlyUsed: true}
	for f.getToken(d.start-1).kind == tokenWord && (d.start == index || f.tokens[d.start].text == ".") || f.getToken(d.start-1).text == "." {
		d.start--
	}
	if f.getToken(d.end).text == ";" {
		d.end++
	}
	return d
}

// includeModifiers returns the index of the first of the modifiers that precede the keyword at index.
func (f *File) includeModifiers(index int) int {
	for slices.Contains([]string{"export", "async", "pub"}, f.getToken(index-1).text) {
		index--
	}
	return index
}

// findSibling returns the index of the next token after index, in the same brackets and the same
// statement, whose text is one of texts. It returns -1 if there is none.
func (f *File) findSibling(index int, texts ...string) int {
	for i := f.getToken(index).closeIndex + 1; i < len(f.tokens); i = f.tokens[i].closeIndex + 1 {
		if t := f.tokens[i]; slices.Contains(texts, t.text) {
			return i
		} else if strings.Contains(";)]}", t.text) || t.indentation == 0 {
			break
		}
	}
	return -1
}

// Contains reports whether other is d or is nested in it.
func (d *Declaration) Contains(other *Declaration) bool {
	return d.File == other.File && d.start <= other.start && other.end <= d.end
}

// QualifiedLabel returns the labels of d's ancestors and its own.
func (d *Declaration) QualifiedLabel() string {
	if d.Parent == nil {
		return d.Label
	}
	return d.Parent.QualifiedLabel() + "\x00" + d.Label
}

// ListBodyWords returns the identifiers, keywords, numbers and strings of d's body, in order.
func (d *Declaration) ListBodyWords() (words []string) {
	for _, t := range d.File.tokens[d.bodyStart:d.end] {
		if t.kind != tokenPunctuation {
			words = append(words, t.value())
		}
	}
	return words
}

// CountUses returns the number of times that the code of f calls the function label, or passes it as an argument.
func (f *File) CountUses(label string) (count int) {
	for i, t := range f.tokens {
		_, isDeclared := kindsByKeyword[f.getToken(i-1).text]
		if t.text == label && !isDeclared && slices.Contains([]string{"(", "[", ")", ",", "}"}, f.getToken(i+1).text) {
			count++
		}
	}
	return count
}

// HasIdentifier reports whether the code of f, outside strings and comments, has identifier.
func (f *File) HasIdentifier(identifier string) bool {
	return slices.ContainsFunc(f.tokens, func(t token) bool { return t.text == identifier })
}

// FindEnclosing returns the innermost declaration that includes line, or nil.
func (f *File) FindEnclosing(line int) *Declaration {
	for _, d := range slices.Backward(f.Declarations) {
		if d.StartLine <= line && line <= d.EndLine {
			return d
		}
	}
	return nil
}

// ResolveTest returns the declarations for which a test framework reports testName, which consists of
// the labels of a declaration's ancestors, its own label, and parameters. Several results are equally likely.
func (f *File) ResolveTest(testName string) (best []*Declaration) {
	bestScore := 0
	for _, d := range f.Declarations {
		qualifier, isMatch := d.cutLabel(testName)
		if !isMatch {
			continue
		}
		score := 0
		if d.Kind == Call { // preferred to a helper function with the same label
			score++
		}
		for ancestor := d.Parent; ancestor != nil; ancestor = ancestor.Parent {
			if strings.Contains(qualifier, ancestor.Label) {
				score += 2 * len(ancestor.Label)
			} else {
				score -= 2
			}
		}
		if best == nil || score > bestScore {
			best, bestScore = nil, score
		}
		if score == bestScore {
			best = append(best, d)
		}
	}
	return best
}

// cutLabel returns the part of testName before d's label, and reports whether the label is its last component.
func (d *Declaration) cutLabel(testName string) (qualifier string, isMatch bool) {
	separators := []string{" > "}
	if d.Kind == Function {
		testName, separators = testName[:strings.IndexAny(testName+"[", "[(")], []string{"::", "#"}
	}
	qualifier, isMatch = strings.CutSuffix(testName, d.Label)
	return qualifier, isMatch && d.Kind != Container && (qualifier == "" || slices.ContainsFunc(separators, func(s string) bool { return strings.HasSuffix(qualifier, s) }))
}

// ResolveSubtest returns the call in d that declares the Go subtest subtestName, or d if it has none.
func (d *Declaration) ResolveSubtest(subtestName string) *Declaration {
	for _, child := range d.File.Declarations {
		if child.Parent == d && child.Kind == Call {
			if rest, isMatch := strings.CutPrefix(subtestName+"/", strings.ReplaceAll(child.Label, " ", "_")+"/"); isMatch {
				return child.ResolveSubtest(strings.TrimSuffix(rest, "/"))
			}
		}
	}
	return d
}

package outline

import (
	"path"
	"slices"
	"strconv"
	"strings"
)

// IsCalledOnlyByName reports whether d is a top-level function that runs only if other code names it.
func (d *Declaration) IsCalledOnlyByName() bool {
	return d.Kind == Function && d.Parent == nil && !d.isImplicitlyUsed
}

// walkTokens calls visit with each token from index start to end that is in no declaration for which isOmitted is true.
func (f *File) walkTokens(start, end int, isOmitted func(*Declaration) bool, visit func(token)) {
	for _, d := range f.Declarations {
		if start <= d.start && d.end <= end && isOmitted(d) {
			for _, t := range f.tokens[start:d.start] {
				visit(t)
			}
			start = d.end
		}
	}
	for _, t := range f.tokens[start:end] {
		visit(t)
	}
}

// FormatCode returns the code of f without comments, insignificant whitespace, and the declarations for which isOmitted is true.
func (f *File) FormatCode(isOmitted func(*Declaration) bool) string {
	return f.formatTokens(0, len(f.tokens), isOmitted)
}

// FormatCode returns the code of d without comments and insignificant whitespace.
func (d *Declaration) FormatCode() string {
	return d.File.formatTokens(d.start, d.end, func(*Declaration) bool { return false })
}

func (f *File) formatTokens(start, end int, isOmitted func(*Declaration) bool) string {
	var code strings.Builder
	f.walkTokens(start, end, isOmitted, func(t token) {
		if f.isPython() && t.indentation >= 0 {
			code.WriteString("\n" + strconv.Itoa(t.indentation) + " ")
		}
		code.WriteString(t.text + " ")
	})
	return code.String()
}

// FindReachableNames returns entryNames and the words, in code or in strings, of all that can run in files. That excludes
// the declarations for which isOmitted is true, and each function that IsCalledOnlyByName and that nothing reachable names.
func FindReachableNames(files []*File, entryNames []string, isOmitted func(*Declaration) bool) map[string]bool {
	functionsByLabel, pending := map[string][]*Declaration{}, slices.Clone(entryNames)
	addWords := func(t token) {
		pending = slices.AppendSeq(pending, strings.FieldsFuncSeq(t.text, func(r rune) bool { return !isWordRune(r) }))
	}
	for _, f := range files {
		f.walkTokens(0, len(f.tokens), func(d *Declaration) bool {
			if d.IsCalledOnlyByName() {
				functionsByLabel[d.Label] = append(functionsByLabel[d.Label], d)
			}
			return d.IsCalledOnlyByName() || isOmitted(d)
		}, addWords)
	}
	isReachable := map[string]bool{}
	for len(pending) > 0 {
		name := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; !isReachable[name] {
			isReachable[name] = true
			for _, d := range functionsByLabel[name] {
				d.File.walkTokens(d.start, d.end, isOmitted, addWords)
			}
		}
	}
	return isReachable
}

// InsertExits returns the source of f, edited so that each of functions ends the process when it is called.
// functions are in source order. It returns nil unless f is Python, JavaScript or TypeScript.
func (f *File) InsertExits(functions []*Declaration) []byte {
	exitCall := "process.exit(1)"
	if f.isPython() {
		exitCall = `__import__("os")._exit(1)`
	} else if !slices.Contains([]string{".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"}, path.Ext(f.Path)) {
		return nil
	}
	source := []byte(f.source)
	for _, d := range slices.Backward(functions) {
		opener, separator := d.bodyStart, "; "
		if f.tokens[opener].text == "=>" && f.getToken(opener+1).text == "{" {
			opener++
		}
		first := f.getToken(opener + 1)
		if f.tokens[opener].text == "=>" {
			separator = " || "
		} else if f.isPython() && first.indentation >= 0 {
			separator = "\n" + f.source[first.offset-first.indentation:first.offset]
		}
		source = slices.Insert(source, first.offset, []byte(exitCall+separator)...)
	}
	return source
}

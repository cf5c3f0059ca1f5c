package excerpt

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/proven/proven/host/internal/pathclass"
)

// These constants limit one step's search for related code.
const (
	maxSearchedFiles   = 8
	maxImportedFiles   = 200
	maxChangedNames    = 20
	maxCallersPerName  = 3
	maxDefinitionBytes = 1200
)

// directoryImportExtensions lists the file types whose imports name a directory and never a file.
var directoryImportExtensions = []string{".go"}

// FindRelatedCode returns, in at most maxBytes, the definitions that the changed lines use and the callers of
// the changed declarations. For a file in another step it includes only signatures, so that editing that file
// leaves this step's prompt unchanged.
func (v *View) FindRelatedCode(maxBytes int) (text string) {
	var definitions, callers []string
	for _, f := range v.files[:min(len(v.files), maxSearchedFiles)] {
		if used, changed := v.collectIdentifiers(f); len(changed) > 0 {
			candidates := v.listFilesByProximity(f.Path)
			definitions = append(definitions, v.findDefinitions(f, candidates, used)...)
			callers = append(callers, v.findCallers(f, candidates, changed)...)
		}
	}
	seen := map[string]bool{}
	for i := range max(len(definitions), len(callers)) {
		for _, list := range [][]string{definitions, callers} {
			if i < len(list) && !seen[list[i]] && len(text)+len(list[i]) <= maxBytes {
				seen[list[i]] = true
				text += list[i]
			}
		}
	}
	return text
}

// collectIdentifiers returns the identifiers in the added lines of f, and the names of the declarations that f
// modifies or removes.
func (v *View) collectIdentifiers(f *fileView) (used map[string]bool, changed []string) {
	used, src := map[string]bool{}, v.loadSource(f.Path)
	for _, s := range f.spans {
		for number, line := range s.iterateLines {
			name := ""
			switch line[0] {
			case '+':
				name = src.findEnclosingDeclaration(number).name
				for word := range splitIdentifiers(string(line)) {
					used[word] = true
				}
			case '-':
				name = cmp.Or(parseDeclaredName(string(line[1:])), src.findEnclosingDeclaration(number).name)
			}
			if name != "" && len(changed) < maxChangedNames && !slices.Contains(changed, name) {
				changed = append(changed, name)
			}
		}
	}
	return used, changed
}

// findDefinitions searches the directory of f and the files that f appears to import. It omits a name with
// several definitions, because the wrong one could mislead the model.
func (v *View) findDefinitions(f *fileView, candidates []string, used map[string]bool) (snippets []string) {
	mentioned := map[string]bool{}
	for word := range splitIdentifiers(string(v.ReadTextFile(f.Path))) {
		mentioned[word] = true
	}
	imported := slices.DeleteFunc(slices.Clone(candidates), func(other string) bool {
		dir := path.Dir(other)
		return pathclass.HasTestName(other) && other != f.Path || dir != path.Dir(f.Path) && !used[path.Base(dir)] && (slices.Contains(directoryImportExtensions, path.Ext(other)) || !mentioned[extractStem(other)])
	})
	var order []string
	definitionsByName := map[string][]string{}
	for _, other := range imported[:min(len(imported), maxImportedFiles)] {
		for _, d := range v.loadSource(other).declarations {
			if used[d.name] {
				order, definitionsByName[d.name] = append(order, d.name), append(definitionsByName[d.name], v.formatDefinition(other, d))
			}
		}
	}
	for _, name := range order {
		if len(definitionsByName[name]) == 1 && definitionsByName[name][0] != "" {
			snippets = append(snippets, definitionsByName[name][0])
		}
	}
	return snippets
}

func (v *View) formatDefinition(file string, d declaration) string {
	if v.isLineShown(file, d.signatureLine) {
		return ""
	} else if v.isInOtherStep(file) {
		d.firstLine, d.lastLine = d.signatureLine, d.signatureLine
	}
	return formatSnippet(file, "defines "+d.name, TruncateText(v.loadSource(file).joinLines(d.firstLine, d.lastLine), maxDefinitionBytes))
}

func formatSnippet(file, description, text string) string {
	return fmt.Sprintf("== %s %s\n%s\n", QuotePath(file), description, strings.TrimSuffix(text, "\n"))
}

// findCallers searches the directory of f, and the files that mention the name of f or of its directory.
func (v *View) findCallers(f *fileView, candidates, names []string) (snippets []string) {
	counts, dir := map[string]int{}, path.Dir(f.Path)
	for _, other := range candidates {
		if v.isInOtherStep(other) || pathclass.HasTestName(other) {
			continue
		}
		content := v.ReadTextFile(other)
		if path.Dir(other) != dir && !bytes.Contains(content, []byte(path.Base(dir))) && !bytes.Contains(content, []byte(extractStem(f.Path))) {
			continue
		}
		for _, name := range names {
			if counts[name] < maxCallersPerName && bytes.Contains(content, []byte(name)) {
				if call := v.findFirstUse(other, name); call != "" {
					snippets, counts[name] = append(snippets, call), counts[name]+1
				}
			}
		}
	}
	return snippets
}

// findFirstUse returns the first use of name in file, with the surrounding lines.
func (v *View) findFirstUse(file, name string) string {
	src := v.loadSource(file)
	for i, line := range src.lines {
		if !strings.Contains(line, name) || isComment(line) || v.isLineShown(file, i+1) || !slices.Contains(slices.Collect(splitIdentifiers(line)), name) {
			continue
		}
		// Outside any declaration, a line with no call or assignment is prose in a block comment.
		if d := src.findEnclosingDeclaration(i + 1); d.name != name && (d.name != "" || strings.ContainsAny(line, "(=")) {
			return formatSnippet(file, "uses "+name, TruncateText(src.joinLines(max(i-1, d.signatureLine), min(i+4, d.lastLine)), maxDefinitionBytes/2))
		}
	}
	return ""
}

// LookUpCode resolves query, which is a path, "path:line" or a symbol, in at most maxBytes. It reads only the
// head tree.
func (v *View) LookUpCode(query string, maxBytes int) (text string) {
	file, lineRange, _ := strings.Cut(strings.TrimPrefix(query, "./"), ":")
	if content := v.ReadTextFile(file); content != nil {
		first, _, _ := strings.Cut(lineRange, "-")
		line, _ := strconv.Atoi(first) // without a line number, the start of the file is shown
		return FormatLinesAround(file, content, line, maxBytes)
	}
	words := slices.Collect(splitIdentifiers(query))
	if len(words) == 0 || len(v.files) == 0 {
		return ""
	}
	name := words[len(words)-1]
	for _, other := range v.listFilesByProximity(v.files[0].Path) {
		if !bytes.Contains(v.ReadTextFile(other), []byte(name)) {
			continue
		}
		for _, d := range v.loadSource(other).declarations {
			if d.name == name {
				text += TruncateText(formatSnippet(other, fmt.Sprintf("defines %s, from line %d", name, d.firstLine), v.loadSource(other).joinLines(d.firstLine, d.lastLine)), maxBytes-len(text))
			}
		}
	}
	return text
}

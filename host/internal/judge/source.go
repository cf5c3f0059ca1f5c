package judge

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/proven/proven/host/internal/git"
)

// sourceFile is the head version of a file, or the base version if the file was deleted.
type sourceFile struct {
	lines []string
	// positions holds the structural position of each line.
	positions []linePosition
	// fileDigest covers the whole file, for a finding without a line; scopeDigest covers its directory.
	fileDigest, scopeDigest string
}

// sliceLines returns the 1-based lines firstLine to lastLine, or nil if firstLine is out of range.
func (s sourceFile) sliceLines(firstLine, lastLine int) []string {
	if firstLine < 1 || firstLine > len(s.lines) {
		return nil
	}
	return s.lines[firstLine-1 : min(lastLine, len(s.lines))]
}

// linePosition locates a line without its number. blockStartIndex is the index of the line that opens the innermost
// enclosing block, or -1, and occurrenceIndex counts the earlier lines with the same text in that block.
type linePosition struct{ blockStartIndex, occurrenceIndex int }

// hashLines hashes lines, which start at firstIndex, together with the lines that open their enclosing blocks.
// Identical code in two functions thus differs, and a suppression expires when an enclosing condition changes.
func (s sourceFile) hashLines(firstIndex int, lines []string) string {
	parts := []string{collapseWhitespace(strings.Join(lines, "\n"))}
	for i := firstIndex; i >= 0; i = s.positions[i].blockStartIndex {
		parts = append(parts, collapseWhitespace(s.lines[i]), strconv.Itoa(s.positions[i].occurrenceIndex))
	}
	if parts[0] == "" { // blank lines do not identify a finding
		return s.fileDigest
	}
	return hashStrings(parts...)
}

func collapseWhitespace(text string) string { return strings.Join(strings.Fields(text), " ") }

// computeLinePositions returns the position of each of lines. It detects blocks by indentation, which works for any
// language.
func computeLinePositions(lines []string) []linePosition {
	type opener struct{ line, indent int }
	type lineKey struct {
		block int
		words string
	}
	positions, stack, counts := make([]linePosition, len(lines)), []opener{{-1, -1}}, map[lineKey]int{}
	for i, line := range lines {
		code := strings.TrimLeft(line, " \t")
		indent, opensBlock := len(line)-len(code), code != "" && !isComment(code)
		for opensBlock && stack[len(stack)-1].indent >= indent {
			stack = stack[:len(stack)-1]
		}
		inner := len(stack) - 1
		for stack[inner].indent >= indent {
			inner--
		}
		key := lineKey{stack[inner].line, collapseWhitespace(code)}
		positions[i] = linePosition{key.block, counts[key]}
		counts[key]++
		if opensBlock {
			stack = append(stack, opener{i, indent})
		}
	}
	return positions
}

func isComment(code string) bool {
	return slices.ContainsFunc([]string{"//", "#", "/*", "* ", "*/", "--"}, func(prefix string) bool { return strings.HasPrefix(code, prefix) })
}

func (j *Judge) loadSource(file string) (sourceFile, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if src, ok := j.sourceCache[file]; ok {
		return src, nil
	}
	src, err := j.readSource(file)
	if err == nil {
		src.scopeDigest, err = j.hashDirectory(path.Dir(file))
	}
	if err == nil {
		j.sourceCache[file] = src
	}
	return src, err
}

func (j *Judge) readSource(file string) (sourceFile, error) {
	content, err := j.change.ReadFile(file)
	if content == nil && err == nil {
		content, err = j.change.ReadBaseFile(file)
	}
	if err != nil {
		return sourceFile{}, err
	}
	if content == nil { // file is a directory or empty
		entry, err := j.change.Repo.LookupEntry(j.change.HeadTree, file)
		return sourceFile{fileDigest: hashStrings(cmp.Or(entry.ID, j.change.HeadTree))}, err
	}
	text := strings.ReplaceAll(string(content), "\r\n", "\n")
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	return sourceFile{lines: lines, positions: computeLinePositions(lines), fileDigest: hashStrings(collapseWhitespace(text))}, nil
}

// hashDirectory returns a digest of the files directly in dir.
func (j *Judge) hashDirectory(dir string) (string, error) {
	if cached, ok := j.scopeCache[dir]; ok {
		return cached, nil
	}
	entries, err := j.change.Repo.ListEntries(j.change.HeadTree, dir)
	if err != nil {
		return "", err
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if entries[name].Mode != git.ModeDirectory {
			parts = append(parts, name, entries[name].ID)
		}
	}
	j.scopeCache[dir] = hashStrings(parts...)
	return j.scopeCache[dir], nil
}

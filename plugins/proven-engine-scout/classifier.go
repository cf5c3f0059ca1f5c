package main

import (
	_ "embed"
	"path"
	"strconv"
	"strings"
	"unicode"
)

//go:embed kinds.txt
var fileKindTable string

const kindProse, kindSource, kindManifest = "prose", "source", "manifest"

// fileKind is a category of file, inferred from its path, with its weight in the decision.
type fileKind struct {
	name   string
	weight float64
}

// pathClassifier indexes kinds.txt, so that classifying a path takes a few map lookups.
type pathClassifier struct {
	rows []fileKind
	// rowByPattern maps a pattern to the index of the first row that lists it.
	rowByPattern map[string]int
	// globs lists the patterns that need path.Match instead of a map lookup.
	globs []string
}

func newPathClassifier(proseSuffixes []string) *pathClassifier {
	c := &pathClassifier{rowByPattern: map[string]int{}}
	for line := range strings.Lines(fileKindTable) {
		fields := strings.Fields(line)
		if len(fields) == 0 || line[0] == '#' {
			continue
		}
		if line[0] != ' ' {
			weight, _ := strconv.ParseFloat(fields[1], 64)
			c.rows, fields = append(c.rows, fileKind{fields[0], weight}), fields[2:]
		}
		for _, pattern := range fields {
			if pattern != "PROSE" {
				c.addPattern(pattern)
				continue
			}
			for _, suffix := range proseSuffixes {
				c.addPattern("*" + strings.ToLower(suffix))
			}
		}
	}
	return c
}

func (c *pathClassifier) addPattern(pattern string) {
	if _, exists := c.rowByPattern[pattern]; exists {
		return
	}
	c.rowByPattern[pattern] = len(c.rows) - 1
	if strings.Contains(strings.TrimPrefix(pattern, "*."), "*") {
		c.globs = append(c.globs, pattern)
	}
}

// classifyPath returns the kind of the first row that matches filePath. The last row is the default.
func (c *pathClassifier) classifyPath(filePath string) fileKind {
	filePath = strings.ToLower(filePath)
	dir, baseName := path.Split(filePath)
	firstRow := len(c.rows) - 1
	matchPattern := func(pattern string) {
		if row, ok := c.rowByPattern[pattern]; ok {
			firstRow = min(firstRow, row)
		}
	}
	matchPattern(baseName)
	for i := range len(baseName) {
		if baseName[i] == '.' {
			matchPattern("*" + baseName[i:])
		}
	}
	parent := ""
	for segment := range strings.SplitAfterSeq(dir, "/") {
		matchPattern(segment)
		matchPattern(parent + segment)
		parent = segment
	}
	for _, glob := range c.globs {
		if ok, _ := path.Match(glob, baseName); ok {
			matchPattern(glob)
		}
	}
	// Word patterns apply only to source files, so auth.md is still prose.
	if c.rows[firstRow].name == kindSource {
		for word := range strings.FieldsFuncSeq(filePath, func(r rune) bool { return !unicode.IsLetter(r) }) {
			matchPattern("~" + word)
		}
	}
	return c.rows[firstRow]
}

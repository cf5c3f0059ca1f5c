// Package inputs generates programs for a subject: it extracts seeds from the project's tests, builds programs from
// types and literals, mutates them, and lists shrink candidates. Generation is deterministic.
package inputs

import (
	_ "embed"
	"go/ast"
	"go/constant"
	"go/token"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/lang/golang/differential/subject"
)

//go:embed boundary_values.txt
var boundaryValues string

const (
	maxStringLength = 2048
	maxFixtures     = 200
)

// literalSet is a set of strings and numbers, in insertion order.
type literalSet struct {
	strings, numbers []string
	seenKeys         map[string]bool
}

func (l *literalSet) addString(s string) {
	if len(s) <= maxStringLength && l.markKeySeen("s"+s) {
		l.strings = append(l.strings, s)
	}
}

func (l *literalSet) markKeySeen(key string) bool {
	if l.seenKeys == nil {
		l.seenKeys = map[string]bool{}
	}
	defer func() { l.seenKeys[key] = true }()
	return !l.seenKeys[key]
}

// addTokens adds those of tokens that are string, character or number literals.
func (l *literalSet) addTokens(tokens ...string) {
	for _, text := range tokens {
		if s, err := strconv.Unquote(text); err == nil {
			l.addString(s)
		} else if text[0] >= '0' && text[0] <= '9' {
			if n := constant.MakeFromLiteral(text, token.FLOAT, 0); n.Kind() != constant.Unknown && l.markKeySeen(text) {
				l.numbers = append(l.numbers, formatNumber(n))
			}
		}
	}
}

func formatNumber(n constant.Value) string {
	if integer := constant.ToInt(n); integer.Kind() == constant.Int && constant.BitLen(integer) <= 64 {
		return integer.ExactString()
	}
	f, _ := constant.Float64Val(constant.ToFloat(n))
	return strconv.FormatFloat(f, 'g', -1, 64)
}

// literalPool holds the literals from which arguments are generated.
type literalPool struct {
	// The sets hold the literals of boundary_values.txt, the changed code, all code, and tests and their fixtures.
	boundaryLiterals, changedCodeLiterals, allCodeLiterals, testLiterals literalSet
	structTags                                                           []string
}

func newLiteralPool(c *git.Change, s *subject.Subject) *literalPool {
	p := &literalPool{}
	p.boundaryLiterals.addTokens(subject.TokenizeSource([]byte(boundaryValues))...)
	for _, t := range s.Targets {
		p.collectLiterals(t.Head.Func, &p.changedCodeLiterals)
	}
	for _, pkg := range s.Packages {
		for _, d := range pkg.ListChangedDecls() {
			p.changedCodeLiterals.addTokens(d.Tokens...)
		}
		for _, file := range pkg.Files {
			p.collectLiterals(file, &p.allCodeLiterals)
		}
		for _, file := range pkg.TestFiles {
			p.collectLiterals(file, &p.testLiterals)
		}
		p.addBaseTestLiterals(c, pkg.Dir)
		p.addFixtures(c, path.Join(pkg.Dir, "testdata"), new(int))
	}
	return p
}

func (p *literalPool) collectLiterals(root ast.Node, into *literalSet) {
	ast.Inspect(root, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.ImportSpec:
			return false
		case *ast.Field:
			if n.Tag != nil && into.markKeySeen("tag"+n.Tag.Value) {
				tag, _ := strconv.Unquote(n.Tag.Value)
				p.structTags = append(p.structTags, tag)
			}
			return n.Tag == nil
		case *ast.BasicLit:
			into.addTokens(n.Value)
		}
		return true
	})
}

// addBaseTestLiterals adds the literals in the base version of each edited test file in dir.
func (p *literalPool) addBaseTestLiterals(c *git.Change, dir string) {
	for _, f := range c.Files {
		if strings.HasSuffix(f.BasePath(), "_test.go") && path.Dir(f.BasePath()) == dir {
			src, _ := c.ReadBaseFile(f.BasePath()) // A read error only weakens the search.
			p.testLiterals.addTokens(subject.TokenizeSource(src)...)
		}
	}
}

// addFixtures adds each small file under dir as one string, and the first paragraphs of larger files.
func (p *literalPool) addFixtures(c *git.Change, dir string, fileCount *int) {
	entries, _ := c.Repo.ListEntries(c.HeadTree, dir)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if entries[name].Mode == git.ModeDirectory {
			p.addFixtures(c, path.Join(dir, name), fileCount)
			continue
		}
		*fileCount++
		if entries[name].Mode.IsRegular() && *fileCount <= maxFixtures {
			content, _ := c.Repo.ReadBlob(entries[name].ID)
			if body, isFuzzCase := strings.CutPrefix(string(content), "go test fuzz v1\n"); isFuzzCase {
				p.testLiterals.addTokens(subject.TokenizeSource([]byte(body))...)
			} else if len(content) <= maxStringLength {
				p.testLiterals.addString(body)
			} else {
				parts := strings.SplitN(body, "\n\n", 21)
				for _, part := range parts[:len(parts)-1] {
					p.testLiterals.addString(part + "\n")
				}
			}
		}
	}
}

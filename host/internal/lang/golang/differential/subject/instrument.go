package subject

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/lang/golang/differential/harness"
)

// Block is a basic block inside a target.
type Block struct {
	Target *Target
	Path   string
	// StartLine and EndLine bound the block. ChangedLine is the first line between them that the change added or removed, or
	// 0.
	StartLine, EndLine, ChangedLine int
}

// instrumenter inserts a call of harness.CountBlock at the start of each block of one revision. It adds no lines, so
// stack traces match the original source.
type instrumenter struct {
	// watchedBlocks holds the blocks of the targets, indexed by ID.
	watchedBlocks       []Block
	unwatchedBlockCount int
	// sideEffectPrefixes lists the name prefixes of functions with an effect outside the process.
	sideEffectPrefixes []string

	// The remaining fields describe the current file.
	fset         *token.FileSet
	imports      map[string]string
	changedLines map[int]bool
	target       *Target
	insertions   []insertion
}

type insertion struct {
	pos  token.Pos
	text string
}

func (c *instrumenter) instrumentFile(file string, src []byte, changed map[int]bool, targets map[string]*Target) []byte {
	c.fset, c.changedLines, c.insertions, c.imports = token.NewFileSet(), changed, nil, map[string]string{}
	parsed, err := parser.ParseFile(c.fset, file, src, parser.SkipObjectResolution)
	if err != nil {
		return src
	}
	for _, spec := range parsed.Imports {
		imported := strings.Trim(spec.Path.Value, "\"`")
		c.imports[cmp.Or(spec.Name, ast.NewIdent(path.Base(imported))).Name] = imported
	}
	for _, decl := range parsed.Decls {
		c.target = nil
		if f, ok := decl.(*ast.FuncDecl); ok {
			c.target = targets[formatFuncKey(f)]
		}
		ast.PreorderStack(decl, nil, c.visitNode)
	}
	slices.SortStableFunc(c.insertions, func(a, b insertion) int { return int(a.pos - b.pos) })
	var out []byte
	copiedBytes := 0
	for _, in := range c.insertions {
		out, copiedBytes = append(append(out, src[copiedBytes:in.pos-1]...), in.text...), int(in.pos-1)
	}
	return append(out, src[copiedBytes:]...)
}

func (c *instrumenter) visitNode(n ast.Node, ancestors []ast.Node) bool {
	switch n := n.(type) {
	case *ast.GenDecl:
		return n.Tok == token.VAR // A constant declaration cannot contain a call.
	case *ast.BlockStmt:
		switch ancestors[len(ancestors)-1].(type) {
		case *ast.SwitchStmt, *ast.TypeSwitchStmt, *ast.SelectStmt: // A list of clauses cannot contain a counter itself.
		default:
			c.instrumentStatements(n.Lbrace+1, n.List)
		}
	case *ast.CaseClause:
		c.instrumentStatements(n.Colon+1, n.Body)
	case *ast.CommClause:
		c.instrumentStatements(n.Colon+1, n.Body)
	case *ast.BinaryExpr:
		// A comparison is an untyped bool, so it can be combined with an operand of any bool type.
		if n.Op == token.LAND || n.Op == token.LOR {
			c.insertText(n.Y.Pos(), "provenCountBlock(%d) %s 0 %s ", c.allocateBlockID(n.Y.Pos(), n.Y.End()), map[bool]string{true: "==", false: "!="}[n.Op == token.LAND], n.Op)
		}
	}
	return true
}

// instrumentStatements inserts a counter at the start of list and before each statement that follows a branch.
func (c *instrumenter) instrumentStatements(start token.Pos, list []ast.Stmt) {
	if len(list) == 0 {
		c.insertText(start, "provenCountBlock(%d);", c.allocateBlockID(start, start))
	}
	for first, i := 0, 0; i < len(list); i++ {
		end := findHeaderEnd(list[i])
		if end < list[i].End() || i == len(list)-1 {
			if first > 0 {
				start = list[first].Pos()
			}
			c.insertText(start, "provenCountBlock(%d);", c.allocateBlockID(list[first].Pos(), end))
			first = i + 1
		}
	}
	for _, stmt := range list {
		if c.hasSideEffect(stmt) {
			c.insertText(stmt.Pos(), "provenBlockSideEffect();")
		}
	}
}

// findHeaderEnd returns the end of the part of stmt that runs unconditionally.
func findHeaderEnd(stmt ast.Stmt) token.Pos {
	end := stmt.End()
	ast.Inspect(stmt, func(n ast.Node) bool {
		if block, ok := n.(*ast.BlockStmt); ok {
			end = min(end, block.Pos())
		}
		return n != nil && n.Pos() < end
	})
	return end
}

func (c *instrumenter) hasSideEffect(stmt ast.Stmt) (found bool) {
	ast.Inspect(stmt, func(n ast.Node) bool {
		if call, ok := n.(*ast.SelectorExpr); ok {
			if pkg, ok := call.X.(*ast.Ident); ok && c.imports[pkg.Name] != "" {
				name := c.imports[pkg.Name] + "." + call.Sel.Name
				found = found || slices.ContainsFunc(c.sideEffectPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
			}
		}
		_, nested := n.(*ast.BlockStmt)
		return !nested
	})
	return found
}

func (c *instrumenter) insertText(pos token.Pos, format string, args ...any) {
	c.insertions = append(c.insertions, insertion{pos, fmt.Sprintf(format, args...)})
}

func (c *instrumenter) allocateBlockID(from, to token.Pos) int {
	if c.target == nil || len(c.watchedBlocks) == harness.MaxWatchedBlocks {
		c.unwatchedBlockCount++
		return harness.MaxWatchedBlocks + c.unwatchedBlockCount%(harness.MaxBlocks-harness.MaxWatchedBlocks)
	}
	start := c.fset.PositionFor(from, false)
	b := Block{Target: c.target, Path: start.Filename, StartLine: start.Line, EndLine: c.fset.PositionFor(to, false).Line}
	for line := b.EndLine; line >= b.StartLine; line-- {
		if c.changedLines[line] {
			b.ChangedLine = line
		}
	}
	c.watchedBlocks = append(c.watchedBlocks, b)
	return len(c.watchedBlocks) - 1
}

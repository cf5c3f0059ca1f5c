package tooling

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// analyzeShell parses text up to the first syntax error and analyzes its commands without running them.
func (f *scriptFinder) analyzeShell(text string, s *shellScope) {
	f.remainingBytes -= len(text) + 1
	if f.remainingBytes < 0 || f.nestingDepth == maxNestingDepth {
		return
	}
	f.nestingDepth++
	defer func() { f.nestingDepth-- }()
	for stmt, err := range syntax.NewParser().StmtsSeq(strings.NewReader(text)) {
		if err != nil {
			return
		}
		f.walkNode(stmt, s)
	}
}

func (f *scriptFinder) walkNode(rootNode syntax.Node, s *shellScope) {
	syntax.Walk(rootNode, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.Subshell, *syntax.CmdSubst, *syntax.ProcSubst:
			if node != rootNode {
				f.walkNode(n, s.newSubshell())
				return false
			}
		case *syntax.Assign:
			if n.Name != nil && n.Value != nil {
				s.vars[n.Name.Value] = s.expandWord(n.Value.Parts)
			}
		case *syntax.BinaryCmd:
			if n.Op == syntax.Pipe {
				pipeScope := s.newSubshell()
				if args := s.expandArgs(n.X); len(args) == 2 && args[0] == "cat" {
					pipeScope.stdinPath = args[1]
				}
				f.walkNode(n.X, s.newSubshell())
				f.walkNode(n.Y, pipeScope)
				return false
			}
		case *syntax.Stmt:
			if call, ok := n.Cmd.(*syntax.CallExpr); ok {
				f.analyzeCall(n, call, s)
				return false
			}
		}
		return true
	})
}

func (f *scriptFinder) analyzeCall(stmt *syntax.Stmt, call *syntax.CallExpr, s *shellScope) {
	f.walkNode(call, s) // assignments and command substitutions
	for _, r := range stmt.Redirs {
		f.walkNode(r, s)
		if r.Op == syntax.RdrIn {
			s.stdinPath = s.expandWord(r.Word.Parts)
		}
	}
	f.analyzeCommand(s.expandArgs(stmt), s)
	s.stdinPath = ""
}

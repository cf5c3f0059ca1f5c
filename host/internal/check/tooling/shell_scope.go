package tooling

import (
	"maps"
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// virtualRoot is a placeholder for the repository's absolute path during script analysis.
const virtualRoot = "/.repository"

// maxWordBytes limits an expanded word, which repeated variable doubling could grow exponentially.
const maxWordBytes = 4096

// shellScope is the statically known state of a shell at one point of a script.
type shellScope struct {
	dir  string
	vars map[string]string
	// isDirect is set while analyzing the commands in `run` itself.
	isDirect bool
	// stdinPath is the file redirected to the command's standard input, if known.
	stdinPath string
}

func (s *shellScope) newSubshell() *shellScope {
	inner := *s
	inner.vars = maps.Clone(s.vars)
	return &inner
}

func (s *shellScope) resolvePath(file string) string {
	if path.IsAbs(file) {
		return path.Clean(file)
	}
	return path.Join(s.dir, file)
}

// newIndirectScope returns the scope for commands that are started by a script.
func (s *shellScope) newIndirectScope() *shellScope {
	inner := s.newSubshell()
	inner.isDirect, inner.stdinPath = false, ""
	return inner
}

// toRepoPath returns the repository-relative path of file, or "" if it is outside the repository.
func (s *shellScope) toRepoPath(file string) string {
	if relativePath, ok := strings.CutPrefix(s.resolvePath(file), virtualRoot+"/"); ok {
		return relativePath
	}
	return ""
}

func (s *shellScope) expandArgs(stmt *syntax.Stmt) (args []string) {
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok {
		for _, word := range call.Args {
			args = append(args, s.expandWord(word.Parts))
		}
	}
	return args
}

// expandWord expands parts statically, which covers the common idioms by which a script locates sibling files.
func (s *shellScope) expandWord(parts []syntax.WordPart) (text string) {
	for _, part := range parts {
		switch p := part.(type) {
		case *syntax.Lit:
			text += strings.ReplaceAll(p.Value, `\ `, " ")
		case *syntax.SglQuoted:
			text += p.Value
		case *syntax.DblQuoted:
			text += s.expandWord(p.Parts)
		case *syntax.ParamExp:
			text += s.expandParameter(p)
		case *syntax.CmdSubst:
			text += s.newSubshell().evaluatePathOutput(p.Stmts...)
		}
		if len(text) > maxWordBytes {
			return ""
		}
	}
	return text
}

func (s *shellScope) expandParameter(p *syntax.ParamExp) string {
	value := s.vars[p.Param.Value]
	if p.Param.Value == "PWD" {
		value = s.dir
	}
	switch {
	case p.Exp == nil || p.Exp.Word == nil:
	case p.Exp.Op == syntax.RemSmallSuffix && p.Exp.Word.Lit() == "/*":
		return path.Dir(value)
	case value == "":
		return s.expandWord(p.Exp.Word.Parts)
	}
	return value
}

// evaluatePathOutput returns the path that stmts print, for commands such as `cd "$(dirname "$0")" && pwd`.
func (s *shellScope) evaluatePathOutput(stmts ...*syntax.Stmt) (text string) {
	for _, stmt := range stmts {
		if binary, ok := stmt.Cmd.(*syntax.BinaryCmd); ok {
			text = s.evaluatePathOutput(binary.X, binary.Y)
		} else if args := s.expandArgs(stmt); len(args) > 0 {
			switch last := args[len(args)-1]; {
			case args[0] == "cd":
				s.dir = s.resolvePath(last)
			case args[0] == "pwd":
				text = s.dir
			case args[0] == "dirname":
				text = path.Dir(last)
			case args[0] == "realpath" || args[0] == "readlink":
				text = s.resolvePath(last)
			case last == "--show-toplevel":
				text = virtualRoot
			}
		}
	}
	return text
}

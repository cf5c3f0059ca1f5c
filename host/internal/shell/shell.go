// Package shell formats the commands that reports show, so that they can be pasted into a POSIX shell.
package shell

import (
	"path/filepath"
	"strings"
)

// FormatCommand returns a command line that runs args in dir from the repository's
// root, without changing the shell's working directory.
func FormatCommand(dir string, args ...string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = Quote(arg)
	}
	return WrapInDirectory(dir, strings.Join(words, " "))
}

// WrapInDirectory wraps a command line so that it runs in dir.
func WrapInDirectory(dir, line string) string {
	if dir == "." {
		return line
	}
	return "(cd " + Quote("./"+dir) + " && " + line + ")"
}

// Quote escapes word as one argument for a POSIX shell.
func Quote(word string) string {
	const safeCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:=,+@"
	if word != "" && strings.Trim(word, safeCharacters) == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// FormatPathArg returns path relative to dir, in a form that cannot be mistaken for a flag.
func FormatPathArg(dir, path string) string {
	rel, _ := filepath.Rel(dir, path)
	if rel == "." {
		return rel
	}
	return "./" + rel
}

package check

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var (
	errorLinePattern       = CompileRegexpLazily(`(?m)^(?:E +|\[ERROR\] +)?\w*(?:Error|error|Exception)\b.*:.*$` + "\n" + `(?m)^.*\.\w+:\[?\d+.*$`)
	leadingLocationPattern = CompileRegexpLazily(`^(\[ERROR\] +|E +)?(\S+\.\w+:[\[\]\d:,]+ +)?`)
	numberPattern          = CompileRegexpLazily(`0x[0-9a-f]+|[0-9][0-9.]*`)
)

// CompileRegexpLazily returns a function that compiles, on first use, a regular
// expression which matches any line of patterns.
func CompileRegexpLazily(patterns string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(strings.ReplaceAll(strings.TrimSpace(patterns), "\n", "|"))
	})
}

// ExtractErrorLine returns the line of a tool's output that is most likely the error message.
func ExtractErrorLine(output string) string {
	line := errorLinePattern().FindString(output)
	if _, cause, found := strings.Cut(output, "\nE   "); found && strings.Contains(line, ": in ") {
		line, _, _ = strings.Cut(cause, "\n") // the first location was only a stack frame
	}
	for candidate := range strings.Lines(output) {
		if line == "" && !strings.HasPrefix(candidate, "#") {
			line = strings.TrimSpace(candidate)
		}
	}
	return TruncateText(strings.TrimSpace(line), 200)
}

// ExtractErrorMessage is ExtractErrorLine without a leading source location.
func ExtractErrorMessage(output string) string {
	return leadingLocationPattern().ReplaceAllString(ExtractErrorLine(output), "")
}

// RemoveNumbers deletes durations, addresses and line numbers from text, so that two runs compare equal.
func RemoveNumbers(text string) string { return numberPattern().ReplaceAllString(text, "") }

// TruncateText truncates text to maxBytes and appends an ellipsis if it was longer.
func TruncateText(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes], "") + "…"
}

// ExcerptOutput truncates a tool's output to its first and last lines, with paths relative to the repository's root.
func (in Inputs) ExcerptOutput(output string) string {
	const firstLineCount, lastLineCount = 30, 20
	lines := strings.Split(strings.Trim(in.Head.RelativizePaths(output), "\n"), "\n")
	if omitted := len(lines) - firstLineCount - lastLineCount; omitted > 1 {
		lines = slices.Replace(lines, firstLineCount, firstLineCount+omitted, fmt.Sprintf("… %d more lines …", omitted))
	}
	for i := range lines {
		lines[i] = TruncateText(lines[i], 500)
	}
	return strings.Join(lines, "\n")
}

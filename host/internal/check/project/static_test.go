package project

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git/gittest"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/lang/langtest"
)

// fakeLinter warns about each line that starts with "bad".
type fakeLinter struct {
	langtest.Runner
	baseErr error
}

func (l fakeLinter) RunLinter(_ context.Context, snapshot *execution.Snapshot, _ lang.Selection) (warnings []lang.LintWarning, _ error) {
	if snapshot.IsBase() && l.baseErr != nil {
		return nil, l.baseErr
	}
	for _, file := range snapshot.ListFiles(l.Info().IsSourceFile) {
		for i, line := range strings.Split(string(snapshot.ReadFile(file)), "\n") {
			if strings.HasPrefix(line, "bad") {
				warnings = append(warnings, lang.LintWarning{Path: file, StartLine: i + 1, Unit: "a", Rule: "bad", Message: "this is " + line, Severity: "error"})
			}
		}
	}
	return warnings, nil
}

func (fakeLinter) FormatLintCommand(*execution.Snapshot, lang.Selection) string { return "fakelint" }

func TestOnlyNewWarningsAreFindings(t *testing.T) {
	const original = "one\ntwo\nthree\nbad x\n"
	for _, c := range []struct {
		name     string
		head     gittest.Files
		baseErr  error
		expected string
	}{
		{"line shifted", gittest.Files{"a/a.src": "zero\n" + original}, nil, ""},
		{"file renamed", gittest.Files{"a/a.src": "", "a/b.src": "zero\n" + original}, nil, ""},
		{"identifier renamed", gittest.Files{"a/a.src": "one\ntwo\nthree\nbad y\n"}, nil, ""},
		{"line moved to another file", gittest.Files{"a/a.src": "one\ntwo\nthree\n", "a/b.src": "bad x\n"}, nil, ""},
		{"line copied", gittest.Files{"a/a.src": "bad x\n" + original}, nil, "error a.src:1 this is bad x"},
		{"linter fails on base", gittest.Files{"a/a.src": "bad y\n" + original}, errors.New("exit 2"), "error a.src:1 this is bad y; notice lint/no-base-result"},
		{"linter killed on base", gittest.Files{"a/a.src": "bad y\n" + original}, execution.ErrKilled, "incomplete tests/not-run"},
	} {
		t.Run(c.name, func(t *testing.T) {
			expectSummary(t, gittest.NewChange(t, gittest.Files{"a/a.src": original}, c.head), fakeLinter{newScriptedRunner("P", "P"), c.baseErr}, c.expected)
		})
	}
}

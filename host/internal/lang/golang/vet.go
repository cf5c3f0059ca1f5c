package golang

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
)

// RunLinter implements lang.Linter.
func (Runner) RunLinter(ctx context.Context, snapshot *execution.Snapshot, selection lang.Selection) (warnings []lang.LintWarning, err error) {
	commandResult, err := RunGo(ctx, snapshot, execution.Command{Mode: execution.ModeCompile, Dir: selection.Dir, Args: append([]string{"vet", "-json"}, buildPackageArgs(selection)...)})
	if err != nil {
		return nil, err
	}
	// Before Go 1.26 the objects go to standard error, between comments.
	resolveUnit := newUnitResolver(snapshot, selection.Dir)
	for _, object := range regexp.MustCompile(`(?ms)^\{\n.*?^\}`).FindAllString(commandResult.CombinedOutput(), -1) {
		var diagnosticsByPackage map[string]map[string][]struct{ Posn, Message string }
		if err := json.Unmarshal([]byte(object), &diagnosticsByPackage); err != nil {
			return warnings, fmt.Errorf("go vet failed: %.600s", object)
		}
		for importPath, analyzers := range diagnosticsByPackage {
			for analyzer, diagnostics := range analyzers {
				for _, d := range diagnostics {
					span := parsePosition(snapshot.RelativizePaths(d.Posn))
					warnings = append(warnings, lang.LintWarning{
						Span: span, Unit: findWarningUnit(span, resolveUnit(importPath), selection), Rule: "vet/" + analyzer, Message: snapshot.RelativizePaths(d.Message), Severity: "error",
					})
				}
			}
		}
	}
	slices.SortFunc(warnings, func(a, b lang.LintWarning) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), a.StartLine-b.StartLine, strings.Compare(a.Message, b.Message))
	})
	if commandResult.ExitCode != 0 {
		err = fmt.Errorf("go vet failed: %.600s", strings.TrimSpace(commandResult.Output))
	}
	return warnings, err
}

// findWarningUnit returns importedUnit if it is selected, and otherwise the directory of span, because
// a package's tests have their own import paths.
func findWarningUnit(span lang.Span, importedUnit string, selection lang.Selection) string {
	if slices.Contains(selection.Units, importedUnit) {
		return importedUnit
	}
	return path.Dir(span.Path)
}

// parsePosition parses text of the form "file:line:column".
func parsePosition(text string) lang.Span {
	parts := strings.Split(text, ":")
	lineIndex := max(len(parts)-2, 1)
	start, _ := strconv.Atoi(parts[min(lineIndex, len(parts)-1)])
	return lang.Span{Path: strings.Join(parts[:lineIndex], ":"), StartLine: start, EndLine: start}
}

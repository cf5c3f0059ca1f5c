// Package coverage reports the changed lines that no test executes.
package coverage

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/pathclass"
	"github.com/proven/proven/host/internal/result"
)

// ListMeasuredPaths returns the changed source files, in the selection's own
// directories, for which the test run should collect coverage.
func ListMeasuredPaths(c check.Comparison) (paths []string) {
	for _, file := range c.Change.Files {
		isSource := c.Runner.Info().IsSourceFile(file.Path) && !c.Runner.IsTestFile(file.Path)
		if c.IsFullReview() && isSource && slices.Contains(c.Selection.ChangedPaths, path.Dir(file.Path)) &&
			len(file.Hunks) > 0 && file.New.Mode != 0 && !pathclass.HasGeneratedHeader(c.Head.ReadFile(file.Path)) {
			paths = append(paths, file.Path)
		}
	}
	return paths
}

// FindUntestedLines returns an observation for each file with changed lines that no test in report executed.
func FindUntestedLines(c check.Comparison, report *lang.TestReport) (out result.StageResult) {
	if !report.IsComplete() || len(report.FailedTests()) > 0 {
		return out // a test that stopped early might have executed them
	}
	blocksByPath := map[string][]lang.CoverageBlock{}
	for _, block := range report.CoverageBlocks {
		blocksByPath[block.Path] = append(blocksByPath[block.Path], block)
	}
	for _, file := range c.Change.Files {
		if len(blocksByPath[file.Path]) == 0 {
			continue
		}
		isUnexecuted := findUnexecutedLines(strings.Split(string(c.Head.ReadFile(file.Path)), "\n"), blocksByPath[file.Path])
		var lines []int
		for _, edit := range file.Edits() {
			for line := edit.HeadStartLine; line < edit.HeadStartLine+edit.AddedCount; line++ {
				if isUnexecuted[line] {
					lines = append(lines, line)
				}
			}
		}
		if spans := groupConsecutiveLines(lines); len(spans) > 0 {
			out.Observations = append(out.Observations, result.Finding{
				Rule: c.Runner.Info().ID + "/untested", Path: result.Path(file.Path), StartLine: spans[0].StartLine, EndLine: spans[0].EndLine, Severity: result.Note,
				Title: "No test executes " + result.FormatCount(len(lines), "changed line"), Message: "Lines: " + formatSpans(spans) + ".",
			})
		}
	}
	return out
}

// findUnexecutedLines returns the set of code lines that lie in at least one block, none of which executed.
func findUnexecutedLines(sourceLines []string, blocks []lang.CoverageBlock) map[int]bool {
	isUnexecuted := map[int]bool{}
	for _, block := range blocks {
		for line := max(block.StartLine, 1); line <= min(block.EndLine, len(sourceLines)); line++ {
			code := strings.Trim(sourceLines[line-1], " \t\r(){},")
			previous, isSeen := isUnexecuted[line]
			isUnexecuted[line] = !block.IsExecuted && (previous || !isSeen) && code != "" && !strings.HasPrefix(code, "//")
		}
	}
	return isUnexecuted
}

func groupConsecutiveLines(lines []int) (spans []lang.Span) {
	for _, line := range lines {
		if last := len(spans) - 1; last >= 0 && spans[last].EndLine == line-1 {
			spans[last].EndLine = line
		} else {
			spans = append(spans, lang.Span{StartLine: line, EndLine: line})
		}
	}
	return spans
}

func formatSpans(spans []lang.Span) string {
	ranges := make([]string, len(spans))
	for i, span := range spans {
		ranges[i] = fmt.Sprint(span.StartLine)
		if span.EndLine > span.StartLine {
			ranges[i] += fmt.Sprint("-", span.EndLine)
		}
	}
	return result.FormatList(ranges)
}

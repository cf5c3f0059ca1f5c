package syntax

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/pathclass"
	"github.com/proven/proven/host/internal/result"
)

// findConflict returns a finding for the first complete merge conflict in content
// that has a marker on a changed line. Quoted examples are exempt, unless git lists the file as unmerged.
func findConflict(file *git.File, content []byte, listUnmergedPaths func() []string) (_ result.Finding, found bool) {
	if !bytes.Contains(content, []byte("<<<<<<< ")) {
		return result.Finding{}, false
	}
	isUnmerged := slices.Contains(listUnmergedPaths(), file.Path)
	isTestSource := pathclass.HasTestName(file.Path) && pathclass.FindLanguage(file.Path) != ""
	if !isUnmerged && (isTestSource || pathclass.IsSample(file.Path) || slices.Contains([]string{".patch", ".diff", ".txtar"}, path.Ext(file.Path))) {
		return result.Finding{}, false
	}
	changedSpans := check.ListChangedSpans(file)
	startLine, hasSeparator, isInFence := 0, false, false
	for i, line := range strings.Split(strings.ReplaceAll(string(content), "\r\n", "\n"), "\n") {
		switch trimmed := strings.TrimSpace(line); {
		case startLine == 0 && !isUnmerged && pathclass.CanBeProse(file.Path) && (strings.HasPrefix(trimmed, "```") || strings.HasPrefix(trimmed, "~~~") || trimmed == "----"):
			isInFence = !isInFence
		case isInFence:
		case strings.HasPrefix(line, "<<<<<<< "):
			startLine, hasSeparator = i+1, false
		case line == "=======" && startLine > 0:
			hasSeparator = true
		case strings.HasPrefix(line, ">>>>>>> ") && hasSeparator:
			if slices.ContainsFunc(changedSpans, lang.Span{Path: file.Path, StartLine: startLine}.Overlaps) {
				finding := newFinding("conflict", file.Path, startLine, "The file has unresolved merge conflict markers")
				finding.EndLine, finding.Message = i+1, "Resolve the conflict and remove the markers."
				return finding, true
			}
			startLine, hasSeparator = 0, false
		}
	}
	return result.Finding{}, false
}

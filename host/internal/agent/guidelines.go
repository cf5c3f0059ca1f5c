package agent

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/agent/excerpt"
	"github.com/proven/proven/host/internal/result"
)

// guidelineFiles are read from the trunk's root directory. AGENTS.md is also read from subdirectories.
var guidelineFiles = []string{"AGENTS.md", "REVIEW.md", "CONTRIBUTING.md", ".github/CONTRIBUTING.md"}

// loadRootGuidelines concatenates guidelineFiles within the guidelines budget, giving earlier files a larger share.
func (o *Orchestrator) loadRootGuidelines() (text string) {
	files := slices.DeleteFunc(slices.Clone(guidelineFiles), func(file string) bool { return o.readGuidelineFile(file) == "" })
	for i, file := range files {
		content, availableBytes := o.readGuidelineFile(file), o.maxPromptBytes()/guidelinesBudgetDivisor-len(text)
		if i < len(files)-1 {
			availableBytes = availableBytes * 2 / 3
		}
		if len(content) > availableBytes {
			o.omissionNotices = append(o.omissionNotices, result.CodeReviewerInputOmitted.Noticef("the Planner reads only the first %d characters of %s; raise PROVEN_MARKOVIAN_THRESHOLD for more", availableBytes, file))
		}
		text += strings.TrimSuffix(excerpt.TruncateText(content, availableBytes-1), "\n") + "\n"
	}
	return text
}

// readGuidelineFile reads file from the trunk, so that a change cannot instruct its own reviewer.
func (o *Orchestrator) readGuidelineFile(file string) string {
	content, _ := o.Change.ReadPolicyFile(file) // a symlink that leaves the repository yields no content
	if len(content) == 0 {
		return ""
	}
	return fmt.Sprintf("== %s\n%s\n", excerpt.QuotePath(file), strings.TrimSpace(string(content)))
}

// loadPathGuidelines returns the configured instructions and the nested AGENTS.md files that apply to paths.
func (o *Orchestrator) loadPathGuidelines(paths []string) (text string) {
	for _, instruction := range o.Settings.Instructions {
		if slices.ContainsFunc(paths, instruction.Paths.Match) {
			text += fmt.Sprintf("== for %s\n%s\n", instruction.Paths, strings.TrimSpace(instruction.Text))
		}
	}
	seen := map[string]bool{".": true}
	for _, file := range paths {
		for dir := path.Dir(file); !seen[dir]; dir = path.Dir(dir) {
			seen[dir] = true
			text += o.readGuidelineFile(dir + "/AGENTS.md")
		}
	}
	return text
}

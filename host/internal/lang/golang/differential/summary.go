package differential

import (
	"fmt"
	"slices"

	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/lang/golang/differential/subject"
)

// summarizeCoverage returns a comparison that records which changed functions ran, and why the others did not.
func (s *search) summarizeCoverage() lang.Comparison {
	summary := lang.Comparison{InputCount: s.programCount, DeadlineExceeded: s.deadlineExceeded, SkippedFunctions: map[string][]string{}}
	executed := map[*subject.Target]bool{}
	for block := range s.coverage {
		executed[block.Target] = true
	}
	for _, target := range s.subject.Targets {
		if executed[target] {
			summary.ExecutedFunctions = append(summary.ExecutedFunctions, target.Name())
		} else {
			reason := s.explainNotExecuted(target)
			summary.SkippedFunctions[reason] = append(summary.SkippedFunctions[reason], target.Name())
		}
	}
	if len(executed) > 0 {
		summary.MissedLines = s.listMissedLines(executed)
	}
	return summary
}

// listMissedLines returns, as PATH:LINE, the changed lines of the executed targets that no program reached.
func (s *search) listMissedLines(executed map[*subject.Target]bool) (lines []string) {
	for i := range s.workers.Head.blocks {
		if b := &s.workers.Head.blocks[i]; b.ChangedLine != 0 && executed[b.Target] && s.coverage[b] == nil {
			lines = append(lines, fmt.Sprintf("%s:%d", b.Path, b.ChangedLine))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(lines)))
}

// explainNotExecuted returns the reason why no program entered target.
func (s *search) explainNotExecuted(target *subject.Target) string {
	switch {
	case s.hasSideEffects[target]:
		return "accesses files, processes or the network, or sleeps"
	case target.Base == nil:
		return "new, and not reached through a function that exists on the base"
	case target.HasNewSignature():
		return "has a new signature, and was not reached through a caller"
	}
	return "no generated call reached it"
}

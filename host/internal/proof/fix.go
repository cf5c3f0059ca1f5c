package proof

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/result"
)

// FixResult reports whether a fix is proved.
type FixResult struct {
	Proved bool
	// Detail describes the remaining failure, if the fix is not proved.
	Detail string
}

// ValidateFix applies fixedFiles as an overlay on the head. The fix is proved if finding's evidence
// then passes, and so does every test that the files can affect and that passed on the head.
func (v *Validator) ValidateFix(ctx context.Context, finding result.Finding, fixedFiles FileContents) (FixResult, error) {
	if err := v.validateFixFiles(fixedFiles, finding.Proof == result.ProofTool); err != nil {
		return FixResult{Detail: err.Error()}, v.checker.Head.Err()
	}
	checker := v.checker
	checker.Head, checker.Base = checker.Head.WithOverlay(fixedFiles), checker.Head
	stillFails, evidence, err := v.rerunOnSnapshot(ctx, checker.Head, finding)
	if inconclusive, ok := errors.AsType[inconclusiveError](err); ok {
		return FixResult{Detail: "With the fix, " + string(inconclusive)}, nil
	} else if err != nil {
		return FixResult{}, err
	} else if stillFails {
		return FixResult{Detail: "With the fix, the proof still fails:\n" + formatCommandOutputs(evidence)}, nil
	}
	checked, _ := checker.CheckScope(ctx, lang.Scope{PlanKind: lang.PlanFull, Paths: slices.Sorted(maps.Keys(fixedFiles))})
	if len(checked.Findings) > 0 {
		return FixResult{Detail: "The fix breaks something else:\n" + formatCommandOutputs(checked.Findings[0].Evidence)}, nil
	}
	incomplete := result.ListMessages(checked.Diagnostics, result.LevelIncomplete)
	return FixResult{Proved: len(incomplete) == 0, Detail: strings.Join(incomplete, "\n")}, ctx.Err()
}

// validateFixFiles rejects a fix that has a path outside the repository or, unless mayEditTests, edits a test file.
func (v *Validator) validateFixFiles(fixedFiles FileContents, mayEditTests bool) error {
	if len(fixedFiles) == 0 {
		return errors.New("the fix changes no file")
	}
	for file := range fixedFiles {
		if err := v.checker.ValidatePath(file); err != nil {
			return err
		} else if v.checker.Head.HasPath(file) && v.checker.Head.ReadFile(file) == nil {
			return fmt.Errorf("%s is not an ordinary file", file)
		} else if !mayEditTests && slices.ContainsFunc(v.checker.Runners, func(r lang.Runner) bool { return r.IsTestFile(file) }) {
			return fmt.Errorf("%s is a test; a fix must change the code under test", file)
		}
	}
	return nil
}

func formatCommandOutputs(evidence []result.Evidence) string {
	var text strings.Builder
	for _, e := range evidence {
		fmt.Fprintf(&text, "$ %s\n%s\n", e.Command, e.Output)
	}
	return text.String()
}

package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/agent/excerpt"
	"github.com/proven/proven/host/internal/llm"
	"github.com/proven/proven/host/internal/mask"
	"github.com/proven/proven/host/internal/proof"
	"github.com/proven/proven/host/internal/proof/patch"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/sdk"
)

// maxToolFindingFixes limits the fixes attempted for findings from tests and tools, because one defect can
// fail hundreds of tests.
const maxToolFindingFixes = 3

// textEdit replaces the only occurrence of OldText with NewText. An empty OldText creates a file.
type textEdit struct {
	Path    string `json:"path"`
	OldText string `json:"old"`
	NewText string `json:"new"`
}

// ProposeFixes returns a copy of findings with proved fixes attached. It attempts a fix for every model
// finding, and for the first maxToolFindingFixes errors from tests and tools.
func (o *Orchestrator) ProposeFixes(ctx context.Context, findings []result.Finding) []result.Finding {
	findings = slices.Clone(findings)
	var selected []*result.Finding
	toolFindingCount := 0
	for i, f := range findings {
		isExecutable := slices.ContainsFunc(f.Evidence, func(e result.Evidence) bool { return e.Check != nil || e.Test != nil })
		_, attempted := o.fixAttemptedSubjects.Load(NewEventSubject(f))
		if len(o.passReviewers) == 0 || !isExecutable || attempted || f.Reviewer == "" && (f.Severity != result.Error || toolFindingCount == maxToolFindingFixes) {
			continue
		} else if f.Reviewer == "" {
			toolFindingCount++
		}
		selected = append(selected, &findings[i])
	}
	o.runTasksConcurrently(len(selected), func(i int) {
		v := &claimVerifier{Orchestrator: o, Finding: *selected[i]}
		if err := v.runFixer(ctx); err != nil {
			o.recordFailure(err, "given a fix", fmt.Sprintf("the finding at %s:%d", v.Path, v.StartLine))
		}
		selected[i].Fix = v.Fix
	})
	return findings
}

// runFixer requests edits until one is proved or MaxFixAttempts is reached. Unproved edits are discarded.
func (v *claimVerifier) runFixer(ctx context.Context) error {
	v.fixAttemptedSubjects.Store(NewEventSubject(v.Finding), true)
	previousAttempts := ""
	for attempt := 1; attempt <= v.Settings.MaxFixAttempts; attempt++ {
		var response struct {
			Edits []textEdit `json:"edits"`
		}
		if err := v.queryModel(ctx, v.buildFixerPrompt(attempt, previousAttempts), &response); err != nil {
			return err
		} else if len(response.Edits) == 0 {
			v.traceEvent("fixer", "proposed no edit")
			return nil
		}
		v.Trace.AddProgress(Stage, "checking a fix for %s:%d", v.Path, v.StartLine)
		reason, err := runWithTestSemaphore(v.Orchestrator, func() (string, error) { return v.validateEdits(ctx, response.Edits) })
		if err != nil {
			return fmt.Errorf("a fix could not be checked: %w", err)
		} else if v.Fix != nil {
			v.traceEvent("fixer", "attempt %d is proved: the evidence and the affected tests pass", attempt)
			return nil
		}
		v.traceEvent("fixer", "attempt %d is rejected: %s", attempt, reason)
		previousAttempts = v.Plugins.BuildCarry(ctx, &sdk.CarryRequest{Previous: previousAttempts, Output: v.formatFailedAttempt(attempt, response.Edits, reason), Budget: int32(v.Settings.Tuning.CarryTokens)}).Carry
	}
	return nil
}

// formatFailedAttempt describes a failed attempt for the next prompt. It truncates edits and reason
// separately, so that long output cannot displace the edits from a bounded carry.
func (v *claimVerifier) formatFailedAttempt(attempt int, edits []textEdit, reason string) (text string) {
	for _, e := range edits {
		text += fmt.Sprintf("Try %d replaced in %s:\n%s\nwith:\n%s\n", attempt, excerpt.QuotePath(e.Path), e.OldText, e.NewText)
	}
	if v.Plugins.HasStepper() {
		text, reason = excerpt.TruncateText(text, v.maxCarryBytes()/2), excerpt.TruncateText(reason, v.maxCarryBytes()/3)
	}
	return sdk.Text(text + "It failed: " + reason)
}

func (v *claimVerifier) buildFixerPrompt(attempt int, previousAttempts string) *promptBuilder {
	builder := v.newClaimPrompt(loadRole("fixer", "fixer", "edits"), fmt.Sprintf("This is try %d.\n", attempt))
	e := v.testResult.Evidence
	if len(v.Evidence) > 0 {
		e = v.Evidence[0]
	}
	if e.Test != nil {
		builder.addSection("test", formatTest(*e.Test), llm.SectionContent, builder.remainingBytes/3)
	}
	builder.addSection("output", fmt.Sprintf("$ %s\n%s", e.Command, e.Output), llm.SectionOutput, builder.remainingBytes/4)
	builder.remainingBytes -= llm.ComputeFenceSize("earlier-tries")
	v.addSource(builder)
	if v.Plugins.HasStepper() {
		previousAttempts = excerpt.TruncateText(previousAttempts, v.maxCarryBytes())
	}
	builder.Sections = append(builder.Sections, llm.Section{Name: "earlier-tries", Text: previousAttempts, Kind: llm.SectionOutput})
	return builder
}

// validateEdits sets the finding's fix, or returns the reason why edits failed. For a claim about new code, it
// first runs the test with the edits applied, which replaces the run on base.
func (v *claimVerifier) validateEdits(ctx context.Context, edits []textEdit) (reason string, err error) {
	files, err := v.applyEdits(edits)
	if err != nil {
		return err.Error(), nil //nolint:nilerr // an invalid edit is a failed attempt
	}
	if v.Proof == "" {
		validation, err := v.validator.ValidateTestWithFix(ctx, v.test, files)
		if err != nil || validation.Outcome != proof.Proved {
			return fmt.Sprintf("with the edit as its control, the test %s\n%s", validation.Outcome, validation.Detail), err
		}
		v.markClaimProved(validation)
		v.traceEvent("prover", "the test passes with the Fixer's edit, which is its control")
	}
	check, err := v.validator.ValidateFix(ctx, v.Finding, files)
	if err == nil && check.Proved {
		v.Fix = &result.Fix{Proved: true}
		for _, file := range slices.Sorted(maps.Keys(files)) {
			v.Fix.Diff += patch.FormatDiff(file, v.sourceReader.ReadTextFile(file), files[file])
		}
	}
	return check.Detail, err
}

// applyEdits returns the full content of each file that edits modify.
func (o *Orchestrator) applyEdits(edits []textEdit) (proof.FileContents, error) {
	files := proof.FileContents{}
	for _, e := range edits {
		file := o.resolvePath(e.Path)
		content, edited := files[file]
		if !edited {
			content = o.sourceReader.ReadTextFile(file)
		}
		var err error
		if files[file], err = e.applyToContent(content); err != nil {
			return nil, fmt.Errorf("the edit of %s cannot be made: %w", excerpt.QuotePath(file), err)
		}
	}
	maps.DeleteFunc(files, func(file string, content []byte) bool { return bytes.Equal(content, o.sourceReader.ReadTextFile(file)) })
	return files, nil
}

func (e textEdit) applyToContent(content []byte) ([]byte, error) {
	text := string(content)
	if strings.Count(text, "\r\n")*2 > strings.Count(text, "\n") {
		crlf := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
		e.OldText, e.NewText = crlf.Replace(e.OldText), crlf.Replace(e.NewText)
	}
	switch occurrences := strings.Count(text, e.OldText); {
	case strings.Contains(e.NewText, mask.Placeholder) && !strings.Contains(text, mask.Placeholder):
		return nil, errors.New("it would write a masked secret")
	case content == nil && e.OldText != "":
		return nil, errors.New("there is no such text file")
	case occurrences != 1:
		return nil, fmt.Errorf("its old text stands %s in the file, and must stand once", result.FormatCount(occurrences, "time"))
	}
	return []byte(strings.Replace(text, e.OldText, e.NewText, 1)), nil
}

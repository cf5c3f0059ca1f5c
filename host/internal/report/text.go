package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/result"
)

// WriteText writes the report as text, most important part first: the verdict, each finding
// with its evidence, then what was and was not checked.
func WriteText(w io.Writer, r *result.Result) error {
	out := newTextWriter(w)
	color := map[result.Status]style{result.Pass: styleGreen, result.Fail: styleRed}[r.Status]
	if color == stylePlain || isBelowThreshold(r) {
		color = styleYellow
	}
	out.writeLine(color, "%s  %s", strings.ToUpper(FormatVerdict(r)), FormatHeadline(r))
	out.writeLine(styleDim, "%s", formatPlanSummary(r.Outline))
	out.writeBlock(styleDim, "", formatUsage(r.Outline), 1)
	out.writeFailures(r.Failures)
	for _, f := range r.Findings {
		out.writeFinding(f, !r.IsSample)
	}
	behaviourChanges, observations := r.SplitObservations()
	out.writeItems("Behaviour changed (this never fails the gate)", behaviourChanges)
	out.writeItems("Observations (these never fail the gate)", observations)
	out.writeItems("Unproven claims (these never fail the gate)", r.Unproven)
	out.writeItems("Suppressed", r.Suppressed)
	out.writeList("Checked", r.Checked)
	out.writeList("Notices", listMessages(r.Diagnostics))
	return out.Flush()
}

// WritePlanText writes the result of `proven plan` as text.
func WritePlanText(w io.Writer, o *result.Outline) error {
	out := newTextWriter(w)
	out.writeLine(styleBold, "%s", formatPlanSummary(*o))
	out.writeLine(stylePlain, "  intent   %s", o.Plan.Intent)
	out.writeLine(stylePlain, "  class    %s (%s)", o.Plan.Class, o.Plan.Rule)
	out.writeLine(stylePlain, "  steps    %d", o.Plan.StepCount)
	out.writeBlock(stylePlain, "  models   ", formatUsage(*o), 1)
	var engines []string
	for _, name := range slices.Sorted(maps.Keys(o.Engines)) {
		engines = append(engines, name+" "+o.Engines[name].State)
	}
	out.writeLine(stylePlain, "  engines  %s", strings.Join(engines, ", "))
	var files []string
	for _, f := range o.Change.Files[:min(len(o.Change.Files), 20)] {
		files = append(files, fmt.Sprintf("%-8s %s", f.Status, f.Path))
	}
	if omittedCount := len(o.Change.Files) - len(files); omittedCount > 0 {
		files = append(files, fmt.Sprintf("and %d more", omittedCount))
	}
	out.writeList("Files", files)
	out.writeList("Standards and jobs", listPlannedChecks(o))
	out.writeList("Notices", listMessages(o.Diagnostics))
	return out.Flush()
}

func formatPlanSummary(o result.Outline) string {
	class := o.Plan.Class
	if o.Plan.Doubled {
		class += ", doubled"
	}
	baseLabel := fmt.Sprintf("since %.12s", o.Change.Base)
	if o.Change.Base == "" {
		baseLabel = "in a new repository"
	}
	return fmt.Sprintf("%s %s · %s plan · class %s", result.FormatCount(len(o.Change.Files), "file"), baseLabel, o.Plan.Kind, class)
}

// formatUsage returns the reviewers' names and token usage, or "" if the review has no reviewer.
func formatUsage(o result.Outline) string {
	u := o.Usage
	if len(o.Reviewers) == 0 && u.Calls == 0 {
		return ""
	}
	return fmt.Sprintf("%s · %s · %d tokens in, %d out (%s)", cmp.Or(strings.Join(o.Reviewers, ", "), "no usable answer"), result.FormatCount(u.Calls, "call"), u.InputTokens, u.OutputTokens, u.Source)
}

func (out textWriter) writeFailures(failures []string) {
	for _, failure := range failures {
		first, rest, _ := strings.Cut(failure, "\n")
		out.writeLine(stylePlain, "")
		out.writeLine(styleRed, "failed  %s", first)
		out.writeBlock(stylePlain, "  │ ", rest, 32)
	}
}

func (out textWriter) writeFinding(f result.Finding, canApplyFix bool) {
	out.writeLine(stylePlain, "")
	out.writeLine(map[result.Severity]style{result.Error: styleRed, result.Warning: styleYellow, result.Note: styleBold}[f.Severity], "%s  %s  %s", f.Severity, formatLocation(f), f.Title)
	out.writeBlock(stylePlain, "  ", f.Message, 12)
	for i, line := range slices.Collect(strings.Lines(f.Code)) {
		out.writeLine(stylePlain, "  %5d │ %s", f.StartLine+i, strings.TrimSuffix(line, "\n"))
	}
	for _, e := range f.Evidence {
		if e.Test != nil {
			out.writeLine(stylePlain, "  with the new test %s:", e.Test.Path)
			out.writeBlock(styleDim, "    │ ", e.Test.Content, 32)
		}
		if e.Command != "" {
			out.writeLine(styleBold, "  $ %s", e.Command)
		}
		out.writeBlock(styleDim, "    │ ", e.Output, 16)
	}
	if f.Fix != nil {
		out.writeLine(styleGreen, "  proved fix:%s", map[bool]string{true: " apply it with `proven fix " + f.ID + "`"}[canApplyFix])
		out.writeBlock(stylePlain, "    │ ", f.Fix.Diff, 40)
	}
	out.writeLine(styleDim, "  id %s · proof: %s · rule %s", f.ID, f.Proof, f.Rule)
}

// writeItems writes heading and a short entry for each of items, or nothing if items is empty.
func (out textWriter) writeItems(heading string, items []result.Finding) {
	if len(items) > 0 {
		out.writeLine(stylePlain, "")
		out.writeLine(styleBold, "%s", heading)
	}
	for _, f := range items {
		out.writeLine(stylePlain, "  %s  %s  (id %s)", formatLocation(f), f.Title, f.ID)
		out.writeBlock(styleDim, "    ", formatReason(f), 4)
	}
}

// formatReason returns the reason why f is unproven or suppressed, or else its message.
func formatReason(f result.Finding) string {
	if f.DismissedBy != "" {
		return fmt.Sprintf("dismissed by %s: %s", f.DismissedBy, f.Reason)
	}
	return cmp.Or(f.Reason, f.Message)
}

func (out textWriter) writeList(heading string, lines []string) {
	if len(lines) > 0 {
		out.writeLine(stylePlain, "")
		out.writeLine(styleBold, "%s", heading)
	}
	for _, line := range lines {
		first, rest, _ := strings.Cut(line, "\n")
		out.writeLine(stylePlain, "  - %s", first)
		out.writeBlock(styleDim, "    │ ", rest, 12)
	}
}

func listMessages(diagnostics []result.Diagnostic) []string {
	return result.ListMessages(diagnostics, result.LevelNotice, result.LevelIncomplete)
}

func formatLocation(f result.Finding) string {
	if f.StartLine == 0 {
		return string(f.Path)
	}
	return fmt.Sprintf("%s:%d", f.Path, f.StartLine)
}

// WriteExplanationText writes the item that s explains, and then each event from its claim to its verdict.
func WriteExplanationText(w io.Writer, s *result.Explanation) error {
	out := newTextWriter(w)
	out.writeLine(styleBold, "%s: %s", s.Finding.ID, s.Verdict)
	out.writeLine(styleDim, "%s", formatPlanSummary(result.Outline{Change: s.Change, Plan: s.Plan}))
	if s.Finding.Proof != "" {
		out.writeFinding(s.Finding, !s.IsSample)
	} else {
		out.writeItems("The claim", []result.Finding{s.Finding})
	}
	out.writeLine(stylePlain, "")
	out.writeLine(styleBold, "From claim to verdict")
	for _, event := range s.Events {
		first, rest, _ := strings.Cut(event.Text, "\n")
		out.writeLine(stylePlain, "  %-8s %s", event.Actor, first)
		out.writeBlock(styleDim, "           │ ", rest, 40)
	}
	return out.Flush()
}

// WriteVerificationText writes whether the finding in v still reproduces, and the evidence.
func WriteVerificationText(w io.Writer, v *result.Verification) error {
	out := newTextWriter(w)
	if v.StillFails {
		out.writeLine(styleRed, "STILL HOLDS  %s  %s", formatLocation(v.Finding), v.Finding.Title)
	} else {
		out.writeLine(styleGreen, "NO LONGER HOLDS  %s  %s", formatLocation(v.Finding), v.Finding.Title)
	}
	for _, e := range v.Evidence {
		out.writeLine(styleBold, "  $ %s", e.Command)
		out.writeBlock(styleDim, "    │ ", e.Output, 40)
	}
	out.writeList("Notices", listMessages(v.Diagnostics))
	return out.Flush()
}

// WriteStandardsText writes the result of `proven standards` as text.
func WriteStandardsText(w io.Writer, doc *result.Standards) error {
	out, nameWidth := newTextWriter(w), 0
	for _, s := range doc.Standards {
		nameWidth = max(nameWidth, len(s.Name))
	}
	if nameWidth == 0 {
		out.writeLine(stylePlain, "There are no standards. Add them to proven.yaml; `proven init` suggests some.")
	}
	for _, s := range doc.Standards {
		out.writeLine(map[string]style{result.Met: styleGreen, result.Missed: styleRed, result.Loosened: styleRed, result.Unmeasured: styleYellow}[s.State],
			"%-10s  %-*s  %s", s.State, nameWidth, s.Name, formatMeasurement(s))
	}
	out.writeFailures(doc.Failures)
	out.writeList("Notices", listMessages(doc.Diagnostics))
	return out.Flush()
}

func formatMeasurement(s result.Standard) string {
	text := s.DescribeLimit()
	if !s.Required {
		text += ", optional"
	}
	switch {
	case s.Value == nil:
		return text
	case s.ReplayedFrom != "":
		text += fmt.Sprintf(", from the receipt of %.12s", s.ReplayedFrom)
	default:
		text += fmt.Sprintf(", in %.1fs", float64(s.DurationMS)/1000)
	}
	if s.PinnedLimit != nil {
		text += "; pinned at " + result.FormatNumber(*s.PinnedLimit)
	}
	return result.FormatNumber(*s.Value) + ", " + text
}

// listPlannedChecks returns one line for each standard and job in o.
func listPlannedChecks(o *result.Outline) (lines []string) {
	for _, s := range o.Standards {
		line := fmt.Sprintf("standard %s: %s", s.Name, formatMeasurement(s))
		if s.State != result.Unmeasured {
			line += ", " + s.State
		}
		lines = append(lines, line)
	}
	for _, j := range o.Jobs {
		lines = append(lines, fmt.Sprintf("job %s: %s", j.Name, j.Command))
	}
	return lines
}

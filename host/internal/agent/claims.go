package agent

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/proven/proven/host/internal/agent/excerpt"
	"github.com/proven/proven/host/internal/judge"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/trace"
)

// claim is a defect that the Planner reports, before its location is validated.
type claim struct {
	Path      string `json:"path"`
	StartLine int    `json:"start_line"`
	EndLine   int    `json:"end_line"`
	Severity  string `json:"severity"`
	Title     string `json:"title"`
	Message   string `json:"message"`
	reviewer  string
}

// EventSubject identifies the claim or finding that a trace event refers to. The finding ID cannot be used,
// because the judge assigns final IDs later.
type EventSubject struct {
	Path  result.Path `json:"path"`
	Line  int         `json:"line"`
	Title string      `json:"title"`
}

// NewEventSubject returns the subject of a finding's events.
func NewEventSubject(f result.Finding) EventSubject {
	return EventSubject{f.Path, f.StartLine, f.Title}
}

// traceClaim records a trace event, attributed to agent, about the verification of f.
func (o *Orchestrator) traceClaim(f result.Finding, agent, format string, args ...any) {
	o.Trace.AddEvent(trace.Event{Stage: Stage, Kind: agent, ID: f.ID, Text: fmt.Sprintf(format, args...), Data: NewEventSubject(f)})
}

// mergeClaims converts claims to findings, drops those with an invalid location and merges duplicates.
func (o *Orchestrator) mergeClaims(claims []claim) (merged []result.Finding, err error) {
	dropped := 0
	for _, c := range claims {
		f := o.convertClaim(c)
		if reason := o.checkLocation(&f); reason != "" {
			o.traceClaim(f, "dropped", "%s claimed %q, but %s", f.Reviewer, f.Title, reason)
			dropped++
		} else if err := o.Judge.IdentifyFinding(&f); err != nil {
			return nil, err
		} else if i := slices.IndexFunc(merged, func(other result.Finding) bool { return judge.IsSameClaim(other, f) }); i >= 0 {
			merged[i].Severity = slices.MaxFunc([]result.Severity{merged[i].Severity, f.Severity}, func(a, b result.Severity) int { return a.Rank() - b.Rank() })
			o.traceClaim(merged[i], "planner", "%s made the same claim: %s", f.Reviewer, f.Title)
		} else {
			merged = append(merged, f)
			o.traceClaim(f, "planner", "%s claimed: %s", f.Reviewer, cmp.Or(f.Message, f.Title))
		}
	}
	if dropped > 0 {
		o.addDiagnostic(result.CodeClaimInvalidLocation.Noticef("dropped %s with a path or a line that does not exist; the trace lists each one", result.FormatCount(dropped, "claim")))
	}
	return merged, nil
}

func (o *Orchestrator) convertClaim(c claim) result.Finding {
	severity := result.Severity(strings.ToLower(strings.TrimSpace(c.Severity)))
	if severity != result.Warning && severity != result.Note {
		severity = result.Error // an unknown severity must not let a proved defect pass the gate
	}
	title := strings.Join(strings.Fields(cmp.Or(c.Title, c.Message, "untitled claim")), " ")
	return result.Finding{Rule: "model", Path: result.Path(o.resolvePath(c.Path)), StartLine: c.StartLine, EndLine: max(c.EndLine, c.StartLine),
		Severity: severity, Title: fmt.Sprintf("%.200s", title), Message: fmt.Sprintf("%.4000s", c.Message), Reviewer: c.reviewer}
}

// resolvePath normalizes a path from a model's response, which may be quoted or have a diff prefix.
func (o *Orchestrator) resolvePath(rawPath string) string {
	if unquoted, err := strconv.Unquote(rawPath); err == nil {
		rawPath = unquoted
	}
	rawPath = path.Clean(rawPath)
	for _, prefix := range []string{"", "a/", "b/", "/"} {
		if file := strings.TrimPrefix(rawPath, prefix); o.Change.File(file) != nil || o.sourceReader.ReadTextFile(file) != nil {
			return file
		}
	}
	return rawPath
}

// readHeadOrBaseFile returns the content of file on head, or on base if the change deletes it.
func (o *Orchestrator) readHeadOrBaseFile(file string) []byte {
	content := o.sourceReader.ReadTextFile(file)
	if content == nil && o.Change.File(file) != nil {
		content, _ = o.Change.ReadBaseFile(file) // on error, the claim is dropped with a notice
	}
	return content
}

// checkLocation returns the reason why the location of f is invalid, or "" after clamping f.EndLine to the
// file's length.
func (o *Orchestrator) checkLocation(f *result.Finding) string {
	name, content := excerpt.QuotePath(string(f.Path)), o.readHeadOrBaseFile(string(f.Path))
	lines := bytes.Count(bytes.TrimSuffix(content, []byte("\n")), []byte("\n")) + 1
	switch {
	case content == nil:
		return fmt.Sprintf("the file %s does not exist, or is not text", name)
	case f.StartLine < 1 || f.StartLine > lines:
		return fmt.Sprintf("line %d of %s does not exist", f.StartLine, name)
	}
	f.EndLine = min(f.EndLine, lines)
	return ""
}

package result

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Level determines whether a diagnostic affects the verdict.
type Level string

const (
	// LevelNotice reports a skipped, degraded or waived check. It does not affect the verdict.
	LevelNotice Level = "notice"
	// LevelIncomplete reports that a check that the plan requires did not run, so the review cannot pass.
	LevelIncomplete Level = "incomplete"
)

// Diagnostic is a statement about the review itself, as opposed to a finding about the code.
// Programs read Code and Level; Message is human-readable and may change.
type Diagnostic struct {
	Code  Code  `json:"code"`
	Level Level `json:"level"`
	// Path is the file or directory concerned, or empty if there is no single one.
	Path    Path   `json:"path"`
	Message string `json:"message"`
}

// Noticef returns a diagnostic with this code and LevelNotice.
func (c Code) Noticef(format string, args ...any) Diagnostic {
	return Diagnostic{Code: c, Level: LevelNotice, Message: fmt.Sprintf(format, args...)}
}

// Incompletef returns a diagnostic with this code and LevelIncomplete.
func (c Code) Incompletef(format string, args ...any) Diagnostic {
	return Diagnostic{Code: c, Level: LevelIncomplete, Message: fmt.Sprintf(format, args...)}
}

// WithPath returns a copy of d whose Path is path.
func (d Diagnostic) WithPath(path string) Diagnostic {
	d.Path = Path(path)
	return d
}

// IsIncomplete reports whether d has LevelIncomplete.
func (d Diagnostic) IsIncomplete() bool { return d.Level == LevelIncomplete }

// HasIncompleteDiagnostic reports whether any of diagnostics has LevelIncomplete.
func HasIncompleteDiagnostic(diagnostics []Diagnostic) bool {
	return slices.ContainsFunc(diagnostics, Diagnostic.IsIncomplete)
}

// SortDiagnostics returns the distinct diagnostics in order of message, for
// lists that goroutines append to in nondeterministic order.
func SortDiagnostics(diagnostics []Diagnostic) []Diagnostic {
	byMessage := func(a, b Diagnostic) int { return strings.Compare(a.Message, b.Message) }
	return slices.Compact(slices.SortedFunc(slices.Values(diagnostics), byMessage))
}

// SortDiagnosticsByLevel returns diagnostics with the incomplete ones first, so that a truncated report keeps them.
func SortDiagnosticsByLevel(diagnostics []Diagnostic) []Diagnostic {
	return slices.SortedStableFunc(slices.Values(diagnostics), func(a, b Diagnostic) int { return cmp.Compare(a.Level, b.Level) })
}

// ListMessages returns the messages of the diagnostics that have one of levels.
func ListMessages(diagnostics []Diagnostic, levels ...Level) (messages []string) {
	for _, d := range diagnostics {
		if slices.Contains(levels, d.Level) {
			messages = append(messages, d.Message)
		}
	}
	return messages
}

// DiagnosticLog is the part of a JSON document that holds its diagnostics.
// Write it only through AddDiagnostics, which keeps Notices and Diagnostics consistent.
type DiagnosticLog struct {
	// Notices holds the message of every diagnostic, of either level.
	Notices     List[string]     `json:"notices"`
	Diagnostics List[Diagnostic] `json:"diagnostics"`
}

// AddDiagnostics appends diagnostics and their messages.
func (l *DiagnosticLog) AddDiagnostics(diagnostics ...Diagnostic) {
	l.Diagnostics = append(l.Diagnostics, diagnostics...)
	l.Notices = append(l.Notices, ListMessages(diagnostics, LevelNotice, LevelIncomplete)...)
}

// AddDiagnostics appends diagnostics, and derives Notices and Incomplete from them.
func (r *Result) AddDiagnostics(diagnostics ...Diagnostic) {
	r.DiagnosticLog.AddDiagnostics(diagnostics...)
	r.Incomplete = ListMessages(r.Diagnostics, LevelIncomplete)
}

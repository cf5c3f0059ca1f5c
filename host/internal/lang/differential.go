package lang

import (
	"context"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/trace"
)

// DifferentialBackend runs the base and the head on the same generated inputs and shrinks the differences.
// It does not validate its tests or create findings: package difftest does that for every language.
type DifferentialBackend interface {
	// IsSourceFile reports whether path is source code of the backend's language.
	IsSourceFile(path string) bool
	// FindDifferences returns one Comparison for each group of changed code that is built together.
	FindDifferences(context.Context, DifferentialRequest) ([]Comparison, error)
}

// DifferentialRequest is the input of a DifferentialBackend.
type DifferentialRequest struct {
	Change    *git.Change
	Workspace *execution.Workspace
	Trace     *trace.Trace
	// InputCount is the number of inputs to generate, over all the changed code.
	InputCount int
	// DisabledErr, if set, forbids running any code. The backend returns it as the Err of what it would have compared.
	DisabledErr error
}

// DifferentialStage is the name of differential testing in traces and progress lines.
const DifferentialStage = "differential testing"

// Comparison is the result of differential testing for one group of changed code.
type Comparison struct {
	// ChangedNames lists the changed declarations, and Err is the reason why they could not be compared.
	ChangedNames []string
	Err          error
	Differences  []Difference
	// InputCount is the number of inputs that ran on both revisions.
	InputCount int
	// ExecutedFunctions lists the changed functions that ran, and MissedLines their changed lines that did not.
	ExecutedFunctions, MissedLines []string
	// SkippedFunctions maps a reason to the changed functions that did not run for that reason.
	SkippedFunctions map[string][]string
	// DeadlineExceeded is set if the search stopped early, and Nondeterministic if a rerun may give another result.
	DeadlineExceeded, Nondeterministic bool
}

// Difference is a minimized input on which the base and the head behave differently.
type Difference struct {
	Rule, Title, Message string
	Path                 result.Path
	Line                 int
	// Severity applies once the test is validated. It is empty for a change of behaviour that is reported as an observation.
	Severity result.Severity
	// Evidence holds a test that asserts the base's behaviour, and the command that runs it.
	// Its Test is nil if no test can express the call.
	Evidence result.Evidence
}

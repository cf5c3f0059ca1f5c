package result

import "slices"

// StageResult is the output of one stage of a review.
type StageResult struct {
	Findings, Unproven, Observations []Finding
	// Suppressed is set only by the judge.
	Suppressed []Finding
	// Checked describes each check that ran.
	Checked []string
	// Failures describe the jobs and standards that fail the gate at any --fail-on.
	Failures    []string
	Diagnostics []Diagnostic
	Tests       TestCounts
	// Levels holds the verification level of each changed file that a check covered.
	Levels map[string]VerificationLevel
	// Nondeterministic is set if randomness or system load may have affected the result.
	Nondeterministic bool
}

// Merge appends the contents of others to s.
func (s *StageResult) Merge(others ...StageResult) {
	for _, other := range others {
		s.Findings = append(s.Findings, other.Findings...)
		s.Unproven = append(s.Unproven, other.Unproven...)
		s.Observations = append(s.Observations, other.Observations...)
		s.Suppressed = append(s.Suppressed, other.Suppressed...)
		s.Checked = append(s.Checked, other.Checked...)
		s.Failures = append(s.Failures, other.Failures...)
		s.Tests.addCounts(other.Tests)
		for file, level := range other.Levels {
			s.RaiseLevel(level, file)
		}
		s.AddDiagnostics(other.Diagnostics...)
		s.Nondeterministic = s.Nondeterministic || other.Nondeterministic
	}
}

// AddDiagnostics appends diagnostics to s.
func (s *StageResult) AddDiagnostics(diagnostics ...Diagnostic) {
	s.Diagnostics = append(s.Diagnostics, diagnostics...)
}

// IsCacheable reports whether running the stage again would give the same result.
func (s *StageResult) IsCacheable() bool {
	return !s.Nondeterministic && !HasIncompleteDiagnostic(s.Diagnostics)
}

// DecideStatus returns the verdict. A finding counts if its severity is at least failOn.
func (s *StageResult) DecideStatus(failOn Severity) Status {
	switch {
	case len(s.Failures) > 0 || slices.ContainsFunc(s.Findings, func(f Finding) bool { return f.Severity.IsAtLeast(failOn) }):
		return Fail
	case HasIncompleteDiagnostic(s.Diagnostics):
		return Incomplete
	}
	return Pass
}

package result

import "slices"

// VerificationLevel is the strongest check that a changed file got.
type VerificationLevel string

// The verification levels.
const (
	// NotVerified means that no check looked at the file.
	NotVerified VerificationLevel = "none"
	// Parsed means that the file's syntax was checked.
	Parsed VerificationLevel = "parsed"
	// Analyzed means that a compiler or a linter checked the file.
	Analyzed VerificationLevel = "analyzed"
	// Executed means that a test ran code of the file, or read it as data.
	Executed VerificationLevel = "executed"
)

var levelsByStrength = []VerificationLevel{NotVerified, Parsed, Analyzed, Executed}

// FileVerification is the level of one changed file.
type FileVerification struct {
	Path  Path              `json:"path"`
	Level VerificationLevel `json:"level"`
}

// RaiseLevel gives level to each of paths that has a weaker one.
func (s *StageResult) RaiseLevel(level VerificationLevel, paths ...string) {
	for _, file := range paths {
		if s.Levels == nil {
			s.Levels = map[string]VerificationLevel{}
		}
		if slices.Index(levelsByStrength, level) > slices.Index(levelsByStrength, s.Levels[file]) {
			s.Levels[file] = level
		}
	}
}

// SetVerification gives each changed file of r its entry in levels, or else NotVerified.
func (r *Result) SetVerification(levels map[string]VerificationLevel) {
	r.Verification = nil
	for _, file := range r.Change.Files {
		level, hasLevel := levels[string(file.Path)]
		if !hasLevel || file.Status == "deleted" {
			level = NotVerified
		}
		r.Verification = append(r.Verification, FileVerification{file.Path, level})
	}
}

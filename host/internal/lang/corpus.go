package lang

import "github.com/proven/proven/host/internal/execution"

// CorpusRunner is a Runner that `proven lab eval` can use to confirm a corpus's regressions and to run its baseline.
type CorpusRunner interface {
	Runner
	Linter
	// FindProjectDir returns the directory of the project that contains dir, or "" if there is none.
	FindProjectDir(snapshot *execution.Snapshot, dir string) string
	// DeclaresTest reports whether source, the content of a test file, declares the test called name.
	DeclaresTest(source []byte, name string) bool
	// ExtractTest returns an overlay for target that replaces the tests beside file with the named test from source.
	ExtractTest(source, target *execution.Snapshot, file, name string) (map[string][]byte, error)
}

package golang

import (
	"bytes"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang/golang/testextract"
)

// FindProjectDir implements lang.CorpusRunner.
func (Runner) FindProjectDir(snapshot *execution.Snapshot, dir string) string {
	moduleDir, _ := snapshot.FindAncestorDir(dir, "go.mod")
	return moduleDir
}

// DeclaresTest implements lang.CorpusRunner.
func (Runner) DeclaresTest(source []byte, name string) bool {
	return bytes.Contains(source, []byte("\nfunc "+name+"("))
}

// ExtractTest implements lang.CorpusRunner.
func (Runner) ExtractTest(source, target *execution.Snapshot, file, name string) (map[string][]byte, error) {
	return testextract.ExtractTest(source, target, file, name)
}

package settings

import (
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// builtInRunners lists the names of Proven's own test runners.
var builtInRunners = []string{"go", "python", "javascript", "rust", "java"}

// Runner is a project-defined test command. Under a built-in runner's name it replaces that runner, and the value off
// disables it.
type Runner struct {
	IsDisabled bool
	Command    string `yaml:"run"`
	// Paths matches the files whose change triggers a run, and TestPaths matches the test files.
	Paths     Globs `yaml:"paths"`
	TestPaths Globs `yaml:"tests"`
	// JUnitReportPaths matches the reports that Command writes.
	JUnitReportPaths Globs         `yaml:"junit"`
	Dir              Directory     `yaml:"dir"`
	TestHint         string        `yaml:"hint"`
	Timeout          time.Duration `yaml:"timeout"`
}

func (r *Runner) setShorthand(text string) {
	r.Command, r.IsDisabled = text, slices.Contains([]string{"off", "false"}, strings.ToLower(text))
}

func (r *Runner) validate() error {
	switch {
	case r.IsDisabled:
		return nil
	case r.Command == "" || len(r.Paths) == 0:
		return errors.New(`needs run and paths, as in {run: make test, paths: ["*.c"]}, or the word off`)
	case r.TestHint != "" && (len(r.JUnitReportPaths) == 0 || len(r.TestPaths) == 0):
		return errors.New("has a hint for writing tests, so it needs junit and tests too")
	}
	return nil
}

// Linter is a project-defined command that prints SARIF or one line per warning.
type Linter struct {
	Command string    `yaml:"run" required:"true"`
	Paths   Globs     `yaml:"paths" required:"true"`
	Dir     Directory `yaml:"dir"`
	// ErrorFormats holds errorformat patterns for output that is not in the form file:line: message.
	ErrorFormats []string      `yaml:"format"`
	Severity     string        `yaml:"severity" oneof:"error warning note"`
	Timeout      time.Duration `yaml:"timeout"`
}

// Directory is a repository-relative directory; empty means the root.
type Directory string

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Directory) UnmarshalText(text []byte) error {
	*d = Directory(path.Clean(string(text)))
	if !filepath.IsLocal(string(*d)) {
		return errors.New("use a directory inside the repository, relative to its root")
	}
	return nil
}

// validateRunners returns an error if a runner is set to off but is not a built-in runner.
func (p *Policy) validateRunners() error {
	for name, r := range p.Runners {
		if r.IsDisabled && !slices.Contains(builtInRunners, name) {
			return newKeyError("runners", "runners.%s is off, and no built-in runner has that name; use %s", name, joinAlternatives(builtInRunners))
		}
	}
	return nil
}

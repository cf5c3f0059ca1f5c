// Package registry lists the built-in languages. It is the only package that
// imports them: a new language is a directory under lang and an entry in Languages.
package registry

import (
	"maps"
	"slices"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/lang/custom"
	"github.com/proven/proven/host/internal/lang/golang"
	"github.com/proven/proven/host/internal/lang/golang/differential"
	"github.com/proven/proven/host/internal/lang/java"
	"github.com/proven/proven/host/internal/lang/javascript"
	"github.com/proven/proven/host/internal/lang/python"
	"github.com/proven/proven/host/internal/lang/rust"
	"github.com/proven/proven/host/internal/settings"
)

// Languages holds the built-in languages, in the order in which their results are reported.
var Languages = []lang.Language{
	{ID: "go", Toolchain: golang.Toolchain, NewRunners: func(c *git.Change) []lang.Runner { return []lang.Runner{golang.Runner{}, golang.RaceRunner{Change: c}} }, Installer: golang.Installer{}, DifferentialBackend: differential.Backend{}},
	{ID: "python", Toolchain: python.Toolchain, NewRunners: func(*git.Change) []lang.Runner { return []lang.Runner{python.Runner{}} }},
	{ID: "javascript", Toolchain: javascript.Toolchain, NewRunners: func(*git.Change) []lang.Runner { return []lang.Runner{javascript.Runner{}} }},
	{ID: "rust", Toolchain: rust.Toolchain, NewRunners: func(*git.Change) []lang.Runner { return []lang.Runner{&rust.Runner{}} }},
	{ID: "java", Toolchain: java.Toolchain, NewRunners: func(*git.Change) []lang.Runner { return []lang.Runner{java.Runner{}} }},
}

// NewRunners returns the runners for one change: policy's test commands, the
// built-in runners that those do not replace, and policy's linters.
func NewRunners(change *git.Change, policy *settings.Policy) (runners []lang.Runner) {
	for _, name := range slices.Sorted(maps.Keys(policy.Runners)) {
		if !policy.Runners[name].IsDisabled {
			runners = append(runners, custom.NewTestRunner(name, policy.Runners[name]))
		}
	}
	for _, language := range Languages {
		if _, isReplaced := policy.Runners[language.ID]; !isReplaced {
			runners = append(runners, language.NewRunners(change)...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(policy.Linters)) {
		runners = append(runners, custom.NewLinter(name, policy.Linters[name]))
	}
	return runners
}

// ListToolchains returns the toolchains of the built-in languages.
func ListToolchains() (toolchains []execution.Toolchain) {
	for _, language := range Languages {
		toolchains = append(toolchains, language.Toolchain)
	}
	return toolchains
}

package lang

import (
	"context"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git"
)

// Language holds the runners, toolchain and backends of one programming language.
// Only ID and NewRunners are required.
type Language struct {
	// ID is the name under which `runners` in proven.yaml replaces or disables it.
	ID string
	// NewRunners returns the language's test runners for the review of one change.
	NewRunners          func(*git.Change) []Runner
	Toolchain           execution.Toolchain
	Installer           DependencyInstaller
	DifferentialBackend DifferentialBackend
}

// DependencyInstaller downloads dependencies for a command that Proven did not write, such as a job.
type DependencyInstaller interface {
	// ReportsMissingDependencies reports whether a command's output says that a download is needed.
	ReportsMissingDependencies(output string) bool
	// InstallDependencies downloads the dependencies of every project in snapshot.
	InstallDependencies(ctx context.Context, snapshot *execution.Snapshot) error
}

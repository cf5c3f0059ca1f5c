package golang

import (
	"context"
	"errors"
	"path"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/pathclass"
)

// Installer implements lang.DependencyInstaller for Go modules.
type Installer struct{}

// ReportsMissingDependencies implements lang.DependencyInstaller.
func (Installer) ReportsMissingDependencies(output string) bool { return ReportsMissingModules(output) }

// InstallDependencies implements lang.DependencyInstaller.
func (Installer) InstallDependencies(ctx context.Context, snapshot *execution.Snapshot) (err error) {
	isModuleFile := func(file string) bool {
		return path.Base(file) == "go.mod" && !pathclass.HasDirectory(file, "testdata")
	}
	for _, file := range snapshot.ListFiles(isModuleFile) {
		err = errors.Join(err, snapshot.DownloadOnce(ctx, execution.Command{Dir: path.Dir(file), Args: []string{"go", "mod", "download"}}))
	}
	return errors.Join(err, snapshot.Err())
}

package execution

import (
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/proven/proven/host/internal/sandbox"
)

// EnvironmentFingerprint describes everything besides the tree that a command can read. isKnown is
// false under a sandbox other than namespaces, or if commands can read files that git does not track.
func (w *Workspace) EnvironmentFingerprint() (description string, isKnown bool) {
	w.pendingTasks.Go(func() { w.getHostEnvironment() })
	w.pendingTasks.Go(func() { _, _ = w.getDependencyPaths() })
	kind, _ := w.getSandboxKind()
	dependencyPaths, dependenciesErr := w.getDependencyPaths()
	history, historyErr := w.getHistory()
	if kind != sandbox.Namespaces || len(listGrants(w.settings.SandboxAllow))+len(dependencyPaths) > 0 || dependenciesErr != nil || historyErr != nil {
		return "", false
	}
	// A submodule that was empty may have been fetched since.
	gitmodules, _ := w.change.Repo.ReadFile(w.change.HeadTree, ".gitmodules")
	return fmt.Sprintln(w.Root(), history.refs, w.ToolFingerprint(), w.listFilteredFileSizes()), strings.TrimSpace(string(gitmodules)) == ""
}

// ToolFingerprint describes the sandbox, variables and programs that commands get. It
// names no time and no path of the checkout, so that it is equal in every job of a CI pipeline.
func (w *Workspace) ToolFingerprint() string {
	host, allow := w.getHostEnvironment(), w.settings.SandboxAllow
	kind, _ := w.getSandboxKind()
	parts := []any{kind, host.env, listGrants(allow), inheritVariables(allow.EnvNames)}
	provenPath, _ := os.Executable()
	executables := []string{provenPath}
	for _, installation := range host.installations {
		settings, executable := installation.ListFingerprintInputs()
		parts, executables = append(parts, settings), append(executables, executable)
	}
	for _, name := range w.lists["executables"] {
		path, _ := exec.LookPath(name)
		executables = append(executables, path)
	}
	for _, path := range executables {
		parts = append(parts, w.digestHostPath(sandbox.AccessExecute, resolveSymlinks(path)))
	}
	return fmt.Sprintln(parts...)
}

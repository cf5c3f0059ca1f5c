package execution

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/proven/proven/host/internal/sandbox"
	"github.com/proven/proven/host/internal/tempdir"
)

func (w *Workspace) runInSandbox(ctx context.Context, command Command) (Outcome, error) {
	kind, err := w.getSandboxKind()
	if err != nil {
		return Outcome{}, err
	}
	if command.Dir != "" && !filepath.IsLocal(command.Dir) {
		return Outcome{}, fmt.Errorf("%q is not a directory inside the repository", command.Dir)
	}
	spec, err := w.buildSpec(kind, command)
	defer w.pendingTasks.Go(func() { _ = tempdir.RemoveAll(spec.TempDir) }) // Close removes any remainder
	if err != nil {
		return Outcome{}, err
	}
	w.hasRunCommand.Store(true)
	if kind.HasMounts() {
		return w.runMounted(ctx, kind, command, spec)
	}
	return w.runInCopy(ctx, kind, command, spec)
}

// buildSpec returns the sandbox specification of command, without the checkout.
func (w *Workspace) buildSpec(kind sandbox.Kind, command Command) (sandbox.Spec, error) {
	host, allow := w.getHostEnvironment(), w.settings.SandboxAllow
	if command.IgnoreSandboxAllow {
		allow.AllowNetwork, allow.EnvNames = false, nil
	}
	spec := sandbox.Spec{
		Args: command.Args, Dir: command.Dir, OverlayFiles: command.Overlay, CollectPatterns: command.CollectPatterns, Stdin: command.Stdin, Stdout: command.Stdout, Timeout: command.Timeout,
		Env: slices.Clone(host.env), AllowNetwork: allow.AllowNetwork || command.Mode == ModeDownload,
		RecordAccesses: command.recordsAccesses, AccessLabel: command.AccessLabel,
	}
	var err error
	if spec.TempDir, err = w.CreateTempDir(); err != nil {
		return spec, err
	}
	if err := host.addHomeAndTempDirs(&spec, kind, command.Mode); err != nil {
		return spec, err
	}
	spec.Mounts = append(spec.Mounts, host.mounts...)
	spec.AddReadOnlyMounts(command.ReadPaths...)
	for _, dir := range command.CacheDirs {
		spec.Mounts = append(spec.Mounts, sandbox.NewCacheMount(dir, command.Mode != ModeExecute))
	}
	for _, dir := range command.SharedDirs {
		spec.Mounts = append(spec.Mounts, sandbox.NewCacheMount(dir, true))
	}
	for _, installation := range host.installations {
		if err := installation.ConfigureSandbox(&spec, kind, command); err != nil {
			return spec, err
		}
	}
	if command.Mode == ModeDownload {
		host.addNetworkSettings(&spec)
	}
	spec.Env = slices.Concat(spec.Env, inheritVariables(allow.EnvNames), command.Env)
	return spec, nil
}

// runMounted runs command with its revision's shared checkout mounted at the repository's path, under an overlay.
func (w *Workspace) runMounted(ctx context.Context, kind sandbox.Kind, command Command, spec sandbox.Spec) (Outcome, error) {
	sharedCheckout, err := w.getCheckout[command.Revision]()
	if err != nil {
		return Outcome{}, err
	}
	dependencyPaths, err := w.addCheckoutMounts(&spec, sharedCheckout, command.Mode)
	if err != nil {
		return Outcome{}, err
	}
	spec.TreeDir = w.Root()
	spec.Mounts = append(spec.Mounts, sandbox.Mount{Source: sharedCheckout.workTree, Target: w.Root(), Access: sandbox.Overlay})
	for _, path := range dependencyPaths {
		path = filepath.Join(w.Root(), path)
		spec.Mounts = append(spec.Mounts, sandbox.Mount{Source: path, Target: path, Access: sandbox.Overlay})
	}
	return kind.Run(ctx, spec)
}

// addCheckoutMounts adds the git objects of c to spec, and returns the user's ignored paths that belong in c.
func (w *Workspace) addCheckoutMounts(spec *sandbox.Spec, c *checkout, mode Mode) (dependencyPaths []string, err error) {
	history, historyErr := w.getHistory()
	ignoredPaths, dependenciesErr := w.getDependencyPaths()
	tree, err := os.OpenRoot(c.workTree)
	if err := errors.Join(historyErr, dependenciesErr, err); err != nil {
		return nil, err
	}
	defer tree.Close()
	spec.Mounts = append(spec.Mounts, history.objectMounts...)
	if mode == ModeDownload {
		files := findEscapingSymlinks(tree)
		maps.Copy(files, spec.OverlayFiles)
		spec.OverlayFiles = files
	}
	for _, path := range ignoredPaths {
		// A file that the revision tracks at path takes precedence.
		if _, err := tree.Lstat(path); os.IsNotExist(err) && sandbox.CheckPathInTree(tree, path) == nil {
			dependencyPaths = append(dependencyPaths, path)
		}
	}
	return dependencyPaths, nil
}

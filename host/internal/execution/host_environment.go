package execution

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/sandbox"
)

// hostEnvironment holds the host's variables and mounts that every command inherits.
type hostEnvironment struct {
	homeDir       string
	env           []string
	mounts        []sandbox.Mount
	lists         Lists
	installations []Installation
	// privateDirs lists the directories that no toolchain mount may expose. repoRoot is one of them.
	privateDirs []string
	repoRoot    string
}

func (w *Workspace) detectHostEnvironment() *hostEnvironment {
	homeDir, _ := os.UserHomeDir()
	if homeDir = filepath.Clean(homeDir); !filepath.IsAbs(homeDir) || homeDir == "/" {
		homeDir = "/home/proven"
	}
	host := &hostEnvironment{homeDir: homeDir, repoRoot: w.Root(), lists: w.lists, env: inheritVariables(w.lists["environment"])}
	host.privateDirs = []string{resolveSymlinks(homeDir), w.Root(), resolveSymlinks(string(w.stateDir)), resolveSymlinks(os.TempDir())}
	for _, mount := range sandbox.ListSystemMounts() {
		host.mountSystemPath(mount.Source)
	}
	for _, toolchain := range w.toolchains {
		if toolchain.DetectInstallation != nil {
			installation := toolchain.DetectInstallation(w.lifetimeCtx, ToolchainHost{HomeDir: homeDir, StateDir: w.stateDir, Change: w.change})
			host.installations = append(host.installations, installation)
			host.mountToolchainPath(installation.RootDir())
		}
	}
	host.mountToolchainRoots()
	host.mountPathDirs()
	for _, path := range w.settings.SandboxAllow.ReadPaths {
		if path = host.expandPath(path); !sandbox.IsWithin(path, w.Root()) {
			host.mounts = append(host.mounts, sandbox.Mount{Source: path})
		}
	}
	return host
}

// expandPath makes a path from the operator's settings absolute.
func (h *hostEnvironment) expandPath(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(h.homeDir, rest)
	}
	return MakeAbsolutePath(h.repoRoot, path)
}

// MakeAbsolutePath returns path if it is absolute, and otherwise joins it to dir.
func MakeAbsolutePath(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func resolveSymlinks(path string) string {
	realPath, _ := filepath.EvalSymlinks(path)
	return cmp.Or(realPath, path)
}

// exposesPrivateDir reports whether a mount of path would contain one of privateDirs.
func (h *hostEnvironment) exposesPrivateDir(path string) bool {
	return slices.ContainsFunc(h.privateDirs, func(dir string) bool { return sandbox.IsWithin(dir, path) })
}

// mountToolchainPath mounts path read-only, unless that would expose the user's own files.
func (h *hostEnvironment) mountToolchainPath(path string) {
	realPath, err := filepath.EvalSymlinks(path)
	mount := sandbox.Mount{Source: filepath.Clean(path)}
	if err == nil && filepath.IsAbs(path) && !h.exposesPrivateDir(realPath) && !sandbox.IsWithin(realPath, h.repoRoot) && !slices.Contains(h.mounts, mount) {
		h.mounts = append(h.mounts, mount)
	}
}

// mountSystemPath mounts path read-only, except for any of privateDirs inside it.
func (h *hostEnvironment) mountSystemPath(path string) {
	switch realPath := resolveSymlinks(path); {
	case !h.exposesPrivateDir(realPath):
		h.mounts = append(h.mounts, sandbox.Mount{Source: path})
	case !slices.Contains(h.privateDirs, realPath) && realPath == path:
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			h.mountSystemPath(filepath.Join(path, entry.Name()))
		}
	}
}

// addNetworkSettings gives a download the user's proxy settings and certificates.
func (h *hostEnvironment) addNetworkSettings(spec *sandbox.Spec) {
	spec.Env = slices.Concat(spec.Env, inheritVariables(h.lists["network"]), inheritVariables(h.lists["certificates"]))
	for _, name := range h.lists["certificates"] {
		spec.AddReadOnlyMounts(filepath.SplitList(os.Getenv(name))...)
	}
}

// GetSandboxHomeDir returns the host path of the empty home directory that spec's command gets.
func GetSandboxHomeDir(spec *sandbox.Spec) string { return filepath.Join(spec.TempDir, "home") }

// addHomeAndTempDirs gives the command an empty home directory and temporary directory.
func (h *hostEnvironment) addHomeAndTempDirs(spec *sandbox.Spec, kind sandbox.Kind, mode Mode) error {
	homeMount := sandbox.Mount{Source: GetSandboxHomeDir(spec), Access: sandbox.Writable}
	tempMount := sandbox.Mount{Source: filepath.Join(spec.TempDir, "tmp"), Access: sandbox.Writable}
	if kind.HasMounts() {
		homeMount.Target, tempMount.Target = resolveSymlinks(h.homeDir), "/tmp"
	}
	homeVariable := cmp.Or(homeMount.Target, homeMount.Source)
	if !kind.HasMounts() && (kind == sandbox.Off || mode == ModeDownload) {
		homeVariable = h.homeDir
	}
	spec.Mounts = append(spec.Mounts, homeMount, tempMount)
	spec.Env = append(spec.Env, "HOME="+homeVariable, "TMPDIR="+cmp.Or(tempMount.Target, tempMount.Source), "GIT_CONFIG_NOSYSTEM=1")
	return errors.Join(os.Mkdir(tempMount.Source, 0o755), os.Mkdir(homeMount.Source, 0o755))
}

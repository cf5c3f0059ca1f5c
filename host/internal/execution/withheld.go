package execution

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/sandbox"
)

// maxPrivilegedPort is the highest port to which Landlock refuses connections.
const maxPrivilegedPort = 1023

// IsVariableWithheld reports whether the user's environment has name, and commands get no value for it.
// The supervisor sets PWD.
func (s *Snapshot) IsVariableWithheld(name string) bool {
	_, isSet := os.LookupEnv(name)
	return isSet && name != "PWD" && !slices.ContainsFunc(s.workspace.getCommonSpec().Env, func(variable string) bool { return strings.HasPrefix(variable, name+"=") })
}

// IsHostPathWithheld reports whether the host has the absolute path name, and commands have nothing in its place.
func (s *Snapshot) IsHostPathWithheld(name string) bool {
	info, err := os.Stat(name)
	if err != nil || sandbox.IsWithin(name, "/dev") || sandbox.IsWithin(s.Root(), name) {
		return false
	}
	if info.IsDir() && (sandbox.IsWithin(name, "/tmp") || sandbox.IsWithin(name, os.TempDir())) && info.Mode().Perm() == 0o700 {
		return false // a tool's private scratch directory, which the tool creates
	}
	spec := s.workspace.getCommonSpec()
	return !slices.ContainsFunc(spec.Mounts, func(m sandbox.Mount) bool {
		if m.Target != "" { // an empty directory takes the place of the host's
			return sandbox.IsWithin(m.Target, name)
		}
		realPath := resolveSymlinks(m.Source)
		return sandbox.IsWithin(m.Source, name) || sandbox.IsWithin(realPath, name) || sandbox.IsWithin(name, realPath)
	})
}

// IsPortBlocked reports whether the sandbox keeps commands from reaching port on the host or on another machine.
func (s *Snapshot) IsPortBlocked(port uint16) bool {
	kind, _ := s.workspace.SandboxKind() // Run reports a missing sandbox
	return kind != sandbox.Off && !s.workspace.settings.SandboxAllow.AllowNetwork && (kind.HasMounts() || port <= maxPrivilegedPort)
}

// IsToolCache reports whether name, a path in the user's checkout, is in a directory whose content a tool regenerates.
func (s *Snapshot) IsToolCache(name string) bool {
	for dir := name; dir != "."; dir = path.Dir(dir) {
		if slices.Contains(s.workspace.lists["tool-caches"], path.Base(dir)) || s.HasCheckoutPath(path.Join(dir, "CACHEDIR.TAG")) {
			return true
		}
	}
	return false
}

// buildCommonSpec returns the variables and mounts that every ModeExecute command gets.
func (w *Workspace) buildCommonSpec() sandbox.Spec {
	kind, _ := w.getSandboxKind()
	spec, _ := w.buildSpec(kind, Command{Args: []string{"true"}}) // a command reports the same error
	return spec
}

package execution

import (
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/sandbox"
)

// mountToolchainRoots mounts the directories of version managers, and the installations that they link to.
func (h *hostEnvironment) mountToolchainRoots() {
	for _, entry := range h.lists["root-variables"] {
		entry, subdirs, _ := strings.Cut(entry, ":")
		name, defaultDir, _ := strings.Cut(entry, "=")
		dir := os.Getenv(name)
		if dir == "" && defaultDir != "" {
			dir = filepath.Join(h.homeDir, defaultDir)
		}
		if _, err := os.Stat(dir); err != nil {
			continue
		}
		h.env = append(h.env, name+"="+dir)
		for subpath := range strings.SplitSeq(subdirs, ",") {
			h.mountToolchainPath(filepath.Join(dir, subpath))
		}
		for _, binDir := range globInDir(dir, h.lists["version-directories"]) {
			binDir = resolveSymlinks(binDir)
			if !sandbox.IsWithin(binDir, resolveSymlinks(dir)) {
				h.mountInstallation(binDir)
			}
		}
	}
	for _, path := range h.lists["home-paths"] {
		h.mountToolchainPath(filepath.Join(h.homeDir, path))
	}
}

// mountPathDirs mounts the installations of the directories on PATH and of the listed executables.
func (h *hostEnvironment) mountPathDirs() {
	dirs := filepath.SplitList(os.Getenv("PATH"))
	for _, name := range h.lists["executables"] {
		if path, err := exec.LookPath(name); err == nil {
			path = resolveSymlinks(path)
			dirs = append(dirs, filepath.Dir(path))
			if !sandbox.IsWithin(path, h.repoRoot) { // a script in the change must not choose what is mounted
				dirs = append(dirs, findWrappedBinDirs(path)...)
			}
		}
	}
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(dirs))) {
		h.mountInstallation(dir)
	}
}

// findWrappedBinDirs returns the bin directories of the executables that a wrapper script execs.
func findWrappedBinDirs(script string) (dirs []string) {
	file, err := os.Open(script)
	if err != nil {
		return nil
	}
	defer file.Close()
	header, _ := io.ReadAll(io.LimitReader(file, 4096))
	if !strings.HasPrefix(string(header), "#!") {
		return nil
	}
	for _, command := range regexp.MustCompile(`\bexec .*`).FindAllString(string(header), -1) {
		for word := range strings.FieldsSeq(command) {
			word = strings.Trim(word, `"'`)
			if filepath.IsAbs(word) && filepath.Base(filepath.Dir(word)) == "bin" {
				dirs = append(dirs, filepath.Dir(word), filepath.Dir(resolveSymlinks(word)))
			}
		}
	}
	return dirs
}

// mountInstallation mounts dir and, if it is a bin directory, the rest of its installation.
func (h *hostEnvironment) mountInstallation(dir string) {
	h.mountToolchainPath(dir)
	// ~/bin is not part of an installation: ~/lib holds the user's own files.
	if prefix := filepath.Dir(dir); filepath.Base(dir) == "bin" && !h.exposesPrivateDir(resolveSymlinks(prefix)) {
		for _, subpath := range globInDir(prefix, h.lists["installation-paths"]) {
			h.mountToolchainPath(subpath)
		}
	}
}

// globInDir returns the paths below dir that match patterns.
func globInDir(dir string, patterns []string) (paths []string) {
	for _, pattern := range patterns {
		names, _ := fs.Glob(os.DirFS(dir), pattern)
		for _, name := range names {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

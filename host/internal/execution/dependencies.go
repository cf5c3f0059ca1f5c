package execution

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/sandbox"
)

// findDependencyPaths returns the user's ignored paths that commands see in the tree.
func (w *Workspace) findDependencyPaths() ([]string, error) {
	ignoredEntries, err := w.change.Repo.Run(w.lifetimeCtx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	var paths []string
	for entry := range strings.SplitSeq(ignoredEntries, "\x00") {
		path := filepath.Clean(entry)
		hasMarker := func(name string) bool { return pathExists(filepath.Join(w.Root(), path, name)) }
		if matchesAnyGlob(w.lists["dependencies"], filepath.Base(path)) || (strings.HasSuffix(entry, "/") && slices.ContainsFunc(w.lists["dependency-markers"], hasMarker)) {
			paths = append(paths, path)
		}
	}
	for _, allowedPath := range w.settings.SandboxAllow.ReadPaths {
		path := w.getHostEnvironment().expandPath(allowedPath)
		if !pathExists(path) {
			w.addDiagnostic(result.CodeSandboxMissingPath.Noticef("sandbox_allow.read_paths names %s, which does not exist", allowedPath))
		} else if relativePath, _ := filepath.Rel(w.Root(), path); filepath.IsLocal(relativePath) {
			// A directory that also holds tracked files is in the checkout, so add its ignored entries.
			paths = append(paths, relativePath)
			for entry := range strings.SplitSeq(ignoredEntries, "\x00") {
				if entry != "" && sandbox.IsWithin(filepath.Join(w.Root(), entry), path) {
					paths = append(paths, filepath.Clean(entry))
				}
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(paths))), err
}

func matchesAnyGlob(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		matches, _ := filepath.Match(glob, name)
		return matches
	})
}

func pathExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// findEscapingSymlinks returns an overlay that deletes the symbolic links that leave tree. A download
// can read the user's credentials, and would print them in an error if a manifest linked to them.
func findEscapingSymlinks(tree *os.Root) map[string][]byte {
	deletions := map[string][]byte{}
	_ = filepath.WalkDir(tree.Name(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type() == fs.ModeSymlink {
			path, _ = filepath.Rel(tree.Name(), path)
			if _, err := tree.Stat(path); err != nil {
				deletions[path] = nil
			}
		}
		return nil
	})
	return deletions
}

package sandbox

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// maxCollectedBytes bounds the total size of the files collected from one command.
const maxCollectedBytes = 256 << 20

func writeOverlay(tree *os.Root, files map[string][]byte) error {
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if err := writeOverlayFile(tree, filepath.Clean(path), files[path]); err != nil {
			return fmt.Errorf("writing the overlay file %q: %w", path, err)
		}
	}
	return nil
}

// writeOverlayFile replaces path with content, or deletes it if content is nil. It preserves an
// existing file's mode, and makes a file with a shebang executable.
func writeOverlayFile(tree *os.Root, path string, content []byte) error {
	if err := CheckPathInTree(tree, path); err != nil {
		return err
	}
	mode := fs.FileMode(0o644)
	if info, err := tree.Lstat(path); err == nil && info.Mode().IsRegular() {
		mode = info.Mode().Perm()
	}
	if strings.HasPrefix(string(content[:min(2, len(content))]), "#!") {
		mode |= 0o111
	}
	if err := tree.RemoveAll(path); err != nil || content == nil {
		return err
	}
	if err := tree.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return tree.WriteFile(path, content, mode)
}

// CheckPathInTree returns an error if path is outside tree or passes through a symbolic link.
func CheckPathInTree(tree *os.Root, path string) error {
	if !filepath.IsLocal(path) || path == "." {
		return fmt.Errorf("%q is not a path inside the repository", path)
	}
	for dir := filepath.Dir(path); dir != "."; dir = filepath.Dir(dir) {
		if info, err := tree.Lstat(dir); err == nil && !info.IsDir() {
			return fmt.Errorf("%q is a symbolic link or a file, not a directory", dir)
		}
	}
	return nil
}

func collectFiles(tree *os.Root, patterns []string) (map[string][]byte, error) {
	files, remainingBytes := map[string][]byte{}, int64(maxCollectedBytes)
	for _, pattern := range patterns {
		paths, err := doublestar.Glob(tree.FS(), pattern, doublestar.WithNoFollow())
		if err != nil {
			return nil, fmt.Errorf("collecting the files that match %q: %w", pattern, err)
		}
		for _, path := range paths {
			info, err := tree.Lstat(path)
			if err != nil || !info.Mode().IsRegular() {
				continue
			}
			if remainingBytes -= info.Size(); remainingBytes < 0 {
				return nil, fmt.Errorf("the files that match %q are larger than the limit of %s", pattern, formatBytes(maxCollectedBytes))
			}
			if files[path], err = tree.ReadFile(path); err != nil {
				return nil, err
			}
		}
	}
	return files, nil
}

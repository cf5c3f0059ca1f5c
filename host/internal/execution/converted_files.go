package execution

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/result"
)

// prepareTree fetches the missing objects of tree, and returns the files that the user's git converts. It adds a
// notice for each filter that fails. prefix is the path of source's repository within the top-level one.
func (w *Workspace) prepareTree(ctx context.Context, source *git.Checkout, tree, prefix string) (*git.Conversions, error) {
	conversions, err := source.PrepareTree(ctx, tree)
	if err != nil {
		return nil, err
	}
	for _, failure := range conversions.Failures {
		var paths []result.Path
		for _, path := range failure.Paths {
			paths = append(paths, result.Path(filepath.Join(prefix, path)))
		}
		w.addDiagnostic(result.CodeFilterFailed.Noticef("the git filter %s failed, so the sandbox has the stored form of %s, and a test that reads it may fail\n%.600v", failure.FilterName, result.FormatList(paths), failure.Err))
	}
	return conversions, nil
}

// writeConvertedFiles replaces the blobs in c with their converted content. The next resetToTree restores the blobs.
func (c *checkout) writeConvertedFiles(conversions *git.Conversions) error {
	tree, err := os.OpenRoot(c.workTree)
	if err != nil {
		return err
	}
	defer tree.Close()
	for path, sourceDir := range conversions.SourceDirs {
		if err := replaceFileContent(tree, path, sourceDir); err != nil {
			return err
		}
	}
	return nil
}

// replaceFileContent replaces the file at path in tree with the one at path in sourceDir, and keeps its mode.
func replaceFileContent(tree *os.Root, path, sourceDir string) error {
	info, err := tree.Lstat(path)
	if err != nil || !info.Mode().IsRegular() { // a symlink may have replaced it on a case-insensitive file system
		return err
	}
	source, err := os.OpenInRoot(sourceDir, path)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := tree.OpenFile(path, os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

// markConvertedFilesUnchanged sets assume-unchanged in the index that commands see. Their git has no filters, and
// would report the converted files as modified.
func (c *checkout) markConvertedFilesUnchanged(ctx context.Context, conversions *git.Conversions) error {
	if len(conversions.SourceDirs) == 0 {
		return nil
	}
	cmd := c.newGitCommand(ctx, "update-index", "--assume-unchanged", "-z", "--stdin")
	cmd.Env = append(cmd.Env, "GIT_INDEX_FILE="+filepath.Join(c.workTree, ".git", "index"))
	cmd.Stdin = strings.NewReader(strings.Join(slices.Collect(maps.Keys(conversions.SourceDirs)), "\x00") + "\x00")
	_, err := git.RunCommand(cmd)
	return err
}

// findFilteredContent returns the path on the host that has the content of file after the user's filter, or "" if the
// snapshot has its blob.
func (s *Snapshot) findFilteredContent(file string) string {
	if s.workspace == nil || !s.workspace.change.Checkout().HasFilters() {
		return ""
	}
	conversions, err := s.workspace.prepareTree(s.workspace.lifetimeCtx, s.workspace.change.Checkout(), s.treeID, "")
	if err != nil {
		s.recordError(err)
		return ""
	}
	if _, isFiltered := slices.BinarySearch(conversions.FilteredPaths, file); !isFiltered || conversions.SourceDirs[file] == "" {
		return ""
	}
	return filepath.Join(conversions.SourceDirs[file], file)
}

// listFilteredFileSizes returns the size of each filtered file of both revisions, which changes when, for example,
// `git lfs pull` replaces a pointer.
func (w *Workspace) listFilteredFileSizes() (sizes []int64) {
	if !w.change.Checkout().HasFilters() {
		return nil
	}
	for _, tree := range []string{w.change.HeadTree, w.change.BaseTree} {
		conversions, err := w.prepareTree(w.lifetimeCtx, w.change.Checkout(), tree, "")
		if err != nil {
			return nil // every command then fails with this error
		}
		for _, file := range conversions.FilteredPaths {
			size := int64(-1)
			if info, err := os.Lstat(filepath.Join(conversions.SourceDirs[file], file)); err == nil && conversions.SourceDirs[file] != "" {
				size = info.Size()
			}
			sizes = append(sizes, size)
		}
	}
	return sizes
}

package git

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// writeHeadTree returns the ID of the head tree, first writing any uncommitted work to the temporary object directory.
func (r *Range) writeHeadTree(ctx context.Context) (string, error) {
	dirty, err := r.hasUncommittedChanges(ctx)
	if err != nil {
		return "", err
	} else if !dirty {
		return r.Repo.resolveTree(ctx, r.Head)
	}
	indexCopy := filepath.Join(r.Repo.tempDir.Path, "index")
	if err := copyIndex(r.Repo.indexPath, indexCopy); err != nil {
		return "", err
	}
	r.Repo.workingTreeIndexPath = indexCopy
	if !r.Options.StagedOnly {
		if _, err := r.Checkout().runInWorkingTree(ctx, append([]string{"add", "--all"}, r.buildPathspec()...)...); err != nil {
			return "", err
		}
	}
	return r.Checkout().runInWorkingTree(ctx, "write-tree")
}

// buildPathspec returns a pathspec for the working tree without Options.ExcludedDirs and the temporary directory.
func (r *Range) buildPathspec() []string {
	spec := []string{"--", ":/"}
	for _, dir := range append(r.Options.ExcludedDirs, r.Repo.tempDir.Path) {
		if rel, err := filepath.Rel(r.Repo.Root, dir); err == nil && rel != "." && filepath.IsLocal(rel) {
			// git add refuses to exclude an ignored path by name, but not by pattern.
			pattern := `:(top,exclude,glob)[\` + rel[:1] + "]" + globEscaper.Replace(rel[1:])
			spec = append(spec, pattern, pattern+"/**")
		}
	}
	return spec
}

var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)

// ListUnmergedPaths returns the paths that have unresolved conflicts in the index. A change that ends at a commit has none.
func (r *Range) ListUnmergedPaths(ctx context.Context) ([]string, error) {
	if r.Options.Head != "" {
		return nil, nil
	}
	out, err := r.Repo.Run(ctx, "ls-files", "--unmerged", "-z")
	var paths []string
	for entry := range strings.SplitSeq(out, "\x00") {
		if _, path, found := strings.Cut(entry, "\t"); found {
			paths = append(paths, path)
		}
	}
	return paths, err
}

// hasUncommittedChanges reports whether the change may include work that is not in Head. It also enforces MaxFiles,
// because writing that many objects would be slow.
func (r *Range) hasUncommittedChanges(ctx context.Context) (bool, error) {
	if r.Options.StagedOnly || r.Options.Head != "" {
		return r.Options.StagedOnly, nil
	}
	args := []string{"status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty"}
	out, err := r.Checkout().runInWorkingTree(ctx, append(args, r.buildPathspec()...)...)
	if err == nil && strings.Count(out, "\x00") > MaxFiles {
		err = errTooManyFiles
	}
	return out != "", err
}

// copyIndex copies the index file with its modification time, which git uses to detect racily clean entries.
func copyIndex(from, to string) error {
	info, err := os.Stat(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if err := os.WriteFile(to, content, 0o600); err != nil {
		return err
	}
	return os.Chtimes(to, info.ModTime(), info.ModTime())
}

// resolveTree returns the tree ID of commit, or the empty tree if commit is "".
func (r *Repo) resolveTree(ctx context.Context, commit string) (string, error) {
	if commit == "" {
		return r.Run(ctx, "mktree")
	}
	raw, err := r.ReadBlob(commit)
	tree, _, _ := strings.Cut(strings.TrimPrefix(string(raw), "tree "), "\n")
	return tree, err
}

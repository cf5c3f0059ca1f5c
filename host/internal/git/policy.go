package git

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// PolicyCommit returns the commit that policy is read from: the trunk's tip, else the base, else "".
func (r *Range) PolicyCommit() string { return cmp.Or(r.Trunk.Commit, r.Base) }

// ReadPolicyFile returns the content of path in the policy commit, or nil if it does not exist.
func (r *Range) ReadPolicyFile(path string) ([]byte, error) {
	return r.Repo.ReadCommittedFile(r.PolicyCommit(), path)
}

// ReadCommittedFile returns the content of path in commit, following symlinks within the repository. It returns nil if
// the file does not exist or commit is empty.
func (r *Repo) ReadCommittedFile(commit, path string) ([]byte, error) {
	for linkCount := 0; commit != ""; linkCount++ {
		e, err := r.LookupEntry(commit, path)
		if err != nil {
			return nil, err
		} else if e.Mode == 0 {
			return nil, r.checkParentDirs(commit, path)
		} else if e.Mode != ModeSymlink {
			return r.ReadFile(commit, path)
		}
		target, err := r.ReadBlob(e.ID)
		if err != nil {
			return nil, err
		}
		next := filepath.Join(filepath.Dir(path), string(target))
		if linkCount == 8 || filepath.IsAbs(string(target)) || !filepath.IsLocal(next) {
			return nil, fmt.Errorf("%s is a link to %q, which is not a file of the repository; commit the file itself", path, target)
		}
		path = next
	}
	return nil, nil
}

// checkParentDirs returns an error if a parent directory of path is a submodule or a symlink. A checkout may have a
// file at such a path, so it must not be treated as absent.
func (r *Repo) checkParentDirs(commit, path string) error {
	for dir := filepath.Dir(path); dir != "."; dir = filepath.Dir(dir) {
		if e, err := r.LookupEntry(commit, dir); err != nil {
			return err
		} else if e.Mode == ModeSymlink || e.Mode == ModeSubmodule {
			return fmt.Errorf("%s cannot be read from git, since %s is a link or a submodule; commit the file itself", path, dir)
		}
	}
	return nil
}

// ReadHeadFile returns the head version of the top-level file called name, and the copy on disk if git does not track
// it. Each is nil if it does not exist.
func (r *Range) ReadHeadFile(name string) (head, untracked []byte, err error) {
	staged, err := r.Repo.store.readObject(":0:" + name)
	if err != nil {
		return nil, nil, err
	}
	head, err = r.Repo.readWorkingTreeFile(name)
	if staged.id == "" {
		untracked = head
	}
	switch {
	case err != nil:
	case r.Options.StagedOnly:
		// The index stores a symlink as its target path, so read the target instead.
		if target, _ := os.Readlink(filepath.Join(r.Repo.Root, name)); target != "" && target == string(staged.content) {
			staged, err = r.Repo.store.readObject(":0:" + filepath.Clean(target))
		}
		head = staged.content
	case r.Options.Head != "":
		head, err = r.Repo.ReadCommittedFile(r.Head, name)
	}
	return head, untracked, err
}

// readWorkingTreeFile returns the file called name, or nil if it does not exist. It follows no symlink out of the
// working tree.
func (r *Repo) readWorkingTreeFile(name string) ([]byte, error) {
	root, err := os.OpenRoot(r.Root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	content, err := root.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

// Package gittree reads and compares git trees.
package gittree

import (
	"cmp"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/git"
)

// Reader reads git trees and records the first error, so that callers need to check only once.
type Reader struct {
	repo *git.Repo
	err  error
}

// NewReader returns a reader of the trees of repo.
func NewReader(repo *git.Repo) *Reader { return &Reader{repo: repo} }

// Err returns the first error of any read.
func (r *Reader) Err() error { return r.err }

// LookupEntry returns the entry of file in tree. Its Mode is 0 if there is none.
func (r *Reader) LookupEntry(tree, file string) git.Entry {
	e, err := r.repo.LookupEntry(tree, file)
	r.err = cmp.Or(r.err, err)
	return e
}

// ReadBlob returns the content of the blob id.
func (r *Reader) ReadBlob(id string) []byte {
	content, err := r.repo.ReadBlob(id)
	r.err = cmp.Or(r.err, err)
	return content
}

// ListEntries returns the entries of dir in tree, or nil if tree is empty.
func (r *Reader) ListEntries(tree, dir string) map[string]git.Entry {
	if tree == "" {
		return nil
	}
	entries, err := r.repo.ListEntries(tree, dir)
	r.err = cmp.Or(r.err, err)
	return entries
}

// ReadFile returns the content of file, following symlinks, or nil if it is not a regular file.
func (r *Reader) ReadFile(tree, file string) []byte {
	file, _ = r.ResolveSymlinks(tree, file)
	if e := r.LookupEntry(tree, file); e.Mode.IsRegular() {
		return r.ReadBlob(e.ID)
	}
	return nil
}

// ResolveSymlinks returns the final target of file, or "" if that is outside tree, and the symlinks traversed.
func (r *Reader) ResolveSymlinks(tree, file string) (resolved string, links []string) {
	for rest := file; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		resolved = path.Join(resolved, name)
		if !filepath.IsLocal(resolved) {
			return "", links
		}
		switch e := r.LookupEntry(tree, resolved); e.Mode {
		case git.ModeSubmodule:
			return resolved, links
		case git.ModeSymlink:
			target := string(r.ReadBlob(e.ID))
			links = append(links, resolved)
			if path.IsAbs(target) || len(links) > 8 {
				return "", links
			}
			resolved, rest = path.Dir(resolved), strings.TrimSuffix(target+"/"+rest, "/")
		}
	}
	return resolved, links
}

// HasCaseCollision reports whether tree has a name that differs from a component of file only in case. On macOS one
// would overwrite the other.
func (r *Reader) HasCaseCollision(tree, file string) bool {
	for ; file != "."; file = path.Dir(file) {
		for name := range r.ListEntries(tree, path.Dir(file)) {
			if component := path.Base(file); name != component && strings.EqualFold(name, component) {
				return true
			}
		}
	}
	return false
}

// Difference is a non-directory path whose entry differs between two trees.
type Difference struct {
	Path               string
	FromEntry, ToEntry git.Entry
}

// HasDifference reports whether match accepts a difference between the trees from and to, visiting them in path order
// with dir as the prefix. A rename is a deletion and an addition.
func (r *Reader) HasDifference(from, to, dir string, match func(Difference) bool) bool {
	oldEntries, newEntries := r.ListEntries(from, "."), r.ListEntries(to, ".")
	names := slices.AppendSeq(slices.Collect(maps.Keys(oldEntries)), maps.Keys(newEntries))
	names = slices.DeleteFunc(names, func(name string) bool { return oldEntries[name] == newEntries[name] })
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		d := Difference{dir + name, oldEntries[name], newEntries[name]}
		var oldDir, newDir git.Entry
		if d.FromEntry.Mode == git.ModeDirectory {
			oldDir, d.FromEntry = d.FromEntry, oldDir
		}
		if d.ToEntry.Mode == git.ModeDirectory {
			newDir, d.ToEntry = d.ToEntry, newDir
		}
		if d.FromEntry != d.ToEntry && match(d) || r.HasDifference(oldDir.ID, newDir.ID, d.Path+"/", match) {
			return true
		}
	}
	return false
}

// ListDifferences returns the paths that differ between the trees from and to and satisfy match.
func (r *Reader) ListDifferences(from, to string, match func(string) bool) (paths []string) {
	r.HasDifference(from, to, "", func(d Difference) bool {
		if match(d.Path) {
			paths = append(paths, d.Path)
		}
		return false
	})
	return paths
}

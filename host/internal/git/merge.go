package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/proven/proven/host/internal/result"
)

// ErrMergeUnsupported is the error of MergeWithTrunk if git has no `merge-tree --write-tree`.
var ErrMergeUnsupported = errors.New("merging without a checkout needs git 2.38 or later; upgrade git, or merge the trunk")

// ConflictError is the error of a merge that has conflicts.
type ConflictError struct {
	TrunkName string
	// Paths is empty for a conflict that concerns no single file, such as some renames of a directory.
	Paths []result.Path
}

func (e *ConflictError) Error() string {
	location := ""
	if len(e.Paths) > 0 {
		location = " in " + result.FormatList(e.Paths)
	}
	return fmt.Sprintf("the change conflicts with %s%s; merge it and resolve the conflicts", e.TrunkName, location)
}

// IsMerged reports whether c is a result of MergeWithTrunk.
func (c *Change) IsMerged() bool { return c.beforeMerge != nil }

// BeforeMerge returns the change as the user has it: c, unless c is a result of MergeWithTrunk.
func (c *Change) BeforeMerge() *Change {
	if c.IsMerged() {
		return c.beforeMerge
	}
	return c
}

// MergeWithTrunk returns the change that merging c would make to the trunk: its base is the trunk's tip, and its head
// is a merge commit in the temporary object directory. Uncommitted work stays uncommitted, on top of that commit. The
// error is a *ConflictError or ErrMergeUnsupported if there is no such merge.
func (c *Change) MergeWithTrunk(ctx context.Context) (*Change, error) {
	commitRange := *c.Range
	commitRange.MergeBase, commitRange.IsBehindTrunk = c.Trunk.Commit, false
	merged := &Change{Range: &commitRange, Commits: c.Commits, beforeMerge: c}
	parents, err := c.listWorkingTreeParents()
	if err != nil {
		return nil, err
	}
	source := c.Head
	if c.IsDirty || len(parents) > 1 {
		if source, err = c.Repo.writeCommit(ctx, c.HeadTree, "Add the uncommitted work", parents...); err != nil {
			return nil, err
		}
	}
	if merged.HeadTree, err = c.mergeCommits(ctx, c.Trunk.Commit, source); err != nil {
		return nil, err
	}
	if merged.Head, err = c.writeMergeCommit(ctx, source, merged.HeadTree); err != nil {
		return nil, err
	}
	committedTree, err := c.Repo.resolveTree(ctx, merged.Head)
	if err != nil {
		return nil, err
	}
	merged.IsDirty = merged.HeadTree != committedTree
	return merged.WithBase(ctx, c.Trunk.Commit)
}

// writeMergeCommit returns the commit that merges Head into the trunk. sourceMergeTree is the merge of source.
// It returns Head if only the uncommitted work resolves a conflict, or on the trunk's own branch, whose checked-out
// commit identifies its owner; the trunk's newer commits then count as uncommitted work.
func (c *Change) writeMergeCommit(ctx context.Context, source, sourceMergeTree string) (_ string, err error) {
	tree := sourceMergeTree
	switch {
	case c.IsOnTrunk:
		return c.Head, nil
	case c.Head == c.MergeBase:
		return c.Trunk.Commit, nil
	case source != c.Head:
		tree, err = c.mergeCommits(ctx, c.Trunk.Commit, c.Head)
	}
	if errors.As(err, new(*ConflictError)) {
		return c.Head, nil
	} else if err != nil {
		return "", err
	}
	return c.Repo.writeCommit(ctx, tree, fmt.Sprintf("Merge %s into %s", c.Head, c.Trunk.Commit), c.Trunk.Commit, c.Head)
}

// WithBase returns a copy of c whose files are compared with the commit base.
func (c *Change) WithBase(ctx context.Context, base string) (_ *Change, err error) {
	commitRange, rebased := *c.Range, *c
	commitRange.Base, rebased.Range = base, &commitRange
	if rebased.BaseTree, err = c.Repo.resolveTree(ctx, base); err != nil {
		return nil, err
	}
	rebased.Files, err = c.Repo.DiffTrees(ctx, rebased.BaseTree, c.HeadTree)
	return &rebased, err
}

// mergeConfigArgs restores git's defaults. Renormalizing would run filters, and merge.default may name a program.
var mergeConfigArgs = []string{
	"-c", "merge.renormalize=false", "-c", "merge.default=text", "-c", "merge.renames=true", "-c", "merge.renameLimit=7000",
	"-c", "merge.directoryRenames=conflict", "-c", "diff.algorithm=histogram",
}

// mergeCommits returns the tree that merges the commits ours and theirs. Only git's built-in merge drivers run.
func (c *Change) mergeCommits(ctx context.Context, ours, theirs string) (string, error) {
	dir, err := c.Repo.createIsolatedDir()
	if err == nil {
		err = c.writeMergeAttributes(dir.workTree)
	}
	if err != nil {
		return "", err
	}
	out, err := RunCommand(dir.newCommand(ctx, append(slices.Clone(mergeConfigArgs), "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs)...))
	switch fields := splitRecords(out); {
	case hasExitCode(err, exitCodeUsage):
		return "", ErrMergeUnsupported
	case hasExitCode(err, 1) && len(fields) > 0:
		conflict := &ConflictError{TrunkName: c.Trunk.Name}
		for _, name := range fields[1:] {
			conflict.Paths = append(conflict.Paths, result.Path(name))
		}
		return "", conflict
	default:
		return strings.TrimSuffix(out, "\x00"), err
	}
}

var mergeDriverPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`merge=[^ \t\r\n]*`) })

// writeMergeAttributes copies into workTree the trunk's .gitattributes files that apply to the files of c. It replaces
// each custom merge driver with the text driver, as a forge does: a driver may be a script of the change.
func (c *Change) writeMergeAttributes(workTree string) error {
	seenDirs := map[string]bool{}
	for _, file := range c.Files {
		for dir := path.Dir(file.Path); !seenDirs[dir] && filepath.IsLocal(dir); dir = path.Dir(dir) {
			seenDirs[dir] = true
			content, err := c.Repo.ReadFile(c.Trunk.Commit, path.Join(dir, ".gitattributes"))
			if err != nil {
				return err
			} else if content == nil {
				continue
			}
			content = mergeDriverPattern().ReplaceAllFunc(content, func(attribute []byte) []byte {
				if name := string(attribute); name == "merge=union" || name == "merge=binary" {
					return attribute
				}
				return []byte("merge=text")
			})
			target := filepath.Join(workTree, dir)
			if err := errors.Join(os.MkdirAll(target, 0o700), os.WriteFile(filepath.Join(target, ".gitattributes"), content, 0o600)); err != nil {
				return err
			}
		}
	}
	return nil
}

var commitTimePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^committer .*> (\d+) `) })

// writeCommit writes a commit to the temporary object directory. It has the time of its newest parent, so that the same
// arguments give the same ID in every review, and cached results stay valid.
func (r *Repo) writeCommit(ctx context.Context, tree, message string, parents ...string) (string, error) {
	header, timestamp := "tree "+tree+"\n", int64(0)
	for _, parent := range parents {
		raw, err := r.ReadBlob(parent)
		if err != nil {
			return "", err
		}
		if match := commitTimePattern().FindSubmatch(raw); match != nil {
			parentTimestamp, _ := strconv.ParseInt(string(match[1]), 10, 40) // an out-of-range time is clamped
			timestamp = max(timestamp, parentTimestamp)
		}
		header += "parent " + parent + "\n"
	}
	identity := fmt.Sprintf("Proven <proven@localhost> %d +0000", timestamp)
	return runWithInput(r.NewCommand(ctx, "hash-object", "-t", "commit", "-w", "--stdin"), fmt.Sprintf("%sauthor %s\ncommitter %[2]s\n\n%s\n", header, identity, message))
}

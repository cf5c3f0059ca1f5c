package git

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/proven/proven/sdk"
)

// These are the size limits of one change.
const (
	MaxFiles     = 100_000
	MaxDiffBytes = 512 << 20
	// maxContentBytes plus MaxDiffBytes stays under the 2 GiB limit of a message to a plugin.
	maxContentBytes = 1 << 30
)

var (
	errContentTooLarge = fmt.Errorf("the changed files hold more than %d MiB, the limit of one review; review them in parts with --base and --head", maxContentBytes>>20)
	errTooManyFiles    = fmt.Errorf("the change has more than %d files, the limit of one review; ignore build output in .gitignore, or review it in parts with --base and --head", MaxFiles)
	errDiffTooLarge    = fmt.Errorf("the change's diff is larger than %d MiB, the limit of one review; review it in parts with --base and --head", MaxDiffBytes>>20)
)

// Change is the difference between a base and a head tree, with its files and commits.
type Change struct {
	*Range
	// BaseTree and HeadTree are the IDs of the base and head trees.
	BaseTree, HeadTree string
	// IsDirty is set when HeadTree includes uncommitted work and so differs from the tree of Head.
	IsDirty bool
	// Files is sorted by path.
	Files []*File
	// Commits lists the non-merge commits from Base to Head, oldest first.
	Commits []Commit

	// beforeMerge is set by MergeWithTrunk.
	beforeMerge *Change
}

// Commit is one commit of the change.
type Commit struct{ ID, Author, Message string }

// Subject returns the first line of the commit message.
func (c Commit) Subject() string {
	subject, _, _ := strings.Cut(c.Message, "\n")
	return subject
}

// Status is the kind of change made to a file.
type Status string

// These are the values of Status. A change of only the mode or type is Modified.
const (
	Added    Status = "added"
	Modified Status = "modified"
	Deleted  Status = "deleted"
	Renamed  Status = "renamed"
)

// File is one changed path.
type File struct {
	// Path is the head path, or the base path of a deleted file. OldPath is set only for a rename.
	Path, OldPath string
	Status        Status
	// Old and New are the base and head tree entries; Mode is 0 where the file does not exist.
	Old, New Entry
	// IsBinary is determined from the content only, never from git attributes.
	IsBinary bool
	Hunks    []*sdk.Hunk
}

// ReadChange reads the change's files and commits. FindBase must have succeeded.
func (r *Range) ReadChange(ctx context.Context) (*Change, error) {
	c := &Change{Range: r}
	var g errgroup.Group
	g.Go(func() error { return c.readFiles(ctx) })
	g.Go(func() error { return c.readCommits(ctx) })
	g.Go(func() error { _, err := r.Repo.ID(); return err })
	if err := g.Wait(); err != nil {
		return nil, err
	}
	if len(c.Files) == 0 && r.isTrunkUnreliable() {
		return nil, fmt.Errorf("this shallow clone treats its own branch %s as the trunk, so the change is empty; run `git fetch --unshallow origin` and name the trunk with --trunk, or the base commit with --base", r.Branch)
	}
	return c, nil
}

func (c *Change) readFiles(ctx context.Context) (err error) {
	if c.HeadTree, err = c.writeHeadTree(ctx); err != nil {
		return err
	}
	if c.BaseTree, err = c.Repo.resolveTree(ctx, c.Base); err != nil {
		return err
	}
	headTree, err := c.Repo.resolveTree(ctx, c.Head)
	c.IsDirty = c.HeadTree != headTree
	if err != nil || c.HeadTree == c.BaseTree {
		return err
	}
	c.Files, err = c.Repo.DiffTrees(ctx, c.BaseTree, c.HeadTree)
	return err
}

func (c *Change) readCommits(ctx context.Context) error {
	if c.Head == c.Base || c.Head == "" {
		return nil
	}
	args := []string{"rev-list", "--reverse", "--no-merges", "--format=%H%x00%an <%ae>%x00%B%x00", c.Head}
	if c.Base != "" {
		args = append(args, "^"+c.Base)
	}
	out, err := c.Repo.Run(ctx, append(args, "--")...)
	for fields := range slices.Chunk(strings.Split(out, "\x00"), 3) {
		if len(fields) == 3 {
			id := fields[0][strings.LastIndexByte(fields[0], '\n')+1:]
			c.Commits = append(c.Commits, Commit{id, fields[1], strings.TrimSpace(fields[2])})
		}
	}
	return err
}

// File returns the changed file at path, or nil.
func (c *Change) File(path string) *File {
	i, found := slices.BinarySearchFunc(c.Files, path, func(f *File, path string) int { return strings.Compare(f.Path, path) })
	if !found {
		return nil
	}
	return c.Files[i]
}

// ReadFile returns the content of the regular file at path in the head tree, or nil if there is none.
func (c *Change) ReadFile(path string) ([]byte, error) { return c.Repo.ReadFile(c.HeadTree, path) }

// ReadBaseFile returns the content of the regular file at path in the base tree, or nil if there is none.
func (c *Change) ReadBaseFile(path string) ([]byte, error) { return c.Repo.ReadFile(c.BaseTree, path) }

// Paths returns Path, followed by OldPath for a rename.
func (f *File) Paths() []string {
	if f.OldPath != "" {
		return []string{f.Path, f.OldPath}
	}
	return []string{f.Path}
}

// BasePath returns the file's path in the base tree.
func (f *File) BasePath() string { return f.Paths()[len(f.Paths())-1] }

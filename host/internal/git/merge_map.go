package git

import (
	"context"
	"errors"
	"slices"
)

// MergeMap translates locations and patches from the head of a merged change to the user's own files. For a change
// that is not merged, every location is unchanged. It is not safe for concurrent use.
type MergeMap struct {
	merged, own *Change
	// renames lists the files that the trunk renamed; it is nil until loaded.
	renames []*File
	// trunkEdits maps a path in the merge to the edits that lead from the user's version of the file to it.
	trunkEdits map[string][]Edit
}

// NewMergeMap returns the map from the head of c to that of c.BeforeMerge().
func NewMergeMap(c *Change) *MergeMap {
	return &MergeMap{merged: c, own: c.BeforeMerge(), trunkEdits: map[string][]Edit{}}
}

// Location is a range of lines in a file. A StartLine of 0 means the whole file.
type Location struct {
	Path               string
	StartLine, EndLine int
}

// Origin tells whether the user's own files have the code at a location in the merge.
type Origin int

// These are the values of Origin.
const (
	// OriginBranch is code that the user's file has.
	OriginBranch Origin = iota
	// OriginTrunkLines is code that the trunk added to a file that the user has.
	OriginTrunkLines
	// OriginTrunkFile is a file that only the trunk has.
	OriginTrunkFile
)

// MapLocation returns the location in the user's files that corresponds to location in the merge. Lines that only the
// trunk has map to the lines that they replace, or to the line before them. A file that only the trunk has keeps its
// location.
func (m *MergeMap) MapLocation(ctx context.Context, location Location) (Location, Origin, error) {
	ownPath, err := m.findOwnPath(ctx, location.Path)
	if err != nil || ownPath == "" {
		return location, OriginTrunkFile, err
	} else if location.StartLine == 0 {
		return Location{Path: ownPath}, OriginBranch, nil
	}
	edits, err := m.listTrunkEdits(ctx, ownPath, location.Path)
	startLine, endLine, origin := mapLineRange(edits, location.StartLine, max(location.StartLine, location.EndLine))
	return Location{ownPath, startLine, endLine}, origin, err
}

// mapLineRange maps the head's lines startLine to endLine to a non-empty range of the base.
func mapLineRange(edits []Edit, startLine, endLine int) (start, end int, origin Origin) {
	start, _, _ = MapLineToBase(edits, startLine)
	_, end, _ = MapLineToBase(edits, endLine)
	end = max(end, 1)
	if slices.ContainsFunc(edits, func(e Edit) bool { return e.HeadStartLine <= startLine && endLine < e.HeadStartLine+e.AddedCount }) {
		origin = OriginTrunkLines
	}
	return min(start, end), end, origin
}

// findOwnPath returns the user's path of the file at mergedPath, or "" if only the trunk has it.
func (m *MergeMap) findOwnPath(ctx context.Context, mergedPath string) (string, error) {
	isOnlyInMerge, err := m.isOnlyIn(m.merged.HeadTree, m.own.HeadTree, mergedPath)
	if err != nil || !isOnlyInMerge {
		return mergedPath, err
	}
	rename, err := m.findRename(ctx, func(f *File) bool { return f.Path == mergedPath })
	if rename == nil {
		return "", err
	}
	return rename.OldPath, err
}

// FindMergedPath returns the path in the merge of the user's file at ownPath.
func (m *MergeMap) FindMergedPath(ctx context.Context, ownPath string) (string, error) {
	isOnlyOnBranch, err := m.isOnlyIn(m.own.HeadTree, m.merged.HeadTree, ownPath)
	if err != nil || !isOnlyOnBranch {
		return ownPath, err
	}
	rename, err := m.findRename(ctx, func(f *File) bool { return f.OldPath == ownPath })
	if rename == nil {
		return ownPath, err
	}
	return rename.Path, err
}

func (m *MergeMap) isOnlyIn(tree, otherTree, path string) (bool, error) {
	if tree == otherTree {
		return false, nil
	}
	entry, err := m.own.Repo.LookupEntry(tree, path)
	otherEntry, otherErr := m.own.Repo.LookupEntry(otherTree, path)
	return entry.Mode != 0 && otherEntry.Mode == 0, errors.Join(err, otherErr)
}

func (m *MergeMap) findRename(ctx context.Context, match func(*File) bool) (*File, error) {
	if m.renames == nil {
		renames, err := m.own.Repo.runDiffTree(ctx, "--diff-filter=R", m.own.HeadTree, m.merged.HeadTree)
		if err != nil {
			return nil, err
		}
		m.renames = append([]*File{}, renames...)
	}
	if i := slices.IndexFunc(m.renames, match); i >= 0 {
		return m.renames[i], nil
	}
	return nil, nil
}

// listTrunkEdits compares one file only, because all of the trunk's changes may exceed the limits of a diff.
func (m *MergeMap) listTrunkEdits(ctx context.Context, ownPath, mergedPath string) ([]Edit, error) {
	if edits, isCached := m.trunkEdits[mergedPath]; isCached {
		return edits, nil
	}
	ownEntry, ownErr := m.own.Repo.LookupEntry(m.own.HeadTree, ownPath)
	mergedEntry, mergedErr := m.own.Repo.LookupEntry(m.merged.HeadTree, mergedPath)
	if err := errors.Join(ownErr, mergedErr); err != nil || ownEntry.ID == mergedEntry.ID || !mergedEntry.Mode.IsRegular() {
		return nil, err
	}
	files, err := m.own.Repo.runDiffTree(ctx, m.own.HeadTree, m.merged.HeadTree, "--", ":(literal)"+ownPath, ":(literal)"+mergedPath)
	if i := slices.IndexFunc(files, func(f *File) bool { return f.Path == mergedPath }); i >= 0 {
		m.trunkEdits[mergedPath] = files[i].Edits()
	}
	return m.trunkEdits[mergedPath], err
}

// RebasePatch applies patch, a unified diff of the merge, to the user's files as git cherry-pick would, and returns
// the files that this changes. The error is a *ConflictError if patch touches code that only the trunk has.
func (m *MergeMap) RebasePatch(ctx context.Context, patch string) ([]*File, error) {
	repo := m.own.Repo
	patchedTree, err := repo.applyPatch(ctx, m.merged.HeadTree, patch)
	if err != nil {
		return nil, err
	}
	root, err := repo.writeCommit(ctx, m.merged.HeadTree, "Merge the trunk")
	if err != nil {
		return nil, err
	}
	ours, oursErr := repo.writeCommit(ctx, m.own.HeadTree, "Revert the trunk's commits", root)
	theirs, theirsErr := repo.writeCommit(ctx, patchedTree, "Apply the patch", root)
	if err := errors.Join(oursErr, theirsErr); err != nil {
		return nil, err
	}
	// With no files, no attributes apply: the union driver would hide a conflict.
	tree, err := (&Change{Range: m.own.Range}).mergeCommits(ctx, ours, theirs)
	if err != nil {
		return nil, err
	}
	return repo.DiffTrees(ctx, m.own.HeadTree, tree)
}

// applyPatch returns the tree that results from applying the unified diff patch to tree.
func (r *Repo) applyPatch(ctx context.Context, tree, patch string) (string, error) {
	dir, err := r.createIsolatedDir()
	if err != nil {
		return "", err
	}
	if _, err := RunCommand(dir.newCommand(ctx, "read-tree", tree)); err != nil {
		return "", err
	}
	if _, err := runWithInput(dir.newCommand(ctx, "-c", "apply.ignoreWhitespace=no", "apply", "--cached", "--whitespace=nowarn"), patch); err != nil {
		return "", err
	}
	return RunCommand(dir.newCommand(ctx, "write-tree", "--missing-ok"))
}

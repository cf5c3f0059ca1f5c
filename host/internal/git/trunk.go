package git

import (
	"context"
	"fmt"
	"strings"
)

// Trunk is the branch that the change will be merged into, and that supplies its policy.
type Trunk struct {
	// Name is the name shown in messages, such as origin/main.
	Name string
	// Commit is the ID of its tip, or empty if Name does not resolve.
	Commit string
	// branch is the name without the remote, or empty if the trunk is not a branch.
	branch string
}

// Branch returns the trunk's name without the remote, or "" if it is not a branch.
func (t Trunk) Branch() string { return t.branch }

// FormatFetchCommand returns the git command that fetches the trunk into this clone.
func (t Trunk) FormatFetchCommand() string {
	return fmt.Sprintf("git fetch origin %s:refs/remotes/origin/%[1]s", strings.TrimPrefix(t.Name, "origin/"))
}

// findDefaultTrunk returns the trunk to use without --trunk. It looks up full ref names, so that a tag called main
// cannot shadow the branch.
func (r *Repo) findDefaultTrunk(ctx context.Context, ci CI) (Trunk, error) {
	refs := []string{"refs/remotes/origin/HEAD", "refs/remotes/origin/main", "refs/remotes/origin/master", "refs/heads/main", "refs/heads/master"}
	missing := Trunk{Name: "origin/main"}
	if ci.TargetBranch != "" {
		refs, missing.Name = []string{"refs/remotes/origin/" + ci.TargetBranch, "refs/heads/" + ci.TargetBranch}, "origin/"+ci.TargetBranch
	}
	for _, ref := range refs {
		commit, err := r.ResolveCommit(ref)
		if err == nil && commit != "" && ref == "refs/remotes/origin/HEAD" {
			ref, err = r.resolveRefName(ctx, ref)
		}
		if err != nil || commit != "" {
			return newTrunk(ref, commit), err
		}
	}
	return missing, nil
}

// isTrunkUnreliable reports whether the branch under review is the trunk only because of origin/HEAD in a shallow
// clone, which may have no other branch to point to.
func (r *Range) isTrunkUnreliable() bool {
	opt := r.Options
	return r.Repo.IsShallow && r.IsOnTrunk && r.Branch != "main" && r.Branch != "master" &&
		!opt.StagedOnly && opt.Base == "" && opt.Trunk == "" && opt.CI.PreviousCommit == ""
}

func newTrunk(ref, commit string) Trunk {
	if name, ok := strings.CutPrefix(ref, "refs/remotes/"); ok {
		_, branch, _ := strings.Cut(name, "/")
		return Trunk{name, commit, branch}
	}
	if name, ok := strings.CutPrefix(ref, "refs/heads/"); ok {
		return Trunk{name, commit, name}
	}
	return Trunk{Name: ref, Commit: commit}
}

// resolveRefName returns the full name of the ref that rev names, or "" if rev is not a ref.
func (r *Repo) resolveRefName(ctx context.Context, rev string) (string, error) {
	return r.runQuery(ctx, "rev-parse", "--verify", "--quiet", "--symbolic-full-name", "--end-of-options", rev)
}

// resolveNamedTrunk resolves name, the value of --trunk. It fails if that would compare the change with itself.
func (r *Range) resolveNamedTrunk(ctx context.Context, name string, defaultTrunk Trunk) (Trunk, error) {
	commit, err := r.Repo.ResolveCommit(name)
	if err != nil || commit == "" {
		return Trunk{Name: name}, err
	}
	ref, err := r.Repo.resolveRefName(ctx, name)
	if err != nil {
		return Trunk{}, err
	}
	t := newTrunk(ref, commit)
	t.Name = name
	partOfChange, err := r.isPartOfChange(ctx, t, defaultTrunk)
	if err == nil && partOfChange {
		err = fmt.Errorf("--trunk %s names the work under review; name the branch that it will be merged into (if this is that branch, run `git remote set-head origin BRANCH`), or use --base to choose the base commit", name)
	}
	return t, err
}

// isPartOfChange reports whether t is the branch under review or one of its unmerged commits.
func (r *Range) isPartOfChange(ctx context.Context, t, defaultTrunk Trunk) (bool, error) {
	switch relative := strings.TrimRight(t.Name, "^~0123456789"); {
	case relative == "HEAD" || relative == "@":
		return true, nil
	case t.branch != "" && t.branch == defaultTrunk.branch:
		return false, nil
	case t.branch != "" && t.branch == r.Branch:
		// With no other trunk and no remote, the one branch is the trunk.
		origin, err := r.Repo.ReadConfig(ctx, "remote.origin.url")
		return defaultTrunk.Commit != "" || origin != "", err
	case t.branch != "" && t.Commit != r.Head:
		return false, nil
	case t.branch != "":
		// A new branch may be at its trunk's tip, but then it has uncommitted work.
		if dirty, err := r.hasUncommittedChanges(ctx); err != nil || dirty {
			return false, err
		}
	}
	if defaultTrunk.Commit == "" || r.Head == "" {
		return t.Commit == r.Head, nil
	}
	headMergeBase, err := r.Repo.findMergeBase(ctx, t.Commit, r.Head)
	if err != nil || headMergeBase != t.Commit {
		return false, err
	}
	trunkMergeBase, err := r.Repo.findMergeBase(ctx, t.Commit, defaultTrunk.Commit)
	return trunkMergeBase != t.Commit, err
}

// findMergeBase returns the merge base of commits a and b, or "" if they have none in this clone.
func (r *Repo) findMergeBase(ctx context.Context, a, b string) (string, error) {
	if a == b {
		return a, nil
	}
	return r.runQuery(ctx, "merge-base", a, b)
}

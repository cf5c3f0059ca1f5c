package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
)

// Options selects the change. The zero value selects everything from the merge base with the trunk to the working tree.
type Options struct {
	Base, Head, Trunk string
	StagedOnly        bool
	CI                CI
	// ExcludedDirs lists the absolute paths of directories that are never part of the change.
	ExcludedDirs []string
}

// Range holds the commits that bound a change, before its files are read.
type Range struct {
	Repo  *Repo
	Trunk Trunk
	// Base and Head are commit IDs; each is empty if there is no such commit yet.
	Base, Head string
	// MergeBase is the merge base of Head and the trunk, regardless of --base. It is empty if unknown.
	MergeBase string
	// Branch is the branch under review; empty when there is none.
	Branch string
	// IsOnTrunk is set when Branch is the trunk's branch, except in a pull request's CI.
	IsOnTrunk bool
	// IsBehindTrunk is set when Base was derived from the trunk, and the trunk has moved since.
	IsBehindTrunk bool
	Options       Options
}

// ResolveRange resolves options to a head commit, a trunk and their merge base.
func (r *Repo) ResolveRange(ctx context.Context, options Options) (*Range, error) {
	commitRange := &Range{Repo: r, Options: options}
	if err := commitRange.resolveHead(ctx); err != nil {
		return nil, err
	}
	var err error
	if commitRange.Trunk, err = r.findDefaultTrunk(ctx, options.CI); err == nil && options.Trunk != "" {
		commitRange.Trunk, err = commitRange.resolveNamedTrunk(ctx, options.Trunk, commitRange.Trunk)
	}
	if err == nil && commitRange.Trunk.Commit != "" && commitRange.Head != "" {
		commitRange.MergeBase, err = r.findMergeBase(ctx, commitRange.Trunk.Commit, commitRange.Head)
	}
	commitRange.IsOnTrunk = commitRange.Branch != "" && commitRange.Branch == commitRange.Trunk.branch && options.CI.TargetBranch == ""
	return commitRange, err
}

func (r *Range) resolveHead(ctx context.Context) (err error) {
	opt := r.Options
	if opt.StagedOnly && opt.Head != "" {
		return errors.New("--staged and --head name different changes; use one of them")
	}
	rev := cmp.Or(opt.Head, "HEAD")
	if r.Head, err = r.Repo.ResolveCommit(rev); err != nil {
		return err
	}
	if r.Head == "" && opt.Head != "" {
		return r.Repo.newUnknownCommitError("--head", rev)
	}
	ref := ""
	if r.Head != "" {
		ref, err = r.Repo.resolveRefName(ctx, rev)
	} else if ref, err = r.Repo.Run(ctx, "symbolic-ref", "HEAD"); err == nil {
		// An unborn branch has no ref. If the ref exists, its commit is missing or corrupt.
		if id, _ := r.Repo.runQuery(ctx, "rev-parse", "--verify", "--quiet", ref); id != "" {
			err = fmt.Errorf("git cannot read the commit %s at HEAD; run `git fsck`, and fetch or clone again", id)
		}
	}
	r.Branch = newTrunk(ref, r.Head).branch
	if opt.Head == "" || opt.CI.TargetBranch != "" {
		r.Branch = cmp.Or(r.Branch, opt.CI.Branch)
	}
	return err
}

// FindBase sets Base, or returns an error that explains why this clone cannot determine it.
func (r *Range) FindBase(ctx context.Context) (err error) {
	switch opt := r.Options; {
	case opt.Base != "":
		r.Base, err = r.findForkPoint(ctx, "--base", opt.Base)
	case opt.StagedOnly || r.Head == "":
		r.Base = r.Head
	case opt.CI.PreviousCommit != "" && r.IsOnTrunk && opt.CI.Branch == r.Branch:
		if strings.Trim(opt.CI.PreviousCommit, "0") != "" {
			r.Base, err = r.findForkPoint(ctx, "the commit before this push,", opt.CI.PreviousCommit)
		}
	case r.Trunk.Commit == "" && r.Repo.IsShallow:
		err = fmt.Errorf("the trunk %s is not in this shallow clone; run `git fetch --unshallow origin` and `%s`, or name the trunk with --trunk", r.Trunk.Name, r.Trunk.FormatFetchCommand())
	case r.Trunk.Commit == "":
		err = fmt.Errorf("the trunk %s does not resolve; run `%s`, or name the trunk with --trunk, or the base commit with --base", r.Trunk.Name, r.Trunk.FormatFetchCommand())
	case r.MergeBase == "":
		err = r.Repo.newNoMergeBaseError(r.Trunk.Name)
	default:
		r.Base, err = r.findWorkingTreeBase(ctx)
		r.IsBehindTrunk = r.Base != r.Trunk.Commit
	}
	return err
}

// findWorkingTreeBase returns MergeBase or, during an unfinished merge, the merge base that the merge
// commit will have. The trunk's commits that are being merged in are then not part of the change.
func (r *Range) findWorkingTreeBase(ctx context.Context) (string, error) {
	parents, err := r.listWorkingTreeParents()
	if err != nil || len(parents) == 1 {
		return r.MergeBase, err
	}
	return r.Repo.Run(ctx, append([]string{"merge-base", r.Trunk.Commit}, parents...)...)
}

// listWorkingTreeParents returns the parents that a commit of the head tree would have.
func (r *Range) listWorkingTreeParents() ([]string, error) {
	if r.Options.Head != "" {
		return []string{r.Head}, nil
	}
	mergeHead, err := r.Repo.ResolveCommit("MERGE_HEAD")
	if mergeHead == "" {
		return []string{r.Head}, err
	}
	return []string{r.Head, mergeHead}, err
}

// findForkPoint returns the merge base of rev and Head. label names the source of rev in errors.
func (r *Range) findForkPoint(ctx context.Context, label, rev string) (string, error) {
	commit, err := r.Repo.ResolveCommit(rev)
	if err != nil {
		return "", err
	} else if commit == "" {
		return "", r.Repo.newUnknownCommitError(label, rev)
	}
	base, err := r.Repo.findMergeBase(ctx, commit, cmp.Or(r.Head, commit))
	if err == nil && base == "" {
		err = r.Repo.newNoMergeBaseError(rev)
	}
	return base, err
}

func (r *Repo) newUnknownCommitError(label, rev string) error {
	if r.IsShallow {
		return fmt.Errorf("%s %s is not a commit in this shallow clone; run `git fetch --unshallow origin`", label, rev)
	}
	return fmt.Errorf("%s %s is not a commit in this clone; check the name, or run `git fetch origin`", label, rev)
}

func (r *Repo) newNoMergeBaseError(name string) error {
	if r.IsShallow {
		return fmt.Errorf("no merge base with %s: this clone is shallow; run `git fetch --unshallow origin`", name)
	}
	return fmt.Errorf("no merge base with %s: the histories are unrelated; name the base commit with --base", name)
}

package execution

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/proven/proven/host/internal/cache"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/tempdir"
)

// largeIndexBytes is the index size, about a thousand files, above which a repository's checkouts
// are cached between reviews: updating a checkout costs far less than creating one.
const largeIndexBytes = 100 << 10

// noConversionAttributes overrides a tree's .gitattributes. Git does not rewrite a file whose attributes change, so
// a cached checkout would otherwise keep the conversions of an earlier tree.
const noConversionAttributes = "* -text !eol -ident -filter !working-tree-encoding\n"

// checkout is a working tree and a git directory that only the host uses. That directory has none of
// the user's configuration, so no filter or hook runs, and git writes each blob unconverted.
type checkout struct{ workTree, gitDir string }

func (w *Workspace) newCheckout(dir string) *checkout {
	return &checkout{filepath.Join(dir, "tree", filepath.Base(w.Root())), filepath.Join(dir, "git")}
}

func (w *Workspace) isLargeRepository() bool {
	index, err := os.Stat(filepath.Join(w.change.Repo.GitDir, "index"))
	return err == nil && index.Size() > largeIndexBytes
}

func (w *Workspace) createCheckout(revision Revision) (c *checkout, err error) {
	if w.isLargeRepository() {
		c, err = w.lockCachedCheckout(revision.String())
	} else {
		c, err = w.createTempCheckout()
	}
	if err != nil {
		return nil, err
	}
	return c, w.populateCheckout(w.lifetimeCtx, c, revision)
}

func (w *Workspace) createTempCheckout() (*checkout, error) {
	dir, err := w.CreateTempDir()
	return w.newCheckout(dir), err
}

// lockCachedCheckout returns a checkout in the cache, whose path is the same in every review.
func (w *Workspace) lockCachedCheckout(name string) (*checkout, error) {
	rootHash := sha256.Sum256([]byte(w.Root()))
	dir, err := cache.LockCheckoutDir(w.stateDir, fmt.Sprintf("%x-%s", rootHash[:6], name))
	if err != nil {
		return w.createTempCheckout() // slower, but equally correct
	}
	c := w.newCheckout(dir.Path)
	w.addCleanup(func() { w.releaseCheckout(c, dir) })
	return c, nil
}

// releaseCheckout keeps the checkout of a large repository, reset to the base so that no unreviewed
// code stays on disk. It removes any other checkout.
func (w *Workspace) releaseCheckout(c *checkout, dir *tempdir.Dir) {
	if w.isLargeRepository() && c.resetToTree(context.Background(), w.change.BaseTree) == nil {
		dir.Unlock()
		return
	}
	dir.Remove()
}

// populateCheckout makes c hold exactly revision, whatever it held before.
func (w *Workspace) populateCheckout(ctx context.Context, c *checkout, revision Revision) error {
	tree, commit := w.change.HeadTree, w.change.Head
	if revision == Base {
		tree, commit = w.change.BaseTree, w.change.Base
	}
	conversions, err := w.writeTree(ctx, c, w.change.Checkout(), tree, "")
	if err == nil {
		err = w.addGitDir(c, revision, commit)
	}
	if err == nil {
		err = c.markConvertedFilesUnchanged(ctx, conversions)
	}
	if err != nil {
		return fmt.Errorf("checking out the %s: %w", revision, err)
	}
	return nil
}

// writeTree makes c hold tree and its submodules, with the content that their files have in source.
// prefix is the path of source's repository within the top-level one.
func (w *Workspace) writeTree(ctx context.Context, c *checkout, source *git.Checkout, tree, prefix string) (*git.Conversions, error) {
	conversions, err := w.prepareTree(ctx, source, tree, prefix)
	if err != nil {
		return nil, err
	}
	write := func() error {
		repo := source.Repo()
		if err := errors.Join(writeGitDir(c.gitDir, repo.ObjectFormat, repo.ObjectDir, repo.TempObjectDir), writeFiles(c.gitDir, map[string]string{"info/attributes": noConversionAttributes})); err != nil {
			return err
		}
		return c.resetToTree(ctx, tree)
	}
	if err = write(); err != nil && ctx.Err() == nil {
		// A command or a killed host process may have corrupted the checkout.
		err = errors.Join(tempdir.RemoveAll(c.workTree), tempdir.RemoveAll(c.gitDir), write())
	}
	if err == nil {
		err = c.writeConvertedFiles(conversions)
	}
	if err == nil {
		err = w.populateSubmodules(ctx, c, source, prefix)
	}
	return conversions, err
}

func (c *checkout) resetToTree(ctx context.Context, tree string) error {
	_, err := os.Lstat(c.workTree)
	alreadyExists := err == nil
	if err := errors.Join(os.MkdirAll(c.workTree, 0o755), tempdir.RemoveAll(filepath.Join(c.workTree, ".git"))); err != nil {
		return err
	}
	if _, err := c.runGit(ctx, "read-tree", "--reset", "-u", tree); err != nil || !alreadyExists {
		return err
	}
	_, err = c.runGit(ctx, "clean", "-ffdxq")
	return err
}

func (c *checkout) runGit(ctx context.Context, args ...string) (string, error) {
	return git.RunCommand(c.newGitCommand(ctx, args...))
}

func (c *checkout) newGitCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := git.NewCommand(ctx, c.workTree, append([]string{"-c", "checkout.workers=0", "-c", "core.attributesFile=/dev/null"}, args...)...)
	cmd.Env = slices.DeleteFunc(cmd.Env, func(variable string) bool { return strings.HasPrefix(variable, "GIT_CONFIG") })
	cmd.Env = append(cmd.Env, "GIT_DIR="+c.gitDir, "GIT_WORK_TREE="+c.workTree, "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "HOME="+c.gitDir, "XDG_CONFIG_HOME="+c.gitDir)
	return cmd
}

// writeGitDir creates dir as `git init` would, with objectDirs as its alternates.
func writeGitDir(dir, objectFormat string, objectDirs ...string) error {
	config := "[core]\n\tbare = false\n"
	if objectFormat != "sha1" {
		config += "\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = " + objectFormat + "\n"
	}
	alternates := strings.Join(objectDirs, "\n") + "\n"
	return errors.Join(
		os.MkdirAll(filepath.Join(dir, "refs"), 0o755),
		writeFiles(dir, map[string]string{"HEAD": "ref: refs/heads/main\n", "config": config, "objects/info/alternates": alternates}),
	)
}

func writeFiles(dir string, files map[string]string) (err error) {
	for name, content := range files {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
	}
	return err
}

// populateSubmodules checks out, at their recorded commits, the submodules that the user has cloned.
// prefix is the path of c's repository within the top-level one.
func (w *Workspace) populateSubmodules(ctx context.Context, c *checkout, source *git.Checkout, prefix string) error {
	if _, err := os.Lstat(filepath.Join(c.workTree, ".gitmodules")); os.IsNotExist(err) {
		return nil
	}
	entries, err := c.runGit(ctx, "ls-files", "--stage", "-z")
	for entry := range strings.SplitSeq(entries, "\x00") {
		if rest, ok := strings.CutPrefix(entry, strconv.FormatUint(uint64(git.ModeSubmodule), 8)+" "); ok && err == nil {
			commit, path, _ := strings.Cut(rest, " 0\t")
			err = w.populateSubmodule(ctx, c, source, prefix, path, commit)
		}
	}
	return err
}

// populateSubmodule checks out commit at path in parent, from the user's submodule at path in parentSource.
func (w *Workspace) populateSubmodule(ctx context.Context, parent *checkout, parentSource *git.Checkout, prefix, path, commit string) error {
	gitDir, err := w.CreateTempDir()
	c, fullPath := &checkout{filepath.Join(parent.workTree, path), gitDir}, filepath.Join(prefix, path)
	if err := errors.Join(err, tempdir.RemoveAll(c.workTree), os.MkdirAll(c.workTree, 0o755)); err != nil {
		return err
	}
	source, err := parentSource.OpenSubmodule(ctx, path)
	if err == nil {
		_, err = w.writeTree(ctx, c, source, commit, fullPath)
	}
	if err != nil {
		w.addDiagnostic(result.CodeMissingSubmodule.Noticef("the submodule %s is empty in the sandbox, since its commit %.12s is not in this clone; run `git submodule update --init --recursive`", fullPath, commit))
	}
	return ctx.Err()
}

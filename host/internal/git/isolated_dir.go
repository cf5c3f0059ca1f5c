package git

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
)

// isolatedDir is a temporary directory in which git sees no attributes of the user or of the change. It is an empty
// working tree with an empty index. It also replaces the git directory, to exclude info/attributes, but links the real
// config, which a partial clone needs to fetch objects, and the boundary of a shallow clone.
type isolatedDir struct {
	repo                *Repo
	workTree, commonDir string
}

func (r *Repo) createIsolatedDir() (*isolatedDir, error) {
	parent, err := os.MkdirTemp(r.tempDir.Path, "isolated")
	if err != nil {
		return nil, err
	}
	d := &isolatedDir{r, filepath.Join(parent, "tree"), parent}
	err = errors.Join(os.Mkdir(d.workTree, 0o700), os.Mkdir(filepath.Join(parent, "refs"), 0o700), os.Symlink(r.configPath, filepath.Join(parent, "config")))
	if err == nil && r.IsShallow {
		err = os.Symlink(filepath.Join(filepath.Dir(r.configPath), "shallow"), filepath.Join(parent, "shallow"))
	}
	return d, err
}

func (d *isolatedDir) newCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := d.repo.NewCommand(ctx, append([]string{"-c", "core.attributesFile=/dev/null", "-c", "attr.tree=", "-c", "core.sparseCheckout=false"}, args...)...)
	cmd.Dir = d.workTree
	cmd.Env = append(cmd.Env, "GIT_WORK_TREE="+d.workTree, "GIT_COMMON_DIR="+d.commonDir, "GIT_INDEX_FILE="+filepath.Join(d.commonDir, "index"), "GIT_ATTR_NOSYSTEM=1")
	return cmd
}

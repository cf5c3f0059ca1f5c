package execution

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/proven/proven/host/internal/sandbox"
)

// gitHistory is the part of the user's repository that a sandboxed git can read: its objects, tags and
// trunk, and none of its configuration, remotes or hooks.
type gitHistory struct {
	objectMounts             []sandbox.Mount
	refs, shallowFileContent string
}

func (w *Workspace) readHistory() (*gitHistory, error) {
	repo, h := w.change.Repo, &gitHistory{}
	refs, err := repo.Run(w.lifetimeCtx, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags",
		"refs/heads/"+w.change.Trunk.Name, "refs/remotes/"+w.change.Trunk.Name)
	if refs != "" {
		h.refs = refs + "\n"
	}
	shallow, _ := os.ReadFile(filepath.Join(filepath.Dir(repo.ObjectDir), "shallow"))
	h.shallowFileContent = string(shallow)
	// The checkout's mount hides the user's git directory, so its objects are mounted elsewhere.
	kind, _ := w.getSandboxKind()
	for i, dir := range []string{repo.ObjectDir, repo.TempObjectDir} {
		mount := sandbox.Mount{Source: dir}
		if kind.HasMounts() {
			mount.Target = fmt.Sprintf("/run/proven/objects-%d", i)
		}
		h.objectMounts = append(h.objectMounts, mount)
	}
	alternates, _ := os.ReadFile(filepath.Join(repo.ObjectDir, "info", "alternates"))
	for dir := range strings.SplitSeq(string(alternates), "\n") {
		if filepath.IsAbs(dir) {
			h.objectMounts = append(h.objectMounts, sandbox.Mount{Source: dir})
		}
	}
	return h, err
}

// addGitDir creates the .git directory that commands see in c. Uncommitted changes are staged in it.
func (w *Workspace) addGitDir(c *checkout, revision Revision, commit string) error {
	h, err := w.getHistory()
	if err != nil {
		return err
	}
	dir := filepath.Join(c.workTree, ".git")
	var objectDirs []string
	for _, mount := range h.objectMounts {
		objectDirs = append(objectDirs, cmp.Or(mount.Target, mount.Source))
	}
	index, err := os.ReadFile(filepath.Join(c.gitDir, "index"))
	files := map[string]string{"index": string(index), "packed-refs": h.refs}
	if branch := "refs/heads/" + w.change.Branch; commit != "" && revision == Head && w.change.Branch != "" && filepath.Clean(branch) == branch {
		files["HEAD"], files[branch] = "ref: "+branch+"\n", commit+"\n"
	} else if commit != "" {
		files["HEAD"] = commit + "\n"
	}
	if h.shallowFileContent != "" {
		files["shallow"] = h.shallowFileContent
	}
	return errors.Join(err, writeGitDir(dir, w.change.Repo.ObjectFormat, objectDirs...), writeFiles(dir, files))
}

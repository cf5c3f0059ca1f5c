package service

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/proven/proven/host/internal/forge"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/pluginhost"
	"github.com/proven/proven/host/internal/statedir"
	"github.com/proven/proven/host/internal/tempdir"
)

// workspaceTTL is how long a workspace or mirror directory is kept after its last use.
const workspaceTTL = 48 * time.Hour

var errWorkspaceLocked = errors.New("an earlier review of the pull request still holds the workspace lock")

// workspace is one pull request's directory on this host. Its state directory, with the cached model responses and
// check results, is shared with no other pull request. Neither is the build cache, which is keyed by cloneDir.
type workspace struct {
	*tempdir.Dir
	cloneDir string
	stateDir statedir.Dir
	// mirrorDir is a bare repository with the target branches, which clones use as an alternate object store.
	mirrorDir string
}

func (s *service) lockWorkspace(key pullRequestKey) (*workspace, error) {
	root := filepath.Join(string(s.baseRequest.StateDir), "serve")
	buildPath := func(kind string, keyParts ...any) string {
		return filepath.Join(root, fmt.Sprintf("%s-%.10x", kind, sha256.Sum256(fmt.Appendln(nil, keyParts...))))
	}
	// A new mirror each week avoids garbage collection while clones use its objects.
	year, week := time.Now().ISOWeek()
	workspaceDir, mirrorDir := buildPath("pull", key), buildPath("mirror", key.ForgeURL, key.Repository, year, week)
	for _, dir := range []string{workspaceDir, mirrorDir} {
		if err := errors.Join(os.MkdirAll(dir, 0o700), os.Chtimes(dir, time.Now(), time.Now())); err != nil {
			return nil, err
		}
	}
	evictWorkspaces(root)
	dir, err := tempdir.TryLock(workspaceDir)
	if err != nil {
		return nil, err
	} else if dir == nil {
		return nil, errWorkspaceLocked
	}
	w := &workspace{dir, filepath.Join(dir.Path, "clone", path.Base(key.Repository)), statedir.Dir(filepath.Join(dir.Path, "state")), mirrorDir}
	if err := linkAdvisories(s.baseRequest.StateDir, w.stateDir); err != nil {
		dir.Unlock()
		return nil, err
	}
	return w, nil
}

// linkAdvisories links the host's advisory database and its index into reviewStateDir.
func linkAdvisories(hostStateDir, reviewStateDir statedir.Dir) error {
	sharedDir, linkPath := hostStateDir.EngineDir(pluginhost.AdvisoriesAnalyzer), reviewStateDir.EngineDir(pluginhost.AdvisoriesAnalyzer)
	return errors.Join(os.MkdirAll(sharedDir, 0o700), os.MkdirAll(filepath.Dir(linkPath), 0o700), os.RemoveAll(linkPath), os.Symlink(sharedDir, linkPath))
}

// evictWorkspaces removes the directories under root that are older than workspaceTTL, at most once an hour.
func evictWorkspaces(root string) {
	stampPath := filepath.Join(root, "evicted")
	if info, err := os.Stat(stampPath); err == nil && time.Since(info.ModTime()) < time.Hour {
		return
	}
	_ = os.WriteFile(stampPath, nil, 0o600) // On failure, the next review scans again.
	entries, _ := os.ReadDir(root)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > workspaceTTL {
			if dir, _ := tempdir.TryLock(filepath.Join(root, entry.Name())); dir != nil {
				dir.Remove()
			}
		}
	}
}

func (w *workspace) releaseLock() {
	_ = tempdir.RemoveAll(w.cloneDir) // cloneRepository removes any leftovers.
	w.Unlock()
}

// cloneRepository creates the clone of pullReview from the configured forge URL, never from a webhook's.
func (w *workspace) cloneRepository(ctx context.Context, pullReview *forge.Review) error {
	token, err := pullReview.Provider.ReadToken(pullReview.Forge)
	if err := errors.Join(err, tempdir.RemoveAll(w.cloneDir), os.MkdirAll(w.cloneDir, 0o700)); err != nil {
		return err
	}
	// Passing the token in git's environment keeps it out of files and process listings.
	authEnv := []string{"GIT_CONFIG_COUNT=3", "GIT_CONFIG_KEY_0=http.followRedirects", "GIT_CONFIG_VALUE_0=false", "GIT_CONFIG_KEY_1=credential.helper", "GIT_CONFIG_VALUE_1=",
		"GIT_CONFIG_KEY_2=http." + pullReview.URL + ".extraHeader", "GIT_CONFIG_VALUE_2=Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("x-access-token:"+token))}
	runGit := func(dir string, args ...string) error {
		cmd := git.NewCommand(ctx, dir, args...)
		cmd.Env, cmd.WaitDelay = append(cmd.Env, authEnv...), time.Second
		_, err := git.RunCommand(cmd)
		return err
	}
	originURL := pullReview.URL + "/" + pullReview.Repository + ".git"
	objectFormat := map[bool]string{false: "sha1", true: "sha256"}[len(pullReview.Head) == 64]
	if err := errors.Join(runGit(w.cloneDir, "init", "--quiet", "--template=", "--object-format="+objectFormat), runGit(w.cloneDir, "remote", "add", "origin", originURL)); err != nil {
		return err
	}
	// The mirror is only an optimization: the clone fetches any missing objects itself. Under safe.bareRepository, git
	// uses a bare repository only with an explicit --git-dir.
	if dir, _ := tempdir.TryLock(w.mirrorDir); dir != nil {
		_ = runGit(w.mirrorDir, "init", "--quiet", "--bare", "--template=", "--object-format="+objectFormat)
		_ = runGit(w.mirrorDir, "--git-dir=.", "fetch", "--quiet", "--no-tags", originURL, fmt.Sprintf("+refs/heads/%s:refs/heads/%[1]s", pullReview.TargetBranch))
		dir.Unlock()
	}
	if err := os.WriteFile(filepath.Join(w.cloneDir, ".git/objects/info/alternates"), []byte(filepath.Join(w.mirrorDir, "objects")+"\n"), 0o600); err != nil {
		return err
	}
	return pullReview.FetchCommits(ctx, w.cloneDir, "origin", authEnv...)
}

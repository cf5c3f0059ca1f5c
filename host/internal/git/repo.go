package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/proven/proven/host/internal/tempdir"
)

// ErrNoRepository is Open's error outside a git repository.
var ErrNoRepository = errors.New("this directory is not in a git repository; run this inside one, or try `proven review --sample`")

// Repo is an open git repository.
type Repo struct {
	// Root is the root of the working tree, and GitDir is its git directory.
	Root, GitDir string
	// ObjectDir is the repository's object directory. TempObjectDir holds the objects of uncommitted work until Close.
	ObjectDir, TempObjectDir string
	// ObjectFormat is sha1 or sha256.
	ObjectFormat string
	IsShallow    bool

	indexPath  string
	configPath string
	tempDir    *tempdir.Dir
	store      *objectStore
	// ID returns the repository's key in the stores: its normalized origin URL, or else its root commit, so that clones
	// and worktrees share it.
	ID func() (string, error)

	getCheckoutConfig func() (checkoutConfig, error)
	// workingTreeIndexPath is indexPath, or the copy of it to which the uncommitted work was added.
	workingTreeIndexPath string
	// checkoutMutex guards the following fields, and lets one command at a time run filters.
	checkoutMutex     sync.Mutex
	conversionsByTree map[string]*Conversions
	submodules        map[string]*Repo
}

// Open opens the repository that contains dir. If dir is empty it opens the repository that git would use in the
// current directory and environment, as in a hook.
func Open(ctx context.Context, dir string) (*Repo, error) {
	cmd := NewCommand(ctx, dir, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir",
		"--git-path", "objects", "--git-path", "index", "--show-object-format", "--is-shallow-repository", "--git-path", "config")
	if dir == "" {
		cmd.Env = append(os.Environ(), "LC_ALL=C")
	}
	out, err := RunCommand(cmd)
	if err != nil && strings.Contains(err.Error(), "not a git repository") {
		return nil, fmt.Errorf("%w (%w)", ErrNoRepository, err)
	} else if err != nil {
		return nil, err
	}
	lines := strings.Split(out, "\n")
	if len(lines) != 7 {
		return nil, fmt.Errorf("git rev-parse printed %q; Proven needs git 2.31 or later, and no line break in the repository's path", out)
	}
	r := &Repo{Root: lines[0], GitDir: lines[1], ObjectDir: lines[2], indexPath: lines[3], ObjectFormat: lines[4], IsShallow: lines[5] == "true", configPath: lines[6]}
	if r.tempDir, err = tempdir.New(); err != nil {
		return nil, err
	}
	r.TempObjectDir = filepath.Join(r.tempDir.Path, "objects")
	r.ID = sync.OnceValues(func() (string, error) { return r.computeID(ctx) })
	r.getCheckoutConfig = sync.OnceValues(func() (checkoutConfig, error) { return r.readCheckoutConfig(ctx) })
	r.workingTreeIndexPath, r.conversionsByTree, r.submodules = r.indexPath, map[string]*Conversions{}, map[string]*Repo{}
	if err = os.Mkdir(r.TempObjectDir, 0o700); err == nil {
		r.store, err = openObjectStore(r.NewCommand(ctx, "cat-file", "--batch"))
	}
	if err != nil {
		r.tempDir.Remove()
		return nil, err
	}
	return r, nil
}

// Close stops the git process and removes the temporary directory.
func (r *Repo) Close() {
	for _, submodule := range r.submodules {
		submodule.Close()
	}
	r.store.close()
	r.tempDir.Remove()
}

// NewCommand returns a git command that reads both object directories and writes new objects only to TempObjectDir.
// Append to its Env to select another index or working tree.
func (r *Repo) NewCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := NewCommand(ctx, r.Root, args...)
	alternate := r.ObjectDir
	if strings.Contains(alternate, ":") {
		alternate = strconv.Quote(alternate)
	}
	cmd.Env = append(cmd.Env, "GIT_DIR="+r.GitDir, "GIT_WORK_TREE="+r.Root, "GIT_INDEX_FILE="+r.indexPath,
		"GIT_OBJECT_DIRECTORY="+r.TempObjectDir, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+alternate)
	return cmd
}

// Run runs git with args in the repository and returns its stdout.
func (r *Repo) Run(ctx context.Context, args ...string) (string, error) {
	return RunCommand(r.NewCommand(ctx, args...))
}

// runQuery is like Run, but returns "" and no error if git exits with code 1, which query commands use for a
// negative result.
func (r *Repo) runQuery(ctx context.Context, args ...string) (string, error) {
	out, err := r.Run(ctx, args...)
	if hasExitCode(err, 1) {
		return "", nil
	}
	return out, err
}

// ReadConfig returns the value of the git config key, or "" if it is unset.
func (r *Repo) ReadConfig(ctx context.Context, key string) (string, error) {
	return r.runQuery(ctx, "config", "--get", key)
}

// ReadUserIdentity returns the current user's name, preferring the git author name.
func (r *Repo) ReadUserIdentity(ctx context.Context) string {
	name, _ := r.ReadConfig(ctx, "user.name") // on error, fall back to the environment
	return cmp.Or(os.Getenv("GIT_AUTHOR_NAME"), name, os.Getenv("USER"), "unknown")
}

func (r *Repo) computeID(ctx context.Context) (string, error) {
	origin, err := r.ReadConfig(ctx, "remote.origin.url")
	if err != nil {
		return "", err
	}
	if id := normalizeRemoteURL(origin); id != "" {
		return id, nil
	}
	head, err := r.ResolveCommit("HEAD")
	if err != nil || head == "" {
		return r.Root, err
	}
	return r.Run(ctx, "rev-list", "--first-parent", "--max-parents=0", head)
}

var scpURLPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([^/:]+):/?([^/].*)$`) })

// normalizeRemoteURL converts remoteURL to host/owner/name, without credentials. It returns "" for a local path, whose
// clones are identified by their root commit.
func normalizeRemoteURL(remoteURL string) string {
	u, err := url.Parse(scpURLPattern().ReplaceAllString(remoteURL, "ssh://$1/$2"))
	if err != nil || u.Host == "" {
		return ""
	}
	return strings.ToLower(u.Hostname() + "/" + strings.TrimSuffix(strings.Trim(u.Path, "/"), ".git"))
}

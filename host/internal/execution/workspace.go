// Package execution runs commands on the head or the base of a change, in the sandbox. It checks out
// each revision once, on first use, mounts it at the repository's own path with the user's toolchains
// and dependencies, limits how many commands run concurrently, and decides how each one terminated. No
// command sees another's writes or modifies the user's working tree.
package execution

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/sandbox"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/host/internal/statedir"
	"github.com/proven/proven/host/internal/tempdir"
)

// Revision is the head or the base of a change.
type Revision int

// The revisions of a change.
const (
	Head Revision = iota
	Base
)

func (r Revision) String() string { return [...]string{"head", "base"}[r] }

// Mode is the trust level of a command.
type Mode int

const (
	// ModeExecute may run the change's code. All of its writes are discarded.
	ModeExecute Mode = iota
	// ModeCompile runs none of the change's code, and may write to build caches and CacheDirs.
	ModeCompile
	// ModeDownload runs none of the change's code. It has network access, and may write to package
	// caches and CacheDirs.
	ModeDownload
)

// Command is one program to run. Its paths in the tree are relative to the repository's root.
type Command struct {
	Revision Revision
	Mode     Mode
	// IsExclusive blocks other ModeCompile commands, so that they reuse this one's build cache entries.
	IsExclusive bool
	// IgnoreSandboxAllow withholds the network access and the variables that sandbox_allow grants.
	IgnoreSandboxAllow bool
	// Overlay maps paths to content that replaces the tree's for this run; nil content deletes.
	Overlay map[string][]byte
	Dir     string
	Args    []string
	// Env holds NAME=VALUE pairs, which override the few variables inherited from the user.
	Env   []string
	Stdin io.Reader
	// Stdout, if set, receives standard output, which is then not in Outcome.Output.
	Stdout io.Writer
	// Timeout is measured from the command's start and excludes queueing; zero means the policy's.
	Timeout time.Duration
	// ReadPaths are additional absolute paths to mount read-only.
	ReadPaths []string
	// CacheDirs are absolute paths of directories whose writes persist in ModeCompile and
	// ModeDownload. ModeExecute gets an overlay, or read-only access if the sandbox has no mounts.
	CacheDirs []string
	// SharedDirs are directories from CreateTempDir whose writes persist in every mode.
	SharedDirs []string
	// CollectPatterns holds globs, such as "**/junit.xml", of files in the tree to return in Outcome.Files.
	CollectPatterns []string
	// AccessLabel is the label under which a recorded command starts.
	AccessLabel string

	recordsAccesses bool
}

// Outcome is the exit code, output and collected files of a command.
type Outcome = sandbox.Result

// Workspace holds the checkouts of one change. It is safe for concurrent use.
type Workspace struct {
	// IsTrusted, set before first use, marks Proven's own samples, which run unconfined where there is no sandbox.
	IsTrusted bool

	change     *git.Change
	settings   *settings.Settings
	stateDir   statedir.Dir
	toolchains []Toolchain
	// lists holds the generic lists, merged with those of toolchains.
	lists Lists

	// lifetimeCtx is cancelled by Close, which then waits for pendingTasks.
	lifetimeCtx      context.Context
	cancelLifetime   context.CancelFunc
	pendingTasks     sync.WaitGroup
	commandSemaphore chan struct{}
	hasRunCommand    atomic.Bool
	// compileLock is read-locked by ModeCompile commands and write-locked by those with IsExclusive.
	compileLock sync.RWMutex

	getSandboxKind     func() (sandbox.Kind, error)
	getTempRoot        func() (*tempdir.Dir, error)
	getCheckout        [2]func() (*checkout, error)
	getHostEnvironment func() *hostEnvironment
	getHistory         func() (*gitHistory, error)
	getDependencyPaths func() ([]string, error)
	getCommonSpec      func() sandbox.Spec

	// hostDigests memoises digestHostPath.
	hostDigests sync.Map

	mu            sync.Mutex
	idleCheckouts []*checkout
	cleanups      []func()
	diagnostics   []result.Diagnostic
}

// NewWorkspace returns the workspace of change. It is initialised lazily, so a review that runs no
// command does no I/O here.
func NewWorkspace(change *git.Change, config *settings.Settings, stateDir statedir.Dir, toolchains ...Toolchain) *Workspace {
	w := &Workspace{change: change, settings: config, stateDir: stateDir, toolchains: toolchains, lists: mergeLists(toolchains)}
	w.commandSemaphore = make(chan struct{}, max(4, runtime.GOMAXPROCS(0)))
	w.lifetimeCtx, w.cancelLifetime = context.WithCancel(context.Background())
	w.getSandboxKind = sync.OnceValues(w.selectSandboxKind)
	w.getTempRoot = sync.OnceValues(w.createTempRoot)
	w.getHostEnvironment = sync.OnceValue(w.detectHostEnvironment)
	w.getHistory = sync.OnceValues(w.readHistory)
	w.getDependencyPaths = sync.OnceValues(w.findDependencyPaths)
	w.getCommonSpec = sync.OnceValue(w.buildCommonSpec)
	for _, revision := range []Revision{Head, Base} {
		w.getCheckout[revision] = sync.OnceValues(func() (*checkout, error) { return w.createCheckout(revision) })
	}
	return w
}

// Root is the repository's path, at which commands see the tree.
func (w *Workspace) Root() string { return w.change.Repo.Root }

// SandboxKind returns the sandbox in use, or a *sandbox.Unavailable.
func (w *Workspace) SandboxKind() (sandbox.Kind, error) { return w.getSandboxKind() }

// UsedSandboxKind returns the sandbox in which commands have run; it is empty if none has.
func (w *Workspace) UsedSandboxKind() (kind sandbox.Kind) {
	if w.hasRunCommand.Load() || !w.settings.SandboxEnabled {
		kind, _ = w.getSandboxKind()
	}
	return kind
}

func (w *Workspace) selectSandboxKind() (sandbox.Kind, error) {
	if !w.settings.SandboxEnabled {
		return sandbox.Off, nil
	}
	kind, err := sandbox.Detect()
	if err != nil && w.IsTrusted {
		return sandbox.Off, nil
	}
	return kind, err
}

// Run acquires commandSemaphore and runs command. It returns an error, possibly a *sandbox.Unavailable,
// only if command could not be run or ctx was cancelled.
func (w *Workspace) Run(ctx context.Context, command Command) (Outcome, error) {
	if len(command.Args) == 0 {
		return Outcome{}, errors.New("the command is empty")
	}
	if err := w.beginTask(); err != nil {
		return Outcome{}, err
	}
	defer w.pendingTasks.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(w.lifetimeCtx, cancel)()
	if err := w.initializeLazyValues(ctx, command.Revision); err != nil {
		return Outcome{}, err
	}
	if command.IsExclusive {
		w.compileLock.Lock()
		defer w.compileLock.Unlock()
	} else if command.Mode == ModeCompile {
		w.compileLock.RLock()
		defer w.compileLock.RUnlock()
	}
	select {
	case w.commandSemaphore <- struct{}{}:
		defer func() { <-w.commandSemaphore }()
	case <-ctx.Done():
		return Outcome{}, ctx.Err()
	}
	command.Timeout = cmp.Or(command.Timeout, w.settings.Timeout)
	return w.runInSandbox(ctx, command)
}

// initializeLazyValues computes the lazy values that the first command on revision needs.
func (w *Workspace) initializeLazyValues(ctx context.Context, revision Revision) error {
	w.pendingTasks.Go(func() { w.getHostEnvironment() })
	w.pendingTasks.Go(func() { _, _ = w.getDependencyPaths() }) // each error is returned where the value is used
	w.pendingTasks.Go(func() { _, _ = w.getHistory() })
	ready := make(chan error, 1)
	w.pendingTasks.Go(func() {
		kind, err := w.getSandboxKind()
		if kind.HasMounts() {
			_, err = w.getCheckout[revision]()
		}
		ready <- err
	})
	select {
	case err := <-ready:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (w *Workspace) beginTask() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lifetimeCtx.Err() != nil {
		return errors.New("the workspace is closed")
	}
	w.pendingTasks.Add(1)
	return nil
}

// Diagnostics reports how the commands so far were less isolated or less complete than by default.
func (w *Workspace) Diagnostics() []result.Diagnostic {
	var diagnostics []result.Diagnostic
	if kind := w.UsedSandboxKind(); kind != "" && kind.DescribeLimitations() != "" {
		diagnostics = append(diagnostics, result.CodeSandboxLimited.Noticef("%s", kind.DescribeLimitations()))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if grants := listGrants(w.settings.SandboxAllow); w.hasRunCommand.Load() && w.settings.SandboxEnabled && len(grants) > 0 {
		diagnostics = append(diagnostics, result.CodeSandboxAllowed.Noticef("sandbox_allow gave the change's code %s", strings.Join(grants, ", ")))
	}
	return append(diagnostics, result.SortDiagnostics(w.diagnostics)...)
}

func listGrants(allow settings.SandboxAllow) (grants []string) {
	if allow.AllowNetwork {
		grants = append(grants, "the network")
	}
	for _, name := range allow.EnvNames {
		grants = append(grants, "$"+name)
	}
	return append(grants, allow.ReadPaths...)
}

func (w *Workspace) addDiagnostic(d result.Diagnostic) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.diagnostics = append(w.diagnostics, d)
}

// Close stops the running commands and removes all temporary files. Call it before closing the repository.
func (w *Workspace) Close() {
	w.mu.Lock()
	w.cancelLifetime()
	w.mu.Unlock()
	w.pendingTasks.Wait()
	for _, cleanup := range slices.Backward(w.cleanups) {
		cleanup()
	}
	w.cleanups = nil
}

func (w *Workspace) addCleanup(cleanup func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cleanups = append(w.cleanups, cleanup)
}

func (w *Workspace) createTempRoot() (*tempdir.Dir, error) {
	dir, err := tempdir.New()
	if err == nil {
		w.addCleanup(dir.Remove)
	}
	return dir, err
}

// CreateTempDir creates a directory that exists until Close, such as one for SharedDirs or ReadPaths.
func (w *Workspace) CreateTempDir() (string, error) {
	dir, err := w.getTempRoot()
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(dir.Path, "")
}

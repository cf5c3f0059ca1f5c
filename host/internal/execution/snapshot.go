package execution

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/pathclass"
	"github.com/proven/proven/host/internal/trace"
)

// Snapshot is one revision of a change, with an optional overlay of files. If git fails to read it,
// the method returns a zero value, and Err and every later Run return the error.
type Snapshot struct {
	*revisionState
	overlay map[string][]byte
	// recording is nil unless the accesses of commands are recorded.
	recording *Recording
	// commandHook, if set, modifies each ModeExecute command before it runs.
	commandHook func(*Command)
	// digests memoises DigestInput.
	digests sync.Map
}

// revisionState is shared by all snapshots of one revision.
type revisionState struct {
	workspace *Workspace
	revision  Revision
	repo      *git.Repo
	treeID    string
	trace     *trace.Trace
	firstErr  atomic.Pointer[error]

	listOnce sync.Once
	paths    []string
	// downloads maps each requested download's command line to a memoised func() error.
	downloads sync.Map
}

// NewSnapshots returns the head and the base of change.
func NewSnapshots(workspace *Workspace, change *git.Change, tracer *trace.Trace) (head, base *Snapshot) {
	return &Snapshot{revisionState: &revisionState{workspace: workspace, revision: Head, repo: change.Repo, treeID: change.HeadTree, trace: tracer}},
		&Snapshot{revisionState: &revisionState{workspace: workspace, revision: Base, repo: change.Repo, treeID: change.BaseTree, trace: tracer}}
}

// WithOverlay returns a snapshot whose overlay also holds additions; nil content deletes a file.
func (s *Snapshot) WithOverlay(additions map[string][]byte) *Snapshot {
	merged := map[string][]byte{}
	maps.Copy(merged, s.overlay)
	maps.Copy(merged, additions)
	return &Snapshot{revisionState: s.revisionState, overlay: merged, recording: s.recording, commandHook: s.commandHook}
}

// CacheKey returns a value that identifies the snapshot's revision and content.
func (s *Snapshot) CacheKey() any { return []any{s.revision, s.treeID, s.overlay} }

// IsBase reports whether this is a snapshot of the base.
func (s *Snapshot) IsBase() bool { return s.revision == Base }

// Root is the repository's path, at which commands see the tree.
func (s *Snapshot) Root() string { return s.repo.Root }

// RelativizePaths makes the paths in output relative to the repository's root.
func (s *Snapshot) RelativizePaths(output string) string {
	return strings.ReplaceAll(output, s.Root()+"/", "")
}

// Err returns the first failure to read the tree.
func (s *Snapshot) Err() error {
	if err := s.firstErr.Load(); err != nil {
		return *err
	}
	return nil
}

func (s *Snapshot) recordError(err error) {
	if err != nil {
		s.firstErr.CompareAndSwap(nil, &err)
	}
}

func (s *Snapshot) lookupMode(file string) git.Mode {
	for overlayPath, content := range s.overlay {
		if overlayPath == file && content == nil {
			return 0
		} else if overlayPath == file {
			return git.ModeFile
		} else if content != nil && pathclass.IsWithin(file, overlayPath) {
			return git.ModeDirectory
		}
	}
	if file == "." {
		return git.ModeDirectory
	}
	entry, err := s.repo.LookupEntry(s.treeID, file)
	s.recordError(err)
	return entry.Mode
}

// HasPath reports whether file exists, with any type.
func (s *Snapshot) HasPath(file string) bool { return s.lookupMode(file) != 0 }

// HasDirectory reports whether dir is a directory, and not a symbolic link to one.
func (s *Snapshot) HasDirectory(dir string) bool { return s.lookupMode(dir) == git.ModeDirectory }

// ReadFile returns the content of file, or nil if it is not a regular file.
func (s *Snapshot) ReadFile(file string) []byte {
	if content, isInOverlay := s.overlay[file]; isInOverlay {
		return content
	}
	if hostPath := s.findFilteredContent(file); hostPath != "" {
		content, err := os.ReadFile(hostPath)
		s.recordError(err)
		return content
	}
	content, err := s.repo.ReadFile(s.treeID, file)
	s.recordError(err)
	return content
}

// ListNames returns the sorted names of the entries of dir, ignoring the overlay.
func (s *Snapshot) ListNames(dir string) []string {
	entries, err := s.repo.ListEntries(s.treeID, dir)
	s.recordError(err)
	return slices.Sorted(maps.Keys(entries))
}

// FindAncestorDir returns the nearest directory, from dir upward, that holds one of names.
func (s *Snapshot) FindAncestorDir(dir string, names ...string) (string, bool) {
	for ; ; dir = path.Dir(dir) {
		if slices.ContainsFunc(names, func(name string) bool { return s.HasPath(path.Join(dir, name)) }) {
			return dir, true
		} else if dir == "." || dir == "/" {
			return "", false
		}
	}
}

// ListFiles returns the sorted paths of the files for which match is true.
func (s *Snapshot) ListFiles(match func(path string) bool) (paths []string) {
	s.listOnce.Do(func() {
		// The list is shared, so no single caller's context may cancel it.
		output, err := s.repo.Run(context.Background(), "ls-tree", "-r", "-z", "--name-only", s.treeID)
		s.recordError(err)
		s.paths = splitOnNUL(output)
	})
	for _, file := range s.paths {
		if _, isInOverlay := s.overlay[file]; !isInOverlay && match(file) {
			paths = append(paths, file)
		}
	}
	for file, content := range s.overlay {
		if content != nil && match(file) {
			paths = append(paths, file)
		}
	}
	slices.Sort(paths)
	return paths
}

func splitOnNUL(output string) []string {
	return strings.FieldsFunc(output, func(r rune) bool { return r == 0 })
}

// Grep returns the files that match globs and have a line that matches pattern, an extended regular
// expression. It ignores the overlay.
func (s *Snapshot) Grep(ctx context.Context, pattern string, globs ...string) []string {
	args := []string{"grep", "--no-color", "--no-recurse-submodules", "-a", "-l", "-z", "-E", "-e", pattern, s.treeID, "--"}
	for _, glob := range globs {
		args = append(args, ":(top,glob)"+glob)
	}
	cmd := s.repo.NewCommand(ctx, args...)
	output, err := cmd.Output()
	if exitErr, ok := errors.AsType[*exec.ExitError](err); ok && exitErr.ExitCode() == 1 {
		return nil
	} else if ok {
		err = fmt.Errorf("git grep: %w: %s", err, bytes.TrimSpace(exitErr.Stderr))
	}
	s.recordError(err)
	return splitOnNUL(strings.ReplaceAll("\x00"+string(output), "\x00"+s.treeID+":", "\x00"))
}

// ListDependencyPaths returns the user's ignored paths that commands see in the tree: installed
// dependencies, and the paths that sandbox_allow names.
func (s *Snapshot) ListDependencyPaths() []string {
	paths, err := s.workspace.getDependencyPaths()
	s.recordError(err)
	return paths
}

// HasCheckoutPath reports whether file exists in the user's working tree, even if git ignores it.
func (s *Snapshot) HasCheckoutPath(file string) bool {
	return pathExists(filepath.Join(s.Root(), file))
}

// HasMounts reports whether commands can write to Command.CacheDirs through an overlay.
func (s *Snapshot) HasMounts() bool {
	kind, _ := s.workspace.SandboxKind() // Run reports a missing sandbox
	return kind.HasMounts()
}

// CreateTempDir creates a directory that exists until the review ends.
func (s *Snapshot) CreateTempDir() (string, error) { return s.workspace.CreateTempDir() }

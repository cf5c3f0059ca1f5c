package execution

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/pathclass"
	"github.com/proven/proven/host/internal/sandbox"
)

// sampleBytes is how much of each end of a large installed file is hashed. Such a file is a
// program or a library, and has its build ID or its index at one end.
const sampleBytes = 256 << 10

// DigestInput returns a value that is equal on two snapshots, or in two reviews, if access has the same
// result in both. It is empty for an access that depends on neither the tree nor an installed file.
func (s *Snapshot) DigestInput(access sandbox.Access) string {
	digest, isKnown := s.digests.Load(access)
	if !isKnown {
		digest = s.computeDigest(access)
		s.digests.Store(access, digest)
	}
	return digest.(string)
}

func (s *Snapshot) computeDigest(access sandbox.Access) string {
	switch name := access.Name; {
	case access.IsHidden || !access.IsPath() || slices.Contains(s.workspace.lists["machine-files"], name):
		return ""
	case access.Kind == sandbox.AccessGlob:
		return s.digestGlob(access)
	case filepath.IsAbs(name):
		return s.workspace.digestHostPath(access.Kind, name)
	case name == ".git" && access.Kind != sandbox.AccessOpen:
		return "directory"
	case pathclass.IsWithin(".git", name):
		return s.digestGitState()
	case !s.HasPath(name) && slices.ContainsFunc(s.ListDependencyPaths(), func(dir string) bool { return pathclass.IsWithin(dir, name) || pathclass.IsWithin(name, dir) }):
		return s.workspace.digestHostPath(access.Kind, filepath.Join(s.Root(), name))
	}
	return s.digestTreePath(access.Kind, access.Name)
}

func (s *Snapshot) digestTreePath(kind sandbox.AccessKind, name string) string {
	switch mode := s.lookupMode(name); {
	case mode == 0:
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if s.lookupMode(dir) == git.ModeSubmodule {
				return s.digestTreePath(kind, dir)
			}
		}
		return "absent"
	case mode == git.ModeDirectory && kind == sandbox.AccessMove:
		return s.digestGlob(sandbox.Access{Name: name, Include: "**"})
	case mode == git.ModeDirectory && kind == sandbox.AccessOpen:
		return hashValues(s.listTypedNames(name))
	case mode == git.ModeSubmodule: // it is empty unless the user has cloned it
		return fmt.Sprint(s.identifyContent(name), s.HasCheckoutPath(path.Join(name, ".git")))
	case mode == git.ModeDirectory || kind == sandbox.AccessLookup:
		return fmt.Sprintf("%o", mode)
	default:
		return fmt.Sprintf("%o %s", mode, s.identifyContent(name))
	}
}

// identifyContent returns the git object ID of file, even if the overlay holds it.
func (s *Snapshot) identifyContent(file string) string {
	if content, isInOverlay := s.overlay[file]; isInOverlay {
		return git.HashBlob(s.repo.ObjectFormat, content)
	}
	entry, err := s.repo.LookupEntry(s.treeID, file)
	s.recordError(err)
	if hostPath := s.findFilteredContent(file); hostPath != "" {
		return entry.ID + " " + s.workspace.digestHostPath(sandbox.AccessOpen, hostPath)
	}
	return entry.ID
}

// listTypedNames returns the sorted entries of dir, with the overlay applied and a slash after each directory.
func (s *Snapshot) listTypedNames(dir string) (names []string) {
	candidates := s.ListNames(dir)
	for file := range s.overlay {
		if relativePath, isBelow := strings.CutPrefix("./"+file, strings.TrimSuffix("./"+dir, "/.")+"/"); isBelow {
			name, _, _ := strings.Cut(relativePath, "/")
			candidates = append(candidates, name)
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(candidates))) {
		if mode := s.lookupMode(path.Join(dir, name)); mode == git.ModeDirectory {
			names = append(names, name+"/")
		} else if mode != 0 {
			names = append(names, name)
		}
	}
	return names
}

// ListMatchingFiles returns the files that glob, an AccessGlob, depends on.
func (s *Snapshot) ListMatchingFiles(glob sandbox.Access) (files []string) {
	isMatch := func(file string) bool {
		name := strings.TrimPrefix(file, glob.Name+"/")
		return pathclass.IsWithin(glob.Name, file) && doublestar.MatchUnvalidated(glob.Include, name) && !doublestar.MatchUnvalidated(glob.Exclude, name)
	}
	if strings.Contains(glob.Include, "/") || strings.Contains(glob.Include, "**") {
		return s.ListFiles(isMatch)
	}
	for _, name := range s.listTypedNames(glob.Name) {
		if file := path.Join(glob.Name, name); isMatch(file) && !strings.HasSuffix(name, "/") {
			files = append(files, file)
		}
	}
	return files
}

// digestGlob hashes the files that glob matches, and the submodule that its directory is in, if any.
func (s *Snapshot) digestGlob(glob sandbox.Access) string {
	parts := []string{s.digestTreePath(sandbox.AccessLookup, glob.Name)}
	for _, file := range s.ListMatchingFiles(glob) {
		parts = append(parts, file, s.digestTreePath(sandbox.AccessOpen, file))
		if s.lookupMode(file) == git.ModeSymlink {
			parts = append(parts, s.digestContent()) // the link may lead to any file
		}
	}
	return hashValues(parts)
}

// digestContent hashes the whole snapshot.
func (s *Snapshot) digestContent() string {
	parts := []string{s.treeID}
	for _, file := range slices.Sorted(maps.Keys(s.overlay)) {
		parts = append(parts, file, s.digestTreePath(sandbox.AccessOpen, file))
	}
	return hashValues(parts)
}

// digestGitState hashes all that addGitDir writes.
func (s *Snapshot) digestGitState() string {
	history, err := s.workspace.getHistory()
	s.recordError(err)
	change := s.workspace.change
	if s.IsBase() {
		return hashValues(change.Base, history.refs, history.shallowFileContent, s.digestContent())
	}
	return hashValues(change.Head, change.Branch, history.refs, history.shallowFileContent, s.digestContent())
}

// digestHostPath describes an installed file by content and not by time, so that a reinstallation in CI has the same digest.
func (w *Workspace) digestHostPath(kind sandbox.AccessKind, name string) string {
	access := sandbox.Access{Kind: kind, Name: name}
	if digest, isKnown := w.hostDigests.Load(access); isKnown {
		return digest.(string)
	}
	digest := "absent"
	if info, err := os.Lstat(name); err == nil {
		digest = w.digestHostFile(kind, name, info)
	}
	w.hostDigests.Store(access, digest)
	return digest
}

// digestHostFile ignores read errors, because a command cannot read such a file either.
func (w *Workspace) digestHostFile(kind sandbox.AccessKind, name string, info fs.FileInfo) string {
	switch {
	case info.Mode().Type() == fs.ModeSymlink:
		target, _ := os.Readlink(name)
		return hashValues(target)
	case info.IsDir() && kind == sandbox.AccessOpen:
		entries, _ := os.ReadDir(name)
		var names []string
		for _, entry := range entries {
			if w.findSourcePath(filepath.Join(name, entry.Name())) != "" {
				names = append(names, entry.Name())
			}
		}
		return hashValues(names)
	case !info.Mode().IsRegular() || kind == sandbox.AccessLookup:
		return info.Mode().Type().String()
	}
	hash := sha256.New()
	if file, err := os.Open(name); err == nil {
		defer file.Close()
		tailOffset := max(sampleBytes, info.Size()-sampleBytes)
		content := make([]byte, min(info.Size(), 2*sampleBytes))
		_, _ = io.ReadFull(io.MultiReader(io.LimitReader(file, sampleBytes), io.NewSectionReader(file, tailOffset, sampleBytes)), content)
		hash.Write(content)
	}
	return fmt.Sprintf("%d %.12x", info.Size(), hash.Sum(nil))
}

func hashValues(values ...any) string {
	return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%q", values)))
}

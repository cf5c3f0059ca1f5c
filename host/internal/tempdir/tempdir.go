// Package tempdir creates temporary directories that are removed even after a crash. Each is locked while its process
// runs, so a later process can identify and remove those that a killed process left behind.
package tempdir

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

const namePrefix = "proven-tmp-"

// Dir is a locked directory that no other process uses.
type Dir struct {
	// Path is absolute and holds no symbolic link.
	Path     string
	lockFile *os.File
}

// cleanedParents holds the directories in which this process has run removeAbandonedDirs.
var cleanedParents sync.Map

// New creates a private directory in the system's temporary directory.
func New() (*Dir, error) { return NewIn(os.TempDir()) }

// NewIn creates a private directory in parent.
func NewIn(parent string) (*Dir, error) {
	if _, isCleaned := cleanedParents.LoadOrStore(parent, true); !isCleaned {
		removeAbandonedDirs(parent)
	}
	for {
		path, err := os.MkdirTemp(parent, namePrefix)
		if err != nil {
			return nil, fmt.Errorf("creating a temporary directory: %w; set TMPDIR to a writable directory", err)
		}
		// Another process's removeAbandonedDirs may remove path before it is locked.
		if d, err := TryLock(path); d != nil || (err != nil && !os.IsNotExist(err)) {
			return d, err
		}
	}
}

// TryLock locks the existing directory path. It returns nil if the directory is already locked.
func TryLock(path string) (*Dir, error) {
	lock, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		if path, err = filepath.Abs(path); err == nil {
			path, err = filepath.EvalSymlinks(path)
		}
	}
	if err != nil {
		lock.Close()
		if err == syscall.EWOULDBLOCK { //nolint:errorlint // Flock returns a bare errno
			return nil, nil
		}
		return nil, err
	}
	return &Dir{path, lock}, nil
}

// Unlock releases the lock and keeps the directory.
func (d *Dir) Unlock() { d.lockFile.Close() }

// Remove deletes the directory and releases the lock.
func (d *Dir) Remove() {
	_ = RemoveAll(d.Path) // removeAbandonedDirs removes any remainder later
	d.Unlock()
}

// RemoveAll is os.RemoveAll, but also removes subdirectories that have no permissions.
func RemoveAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}

func removeAbandonedDirs(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), namePrefix) {
			continue
		}
		if info, err := entry.Info(); err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
			continue
		}
		if d, _ := TryLock(filepath.Join(parent, entry.Name())); d != nil {
			d.Remove()
		}
	}
}

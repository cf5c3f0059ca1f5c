package cache

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/proven/proven/host/internal/statedir"
)

// FileCache is a directory with one file for each key; "" caches nothing. Its methods return no
// errors, because a failed read or write is only a cache miss.
type FileCache string

// NewFileCache returns the cache in dir that holds model responses and check results.
func NewFileCache(dir statedir.Dir) FileCache { return FileCache(dir.CacheDir(answersDirName)) }

// Get returns the value of key, or nil on a cache miss.
func (c FileCache) Get(key string) []byte {
	if c == "" {
		return nil
	}
	path := filepath.Join(string(c), key)
	_ = os.Chtimes(path, time.Time{}, time.Now()) // eviction is by least recent use
	value, _ := os.ReadFile(path)
	return value
}

// Put stores value under key atomically.
func (c FileCache) Put(key string, value []byte) {
	if c != "" {
		_ = statedir.WriteAtomically(filepath.Join(string(c), key), value)
	}
}

// RunOncePerDay calls action unless it has already succeeded today for the same key.
func (c FileCache) RunOncePerDay(key any, action func() error) {
	marker := hashKey(key, time.Now().Format(time.DateOnly)) + ".done"
	if c.Get(marker) == nil && action() == nil {
		c.Put(marker, nil)
	}
}

// hashKey returns a file name that depends on the content of parts.
func hashKey(parts ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%#v", parts)))
}

// UpdateFile replaces the content of the file at path with the result of update, which receives the
// current content, or nil. A lock serialises concurrent processes.
func UpdateFile(path string, update func(content []byte) ([]byte, error)) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	unlock, err := lockDirectory(filepath.Dir(path), syscall.LOCK_EX)
	defer unlock()
	if err != nil {
		return err
	}
	content, _ := os.ReadFile(path) // an unreadable entry is a cache miss
	if content, err = update(content); err != nil {
		return err
	}
	return statedir.WriteAtomically(path, content)
}

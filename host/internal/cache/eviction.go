package cache

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/proven/proven/host/internal/statedir"
)

// answersDirName names the only cache whose files can be evicted individually.
const answersDirName = "answers"

// cacheCategory is a kind of data that can be recomputed, and so has a size limit.
type cacheCategory struct {
	name     string
	maxBytes int64
	// checkInterval is how often the size is measured, which requires listing every file.
	checkInterval time.Duration
	// listEntries returns the paths that can be evicted independently.
	listEntries func(statedir.Dir) []string
	// needsExclusiveLock is set if entries must not be evicted while any review is running.
	needsExclusiveLock bool
}

var categories = []cacheCategory{
	{name: "traces", maxBytes: 256 << 20, checkInterval: time.Hour, listEntries: listTraceFiles},
	{name: "answers", maxBytes: 256 << 20, checkInterval: time.Hour, listEntries: listAnswerFiles},
	{name: "builds", maxBytes: 10 << 30, checkInterval: 24 * time.Hour, listEntries: listBuildDirs, needsExclusiveLock: true},
}

// CleanResult reports how much of one category of data was removed.
type CleanResult struct {
	Name       string `json:"name"`
	FreedBytes int64  `json:"freed_bytes"`
	// IsInUse is set if nothing was removed because a review is running.
	IsInUse bool `json:"in_use"`
}

// AcquireSharedLock protects the build caches from eviction until release is called, which then enforces the size limits that are
// due. Neither can fail: the code that needs stateDir reports if it is not writable.
func AcquireSharedLock(stateDir statedir.Dir) (release func()) {
	if stateDir == "" {
		return func() {}
	}
	_ = os.MkdirAll(stateDir.CacheDir(""), 0o700)
	unlock, _ := lockDirectory(stateDir.CacheDir(""), syscall.LOCK_SH)
	return func() {
		unlock()
		evictCheckouts(stateDir)
		for _, c := range categories {
			timestampFile := stateDir.CacheDir("." + c.name + "-measured")
			if info, err := os.Stat(timestampFile); err == nil && time.Since(info.ModTime()).Abs() < c.checkInterval {
				continue
			}
			if cleaned, _ := evictToLimit(stateDir, c, c.maxBytes); !cleaned.IsInUse {
				_ = os.WriteFile(timestampFile, nil, 0o600)
			}
		}
	}
}

// RemoveAllEntries removes all traces, cached answers and build caches, including those of sample reviews. It
// keeps the engines' stores.
func RemoveAllEntries(stateDir statedir.Dir) (results []CleanResult, err error) {
	for _, c := range categories {
		userResult, userErr := evictToLimit(stateDir, c, 0)
		sampleResult, sampleErr := evictToLimit(stateDir.SampleDir(), c, 0)
		results = append(results, CleanResult{c.name, userResult.FreedBytes + sampleResult.FreedBytes, userResult.IsInUse || sampleResult.IsInUse})
		err = errors.Join(err, userErr, sampleErr)
	}
	return results, err
}

// lockDirectory applies the flock operation to path. The lock is also released when the process exits.
func lockDirectory(path string, operation int) (unlock func(), err error) {
	dir, err := os.Open(path)
	if err != nil {
		return func() {}, err
	}
	return func() { dir.Close() }, syscall.Flock(int(dir.Fd()), operation)
}

func evictToLimit(stateDir statedir.Dir, c cacheCategory, maxBytes int64) (CleanResult, error) {
	cleaned, unlock := CleanResult{Name: c.name}, func() {}
	if c.needsExclusiveLock {
		var err error
		if unlock, err = lockDirectory(stateDir.CacheDir(""), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
			unlock()
			return CleanResult{Name: c.name, IsInUse: true}, nil
		}
	}
	entriesToEvict := selectEntriesToEvict(c.listEntries(stateDir), maxBytes)
	if c.needsExclusiveLock {
		renameForRemoval(stateDir, entriesToEvict)
	}
	unlock()
	var errs []error
	for _, usage := range entriesToEvict {
		err := os.RemoveAll(usage.path)
		if errs = append(errs, err); err == nil {
			cleaned.FreedBytes += usage.sizeBytes
		}
	}
	return cleaned, errors.Join(errs...)
}

// renameForRemoval renames entries, so that no review waits for their removal or sees a partly removed
// directory. If the process is killed, the renamed directories are evicted like any other.
func renameForRemoval(stateDir statedir.Dir, entries []diskEntry) {
	for i, usage := range entries {
		if newPath := stateDir.CacheDir("removed-" + rand.Text()); os.Rename(usage.path, newPath) == nil {
			entries[i].path = newPath
		}
	}
}

// diskEntry is a file or directory, with its total size and the modification time of its newest file.
type diskEntry struct {
	path         string
	sizeBytes    int64
	lastUsedTime time.Time
}

// selectEntriesToEvict returns the least recently used of paths that must be evicted for the remaining entries to fit in maxBytes.
func selectEntriesToEvict(paths []string, maxBytes int64) []diskEntry {
	var entries []diskEntry
	for _, path := range paths {
		entries = append(entries, measureEntry(path))
	}
	slices.SortFunc(entries, func(a, b diskEntry) int { return b.lastUsedTime.Compare(a.lastUsedTime) })
	for i, usage := range entries {
		if maxBytes -= max(usage.sizeBytes, 1); maxBytes < 0 {
			return entries[i:]
		}
	}
	return nil
}

func measureEntry(path string) diskEntry {
	usage := diskEntry{path: path}
	forEachFile(path, func(_ string, entry fs.DirEntry) {
		if info, err := entry.Info(); err == nil {
			if usage.sizeBytes += info.Size(); info.ModTime().After(usage.lastUsedTime) {
				usage.lastUsedTime = info.ModTime()
			}
		}
	})
	return usage
}

// forEachFile calls visit for each file below root. It follows no symbolic link, and skips files that
// another process has just removed.
func forEachFile(root string, visit func(path string, entry fs.DirEntry)) {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			visit(path, entry)
		}
		return nil
	})
}

// listTraceFiles matches only Proven's own file names, because PROVEN_STATE_DIR may also hold the
// user's files. It omits a trace that is being written.
func listTraceFiles(stateDir statedir.Dir) (paths []string) {
	root, name := filepath.Split(stateDir.TraceDir(""))
	matches, _ := fs.Glob(os.DirFS(root), strings.Repeat("[0-9a-f]", len(name))+"/*.jsonl*")
	for _, name := range matches {
		if path := filepath.Join(root, name); filepath.Ext(name) == ".jsonl" || time.Since(measureEntry(path).lastUsedTime) > time.Minute {
			paths = append(paths, path)
		}
	}
	return paths
}

func listAnswerFiles(stateDir statedir.Dir) (paths []string) {
	forEachFile(stateDir.CacheDir(answersDirName), func(path string, _ fs.DirEntry) { paths = append(paths, path) })
	return paths
}

// listBuildDirs returns every other cache directory. Each is evicted as a whole, because a tool may
// not tolerate a partial cache.
func listBuildDirs(stateDir statedir.Dir) (paths []string) {
	entries, _ := os.ReadDir(stateDir.CacheDir(""))
	for _, entry := range entries {
		if entry.IsDir() && entry.Name() != answersDirName {
			paths = append(paths, stateDir.CacheDir(entry.Name()))
		}
	}
	return paths
}

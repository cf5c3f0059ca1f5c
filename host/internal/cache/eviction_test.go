package cache

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/proven/proven/host/internal/statedir"
)

// createSparseFile creates a file of the given size and age that uses no disk space.
func createSparseFile(t *testing.T, dir, name string, megabytes int64, age time.Duration) string {
	t.Helper()
	path, modTime := filepath.Join(dir, name), time.Now().Add(-age)
	for _, err := range []error{os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600), os.Truncate(path, megabytes<<20), os.Chtimes(path, modTime, modTime)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return path
}

func assertExistence(t *testing.T, shouldExist bool, paths ...string) {
	t.Helper()
	for _, path := range paths {
		if _, err := os.Lstat(path); (err == nil) != shouldExist {
			t.Errorf("%s: exists is %v, expected %v", path, err == nil, shouldExist)
		}
	}
}

func TestReleaseEvictsOldestEntriesOncePerInterval(t *testing.T) {
	stateDir := statedir.Dir(t.TempDir())
	older := []string{createSparseFile(t, stateDir.TraceDir("a"), "1.jsonl", 200, time.Hour), createSparseFile(t, stateDir.CacheDir("answers"), "ab/1", 200, time.Hour), createSparseFile(t, stateDir.CacheDir("go-build"), "1", 6000, time.Hour)}
	newer := []string{createSparseFile(t, stateDir.TraceDir("b"), "2.jsonl", 200, 0), createSparseFile(t, stateDir.CacheDir("answers"), "ab/2", 200, 0), createSparseFile(t, stateDir.CacheDir("checkouts"), "x/2", 6000, 0)}
	AcquireSharedLock(stateDir)()
	assertExistence(t, false, older...)
	assertExistence(t, true, newer...)

	staleTrace := createSparseFile(t, stateDir.TraceDir("a"), "0.jsonl", 200, time.Hour)
	AcquireSharedLock(stateDir)()
	assertExistence(t, true, staleTrace)
	createSparseFile(t, stateDir.CacheDir(""), ".traces-measured", 0, 2*time.Hour)
	AcquireSharedLock(stateDir)()
	assertExistence(t, false, staleTrace)
}

func TestBuildCachesAreNotEvictedDuringReview(t *testing.T) {
	stateDir := statedir.Dir(t.TempDir())
	build, partialTrace := createSparseFile(t, stateDir.CacheDir("go-build"), "1", 20_000, 0), createSparseFile(t, stateDir.TraceDir("a"), "1.jsonl.partial", 1, 0)
	release := AcquireSharedLock(stateDir)
	AcquireSharedLock(stateDir)()
	if results, err := RemoveAllEntries(stateDir); err != nil || !results[2].IsInUse {
		t.Errorf("%v, %v", results, err)
	}
	assertExistence(t, true, build, partialTrace)
	release()
	assertExistence(t, false, build)
}

func TestCleanRemovesOnlyCacheFiles(t *testing.T) {
	stateDir := statedir.Dir(filepath.Join(t.TempDir(), "odd [name]"))
	cacheFiles := []string{createSparseFile(t, stateDir.TraceDir("a"), "1.jsonl", 1, 0), createSparseFile(t, stateDir.SampleDir().TraceDir("a"), "1.jsonl", 2, 0), createSparseFile(t, stateDir.CacheDir("go-build"), "x/1", 0, 0)}
	userFiles := []string{createSparseFile(t, stateDir.EngineDir("hmem"), "hmem.db", 1, 0), createSparseFile(t, string(stateDir), "cache/mine/1", 1, 0), createSparseFile(t, string(stateDir), "traces/mine/1.jsonl", 1, 0), createSparseFile(t, t.TempDir(), "1", 1, 0)}
	if err := os.Symlink(filepath.Dir(userFiles[3]), filepath.Join(stateDir.CacheDir("go-build"), "link")); err != nil {
		t.Fatal(err)
	}
	if results, err := RemoveAllEntries(stateDir); err != nil || results[0].FreedBytes != 3<<20 {
		t.Errorf("%v, %v", results, err)
	}
	assertExistence(t, false, cacheFiles...)
	assertExistence(t, true, userFiles...)
}

func TestCheckoutsAreLockedAndEvictedByAge(t *testing.T) {
	stateDir := statedir.Dir(t.TempDir())
	locked, lockedErr := LockCheckoutDir(stateDir, "head")
	unlocked, unlockedErr := LockCheckoutDir(stateDir, "head")
	if lockedErr != nil || unlockedErr != nil || locked.Path == unlocked.Path {
		t.Fatal(locked, lockedErr, unlocked, unlockedErr)
	}
	defer locked.Unlock()
	unlocked.Unlock()
	AcquireSharedLock(stateDir)()
	assertExistence(t, true, locked.Path, unlocked.Path)
	for _, path := range []string{locked.Path, unlocked.Path} {
		if err := os.Chtimes(path, time.Time{}, time.Now().Add(-2*maxCheckoutAge)); err != nil {
			t.Fatal(err)
		}
	}
	AcquireSharedLock(stateDir)()
	assertExistence(t, true, locked.Path)
	assertExistence(t, false, unlocked.Path)
}

func TestRunOncePerDayRetriesUntilSuccess(t *testing.T) {
	files, callCount := FileCache(t.TempDir()), 0
	for _, err := range []error{os.ErrInvalid, nil, nil} {
		files.RunOncePerDay("key", func() error {
			callCount++
			return err
		})
	}
	if callCount != 2 {
		t.Errorf("the action ran %d times, expected 2", callCount)
	}
}

package cache

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/proven/proven/host/internal/statedir"
	"github.com/proven/proven/host/internal/tempdir"
)

const (
	checkoutsDirName = "checkouts"
	// maxCheckoutAge is how long an unused checkout stays in the cache.
	maxCheckoutAge = 14 * 24 * time.Hour
)

// LockCheckoutDir locks the first unused directory of the series name-0, name-1, …,
// and creates it if necessary. The caller unlocks it to keep its content, or removes it.
func LockCheckoutDir(stateDir statedir.Dir, name string) (*tempdir.Dir, error) {
	for index := 0; ; index++ {
		path := filepath.Join(stateDir.CacheDir(checkoutsDirName), fmt.Sprintf("%s-%d", name, index))
		if err := os.MkdirAll(path, 0o700); err != nil {
			return nil, err
		}
		dir, err := tempdir.TryLock(path)
		if dir != nil || (err != nil && !os.IsNotExist(err)) {
			_ = os.Chtimes(path, time.Time{}, time.Now()) // records the use for evictCheckouts
			return dir, err
		}
	}
}

// evictCheckouts removes the checkouts that are unlocked and older than maxCheckoutAge.
func evictCheckouts(stateDir statedir.Dir) {
	parent := stateDir.CacheDir(checkoutsDirName)
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > maxCheckoutAge {
			if dir, _ := tempdir.TryLock(filepath.Join(parent, entry.Name())); dir != nil {
				dir.Remove()
			}
		}
	}
}

// Package statedir defines the layout of the directory that holds everything Proven stores between
// reviews, and writes its files atomically. Package cache limits the size of the parts that can be recomputed.
package statedir

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// Dir is the absolute path of the state directory.
type Dir string

// Locate returns PROVEN_STATE_DIR, or else the platform's default state directory.
func Locate() (Dir, error) {
	if dir := os.Getenv("PROVEN_STATE_DIR"); dir != "" {
		abs, err := filepath.Abs(dir)
		return Dir(abs), err
	}
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return Dir(filepath.Join(dir, "proven")), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("locating Proven's state directory: %w; set PROVEN_STATE_DIR", err)
	}
	if runtime.GOOS == "darwin" {
		return Dir(filepath.Join(home, "Library", "Application Support", "proven", "state")), nil
	}
	return Dir(filepath.Join(home, ".local", "state", "proven")), nil
}

// EngineDir returns the private directory of the plugin called name.
func (d Dir) EngineDir(name string) string { return filepath.Join(string(d), "engines", name) }

// TraceDir returns the directory that holds the traces of repository's reviews.
func (d Dir) TraceDir(repository string) string {
	return filepath.Join(string(d), "traces", hashRepositoryID(repository))
}

// CacheDir returns the directory of the cache called name, such as "answers". Everything in its parent
// may be evicted, so the parent has a name that no directory of the user's has.
func (d Dir) CacheDir(name string) string { return filepath.Join(string(d), "proven-cache", name) }

// MeasurementDir returns the directory that holds the results of repository's standards and jobs on each commit.
func (d Dir) MeasurementDir(repository string) string {
	return filepath.Join(d.CacheDir("receipts"), hashRepositoryID(repository))
}

// SampleDir returns the state directory of sample reviews, which is separate from the user's.
func (d Dir) SampleDir() Dir { return Dir(filepath.Join(string(d), "samples")) }

func hashRepositoryID(repository string) string {
	sum := sha256.Sum256([]byte(repository))
	return hex.EncodeToString(sum[:8])
}

// WriteAtomically writes content to a temporary file and renames it to path. It creates the parent directories.
func WriteAtomically(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	tempPath := path + "." + rand.Text()
	defer os.Remove(tempPath)
	if err := os.WriteFile(tempPath, content, 0o600); err != nil {
		return err
	}
	return os.Rename(tempPath, path)
}

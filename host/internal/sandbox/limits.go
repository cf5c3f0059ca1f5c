package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// Limits bounds the resources of one command and its subprocesses. Zero means the default.
type Limits struct {
	// MaxMemoryBytes, MaxDiskBytes and MaxOutputBytes are totals for the whole process tree.
	MaxMemoryBytes, MaxDiskBytes, MaxOutputBytes int64
	MaxProcesses                                 int
}

const monitorInterval = 200 * time.Millisecond

func (l Limits) withDefaults(tempDir string) Limits {
	return Limits{
		MaxMemoryBytes: cmp.Or(l.MaxMemoryBytes, getPhysicalMemory()/4*3),
		MaxDiskBytes:   cmp.Or(l.MaxDiskBytes, min(32<<30, max(getFreeBytes(tempDir)/4*3, 64<<20))),
		MaxOutputBytes: cmp.Or(l.MaxOutputBytes, 256<<20),
		MaxProcesses:   cmp.Or(l.MaxProcesses, 2048),
	}
}

func (l Limits) describeViolation(running []process) string {
	var memoryBytes int64
	for _, p := range running {
		memoryBytes += p.memoryBytes
	}
	switch {
	case len(running) > l.MaxProcesses:
		return fmt.Sprintf("ran more than %d processes at once", l.MaxProcesses)
	case memoryBytes > l.MaxMemoryBytes:
		return "used more than " + formatBytes(l.MaxMemoryBytes) + " of memory"
	}
	return ""
}

// monitorDiskUsage calls stopCommand if the command exceeds spec.Limits.MaxDiskBytes. It measures the command's files only
// after free space has dropped substantially, because walking them is slow and statfs is not.
func monitorDiskUsage(ctx context.Context, spec Spec, stopCommand func(error)) {
	maxFreeBytes := getFreeBytes(spec.TempDir)
	for tick := time.Tick(monitorInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		freeBytes := getFreeBytes(spec.TempDir)
		maxFreeBytes = max(maxFreeBytes, freeBytes)
		if maxFreeBytes-freeBytes > spec.Limits.MaxDiskBytes/2 && measureDiskUsage(spec) > spec.Limits.MaxDiskBytes {
			stopCommand(stopReason("wrote more than " + formatBytes(spec.Limits.MaxDiskBytes) + " to the disk"))
		}
	}
}

func measureDiskUsage(spec Spec) (total int64) {
	dirs := []string{spec.TempDir}
	for _, m := range spec.Mounts {
		if m.Source == spec.TreeDir && m.Access == Writable {
			dirs = append(dirs, m.Source)
		}
	}
	for _, dir := range dirs {
		_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			var stat unix.Stat_t
			if unix.Lstat(path, &stat) == nil {
				total += stat.Blocks * 512
			}
			return nil
		})
	}
	return total
}

func getFreeBytes(dir string) int64 {
	var disk unix.Statfs_t
	_ = unix.Statfs(dir, &disk) // a failure counts as no free space
	return int64(disk.Bavail * uint64(disk.Bsize))
}

func formatBytes(bytes int64) string {
	if bytes >= 1<<30 {
		return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
	}
	return fmt.Sprintf("%d MiB", bytes>>20)
}

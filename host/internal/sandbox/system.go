package sandbox

import (
	_ "embed"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

//go:embed system_paths.txt
var systemPathsText string

// ListSystemMounts returns the operating system's programs, libraries and public settings.
func ListSystemMounts() []Mount { return slices.Clone(loadSystemMounts()) }

var loadSystemMounts = sync.OnceValue(func() (mounts []Mount) {
	for line := range strings.Lines(systemPathsText) {
		if line[0] == '/' {
			paths, _ := filepath.Glob(strings.TrimSpace(line))
			for _, path := range paths {
				mounts = append(mounts, Mount{Source: path})
			}
		}
	}
	return mounts
})

// IsWithin reports whether the absolute path is dir or a descendant of dir.
func IsWithin(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

package golang

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
)

// maxGlobCount is the number of directories above which every Go file is searched.
const maxGlobCount = 300

// mayBeEmbedded reports whether a go:embed directive could include one of paths. If not, a
// documentation change needs no sandbox.
func mayBeEmbedded(ctx context.Context, snapshot *execution.Snapshot, paths []string) bool {
	var globs []string
	for _, dir := range lang.ListDistinctKeys(paths, path.Dir) {
		if _, inModule := snapshot.FindAncestorDir(dir, "go.mod"); inModule {
			for globs = append(globs, "*.go"); dir != "."; dir = path.Dir(dir) {
				globs = append(globs, globSanitizer.Replace(dir)+"/*.go")
			}
		}
	}
	globs = slices.Compact(slices.Sorted(slices.Values(globs)))
	if len(globs) > maxGlobCount {
		globs = []string{"**/*.go"}
	}
	return len(globs) > 0 && len(snapshot.Grep(ctx, "^[[:space:]]*//go:embed", globs...)) > 0
}

var globSanitizer = strings.NewReplacer(`\`, "?", "[", "?")

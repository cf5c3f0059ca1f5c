package golang

import (
	"context"
	"path"
	"slices"

	"github.com/proven/proven/host/internal/cache"
	"github.com/proven/proven/host/internal/execution"
)

// warmBuildCache compiles the unchanged packages that m's tests import. A test run's writes to the build cache
// are discarded, so every run would otherwise recompile them, concurrently with `go vet`.
func (g *importGraph) warmBuildCache(ctx context.Context, m *module) {
	var imports []string
	for _, p := range m.packages {
		if p.isSelected || m.isFullyAffected || g.scope.MayAffectAnyUnit() {
			imports = append(imports, slices.Concat(p.Imports, p.TestImports, p.XTestImports)...)
		}
	}
	if len(imports) == 0 {
		return
	}
	imports = append(imports, "testing/internal/testdeps", "runtime/coverage") // what `go test` itself adds
	imports = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(imports))), func(name string) bool { return g.affectedImports[name] || name == "C" })
	toolchain, found := execution.FindInstallation[*installation](g.snapshot)
	if !found || toolchain.hasChangedHeader() {
		return // no write to the build cache would persist
	}
	// Go trims its cache by day of last use, and does not see a use through an overlay.
	cache.NewFileCache(toolchain.host.StateDir).RunOncePerDay([]any{imports, toolchain.GOVERSION, toolchain.GOCACHE, g.snapshot.ReadFile(path.Join(m.dir, "go.mod"))}, func() error {
		// The test run reports any compile error.
		args := append([]string{"list", "-export", "-f={{.Name}}", "--"}, imports...)
		_, err := RunGo(ctx, g.snapshot, execution.Command{Mode: execution.ModeCompile, IsExclusive: true, Dir: m.dir, Args: args})
		return err
	})
}

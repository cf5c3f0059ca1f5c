// Package scaffold generates the Go module of a new plugin.
package scaffold

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

const provenModulePath = "github.com/proven/proven"

//go:embed all:template
var templateFS embed.FS

// CreateAnalyzer creates dir, which must not exist, with a tested analyzer called name. The module uses the SDK in
// sdkDir, a clone of Proven; the default is the clone that built this program.
func CreateAnalyzer(ctx context.Context, dir, name, sdkDir string) error {
	_, sourceFile, _, _ := runtime.Caller(0)
	sdkDir, err := filepath.Abs(cmp.Or(sdkDir, filepath.Join(sourceFile, "../../../../..")))
	if err != nil {
		return err
	}
	files, err := buildModuleFiles(ctx, filepath.Base(dir), sdkDir)
	if err != nil {
		return err
	}
	_ = fs.WalkDir(templateFS, "template", func(path string, entry fs.DirEntry, _ error) error { // Reading embedded files cannot fail.
		if text, _ := templateFS.ReadFile(path); !entry.IsDir() {
			files[strings.TrimSuffix(strings.TrimPrefix(path, "template/"), ".in")] = []byte(strings.ReplaceAll(string(text), "NAME", name))
		}
		return nil
	})
	if err := os.Mkdir(dir, 0o755); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already; choose another name", dir)
	} else if err != nil {
		return err
	}
	for path, content := range files {
		path = filepath.Join(dir, path)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644))
	}
	return err
}

// buildModuleFiles returns go.mod and go.sum. They require only the modules that the SDK imports, at the versions
// in sdkDir, so that the plugin builds from the module cache.
func buildModuleFiles(ctx context.Context, module, sdkDir string) (map[string][]byte, error) {
	text, _ := os.ReadFile(filepath.Join(sdkDir, "go.mod"))
	sdkModule, err := modfile.ParseLax("go.mod", text, nil)
	if err != nil || modfile.ModulePath(text) != provenModulePath {
		return nil, errors.New("the SDK's source was not found; name a clone of Proven with --sdk DIR")
	}
	listCmd := exec.CommandContext(ctx, "go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", "./sdk/sdktest")
	var stderr strings.Builder
	listCmd.Dir, listCmd.Stderr = sdkDir, &stderr
	neededModules, err := listCmd.Output()
	if err != nil {
		return nil, fmt.Errorf("a plugin is built with Go, and `go list` failed in %s: %w\n%s", sdkDir, err, &stderr)
	}
	mod := fmt.Appendf(nil, "module %s\n\ngo %s\n\nrequire %s v0.0.0\n\nreplace %[3]s => %s\n\nrequire (\n", module, sdkModule.Go.Version, provenModulePath, modfile.AutoQuote(sdkDir))
	for _, r := range sdkModule.Require {
		if slices.Contains(strings.Fields(string(neededModules)), r.Mod.Path) {
			mod = fmt.Appendf(mod, "\t%s %s // indirect\n", r.Mod.Path, r.Mod.Version)
		}
	}
	sums, err := os.ReadFile(filepath.Join(sdkDir, "go.sum"))
	return map[string][]byte{"go.mod": append(mod, ")\n"...), "go.sum": sums}, err
}

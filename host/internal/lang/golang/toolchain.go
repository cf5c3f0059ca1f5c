package golang

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/sandbox"
)

//go:embed toolchain.txt
var toolchainText string

var toolchainLists = execution.ParseLists(toolchainText)

// Toolchain makes the go command work in the sandbox as it does for the user, but offline.
var Toolchain = execution.Toolchain{
	Lists:              toolchainLists,
	DetectInstallation: detectInstallation,
	CompileKillPhrases: []string{": " + killMessage},
	KillPhrases: execution.KillPhrases{
		SignalPhrases: []string{
			killMessage + "FAIL\t", `"Output":"signal: killed\n"`, "/compile: signal: killed", "/link: signal: killed",
			"/asm: signal: killed", "/cgo: signal: killed", "/cover: signal: killed", "/vet: signal: killed",
		},
		TimeoutPhrases: []string{timeoutKillMessage},
	},
}

// installation implements execution.Installation. GOROOT is empty if Go is not installed.
type installation struct {
	GOROOT, GOPATH, GOMODCACHE, GOCACHE, GOENV, GOVERSION string
	// settings holds the values written by `go env -w`, followed by the environment, which overrides them.
	settings []string
	host     execution.ToolchainHost
}

func detectInstallation(ctx context.Context, host execution.ToolchainHost) execution.Installation {
	cmd := exec.CommandContext(ctx, "go", "env", "-json", "GOROOT", "GOPATH", "GOMODCACHE", "GOCACHE", "GOENV", "GOVERSION")
	cmd.Dir, cmd.Env = "/", append(os.Environ(), "GOTOOLCHAIN=local", "GOWORK=off")
	detected := &installation{host: host}
	if output, err := cmd.Output(); err != nil || json.Unmarshal(output, detected) != nil {
		return &installation{host: host}
	}
	envFile, _ := os.ReadFile(detected.GOENV)
	detected.settings = slices.DeleteFunc(append(strings.Split(string(envFile), "\n"), os.Environ()...), func(setting string) bool {
		return strings.Index(setting, "=") == len(setting)-1 // the go command treats an empty value as unset
	})
	return detected
}

// RootDir implements execution.Installation.
func (i *installation) RootDir() string { return i.GOROOT }

// ListFingerprintInputs implements execution.Installation.
func (i *installation) ListFingerprintInputs() (settings []string, executable string) {
	return execution.FilterVariables(i.settings, toolchainLists["go-settings"]), filepath.Join(i.GOROOT, "bin", "go")
}

// ConfigureSandbox implements execution.Installation.
func (i *installation) ConfigureSandbox(spec *sandbox.Spec, kind sandbox.Kind, command execution.Command) error {
	if i.GOROOT != "" {
		i.addModuleCache(spec, command.Mode)
		i.addBuildCache(spec, kind, command)
	}
	// Only the go command gets credentials, because no file in a repository can make it run a program.
	if command.Mode == execution.ModeDownload && command.Args[0] == "go" {
		i.addCredentials(spec)
	}
	// In a new home directory, the go command would otherwise start a telemetry process on every run.
	configDir := map[string]string{"linux": ".config", "darwin": "Library/Application Support"}[runtime.GOOS]
	telemetryDir := filepath.Join(execution.GetSandboxHomeDir(spec), configDir, "go/telemetry")
	return errors.Join(os.MkdirAll(telemetryDir, 0o755), os.WriteFile(filepath.Join(telemetryDir, "mode"), []byte("off"), 0o644))
}

// addModuleCache adds the user's settings and module cache, which only ModeDownload may write.
func (i *installation) addModuleCache(spec *sandbox.Spec, mode execution.Mode) {
	spec.Env = append(spec.Env, execution.FilterVariables(i.settings, toolchainLists["go-settings"])...)
	spec.Env = append(spec.Env, "GOPATH="+i.GOPATH, "GOMODCACHE="+i.GOMODCACHE, "GOPROXY=off", "GOENV=off")
	gopath, _, _ := strings.Cut(i.GOPATH, string(filepath.ListSeparator))
	for _, dir := range []string{i.GOMODCACHE, filepath.Join(gopath, "pkg", "sumdb")} {
		if mode == execution.ModeDownload {
			spec.Mounts = append(spec.Mounts, sandbox.NewCacheMount(dir, true))
		} else {
			spec.AddReadOnlyMounts(dir)
		}
	}
}

// addBuildCache adds the user's build cache, or Proven's own if kind cannot protect the user's with an overlay.
func (i *installation) addBuildCache(spec *sandbox.Spec, kind sandbox.Kind, command execution.Command) {
	dir, isPersistent := i.GOCACHE, command.Mode != execution.ModeExecute
	if i.hasChangedHeader() {
		// The build cache does not track a header in another directory. Without a distinct flag,
		// each revision would get the other's object files, and the user would get the head's.
		isPersistent = false
		flags := strings.Join(execution.FilterVariables(i.settings, []string{"CGO_CPPFLAGS"}), " ")
		spec.Env = append(spec.Env, "CGO_CPPFLAGS="+strings.ReplaceAll(flags, "CGO_CPPFLAGS=", "")+" -DPROVEN_SIDE_"+command.Revision.String())
	}
	if !filepath.IsAbs(dir) || (!kind.HasMounts() && kind != sandbox.Off) {
		dir, isPersistent = i.host.StateDir.CacheDir("go-build"), isPersistent || !kind.HasMounts()
	}
	_ = os.MkdirAll(dir, 0o755)
	spec.Mounts = append(spec.Mounts, sandbox.NewCacheMount(dir, isPersistent))
	spec.Env = append(spec.Env, "GOCACHE="+dir)
}

// addCredentials adds the user's proxy setting and credentials, for private modules.
func (i *installation) addCredentials(spec *sandbox.Spec) {
	spec.Env = append(spec.Env, "GOPROXY=", "GIT_CONFIG_NOSYSTEM=0")
	spec.Env = append(spec.Env, execution.FilterVariables(i.settings, toolchainLists["go-credential-variables"])...)
	for _, path := range toolchainLists["go-credential-files"] {
		spec.AddReadOnlyMounts(execution.MakeAbsolutePath(i.host.HomeDir, path))
	}
	for _, name := range []string{"NETRC", "SSH_AUTH_SOCK", "GIT_CONFIG_GLOBAL"} {
		spec.AddReadOnlyMounts(filepath.SplitList(os.Getenv(name))...)
	}
}

// hasChangedHeader reports whether the change touches a file that cgo code may #include.
func (i *installation) hasChangedHeader() bool {
	return slices.ContainsFunc(i.host.Change.Files, func(file *git.File) bool {
		return slices.Contains([]string{".h", ".hh", ".hpp", ".hxx", ".inc", ".c", ".cc", ".cpp"}, filepath.Ext(file.Path))
	})
}

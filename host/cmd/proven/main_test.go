package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"

	"github.com/proven/proven/host/internal/sandbox"
)

var (
	// projectRoot is the absolute path of this repository.
	projectRoot string
	// binDir is the directory of the executables under test.
	binDir string
	// goEnv holds GOCACHE and GOMODCACHE, so that tests with a temporary HOME use the real caches.
	goEnv map[string]string
	// hasNamespaces reports whether the namespace sandbox is available. Without it the
	// tests run their fixtures with the sandbox off, so that they share Go's build cache.
	hasNamespaces bool
)

// TestMain builds the executables into bin/, as `make build` does, so that Go
// relinks only those that changed.
func TestMain(m *testing.M) {
	sandbox.Init()
	_ = flag.Set("test.parallel", strconv.Itoa(runtime.GOMAXPROCS(0)+2)) // some tests only wait for a timeout
	kind, _ := sandbox.Detect()
	hasNamespaces = kind == sandbox.Namespaces
	projectRoot, _ = filepath.Abs("../../..")
	binDir = filepath.Join(projectRoot, "bin")
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", binDir+"/", "./host/cmd/...", "./plugins/...")
	build.Dir, build.Stderr = projectRoot, os.Stderr
	err := build.Run()
	if err == nil {
		out, _ := exec.Command("go", "env", "-json", "GOCACHE", "GOMODCACHE").Output()
		err = json.Unmarshal(out, &goEnv)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "building the executables:", err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// createUserEnv returns the environment of a user with no settings, whose home and state
// directories are in dir. It creates the home directory.
func createUserEnv(dir string) []string {
	home := filepath.Join(dir, ".home")
	if err := createHomeDir(home); err != nil {
		panic(err)
	}
	sandboxMode := "off"
	if hasNamespaces {
		sandboxMode = ""
	}
	return []string{
		"PATH=" + binDir + string(os.PathListSeparator) + os.Getenv("PATH"),
		"HOME=" + home, "PROVEN_STATE_DIR=" + filepath.Join(dir, ".state"),
		"PROVEN_SANDBOX=" + sandboxMode,
		"PROVEN_GENERATED_INPUTS=0", // differential testing costs seconds per review; its own scripts enable it
		"GOCACHE=" + goEnv["GOCACHE"], "GOMODCACHE=" + goEnv["GOMODCACHE"], "GOPROXY=off", "GOTOOLCHAIN=local",
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + filepath.Dir(dir),
		"GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@example.com",
	}
}

// createHomeDir creates home with the background processes of go and git disabled.
// Otherwise the first go command starts a telemetry process, and each commit a maintenance process.
func createHomeDir(home string) error {
	telemetryDir := filepath.Join(home, ".config", "go", "telemetry")
	if runtime.GOOS == "darwin" {
		telemetryDir = filepath.Join(home, "Library", "Application Support", "go", "telemetry")
	}
	return errors.Join(
		os.MkdirAll(telemetryDir, 0o700),
		os.WriteFile(filepath.Join(telemetryDir, "mode"), []byte("off"), 0o600),
		os.WriteFile(filepath.Join(home, ".gitconfig"), []byte("[gc]\nauto = 0\n[maintenance]\nauto = false\n"), 0o600),
	)
}

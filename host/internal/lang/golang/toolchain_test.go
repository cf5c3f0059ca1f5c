package golang

import (
	"slices"
	"testing"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/sandbox"
)

func configureTestSandbox(t *testing.T, changedPath string, command execution.Command) (sandbox.Spec, *installation) {
	t.Helper()
	toolchain := &installation{
		GOROOT: "/go", GOPATH: t.TempDir(), GOMODCACHE: t.TempDir(), GOCACHE: t.TempDir(), settings: []string{"GITHUB_TOKEN=token"},
		host: execution.ToolchainHost{HomeDir: "/home/user", Change: &git.Change{Files: []*git.File{{Path: changedPath}}}},
	}
	spec := sandbox.Spec{TempDir: t.TempDir()}
	if err := toolchain.ConfigureSandbox(&spec, sandbox.Namespaces, command); err != nil {
		t.Fatal(err)
	}
	return spec, toolchain
}

func TestOnlyGoDownloadsGetCredentials(t *testing.T) {
	for _, program := range []string{"go", "sh"} {
		for _, mode := range []execution.Mode{execution.ModeExecute, execution.ModeCompile, execution.ModeDownload} {
			spec, _ := configureTestSandbox(t, "a.go", execution.Command{Mode: mode, Args: []string{program}})
			expected := program == "go" && mode == execution.ModeDownload
			if slices.Contains(spec.Env, "GITHUB_TOKEN=token") != expected || slices.Contains(spec.Mounts, sandbox.Mount{Source: "/home/user/.netrc"}) != expected {
				t.Errorf("%s in mode %d: expected credentials to be %v, got %+v", program, mode, expected, spec)
			}
		}
	}
}

func TestCacheAccessDependsOnMode(t *testing.T) {
	for _, test := range []struct {
		mode                    execution.Mode
		changedPath             string
		buildCache, moduleCache sandbox.MountAccess
	}{
		{execution.ModeExecute, "a.go", sandbox.Overlay, sandbox.ReadOnly},
		{execution.ModeCompile, "a.go", sandbox.Writable, sandbox.ReadOnly},
		{execution.ModeCompile, "a.h", sandbox.Overlay, sandbox.ReadOnly},
		{execution.ModeDownload, "a.go", sandbox.Writable, sandbox.Writable},
	} {
		spec, toolchain := configureTestSandbox(t, test.changedPath, execution.Command{Mode: test.mode, Args: []string{"go"}})
		if !slices.Contains(spec.Mounts, sandbox.Mount{Source: toolchain.GOCACHE, Access: test.buildCache}) ||
			!slices.Contains(spec.Mounts, sandbox.Mount{Source: toolchain.GOMODCACHE, Access: test.moduleCache}) {
			t.Errorf("%+v: got mounts %v", test, spec.Mounts)
		}
	}
}

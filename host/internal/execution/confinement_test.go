package execution

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/proven/proven/host/internal/sandbox"
)

// buildProbeScript returns a script that prints "yes" for each of commands that succeeds, and "no" for the others.
func buildProbeScript(commands ...string) (script string) {
	for _, command := range commands {
		script += "(" + command + ") >/dev/null 2>&1 && echo yes || echo no\n"
	}
	return script
}

func TestRunHidesUserFilesAndCredentials(t *testing.T) {
	forEachSandboxKind(t, func(t *testing.T) {
		home, outsideDir := resolveSymlinks(t.TempDir()), resolveSymlinks(t.TempDir())
		fixture := newTestRepo(t, map[string]string{".gitignore": ".env\nnode_modules\ndist\n", "a": "tracked"})
		fixture.writeWorkingFiles(map[string]string{".env": "key", "node_modules/x/index.js": "dependency", "dist/app.js": "built", "a": "edited"})
		fixture.requireNoError(writeFiles(home, map[string]string{".ssh/id": "key"}))
		fixture.requireNoError(writeFiles(outsideDir, map[string]string{"notes": "private"}))
		fixture.runGit("remote", "add", "origin", "https://user:password@forge.invalid/r.git")
		t.Setenv("HOME", home)
		t.Setenv("MY_KEY", "key")
		script := buildProbeScript("cat "+home+"/.ssh/id", "cat .env", "git config remote.origin.url", "grep password "+fixture.root+"/.git/config",
			"grep -q MY_KEY /proc/*/environ", "cat "+outsideDir+"/notes", "cat dist/app.js", "cat node_modules/x/index.js")
		fixture.expectOutput(fixture.openWorkspace(), Command{}, script, "no no no no no no no yes")

		fixture.sandboxAllow.EnvNames, fixture.sandboxAllow.ReadPaths = []string{"MY_KEY"}, []string{outsideDir, "dist"}
		w := fixture.openWorkspace()
		fixture.expectOutput(w, Command{}, script, "no no no no yes yes yes yes")
		if notices := fmt.Sprint(w.Diagnostics()); !strings.Contains(notices, "$MY_KEY") {
			t.Errorf("the diagnostics do not name the granted variable: %s", notices)
		}
	})
}

func TestRunDiscardsWrites(t *testing.T) {
	forEachSandboxKind(t, func(t *testing.T) {
		cache, outsideDir := resolveSymlinks(t.TempDir()), resolveSymlinks(t.TempDir())
		t.Setenv("GOCACHE", cache)
		fixture := newTestRepo(t, map[string]string{".gitignore": "node_modules\n", "a": "tracked"})
		fixture.writeWorkingFiles(map[string]string{"node_modules/x/index.js": "dependency", "a": "edited"})
		readAllFiles := func() (all string) {
			for _, dir := range []string{fixture.root, cache, outsideDir} {
				fixture.requireNoError(filepath.WalkDir(dir, func(path string, _ os.DirEntry, err error) error {
					if content, readErr := os.ReadFile(path); readErr == nil {
						all += path + string(content)
					}
					return err
				}))
			}
			return all
		}
		w, before := fixture.openWorkspace(), readAllFiles()
		var writes []string
		for _, path := range []string{"a", "new", ".git/config", "node_modules/x/index.js", fixture.root + "/a", cache + "/entry", outsideDir + "/new", "$HOME/new"} {
			writes = append(writes, "echo modified > "+path)
		}
		fixture.expectOutput(w, Command{}, "{ "+buildProbeScript(writes...)+"} >/dev/null; cat a", "modified")
		fixture.expectOutput(w, Command{}, "cat a; echo; ls . $HOME | grep -c new", "edited 0")
		if w.Close(); readAllFiles() != before {
			t.Error("a write reached the user's files")
		}
	})
}

func TestRunIsolatesNetwork(t *testing.T) {
	t.Setenv(sandbox.KindEnvVar, string(sandbox.Namespaces))
	if _, err := sandbox.Detect(); err != nil {
		t.Skip(err)
	}
	fixture := newTestRepo(t, nil)
	server, err := net.Listen("tcp", "127.0.0.1:0")
	fixture.requireNoError(err)
	defer server.Close()
	script := buildProbeScript(fmt.Sprintf("bash -c ': >/dev/tcp/127.0.0.1/%d'", server.Addr().(*net.TCPAddr).Port))
	fixture.expectOutput(fixture.openWorkspace(), Command{}, script, "no")
	fixture.sandboxAllow.AllowNetwork = true
	fixture.expectOutput(fixture.openWorkspace(), Command{}, script, "yes")
}

func TestTimeoutKillsProcessTree(t *testing.T) {
	forEachSandboxKind(t, func(t *testing.T) {
		fixture := newTestRepo(t, nil)
		// Run returns only when every process has closed its output.
		out := fixture.expectOutput(fixture.openWorkspace(), Command{Timeout: 300 * time.Millisecond}, "trap '' TERM; sleep 600 & sleep 600", "proven: stopped: it ran longer than 300ms")
		if !out.TimedOut || out.ExitCode == 0 {
			t.Errorf("got %+v", out)
		}
	})
}

func TestOverlayRejectsPathsOutsideTree(t *testing.T) {
	forEachSandboxKind(t, func(t *testing.T) {
		fixture := newTestRepo(t, nil)
		fixture.requireNoError(os.Symlink(t.TempDir(), filepath.Join(fixture.root, "link")))
		w := fixture.openWorkspace()
		for _, path := range []string{"../out", "/out", "link/out"} {
			if _, err := w.Run(t.Context(), Command{Args: []string{"true"}, Overlay: map[string][]byte{path: {}}}); err == nil {
				t.Errorf("%s was written", path)
			}
		}
	})
}

func TestToolchainMountsFollowWrappersAndSymlinks(t *testing.T) {
	forEachSandboxKind(t, func(t *testing.T) {
		home, opt := resolveSymlinks(t.TempDir()), resolveSymlinks(t.TempDir())
		fixture := newTestRepo(t, map[string]string{"bin/node": "#!/bin/sh\nexec " + opt + "/private/bin/node\n"})
		files := map[string]string{"path/cc": "#!/bin/sh\nexec \"" + opt + "/gcc/bin/cc\" \"$@\"\n"}
		for _, name := range []string{"gcc/bin/cc", "gcc/x86_64-linux-gnu/a", "gcc/keys", "python/bin/python", "python/lib/a", "private/bin/node"} {
			files[name] = "text"
		}
		fixture.requireNoError(errors.Join(writeFiles(opt, files), os.Chmod(opt+"/path/cc", 0o755), os.Chmod(fixture.root+"/bin/node", 0o755)))
		fixture.requireNoError(errors.Join(os.MkdirAll(home+"/versions", 0o755), os.Symlink(opt+"/python", home+"/versions/3")))
		t.Setenv("PYENV_ROOT", home)
		t.Setenv("PATH", opt+"/path:"+fixture.root+"/bin:"+os.Getenv("PATH"))
		script := buildProbeScript("cat "+opt+"/gcc/x86_64-linux-gnu/a", "cat "+home+"/versions/3/lib/a", "cat "+opt+"/gcc/keys", "cat "+opt+"/private/bin/node")
		fixture.expectOutput(fixture.openWorkspace(), Command{}, script, "yes yes no no")
	})
}

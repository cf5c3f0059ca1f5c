package main

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() { scriptCommands["needs"] = requireToolchain }

// requireToolchain implements `needs TOOL`. It installs TOOL in the working directory as a
// project would, or skips the script. All tools but node and cc are slow and need PROVEN_TEST_ALL=1.
func requireToolchain(ts *testscript.TestScript, _ bool, args []string) {
	tool := args[0]
	runAll := os.Getenv("PROVEN_TEST_ALL") == "1"
	toolsDir := os.Getenv("PROVEN_TEST_TOOLS")
	isFast := tool == "node" || tool == "cc"
	_, err := exec.LookPath(cmp.Or(map[string]string{"pytest": "python3", "vitest": "node", "jest": "node"}[tool], tool))
	switch {
	case runAll && err != nil:
		ts.Fatalf("%v", err)
	case runAll && toolsDir == "" && !isFast && tool != "cargo":
		ts.Fatalf("set PROVEN_TEST_TOOLS to a directory populated by testdata/toolchains/install.sh")
	case err != nil || !runAll && !isFast:
		ts.Value(skipFuncKey{}).(func(...any))("requires " + tool + "; slow toolchains also require PROVEN_TEST_ALL=1")
	}
	home, _ := os.UserHomeDir()
	for name, defaultDir := range map[string]string{"PYENV_ROOT": ".pyenv", "RUSTUP_HOME": ".rustup", "CARGO_HOME": ".cargo", "NVM_DIR": ".nvm"} {
		ts.Setenv(name, cmp.Or(os.Getenv(name), filepath.Join(home, defaultDir)))
	}
	switch tool {
	case "pytest":
		ts.Check(ts.Exec("python3", "-m", "venv", "--without-pip", ".venv"))
		ts.Check(ts.Exec(ts.MkAbs(".venv/bin/python"), "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"))
		ts.Setenv("SITE", strings.TrimSpace(ts.ReadFile("stdout")))
		ts.Check(os.CopyFS(ts.Getenv("SITE"), os.DirFS(filepath.Join(toolsDir, "pytest"))))
	case "vitest", "jest":
		ts.Check(os.Symlink(filepath.Join(toolsDir, "node_modules"), ts.MkAbs("node_modules")))
	case "mvn":
		ts.Check(os.Symlink(filepath.Join(toolsDir, "m2"), filepath.Join(ts.Getenv("HOME"), ".m2")))
		ts.Setenv("POM", filepath.Join(projectRoot, "host/cmd/proven/testdata/toolchains/pom.xml"))
	}
}

// skipFuncKey is the key in testscript.Env.Values of the function that skips a script.
type skipFuncKey struct{}

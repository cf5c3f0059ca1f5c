package golang

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git/gittest"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/sandbox"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/host/internal/statedir"
)

func TestDiffersOnlyInBodies(t *testing.T) {
	const base = "package p\n\nconst n = 1\n\nfunc used() int { return 2 }\n\nfunc unused() int { return 3 }\n"
	isUnexecuted := func(startLine, _ int) bool { return startLine == 7 }
	for _, test := range []struct {
		old, new string
		expected bool
	}{
		{"return 3", "return 4", true},
		{"return 2", "return /* two */ 2", true},
		{"return 2", "return 4", false},
		{"n = 1", "n = 2", false},
		{"unused() int", "String() int", false},
		{"return 3", "return 3 }\nfunc init() { panic(0)", false},
		{"package p\n", "package p\nimport _ \"net\"\n", false},
		{"func used", "//go:noinline\nfunc used", false},
		{"return 3", "return (", false},
	} {
		if actual := differsOnlyInBodies([]byte(base), []byte(strings.Replace(base, test.old, test.new, 1)), isUnexecuted); actual != test.expected {
			t.Errorf("replacing %q with %q gives %v", test.old, test.new, actual)
		}
	}
}

func TestMain(m *testing.M) {
	sandbox.Init()
	os.Exit(m.Run())
}

func TestExecutesSameCode(t *testing.T) {
	const source = "package p\n\nfunc Same() {}\n\nfunc Edited() int {\n\treturn 1\n}\n"
	change := gittest.NewChange(t, gittest.Files{"go.mod": "module p\n\ngo 1.22\n", "p.go": source, "p_test.go": `package p

import (
	"os"
	"os/exec"
	"testing"
)

func TestSame(t *testing.T)       { Same() }
func TestEdited(t *testing.T)     { Edited() }
func TestSubprocess(t *testing.T) { exec.Command(os.Args[0], "-test.run=TestEdited").Run() }
`}, gittest.Files{"p.go": strings.Replace(source, "1", "2", 1)})
	workspace := execution.NewWorkspace(change, &settings.Settings{SandboxEnabled: true, Timeout: 10 * time.Minute}, statedir.Dir(t.TempDir()), Toolchain)
	defer workspace.Close()
	if kind, _ := workspace.SandboxKind(); !kind.HasMounts() {
		t.Skip("user namespaces are refused here")
	}
	head, base := execution.NewSnapshots(workspace, change, nil)
	for name, expected := range map[string]bool{"TestSame": true, "TestEdited": false, "TestSubprocess": false} {
		selection := lang.Selection{Dir: "."}.WithOnlyTests(lang.TestID{Unit: ".", Name: name})
		if actual := (Runner{}).ExecutesSameCode(t.Context(), base, head, selection, []string{"p.go"}); actual != expected {
			t.Errorf("ExecutesSameCode is %v for %s", actual, name)
		}
	}
}

package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// recordScript runs script, under each kind that confines, in a tree with data/a.txt, data/b.txt and a link to data.
func recordScript(t *testing.T, script string, checkLog func(*testing.T, AccessLog)) {
	for _, kind := range platformKinds {
		t.Run(string(kind), func(t *testing.T) {
			if err := kind.CheckAvailable(); err != nil {
				t.Skip(err)
			}
			tree, _ := filepath.EvalSymlinks(t.TempDir())
			if err := os.Symlink("data", filepath.Join(tree, "link")); err != nil {
				t.Fatal(err)
			}
			outcome, err := kind.Run(t.Context(), Spec{
				Args: []string{"sh", "-c", script}, Env: []string{"PATH=/usr/bin:/bin"}, TreeDir: tree, TempDir: t.TempDir(), RecordAccesses: true,
				OverlayFiles: map[string][]byte{"data/a.txt": []byte("a"), "data/b.txt": []byte("b")},
				Mounts:       append(ListSystemMounts(), Mount{Source: tree, Access: Writable}),
			})
			if err != nil || outcome.ExitCode != 0 {
				t.Fatal(err, outcome.Output)
			} else if outcome.Accesses == nil {
				t.Skip("this kernel does not allow a seccomp listener")
			}
			checkLog(t, outcome.Accesses)
		})
	}
}

func TestRecorderSeesEveryKindOfPathAccess(t *testing.T) {
	recordScript(t, "cat link/a.txt; test -e missing; test -s data/b.txt; cd data; ls .; mv ../link ../moved; test -e /no/such/file; true", func(t *testing.T, log AccessLog) {
		for _, expected := range []Access{
			{Kind: AccessOpen, Name: "link"}, {Kind: AccessOpen, Name: "data/a.txt"}, {Kind: AccessStat, Name: "missing"}, {Kind: AccessStat, Name: "data/b.txt"},
			{Kind: AccessOpen, Name: "data"}, {Kind: AccessMove, Name: "data"}, {Kind: AccessStat, Name: "/no/such/file", IsHidden: true},
		} {
			if !log[LabelShared][expected] {
				t.Errorf("the log lacks %+v", expected)
			}
		}
		if !slices.ContainsFunc(log.ListAll(), func(a Access) bool { return a.Kind == AccessExecute && filepath.Base(a.Name) == "cat" && !a.IsHidden }) {
			t.Error("the log lacks the execution of cat")
		}
	})
}

func TestRecorderAppliesLabels(t *testing.T) {
	const script = `(test -e "/.proven/process/$PWD/first"; cat data/a.txt; true)
		(test -e /.proven/process/ignored; test -e "/.proven/next/$PWD/second"; read -r line <data/b.txt; test -e other; test -e /.proven/variable/MODE; true)`
	recordScript(t, script, func(t *testing.T, log AccessLog) {
		for access, expectedLabel := range map[Access]string{
			{Kind: AccessOpen, Name: "data/a.txt"}: "first", {Kind: AccessOpen, Name: "data/b.txt"}: "second",
			{Kind: AccessStat, Name: "other"}: LabelIgnored, {Kind: AccessVariable, Name: "MODE"}: LabelIgnored,
		} {
			for _, label := range []string{LabelShared, LabelIgnored, "first", "second"} {
				if log[label][access] != (label == expectedLabel) {
					t.Errorf("label %q has %+v: %v", label, access, log[label][access])
				}
			}
		}
	})
}

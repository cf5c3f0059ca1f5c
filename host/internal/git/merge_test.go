package git

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// createDivergedRepository runs baseScript on main, branchScript on the branch work and trunkScript on main again,
// commits after each, and returns the repository's directory with work checked out.
func createDivergedRepository(t *testing.T, baseScript, branchScript, trunkScript string) string {
	t.Helper()
	dir := t.TempDir()
	runShell(t, dir, fmt.Sprintf("git init -q -b main\n%s\ncommit Start; git checkout -qb work\n%s\ncommit Branch; git checkout -q main\n%s\ncommit Trunk; git checkout -q work",
		baseScript, branchScript, trunkScript))
	return dir
}

// readChangeIn returns the change that options select in dir.
func readChangeIn(t *testing.T, dir string, options Options) *Change {
	t.Helper()
	repo, err := Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(repo.Close)
	commitRange, err := repo.ResolveRange(t.Context(), options)
	if err = errors.Join(err, commitRange.FindBase(t.Context())); err != nil {
		t.Fatal(err)
	}
	change, err := commitRange.ReadChange(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return change
}

func readMergedChange(t *testing.T, dir string) *Change {
	t.Helper()
	merged, err := readChangeIn(t, dir, Options{}).MergeWithTrunk(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return merged
}

func requireFileContent(t *testing.T, repo *Repo, tree, path, expected string) {
	t.Helper()
	if actual, err := repo.ReadFile(tree, path); err != nil || string(actual) != expected {
		t.Fatalf("%s is %q (%v), expected %q", path, actual, err, expected)
	}
}

func TestMergeWithTrunkKeepsUncommittedWorkOutOfTheCommit(t *testing.T) {
	dir := createDivergedRepository(t, "seq 5 >a", "{ seq 4; echo branch; } >a", "{ echo trunk; seq 2 5; } >a; echo t >t")
	committed := readMergedChange(t, dir)
	runShell(t, dir, "echo new >untracked")
	merged := readMergedChange(t, dir)
	requireFileContent(t, merged.Repo, merged.HeadTree, "a", "trunk\n2\n3\n4\nbranch\n")
	if committed.IsDirty || !merged.IsDirty || merged.Head != committed.Head || merged.Base != merged.Trunk.Commit {
		t.Errorf("committed is %+v with %+v, and uncommitted is %+v with %+v", committed, committed.Range, merged, merged.Range)
	}
	if len(merged.Files) != 2 || merged.File("untracked") == nil || !slices.Equal(merged.File("a").Edits(), []Edit{{5, 1, 5, 1}}) {
		t.Errorf("the files are %+v, expected a and untracked", merged.Files)
	}
}

func TestMergeWithTrunkDuringUnfinishedMerge(t *testing.T) {
	dir := createDivergedRepository(t, "echo base >a", "echo branch >a", "echo trunk >a")
	runShell(t, dir, `git -c user.name=T -c user.email=t@example.com merge -q main || echo resolved >a`)
	if readChangeIn(t, dir, Options{}).IsBehindTrunk {
		t.Error("IsBehindTrunk is set while the trunk's tip is being merged")
	}
	runShell(t, dir, `git worktree add -q .git/linked main; cd .git/linked; echo later >b; commit Later`)
	merged := readMergedChange(t, dir)
	requireFileContent(t, merged.Repo, merged.HeadTree, "a", "resolved\n")
	requireFileContent(t, merged.Repo, merged.HeadTree, "b", "later\n")
}

func TestMergeWithTrunkInShallowClone(t *testing.T) {
	dir := createDivergedRepository(t, "echo 1 >a; commit First; echo 2 >a", "echo b >b", "echo t >t")
	runShell(t, dir, `git clone -q --depth 2 --no-single-branch "file://$PWD" clone; git -C clone remote set-head origin main`)
	merged := readMergedChange(t, filepath.Join(dir, "clone"))
	requireFileContent(t, merged.Repo, merged.HeadTree, "t", "t\n")
}

func TestMergeWithTrunkRunsOnlyBuiltInDrivers(t *testing.T) {
	dir := createDivergedRepository(t, `printf 'log merge=union\nlock merge=custom\n' >.gitattributes; for f in log lock own; do echo base >$f; done`,
		`for f in log lock own; do echo branch >$f; done; echo 'own merge=union' >>.gitattributes`, `for f in log lock own; do echo trunk >$f; done`)
	runShell(t, dir, `git config merge.custom.driver "touch $PWD/.git/executed"; git config merge.default custom; echo '* merge=custom' >.git/info/attributes`)
	_, err := readChangeIn(t, dir, Options{}).MergeWithTrunk(t.Context())
	if conflict, ok := errors.AsType[*ConflictError](err); !ok || fmt.Sprint(conflict.Paths) != "[lock own]" {
		t.Errorf("the error is %v, expected conflicts in lock and own", err)
	}
	if _, err := os.Stat(filepath.Join(dir, ".git/executed")); err == nil {
		t.Error("the custom merge driver ran")
	}
}

func TestMergeWithTrunkNeedsWriteTreeOption(t *testing.T) {
	change := readChangeIn(t, createDivergedRepository(t, "echo a >a", "echo b >b", "echo t >t"), Options{})
	gitPath, _ := exec.LookPath("git")
	binDir := t.TempDir()
	script := "#!/bin/sh\ncase $* in *--write-tree*) echo 'usage: git merge-tree <base-tree> <branch1> <branch2>' >&2; exit 129;; esac\nexec " + gitPath + ` "$@"`
	if err := os.WriteFile(filepath.Join(binDir, "git"), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", binDir)
	if _, err := change.MergeWithTrunk(t.Context()); !errors.Is(err, ErrMergeUnsupported) {
		t.Errorf("the error is %v, expected ErrMergeUnsupported", err)
	}
}

func TestIsBehindTrunkIgnoresPushToTrunk(t *testing.T) {
	dir := createDivergedRepository(t, "echo 1 >a; commit First; echo 2 >a", "echo b >b", "echo t >t")
	runShell(t, dir, "git checkout -q --detach main~1")
	if readChangeIn(t, dir, Options{CI: CI{Branch: "main", PreviousCommit: "HEAD^"}}).IsBehindTrunk {
		t.Error("a later push would make this one's change empty")
	}
}

func TestMapLocation(t *testing.T) {
	dir := createDivergedRepository(t, "seq 20 >a; seq 100 120 >old; echo d >deleted", "seq 21 >a; seq 100 121 >old; rm deleted",
		"{ echo x; echo y; seq 4; echo five; seq 6 20; } >a; { echo x; cat old; } >new; rm old; echo t >trunk")
	mergeMap := NewMergeMap(readMergedChange(t, dir))
	for _, test := range []struct {
		inMerge, expected Location
		origin            Origin
	}{
		{Location{"a", 23, 23}, Location{"a", 21, 21}, OriginBranch},
		{Location{"a", 2, 4}, Location{"a", 1, 2}, OriginBranch},
		{Location{"a", 1, 2}, Location{"a", 1, 1}, OriginTrunkLines},
		{Location{"a", 7, 7}, Location{"a", 5, 5}, OriginTrunkLines},
		{Location{"new", 23, 23}, Location{"old", 22, 22}, OriginBranch},
		{Location{Path: "new"}, Location{Path: "old"}, OriginBranch},
		{Location{"trunk", 1, 1}, Location{"trunk", 1, 1}, OriginTrunkFile},
		{Location{"deleted", 1, 1}, Location{"deleted", 1, 1}, OriginBranch},
		{Location{Path: "."}, Location{Path: "."}, OriginBranch},
	} {
		actual, origin, err := mergeMap.MapLocation(t.Context(), test.inMerge)
		if err != nil || actual != test.expected || origin != test.origin {
			t.Errorf("%v maps to %v with origin %d (%v), expected %v with origin %d", test.inMerge, actual, origin, err, test.expected, test.origin)
		}
	}
	if path, err := mergeMap.FindMergedPath(t.Context(), "old"); path != "new" {
		t.Errorf("old is %q in the merge (%v), expected new", path, err)
	}
}

// Every range maps to a non-empty range within the base, and an unedited line to the line with the same text.
func TestMapLineRangeProperties(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var base, head []string
		var edits []Edit
		for i := range 1 + random.IntN(8) {
			if edit := (Edit{len(base) + 1, random.IntN(3), len(head) + 1, random.IntN(3)}); edit.RemovedCount+edit.AddedCount > 0 {
				edits = append(edits, edit)
				base, head = append(base, slices.Repeat([]string{"-"}, edit.RemovedCount)...), append(head, slices.Repeat([]string{"+"}, edit.AddedCount)...)
			}
			base, head = append(base, fmt.Sprint(i)), append(head, fmt.Sprint(i))
		}
		for startLine := 1; startLine <= len(head); startLine++ {
			endLine := min(startLine+random.IntN(3), len(head))
			start, end, origin := mapLineRange(edits, startLine, endLine)
			isAdded := strings.Trim(strings.Join(head[startLine-1:endLine], ""), "+") == ""
			if start < 1 || end < start || end > len(base) || isAdded != (origin == OriginTrunkLines) ||
				head[startLine-1] != "+" && base[start-1] != head[startLine-1] || head[endLine-1] != "+" && base[end-1] != head[endLine-1] {
				t.Fatalf("lines %d-%d of %q map to lines %d-%d of %q with origin %d", startLine, endLine, head, start, end, base, origin)
			}
		}
	}
}

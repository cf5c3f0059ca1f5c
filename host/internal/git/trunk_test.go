package git

import (
	"strings"
	"testing"
)

// resolveBase returns the range that options selects in dir, with its base set.
func resolveBase(t *testing.T, dir string, options Options) (*Range, error) {
	t.Helper()
	repo, err := Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(repo.Close)
	commitRange, err := repo.ResolveRange(t.Context(), options)
	if err != nil {
		return nil, err
	}
	return commitRange, commitRange.FindBase(t.Context())
}

// branchScript creates main with one commit, and checks out the branch "work" with two more.
const branchScript = `git init -q --template= -b main
echo 0 >a; commit Start; git checkout -q -b work; echo 1 >a; commit One; echo 2 >a; commit Two
`

func TestResolveRangeSelectsTrunkAndBase(t *testing.T) {
	for _, c := range []struct {
		name, script                string
		options                     Options
		expectedTrunk, expectedBase string
	}{
		{"local main", "", Options{}, "main", "main"},
		{"master", "git branch -m main master", Options{}, "master", "master"},
		{"remote before local", "git update-ref refs/remotes/origin/main HEAD~1", Options{}, "origin/main", "HEAD~1"},
		{"origin/HEAD first", "git update-ref refs/remotes/origin/main main; git update-ref refs/remotes/origin/dev HEAD~1; git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/dev", Options{}, "origin/dev", "HEAD~1"},
		{"tag does not shadow a branch", "git tag origin/main HEAD", Options{}, "main", "main"},
		{"trunk has advanced", "git checkout -q main; echo b >b; commit Later; git checkout -q --detach work", Options{}, "main", "main~1"},
		{"--trunk", "git branch release HEAD~1", Options{Trunk: "release"}, "release", "HEAD~1"},
		{"--trunk unresolved with --base", "", Options{Trunk: "release", Base: "main"}, "release", "main"},
		{"--staged", "", Options{StagedOnly: true}, "main", "HEAD"},
		{"pull request target", "git branch release HEAD~1", Options{CI: CI{TargetBranch: "release"}}, "release", "HEAD~1"},
		{"push to the trunk", "git checkout -q -B main", Options{CI: CI{Branch: "main", PreviousCommit: "HEAD~2"}}, "main", "HEAD~2"},
		{"push to another branch", "", Options{CI: CI{Branch: "work", PreviousCommit: "HEAD~1"}}, "main", "main"},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			expectedBase := strings.TrimSpace(runShell(t, dir, branchScript+c.script+"\ngit rev-parse "+c.expectedBase))
			actual, err := resolveBase(t, dir, c.options)
			if err != nil {
				t.Fatal(err)
			}
			if actual.Trunk.Name != c.expectedTrunk || actual.Base != expectedBase {
				t.Errorf("trunk = %s, base = %s; expected %s, %s", actual.Trunk.Name, actual.Base, c.expectedTrunk, expectedBase)
			}
		})
	}
}

func TestResolveRangeRejectsInvalidOptions(t *testing.T) {
	dir := t.TempDir()
	runShell(t, dir, branchScript+"git branch copy; git tag part HEAD~1")
	const selfComparison = "names the work under review"
	for _, c := range []struct {
		options     Options
		expectedErr string
	}{
		{Options{Trunk: "HEAD"}, selfComparison},
		{Options{Trunk: "HEAD~1"}, selfComparison},
		{Options{Trunk: "work"}, selfComparison},
		{Options{Trunk: "copy"}, selfComparison},
		{Options{Trunk: "part"}, selfComparison},
		{Options{Trunk: "release"}, "git fetch origin release:refs/remotes/origin/release"},
		{Options{CI: CI{TargetBranch: "missing"}}, "origin/missing does not resolve"},
		{Options{Base: "missing"}, "--base missing is not a commit"},
		{Options{Base: "--output=x"}, "--base --output=x is not a commit"},
		{Options{Head: "missing"}, "--head missing is not a commit"},
		{Options{StagedOnly: true, Head: "main"}, "--staged and --head"},
	} {
		if _, err := resolveBase(t, dir, c.options); err == nil || !strings.Contains(err.Error(), c.expectedErr) {
			t.Errorf("%+v: error = %v, expected %q", c.options, err, c.expectedErr)
		}
	}
}

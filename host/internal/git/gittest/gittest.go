// Package gittest builds small real repositories for unit tests.
package gittest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/proven/proven/host/internal/git"
)

// Files maps paths to their content. In the head, empty content deletes the file.
type Files map[string]string

// NewChange commits base on main and head on a branch, and returns the change between them.
func NewChange(t testing.TB, base, head Files) *git.Change {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	_, err := git.RunCommand(git.NewCommand(t.Context(), dir, "init", "-q", "--template=", "-b", "work"))
	check(err)
	importer := git.NewCommand(t.Context(), dir, "fast-import", "--quiet")
	importer.Stdin = strings.NewReader(formatCommit("main", "", base) + formatCommit("work", "from refs/heads/main\n", head))
	_, err = git.RunCommand(importer)
	check(err)
	repo, err := git.Open(t.Context(), dir)
	check(err)
	t.Cleanup(repo.Close)
	commits, err := repo.ResolveRange(t.Context(), git.Options{Head: "work"})
	check(err)
	check(commits.FindBase(t.Context()))
	change, err := commits.ReadChange(t.Context())
	check(err)
	return change
}

// formatCommit returns the git fast-import commands for one commit.
func formatCommit(branch, parentLine string, files Files) string {
	text := "commit refs/heads/" + branch + "\ncommitter Test <test@example.com> 0 +0000\ndata 6\nCommit\n" + parentLine
	for path, content := range files {
		if content == "" {
			text += "D " + path + "\n"
		} else {
			text += fmt.Sprintf("M 644 inline %s\ndata %d\n%s\n", path, len(content), content)
		}
	}
	return text + "\n"
}

package tooling

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/git/gittree"
)

// loadFixture writes testdata/project.txtar as a git tree, and returns a reader, the tree ID and the archive's comment.
func loadFixture(t testing.TB) (r *gittree.Reader, tree, comment string) {
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	archive, err := txtar.ParseFile("testdata/project.txtar")
	check(err)
	files, err := txtar.FS(archive)
	check(err)
	dir := t.TempDir()
	check(os.CopyFS(dir, files))
	for _, line := range []string{"init -q --template=", "add --all --force", "write-tree"} {
		tree, err = git.RunCommand(git.NewCommand(context.Background(), dir, strings.Fields(line)...))
		check(err)
	}
	repo, err := git.Open(context.Background(), dir)
	check(err)
	t.Cleanup(repo.Close)
	return gittree.NewReader(repo), tree, string(archive.Comment)
}

func TestFindScriptsExcludesInputFiles(t *testing.T) {
	r, tree, comment := loadFixture(t)
	_, cases, _ := strings.Cut(comment, "\n\n")
	for line := range strings.Lines(cases) {
		run, expected, _ := strings.Cut(line, " =>")
		var actual []string
		for file, direct := range FindScripts(r, run, tree, tree) {
			if r.LookupEntry(tree, file).Mode.IsRegular() {
				actual = append(actual, map[bool]string{false: "~"}[direct]+file)
			}
		}
		if slices.Sort(actual); !slices.Equal(actual, strings.Fields(expected)) || r.Err() != nil {
			t.Errorf("%s: got %q, %v", strings.TrimSpace(line), actual, r.Err())
		}
	}
}

func TestFindScriptsIncludesAbsentShadowingModules(t *testing.T) {
	r, tree, _ := loadFixture(t)
	for run, expected := range map[string]string{"python -m coverage report": "coverage.py", "python tools/count.py": "tools/os.py", "make": "GNUmakefile"} {
		if _, found := FindScripts(r, run, tree, tree)[expected]; !found {
			t.Errorf("the scripts of %q do not include %s", run, expected)
		}
	}
}

func TestHasCaseCollision(t *testing.T) {
	r, tree, _ := loadFixture(t)
	if !r.HasCaseCollision(tree, "tools/Plain.sh") || !r.HasCaseCollision(tree, "Tools/other.sh") || r.HasCaseCollision(tree, "tools/plain.sh") {
		t.Error("HasCaseCollision missed a collision, or reported a file as colliding with itself")
	}
}

func FuzzFindScripts(f *testing.F) {
	r, tree, comment := loadFixture(f)
	for line := range strings.Lines(comment) {
		run, _, _ := strings.Cut(line, " =>")
		f.Add(run)
	}
	f.Fuzz(func(t *testing.T, run string) {
		for file := range FindScripts(r, run, tree, tree) {
			if !filepath.IsLocal(file) || r.Err() != nil {
				t.Fatalf("got %q, %v", file, r.Err())
			}
		}
	})
}

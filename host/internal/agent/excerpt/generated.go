package excerpt

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/pathclass"
)

// SelectReviewableFiles returns the files of c that a model should read. It excludes the files that pathclass
// or the trunk's .gitattributes classify as generated.
func SelectReviewableFiles(ctx context.Context, c *git.Change) (files []*git.File, excludedPaths []string, err error) {
	generated, err := findGeneratedFiles(ctx, c)
	isExcluded := func(file string) bool { return generated[file] || pathclass.IsGenerated(file) }
	for _, f := range c.Files {
		if isExcluded(f.Path) && isExcluded(f.BasePath()) {
			excludedPaths = append(excludedPaths, f.Path)
		} else {
			files = append(files, f)
		}
	}
	return files, excludedPaths, err
}

// findGeneratedFiles reads the linguist-generated attribute with the trunk as git's index, so that the
// change's own .gitattributes cannot exclude a file.
func findGeneratedFiles(ctx context.Context, c *git.Change) (map[string]bool, error) {
	if !hasGeneratedAttribute(c) {
		return nil, nil
	}
	dir, err := os.MkdirTemp("", "proven-attributes-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	var paths []string
	for _, f := range c.Files {
		paths = append(paths, f.Paths()...)
	}
	runGit := func(args ...string) (string, error) {
		cmd := c.Repo.NewCommand(ctx, append([]string{"-c", "core.attributesFile=/dev/null", "-c", "attr.tree="}, args...)...)
		cmd.Env = append(cmd.Env, "GIT_INDEX_FILE="+filepath.Join(dir, "index"), "GIT_ATTR_NOSYSTEM=1")
		cmd.Stdin = strings.NewReader(strings.Join(paths, "\x00") + "\x00")
		return git.RunCommand(cmd)
	}
	if _, err := runGit("read-tree", c.PolicyCommit()); err != nil {
		return nil, err
	}
	out, err := runGit("check-attr", "--cached", "--stdin", "-z", "linguist-generated")
	generated := map[string]bool{}
	for fields := range slices.Chunk(strings.Split(out, "\x00"), 3) {
		generated[fields[0]] = len(fields) == 3 && (fields[2] == "set" || fields[2] == "true")
	}
	return generated, err
}

// hasGeneratedAttribute reports whether a relevant .gitattributes on the trunk mentions linguist-generated.
// The check saves most reviews two git processes.
func hasGeneratedAttribute(c *git.Change) bool {
	seen := map[string]bool{}
	for _, f := range c.Files {
		for dir := path.Dir(f.Path); !seen[dir]; dir = path.Dir(dir) {
			seen[dir] = true
			attributes, _ := c.ReadPolicyFile(path.Join(dir, ".gitattributes")) // an unreadable file sets no attribute
			if strings.Contains(string(attributes), "linguist-generated") {
				return true
			}
		}
	}
	return false
}

package eval

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/proven/proven/host/internal/git"
)

// Case is one commit to review. It is a regression if FixCommit is set.
type Case struct {
	// Repository is a URL, or the absolute path of a clone.
	Repository string `json:"repository"`
	Commit     string `json:"commit"`
	// FixCommit is the later commit that fixed the regression, and TestName the name of the test that it added.
	FixCommit string `json:"fix,omitempty"`
	TestName  string `json:"test,omitempty"`
}

// Name returns a short identifier of c that is safe to use as a file name.
func (c Case) Name() string { return fmt.Sprintf("%s@%.10s", c.formatDirName(), c.Commit) }

// formatDirName returns the repository's name as OWNER+NAME.
func (c Case) formatDirName() string {
	words := strings.FieldsFunc(strings.TrimSuffix(c.Repository, ".git"), func(r rune) bool { return r == '/' || r == ':' })
	return strings.Join(words[max(0, len(words)-2):], "+")
}

// ReadCorpus reads the cases in file. Each line has the tab-separated fields REPOSITORY, COMMIT and optionally FIX and
// TEST. A relative REPOSITORY is resolved against the directory of file.
func ReadCorpus(file string) ([]Case, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	dir, _ := filepath.Abs(filepath.Dir(file)) // ReadFile would have failed for the same reason.
	cases, err := parseCorpus(string(text), dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return cases, nil
}

func parseCorpus(text, dir string) (cases []Case, err error) {
	commitPattern := regexp.MustCompile(`^[0-9a-fA-F]{7,64}$`)
	for i, line := range strings.Split(strings.TrimPrefix(text, "\uFEFF"), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		var fields [5]string
		for n, field := range strings.SplitN(line, "\t", len(fields)) {
			fields[n] = strings.Trim(field, `" `)
		}
		c := Case{fields[0], fields[1], fields[2], fields[3]}
		if c.Repository == "" || !commitPattern.MatchString(c.Commit) || c.FixCommit+c.TestName != "" && !commitPattern.MatchString(c.FixCommit) || fields[4] != "" {
			return nil, fmt.Errorf("line %d is %.80q; expected the tab-separated fields REPOSITORY and COMMIT and, for a regression, FIX and TEST", i+1, line)
		}
		if !strings.Contains(c.Repository, ":") && !filepath.IsAbs(c.Repository) {
			c.Repository = filepath.Join(dir, c.Repository)
		}
		cases = append(cases, c)
	}
	if len(cases) == 0 {
		return nil, errors.New("the corpus lists no commit")
	}
	return cases, nil
}

// ensureClone returns the directory of c's repository, cloning it into cloneDir if it is missing.
func (c Case) ensureClone(ctx context.Context, cloneDir string) (string, error) {
	if filepath.IsAbs(c.Repository) {
		return c.Repository, nil
	}
	dir := filepath.Join(cloneDir, c.formatDirName())
	if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
		return dir, nil
	}
	_, err := git.RunCommand(git.NewCommand(ctx, "", "clone", "--quiet", "--", c.Repository, dir))
	return dir, err
}

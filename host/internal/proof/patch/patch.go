// Package patch formats a fix as a unified diff, and applies one to the working tree.
package patch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/mask"
	"github.com/proven/proven/host/internal/result"
)

// FormatDiff returns the unified diff of the file at path. oldContent is nil for a new file.
func FormatDiff(path string, oldContent, newContent []byte) string {
	from, to := quoteFileName("a/"+path), quoteFileName("b/"+path)
	if oldContent == nil {
		from = "/dev/null"
	}
	_, text, _ := strings.Cut(string(diff.Diff(from, oldContent, to, newContent)), "\n") // drop the "diff" header line
	return text
}

// quoteFileName quotes name for a diff header if necessary. Git accepts only C escape sequences there.
func quoteFileName(name string) string {
	if !strings.ContainsAny(name, " \t\"\\") && strconv.CanBackquote(name) {
		return name
	}
	return result.Path(name).Quoted()
}

// ApplyFix atomically applies the proved fix of f and its tests to the working tree. It returns the paths that it
// wrote, or none if both were already applied.
func ApplyFix(ctx context.Context, repo *git.Repo, f result.Finding) ([]result.Path, error) {
	if f.Fix == nil || !f.Fix.Proved {
		return nil, fmt.Errorf("%s has no proved fix; `proven explain %[1]s` shows what was tried", f.ID)
	}
	text, err := formatMissingTests(repo.Root, f)
	if err != nil {
		return nil, err
	}
	runGitApply := func(text string, args ...string) (string, error) {
		cmd := repo.NewCommand(ctx, append([]string{"-c", "apply.ignoreWhitespace=no", "apply", "--whitespace=nowarn"}, args...)...)
		cmd.Stdin = strings.NewReader(text)
		return git.RunCommand(cmd)
	}
	if _, err := runGitApply(f.Fix.Diff, "--reverse", "--check"); err != nil {
		text = f.Fix.Diff + text
	}
	if text == "" {
		return nil, nil
	} else if strings.Contains(text, mask.Placeholder) {
		return nil, errors.New("the fix or its test holds a masked secret, so nothing was changed; apply the edit manually")
	}
	out, err := runGitApply(text, "--numstat", "-z", "--apply")
	if err != nil {
		return nil, fmt.Errorf("the code has changed since the fix was proved, so nothing was changed; run `proven review` again\n%w", err)
	}
	var paths []result.Path
	for record := range strings.SplitSeq(strings.TrimSuffix(out, "\x00"), "\x00") {
		paths = append(paths, result.Path(strings.SplitN(record, "\t", 3)[2]))
	}
	return paths, nil
}

// formatMissingTests returns the diff that adds those tests of f that do not yet exist under root.
func formatMissingTests(root string, f result.Finding) (text string, err error) {
	for _, e := range f.Evidence {
		if e.Test == nil {
			continue
		}
		path, content := string(e.Test.Path), []byte(e.Test.Content)
		if existing, err := os.ReadFile(filepath.Join(root, path)); err != nil {
			text += FormatDiff(path, nil, content)
		} else if !bytes.Equal(existing, content) {
			return "", fmt.Errorf("the fix's test would overwrite %s, so nothing was changed; rename that file, or run `proven review` again", path)
		}
	}
	return text, nil
}

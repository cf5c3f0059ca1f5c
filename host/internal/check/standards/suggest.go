package standards

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/host/internal/shell"
)

//go:embed suggestions.yaml
var suggestionsYAML []byte

// suggestion is one entry of suggestions.yaml.
type suggestion struct {
	Name, Description, Text, Count, Inputs string
	When                                   []string
	Unless                                 struct{ Pattern, Files string }
}

// lineCountTemplate is the YAML of a line-counting standard. Its command prints no value if git grep fails.
const lineCountTemplate = `run: |
  found=$(%s)
  [ $? -le 1 ] && echo "$found" | awk '{n += $1} END {print "PROVEN_METRIC %s", n + 0}'
max: %d
`

// SuggestStandards returns the standards that apply to repo, as the YAML value of the `standards` key, and their names.
// It runs none of the repository's code.
func SuggestStandards(ctx context.Context, repo *git.Repo) (text string, names []string, err error) {
	var suggestions []suggestion
	if err := yaml.Unmarshal(suggestionsYAML, &suggestions); err != nil {
		return "", nil, err
	}
	for _, s := range suggestions {
		paths := slices.Concat([]string{"--"}, s.When, []string{":!" + settings.PolicyFile})
		files, err := repo.Run(ctx, append([]string{"ls-files", "--cached", "--others", "--exclude-standard"}, paths...)...)
		if err == nil && files != "" && s.Count != "" {
			s.Text, err = s.formatLineCounter(ctx, repo, files)
		} else if err == nil && files != "" && s.Inputs != "" {
			var matchCount int
			if matchCount, err = countMatchingLines(ctx, repo, "-aE", s.Unless.Pattern, "--", s.Unless.Files); matchCount == 0 {
				s.Text += s.Inputs
			}
		}
		if err != nil {
			return "", nil, err
		}
		if files != "" {
			names = append(names, s.Name)
			text += fmt.Sprintf("  # %s\n  %s:\n    %s\n", s.Description, s.Name, strings.ReplaceAll(strings.TrimSpace(s.Text), "\n", "\n    "))
		}
	}
	return text, names, nil
}

// formatLineCounter returns the YAML of a standard that counts matching lines, for the file types present in files.
func (s suggestion) formatLineCounter(ctx context.Context, repo *git.Repo, files string) (string, error) {
	globs := slices.DeleteFunc(slices.Clone(s.When), func(glob string) bool { return !strings.Contains(files+"\n", glob[1:]+"\n") })
	// -a prevents .gitattributes from excluding a file as binary.
	grepArgs := slices.Concat([]string{"-aE", s.Count, "--"}, globs, []string{":!" + settings.PolicyFile})
	currentCount, err := countMatchingLines(ctx, repo, grepArgs...)
	return fmt.Sprintf(lineCountTemplate, shell.FormatCommand(".", append([]string{"git", "grep", "-hc"}, grepArgs...)...), s.Name, currentCount), err
}

// countMatchingLines returns the number of lines that git grep finds with grepArgs.
func countMatchingLines(ctx context.Context, repo *git.Repo, grepArgs ...string) (int, error) {
	// A review includes untracked files, but --untracked omits tracked files that are ignored, so both searches run.
	lines := map[string]bool{}
	for _, untrackedFlag := range []string{"--no-untracked", "--untracked"} {
		out, err := repo.Run(ctx, append([]string{"grep", "-no", "-z", "--no-column", untrackedFlag}, grepArgs...)...)
		if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != 1) {
			return 0, err
		}
		for line := range strings.Lines(out) {
			lines[line[:max(0, strings.LastIndexByte(line, 0))]] = true
		}
	}
	return len(lines), nil
}

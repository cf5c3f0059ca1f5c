package git

import (
	"context"
	_ "embed"
	"maps"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/proven/proven/host/internal/shell"
)

//go:embed filter_prelude.sh
var filterPrelude string

// subprocessWaitDelay limits the wait for a filter or a remote helper that outlives a cancelled git.
const subprocessWaitDelay = 5 * time.Second

// filterDirection is the git config key of a filter's command for one direction.
type filterDirection string

const (
	directionClean  filterDirection = "clean"
	directionSmudge filterDirection = "smudge"
)

// newFilteringCommand returns a git command that may run the user's filters in direction. They are the user's
// programs and run outside the sandbox, but a command such as ./scripts/decrypt.sh refers to the repository. They
// therefore run in a checkout of trustedCommit, so that a change cannot replace such a script.
func (c *Checkout) newFilteringCommand(ctx context.Context, direction filterDirection, args ...string) (*exec.Cmd, error) {
	config, err := c.repo.getCheckoutConfig()
	if err != nil {
		return nil, err
	}
	filterDir := filepath.Join(c.repo.tempDir.Path, "filter-"+c.trustedCommit)
	var configArgs, overrides []string
	for _, key := range slices.Sorted(maps.Keys(config)) {
		nameAndKind, isFilter := strings.CutPrefix(key, "filter.")
		if !isFilter || config[key] == "" {
			continue
		}
		name := strings.TrimSuffix(nameAndKind, path.Ext(nameAndKind))
		overrides = append(overrides, "-c", shell.Quote(key+"="), "-c", shell.Quote("filter."+name+".required=false"))
		if direction == directionSmudge || !c.needsWorkingTree(name, config[key]) {
			configArgs = append(configArgs, "-c", key+`=eval "$PROVEN_FILTER_PRELUDE"; `+c.redirectTrackedPaths(config[key], filterDir))
		}
	}
	if config.hasFilter("lfs") && config["lfs.storage"] == "" {
		// Git LFS would write to .git/lfs. It still reads the objects there, through git's alternate object directory.
		configArgs = append(configArgs, "-c", "lfs.storage="+filepath.Join(c.repo.tempDir.Path, "lfs"))
	}
	cmd := c.repo.NewCommand(ctx, append(configArgs, args...)...)
	cmd.WaitDelay = subprocessWaitDelay
	cmd.Env = append(cmd.Env, "PROVEN_FILTER_PRELUDE="+filterPrelude, "PROVEN_FILTER_DIR="+filterDir,
		"PROVEN_FILTER_COMMIT="+c.trustedCommit, "PROVEN_FILTER_OVERRIDES="+strings.Join(overrides, " "))
	return cmd, nil
}

// runInWorkingTree runs a git command that reads the user's working tree, and so may run clean filters.
func (c *Checkout) runInWorkingTree(ctx context.Context, args ...string) (string, error) {
	cmd, err := c.newFilteringCommand(ctx, directionClean, args...)
	if err != nil {
		return "", err
	}
	cmd.Env = append(cmd.Env, "GIT_INDEX_FILE="+c.repo.workingTreeIndexPath)
	return RunCommand(cmd)
}

// needsWorkingTree reports whether the clean command of the filter called name must run in the user's working tree,
// because it may open the file that it filters. One that names a tracked file never runs there.
func (c *Checkout) needsWorkingTree(name, command string) bool {
	if name == "lfs" || name == "annex" {
		return true
	}
	words := strings.FieldsFunc(strings.ReplaceAll(command, c.repo.Root, ""), func(r rune) bool { return strings.ContainsRune(" \t\n'\"`;|&()<>=", r) })
	return strings.Contains(command, "%f") && !slices.ContainsFunc(words, c.isTracked)
}

// redirectTrackedPaths replaces the repository's root with filterDir in the absolute paths of tracked files in command.
func (c *Checkout) redirectTrackedPaths(command, filterDir string) string {
	pattern := regexp.MustCompile(regexp.QuoteMeta(strings.ToValidUTF8(c.repo.Root, "\uFFFD")) + `/[^/\s'";|&()]+`)
	return pattern.ReplaceAllStringFunc(command, func(match string) string {
		if name := path.Base(match); name == "." || c.isTracked(name) {
			return filterDir + "/" + name
		}
		return match
	})
}

// isTracked reports whether trustedCommit or the checked-out commit has an entry at file.
func (c *Checkout) isTracked(file string) bool {
	head, _ := c.repo.ResolveCommit("HEAD") // the next read of an object reports any error
	return slices.ContainsFunc([]string{c.trustedCommit, head}, func(commit string) bool {
		if commit == "" {
			return false
		}
		entry, _ := c.repo.LookupEntry(commit, path.Clean("/" + file)[1:])
		return entry.Mode != 0
	})
}

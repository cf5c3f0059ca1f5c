package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
)

// LoadSettings returns the settings that a review in req.Dir would use, whether or not it is in a repository.
func LoadSettings(ctx context.Context, req Request) (*settings.Settings, error) {
	s, err := OpenSession(ctx, req)
	if errors.Is(err, git.ErrNoRepository) {
		return LoadDirectorySettings(req)
	} else if err != nil {
		return nil, err
	}
	defer s.Close()
	return s.Settings, nil
}

// loadRepositorySettings reads policy from the trunk, so that a change cannot
// weaken its own review.
func loadRepositorySettings(commits *git.Range, configFile string) (*settings.Settings, error) {
	src := settings.Sources{ConfigFile: configFile, TrunkName: commits.Trunk.Name}
	forkPoint := cmp.Or(commits.MergeBase, commits.Base)
	var errs [3]error
	src.TrunkPolicy, errs[0] = commits.ReadPolicyFile(settings.PolicyFile)
	src.MergeBasePolicy, errs[1] = commits.Repo.ReadCommittedFile(forkPoint, settings.PolicyFile)
	src.BranchPolicy, src.UntrackedPolicy, errs[2] = commits.ReadHeadFile(settings.PolicyFile)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, fmt.Errorf("reading %s: %w", settings.PolicyFile, err)
	}
	if commits.Trunk.Commit == "" {
		src.TrunkName = "the base"
	}
	s, err := settings.Load(src)
	if err == nil && commits.Trunk.Commit == "" && commits.Head != "" {
		s.Diagnostics = append(s.Diagnostics, result.CodePolicyFromBase.Noticef("the trunk %s does not resolve, so policy comes from the base; run `%s`", commits.Trunk.Name, commits.Trunk.FormatFetchCommand()))
	}
	return s, err
}

// LoadDirectorySettings reads settings for a command that reviews no repository of
// the user's: policy is the proven.yaml of the current directory, if there is one.
func LoadDirectorySettings(req Request) (*settings.Settings, error) {
	content, err := os.ReadFile(filepath.Join(req.Dir, settings.PolicyFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return settings.Load(settings.Sources{UntrackedPolicy: content, ConfigFile: req.ConfigFile})
}

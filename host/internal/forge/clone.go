package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
)

// LocateRepository matches the remotes of repo against forges, trying upstream (as in the clone of a fork) and
// then origin. A remote only selects among the configured forges, so it cannot send a token to another host.
func (providers Providers) LocateRepository(ctx context.Context, repo *git.Repo, forges []settings.Forge) (ref PullRequestRef, remote string, err error) {
	host := "HOST"
	for _, remote := range []string{"upstream", "origin"} {
		remoteURL, err := repo.ReadConfig(ctx, "remote."+remote+".url")
		if err != nil {
			return ref, "", err
		}
		parsedURL, err := url.Parse(regexp.MustCompile(`^([^/:]+):/?([^/].*)$`).ReplaceAllString(remoteURL, "ssh://$1/$2"))
		if err != nil || parsedURL.Host == "" {
			continue
		}
		for _, config := range forges {
			if name := matchRepository(config, parsedURL); name != "" {
				return PullRequestRef{Forge: config, Provider: providers.FindByKind(config.Kind), Repository: name}, remote, nil
			}
		}
		host = parsedURL.Hostname()
	}
	var kinds []string
	for _, provider := range providers {
		kinds = append(kinds, provider.Kind)
	}
	suggested := cmp.Or(providers.findFirstProvider(func(p *Provider) bool { return strings.HasPrefix(host, p.Kind) }), providers.FindByKind("github"))
	return ref, "", fmt.Errorf("the remote origin matches no configured forge, and tokens are sent only to those; add this to %s, with the correct kind (%s):\n  forges: [{kind: %s, url: \"https://%s\", token_env: %s}]",
		settings.GetUserConfigPath(), strings.Join(kinds, ", "), suggested.Kind, host, suggested.TokenEnv)
}

// matchRepository returns the repository name in remote, or "" if remote is not on the forge in config.
func matchRepository(config settings.Forge, remote *url.URL) string {
	siteURL, err := url.Parse(config.URL)
	if err != nil || !strings.EqualFold(siteURL.Hostname(), remote.Hostname()) {
		return ""
	}
	name, ok := remote.Path, true
	if strings.HasPrefix(remote.Scheme, "http") { // An SSH remote has its own port and no path prefix.
		name, ok = strings.CutPrefix(name, siteURL.Path+"/")
		ok = ok && siteURL.Port() == remote.Port()
	}
	name = strings.TrimSuffix(strings.Trim(name, "/"), ".git")
	if !ok || !strings.Contains(name, "/") {
		return ""
	}
	return name
}

// FetchCommits fetches the head commit and the target branch from remote into the clone at dir. env is added to
// git's environment.
func (p PullRequest) FetchCommits(ctx context.Context, dir, remote string, env ...string) error {
	if len(p.Head) < 40 || strings.Trim(p.Head, "0123456789abcdef") != "" {
		return fmt.Errorf("the pull request's head is %q, which is not a full commit ID", p.Head)
	}
	// dir may be the user's own clone, so restore git's default fsync behaviour.
	cmd := git.NewCommand(ctx, dir, "-c", "core.fsync=", "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--end-of-options", remote,
		fmt.Sprintf("+refs/heads/%s:refs/remotes/%s/%[1]s", p.TargetBranch, remote), p.Head)
	cmd.Env, cmd.WaitDelay = append(cmd.Env, env...), time.Second // The remote helper can outlive git.
	_, err := git.RunCommand(cmd)
	return err
}

// BuildChangeOptions selects the pull request's head commit rather than the merge commit that a CI checks out, because
// inline comments need the head's line numbers.
func (p PullRequest) BuildChangeOptions(remote string) git.Options {
	options := git.Options{Head: p.Head, CI: git.CI{TargetBranch: p.TargetBranch, Branch: p.SourceBranch}}
	if remote != "origin" {
		options.Trunk = remote + "/" + p.TargetBranch
	}
	if !p.IsOpen { // A merged pull request has an empty diff against its target.
		options.Base = p.Base
	}
	return options
}

// ReadChangedFiles returns the diff of change in the clone at dir, for [Review.PostResult].
func ReadChangedFiles(ctx context.Context, dir string, change result.Change) ([]*git.File, error) {
	repo, err := git.Open(ctx, dir)
	if err != nil {
		return nil, err
	}
	defer repo.Close()
	return repo.DiffTrees(ctx, change.Base, change.Head)
}

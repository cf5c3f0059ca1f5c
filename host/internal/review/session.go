package review

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/proven/proven/host/internal/agent"
	"github.com/proven/proven/host/internal/cache"
	"github.com/proven/proven/host/internal/check/project"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/judge"
	"github.com/proven/proven/host/internal/lang/registry"
	"github.com/proven/proven/host/internal/pluginhost"
	"github.com/proven/proven/host/internal/proof"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/host/internal/statedir"
	"github.com/proven/proven/host/internal/trace"
	"github.com/proven/proven/sdk"
)

// Request holds the parameters that an entry point passes to the pipeline.
type Request struct {
	// Dir is a directory of the repository; empty selects the repository that git would use.
	Dir           string
	ChangeOptions git.Options
	ConfigFile    string
	FailOn        result.Severity
	// AgentOptions selects the reviewers and states the change's intent.
	AgentOptions agent.Options
	// DismissalMatcher, if set, holds a pull request's dismissals, which apply with the stored ones.
	DismissalMatcher judge.MemoryMatcher
	// RefreshCache runs every check, even one with a cached result.
	RefreshCache bool
	// Timeout, if set, replaces the policy's timeout for each command and model call.
	Timeout  time.Duration
	StateDir statedir.Dir
	// Log receives the plugins' logs.
	Log hclog.Logger
	// PluginPool, if set, keeps the plugins running between requests.
	PluginPool *pluginhost.ProcessPool
	// OnEvent, if set, is called with each trace event as it happens.
	OnEvent func(trace.Event)
	// Settings, if set, replace those of the repository, as for a sample.
	Settings *settings.Settings
	// OverrideSettings, if set, edits the settings after they are loaded.
	OverrideSettings func(*settings.Settings)
	// IsTrustedSample marks Proven's own samples, which run even where there is no sandbox.
	IsTrustedSample bool

	// verified, if set, is the finding that VerifyFinding checks again.
	verified *verifiedFinding
}

// Session is an open repository with the settings that apply to it.
type Session struct {
	Request
	Repo  *git.Repo
	Range *git.Range

	// baseErr is the error from resolving the base. Only ReadChange returns it.
	baseErr      error
	plugins      *pluginhost.Set
	workspaces   []*execution.Workspace
	releaseCache func()
}

// OpenSession opens the repository and loads its settings. The caller must close the session.
func OpenSession(ctx context.Context, req Request) (*Session, error) {
	repo, err := git.Open(ctx, req.Dir)
	if err != nil {
		return nil, err
	}
	s := &Session{Request: req, Repo: repo, releaseCache: cache.AcquireSharedLock(req.StateDir)}
	if err := s.resolveRangeAndSettings(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Session) resolveRangeAndSettings(ctx context.Context) (err error) {
	s.ChangeOptions.ExcludedDirs = append(s.ChangeOptions.ExcludedDirs, string(s.StateDir))
	if s.Range, err = s.Repo.ResolveRange(ctx, s.ChangeOptions); err != nil {
		return err
	}
	s.baseErr = s.Range.FindBase(ctx)
	if s.verified != nil && s.ChangeOptions.Base == "" {
		s.restoreVerifiedBase(ctx)
	}
	if s.Settings == nil {
		if s.Settings, err = loadRepositorySettings(s.Range, s.ConfigFile); err != nil {
			return err
		}
	}
	s.Settings.Timeout = cmp.Or(s.Timeout, s.Settings.Timeout)
	if s.OverrideSettings != nil {
		s.OverrideSettings(s.Settings)
	}
	return nil
}

// StartPlugins starts, on its first call, the plugins in names, or all enabled plugins if names is empty.
func (s *Session) StartPlugins(ctx context.Context, names ...string) *pluginhost.Set {
	if s.plugins == nil {
		s.plugins = s.PluginPool.Start(ctx, s.Settings, s.StateDir, s.Log, names...)
	}
	return s.plugins
}

// MatchMemories implements judge.MemoryMatcher with the request's dismissals and then H-MEM's.
func (s *Session) MatchMemories(ctx context.Context, req *sdk.MatchRequest) (memories []*sdk.Memory) {
	if s.DismissalMatcher != nil {
		memories = s.DismissalMatcher.MatchMemories(ctx, req)
	}
	return slices.Concat(memories, s.plugins.MatchMemories(ctx, req))
}

// ReadChange reads the change under review as the user has it, without merging the trunk.
func (s *Session) ReadChange(ctx context.Context) (*git.Change, error) {
	if s.baseErr != nil {
		return nil, s.baseErr
	}
	return s.Range.ReadChange(ctx)
}

// OpenWorkspace returns a workspace for running commands on either revision of change. Close closes it.
func (s *Session) OpenWorkspace(change *git.Change) *execution.Workspace {
	workspace := execution.NewWorkspace(change, s.Settings, s.StateDir, registry.ListToolchains()...)
	workspace.IsTrusted = s.IsTrustedSample
	s.workspaces = append(s.workspaces, workspace)
	return workspace
}

func (s *Session) newChecker(change *git.Change, workspace *execution.Workspace, events *trace.Trace) project.Checker {
	head, base := execution.NewSnapshots(workspace, change, events)
	return project.Checker{Change: change, Settings: s.Settings, Trace: events, Head: head, Base: base, Runners: registry.NewRunners(change, &s.Settings.Policy)}
}

// NewValidator returns a validator of tests and fixes for change, with no cache or trace.
func (s *Session) NewValidator(change *git.Change, workspace *execution.Workspace) *proof.Validator {
	return proof.NewValidator(s.newChecker(change, workspace, nil))
}

// TraceDir returns the directory of this repository's traces.
func (s *Session) TraceDir() (string, error) {
	id, err := s.Repo.ID()
	return s.StateDir.TraceDir(id), err
}

// FindItem returns the item with id from an earlier review of this repository, and that review's trace.
func (s *Session) FindItem(id string) (result.Finding, *trace.SavedTrace, error) {
	dir, err := s.TraceDir()
	if err != nil {
		return result.Finding{}, nil, err
	}
	return trace.FindItem(dir, id)
}

// Close stops the plugins and removes all temporary files.
func (s *Session) Close() {
	for _, workspace := range s.workspaces {
		workspace.Close()
	}
	if s.plugins != nil {
		s.plugins.Close()
	}
	s.Repo.Close()
	s.releaseCache()
}

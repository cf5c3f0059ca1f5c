// Package pluginhost starts the engine plugins and calls their services. It validates each response, and returns a
// default response for an engine that is disabled or has failed, so callers need not check an engine's state.
package pluginhost

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/proven/proven/host/internal/mask"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/host/internal/statedir"
	"github.com/proven/proven/sdk"
)

// The four engines' names.
const (
	Scout      = "scout"
	Markovian  = "markovian"
	HMEM       = "hmem"
	WorldModel = "worldmodel"
)

// bundledAnalyzers are installed next to the host's executable and cannot be disabled.
var bundledAnalyzers = []string{secretsAnalyzer, AdvisoriesAnalyzer}

// role is the service that a plugin provides in a review.
type role struct {
	kind sdk.Kind
	// failureEffect describes how the plugin's failure affects the review.
	failureEffect string
	callTimeout   time.Duration
}

// Set holds the plugins of one run.
type Set struct {
	// Masker masks secrets in text that leaves the host. The analyzers supply the secrets.
	Masker *mask.Masker

	planner, stepper, memory, world *plugin
	analyzers                       []*plugin
	plugins                         []*plugin
	cancelStartup                   context.CancelFunc
	pool                            *ProcessPool
	analysis                        analysisState
}

// Start starts the enabled engines concurrently and returns without waiting. If onlyNames is not empty, engines
// that it does not list stay disabled.
func Start(ctx context.Context, s *settings.Settings, dir statedir.Dir, log hclog.Logger, onlyNames ...string) *Set {
	return (*ProcessPool)(nil).Start(ctx, s, dir, log, onlyNames...)
}

// Start is like the function [Start], but reuses the pool's idle plugins.
func (pool *ProcessPool) Start(ctx context.Context, s *settings.Settings, dir statedir.Dir, log hclog.Logger, onlyNames ...string) *Set {
	set := &Set{pool: pool}
	var enabledNames []string
	set.Masker = mask.New(set.findSecrets)
	set.Masker.AddSecrets(s.ListStoreSecrets()...)
	ctx, set.cancelStartup = context.WithCancel(ctx)
	addPlugin := func(name string, enabled bool, r role) *plugin {
		p := &plugin{Engine: buildBundledEngine(name, s), role: r, startupDone: make(chan struct{})}
		if i := slices.IndexFunc(s.Engines, func(e settings.Engine) bool { return e.Replaces == name || e.Name == name }); i >= 0 {
			p.Engine = s.Engines[i]
		}
		p.stateDir = dir.EngineDir(p.Name)
		if enabled {
			enabledNames = append(enabledNames, p.Name)
		}
		if enabled && (len(onlyNames) == 0 || slices.Contains(onlyNames, name)) {
			p = pool.acquirePlugin(ctx, p, log)
		} else {
			p.err = ErrEngineDisabled
			close(p.startupDone)
		}
		set.plugins = append(set.plugins, p)
		return p
	}
	set.planner = addPlugin(Scout, s.ScoutIntent, role{sdk.Kind_KIND_PLANNER, "the full plan runs", defaultTimeout})
	set.stepper = addPlugin(Markovian, s.Markovian, role{sdk.Kind_KIND_STEPPER, "the change is reviewed in one step", defaultTimeout})
	set.memory = addPlugin(HMEM, s.HMEM, role{sdk.Kind_KIND_MEMORY, "memories are neither applied nor stored", defaultTimeout})
	set.world = addPlugin(WorldModel, s.WorldModel, role{sdk.Kind_KIND_WORLD, "this review is not recorded", defaultTimeout})
	for _, name := range listAnalyzerNames(s) {
		set.analyzers = append(set.analyzers, addPlugin(name, true, role{sdk.Kind_KIND_ANALYZER, "its checks did not run", min(s.Timeout, time.Minute)}))
	}
	pool.evictAllExcept(enabledNames)
	return set
}

func listAnalyzerNames(s *settings.Settings) []string {
	names := slices.Clone(bundledAnalyzers)
	for _, e := range s.Engines {
		if e.Replaces == "" && !slices.Contains(names, e.Name) {
			names = append(names, e.Name)
		}
	}
	return names
}

// Close stops every plugin, or returns it to the pool if there is one.
func (s *Set) Close() {
	s.cancelStartup()
	var wg sync.WaitGroup
	for _, p := range s.plugins {
		wg.Go(func() { s.pool.releasePlugin(p) })
	}
	wg.Wait()
}

// CheckConfigErrors waits for the plugins that the operator added or configured, and returns the error of the
// first one that rejected its config.
func (s *Set) CheckConfigErrors() error {
	for _, p := range s.plugins {
		if (p.Config != nil || p.Path != resolveBundledPath(p.Name)) && errors.As(p.waitForStatus(), new(*settings.InvalidSettingError)) {
			return p.waitForStatus()
		}
	}
	return nil
}

// EngineStates returns the states of the operator's analyzers and of the four engines. A replaced engine is
// keyed by its bundled name.
func (s *Set) EngineStates(ctx context.Context) map[string]result.Engine {
	states := map[string]result.Engine{
		Scout: s.planner.describeState(), Markovian: s.stepper.describeState(), HMEM: s.memory.describeState(), WorldModel: s.world.describeState(),
	}
	for _, p := range s.analyzers {
		if !IsBundledAnalyzer(p.Name) && !errors.Is(p.waitForStatus(), ErrEngineDisabled) {
			states[p.Name] = p.describeState()
		}
	}
	for name, state := range states {
		if state.Error != "" {
			state.Error = s.maskMessage(ctx, state.Error)
			states[name] = state
		}
	}
	return states
}

// maskMessage masks secrets in a failure message, in which a plugin may have quoted the change.
func (s *Set) maskMessage(ctx context.Context, text string) string {
	_, _ = s.Masker.MaskText(ctx, text) // the failure must be reported even if the secrets analyzer is what failed
	return s.Masker.MaskKnownSecrets(text)
}

// Diagnostics returns a notice for each of the four engines that has failed.
func (s *Set) Diagnostics(ctx context.Context) (diagnostics []result.Diagnostic) {
	for _, p := range []*plugin{s.planner, s.stepper, s.memory, s.world} {
		if err := p.waitForStatus(); err != nil && !errors.Is(err, ErrEngineDisabled) {
			diagnostics = append(diagnostics, result.CodeEngineFailed.Noticef("%s", s.maskMessage(ctx, p.wrapFailure(err).Error())))
		}
	}
	return diagnostics
}

func (p *plugin) wrapFailure(cause error) error {
	return fmt.Errorf("engine %s failed, so %s: %w", p.Name, p.failureEffect, cause)
}

// PluginInfo describes one plugin for `proven engines`.
type PluginInfo struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	Path string `json:"path"`
	result.Engine
}

// Detail returns the plugin's error if it failed, and otherwise the path of its executable.
func (p PluginInfo) Detail() string { return cmp.Or(p.Error, p.Path) }

// ListPlugins waits for every plugin to start or fail, and describes each.
func (s *Set) ListPlugins() (infos []PluginInfo) {
	for _, p := range s.plugins {
		infos = append(infos, PluginInfo{p.Name, FormatKind(p.kind), p.Path, p.describeState()})
	}
	return infos
}

// FormatKind returns the name of k in messages, such as "planner".
func FormatKind(k sdk.Kind) string { return strings.ToLower(strings.TrimPrefix(k.String(), "KIND_")) }

// HasFailure reports whether an enabled plugin has failed.
func (s *Set) HasFailure() bool {
	return slices.ContainsFunc(s.plugins, func(p *plugin) bool {
		return p.waitForStatus() != nil && !errors.Is(p.waitForStatus(), ErrEngineDisabled)
	})
}

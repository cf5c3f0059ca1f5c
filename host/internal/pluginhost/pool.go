package pluginhost

import (
	"context"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"

	"github.com/hashicorp/go-hclog"
)

// ProcessPool keeps plugins running between Sets, for a host that serves many requests. A plugin is reused
// only if that is equivalent to restarting it: it is healthy, and its settings, executable and state files are
// unchanged. The zero value is ready to use, and a nil pool retains nothing.
type ProcessPool struct {
	mu          sync.Mutex
	idlePlugins map[string]idlePlugin
}

// idlePlugin is a plugin that no Set is using, with the state files that it may have open.
type idlePlugin struct {
	*plugin
	stateFiles map[string]os.FileInfo
}

// acquirePlugin returns an idle plugin that is equivalent to p, or else starts p.
func (pool *ProcessPool) acquirePlugin(ctx context.Context, p *plugin, log hclog.Logger) *plugin {
	if pool != nil {
		p.executableInfo, _ = os.Stat(p.Path) // startProcess reports a missing executable
		old := pool.swapIdlePlugin(p.Name, idlePlugin{})
		if old.plugin != nil && old.isReusableFor(p) {
			return old.plugin
		}
		old.stopIfRunning()
		ctx = context.WithoutCancel(ctx)
	}
	go p.startProcess(ctx, log)
	return p
}

func (old idlePlugin) isReusableFor(p *plugin) bool {
	if !reflect.DeepEqual(old.Engine, p.Engine) || old.role != p.role || old.stateDir != p.stateDir ||
		old.waitForStatus() != nil || old.client.Exited() ||
		!os.SameFile(old.executableInfo, p.executableInfo) || !old.executableInfo.ModTime().Equal(p.executableInfo.ModTime()) {
		return false
	}
	// Writes to a store that was deleted or replaced meanwhile would be lost.
	for path, previous := range old.stateFiles {
		if current, _ := os.Stat(path); !os.SameFile(previous, current) {
			return false
		}
	}
	return true
}

// releasePlugin returns p to the pool, or stops it if pool is nil.
func (pool *ProcessPool) releasePlugin(p *plugin) {
	if pool == nil || p.waitForStatus() != nil {
		p.stopIfRunning()
		return
	}
	entry := idlePlugin{p, map[string]os.FileInfo{}}
	entries, _ := os.ReadDir(p.stateDir) // most plugins have no state directory
	for _, e := range entries {
		path := filepath.Join(p.stateDir, e.Name())
		if info, err := os.Stat(path); err == nil {
			entry.stateFiles[path] = info
		}
	}
	pool.swapIdlePlugin(p.Name, entry).stopIfRunning()
}

func (pool *ProcessPool) swapIdlePlugin(name string, next idlePlugin) idlePlugin {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if pool.idlePlugins == nil {
		pool.idlePlugins = map[string]idlePlugin{}
	}
	old := pool.idlePlugins[name]
	pool.idlePlugins[name] = next
	return old
}

// Close stops the idle plugins.
func (pool *ProcessPool) Close() { pool.evictAllExcept(nil) }

// evictAllExcept stops the idle plugins that are not in names, such as an engine that was disabled.
func (pool *ProcessPool) evictAllExcept(names []string) {
	if pool == nil {
		return
	}
	var wg sync.WaitGroup
	defer wg.Wait()
	pool.mu.Lock()
	defer pool.mu.Unlock()
	for name, old := range pool.idlePlugins {
		if !slices.Contains(names, name) {
			delete(pool.idlePlugins, name)
			wg.Go(old.stopIfRunning)
		}
	}
}

// stopIfRunning stops p if it is running.
func (p *plugin) stopIfRunning() {
	if p != nil && p.waitForStatus() == nil {
		p.stopProcess(shutdownGracePeriod)
	}
}

package execution

import (
	"slices"
	"strings"
	"sync"

	"github.com/proven/proven/host/internal/sandbox"
)

// recordingVariable tells the hooks inside a test framework that their markers are read.
const recordingVariable = "PROVEN_RECORDING=1"

// Recording collects the accesses of the commands that run on one snapshot. It is safe for concurrent use.
type Recording struct {
	workspace    *Workspace
	mu           sync.Mutex
	log          sandbox.AccessLog
	isIncomplete bool
}

// WithRecording returns a copy of s whose ModeExecute commands add their accesses to recording.
func (s *Snapshot) WithRecording() (recorded *Snapshot, recording *Recording) {
	recording = &Recording{workspace: s.workspace}
	return &Snapshot{revisionState: s.revisionState, overlay: s.overlay, recording: recording, commandHook: s.commandHook}, recording
}

// Recording returns the recording of s, or nil if it has none.
func (s *Snapshot) Recording() *Recording { return s.recording }

// Log returns the accesses so far. isComplete is false if no command has run, or one could not be recorded.
func (r *Recording) Log() (log sandbox.AccessLog, isComplete bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log, r.log != nil && !r.isIncomplete
}

// AddLog adds the accesses of one command, or those that a runner derives from an import graph.
// A nil log stands for accesses that are unknown, and makes r incomplete.
func (r *Recording) AddLog(log sandbox.AccessLog) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.isIncomplete = r.isIncomplete || log == nil
	if r.log == nil {
		r.log = sandbox.AccessLog{}
	}
	for label, accesses := range log {
		for access := range accesses {
			if access.Name = r.workspace.findSourcePath(access.Name); access.Name != "" {
				r.log.AddAccess(label, access)
			}
		}
	}
}

// findSourcePath returns path, unless that is in a tool's cache. Then it
// returns the file from which the entry derives, or "" if the tool reads that file anyway.
func (w *Workspace) findSourcePath(path string) string {
	if !slices.ContainsFunc(w.lists["tool-caches"], func(name string) bool { return strings.Contains("/"+path+"/", "/"+name+"/") }) {
		return path
	}
	for _, toolchain := range w.toolchains {
		if toolchain.FindCacheSource != nil && toolchain.FindCacheSource(path) != "" {
			return toolchain.FindCacheSource(path)
		}
	}
	return ""
}

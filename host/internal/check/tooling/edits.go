// Package tooling keeps a change from weakening a configured runner, linter, job or standard. A command's tooling is its
// scripts and tool configuration. [FindEdits] tells the changed tooling from the code that the command checks, and
// [Edits.CompareVersions] runs the base's version of it on the head's source.
package tooling

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/git/gittree"
	"github.com/proven/proven/host/internal/pathclass"
	"github.com/proven/proven/host/internal/sandbox"
)

// Edits is the part of a change that edits the tooling of one command. Its zero value has no edits.
type Edits struct {
	in check.Inputs
	// scripts is the result of FindScripts on the base.
	scripts map[string]bool
	// roles holds each edited path whose role is roleTooling or roleAmbiguous.
	roles map[string]role
}

// FindEdits returns the edits that in.Change makes to the tooling of commandLine, a shell command that starts at the
// repository's root. It ignores the paths for which isExcluded is true, unless isExcluded is nil. It runs nothing.
func FindEdits(ctx context.Context, in check.Inputs, commandLine string, isExcluded func(file string, isDirectScript bool) bool) (Edits, error) {
	reader := gittree.NewReader(in.Change.Repo)
	e := Edits{in, FindScripts(reader, commandLine, in.Change.BaseTree, in.Change.HeadTree), map[string]role{}}
	for _, changed := range in.Change.Files {
		for _, file := range changed.Paths() {
			fileRole := e.classifyFile(file)
			if fileRole != roleChecked && (isExcluded == nil || !isExcluded(file, e.scripts[file])) && e.isRestorable(changed, file) {
				e.roles[file] = fileRole
			}
		}
	}
	// A file that exists on the base is judged by the base's code, so that a change cannot reclassify it.
	e.resolveProbableRoles(ctx, in.Base, slices.DeleteFunc(e.listPathsWithRole(roleProbable), func(file string) bool { return !in.Base.HasPath(file) }))
	e.resolveProbableRoles(ctx, in.Head, e.listPathsWithRole(roleProbable))
	return e, cmp.Or(reader.Err(), in.Base.Err(), in.Head.Err())
}

func (e Edits) classifyFile(file string) role {
	return classifyFile(file, e.scripts, e.in.Head.ListNames)
}

// isRestorable reports whether file, a path of changed, can be given a base version that differs from the head's.
func (e Edits) isRestorable(changed *git.File, file string) bool {
	switch {
	case changed.Old.Mode == git.ModeSubmodule || changed.New.Mode == git.ModeSubmodule || e.in.Base.HasDirectory(file):
		return false
	case e.isScript(file):
	case !e.in.Head.HasPath(path.Dir(file)) || changed.OldPath != "" && !e.in.Base.HasPath(path.Dir(file)):
		return false // it is deleted or moved together with the code that it applies to
	}
	if m := findManifest(file); m != nil {
		_, differs := m.MergeSettings(e.in.Head.ReadFile(file), e.in.Base.ReadFile(file))
		return differs
	}
	return true
}

// resolveProbableRoles gives each of paths its final role. A file that the checked code of snapshot names is that code's own input.
func (e Edits) resolveProbableRoles(ctx context.Context, snapshot *execution.Snapshot, paths []string) {
	if len(paths) == 0 {
		return
	}
	patterns := make([]string, len(paths))
	for i, file := range paths {
		e.roles[file], patterns[i] = roleTooling, regexp.QuoteMeta(path.Base(file))
	}
	for _, reader := range snapshot.Grep(ctx, strings.Join(patterns, "|")) {
		readerRole := e.classifyFile(reader)
		if pathclass.FindLanguage(reader) == "" || readerRole > roleAmbiguous {
			continue
		}
		content := snapshot.ReadFile(reader)
		for _, file := range paths {
			switch {
			case !bytes.Contains(content, []byte(path.Base(file))):
			case e.isScript(file) || isShellFile(file):
				e.roles[file] = roleAmbiguous
			default:
				e.roles[file] = min(e.roles[file], readerRole)
			}
		}
	}
	maps.DeleteFunc(e.roles, func(_ string, r role) bool { return r == roleChecked })
}

func (e Edits) listPathsWithRole(expected role) []string {
	return slices.DeleteFunc(e.ListPaths(), func(file string) bool { return e.roles[file] != expected })
}

// ListPaths returns the sorted paths of the edits.
func (e Edits) ListPaths() []string { return slices.Sorted(maps.Keys(e.roles)) }

// ListToolingPaths returns the sorted paths of the edits that cannot be to the program under test.
func (e Edits) ListToolingPaths() []string { return e.listPathsWithRole(roleTooling) }

// listPathSets returns the sets of paths to restore, one for each run: the tooling, and then the ambiguous scripts too.
// It omits a set that would restore the whole change, since the base says nothing about the head's source.
func (e Edits) listPathSets() [][]string {
	return slices.DeleteFunc(slices.CompactFunc([][]string{e.ListToolingPaths(), e.ListPaths()}, slices.Equal), func(paths []string) bool {
		return len(paths) == 0 || !slices.ContainsFunc(e.in.Change.Files, func(file *git.File) bool {
			return !slices.Contains(paths, file.Path) || isManifest(file.Path)
		})
	})
}

// WithOverlay returns e for a command that runs with overlay on both revisions. A manifest keeps
// its base version on the base, which is the source of the settings to restore.
func (e Edits) WithOverlay(overlay map[string][]byte) Edits {
	if len(e.roles) > 0 {
		baseOverlay := maps.Clone(overlay)
		maps.DeleteFunc(baseOverlay, func(file string, _ []byte) bool { return isManifest(file) })
		e.in.Head, e.in.Base = e.in.Head.WithOverlay(overlay), e.in.Base.WithOverlay(baseOverlay)
	}
	return e
}

// NeedsRecording reports whether a recording of the head's run could make a run of the base's version needless.
func (e Edits) NeedsRecording() bool {
	return len(e.listPathSets()) > 0 && !slices.ContainsFunc(e.ListPaths(), e.isScript)
}

func (e Edits) isScript(file string) bool {
	_, isScript := e.scripts[file]
	return isScript
}

// withoutUnread is WithoutUnused for readPaths, the changed files that a recorded run on the head read.
// That list omits lookups, so it is evidence only about a file that both revisions have. If it is empty, there was no recording.
func (e Edits) withoutUnread(readPaths []string) Edits {
	mayBeUsed := func(file string) bool {
		return slices.Contains(readPaths, file) || e.isScript(file) || e.in.Head.ReadFile(file) == nil || e.in.Base.ReadFile(file) == nil
	}
	if len(readPaths) == 0 || slices.ContainsFunc(e.ListPaths(), mayBeUsed) {
		return e
	}
	return Edits{in: e.in}
}

// WithoutUnused returns no edits if recording, of a run on the head, shows that the command depends on none of e:
// the base's version would then behave identically. Otherwise it returns e, since an edit can hide the use of
// another. recording may be nil.
func (e Edits) WithoutUnused(recording *execution.Recording) Edits {
	if recording == nil {
		return e
	}
	log, isComplete := recording.Log()
	if !isComplete {
		return e
	}
	accessed, listed := map[string]bool{}, map[string]bool{}
	for _, access := range log.ListAll() {
		accessed[access.Name] = true
		listed[access.Name] = listed[access.Name] || access.Kind == sandbox.AccessOpen
	}
	for file := range e.roles {
		if accessed[file] || e.isScript(file) || !e.in.Head.HasPath(file) && listed[path.Dir(file)] {
			return e
		}
	}
	return Edits{in: e.in}
}

package standards

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/proven/proven/host/internal/check/tooling"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/git/gittree"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/shell"
)

const packageManifestFile = "package.json"

// packageScripts describes the keys of package.json that come from the trunk.
var packageScripts = tooling.Manifest{Format: "json", Settings: []string{"scripts", "config"}}

// overlay restores some files of the change to their trunk version for one run.
type overlay struct {
	// files maps each path to its content, or to nil if the path is deleted.
	files map[string][]byte
	// setupScript holds shell commands that restore symlinks and file modes.
	setupScript string
	paths       []string
}

// runSetup describes how to run one check.
type runSetup struct {
	// overlays has one entry per run. There is a second run if the change edits an indirect script, which may be either
	// part of the measurement or the program under test: both versions run and the worse value is used.
	overlays []*overlay
	// blockedReason explains why the trunk's script is unavailable, or is empty.
	blockedReason string
	diagnostics   []result.Diagnostic
	// trunkPaths holds the files that the overlays account for, whether or not they differ from the trunk.
	trunkPaths map[string]bool
}

// prepareRuns finds the scripts of c, sets c.definitionHash, and returns the overlays to run it with.
func (t *Table) prepareRuns(c *check) (runSetup, error) {
	change, r := t.change, gittree.NewReader(t.change.Repo)
	source := cmp.Or(c.sourceBranch.Commit, change.HeadTree)
	scripts := tooling.FindScripts(r, c.Command, source, change.HeadTree)
	if len(c.FromTrunk) > 0 {
		for _, file := range r.ListDifferences("", source, c.FromTrunk.Match) {
			scripts[file] = true
		}
		for _, file := range r.ListDifferences(source, change.HeadTree, c.FromTrunk.Match) {
			scripts[file] = true
		}
	}
	directOverlay, fullOverlay, hasher := &overlay{files: map[string][]byte{}}, &overlay{files: map[string][]byte{}}, sha256.New()
	fmt.Fprintf(hasher, "%q %q %q %q %q %v\n", c.Command, c.Inputs, c.FromTrunk, c.FromChange, c.boundKind, c.Timeout)
	setup := runSetup{trunkPaths: scripts}
	var edited []string
	for _, file := range slices.Sorted(maps.Keys(scripts)) {
		trunkEntry, headEntry := r.LookupEntry(source, file), r.LookupEntry(change.HeadTree, file)
		if trunkEntry.Mode == git.ModeDirectory {
			continue
		}
		// An indirect script that the change deleted, or did not edit, runs only in its trunk version.
		stale := change.MergeBase != "" && headEntry == r.LookupEntry(change.MergeBase, file)
		direct := (scripts[file] || stale || headEntry.Mode == 0) && !c.FromChange.Match(file)
		if trunkEntry.Mode != 0 {
			fmt.Fprintf(hasher, "%q %v\n", file, trunkEntry)
		}
		if !direct && headEntry != trunkEntry {
			fmt.Fprintf(hasher, "%q changed to %v\n", file, headEntry)
		}
		if change.File(file) != nil {
			edited = append(edited, file)
		}
		switch {
		case c.FromChange.Match(file):
		case trunkEntry.Mode == git.ModeSubmodule && headEntry != trunkEntry:
			setup.blockedReason = fmt.Sprintf("its script is in the submodule %s, which this change does not have at the trunk's commit; merge the trunk, or ask the owner to move the submodule there", file)
		case direct:
			directOverlay.restoreFile(r, source, change.HeadTree, file, c)
			fallthrough
		default:
			fullOverlay.restoreFile(r, source, change.HeadTree, file, c)
		}
	}
	c.definitionHash = fmt.Sprintf("%x", hasher.Sum(nil)[:16])
	setup.overlays = []*overlay{directOverlay}
	if len(fullOverlay.paths) > len(directOverlay.paths) {
		setup.overlays = append(setup.overlays, fullOverlay)
	}
	setup.diagnostics = t.describeScriptEdits(c, directOverlay, fullOverlay, edited)
	return setup, r.Err()
}

func (t *Table) describeScriptEdits(c *check, directOverlay, fullOverlay *overlay, edited []string) (diagnostics []result.Diagnostic) {
	addNotice := func(paths []string, consequence string) {
		verb := "differs from the trunk in"
		if slices.ContainsFunc(paths, func(file string) bool { return slices.Contains(edited, file) }) {
			verb = "edits"
		}
		if len(paths) > 0 {
			diagnostics = append(diagnostics, result.CodeStandardEdited.Noticef("this change %s %s, which the %s runs; %s", verb, result.FormatList(paths), c, consequence))
		}
	}
	addNotice(directOverlay.paths, "the trunk's version is used until the edit is merged")
	addNotice(slices.DeleteFunc(slices.Clone(fullOverlay.paths), func(file string) bool { return slices.Contains(directOverlay.paths, file) }),
		"it is measured with the trunk's version and with the change's, and the worse value counts")
	return diagnostics
}

// restoreFile overlays file in headTree with its version in sourceTree, or deletes it if sourceTree lacks it.
func (o *overlay) restoreFile(r *gittree.Reader, sourceTree, headTree, file string, c *check) {
	trunkEntry, headEntry := r.LookupEntry(sourceTree, file), r.LookupEntry(headTree, file)
	differs := trunkEntry != headEntry || trunkEntry.Mode.IsRegular() && r.HasCaseCollision(headTree, file) && !r.HasCaseCollision(sourceTree, file)
	for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
		// A symlink or submodule that replaces a parent directory would supply its own version of file.
		e := r.LookupEntry(headTree, dir)
		if e != r.LookupEntry(sourceTree, dir) && (e.Mode == git.ModeSymlink || e.Mode == git.ModeSubmodule || e.Mode.IsRegular() && trunkEntry.Mode != 0) {
			o.files[dir], differs = nil, true
		}
	}
	if !differs {
		return
	}
	var content []byte
	switch {
	case trunkEntry.Mode == git.ModeSymlink:
		o.setupScript += shell.FormatCommand(".", "mkdir", "-p", "./"+path.Dir(file)) + " && " + shell.FormatCommand(".", "ln", "-s", "--", string(r.ReadBlob(trunkEntry.ID)), "./"+file) + " && "
	case trunkEntry.Mode.IsRegular():
		content = r.ReadBlob(trunkEntry.ID)
		if path.Base(file) == packageManifestFile && headEntry.Mode.IsRegular() && !c.FromTrunk.Match(file) {
			if content, differs = packageScripts.MergeSettings(r.ReadBlob(headEntry.ID), content); !differs {
				return
			}
		}
		if trunkEntry.Mode == git.ModeExecutable {
			o.setupScript += shell.FormatCommand(".", "chmod", "+x", "./"+file) + " && "
		}
	}
	o.files[file], o.paths = content, append(o.paths, file)
}

// buildArgs returns the argv that runs the overlay's setup script and then the shell command.
func (o *overlay) buildArgs(command string) []string {
	if o.setupScript == "" {
		return []string{"sh", "-c", command}
	}
	return []string{"sh", "-c", o.setupScript + `exec sh -c "$0"`, command}
}

// formatKey returns a string that is equal for overlays that produce the same tree.
func (o *overlay) formatKey() string { return fmt.Sprintf("%q %q", o.files, o.setupScript) }

package tooling

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/git/gittree"
)

// restoreFiles returns in.Head with the base's version of paths. A manifest keeps the head's dependencies.
func restoreFiles(in check.Inputs, paths []string) *execution.Snapshot {
	return copyFiles(in.Change, in.Head, in.Base, paths)
}

// copyFiles returns target with each of paths as source has it, or deleted if source lacks it.
func copyFiles(change *git.Change, target, source *execution.Snapshot, paths []string) *execution.Snapshot {
	overlay, sourceTree := map[string][]byte{}, change.HeadTree
	if source.IsBase() {
		sourceTree = change.BaseTree
	}
	for _, file := range paths {
		content := source.ReadFile(file)
		if content == nil { // an overlay cannot hold a symbolic link, so it holds the target
			content = gittree.NewReader(change.Repo).ReadFile(sourceTree, file)
		}
		if m := findManifest(file); m != nil {
			content, _ = m.MergeSettings(target.ReadFile(file), content)
		}
		addFile(overlay, target, file, content)
	}
	return target.WithOverlay(overlay)
}

// addFile adds file to overlay, and deletes any file or symbolic link of target that replaces one of its directories.
func addFile(overlay map[string][]byte, target *execution.Snapshot, file string, content []byte) {
	overlay[file] = content
	for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
		if target.HasPath(dir) && !target.HasDirectory(dir) {
			overlay[dir] = nil
		}
	}
}

// BuildAliasOverlay returns an overlay of in.Head that serves an older script, which may refer to paths that the change
// removes. A renamed file is also at its old path. A deleted file is back if the change removes its name from editedPaths.
func BuildAliasOverlay(in check.Inputs, editedPaths []string) map[string][]byte {
	overlay, restoresDeleted := map[string][]byte{}, len(listDroppedFiles(in, editedPaths)) > 0
	for _, file := range in.Change.Files {
		switch {
		case in.Head.HasPath(file.BasePath()) || slices.Contains(editedPaths, file.BasePath()):
		case file.OldPath != "":
			addFile(overlay, in.Head, file.OldPath, in.Head.ReadFile(file.Path))
		case restoresDeleted:
			addFile(overlay, in.Head, file.Path, in.Base.ReadFile(file.Path))
		}
	}
	return overlay
}

// buildReverseAliasOverlay returns an overlay of in.Base in which each renamed file, apart from editedPaths, is also at its new path.
func buildReverseAliasOverlay(in check.Inputs, editedPaths []string) map[string][]byte {
	overlay := map[string][]byte{}
	for _, file := range in.Change.Files {
		if file.OldPath != "" && !in.Base.HasPath(file.Path) && !slices.Contains(editedPaths, file.Path) {
			addFile(overlay, in.Base, file.Path, in.Base.ReadFile(file.OldPath))
		}
	}
	return overlay
}

// listDroppedFiles returns the deleted files, other than editedPaths, whose name the change removes from editedPaths.
func listDroppedFiles(in check.Inputs, editedPaths []string) []string {
	return listFilesNamedOnlyIn(in.Change, git.Deleted, in.Base, in.Head, editedPaths)
}

// listFilesNamedOnlyIn returns the changed files with status, which only the snapshot present has, that editedPaths name
// more often there than in the snapshot absent. The name of a directory that absent lacks stands for the files in it.
func listFilesNamedOnlyIn(change *git.Change, status git.Status, present, absent *execution.Snapshot, editedPaths []string) (files []string) {
	var presentText, absentText []byte
	for _, file := range editedPaths {
		presentText = slices.Concat(presentText, present.ReadFile(file), []byte("\n"))
		absentText = slices.Concat(absentText, absent.ReadFile(file), []byte("\n"))
	}
	for _, file := range change.Files {
		if file.Status != status || slices.Contains(editedPaths, file.Path) {
			continue
		}
		for ancestor := file.Path; !absent.HasPath(ancestor); ancestor = path.Dir(ancestor) {
			if countMentions(presentText, ancestor) > countMentions(absentText, ancestor) {
				files = append(files, file.Path)
				break
			}
		}
	}
	return files
}

// countMentions returns how often text has the name of file as a word, with any suffix.
func countMentions(text []byte, file string) int {
	stem := strings.Trim(strings.TrimSuffix(path.Base(file), path.Ext(file)), ".")
	pattern, err := regexp.Compile(`\b` + regexp.QuoteMeta(stem) + `\b`)
	if stem == "" || err != nil { // the name is not valid UTF-8
		return 0
	}
	return len(pattern.FindAllIndex(text, -1))
}

package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/proven/proven/sdk"
	"github.com/proven/proven/worldmodel"
)

// changeRecord is the stored set of files that a branch changes relative to a base commit.
type changeRecord struct {
	Branch string `json:"branch"`
	Base   string `json:"base"`
	// EncodedFiles is one front-coded string instead of an edge per file, so that a very large change is one small
	// write. Each line has a status letter, the length of the prefix shared with the previous path, a space
	// and the rest of the path. For a rename, a tab and the old path follow.
	EncodedFiles string `json:"files"`
}

// foldChange records req.Change unless it is already stored, and returns its key.
func foldChange(w *worldmodel.Writer, req *sdk.FoldRequest, source worldmodel.Provenance) string {
	files := encodeFileList(req.Change.GetFiles())
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %x", req.Branch, req.Change.GetBase(), sha256.Sum256(files)))
	subject := worldmodel.Ref{Type: changeType, Key: fmt.Sprintf("%x", sum[:12])}
	if _, exists := w.GetEntity(subject.ID()); !exists {
		c := changeRecord{Branch: req.Branch, Base: req.Change.GetBase(), EncodedFiles: string(files)}
		w.Observe(worldmodel.Observation{Subject: subject, Source: source, Links: buildPathLinks(w.View, req), Attrs: c})
	}
	return subject.Key
}

func encodeFileList(files []*sdk.File) []byte {
	var path, directory []byte
	encoded := make([]byte, 0, 20*len(files))
	for _, f := range files {
		path = appendQuotedIfNeeded(path[:0], f.Path)
		suffix, _ := bytes.CutPrefix(path, directory)
		encoded = strconv.AppendInt(append(encoded, encodeStatus(f.Status)), int64(len(path)-len(suffix)), 10)
		encoded = append(append(encoded, ' '), suffix...)
		if len(f.OldPath) > 0 {
			encoded = appendQuotedIfNeeded(append(encoded, '\t'), f.OldPath)
		}
		encoded = append(encoded, '\n')
		directory = append(directory[:0], path[:bytes.LastIndexByte(path, '/')+1]...)
	}
	return encoded
}

func encodeStatus(s sdk.Status) byte {
	switch s {
	case sdk.Status_STATUS_ADDED:
		return 'A'
	case sdk.Status_STATUS_DELETED:
		return 'D'
	case sdk.Status_STATUS_RENAMED:
		return 'R'
	}
	return 'M'
}

// changedFile is one decoded line of changeRecord.EncodedFiles.
type changedFile struct {
	status        byte
	path, oldPath string
}

func (c changeRecord) decodeFiles() iter.Seq[changedFile] {
	return func(yield func(changedFile) bool) {
		path := ""
		for line := range strings.Lines(c.EncodedFiles) {
			prefixField, paths, _ := strings.Cut(strings.TrimSuffix(line[1:], "\n"), " ")
			suffix, oldPath, _ := strings.Cut(paths, "\t")
			prefixLength, _ := strconv.Atoi(prefixField)
			path = path[:min(max(prefixLength, 0), len(path))] + suffix
			if !yield(changedFile{line[0], path, oldPath}) {
				return
			}
		}
	}
}

// buildPathLinks returns the edges that History follows: renames, and added files that reuse a known path. If
// more than bulkLookupThreshold files are added or renamed, only those with recorded history get an edge.
func buildPathLinks(v *worldmodel.View, req *sdk.FoldRequest) (links []worldmodel.Link) {
	candidates := make([]*sdk.File, 0, len(req.Change.GetFiles()))
	for _, f := range req.Change.GetFiles() {
		if f.Status == sdk.Status_STATUS_ADDED || len(f.OldPath) > 0 {
			candidates = append(candidates, f)
		}
	}
	isKnown, branch := newKnownPathPredicate(v, len(candidates)), formatBranchContext(req.Branch)
	for _, f := range candidates {
		if path := quoteIfNeeded(f.Path); len(f.OldPath) == 0 && isKnown(path) {
			links = append(links, worldmodel.Link{Type: edgeAdded, To: newFileRef(path), Context: branch})
		} else if oldPath := quoteIfNeeded(f.OldPath); oldPath != "" && (len(candidates) <= bulkLookupThreshold || isKnown(oldPath)) {
			links = append(links, worldmodel.Link{From: newFileRef(oldPath), Type: edgeRenamedTo, To: newFileRef(path), Context: branch})
		}
	}
	return links
}

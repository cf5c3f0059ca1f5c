package standards

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/proven/proven/host/internal/cache"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/git/gittree"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/statedir"
)

// maxHistoryCommits is the maximum number of ancestor commits searched for a stored measurement.
const maxHistoryCommits = 1000

// commitRecord is the stored file of the measurements taken on one commit's tree.
type commitRecord struct {
	SchemaVersion   int                      `json:"schema"`
	Commit          string                   `json:"commit"`
	StandardsLimits string                   `json:"standards_limits"`
	Standards       map[string]storedOutcome `json:"standards"`
	Jobs            map[string]storedOutcome `json:"jobs"`
}

// storedOutcome is the stored value of a standard, or a job that passed.
type storedOutcome struct {
	DefinitionHash string   `json:"definition"`
	Value          *float64 `json:"value,omitempty"`
	DurationMS     int64    `json:"duration_ms"`
}

func (r *commitRecord) selectOutcomes(c *check) map[string]storedOutcome {
	if c.isJob {
		return r.Jobs
	}
	return r.Standards
}

// measurementHistory loads the records of the head commit and its ancestors, nearest first.
type measurementHistory struct {
	change *git.Change
	// dir is the directory of the records, or empty if they cannot be trusted.
	dir     string
	records []*commitRecord
	// commitQueue holds the commits discovered so far; records holds those of the first ones.
	commitQueue []string
	seenCommits map[string]bool
}

func (t *Table) openHistory(dir statedir.Dir) *measurementHistory {
	c := t.change
	id, _ := c.Repo.ID() // cached, and ReadChange has reported any error
	h := &measurementHistory{change: c, commitQueue: []string{c.Head}, seenCommits: map[string]bool{}}
	if dir != "" && c.Head != "" && !isControlledByChange(c, dir.MeasurementDir(id)) {
		h.dir = dir.MeasurementDir(id)
	}
	return h
}

// isControlledByChange reports whether c contains dir or a symlink to it. CI often keeps caches inside the checkout.
func isControlledByChange(c *git.Change, dir string) bool {
	ancestor, relativePath := dir, ""
	for ; ancestor != filepath.Dir(ancestor); ancestor, relativePath = filepath.Dir(ancestor), filepath.Join(filepath.Base(ancestor), relativePath) {
		if realPath, _ := filepath.EvalSymlinks(ancestor); realPath == c.Repo.Root {
			r := gittree.NewReader(c.Repo)
			for _, tree := range []string{c.Head, c.HeadTree} {
				if target, links := r.ResolveSymlinks(tree, relativePath); links != nil || r.LookupEntry(tree, target).Mode != 0 || r.Err() != nil {
					return true
				}
			}
		}
	}
	return false
}

// parseRecord parses the record of commit. It returns an empty record if content is missing or corrupt.
func parseRecord(content []byte, commit string) *commitRecord {
	newRecord := func() *commitRecord {
		return &commitRecord{SchemaVersion: result.SchemaVersion, Commit: commit, Standards: map[string]storedOutcome{}, Jobs: map[string]storedOutcome{}}
	}
	r := newRecord()
	if json.Unmarshal(content, r) != nil || r.SchemaVersion != result.SchemaVersion || r.Commit != commit || r.Standards == nil || r.Jobs == nil {
		return newRecord()
	}
	return r
}

// findNearestRecord returns the nearest record within maxCommits commits that has an outcome for c, or nil.
func (h *measurementHistory) findNearestRecord(c *check, maxCommits int) *commitRecord {
	for i := 0; ; i++ {
		if i == len(h.records) && !h.loadNextRecord(maxCommits) {
			return nil
		}
		if e, ok := h.records[i].selectOutcomes(c)[c.name]; ok && (c.isJob || e.Value != nil) {
			return h.records[i]
		}
	}
}

// loadNextRecord loads the record of the next commit in breadth-first order. It returns false at the end of the history or
// after maxCommits commits.
func (h *measurementHistory) loadNextRecord(maxCommits int) bool {
	loadedCount := len(h.records)
	if loadedCount > 0 && loadedCount < maxCommits && loadedCount <= len(h.commitQueue) {
		raw, _ := h.change.Repo.ReadBlob(h.commitQueue[loadedCount-1]) // a shallow clone may lack the commit
		header, _, _ := bytes.Cut(raw, []byte("\n\n"))
		for line := range bytes.SplitSeq(header, []byte("\n")) {
			if parent, ok := bytes.CutPrefix(line, []byte("parent ")); ok && !h.seenCommits[string(parent)] {
				h.seenCommits[string(parent)], h.commitQueue = true, append(h.commitQueue, string(parent))
			}
		}
	}
	if loadedCount >= min(maxCommits, len(h.commitQueue)) {
		return false
	}
	commit := h.commitQueue[loadedCount]
	content, _ := os.ReadFile(filepath.Join(h.dir, commit+".json")) // an unreadable record is a cache miss
	h.records = append(h.records, parseRecord(content, commit))
	return true
}

// findReplayableOutcome returns a stored outcome of c that is still valid and its commit, or "" if there is none.
func (h *measurementHistory) findReplayableOutcome(c *check, mode Mode) (string, storedOutcome) {
	var r *commitRecord
	if _, err := os.Stat(h.dir); err != nil {
		return "", storedOutcome{}
	} else if mode == ModePin {
		r = h.findNearestRecord(c, 1)
	} else if mode == ModeReview && len(c.Inputs) > 0 {
		r = h.findNearestRecord(c, maxHistoryCommits)
	}
	if r == nil || r.selectOutcomes(c)[c.name].DefinitionHash != c.definitionHash {
		return "", storedOutcome{}
	}
	trees := gittree.NewReader(h.change.Repo)
	inputsChanged := c.hasChangedInputs(trees, r.Commit, h.change.HeadTree)
	// An outcome that was measured with edited tooling says nothing about the base's version.
	usedEditedTooling := slices.ContainsFunc(c.edits.ListPaths(), func(file string) bool {
		return trees.LookupEntry(r.Commit, file) != trees.LookupEntry(h.change.BaseTree, file)
	})
	if inputsChanged || usedEditedTooling && mode == ModeReview || trees.Err() != nil {
		return "", storedOutcome{}
	}
	return r.Commit, r.selectOutcomes(c)[c.name]
}

// hasChangedInputs reports whether an input of c differs between the trees from and to.
func (c *check) hasChangedInputs(trees *gittree.Reader, from, to string) bool {
	return trees.HasDifference(from, to, "", func(d gittree.Difference) bool {
		return c.Inputs.Match(d.Path) || isLinkOrSubmodule(d.FromEntry) || isLinkOrSubmodule(d.ToEntry)
	})
}

// isLinkOrSubmodule reports whether e refers to files whose paths input patterns cannot match.
func isLinkOrSubmodule(e git.Entry) bool {
	return e.Mode == git.ModeSubmodule || e.Mode == git.ModeSymlink
}

// SaveMeasurements merges this run's measurements into the head commit's record in dir, unless the working tree is
// dirty. It returns a notice if the record cannot be written.
func (t *Table) SaveMeasurements(dir statedir.Dir) (diagnostics []result.Diagnostic) {
	own, trees := t.change.BeforeMerge(), gittree.NewReader(t.change.Repo)
	measured := slices.DeleteFunc(slices.Clone(t.checks), func(c *check) bool {
		// No later commit descends from the temporary merge, so keep only what also holds for the user's commit.
		return !c.isFreshlyMeasured || t.change.IsMerged() && (len(c.Inputs) == 0 || c.hasChangedInputs(trees, own.HeadTree, t.change.HeadTree))
	})
	if len(measured) == 0 || own.IsDirty || trees.Err() != nil {
		return nil
	}
	h := t.openHistory(dir)
	err := errors.New("the change contains files or a symlink at that path")
	if h.dir != "" {
		err = h.saveOutcomes(measured, t.limitsStatus)
	}
	if err != nil {
		return []result.Diagnostic{result.CodeMeasurementsNotSaved.Noticef("the measurements were not saved in the state directory, so they will be repeated: %v; set PROVEN_STATE_DIR to another directory", err)}
	}
	return nil
}

func (h *measurementHistory) saveOutcomes(checks []*check, limits string) error {
	commit := h.change.BeforeMerge().Head
	return cache.UpdateFile(filepath.Join(h.dir, commit+".json"), func(content []byte) ([]byte, error) {
		r := parseRecord(content, commit)
		r.StandardsLimits = limits
		for _, c := range checks {
			r.selectOutcomes(c)[c.name] = storedOutcome{c.definitionHash, c.value, c.run.DurationMS}
		}
		return json.MarshalIndent(r, "", "  ")
	})
}

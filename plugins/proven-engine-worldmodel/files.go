package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/proven/proven/plugins/internal/store"
	"github.com/proven/proven/worldmodel"
)

// fileEdit is the change that one branch, relative to one base commit, made to a file.
type fileEdit struct {
	// Time is the time of the first review that included the edit.
	Time    time.Time `json:"time"`
	Branch  string    `json:"branch"`
	Base    string    `json:"base"`
	Status  string    `json:"status"`
	Path    string    `json:"path"`
	OldPath string    `json:"old_path,omitempty"`
}

// editIndex indexes the files of all changes by path, newest first. Unlike the graph, it includes files that
// have no claims.
type editIndex struct {
	editsByPath  map[string][]fileEdit
	eventsByPath map[string][]pathEvent
}

func loadEditIndex(v *worldmodel.View) editIndex {
	index := editIndex{map[string][]fileEdit{}, map[string][]pathEvent{}}
	statuses := map[byte]string{'A': "added", 'M': "modified", 'D': "deleted", 'R': "renamed"}
	scanRecords(v, changeType, 0, func(_ string, timestamp time.Time, c changeRecord) {
		for file := range c.decodeFiles() {
			index.editsByPath[file.path] = append(index.editsByPath[file.path], fileEdit{timestamp, c.Branch, c.Base, statuses[file.status], file.path, file.oldPath})
			if file.oldPath != "" {
				index.eventsByPath[file.oldPath] = append(index.eventsByPath[file.oldPath], pathEvent{timestamp, true, file.path})
			}
			if file.oldPath != "" || file.status == 'A' {
				index.eventsByPath[file.path] = append(index.eventsByPath[file.path], pathEvent{timestamp, false, file.oldPath})
			}
		}
	})
	return index
}

func (index editIndex) traceLineage(path string) []pathInterval {
	return traceLineage(path, func(path string) []pathEvent { return index.eventsByPath[path] })
}

// listEdits returns the edits of the file with the given lineage, newest first. An edit counts once even if
// its branch gained commits between reviews.
func (index editIndex) listEdits(lineage []pathInterval) []fileEdit {
	edits := []fileEdit{}
	for _, interval := range lineage {
		seen := map[fileEdit]bool{}
		for _, e := range slices.Backward(index.editsByPath[interval.path]) {
			dedupKey := e
			dedupKey.Time = time.Time{}
			if interval.containsTime(e.Time) && !seen[dedupKey] {
				edits, seen[dedupKey] = append(edits, e), true
			}
		}
	}
	slices.SortStableFunc(edits, func(a, b fileEdit) int { return b.Time.Compare(a.Time) })
	return edits
}

type fileHistory struct {
	Path        string   `json:"path"`
	FormerPaths []string `json:"former_paths"`
	RenamedTo   string   `json:"renamed_to,omitempty"`
	// Claims holds the latest verdict for each defect.
	Claims  []verdictRecord `json:"claims"`
	Changes []fileEdit      `json:"changes"`
}

func showFile(q queryRequest) store.CommandResult {
	index, path := loadEditIndex(q.View), quoteIfNeeded(q.argument)
	lineage := index.traceLineage(path)
	h := fileHistory{Path: path, FormerPaths: []string{}, RenamedTo: lineage[0].getRenameTarget(), Claims: []verdictRecord{}, Changes: limitRows(index.listEdits(lineage), q.limit)}
	for _, interval := range lineage {
		if interval.path != path && !slices.Contains(h.FormerPaths, interval.path) {
			h.FormerPaths = append(h.FormerPaths, interval.path)
		}
	}
	q.visitDistinctDefects(q.listVerdictEdges(lineage, outcomeProved, outcomeUnproven, outcomeRefuted, outcomeDismissed, outcomeSuppressed), func(e worldmodel.Edge) bool {
		h.Claims = append(h.Claims, q.loadVerdict(e))
		return len(h.Claims) != q.limit
	})
	return store.CommandResult{Data: h, Text: h.formatText()}
}

func (h fileHistory) formatText() string {
	title := h.Path
	if len(h.FormerPaths) > 0 {
		title += ", formerly " + strings.Join(h.FormerPaths, ", ")
	}
	if h.RenamedTo != "" {
		title += ", since renamed to " + h.RenamedTo
	}
	claims := store.FormatTable(h.Claims, "No claims are recorded for this file.", "TIME\tOUTCOME\tID\tLINE\tCLAIM\tREASON", func(v verdictRecord) []any {
		return []any{v.Time, v.Outcome, v.ClaimID, v.Line, v.Title, v.Reason}
	})
	changes := store.FormatTable(h.Changes, "No reviewed change modified this file.", "TIME\tCHANGE\tBRANCH\tBASE\tPATH", func(e fileEdit) []any {
		return []any{e.Time, e.Status, e.Branch, fmt.Sprintf("%.8s", e.Base), e.Path}
	})
	return store.EscapeText(title) + "\n\n" + claims + "\n" + changes
}

type hotspot struct {
	Path          string    `json:"path"`
	ProvedCount   int       `json:"proved"`
	ChangeCount   int       `json:"changes"`
	LastChangedAt time.Time `json:"last_changed"`
}

// listHotspots ranks the existing files by their number of proved defects, then by their number of changes.
func listHotspots(q queryRequest) store.CommandResult {
	index, hotspots := loadEditIndex(q.View), []hotspot{}
	isKnown := newKnownPathPredicate(q.View, len(index.editsByPath))
	for path, pathEdits := range index.editsByPath {
		lineage := index.traceLineage(path)
		changes := index.listEdits(lineage)
		if len(changes) == 0 || lineage[0].getRenameTarget() != "" || pathEdits[0].Status == "deleted" {
			continue
		}
		lineage = slices.DeleteFunc(lineage, func(interval pathInterval) bool { return !isKnown(interval.path) })
		hotspots = append(hotspots, hotspot{path, len(q.listProvedDefects(lineage, 0)), len(changes), changes[0].Time})
	}
	slices.SortFunc(hotspots, func(a, b hotspot) int {
		return cmp.Or(b.ProvedCount-a.ProvedCount, b.ChangeCount-a.ChangeCount, cmp.Compare(a.Path, b.Path))
	})
	hotspots = limitRows(hotspots, q.limit)
	return store.CommandResult{Data: hotspots, Text: store.FormatTable(hotspots, "No reviewed change has modified a file.", "PROVED\tCHANGES\tLAST CHANGED\tFILE", func(s hotspot) []any {
		return []any{s.ProvedCount, s.ChangeCount, s.LastChangedAt, s.Path}
	})}
}

package main

import (
	"slices"
	"time"
)

// pathEvent is the addition of a file at a path, or a rename to or from that path.
type pathEvent struct {
	timestamp  time.Time
	isOutgoing bool
	// otherPath is the source or destination of the rename. It is empty for an added file.
	otherPath string
}

// pathInterval is the time range during which a path identified one file. It ends only when another file takes
// the path, because the branch that renamed the first file may never be merged.
type pathInterval struct {
	path               string
	startTime, endTime time.Time // zero if unbounded
	events             []pathEvent
}

func (p pathInterval) containsTime(timestamp time.Time) bool {
	return !timestamp.Before(p.startTime) && (p.endTime.IsZero() || timestamp.Before(p.endTime))
}

// getRenameTarget returns the path that the file was renamed to, or "" if it was not renamed.
func (p pathInterval) getRenameTarget() string {
	if n := len(p.events); n > 0 && p.events[n-1].isOutgoing {
		return p.events[n-1].otherPath
	}
	return ""
}

// splitIntervals partitions the events of path, given in any order, into intervals, oldest first.
func splitIntervals(path string, events []pathEvent) []pathInterval {
	intervals := []pathInterval{{path: path}}
	for _, event := range slices.SortedStableFunc(slices.Values(events), func(a, b pathEvent) int { return a.timestamp.Compare(b.timestamp) }) {
		if last := &intervals[len(intervals)-1]; !event.isOutgoing && last.getRenameTarget() != "" {
			last.endTime = event.timestamp
			intervals = append(intervals, pathInterval{path: path, startTime: event.timestamp})
		}
		last := &intervals[len(intervals)-1]
		last.events = append(last.events, event)
	}
	return intervals
}

// traceLineage returns the latest interval of path, followed by the intervals of the file's previous paths.
func traceLineage(path string, listEvents func(path string) []pathEvent) []pathInterval {
	intervals := splitIntervals(path, listEvents(path))
	lineage := []pathInterval{intervals[len(intervals)-1]}
	for i := 0; i < len(lineage); i++ {
		for _, event := range lineage[i].events {
			if event.isOutgoing || event.otherPath == "" {
				continue
			}
			for _, interval := range splitIntervals(event.otherPath, listEvents(event.otherPath)) {
				isPredecessor := slices.Contains(interval.events, pathEvent{event.timestamp, true, lineage[i].path})
				if isPredecessor && !slices.ContainsFunc(lineage, func(seen pathInterval) bool {
					return seen.path == interval.path && seen.startTime.Equal(interval.startTime)
				}) {
					lineage = append(lineage, interval)
				}
			}
		}
	}
	return lineage
}

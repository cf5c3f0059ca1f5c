package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/proven/proven/scout"
	"github.com/proven/proven/sdk"
)

// kindCounts is the number of changed paths of each file kind.
type kindCounts map[fileKind]int

func countFileKinds(files []*sdk.File, proseSuffixes []string) kindCounts {
	classifier, counts := newPathClassifier(proseSuffixes), kindCounts{}
	for _, f := range files {
		kind := classifier.classifyPath(string(f.Path))
		if len(f.OldPath) > 0 {
			if oldKind := classifier.classifyPath(string(f.OldPath)); oldKind != kind {
				counts[oldKind]++
			} else if kind.name == kindSource && len(f.Hunks) == 0 {
				kind.name = "moved"
			}
		} else if kind.name == kindSource && f.Status == sdk.Status_STATUS_DELETED {
			kind.name = "deleted"
		}
		counts[kind]++
	}
	return counts
}

// listKinds returns the kinds sorted by name, so that scores and messages are deterministic.
func (c kindCounts) listKinds() []fileKind {
	return slices.SortedFunc(maps.Keys(c), func(a, b fileKind) int { return strings.Compare(a.name, b.name) })
}

// buildSpans returns one span per kind. Its weight is logarithmic in the file count,
// so that a hundred fixtures do not outweigh the one source file that they test.
func (c kindCounts) buildSpans() []scout.Span {
	var spans []scout.Span
	for _, kind := range c.listKinds() {
		spans = append(spans, scout.Span{Weight: kind.weight * math.Log2(1+float64(c[kind])), Text: kind.name + "_file"})
	}
	return spans
}

// listExcludedIntents excludes "documentation" unless every file is prose, and "dependency" unless every
// file is a manifest. The guard would reject either intent and escalate to a doubled security review.
func (c kindCounts) listExcludedIntents() []string {
	var intents []string
	kinds := c.listKinds()
	for requiredKind, intent := range map[string]string{kindProse: "documentation", kindManifest: "dependency"} {
		if len(kinds) != 1 || kinds[0].name != requiredKind {
			intents = append(intents, intent)
		}
	}
	return intents
}

func (c kindCounts) String() string {
	var parts []string
	for _, kind := range c.listKinds() {
		parts = append(parts, fmt.Sprintf("%d %s", c[kind], kind.name))
	}
	return "files by kind: " + cmp.Or(strings.Join(parts, ", "), "none")
}

package markovian

import (
	"bytes"
	"crypto/sha256"
	"math/bits"
	"slices"
	"sort"
)

const (
	// maxStepsPerGroup is the size of a group, in step budgets, above which its items are split across lanes.
	maxStepsPerGroup = 2
	// MaxStepsPerLane limits the length of a lane, because the longest lane determines the total latency.
	MaxStepsPerLane = 4
	// segmentHashBytes is the number of key bytes for each directory, group or name.
	segmentHashBytes = 8
)

// Item is a unit of input that is never split across steps.
type Item struct {
	// Directories is the item's position in a hierarchy, outermost first.
	Directories []string
	// Group is shared by the items of one directory that should be in the same lane.
	Group string
	// Name identifies the file or other unit that the item is part of. Items with one name keep their order.
	Name       string
	TokenCount int
}

// Step lists items by their index.
type Step []int

// Lane is a chain of steps. Lanes do not depend on each other.
type Lane []Step

// Cut assigns every item to one step of at most budget tokens. It returns a [*BoundError] for a larger item.
//
// An item's key is the concatenated hashes of its directories, group and name. A set that is too large for a
// lane is partitioned at the first bit where its keys differ. No boundary depends on a running total, so adding
// or growing an item changes only its own lane, and shrinking or removing one can only merge adjacent lanes.
func Cut(items []Item, budget int) ([]Lane, error) {
	entries := make([]keyedItem, len(items))
	for i, item := range items {
		if err := checkRange("the token count of "+item.Name, item.TokenCount, 0, budget); err != nil {
			return nil, err
		}
		entries[i] = keyedItem{item.computeKey(), i, item.TokenCount}
	}
	if len(entries) == 0 {
		return nil, nil
	}
	slices.SortStableFunc(entries, func(a, b keyedItem) int { return bytes.Compare(a.key, b.key) })
	return partitionByKey(nil, entries, budget), nil
}

type keyedItem struct {
	key               []byte
	index, tokenCount int
}

func (item Item) computeKey() []byte {
	// The empty segment separates a directory's own items from those of its subdirectories.
	names := slices.Concat(item.Directories, []string{"", item.Group, item.Name})
	key := make([]byte, 0, len(names)*segmentHashBytes)
	for _, name := range names {
		sum := sha256.Sum256([]byte(name))
		key = append(key, sum[:segmentHashBytes]...)
	}
	return key
}

// partitionByKey appends the lanes of entries, which must be sorted by key, to lanes.
func partitionByKey(lanes []Lane, entries []keyedItem, budget int) []Lane {
	first, last := entries[0].key, entries[len(entries)-1].key
	prefixLength := 0
	for prefixLength < min(len(first), len(last)) && first[prefixLength] == last[prefixLength] {
		prefixLength++
	}
	remainingTokens := budget
	if isOneGroup := prefixLength >= len(first)-segmentHashBytes; isOneGroup {
		remainingTokens *= maxStepsPerGroup
	}
	if isOneName := prefixLength == len(first); isOneName || isWithinBudget(entries, remainingTokens) {
		slices.SortFunc(entries, func(a, b keyedItem) int { return a.index - b.index })
		return slices.AppendSeq(lanes, slices.Chunk(packSteps(entries, budget), MaxStepsPerLane))
	}
	bit := byte(0x80) >> bits.LeadingZeros8(first[prefixLength]^last[prefixLength])
	middle := sort.Search(len(entries), func(i int) bool { return entries[i].key[prefixLength]&bit != 0 })
	return partitionByKey(partitionByKey(lanes, entries[:middle], budget), entries[middle:], budget)
}

func isWithinBudget(entries []keyedItem, remainingTokens int) bool {
	for _, e := range entries {
		remainingTokens -= e.tokenCount
		if remainingTokens < 0 {
			return false
		}
	}
	return true
}

// packSteps assigns entries, in order, to steps of at most budget tokens.
func packSteps(entries []keyedItem, budget int) Lane {
	var steps Lane
	remainingTokens := 0
	for _, e := range entries {
		if steps == nil || e.tokenCount > remainingTokens {
			steps, remainingTokens = append(steps, nil), budget
		}
		steps[len(steps)-1] = append(steps[len(steps)-1], e.index)
		remainingTokens -= e.tokenCount
	}
	return steps
}

// Merge groups adjacent carries for one round of closing steps, each of which reduces its group to one carry. A group
// holds at most budget tokens, unless no two carries fit; then they are paired, so that the rounds terminate.
func Merge(carries []string, budget int) []Step {
	entries := make([]keyedItem, len(carries))
	for i, carry := range carries {
		entries[i] = keyedItem{index: i, tokenCount: EstimateTokens(carry)}
	}
	if groups := packSteps(entries, budget); len(groups) < len(carries) {
		return groups
	}
	for i := range entries {
		entries[i].tokenCount = 1
	}
	return packSteps(entries, 2)
}

package hmem

import (
	"cmp"
	"slices"
)

// maxCandidates limits how many records each record is compared with, which keeps the pair search linear. The
// search is exhaustive for up to this many records.
const maxCandidates = 256

// similarityIndex is an inverted index that finds similar records. It identifies a record by its slice index.
type similarityIndex struct {
	records       []Record
	packedRecords []packedRecord
	postings      map[uint32][]int // term hash to the indexes of the records that contain it
	lastVisitedBy []int            // per record: 1 + the index of the last record that selected it as a candidate
}

func newSimilarityIndex(records []Record) *similarityIndex {
	index := &similarityIndex{records: records, postings: map[uint32][]int{}, lastVisitedBy: make([]int, len(records))}
	for i := range records {
		index.packedRecords = append(index.packedRecords, newPackedRecord(&records[i]))
		termHashes, _, _ := index.packedRecords[i].hashSets()
		for _, term := range termHashes {
			index.postings[term] = append(index.postings[term], i)
		}
	}
	return index
}

// findCandidates returns the indexes above i of the records that have the same kind as record i and share a
// term with it. It visits the rarest terms first.
func (s *similarityIndex) findCandidates(i int) (candidates []int) {
	termHashes, _, _ := s.packedRecords[i].hashSets()
	termHashes = slices.Clone(termHashes)
	slices.SortStableFunc(termHashes, func(a, b uint32) int { return cmp.Compare(len(s.postings[a]), len(s.postings[b])) })
	for _, term := range termHashes {
		start, _ := slices.BinarySearch(s.postings[term], i+1)
		successors := s.postings[term][start:]
		for _, j := range successors[:min(len(successors), maxCandidates)] {
			if s.lastVisitedBy[j] != i+1 && len(candidates) < maxCandidates && s.records[j].Kind == s.records[i].Kind {
				s.lastVisitedBy[j], candidates = i+1, append(candidates, j)
			}
		}
	}
	slices.Sort(candidates)
	return candidates
}

// clusterRecords assigns each record to the group of the first preceding record for which isSimilar is true,
// and returns the groups with at least two members.
func (s *similarityIndex) clusterRecords(isSimilar func(i, j int) bool) (groups [][]Record) {
	assigned := make([]bool, len(s.records))
	for i := range s.records {
		if assigned[i] {
			continue
		}
		group := []Record{s.records[i]}
		for _, j := range s.findCandidates(i) {
			if !assigned[j] && isSimilar(i, j) {
				assigned[j], group = true, append(group, s.records[j])
			}
		}
		if len(group) > 1 {
			groups = append(groups, group)
		}
	}
	return groups
}

// computeSimilarities returns the cosine similarity of the terms of records i and j, and the Jaccard indexes
// of their tags and of their entities.
func (s *similarityIndex) computeSimilarities(i, j int) (terms, tags, entities float64) {
	aTerms, aTags, aEntities := s.packedRecords[i].hashSets()
	bTerms, bTags, bEntities := s.packedRecords[j].hashSets()
	return computeCosine(countIntersection(aTerms, bTerms), len(aTerms), len(bTerms)),
		computeJaccard(countIntersection(aTags, bTags), len(aTags), len(bTags)),
		computeJaccard(countIntersection(aEntities, bEntities), len(aEntities), len(bEntities))
}

func collectIDs(records []Record) []string {
	ids := make([]string, len(records))
	for i, r := range records {
		ids[i] = r.ID
	}
	return ids
}

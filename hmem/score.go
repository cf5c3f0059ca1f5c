package hmem

import (
	"math"
	"time"
)

// The weights of the specification's scoring formula.
const (
	semanticWeight    = 0.35
	keywordWeight     = 0.20
	tagWeight         = 0.10
	domainWeight      = 0.10
	entityWeight      = 0.15
	layerWeight       = 0.05
	recencyWeight     = 0.05
	supersededPenalty = 0.20

	maxKeywords         = 8 // the leading terms of a query are its keywords
	day                 = 24 * time.Hour
	recencyTimeConstant = 14 * day
)

// scorer holds the precomputed hashes of a query, for scoring many packed records.
type scorer struct {
	termHashes, keywordHashes, entityHashes []uint32
	domainHash                              uint32
	nowMillis                               int64
	ignoreRecency                           bool
	// bloomFilter has a 1 at the low bits of each query hash. The number of a record's hashes that hit it
	// gives an upper bound on the score without a set intersection.
	bloomFilter [1 << 13]uint8
}

func newScorer(q Query, now time.Time) *scorer {
	queryTerms := extractTerms(q.Text)
	s := &scorer{
		termHashes: newHashSet(queryTerms), keywordHashes: newHashSet(queryTerms[:min(maxKeywords, len(queryTerms))]), entityHashes: newHashSet(extractEntities(q.Text)),
		domainHash: hashTerm(classifyDomain(queryTerms, nil)), nowMillis: now.UnixMilli(), ignoreRecency: q.IgnoreRecency,
	}
	for _, set := range [][]uint32{s.termHashes, s.entityHashes} {
		for _, h := range set {
			s.bloomFilter[h%uint32(len(s.bloomFilter))] = 1
		}
	}
	return s
}

// overlapCounts holds how many of a query's terms, keywords and entities a record contains, and how many of
// the query's keywords are tags of the record.
type overlapCounts struct{ termCount, keywordCount, tagCount, entityCount int }

func (s *scorer) countOverlap(p packedRecord) overlapCounts {
	termHashes, tagHashes, entityHashes := p.hashSets()
	return overlapCounts{
		countIntersection(s.termHashes, termHashes), countIntersection(s.keywordHashes, termHashes),
		countIntersection(s.keywordHashes, tagHashes), countIntersection(s.entityHashes, entityHashes),
	}
}

// computeUpperBound returns a value that is at least the score of p.
func (s *scorer) computeUpperBound(p packedRecord) float64 {
	termHashes, tagHashes, entityHashes := p.hashSets()
	termHits, keywordCount := s.countFilterHits(termHashes), len(s.keywordHashes)
	tagHits, entityHits := min(s.countFilterHits(tagHashes), keywordCount), min(s.countFilterHits(entityHashes), len(s.entityHashes))
	return s.computeScore(p, overlapCounts{termHits, min(termHits, keywordCount), tagHits, entityHits}, 1)
}

func (s *scorer) countFilterHits(set []uint32) (count int) {
	for _, h := range set {
		count += int(s.bloomFilter[h%uint32(len(s.bloomFilter))])
	}
	return count
}

func (s *scorer) computeRecency(p packedRecord) float64 {
	if s.ignoreRecency {
		return 1
	}
	return math.Exp(-float64(max(0, s.nowMillis-p.lastUsedMillis())) / float64(recencyTimeConstant.Milliseconds()))
}

// computeScore applies the specification's scoring formula to p.
func (s *scorer) computeScore(p packedRecord, o overlapCounts, recency float64) float64 {
	termHashes, tagHashes, entityHashes := p.hashSets()
	score := semanticWeight*computeCosine(o.termCount, len(s.termHashes), len(termHashes)) +
		keywordWeight*computeJaccard(o.keywordCount, len(s.keywordHashes), len(termHashes)) +
		tagWeight*computeJaccard(o.tagCount, len(s.keywordHashes), len(tagHashes)) +
		entityWeight*computeJaccard(o.entityCount, len(s.entityHashes), len(entityHashes)) +
		layerWeight*(0.6+0.2*float64(p.layerIndex())) +
		recencyWeight*recency
	if p[domainOffset] == s.domainHash {
		score += domainWeight
	}
	if p.isSuperseded() {
		score -= supersededPenalty
	}
	return clampToUnit(score) * p.confidence()
}

func clampToUnit(x float64) float64 {
	switch {
	case x < 0:
		return 0
	case x > 1:
		return 1
	}
	return x
}

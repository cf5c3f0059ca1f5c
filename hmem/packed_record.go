package hmem

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"strings"
)

// packedRecord holds the fields of a record that ranking needs, in about 90 bytes: a header, then the sorted
// hashes of its terms, tags and entities. Scoring every record is cheap because these are read a page at a
// time instead of a row at a time. The schema stores them in pages.cards.
type packedRecord []uint32

// The offsets of the header fields, in uint32 units. The confidence and the last-use time take two units each.
const (
	seqOffset        = 0
	sizesOffset      = 1 // terms<<16 | tags<<8 | entities
	domainOffset     = 2
	flagsOffset      = 3 // layer<<1 | superseded
	confidenceOffset = 4
	lastUsedOffset   = 6
	headerLength     = 8
)

func newPackedRecord(r *Record) packedRecord {
	termHashes, tagHashes, entityHashes := newHashSet(extractTerms(r.Content)), newHashSet(stemTags(r.Tags)), newHashSet(r.Entities)
	p := make(packedRecord, headerLength, headerLength+len(termHashes)+len(tagHashes)+len(entityHashes))
	p[seqOffset], p[domainOffset] = uint32(r.seq), hashTerm(r.Domain)
	p[sizesOffset] = uint32(len(termHashes)<<16 | len(tagHashes)<<8 | len(entityHashes))
	p[flagsOffset] = uint32(r.Layer.index()) << 1
	if r.SupersededBy != "" {
		p[flagsOffset] |= 1
	}
	p.setUint64(confidenceOffset, math.Float64bits(r.Confidence))
	p.setUint64(lastUsedOffset, uint64(r.LastUsedAt.UnixMilli()))
	return append(append(append(p, termHashes...), tagHashes...), entityHashes...)
}

func (p packedRecord) setUint64(offset int, v uint64) {
	p[offset], p[offset+1] = uint32(v), uint32(v>>32)
}
func (p packedRecord) readUint64(offset int) uint64 {
	return uint64(p[offset]) | uint64(p[offset+1])<<32
}
func (p packedRecord) confidence() float64 {
	return math.Float64frombits(p.readUint64(confidenceOffset))
}
func (p packedRecord) lastUsedMillis() int64 { return int64(p.readUint64(lastUsedOffset)) }
func (p packedRecord) layerIndex() uint32    { return p[flagsOffset] >> 1 }
func (p packedRecord) isSuperseded() bool    { return p[flagsOffset]&1 != 0 }

func (p packedRecord) length() int {
	return headerLength + int(p[sizesOffset]>>16+p[sizesOffset]>>8&0xff+p[sizesOffset]&0xff)
}

func (p packedRecord) hashSets() (terms, tags, entities []uint32) {
	tagsOffset := headerLength + p[sizesOffset]>>16
	entitiesOffset := tagsOffset + p[sizesOffset]>>8&0xff
	return p[headerLength:tagsOffset], p[tagsOffset:entitiesOffset], p[entitiesOffset:]
}

// stemTags lowercases and stems tags, so that they are comparable with the terms of a query.
func stemTags(tags []string) []string {
	stems := make([]string, len(tags))
	for i, tag := range tags {
		stems[i] = stemWord(strings.ToLower(tag))
	}
	return stems
}

func hashTerm(term string) uint32 {
	h := fnv.New32a()
	h.Write([]byte(term))
	return h.Sum32()
}

// newHashSet returns the hashes of terms, sorted and deduplicated.
func newHashSet(terms []string) []uint32 {
	set := make([]uint32, len(terms))
	for i, term := range terms {
		set[i] = hashTerm(term)
	}
	slices.Sort(set)
	return slices.Compact(set)
}

// countIntersection returns the size of the intersection of the sorted sets a and b.
func countIntersection(a, b []uint32) (count int) {
	for len(a) > 0 && len(b) > 0 {
		switch {
		case a[0] < b[0]:
			a = a[1:]
		case a[0] > b[0]:
			b = b[1:]
		default:
			a, b, count = a[1:], b[1:], count+1
		}
	}
	return count
}

// computeCosine returns the cosine similarity of two sets, given their sizes and that of their intersection.
func computeCosine(intersection, sizeA, sizeB int) float64 {
	if intersection == 0 {
		return 0
	}
	return float64(intersection) / math.Sqrt(float64(sizeA*sizeB))
}

func computeJaccard(intersection, sizeA, sizeB int) float64 {
	if intersection == 0 {
		return 0
	}
	return float64(intersection) / float64(sizeA+sizeB-intersection)
}

func encodePage(packed []packedRecord) []byte {
	page := make([]byte, 0, 96*len(packed)+4)
	page = binary.LittleEndian.AppendUint32(page, uint32(len(packed)))
	for _, p := range packed {
		for _, value := range p {
			page = binary.LittleEndian.AppendUint32(page, value)
		}
	}
	return page
}

func decodePage(page []byte) ([]packedRecord, error) {
	values := make([]uint32, len(page)/4)
	for i := range values {
		values[i] = binary.LittleEndian.Uint32(page[4*i:])
	}
	packed := make([]packedRecord, 0, recordsPerPage)
	remaining := packedRecord(values[min(1, len(values)):])
	for len(remaining) >= headerLength && remaining.length() <= len(remaining) {
		packed, remaining = append(packed, remaining[:remaining.length()]), remaining[remaining.length():]
	}
	if len(values) == 0 || len(remaining) > 0 || len(packed) != int(values[0]) {
		return nil, fmt.Errorf("%w: a page of the recall index is malformed", ErrCorrupt)
	}
	return packed, nil
}

package worldmodel

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Ref identifies an entity by either Key or Name. A Key is matched exactly: it is never normalized or merged.
// A Name is human-readable: it is normalized, and compared with the other names of the same family, which is
// the set of entities with the same Type and Scope.
type Ref struct {
	Type  string `json:"type"`
	Scope string `json:"scope,omitempty"`
	Key   string `json:"key,omitempty"`
	Name  string `json:"name,omitempty"`
}

// ID is a hash of a [Ref]. It is identical in every world and on every machine.
type ID int64

// ID returns the entity's ID.
func (r Ref) ID() ID {
	return hashParts(r.Type, r.Scope, r.Key, Normalize(r.Name))
}

func (r Ref) computeFamilyID() ID {
	return hashParts(r.Type, r.Scope)
}

func (id ID) String() string {
	return fmt.Sprintf("%016x", uint64(id))
}

// Normalize returns the canonical form of name: NFKD-decomposed, without combining marks, lowercased, and with
// whitespace collapsed to single spaces.
func Normalize(name string) string {
	folded := strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII && unicode.IsMark(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKD.String(name))
	return strings.Join(strings.Fields(folded), " ")
}

// hashParts hashes parts, prefixing each with its length so that the encoding is unambiguous.
func hashParts(parts ...string) ID {
	encoded := make([]byte, 0, 512)
	for _, part := range parts {
		encoded = append(binary.AppendUvarint(encoded, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(encoded)
	return ID(binary.BigEndian.Uint64(sum[:]))
}

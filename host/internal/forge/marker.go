package forge

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/proven/proven/host/internal/result"
)

// marker is the hidden first line of each comment that Proven writes. Anyone can write one, so it is trusted only
// as much as the comment's author.
type marker struct {
	// Head and StartTime are set on the summary comment, and identify its review.
	Head      string    `json:"head,omitempty"`
	StartTime time.Time `json:"started,omitzero"`

	// Claim is set on a finding's comment, and holds the fields that a dismissal matches on.
	Claim *result.Finding `json:"claim,omitempty"`
	// LinesDigest is the digest of the lines that a suggestion in this comment would replace.
	LinesDigest string `json:"lines,omitempty"`
	IsClosed    bool   `json:"closed,omitempty"`
}

const markerStart, markerEnd = "<!-- proven:v1 ", " -->"

func extractClaim(f result.Finding) *result.Finding {
	claim := &result.Finding{ID: f.ID, Rule: f.Rule, Path: f.Path, Title: fmt.Sprintf("%.500s", f.Title), Digest: f.Digest, ScopeDigest: f.ScopeDigest, Reviewer: f.Reviewer}
	if f.Reviewer != "" { // Dismissals never compare a tool's message.
		claim.Message = fmt.Sprintf("%.1500s", f.Message)
	}
	return claim
}

// formatBody returns a comment body that consists of the encoded marker and text.
func (m marker) formatBody(text string) string {
	data, _ := json.Marshal(m) // Marshalling these fields cannot fail.
	return markerStart + base64.StdEncoding.EncodeToString(data) + markerEnd + "\n\n" + strings.TrimSpace(text)
}

func parseMarker(body string) (m marker, ok bool) {
	rest, ok := strings.CutPrefix(body, markerStart)
	encoded, _, _ := strings.Cut(rest, markerEnd)
	data, err := base64.StdEncoding.DecodeString(encoded)
	return m, ok && err == nil && json.Unmarshal(data, &m) == nil
}

// HasMarker reports whether c starts with a valid marker.
func (c Comment) HasMarker() bool {
	_, ok := parseMarker(c.Body)
	return ok
}

// markedComment is a comment with its parsed marker.
type markedComment struct {
	Comment
	marker
}

func (c markedComment) extractText() string {
	_, text, _ := strings.Cut(c.Body, markerEnd)
	return strings.TrimSpace(text)
}

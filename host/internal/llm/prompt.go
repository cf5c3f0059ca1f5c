package llm

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
)

// CharsPerToken is the number of characters that estimates count as one token.
const CharsPerToken = 4

// EstimateTokens returns the estimated token count of a text with charCount characters.
func EstimateTokens(charCount int) int { return (charCount + CharsPerToken - 1) / CharsPerToken }

// Role is the part of a prompt that is constant across all calls of one agent.
type Role struct {
	// Agent is planner, prover, skeptic or fixer.
	Agent        string
	Instructions string
	// Schema is the JSON Schema of the answer. It is raw JSON to preserve the order of its fields, which is the
	// order that the model writes them in. RequiredField is the key that identifies an answer.
	Schema        json.RawMessage
	RequiredField string
}

// Prompt is one request to a model: trusted instructions, and untrusted data in fenced sections.
type Prompt struct {
	Role
	Sections []Section
	// Task follows the sections. It must contain no text from the change or from a model.
	Task string
	// Scope, if set, is a digest of the surrounding code. The cached answer is valid only while
	// Scope is unchanged, unless [Client.PinAnswer] is called.
	Scope string
}

// Section is one named block of untrusted data. It is omitted if Text is empty.
type Section struct {
	Name, Text string
	Kind       SectionKind
}

// SectionKind determines whether a section is part of the cache key and the recording key.
type SectionKind int

// The kinds of section.
const (
	// SectionContent is part of both keys.
	SectionContent SectionKind = iota
	// SectionShared is content that is a prefix of many prompts, which a provider can cache.
	SectionShared
	// SectionMemory comes from the local stores, so it is not part of the recording key.
	SectionMemory
	// SectionOutput is test output, whose timings and memory addresses vary between runs, so it
	// is part of neither key.
	SectionOutput
)

const (
	nonceLength = 8
	// repairPromptSize is the number of characters that every prompt reserves for the repair prompt.
	repairPromptSize = 160
)

// Size returns the maximum number of characters that p takes, including a repair prompt.
func (p Prompt) Size() int {
	size := len(p.Instructions) + len("\n") + len(p.Task) + repairPromptSize
	for _, s := range p.Sections {
		if s.Text != "" {
			size += ComputeFenceSize(s.Name) + len(s.Text)
		}
	}
	return size
}

// EstimateTokens returns the estimated token count of p without a repair prompt.
func (p Prompt) EstimateTokens() int { return EstimateTokens(p.Size() - repairPromptSize) }

// ComputeFenceSize returns the number of characters in the tags around a section called name.
func ComputeFenceSize(name string) int { return 2*(len(name)+nonceLength) + len("< >\n\n</ >\n") }

// formatFencedText returns s.Text between two tags with a nonce that does not occur in the text,
// so the text cannot close them. The nonce is a hash of the text, not random, so that equal
// prompts are byte-identical.
func (s Section) formatFencedText() string {
	if s.Text == "" {
		return ""
	}
	text := strings.ToValidUTF8(strings.TrimSuffix(s.Text, "\n"), "?")
	nonce := hashParts(text)[:nonceLength]
	for strings.Contains(text, nonce) {
		nonce = hashParts(nonce, text)[:nonceLength]
	}
	return fmt.Sprintf("<%s %s>\n%s\n</%[1]s %[2]s>\n", s.Name, nonce, text)
}

// request is a prompt as a provider sends it. Its parts are sent in this order, most stable
// first, for prefix caching.
type request struct {
	Role
	sharedPrefix, text string
}

func (p Prompt) buildRequest() request {
	var shared, text strings.Builder
	for _, s := range p.Sections {
		if s.Kind == SectionShared {
			shared.WriteString(s.formatFencedText())
		} else {
			text.WriteString(s.formatFencedText())
		}
	}
	return request{p.Role, shared.String(), text.String() + p.Task}
}

func (r request) String() string { return r.Instructions + "\n" + r.sharedPrefix + r.text }

// computeKey hashes reviewerID, the instructions, the task and the sections whose kind is at most maxKind.
func (p Prompt) computeKey(maxKind SectionKind, reviewerID ...string) string {
	parts := append(reviewerID, p.Agent, p.Instructions, p.Task)
	for _, s := range p.Sections {
		if s.Kind <= maxKind && s.Text != "" {
			parts = append(parts, s.Name, s.Text)
		}
	}
	return hashParts(parts...)
}

func hashParts(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(h.Sum(nil))
}

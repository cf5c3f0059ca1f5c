package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/proven/proven/hmem"
	"github.com/proven/proven/sdk"
)

// The record kinds. Dismissals and refutations are suppressions: their Subject is the digest of the code, and
// their Details hold the claim.
const (
	kindDismissal  = "dismissal"
	kindRefutation = "refutation"
	kindNote       = "note"
)

var kindNames = []string{
	sdk.MemoryKind_MEMORY_KIND_DISMISSAL:  kindDismissal,
	sdk.MemoryKind_MEMORY_KIND_REFUTATION: kindRefutation,
	sdk.MemoryKind_MEMORY_KIND_NOTE:       kindNote,
}

// validateRecord rejects a record that reviews cannot use.
func validateRecord(r hmem.Record) error {
	switch {
	case r.Kind != kindDismissal && r.Kind != kindRefutation && r.Kind != kindNote:
		return fmt.Errorf("a memory's kind is %q; use dismissal, refutation or note", r.Kind)
	case r.Kind != kindNote && r.Subject == "":
		return fmt.Errorf("a %s requires a subject: the digest of the code that it applies to", r.Kind)
	case r.Kind == kindDismissal && !r.Pinned:
		return errors.New(`a dismissal requires "pinned": true`)
	}
	return nil
}

// maxSuppressionBytes is the maximum size of a suppression's Content, which is used for ranking and listing.
const maxSuppressionBytes = 2000

func toRecord(m *sdk.Memory) hmem.Record {
	r := hmem.Record{Content: m.Text, Source: m.Source}
	if int(m.Kind) > 0 && int(m.Kind) < len(kindNames) {
		r.Kind = kindNames[m.Kind]
	}
	claim := m.GetClaim()
	if r.Kind == kindNote || claim == nil {
		return r
	}
	content := claim.Title + ": " + m.Text
	r.Subject, r.Content = claim.Code, strings.ToValidUTF8(content[:min(len(content), maxSuppressionBytes)], "")
	r.Details = map[string]string{
		"finding": claim.Id, "rule": claim.Rule, "path": escapePath(claim.Path), "line": strconv.Itoa(int(claim.Line)),
		"title": claim.Title, "message": claim.Message, "scope": claim.Scope, "reason": m.Text,
	}
	if r.Kind == kindRefutation {
		r.ID, r.Layer = hmem.ComputeID(r.Kind, claim.Code, claim.Scope, claim.Rule, string(claim.Path), claim.Title), hmem.ShortTerm
		return r
	}
	r.ID, r.Layer, r.Pinned = hmem.ComputeID(r.Kind, claim.Code, claim.Rule, string(claim.Path), claim.Title), hmem.LongTerm, true
	if strings.Contains(claim.Rule, "/") { // a tool's rule ID relates dismissals to each other; the generic rule "model" does not
		r.Tags = []string{claim.Rule}
	}
	return r
}

func toMemory(r hmem.Record) *sdk.Memory {
	m := &sdk.Memory{Id: r.ID, Text: r.Content, Source: r.Source, Time: timestamppb.New(r.CreatedAt)}
	m.Kind = sdk.MemoryKind(slices.Index(kindNames, r.Kind))
	if r.Kind != kindNote {
		details := r.Details
		line, _ := strconv.Atoi(details["line"]) // display only, so an invalid value becomes 0
		m.Text, m.Claim = details["reason"], &sdk.Claim{
			Id: details["finding"], Rule: details["rule"], Path: unescapePath(details["path"]), Line: int32(line),
			Title: details["title"], Message: details["message"], Code: r.Subject, Scope: details["scope"],
		}
	}
	return m
}

// escapePath escapes the bytes of path that JSON cannot represent. Ordinary paths are unchanged.
func escapePath(path []byte) string {
	quoted := strconv.Quote(string(path))
	return quoted[1 : len(quoted)-1]
}

func unescapePath(text string) []byte {
	if path, err := strconv.Unquote(`"` + text + `"`); err == nil {
		return []byte(path)
	}
	return []byte(text)
}

package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/proven/proven/hmem"
	"github.com/proven/proven/plugins/internal/store"
)

func formatRecordTable(records []hmem.Record, emptyMessage string) string {
	return store.FormatTable(records, emptyMessage, "ID\tKIND\tFROM\tWHERE\tMEMORY", func(r hmem.Record) []any {
		return []any{r.ID, formatKind(r), r.Source, formatLocation(r), formatPreview(r.Content)}
	})
}

func formatEntryTable(entries []hmem.Entry) string {
	return store.FormatTable(entries, "The ledger has no such entries.", "TIME\tACTION\tID\tBY\tDETAIL", func(e hmem.Entry) []any {
		detail := cmp.Or(e.Detail, formatPreview(cmp.Or(e.After, e.Before, &hmem.Record{}).Content))
		if e.Before != nil && e.After != nil && e.Before.Confidence != e.After.Confidence {
			detail += fmt.Sprintf(" (confidence %.2f to %.2f)", e.Before.Confidence, e.After.Confidence)
		}
		return []any{e.Time, e.Action, e.ID, e.Actor, detail}
	})
}

// formatRecordDetails renders the non-empty fields of r, one per line.
func formatRecordDetails(r hmem.Record) string {
	fields := slices.DeleteFunc([][]any{
		{"memory", r.Content},
		{"kind", formatKind(r)},
		{"from", r.Source},
		{"finding", r.Details["finding"]},
		{"rule", r.Details["rule"]},
		{"where", formatLocation(r)},
		{"confidence", fmt.Sprintf("%.2f", r.Confidence)},
		{"layer", r.Layer},
		{"domain", r.Domain},
		{"tags", strings.Join(r.Tags, ", ")},
		{"created", r.CreatedAt},
		{"uses", r.UseCount},
		{"supersedes", r.Supersedes},
		{"superseded by", r.SupersededBy},
		{"derived from", strings.Join(r.DerivedFrom, ", ")},
	}, func(field []any) bool { return field[1] == "" })
	return store.FormatTable(fields, "", "id\t"+store.EscapeText(r.ID), func(field []any) []any { return field })
}

// formatKind returns r.Kind, followed by the reason if reviews ignore r.
func formatKind(r hmem.Record) string {
	switch {
	case r.SupersededBy != "":
		return r.Kind + " (superseded)"
	case !r.IsTrusted():
		return r.Kind + " (distrusted)"
	}
	return r.Kind
}

func formatLocation(r hmem.Record) string {
	if line := r.Details["line"]; line != "" && line != "0" {
		return r.Details["path"] + ":" + line
	}
	return r.Details["path"]
}

func formatSummary(r hmem.Record) string {
	return store.EscapeText(r.ID + "  " + formatPreview(r.Content))
}

func formatPreview(text string) string { return truncateText(text, 100) }

// truncateText collapses the whitespace in text and truncates it to maxRunes, with an ellipsis.
func truncateText(text string, maxRunes int) string {
	runes := []rune(strings.Join(strings.Fields(text), " "))
	if len(runes) <= maxRunes {
		return string(runes)
	}
	return string(runes[:maxRunes-1]) + "…"
}

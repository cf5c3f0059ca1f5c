package store

import (
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"
)

// FormatTable renders one aligned row per item below header, whose columns are separated by tabs. If items is
// empty, it returns emptyMessage.
func FormatTable[T any](items []T, emptyMessage, header string, getCells func(T) []any) string {
	if len(items) == 0 {
		return emptyMessage + "\n"
	}
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, header)
	for _, item := range items {
		var row []string
		for _, value := range getCells(item) {
			row = append(row, formatCell(value))
		}
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	w.Flush()
	return out.String()
}

func formatCell(value any) string {
	if t, ok := value.(time.Time); ok && !t.IsZero() {
		return t.Local().Format(time.DateTime)
	} else if ok || value == "" {
		return "-"
	}
	return EscapeText(fmt.Sprint(value))
}

// EscapeText makes text safe to print on one terminal line, by quoting it if it contains a control character
// or invalid UTF-8.
func EscapeText(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return text
	}
	return strconv.QuoteToGraphic(text)
}

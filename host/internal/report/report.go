// Package report renders a result in each output format. Renderers never compute the
// verdict; it is already in the result.
package report

import (
	"encoding/json"
	"io"

	"github.com/proven/proven/host/internal/result"
)

// Formats maps the name of each output format to the function that writes it.
var Formats = map[string]func(io.Writer, *result.Result) error{
	"text":     WriteText,
	"json":     func(w io.Writer, r *result.Result) error { return WriteJSON(w, r) },
	"sarif":    writeSARIF,
	"markdown": writeMarkdown,
	"html":     writeHTMLPage,
	"rdjsonl":  writeRDJSONL,
}

// WriteJSON writes v as indented JSON.
func WriteJSON(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(v)
}

package report

import (
	"bufio"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"strings"
	"sync"

	"github.com/proven/proven/host/internal/result"
)

// Stylesheet is the CSS for the output of [WriteHTMLBody]. Its colours are custom
// properties, which follow the color-scheme of the system or the root element.
//
//go:embed report.css
var Stylesheet string

//go:embed report.html
var templateSource string

// writeHTMLPage writes the report as a self-contained page with no script and no external resource.
func writeHTMLPage(w io.Writer, r *result.Result) error { return executeTemplate(w, "page", r) }

// WriteHTMLBody writes the report as an HTML fragment, for a page that includes [Stylesheet].
func WriteHTMLBody(w io.Writer, r *result.Result) error { return executeTemplate(w, "report", r) }

// WriteHTMLFinding writes the card for f, for a page that includes [Stylesheet].
func WriteHTMLFinding(w io.Writer, f result.Finding) error { return executeTemplate(w, "finding", f) }

func executeTemplate(w io.Writer, name string, data any) error {
	out := bufio.NewWriter(w)
	if err := loadTemplates().ExecuteTemplate(out, name, data); err != nil {
		return err
	}
	return out.Flush()
}

// listingRow is one line of a code or diff listing.
type listingRow struct {
	Number      int
	Class, Text string
}

// htmlSection is a list under a heading.
type htmlSection struct {
	Heading, Note string
	Items         any
}

var loadTemplates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"stylesheet":    func() template.CSS { return template.CSS(Stylesheet) },
		"formatVerdict": FormatVerdict, "formatHeadline": FormatHeadline, "formatSummary": formatPlanSummary,
		"formatLocation": formatLocation, "formatReason": formatReason, "formatValue": formatOptionalNumber,
		"sanitize":          func(text any) string { return SanitizeText(strings.TrimRight(fmt.Sprint(text), "\n")) },
		"formatOutput":      func(text string) string { return SanitizeText(strings.Join(truncateLines(text, 200), "\n")) },
		"newSection":        func(heading, note string, items any) htmlSection { return htmlSection{heading, note, items} },
		"firstLine":         func(text string) string { first, _, _ := strings.Cut(text, "\n"); return first },
		"remainingLines":    func(text string) string { _, rest, _ := strings.Cut(text, "\n"); return rest },
		"behaviourChanges":  func(r *result.Result) []result.Finding { changes, _ := r.SplitObservations(); return changes },
		"otherObservations": func(r *result.Result) []result.Finding { _, others := r.SplitObservations(); return others },
		"buildCodeRows":     buildCodeRows, "buildDiffRows": buildDiffRows,
	}).Parse(templateSource))
})

func buildCodeRows(f result.Finding) (rows []listingRow) {
	for line := range strings.Lines(f.Code) {
		rows = append(rows, listingRow{Number: f.StartLine + len(rows), Text: SanitizeLine(strings.TrimRight(line, "\r\n"))})
	}
	return rows
}

func buildDiffRows(diff string) (rows []listingRow) {
	for line := range strings.Lines(diff) {
		class := map[byte]string{'+': "added", '-': "removed", '@': "meta"}[line[0]]
		if strings.HasPrefix(line, "+++ ") || strings.HasPrefix(line, "--- ") {
			class = "meta"
		}
		rows = append(rows, listingRow{Class: class, Text: SanitizeLine(strings.TrimRight(line, "\r\n"))})
	}
	return rows
}

package lab

import (
	"fmt"
	"html/template"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/proven/proven/host/internal/report"
	"github.com/proven/proven/host/internal/result"
)

// templateFuncs holds the functions that the page templates call.
var templateFuncs = template.FuncMap{
	"sanitize":        func(text any) string { return report.SanitizeText(fmt.Sprint(text)) },
	"formatCount":     result.FormatCount,
	"formatNumber":    result.FormatNumber,
	"formatThousands": formatThousands,
	"formatVerdict":   report.FormatVerdict,
	"formatHeadline":  report.FormatHeadline,
	"renderFinding":   adaptReportWriter(report.WriteHTMLFinding),
	"renderReport":    adaptReportWriter(report.WriteHTMLBody),
	"formatTime":      func(t time.Time) string { return t.Local().Format("2 Jan 2006, 15:04") },
	"formatSeconds":   func(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) },
	"formatPercent":   func(part, total int) string { return fmt.Sprintf("%.2f%%", 100*float64(part)/float64(max(total, 1))) },
	// splitCodeSpans splits text at backquotes, so that the parts with an odd index are code.
	"splitCodeSpans": func(text string) []string { return strings.Split(report.SanitizeText(text), "`") },
	"isOdd":          func(n int) bool { return n%2 == 1 },
}

func formatThousands(n int) string { return humanize.Comma(int64(n)) }

// adaptReportWriter wraps write as a template function. Its output is trusted HTML, because the report escapes its own text.
func adaptReportWriter[T any](write func(io.Writer, T) error) func(T) (template.HTML, error) {
	return func(v T) (template.HTML, error) {
		var html strings.Builder
		err := write(&html, v)
		return template.HTML(html.String()), err
	}
}

package report

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
)

// listAnnotatedFindings returns the findings and the failed jobs and standards, so that a
// format with no verdict field is never empty for a failed gate.
func listAnnotatedFindings(r *result.Result) []result.Finding {
	findings := slices.Clone(r.Findings)
	for _, failure := range r.Failures {
		findings = append(findings, newReviewLevelFinding("proven/gate", result.Error, "", failure))
	}
	return findings
}

// newReviewLevelFinding converts text, a statement about the whole review, to a finding at path, which defaults to the policy file.
func newReviewLevelFinding(rule string, severity result.Severity, path result.Path, text string) result.Finding {
	title, message, _ := strings.Cut(text, "\n")
	id := fmt.Sprintf("%.6x", sha256.Sum256([]byte(title)))
	return result.Finding{ID: id, Rule: rule, Path: cmp.Or(path, settings.PolicyFile), Severity: severity, Title: title, Message: message}
}

// formatPlainFinding returns the title, message and evidence of f as plain text.
func formatPlainFinding(f result.Finding) string {
	lines := append([]string{f.Title}, truncateLines(f.Message, 12)...)
	for _, e := range f.Evidence {
		lines = append(lines, "")
		if e.Test != nil {
			lines = append(lines, fmt.Sprintf("with the new test %s:", e.Test.Path))
		}
		if e.Command != "" {
			lines = append(lines, "$ "+e.Command)
		}
		lines = append(lines, truncateLines(e.Output, 16)...)
	}
	return strings.Join(lines, "\n")
}

// writeRDJSONL writes reviewdog's format, with one record on each line.
func writeRDJSONL(w io.Writer, r *result.Result) error {
	out := bufio.NewWriter(w)
	encoder := json.NewEncoder(out)
	for _, f := range listAnnotatedFindings(r) {
		_ = encoder.Encode(buildReviewdogRecord(f)) // Flush returns any write error.
	}
	for _, d := range r.Diagnostics {
		if d.IsIncomplete() {
			record := buildReviewdogRecord(newReviewLevelFinding("proven/incomplete", result.Warning, d.Path, d.Message))
			record["original_output"] = d.Code // The "code" field holds the rule ID.
			_ = encoder.Encode(record)
		}
	}
	return out.Flush()
}

// buildReviewdogRecord converts f to an rdjsonl record. The message is Markdown, because reviewdog posts it verbatim.
func buildReviewdogRecord(f result.Finding) jsonObject {
	lineRange := func(start, end int) jsonObject {
		return jsonObject{"start": jsonObject{"line": start}, "end": jsonObject{"line": end}}
	}
	var message markdownBuilder
	message.writeParagraph("%s", EscapeMarkdown(f.Title))
	message.writeEvidence(f)
	location := jsonObject{"path": f.Path}
	record := jsonObject{"message": strings.TrimSpace(message.String()), "location": location, "source": jsonObject{"name": "proven"}, "code": jsonObject{"value": f.Rule},
		"severity": map[result.Severity]string{result.Error: "ERROR", result.Warning: "WARNING", result.Note: "INFO"}[f.Severity]}
	if e, ok := BuildSuggestion(f); ok {
		// reviewdog posts a suggestion only if the location is exactly the replaced range.
		f.StartLine, f.EndLine = e.StartLine, e.EndLine
		record["suggestions"] = []jsonObject{{"range": lineRange(e.StartLine, e.EndLine), "text": e.NewText}}
	}
	if f.StartLine > 0 {
		location["range"] = lineRange(f.StartLine, max(f.StartLine, f.EndLine))
	}
	return record
}

// WriteAnnotations writes the workflow commands that annotate findings in GitHub's diff
// view. They need no token.
func WriteAnnotations(w io.Writer, r *result.Result) error {
	dataEscaper := strings.NewReplacer("%", "%25", "\n", "%0A")
	propertyEscaper := strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
	out := bufio.NewWriter(w)
	for _, f := range listAnnotatedFindings(r) {
		level := map[result.Severity]string{result.Error: "error", result.Warning: "warning", result.Note: "notice"}[f.Severity]
		fmt.Fprintf(out, "::%s file=%s,line=%d,endLine=%d,title=%s::%s\n", level, propertyEscaper.Replace(SanitizeLine(string(f.Path))),
			max(f.StartLine, 1), max(f.StartLine, f.EndLine, 1), propertyEscaper.Replace(SanitizeLine(f.Rule)), dataEscaper.Replace(SanitizeText(formatPlainFinding(f))))
	}
	return out.Flush()
}

package report

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"
	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/renderer/html"
	xhtml "golang.org/x/net/html"
	"pgregory.net/rapid"

	"github.com/proven/proven/host/internal/proof/patch"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/testtool"
)

const (
	buggySource = "package shop\n\nfunc Pages(items, perPage int) int {\n\treturn items/perPage + 1\n}\n"
	fixedSource = "package shop\n\nfunc Pages(items, perPage int) int {\n\treturn (items + perPage - 1) / perPage\n}\n"
)

func newExampleResult(findingCount int) *result.Result {
	r := &result.Result{Status: result.Fail, Checked: []string{"go test ./..."}}
	r.Change.Files = []result.File{{Path: "my shop/pages.go", Status: "modified"}}
	fix := &result.Fix{Proved: true, Diff: patch.FormatDiff("my shop/pages.go", []byte(buggySource), []byte(fixedSource))}
	for i := range findingCount {
		r.Findings = append(r.Findings, result.Finding{
			ID: fmt.Sprintf("%012x", i), Rule: fmt.Sprintf("go/test/TestPages%d", i), Path: "my shop/pages.go", StartLine: 3, EndLine: 5,
			Severity: result.Error, Title: "TestPages fails", Message: "It passes on the base.", Proof: result.ProofTest, Fix: fix,
			Code:     "func Pages(items, perPage int) int {\n\treturn items/perPage + 1\n}\n",
			Evidence: []result.Evidence{{Command: "go test -run TestPages", Output: "pages_test.go:8: Pages(20, 10) = 3, want 2\nFAIL\n"}},
		})
	}
	return r
}

// newResultWithText returns a result that has text in every field that a change, a test or a model controls.
func newResultWithText(text string) *result.Result {
	f := result.Finding{ID: "0123456789ab", Rule: "r" + text, Path: result.Path(text), StartLine: 1, Severity: result.Warning, Title: text, Message: text, Code: text,
		Reason: text, Reviewer: text, Proof: result.ProofTest, Fix: &result.Fix{Proved: true, Diff: patch.FormatDiff(text, []byte("a\n"), []byte(text+"\n"))},
		Evidence: []result.Evidence{{Command: text, Output: text, Test: &result.Test{Path: result.Path(text), Content: text}}}}
	items, lines := []result.Finding{f}, []string{text}
	r := &result.Result{Status: result.Fail, Findings: items, Unproven: items, Suppressed: items, Observations: items, Checked: lines, Failures: lines}
	r.AddDiagnostics(result.CodeTestsNotRun.Incompletef("%s", text).WithPath(text))
	r.Standards, r.Plan.Class = []result.Standard{{Name: text}}, text
	r.Change.Files = []result.File{{Path: result.Path(text), OldPath: result.Path(text)}}
	return r
}

var markupGenerator = rapid.Custom(func(t *rapid.T) string {
	fragments := []string{"\n", "\n\n", "\r", " ", "    ", "`", "```", "~~~", "\\", "@all", "#12", "![i](http://example.com/i)", "[a]: //example.com", "www.example.com",
		"me@example.com", "<img src=x>", "</pre><script>", "</details>", "<!--", "/close", "::error::x", "##[group]", "\x1b[2J", "\u202e", "\xff", "&#64;all", "*a*", "1. ", "# ", "{0}"}
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(fragments), 1, 6).Draw(t, "pieces"), "")
})

func renderFormat(format string, r *result.Result) string {
	var b strings.Builder
	if err := Formats[format](&b, r); err != nil {
		panic(err)
	}
	return b.String()
}

// parseHTML returns the tag names in page, and its text outside <code> elements.
func parseHTML(page string) (tags []string, visibleText string) {
	codeDepth := 0
	for z := xhtml.NewTokenizer(strings.NewReader(page)); z.Next() != xhtml.ErrorToken; {
		switch token := z.Token(); {
		case token.Type == xhtml.TextToken:
			if codeDepth == 0 {
				visibleText += token.Data
			}
		case token.Data == "code" && token.Type == xhtml.StartTagToken:
			codeDepth++
		case token.Data == "code":
			codeDepth--
		default:
			tags, visibleText = append(tags, token.Data), visibleText+" "
		}
	}
	return tags, visibleText
}

func TestFormatsEscapeUntrustedText(t *testing.T) {
	markdownParser, htmlRenderer := parser.New(parser.WithExtensions(extension.NewGFMParser())), html.New(html.WithExtensions(extension.NewGFMHTMLRenderer()), html.WithUnsafe())
	command, mention := regexp.MustCompile("(?m)^/[a-z]|^\\s*::|##\\[|[\x1b\r\u202e]"), regexp.MustCompile(`[@#]\w|://`)
	plainTags, _ := parseHTML(renderFormat("html", newResultWithText("a\nb")))
	rapid.Check(t, func(t *rapid.T) {
		r := newResultWithText(markupGenerator.Draw(t, "text"))
		f, label := r.Findings[0], ""
		if _, ok := BuildSuggestion(f); ok {
			label = "suggestion"
		}
		for _, source := range []string{renderFormat("markdown", r), FormatComment(f, label)} {
			var page bytes.Buffer
			_ = htmlRenderer.Render(&page, []byte(source), markdownParser.Parse([]byte(source))) // Writes to a buffer cannot fail.
			tags, visibleText := parseHTML(page.String())
			allowedTags := strings.Fields("h2 h3 h4 p ul li br pre details summary strong sub")
			if slices.ContainsFunc(tags, func(tag string) bool { return !slices.Contains(allowedTags, tag) }) || mention.MatchString(visibleText) || command.MatchString(source) {
				t.Fatalf("unescaped text in\n%s\nwhich renders as\n%s", source, &page)
			}
			if strings.Count(page.String(), "<details>") != strings.Count(page.String(), "</details>") {
				t.Fatalf("unbalanced <details> tags in\n%s", &page)
			}
		}
		page := renderFormat("html", r)
		if tags, _ := parseHTML(page); slices.ContainsFunc(tags, func(tag string) bool { return !slices.Contains(plainTags, tag) }) || strings.ContainsAny(page, "\x1b\u202e") {
			t.Fatalf("unescaped text in\n%s", page)
		}
		var annotations strings.Builder
		_ = WriteAnnotations(&annotations, r) // Writes to a builder cannot fail.
		if !regexp.MustCompile(`^(::(error|warning) file=[^:,\n]*,line=1,endLine=1,title=[^:,\n]*::[^\r\n\x1b]*\n){2}$`).MatchString(annotations.String()) {
			t.Fatalf("annotations:\n%s", &annotations)
		}
	})
}

func TestFormatSummaryTruncatesBetweenFindings(t *testing.T) {
	r := newExampleResult(500)
	r.AddDiagnostics(result.CodeTestsNotRun.Incompletef("the sandbox did not start"))
	body := FormatSummary(r, nil, 65536)
	findingCount := strings.Count(body, "#### ")
	if len(body) > 65536 || len(body) < 55000 || strings.Count(body, "<sub>id") != findingCount ||
		!strings.Contains(body, fmt.Sprintf("and %d more findings", 500-findingCount)) || !strings.Contains(body, r.Notices[0]) {
		t.Fatalf("%d bytes, ending in\n%s", len(body), body[len(body)-600:])
	}
	if comment := FormatComment(newResultWithText(strings.Repeat(strings.Repeat("`@", 5000)+"\n", 200)).Findings[0], ""); len(comment) > 60000 {
		t.Fatalf("one comment has %d bytes", len(comment))
	}
}

func TestSARIFFields(t *testing.T) {
	r := newExampleResult(1)
	r.AddDiagnostics(result.CodeTestsNotRun.Incompletef("no sandbox").WithPath("my shop"), result.CodeNoReviewer.Noticef("no reviewer"))
	r.Failures = []string{"job lint failed\noutput"}
	run := gjson.Get(renderFormat("sarif", r), "runs.0")
	for path, expected := range map[string]string{
		"invocations.0.executionSuccessful":                                                            "false",
		"invocations.0.toolExecutionNotifications.#.level":                                             `["error","note"]`,
		"invocations.0.toolExecutionNotifications.#.descriptor.id":                                     `["tests/not-run","reviewer/none"]`,
		"invocations.0.toolExecutionNotifications.#.locations.0.physicalLocation.artifactLocation.uri": `["my%20shop"]`,
		"results.#.ruleId":                                                         `["go/test/TestPages0","proven/gate"]`,
		"results.0.partialFingerprints.proven/v1":                                  r.Findings[0].ID,
		"results.0.locations.0.physicalLocation.artifactLocation.uri":              "my%20shop/pages.go",
		"results.0.fixes.0.artifactChanges.0.replacements.0.deletedRegion.@values": "[4,4]",
		"results.0.fixes.0.artifactChanges.0.replacements.0.insertedContent.text":  "\treturn (items + perPage - 1) / perPage",
	} {
		if actual := run.Get(path).String(); actual != expected {
			t.Errorf("%s is %s, expected %s", path, actual, expected)
		}
	}
}

func TestSARIFMatchesSchema(t *testing.T) {
	if os.Getenv("PROVEN_SARIF_SCHEMA") == "" {
		testtool.SkipForMissingRequirement(t, "PROVEN_SARIF_SCHEMA to name OASIS's sarif-schema-2.1.0.json")
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema := compiler.MustCompile(os.Getenv("PROVEN_SARIF_SCHEMA"))
	rapid.Check(t, func(t *rapid.T) {
		for _, r := range []*result.Result{{}, newExampleResult(2), newResultWithText(""), newResultWithText(markupGenerator.Draw(t, "text"))} {
			doc, err := jsonschema.UnmarshalJSON(strings.NewReader(renderFormat("sarif", r)))
			if err == nil {
				err = schema.Validate(doc)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestReviewdogParsesRDJSONL(t *testing.T) {
	r := newExampleResult(1)
	r.AddDiagnostics(result.CodeTestsNotRun.Incompletef("no sandbox"))
	cmd := exec.Command(testtool.RequireProgram(t, "reviewdog"), "-f=rdjsonl", "-reporter=rdjson", "-filter-mode=nofilter", "-fail-level=error")
	cmd.Stdin, cmd.Stderr, cmd.Env = strings.NewReader(renderFormat("rdjsonl", r)), t.Output(), []string{"PATH=" + os.Getenv("PATH")}
	out, _ := cmd.Output()
	actual := gjson.GetBytes(out, "diagnostics.#.[severity,location.range.start.line,suggestions.0.text]|@ugly").Raw
	if expected := `[["ERROR",4,"\treturn (items + perPage - 1) / perPage"],["WARNING"]]`; actual != expected || cmd.ProcessState.ExitCode() != 1 {
		t.Fatalf("reviewdog exited with %d and read %s from\n%s", cmd.ProcessState.ExitCode(), actual, out)
	}
}

func TestRDJSONLHasDiagnosticCodeAndPath(t *testing.T) {
	r := newExampleResult(0)
	r.AddDiagnostics(result.CodeNoReviewer.Noticef("a"), result.CodeTestsNotRun.Incompletef("b").WithPath("go.mod"), result.CodeEngineFailed.Incompletef("c"))
	actual := gjson.Get(renderFormat("rdjsonl", r), "..#.[code.value,original_output,location.path]|@ugly").Raw
	if expected := `[["proven/incomplete","tests/not-run","go.mod"],["proven/incomplete","engine/failed","proven.yaml"]]`; actual != expected {
		t.Errorf("got %s, expected %s", actual, expected)
	}
}

func TestParseFixEditsReproducesWholeFix(t *testing.T) {
	text := rapid.SliceOfN(rapid.SampledFrom([]string{"a\n", "b\n", "c\n", "d\n", "e\n", "f\n", "g\n", "\n", "++ b/x\n", "-- a\n", "@@ -1,1 +1,1 @@\n"}), 1, 25)
	rapid.Check(t, func(t *rapid.T) {
		oldText := strings.Join(text.Draw(t, "old"), "")
		lines := slices.Collect(strings.Lines(oldText))
		for range rapid.IntRange(1, 3).Draw(t, "edits") {
			index := rapid.IntRange(0, len(lines)-1).Draw(t, "at")
			lines = slices.Replace(lines, index, index+rapid.IntRange(0, min(1, len(lines)-1)).Draw(t, "cut"), text.Draw(t, "new")[:rapid.IntRange(0, 1).Draw(t, "add")]...)
		}
		newText := strings.Join(lines, "")
		actual := strings.Split(oldText, "\n")
		for _, e := range slices.Backward(parseFixEdits(result.Finding{Fix: &result.Fix{Proved: true, Diff: patch.FormatDiff("é x", []byte(oldText), []byte(newText))}})) {
			if e.Path != "é x" || strings.Join(actual[e.StartLine-1:e.EndLine], "\n") != e.OldText {
				t.Fatalf("%+v has the wrong path or range", e)
			}
			actual = slices.Replace(actual, e.StartLine-1, e.EndLine, e.NewText)
		}
		if strings.Join(actual, "\n") != newText {
			t.Fatalf("got %q, expected %q", actual, newText)
		}
	})
	for name, diff := range map[string]string{
		"a new file":      patch.FormatDiff("a", []byte(buggySource), []byte(fixedSource)) + patch.FormatDiff("b", nil, []byte("x\n")),
		"a masked secret": patch.FormatDiff("a", []byte("x\n"), []byte("key = [masked]\n")),
		"a final newline": patch.FormatDiff("a", []byte("x"), []byte("y\n")),
	} {
		if edits := parseFixEdits(result.Finding{Fix: &result.Fix{Proved: true, Diff: diff}}); edits != nil {
			t.Errorf("a fix with %s gave %+v", name, edits)
		}
	}
}

func FuzzParseFixEdits(f *testing.F) {
	f.Add(newExampleResult(1).Findings[0].Fix.Diff)
	f.Fuzz(func(t *testing.T, diff string) {
		for _, e := range parseFixEdits(result.Finding{Fix: &result.Fix{Proved: true, Diff: diff}}) {
			if e.StartLine < 1 || e.Path == "" {
				t.Fatalf("%+v", e)
			}
		}
	})
}

func BenchmarkFormats(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(Formats)) {
		for _, findingCount := range []int{10, 1000, 10_000} {
			b.Run(fmt.Sprintf("%s/%d", name, findingCount), func(b *testing.B) {
				r := newExampleResult(findingCount)
				b.ReportAllocs()
				for b.Loop() {
					if err := Formats[name](io.Discard, r); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*findingCount), "µs/finding")
			})
		}
	}
}

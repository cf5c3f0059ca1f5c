package differential

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"go/format"
	"go/types"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"unicode/utf8"

	"github.com/proven/proven/host/internal/lang/golang/differential/harness"
	"github.com/proven/proven/host/internal/lang/golang/differential/program"
	"github.com/proven/proven/host/internal/lang/golang/differential/subject"
	"github.com/proven/proven/host/internal/result"
)

//go:embed test.tmpl
var testTemplate string

// generatedTest is a difference written as a Go test.
type generatedTest struct {
	result.Test
	// usesUnexported is set if only code inside the package could make the calls.
	usesUnexported bool
	// callSummary is the program on one line, and variableName the name in it of the value that differs.
	callSummary, variableName string
}

// generateTest returns a test that asserts the base's behaviour in d, or nil if no package could compile the program.
func (s *search) generateTest(d *difference) *generatedTest {
	testPackage, isInternalTest := s.chooseTestPackage(d)
	w := &program.Writer{}
	if isInternalTest {
		w.LocalPackage = testPackage.Types
	}
	lines, variable := w.FormatStatements(d.program, d.ref)
	if w.HasInaccessibleName || isInternalTest && slices.ContainsFunc(s.subject.Packages[slices.Index(s.subject.Packages, testPackage):], func(p *subject.Package) bool { return w.Imports[p.ImportPath] != "" }) {
		return nil
	}
	id := fmt.Sprintf("%.3x", sha256.Sum256([]byte(strings.Join(lines, "\n"))))
	name := d.call.Func.Object.Name()
	_, initialSize := utf8.DecodeRuneInString(name)
	t := &generatedTest{usesUnexported: isInternalTest}
	t.Name, t.Path = "Test"+strings.ToUpper(name[:initialSize])+name[initialSize:]+"_"+id, result.Path(path.Join(testPackage.Dir, "proven_"+id+"_test.go"))
	data := map[string]any{
		"Package": testPackage.Name, "IsInternal": isInternalTest, "Name": t.Name, "Kind": d.kind.String(), "Lines": lines, "Value": variable,
		"NeedsTimeout": hasHung(d.head) || d.head.Status == harness.ProcessCrashed, "Expected": program.QuoteString(d.baseText), "Testing": w.ImportStandardPackage("testing"), "Import": w.ImportStandardPackage,
	}
	if d.kind == kindResult || d.kind == kindState || d.kind == kindErrorText {
		data["Actual"], data["Helper"] = s.formatActualValue(d, w, variable, id)
	}
	if t.Content = renderTest(data, w); t.Content == "" {
		return nil
	}
	summaryWriter := &program.Writer{LocalPackage: testPackage.Types}
	lines, t.variableName = summaryWriter.FormatStatements(d.program, d.ref)
	if d.ref.Step == d.ref.AfterStep {
		lines, _ = summaryWriter.FormatStatements(d.program, harness.ValueRef{AfterStep: d.ref.AfterStep, Step: -1})
	}
	t.callSummary = strings.ReplaceAll(strings.Join(lines, "; "), "_ = ", "")
	return t
}

// chooseTestPackage returns the package of d's test. The test is internal if the program uses unexported names.
func (s *search) chooseTestPackage(d *difference) (testPackage *subject.Package, isInternalTest bool) {
	w := &program.Writer{}
	w.FormatStatements(d.program, d.ref)
	for _, pkg := range []*types.Package{w.UnexportedOwner, d.call.Func.Object.Pkg()} {
		if pkg != nil && slices.Contains(s.subject.Packages, s.subject.FindPackage(pkg.Path())) {
			return s.subject.FindPackage(pkg.Path()), pkg == w.UnexportedOwner || pkg.Name() == "main"
		}
	}
	return s.listEnteredBlocks(d.trial)[0].Target.Package, false
}

// formatActualValue returns an expression that formats variable as the worker did, and any helper source that it needs.
func (s *search) formatActualValue(d *difference, w *program.Writer, variable, id string) (expression, helper string) {
	switch d.format {
	case harness.AsString:
		return "string(" + variable + ")", ""
	case harness.AsGoSyntax:
		return w.ImportStandardPackage("fmt") + `.Sprintf("%#v", ` + variable + ")", ""
	case harness.AsDescribed:
		source, _ := harness.Source.ReadFile("describe.go")
		_, helper, _ = strings.Cut(string(source), "\n)\n")
		helper = regexp.MustCompile(`\b(describe|opaque)\b`).ReplaceAllString(helper, "${1}"+id)
		for _, pkg := range []string{"fmt", "reflect", "sort", "strings"} {
			helper = regexp.MustCompile(`\b`+pkg+`\.`).ReplaceAllString(helper, w.ImportStandardPackage(pkg)+".")
		}
		for _, field := range s.excludedFields {
			variable += ", " + program.QuoteString(field)
		}
		return "describe" + id + "(" + variable + ")", helper
	}
	return w.ImportStandardPackage("fmt") + ".Sprint(" + variable + ")", ""
}

// renderTest executes the test template with data. It renders the body first, because that determines the imports.
func renderTest(data map[string]any, w *program.Writer) string {
	var header, body strings.Builder
	templates := template.Must(template.New("body").Parse(testTemplate))
	err := templates.Execute(&body, data)
	var standard, others []string
	for _, imported := range slices.Sorted(maps.Keys(w.Imports)) {
		line := strconv.Quote(imported)
		if name := w.Imports[imported]; name != path.Base(imported) {
			line = name + " " + line
		}
		if strings.Contains(imported, ".") {
			others = append(others, line)
		} else {
			standard = append(standard, line)
		}
	}
	if data["Imports"] = slices.Concat(standard, []string{""}, others); err != nil || templates.ExecuteTemplate(&header, "header", data) != nil {
		return ""
	}
	source, _ := format.Source([]byte(header.String() + body.String()))
	return string(source)
}

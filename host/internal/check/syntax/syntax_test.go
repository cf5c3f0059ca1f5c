package syntax

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git/gittest"
)

func TestOnlyNewSyntaxErrorsAreFindings(t *testing.T) {
	const conflict = "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> main\n"
	base := gittest.Files{"edited.json": "{}\n", "invalid.yaml": "a: [\n", "existing.txt": conflict}
	findings := map[string]struct{ content, expected string }{
		"edited.json":        {"{\n\"a\": 1,\n}\n", "syntax/parse:3"},
		"truncated.json":     {"{\n\"a\": [1\n", "syntax/parse:2"},
		"web/package.json":   {"{\n// name\n}\n", "syntax/parse:2"},
		"new.yml":            {"a: 1\nb: c: d\n", "syntax/parse:2"},
		"workflow.yml":       {"a: ${{ b }}\nc: d: e\n", "syntax/parse:2"},
		"new.toml":           {"a = 1\nb = \n", "syntax/parse:2"},
		"deploy.conf":        {"x\n" + conflict, "syntax/conflict:2"},
		"windows.md":         {strings.ReplaceAll(conflict, "\n", "\r\n"), "syntax/conflict:1"},
		"templates/a.html":   {conflict, "syntax/conflict:1"},
		"braces.yml":         {"a: {{1}, {2}\n", "syntax/parse:1"},
		"application.yml":    {"version: @project.version@\n", ""},
		"escapes.yml":        {"a: \"x\\/y \\ud83d\\ude00 \\\\/\"\nb: [http://x/y?z=1, b:c]\n? c\n: d\n", ""},
		"numbers.json":       {"[NaN, -Infinity]", ""},
		"invalid.yaml":       {"a: [\nb: [\n", ""},
		"existing.txt":       {conflict + "more\n", ""},
		"tsconfig.json":      {"{\"a\": [1,],}", ""},
		"commented.json":     {"{ // note\n\"url\": \"http://x/*\", /* y */\n}", ""},
		"lines.json":         {"\uFEFF{}\n{}\n", ""},
		"tags.yaml":          {"%YAML 1.2\n---\na: !Ref b\na: 2\n---\nc: 1\n", ""},
		"chart.yaml":         {"{{- if .Values.a }}\na: 1\n{{- end }}\n", ""},
		"testdata/bad.json":  {"{", ""},
		"tests/data/bad.yml": {"a: [", ""},
		"templates/bad.toml": {"a =", ""},
		"guide.md":           {"```\n" + conflict + "```\n", ""},
		"heading.rst":        {"Title\n=======\n", ""},
	}
	head := gittest.Files{}
	for file, c := range findings {
		head[file] = c.content
	}
	change := gittest.NewChange(t, base, head)
	in := check.Inputs{Change: change}
	in.Head, in.Base = execution.NewSnapshots(nil, change, nil)
	actual := map[string]string{}
	for _, f := range Run(t.Context(), in, nil, nil).Findings {
		actual[string(f.Path)] += fmt.Sprint(f.Rule, ":", f.StartLine)
	}
	for file, c := range findings {
		if actual[file] != c.expected {
			t.Errorf("%s: got %q, expected %q", file, actual[file], c.expected)
		}
	}
}

func TestEmptyFileMustParse(t *testing.T) {
	for file, isValid := range map[string]bool{"package.json": false, "events.json": true, "config.yaml": true, "config.toml": true} {
		_, err := dataParsers[path.Ext(file)](file, nil)
		if (err == nil) != isValid {
			t.Errorf("an empty %s gave the error %v", file, err)
		}
	}
}

package settings

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const validPolicy = `hmem: off
prose_suffixes: [.md]
fix_attempts: 3
path_rules:
  - {paths: ["billing/**"], class: security}
jobs:
  lint: {run: make lint}
`

func TestParsePolicyAcceptsEquivalentEncodings(t *testing.T) {
	expected, err := ParsePolicy([]byte(validPolicy), "clean")
	if err != nil || expected.HMEM || expected.MaxFixAttempts != 3 || !expected.PathRules[0].Paths.Match("billing/a/b.go") {
		t.Fatalf("got %+v, %v", expected, err)
	}
	for _, text := range []string{
		"\uFEFF" + strings.ReplaceAll(validPolicy, "\n", "\r\n"),
		"\xFF\xFE" + strings.Join(strings.Split(validPolicy, ""), "\x00") + "\x00",
		"---\n" + validPolicy + "standards:\n---\n",
		strings.NewReplacer("off", "False", "[.md]", "MD", "3", `"3"`, `["billing/**"]`, "./billing/**", "{run: make lint}", "make lint").Replace(validPolicy),
		strings.Replace(validPolicy, "{run: make lint}", "{<<: {run: make lint}}", 1),
	} {
		if actual, err := ParsePolicy([]byte(text), "saved"); err != nil || !reflect.DeepEqual(actual, expected) {
			t.Errorf("%q: got %+v, %v", text, actual, err)
		}
	}
}

func TestParsePolicyErrorNamesSettingAndAllowedValues(t *testing.T) {
	for text, expected := range map[string]string{
		"hmem: no":                                     `line 1: hmem is "no"; use on or off`,
		"hmem: [on]":                                   "hmem is a list or a mapping; use on or off",
		"hmem:off":                                     "with a space after each colon",
		"HMEM: off":                                    "HMEM is not a setting; use class_order,",
		"hmem: on\nhmem: off":                          `line 2: mapping key "hmem" already defined`,
		"hmem: on\n---\nhmem: off":                     "a second YAML document",
		"\nverify:\n  independent: on":                 "line 3: verify.independent is not a setting; use require_independent_review",
		"fix_attempts: -1":                             `fix_attempts is "-1"; use a whole number from 0 to 10`,
		"jobs: {a: {run: x, timeout: 5}}":              `jobs.a.timeout is "5"; use a duration with its unit`,
		"jobs: {a: {timeout: 5s}}":                     "jobs.a needs run",
		"standards: {a: {run: x, min: .nan}}":          `standards.a.min is ".nan"; use a plain number`,
		"standards: {a: {run: x}}":                     "standards.a needs one limit",
		"path_rules: [{paths: ['a['], class: ui}]":     `path_rules[0].paths[0] is "a["`,
		"path_rules: [{paths: [a], class: payments}]":  `is "payments"; use security, backend, mobile, ui or docs`,
		"class_order: [backend]":                       "it must hold security",
		"fallback_class: docs":                         "only for verified prose",
		"hmem: on\ndoubled_classes: Security":          `line 2: a class in doubled_classes is "Security"`,
		"hmem: on\nrunners: {Go: off}":                 "line 2: runners.Go is off",
		"jobs:\n  é: ! grep -r TODO":                   "line 2: jobs.é starts with !",
		"\ufeffjobs: {a: {run: ! grep x}}":             "line 1: jobs.a.run starts with !",
		"jobs:\r\n  a:\r\n    ! grep x\r\n":            "line 3: jobs.a starts with !",
		"jobs: {a: {run: x, inputs: [src, !vendor ]}}": "jobs.a.inputs[1] starts with !",
		"jobs: {a: {run: x, inputs: 'src, go.mod'}}":   "write several patterns as a list",
		"prose_suffixes: *.md":                         "line 1: did not find expected alphabetic or numeric character; quote a value",
		"jobs:\n  a: &x ! grep TODO":                   "line 2: jobs.a starts with !",
		"jobs:\n\ta: x":                                "line 2: found character that cannot start any token; indent with spaces",
		"hmem: on\n# caf\xe9":                          "line 2: the text is not UTF-8",
		"reviewers: []":                                "reviewers is an operator setting",
		strings.Repeat("#", 2<<20):                     "larger than the limit",
	} {
		_, err := ParsePolicy([]byte(text), PolicyFile)
		if !errors.As(err, new(*InvalidSettingError)) || !strings.Contains(err.Error(), expected) {
			t.Errorf("%.60q: got %v, expected %q", text, err, expected)
		}
	}
}

func TestGlobsMatchUsesLastMatchingPattern(t *testing.T) {
	for list, expected := range map[string]string{
		`.`:                         "a.go a.md testdata/a.md",
		`["!*.md"]`:                 "a.go",
		`["**", "!*.md", testdata]`: "a.go testdata/a.md",
		`["*.md", "!./testdata/"]`:  "a.md",
	} {
		p, err := ParsePolicy([]byte("jobs: {a: {run: x, inputs: "+list+"}}"), PolicyFile)
		if err != nil {
			t.Fatal(err)
		}
		actual := slices.DeleteFunc([]string{"a.go", "a.md", "testdata/a.md"}, func(path string) bool { return !p.Jobs["a"].Inputs.Match(path) })
		if strings.Join(actual, " ") != expected {
			t.Errorf("%s: got %v, expected %s", list, actual, expected)
		}
	}
}

func FuzzParsePolicy(f *testing.F) {
	f.Add([]byte(validPolicy))
	f.Add([]byte("jobs:\r  a: ! x\r  b:"))
	f.Add([]byte("jobs: &a {x: *a}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if _, err := ParsePolicy(text, PolicyFile); err != nil && !errors.As(err, new(*InvalidSettingError)) {
			t.Fatalf("%v is not an InvalidSettingError", err)
		}
	})
}

func TestStoreSecretsFindsUserinfoAndQueryPasswords(t *testing.T) {
	for store, expected := range map[string]string{
		"postgres://proven:sesame@db:5432/proven":                      ":sesame@",
		"postgres://proven@db:5432/proven?sslmode=off&password=sesame": "password=sesame",
		"postgres://proven:open@db/proven?password=sesame":             ":open@ password=sesame",
		"postgres://proven@db:5432/proven?password=":                   "",
	} {
		if actual := strings.Join((&Operator{StoreURL: store}).ListStoreSecrets(), " "); actual != expected {
			t.Errorf("%s gave %q, expected %q", store, actual, expected)
		}
	}
}

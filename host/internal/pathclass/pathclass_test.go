package pathclass

import (
	"strings"
	"testing"
)

func TestClassesOfPaths(t *testing.T) {
	predicates := []struct {
		class   string
		matches func(string) bool
	}{{"prose", CanBeProse}, {"test", HasTestName}, {"data", IsTestData}, {"vendored", IsVendored}, {"outside", IsOutsideProject}, {"generated", IsGenerated}}
	for file, expected := range map[string]string{
		"docs/guide.md":           "prose",
		"requirements/login.md":   "prose",
		"requirements/base.txt":   "",
		"CMakeLists.txt":          "",
		"tests/README.md":         "prose test",
		"tests/notes.md":          "test",
		"a/a_test.go":             "test",
		"a/testdata/x.go":         "data outside",
		"a/golden/out.txt":        "data",
		"out.golden.md":           "data",
		"snapshots/store.go":      "",
		"web/node_modules/x/a.js": "vendored outside",
		"src/Vendor/a.py":         "vendored",
		"Cargo.lock":              "generated",
	} {
		var classes []string
		for _, p := range predicates {
			if p.matches(file) {
				classes = append(classes, p.class)
			}
		}
		if actual := strings.Join(classes, " "); actual != expected {
			t.Errorf("%s: got %q, expected %q", file, actual, expected)
		}
	}
}

package result

import (
	"os"
	"regexp"
	"slices"
	"testing"
)

func findSortedMatches(t *testing.T, file, pattern string) (matches []string) {
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(content), -1) {
		matches = append(matches, match[1])
	}
	return slices.Sorted(slices.Values(matches))
}

func TestEveryCodeIsDocumentedOnce(t *testing.T) {
	declared := findSortedMatches(t, "codes.go", `Code = "(.+)"`)
	documented := findSortedMatches(t, "../../../docs/diagnostics.md", "(?m)^\\| `([a-z]+/[a-z-]+)` ")
	if len(declared) == 0 || !slices.Equal(declared, documented) {
		t.Errorf("codes.go declares %q\ndocs/diagnostics.md lists %q", declared, documented)
	}
}

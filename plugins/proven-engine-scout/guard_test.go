package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"
)

// TestFileKindsMatchGuardPatterns compares kinds.txt with the guard's patterns, which are
// separate so that they apply to any planner. A mismatch causes an unnecessary full or
// doubled security review.
func TestFileKindsMatchGuardPatterns(t *testing.T) {
	type patternGroup struct{ Names, Directories []string }
	var guard struct {
		Fixture, Vendored patternGroup
		NonProse          patternGroup `yaml:"non_prose"`
		TestData          patternGroup `yaml:"test_data"`
		TestDirectory     patternGroup `yaml:"test_directory"`
		Manifests         []patternGroup
	}
	for _, file := range []string{"plan/paths.yaml", "pathclass/classes.yaml"} {
		table, err := os.ReadFile("../../host/internal/" + file)
		if err == nil {
			err = yaml.Unmarshal(table, &guard)
		}
		if err != nil {
			t.Fatalf("reading the guard's patterns: %v", err)
		}
	}
	if len(guard.Manifests) == 0 || len(guard.NonProse.Names) == 0 || len(guard.TestData.Directories) == 0 {
		t.Fatal("the guard's patterns have other keys")
	}
	classifier := newPathClassifier([]string{".txt"})
	checkKind := func(patterns []string, suffix, kind string, expectMatch bool) {
		for _, pattern := range patterns {
			path := strings.ReplaceAll(pattern+suffix, "*", "x")
			if actual := classifier.classifyPath(path).name; (actual == kind) != expectMatch {
				t.Errorf("Scout classifies %s as %s, which disagrees with the guard", path, actual)
			}
		}
	}
	checkKind(guard.NonProse.Names, "", kindProse, false)
	checkKind(guard.TestData.Names, ".txt", kindProse, false)
	checkKind(slices.Concat([]string{"requirements"}, guard.Fixture.Directories, guard.TestData.Directories, guard.TestDirectory.Directories), "/a.txt", kindProse, false)
	checkKind(slices.Concat(guard.Fixture.Directories, guard.TestData.Directories, guard.Vendored.Directories), "/go.mod", kindManifest, false)
	var manifests []string
	for _, m := range guard.Manifests {
		manifests = append(manifests, m.Names...)
	}
	checkKind(manifests, "", kindManifest, true)
	for pattern, row := range classifier.rowByPattern {
		if classifier.rows[row].name == kindManifest && !slices.Contains(manifests, pattern) {
			t.Errorf("the manifest pattern %s is missing from the guard's patterns", pattern)
		}
	}
}

// Package pathclass classifies a path as source, test, test data,
// manifest, prose, generated or vendored. Every path
// is slash-separated and relative to the repository's root.
package pathclass

import (
	_ "embed"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"
)

// IsWithin reports whether file is dir or a descendant of dir.
func IsWithin(dir, file string) bool {
	return dir == "." || file == dir || strings.HasPrefix(file, dir+"/")
}

// HasDirectory reports whether any parent directory of file has one of names.
func HasDirectory(file string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.Contains("/"+file, "/"+name+"/") })
}

//go:embed classes.yaml
var classesYAML []byte

type classTable struct {
	Fixture, Vendored, Generated, Template, Documentation Pattern
	TestData                                              Pattern `yaml:"test_data"`
	TestDirectory                                         Pattern `yaml:"test_directory"`
	NonProse                                              Pattern `yaml:"non_prose"`
	Languages                                             map[string][]string
}

var loadClasses = sync.OnceValue(func() (table classTable) {
	if err := yaml.Unmarshal(classesYAML, &table); err != nil {
		panic(err)
	}
	return table
})

// FindLanguage returns the name of the language of a source file, or "" for any other file.
func FindLanguage(file string) string {
	suffix := strings.ToLower(path.Ext(file))
	for name, suffixes := range loadClasses().Languages {
		if slices.Contains(suffixes, suffix) {
			return name
		}
	}
	return ""
}

// HasTestName reports whether file is named as tests conventionally are, in any language.
// It is a heuristic for selecting context; lang.Runner.IsTestFile is authoritative.
func HasTestName(file string) bool {
	stem := strings.TrimSuffix(file, path.Ext(file))
	parts := strings.FieldsFunc(stem, func(r rune) bool { return strings.ContainsRune("/._-", r) })
	return strings.HasSuffix(stem, "Test") || slices.ContainsFunc(parts, func(p string) bool { return p == "test" || p == "tests" || p == "spec" })
}

// IsTestData reports whether file holds input or expected output of tests.
func IsTestData(file string) bool {
	parsed, classes := parseWithoutWords(file), loadClasses()
	return classes.Fixture.Matches(parsed) || classes.TestData.Matches(parsed) && FindLanguage(file) == ""
}

// IsVendored reports whether file is in a copy of third-party code.
func IsVendored(file string) bool { return loadClasses().Vendored.Matches(parseWithoutWords(file)) }

// IsOutsideProject reports whether file is a fixture or vendored, and so is neither source
// nor a manifest of the project. Matching is case-sensitive, because a match excludes tests:
// src/Vendor is an ordinary package.
func IsOutsideProject(file string) bool {
	classes := loadClasses()
	return HasDirectory(file, classes.Fixture.Directories...) || HasDirectory(file, classes.Vendored.Directories...)
}

// IsSample reports whether file is test data, vendored or among
// the tests without a test's name. Such a file may be invalid on purpose.
func IsSample(file string) bool {
	parsed, classes := parseWithoutWords(file), loadClasses()
	isTestInput := classes.TestDirectory.Matches(parsed) && !HasTestName(path.Base(file))
	return isTestInput || IsTestData(file) || classes.TestData.Matches(parsed) || classes.Vendored.Matches(parsed)
}

// IsTemplate reports whether file is in a directory of templates, or has a template tag in its path.
func IsTemplate(file string) bool {
	return loadClasses().Template.Matches(parseWithoutWords(file)) || strings.Contains(file, "{{")
}

// IsOrdinaryDocument reports whether file is a README, a licence or a page of documentation,
// as opposed to text that a program may read, such as a template.
func IsOrdinaryDocument(file string) bool {
	parsed, classes := parseWithoutWords(file), loadClasses()
	isTopLevelPage := parsed.Dir == "/" && slices.Contains([]string{".md", ".markdown", ".rst", ".adoc"}, path.Ext(parsed.Name))
	return CanBeProse(file) && (isTopLevelPage || classes.Documentation.Matches(parsed)) && !classes.Template.Matches(parsed)
}

// IsGenerated reports whether file is a lock file or a source map.
func IsGenerated(file string) bool { return loadClasses().Generated.Matches(parseWithoutWords(file)) }

// CanBeProse reports whether file may count as documentation if it has a prose suffix.
// Source, build files, test data and any file in a test directory except a README may not.
func CanBeProse(file string) bool {
	parsed, classes := parseWithoutWords(file), loadClasses()
	isPipRequirements := HasDirectory(parsed.Dir, "requirements") && strings.HasSuffix(parsed.Name, ".txt")
	isAmongTests := classes.TestDirectory.Matches(parsed) && !strings.HasPrefix(parsed.Name, "readme.")
	return !isPipRequirements && !isAmongTests && !classes.NonProse.Matches(parsed) && !classes.Fixture.Matches(parsed) && !classes.TestData.Matches(parsed)
}

// HasGeneratedHeader reports whether a file's content has the conventional marker of generated code.
func HasGeneratedHeader(content []byte) bool {
	return regexp.MustCompile(`(?m)^// Code generated .* DO NOT EDIT\.`).Match(content)
}

package subject

import (
	_ "embed"
	"slices"
	"strings"
)

//go:embed stdlib_names.txt
var stdlibNames string

// ParseSection returns the whitespace-separated entries of text between the heading "[section]" and the next blank
// line.
func ParseSection(text, section string) []string {
	_, trailer, _ := strings.Cut(text, "\n["+section+"]\n")
	names, _, _ := strings.Cut(trailer, "\n\n")
	return strings.Fields(names)
}

// listStandardFactories maps each standard package that a program may use, given the imported paths, to its usable
// names.
func listStandardFactories(imported []string) map[string][]string {
	usable := map[string][]string{}
	for _, section := range []string{"always", "imported"} {
		for _, entry := range ParseSection(stdlibNames, section) {
			if pkg, name, _ := strings.Cut(entry, "."); section == "always" || slices.Contains(imported, pkg) {
				usable[pkg] = append(usable[pkg], name)
			}
		}
	}
	return usable
}

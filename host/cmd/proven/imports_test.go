package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const modulePrefix = "github.com/proven/proven/"

// hostLayers lists the directories of host/internal from the top layer down, as docs/architecture.md does.
var hostLayers = [][]string{
	{"cli", "lab", "mcp", "service", "eval"},
	{"review", "report", "forge"},
	{"plan", "check", "agent", "proof", "judge"},
	{"lang"},
	{"git", "execution", "sandbox", "cache", "llm", "pluginhost"},
	{"result", "pathclass", "settings", "trace", "mask", "shell", "statedir", "tempdir", "testtool"},
}

func getPathElement(importPath string, index int) string {
	return append(strings.Split(importPath, "/"), "", "")[index]
}

// findHostLayer returns the index in hostLayers of a package below host/internal, or -1.
func findHostLayer(pkg string) int {
	return slices.IndexFunc(hostLayers, func(layer []string) bool { return slices.Contains(layer, getPathElement(pkg, 0)) })
}

// isHostImportAllowed takes paths below host/internal. Imports go only downward or within a
// layer, only the registry imports a language, and only the pipeline and entry points import the registry.
func isHostImportAllowed(from, to string) bool {
	fromLayer, toLayer := findHostLayer(from), findHostLayer(to)
	switch language := getPathElement(to, 1); {
	case fromLayer < 0 || toLayer < fromLayer:
		return false
	case to == "lang/registry":
		return from == "review" || fromLayer == 0
	case to == "lang/framework":
		return getPathElement(from, 0) == "lang"
	case strings.HasPrefix(to, "lang/"):
		return from == "lang/registry" || strings.HasPrefix(from+"/", "lang/"+language+"/")
	}
	return true
}

func isImportAllowed(from, to string) bool {
	hostFrom, isFromHost := strings.CutPrefix(from, "host/internal/")
	hostTo, isToHost := strings.CutPrefix(to, "host/internal/")
	switch top := getPathElement(from, 0); {
	case isFromHost && isToHost:
		return isHostImportAllowed(hostFrom, hostTo)
	case top == "host":
		return isToHost || to == "sdk"
	case top == "plugins":
		engine := strings.TrimPrefix(getPathElement(from, 1), "proven-engine-")
		return to == "sdk" || getPathElement(to, 0) == engine || strings.HasPrefix(to, "plugins/internal") || strings.HasPrefix(to, from+"/")
	default:
		return getPathElement(to, 0) == top
	}
}

func TestImportRulesRejectViolations(t *testing.T) {
	for _, violation := range [][2]string{
		{"host/internal/lang/golang", "host/internal/proof"},
		{"host/internal/check/standards", "host/internal/lang/golang"},
		{"host/internal/check/standards", "host/internal/lang/registry"},
		{"host/internal/lang/java", "host/internal/lang/javascript"},
		{"host/internal/unlisted", "host/internal/result"},
		{"host/internal/agent", "markovian"},
		{"plugins/proven-engine-scout", "hmem"},
		{"scout", "sdk"},
	} {
		if isImportAllowed(violation[0], violation[1]) {
			t.Errorf("%s may import %s", violation[0], violation[1])
		}
	}
}

func TestImportRules(t *testing.T) {
	t.Parallel()
	list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, modulePrefix+"...")
	output, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	topDirectories := []string{"host", "plugins", "sdk", "scout", "markovian", "hmem", "worldmodel"}
	for line := range strings.Lines(string(output)) {
		packages := strings.Fields(line)
		from := strings.TrimPrefix(packages[0], modulePrefix)
		if !slices.Contains(topDirectories, getPathElement(from, 0)) {
			t.Errorf("%s is outside the seven top-level directories", from)
		}
		for _, imported := range packages[1:] {
			if to, isInModule := strings.CutPrefix(imported, modulePrefix); isInModule && !isImportAllowed(from, to) {
				t.Errorf("%s must not import %s", from, to)
			}
		}
	}
}

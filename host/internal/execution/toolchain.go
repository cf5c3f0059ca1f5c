package execution

import (
	"context"
	_ "embed"
	"os"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/sandbox"
	"github.com/proven/proven/host/internal/statedir"
)

// Toolchain provides the sandbox configuration for one language's tools. Every command
// gets every toolchain, because one language's tests may call another's tools.
type Toolchain struct {
	// Lists adds to the lists that toolchain.txt documents.
	Lists Lists
	// KillPhrases are matched against the output of commands whose format is unknown.
	KillPhrases KillPhrases
	// CompileKillPhrases are matched against the standard error of every ModeCompile command.
	CompileKillPhrases []string
	// FindCacheSource, if set, returns the file from which a file in one of the tool-caches derives, or "".
	FindCacheSource func(path string) string
	// DetectInstallation, if set, inspects the user's installation once, before the first command runs.
	DetectInstallation func(context.Context, ToolchainHost) Installation
}

// ToolchainHost is the context in which Toolchain.DetectInstallation runs.
type ToolchainHost struct {
	// HomeDir is the user's home directory.
	HomeDir  string
	StateDir statedir.Dir
	Change   *git.Change
}

// Installation is the part of a toolchain that static lists cannot describe.
type Installation interface {
	// RootDir is the directory to mount read-only, or "" if the toolchain is not installed.
	RootDir() string
	// ConfigureSandbox adds the variables, mounts and files that command needs to spec.
	ConfigureSandbox(spec *sandbox.Spec, kind sandbox.Kind, command Command) error
	// ListFingerprintInputs returns the settings and the executable on which results depend.
	ListFingerprintInputs() (settings []string, executable string)
}

// FindInstallation returns the installation of type T that snapshot's commands use.
func FindInstallation[T Installation](snapshot *Snapshot) (installation T, found bool) {
	for _, candidate := range snapshot.workspace.getHostEnvironment().installations {
		if installation, found = candidate.(T); found {
			break
		}
	}
	return installation, found
}

// Lists maps the name of each list in a toolchain.txt file to its entries.
type Lists map[string][]string

// ParseLists parses the text of a toolchain.txt file.
func ParseLists(text string) Lists {
	lists, name := Lists{}, ""
	for line := range strings.Lines(text) {
		if line[0] == '[' {
			name = strings.Trim(line, "[]\n")
		} else if line[0] != '#' {
			lists[name] = append(lists[name], strings.Fields(line)...)
		}
	}
	return lists
}

//go:embed toolchain.txt
var genericListsText string

// mergeLists returns the generic lists, extended with those of toolchains.
func mergeLists(toolchains []Toolchain) Lists {
	merged := ParseLists(genericListsText)
	for _, toolchain := range toolchains {
		for name, entries := range toolchain.Lists {
			merged[name] = append(merged[name], entries...)
		}
	}
	return merged
}

// inheritVariables returns the variables of the user's environment that names lists.
func inheritVariables(names []string) []string { return FilterVariables(os.Environ(), names) }

// FilterVariables returns the NAME=VALUE pairs whose name is in names, where a trailing * marks a prefix.
func FilterVariables(variables, names []string) []string {
	return slices.DeleteFunc(slices.Clone(variables), func(variable string) bool {
		return !slices.ContainsFunc(names, func(name string) bool {
			prefix, isPrefix := strings.CutSuffix(name, "*")
			return strings.HasPrefix(variable, name+"=") || (isPrefix && strings.HasPrefix(variable, prefix))
		})
	})
}

package tooling

import (
	_ "embed"
	"path"
	"slices"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"

	"github.com/proven/proven/host/internal/pathclass"
)

// role is what a file is to a command.
type role int

const (
	// roleChecked is the code that the command checks. It always has the head's content.
	roleChecked role = iota
	// roleAmbiguous is a script that may be either part of the check or the program under test.
	roleAmbiguous
	// roleProbable is tooling, unless the checked code names it.
	roleProbable
	// roleTooling is a script or a configuration file of the command.
	roleTooling
)

//go:embed roles.yaml
var rolesYAML []byte

// roleRules is the content of roles.yaml, which documents its fields.
type roleRules struct {
	Directories                               []string
	Checker, Configuration, Settings, Project pathclass.Pattern
	ProjectSettings                           pathclass.Pattern `yaml:"project_settings"`
	Manifests                                 []Manifest
}

var loadRoleRules = sync.OnceValue(func() (rules roleRules) {
	if err := yaml.Unmarshal(rolesYAML, &rules); err != nil {
		panic(err)
	}
	return rules
})

// classifyFile returns the role of file. scripts is the result of FindScripts, and
// listNames returns the names in a directory.
func classifyFile(file string, scripts map[string]bool, listNames func(dir string) []string) role {
	rules, name, language := loadRoleRules(), pathclass.ParsePath(path.Base(file)), pathclass.FindLanguage(file)
	isDirect, isScript := scripts[file]
	topDir, _, isNested := strings.Cut(file, "/")
	isInToolingDir := isNested && slices.Contains(rules.Directories, topDir)
	hasToolingName := isInToolingDir || rules.Checker.Matches(name)
	isShell := isShellFile(file) || isScript && language == ""
	switch {
	case isDirect:
		return roleTooling
	case pathclass.IsTestData(file) || pathclass.IsVendored(file) || pathclass.IsGenerated(file):
		return roleChecked
	case findManifest(file) != nil || rules.Configuration.Matches(name):
		return roleTooling
	case isShell && hasToolingName:
		return roleProbable
	case isShell:
		return roleAmbiguous
	case isScript && hasToolingName && (isInToolingDir || !pathclass.HasTestName(file)):
		return roleTooling
	case language != "" || pathclass.IsOrdinaryDocument(file) && name.Name[0] != '.' || rules.Project.Matches(pathclass.ParsePath(file)):
		return roleChecked
	case isInToolingDir || rules.Settings.Matches(name):
		return roleProbable
	case rules.ProjectSettings.Matches(name) && (!isNested || slices.ContainsFunc(listNames(path.Dir(file)), isManifest)):
		return roleProbable
	}
	return roleChecked
}

func isShellFile(file string) bool { return pathclass.FindLanguage(file) == "shell" }

func isManifest(file string) bool { return findManifest(file) != nil }

// findManifest returns the description of file, or nil if it is not a manifest.
func findManifest(file string) *Manifest {
	manifests, name := loadRoleRules().Manifests, pathclass.ParsePath(path.Base(file))
	if i := slices.IndexFunc(manifests, func(m Manifest) bool { return m.Pattern.Matches(name) }); i >= 0 {
		return &manifests[i]
	}
	return nil
}

// Package registry lists the supported forges. A new forge is a directory under forge, an entry in
// Providers, and an allowed value of settings.Forge.Kind.
package registry

import (
	"github.com/proven/proven/host/internal/forge"
	"github.com/proven/proven/host/internal/forge/gitea"
	"github.com/proven/proven/host/internal/forge/github"
	"github.com/proven/proven/host/internal/forge/gitlab"
)

// Providers holds the forges in detection order. Gitea precedes GitHub, whose headers and variables it also sets.
var Providers = forge.Providers{
	gitea.Provider,
	github.Provider,
	gitlab.Provider,
}

package plan

import (
	_ "embed"
	"path"
	"sync"

	"gopkg.in/yaml.v3"
)

//go:embed paths.yaml
var pathsYAML []byte

// loadPathRules returns the built-in rules of paths.yaml.
var loadPathRules = sync.OnceValue(func() (table struct {
	Classes   []defaultRule
	Manifests []manifest
}) {
	if err := yaml.Unmarshal(pathsYAML, &table); err != nil {
		panic(err)
	}
	return table
})

func matchGlob(pattern, text string) bool {
	ok, _ := path.Match(pattern, text)
	return ok
}

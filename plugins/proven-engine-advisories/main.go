// Proven-engine-advisories is the bundled analyzer that reports dependencies that a
// change adds or updates to a version with a known vulnerability. Advisories come
// from OSV; Google's OSV-SCALIBR parses the manifests and evaluates version ranges.
package main

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/proven/proven/sdk"
)

// analyzer implements the plugin's services. Its exported fields are the operator's settings.
type analyzer struct {
	// DatabaseDir is a directory that contains ECOSYSTEM/all.zip for each ecosystem.
	DatabaseDir string `json:"database"`
	// APIURL is an OSV service to query instead of DatabaseDir. It receives package names and versions.
	APIURL string `json:"api"`

	stateDir string
}

func main() { sdk.Serve(newEngine()) }

func newEngine() sdk.Engine {
	a := &analyzer{}
	return sdk.Engine{Name: "advisories", Version: "1.0.0", Config: a, Start: a.applySettings, Analyzer: a, Commander: a}
}

func (a *analyzer) applySettings(_ context.Context, stateDir string) error {
	if a.DatabaseDir != "" && !filepath.IsAbs(a.DatabaseDir) {
		return sdk.Refuse("advisory_db is %q; use an absolute path, so that the repository under review cannot supply the database", a.DatabaseDir)
	}
	if a.APIURL != "" && !strings.HasPrefix(a.APIURL, "https://") && !strings.HasPrefix(a.APIURL, "http://") {
		return sdk.Refuse("advisory_api is %q; use a URL such as https://api.osv.dev", a.APIURL)
	}
	a.stateDir, a.DatabaseDir = stateDir, cmp.Or(a.DatabaseDir, filepath.Join(stateDir, "osv"))
	return nil
}

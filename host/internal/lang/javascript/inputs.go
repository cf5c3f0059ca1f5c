package javascript

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang/framework"
	"github.com/proven/proven/host/internal/pathclass"
	"github.com/proven/proven/host/internal/sandbox"
)

// buildOverlay returns the reporters, and the list of excludedUnits that they read.
func buildOverlay(excludedUnits []string) map[string][]byte {
	overlay := map[string][]byte{}
	entries, _ := reporters.ReadDir("reporters")
	for _, entry := range entries {
		overlay[framework.ReporterDir+"/"+entry.Name()], _ = reporters.ReadFile("reporters/" + entry.Name())
	}
	overlay[framework.ReporterDir+"/excluded.json"], _ = json.Marshal(append([]string{}, excludedUnits...))
	return overlay
}

// addJestPreload returns args, which run in dir, with jest-preload.cjs at the start of NODE_OPTIONS.
// Only a shell in the sandbox can see that variable's value, which sandbox_allow may supply.
func addJestPreload(dir string, args []string) []string {
	preloadPath := "./" + framework.ReporterDir + "/jest-preload.cjs"
	if dir != "." {
		preloadPath = strings.Repeat("../", strings.Count(dir, "/")+1) + preloadPath
	}
	return append([]string{"sh", "-c", `NODE_OPTIONS="--require=` + preloadPath + ` $NODE_OPTIONS" exec "$0" "$@"`}, args...)
}

// listJestCrawlInputs returns what every test takes from Jest's crawl, whose own accesses are ignored: a manual
// mock in any directory replaces a package, and any package.json declares a name that can be imported.
func listJestCrawlInputs(snapshot *execution.Snapshot) sandbox.AccessLog {
	log := sandbox.AccessLog{}
	var mockPatterns []string
	metacharacterPattern := regexp.MustCompile(`[\\*?\[\]{},]`)
	// A test that loads an existing mock reads it, so only its existence is shared.
	for _, file := range snapshot.ListFiles(func(file string) bool { return pathclass.HasDirectory(file, "__mocks__") }) {
		log.AddAccess(sandbox.LabelShared, sandbox.Access{Kind: sandbox.AccessLookup, Name: file})
		mockPatterns = append(mockPatterns, metacharacterPattern.ReplaceAllString(file, `\$0`))
	}
	log.AddAccess(sandbox.LabelShared, sandbox.Access{Kind: sandbox.AccessGlob, Name: ".", Include: "**/__mocks__/**", Exclude: "{" + strings.Join(mockPatterns, ",") + "}"})
	log.AddAccess(sandbox.LabelShared, sandbox.Access{Kind: sandbox.AccessGlob, Name: ".", Include: "**/package.json"})
	return log
}

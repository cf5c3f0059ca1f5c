package main

import (
	"crypto/rand"
	"os"
	"regexp"
	"testing"
)

// TestAnalyzerFailureIsIsolated checks that a faulty analyzer makes the review incomplete,
// keeps the other analyzers' findings, and leaks no process or temporary file.
func TestAnalyzerFailureIsIsolated(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct{ engineSettings, messagePattern string }{
		"crash":   {"config: {act: crash}", "unruly.*panic: simulated crash"},
		"fail":    {"config: {act: fail}", "unruly.*: no licence"},
		"hang":    {"config: {act: hang}, timeout: 1s", `unruly.* 1s\b`},
		"flood":   {"config: {act: flood}, timeout: 300ms", `unruly.* 300ms\b`},
		"million": {"config: {act: million}", `unruly.* 1000000 .* 10000\b`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if name == "million" && os.Getenv("PROVEN_TEST_ALL") != "1" {
				t.Skip("takes seconds; set PROVEN_TEST_ALL=1")
			}
			u := newFixture(t, nil)
			u.writeFiles(map[string]string{"tests/notes.md": "ghp_" + (rand.Text() + rand.Text())[:36] + "\n"})
			listProcesses := u.trackProcesses()
			report := u.runExpectingExitCode(3, "proven review --format json"+u.configureFaultyPlugin(tc.engineSettings))
			message := report.Get("incomplete.0").Str
			if !regexp.MustCompile(tc.messagePattern).MatchString(message) || len(message) > 1000 {
				t.Errorf("the diagnostic is %q, expected at most 1000 bytes that match %q", message, tc.messagePattern)
			}
			if rule := report.Get("findings.0.rule").Str; rule != "secrets/github-pat" {
				t.Errorf("the first finding is %q, expected the secrets analyzer's", rule)
			}
			u.waitUntil("the plugin's processes to exit", func() bool { return len(listProcesses()) == 0 })
			if leaked := u.listTempFiles(); len(leaked) > 0 {
				t.Errorf("leaked temporary files: %v", leaked)
			}
		})
	}
}

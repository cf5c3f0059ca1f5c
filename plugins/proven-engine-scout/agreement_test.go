package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// BenchmarkAgreement plans the last 200 commits of each clone in
// PROVEN_SCOUT_CLONES with the built executables and blank commit messages, and
// compares the intents with the authors' Conventional Commits prefixes.
func BenchmarkAgreement(b *testing.B) {
	clones := filepath.SplitList(os.Getenv("PROVEN_SCOUT_CLONES"))
	if len(clones) == 0 {
		b.Skip("PROVEN_SCOUT_CLONES lists no clones")
	}
	binDir := b.TempDir()
	runCommand(b, ".", "go", "build", "-o", binDir+"/", ".", "../../host/cmd/proven")
	for _, variable := range []string{"PROVEN_MARKOVIAN", "PROVEN_HMEM", "PROVEN_WORLD_MODEL"} {
		b.Setenv(variable, "off")
	}
	b.Setenv("PROVEN_STATE_DIR", b.TempDir())
	for _, clone := range clones {
		b.Run(filepath.Base(clone), func(b *testing.B) {
			for b.Loop() {
				for name, count := range measureAgreement(b, filepath.Join(binDir, "proven"), clone) {
					b.ReportMetric(count, name)
				}
			}
		})
	}
}

func runCommand(b *testing.B, dir, executable string, args ...string) string {
	var stderr strings.Builder
	cmd := exec.Command(executable, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		b.Fatalf("%v: %v\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// planOutput holds the fields of `proven plan --format json` that the benchmark reads.
type planOutput struct {
	Plan struct {
		Intent, Kind string
		Guard        struct{ Raised bool }
	}
	Change struct {
		Files []struct {
			Path    string
			OldPath string `json:"old_path"`
		}
	}
}

func measureAgreement(b *testing.B, provenPath, clone string) agreementCounts {
	// The commits with blank messages are written to a temporary clone.
	dir, counts := b.TempDir(), agreementCounts{}
	runCommand(b, ".", "git", "clone", "--quiet", "--shared", "--no-checkout", "-c", "user.name=x", "-c", "user.email=x@example.com", clone, dir)
	for line := range strings.Lines(runCommand(b, dir, "git", "log", "-200", "--min-parents=1", "--no-merges", "--format=%H %P %s")) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n")+" ", " ", 3)
		commit, parent, subject := fields[0], fields[1], fields[2]
		blankCommit := runCommand(b, dir, "git", "commit-tree", "--no-gpg-sign", "-p", parent, "-m", "x", commit+"^{tree}")
		var p planOutput
		if err := json.Unmarshal([]byte(runCommand(b, dir, provenPath, "plan", "--format=json", "--trunk", parent, "--base", parent, "--head", blankCommit)), &p); err != nil {
			b.Fatal(err)
		}
		if len(p.Change.Files) == 0 {
			continue // an empty commit is not planned
		}
		if anomalies := counts.recordCommit(subject, p); anomalies != "" && testing.Verbose() {
			fmt.Printf("%s: %.8s %.60s: %s %.200s\n", anomalies, commit, subject, p.Plan.Intent, fmt.Sprint(p.Change.Files))
		}
	}
	if counts["source-reduced"] > 0 {
		b.Errorf("a change to source files got a reduced plan: %v", counts)
	}
	return counts
}

// agreementCounts maps a metric name to the number of commits that it applies to.
type agreementCounts map[string]float64

// recordCommit counts the commit with subject and plan p, and returns the anomalous metrics that apply to it.
func (c agreementCounts) recordCommit(subject string, p planOutput) string {
	expected, conventional := parseExpectedIntents(subject)
	agrees := slices.Contains(expected, p.Plan.Intent) || expected == nil && p.Plan.Intent != "documentation" && p.Plan.Intent != "dependency"
	var anomalies []string
	for _, metric := range []struct {
		name               string
		applies, isAnomaly bool
	}{
		{"commits", true, false},
		{"conventional", conventional, false},
		{"conventional-missed", conventional && !agrees, true},
		{"prefixed", expected != nil, false},
		{"prefixed-missed", expected != nil && !agrees, false},
		{"prefixed-missed-with-source", expected != nil && !agrees && p.hasMatchingPath(sourcePathPattern), false},
		{"prefixed-missed-with-workflow", expected != nil && !agrees && !p.hasMatchingPath(sourcePathPattern) && p.hasMatchingPath(workflowPathPattern), false},
		{"ambiguous", p.Plan.Intent == "ambiguous", true},
		{"reduced", p.Plan.Kind != "full", false},
		{"guard-raised", p.Plan.Guard.Raised, true},
		{"source-reduced", p.Plan.Kind != "full" && p.hasMatchingPath(sourcePathPattern), true},
	} {
		c[metric.name] += 0 // reports the metric even if it applies to no commit
		if metric.applies {
			c[metric.name]++
		}
		if metric.applies && metric.isAnomaly {
			anomalies = append(anomalies, metric.name)
		}
	}
	return strings.Join(anomalies, ",")
}

var (
	conventionalPrefixPattern = regexp.MustCompile(`^(\w+)(?:\(([^)]*)\))?!?: `)
	// These patterns are independent of Scout's and the guard's tables, which the benchmark checks.
	sourcePathPattern   = regexp.MustCompile(`\.(go|rs|pyi?|[cm]?[jt]sx?|vue|java|kts?|rb|php|cs|c|h|cc|cpp|swift|sh|ps1|css|html|mdx|proto)$`)
	workflowPathPattern = regexp.MustCompile(`^\.github/(workflows|actions)/`)
)

// parseExpectedIntents returns the intents that the Conventional Commits type or scope
// of subject implies. There are none unless the type or scope is docs, deps or ci.
func parseExpectedIntents(subject string) (intents []string, conventional bool) {
	groups := conventionalPrefixPattern.FindStringSubmatch(strings.ToLower(subject))
	if groups == nil {
		return nil, false
	}
	for _, word := range groups[1:] {
		if intent, ok := map[string]string{"docs": "documentation", "deps": "dependency", "deps-dev": "dependency", "ci": "configuration"}[word]; ok {
			intents = append(intents, intent)
		}
	}
	return intents, true
}

func (p planOutput) hasMatchingPath(pattern *regexp.Regexp) bool {
	for _, f := range p.Change.Files {
		if pattern.MatchString(f.Path) || pattern.MatchString(f.OldPath) {
			return true
		}
	}
	return false
}

package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/proven/proven/host/internal/check/standards"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/settings"
)

// generateStandardsPolicy returns a proven.yaml with standardCount standards.
func generateStandardsPolicy(standardCount int) string {
	text := "standards:\n"
	for i := range standardCount {
		text += fmt.Sprintf("  s%d: {run: sh tools/s%[1]d.sh, max: 12, inputs: [\"schema/**\"]}\n", i)
	}
	return text
}

// newStandardsFixture returns a fixture whose Go module has standardCount standards,
// each with a script and inputs.
func newStandardsFixture(b *testing.B, standardCount int) *fixture {
	files := generateGoModule(24)
	files["proven.yaml"], files["schema/tables.sql"] = generateStandardsPolicy(standardCount), "create table a (b);\n"
	for i := range standardCount {
		files[fmt.Sprintf("tools/s%d.sh", i)] = fmt.Sprintf("echo PROVEN_METRIC s%d $(cat schema/* | wc -l)\n", i)
	}
	u := newFixture(b, files)
	u.writeFiles(generateProseFiles(0))
	return u
}

// BenchmarkNeverLoosen times the check of three standards, on a branch that tightens
// one. It compares the check with a whole plan, and a plan with standards to one without.
func BenchmarkNeverLoosen(b *testing.B) {
	withStandard, withoutStandard := newStandardsFixture(b, 3), newStandardsFixture(b, 0)
	withStandard.writeFiles(map[string]string{"proven.yaml": strings.Replace(generateStandardsPolicy(3), "12", "11", 1)})
	withoutStandard.writeFiles(map[string]string{"proven.yaml": "standards: # none\n"})
	b.Run("check", func(b *testing.B) {
		compareDurations(b, "x-plan", func() time.Duration {
			repo, err := git.Open(b.Context(), withStandard.repoDir)
			withStandard.requireNoError(err)
			defer repo.Close()
			revisionRange, err := repo.ResolveRange(b.Context(), git.Options{})
			withStandard.requireNoError(err)
			withStandard.requireNoError(revisionRange.FindBase(b.Context()))
			c, err := revisionRange.ReadChange(b.Context())
			withStandard.requireNoError(err)
			start := time.Now()
			_, err = standards.LoadTable(b.Context(), c, &settings.Policy{})
			withStandard.requireNoError(err)
			return time.Since(start)
		}, withStandard.newCommandTimer("proven plan"))
	})
	b.Run("plan", func(b *testing.B) {
		compareDurations(b, "x-without", withStandard.newCommandTimer("proven plan"), withoutStandard.newCommandTimer("proven plan"))
	})
}

// BenchmarkReplay times a review that replays a standard from ten commits back,
// against the same review with no standard.
func BenchmarkReplay(b *testing.B) {
	editCode := func(n int64) map[string]string { return map[string]string{"p7/p.go": generateGoPackage(n)} }
	for name, edit := range map[string]func(int64) map[string]string{"prose": generateProseFiles, "code": editCode} {
		b.Run(name, func(b *testing.B) {
			withStandard, withoutStandard := newStandardsFixture(b, 1), newStandardsFixture(b, 0)
			for _, u := range []*fixture{withStandard, withoutStandard} {
				for i := range int64(11) {
					u.writeFiles(generateProseFiles(i))
					u.runCommand("git add --all")
					u.runCommand("git commit -q -m Draft")
					if i == 0 {
						u.runCommand("proven review")
					}
				}
			}
			compareDurations(b, "x-without", withStandard.newEditTimer(edit, "proven review"), withoutStandard.newEditTimer(edit, "proven review"))
			if !withStandard.runCommand("proven review --format json").Get("standards.0.replayed_from").Exists() {
				b.Fatal("the standard was not replayed")
			}
		})
	}
}

package main

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// disableEnginesPrefix is a command line prefix that disables the four engines.
const disableEnginesPrefix = "PROVEN_SCOUT_INTENT=off PROVEN_MARKOVIAN=off PROVEN_HMEM=off PROVEN_WORLD_MODEL=off "

// compareDurations times measured and baseline alternately, after one warm-up run of each. It
// reports the mean time of measured, and its ratio to baseline as the metric unit.
func compareDurations(b *testing.B, unit string, measured, baseline func() time.Duration) {
	measured()
	baseline()
	var measuredTime, baselineTime time.Duration
	for b.Loop() {
		measuredTime, baselineTime = measuredTime+measured(), baselineTime+baseline()
	}
	b.ReportMetric(float64(measuredTime)/float64(b.N), "ns/op")
	b.ReportMetric(float64(measuredTime)/float64(baselineTime), unit)
}

// newCommandTimer returns a function that times the command lines.
func (u *fixture) newCommandTimer(lines ...string) func() time.Duration {
	return func() time.Duration { return u.timeCommands(lines...) }
}

// newEditTimer returns a function that writes the files from edit, with a unique revision
// so that every cache misses, and then times the command lines.
func (u *fixture) newEditTimer(edit func(revision int64) map[string]string, lines ...string) func() time.Duration {
	return func() time.Duration {
		u.writeFiles(edit(time.Now().UnixNano()))
		return u.timeCommands(lines...)
	}
}

// generateProseFiles returns a documentation file whose content depends on revision.
func generateProseFiles(revision int64) map[string]string {
	return map[string]string{"guide.md": fmt.Sprintf("A guide, in draft %d.\n", revision)}
}

// BenchmarkProseChange measures the overhead of the engines. The repository has no
// code for the full plan to test, so they save no time.
func BenchmarkProseChange(b *testing.B) {
	for _, command := range []string{"plan", "review"} {
		b.Run(command, func(b *testing.B) {
			u := newFixture(b, nil)
			compareDurations(b, "x-all-off", u.newEditTimer(generateProseFiles, "proven "+command), u.newEditTimer(generateProseFiles, disableEnginesPrefix+"proven "+command))
		})
	}
}

// generateGoModule returns a module of packageCount packages: one shared dependency,
// and its importers, which have one short test each.
func generateGoModule(packageCount int) map[string]string {
	files := map[string]string{"go.mod": "module m\n\ngo 1.22\n", "base/base.go": "package base\n\nconst Step = 1\n"}
	for i := 1; i < packageCount; i++ {
		files[fmt.Sprintf("p%d/p.go", i)] = generateGoPackage(0)
		files[fmt.Sprintf("p%d/p_test.go", i)] = "package p\n\nimport \"testing\"\n\nfunc TestSum(t *testing.T) {\n\tif Sum(1000) != 499500 {\n\t\tt.Fail()\n\t}\n}\n"
	}
	return files
}

// generateGoPackage returns the source of one importer, whose content depends on revision.
func generateGoPackage(revision int64) string {
	return fmt.Sprintf("package p\n\nimport \"m/base\"\n\nfunc Sum(n uint16) (sum int) {\n\tconst draft = %d\n\tfor i := 0; i < int(n); i += base.Step {\n\t\tsum += i\n\t}\n\treturn sum\n}\n", revision)
}

// BenchmarkOnePackageOf24 compares the review of one changed package with the
// equivalent go commands, and a cached review with an uncached one.
func BenchmarkOnePackageOf24(b *testing.B) {
	edit := func(n int64) map[string]string { return map[string]string{"p7/p.go": generateGoPackage(n)} }
	// An empty variable restores the default, which the tests' environment overrides.
	const review, noInputs = "PROVEN_GENERATED_INPUTS= proven review", "PROVEN_GENERATED_INPUTS=0 proven review"
	for _, tc := range []struct {
		name, subject string
		baseline      []string
	}{
		{"default/vet-and-test-all", review, []string{"go vet ./...", "go test -count=1 ./..."}},
		{"no-inputs/vet-and-test-all", noInputs, []string{"go vet ./...", "go test -count=1 ./..."}},
		{"no-inputs/by-hand", noInputs, []string{"go list -e -json ./...", "go vet ./p7", "go test -coverpkg=./p7 -vet=off -count=1 ./p7"}},
	} {
		b.Run(tc.name, func(b *testing.B) {
			u := newFixture(b, generateGoModule(24))
			compareDurations(b, "x", u.newEditTimer(edit, tc.subject), u.newEditTimer(edit, tc.baseline...))
		})
	}
	b.Run("again/first", func(b *testing.B) {
		u := newFixture(b, generateGoModule(24))
		u.writeFiles(edit(1))
		compareDurations(b, "x", u.newCommandTimer(review), u.newEditTimer(edit, review))
	})
}

// BenchmarkVersion compares the startup time of proven with that of an empty Go program.
func BenchmarkVersion(b *testing.B) {
	u := newFixture(b, map[string]string{"empty.go": "package main\n\nfunc main() {}\n"})
	u.runCommand("go build empty.go")
	compareDurations(b, "x-empty-program", u.newCommandTimer("proven --version"), u.newCommandTimer("./empty"))
}

// generateRubyFiles returns fileCount files of lineCount lines each. Ruby has no test
// runner, so a review of them measures only Proven's own time.
func generateRubyFiles(fileCount, lineCount int) map[string]string {
	files := map[string]string{}
	for i := range fileCount {
		var text strings.Builder
		for line := range lineCount {
			fmt.Fprintf(&text, "puts 'line %d of file %d'\n", line, i)
		}
		files[fmt.Sprintf("lib/part%d/file%d.rb", i/50, i)] = text.String()
	}
	return files
}

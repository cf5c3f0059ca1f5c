package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

// measurePeakMegabytes runs the command line and returns the peak total proportional
// set size of the processes that listProcesses returns, so a shared page counts once.
func (u *fixture) measurePeakMegabytes(listProcesses func() []process, line string) float64 {
	cmd := u.newCommand(line)
	exited := make(chan error)
	peak := 0
	u.requireNoError(cmd.Start())
	go func() { exited <- cmd.Wait() }()
	for {
		total := 0
		for _, p := range listProcesses() {
			rollup, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", p.pid))
			_, rest, _ := strings.Cut(string(rollup), "\nPss:")
			var kilobytes int
			_, _ = fmt.Sscan(rest, &kilobytes) // a process that has just exited counts as 0
			total += kilobytes
		}
		peak = max(peak, total)
		select {
		case err := <-exited:
			u.requireNoError(err)
			return float64(peak) * 1024 / 1e6
		case <-time.After(time.Millisecond):
		}
	}
}

// generateVetWarnings returns a package with warningCount `go vet` warnings.
func generateVetWarnings(warningCount int) map[string]string {
	files := map[string]string{}
	for i := range warningCount / 10 {
		text := "package m\n\nimport \"fmt\"\n"
		for j := range 10 {
			text += fmt.Sprintf("\nfunc F%dx%d() { fmt.Printf(\"%%d\", \"%[1]d.%[2]d\") }\n", i, j)
		}
		files[fmt.Sprintf("f%d.go", i)] = text
	}
	return files
}

// BenchmarkGrowth measures time and peak memory as the size of a change grows by factors of ten.
func BenchmarkGrowth(b *testing.B) {
	const review = "review --fresh --fail-on never"
	for _, tc := range []struct {
		name          string
		sizes         []int
		commands      []string
		generateFiles func(n int) map[string]string
	}{
		{"files", []int{5, 500, 5000, 50_000}, []string{"plan", review}, func(n int) map[string]string { return generateRubyFiles(n, 40) }},
		{"lines", []int{10_000, 100_000, 1_000_000}, []string{review}, func(n int) map[string]string { return generateRubyFiles(10, n/10) }},
		{"findings", []int{100, 1000, 10_000}, []string{review}, generateVetWarnings},
	} {
		for _, n := range tc.sizes {
			b.Run(fmt.Sprint(tc.name, "/", n), func(b *testing.B) {
				u := newFixture(b, map[string]string{"go.mod": "module m\n\ngo 1.27\n"})
				listProcesses := u.trackProcesses()
				u.writeFiles(tc.generateFiles(n))
				u.runCommand("git add --all")
				u.runCommand("git commit -q -m Add")
				for _, command := range tc.commands {
					b.Run(strings.Fields(command)[0], func(b *testing.B) {
						u.TB = b
						u.runCommand("proven " + command)
						for b.Loop() {
							u.runCommand("proven " + command)
						}
						b.ReportMetric(u.measurePeakMegabytes(listProcesses, "proven "+command), "peak-MB")
					})
				}
			})
		}
	}
}

package main

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"
)

// BenchmarkReading measures the time and tokens that Proven and, when pr-agent is on PATH,
// PR-Agent's review and improve commands spend on the same changes and scripted endpoint.
func BenchmarkReading(b *testing.B) {
	for _, extension := range []string{"rb", "go"} {
		for _, lineCount := range []int{20, 500, 20_000} {
			b.Run(fmt.Sprintf("%s/%d/proven", extension, lineCount), func(b *testing.B) {
				measureReviewCost(b, lineCount, extension, func(a generatedChangeFixture) {
					a.clearAnswerCache()
					a.runCommand("PROVEN_GENERATED_INPUTS= " + modelReviewCommand) // the default, which the tests override
				})
			})
			b.Run(fmt.Sprintf("%s/%d/pr-agent", extension, lineCount), func(b *testing.B) {
				if _, err := exec.LookPath("pr-agent"); err != nil || os.Getenv("TIKTOKEN_CACHE_DIR") == "" {
					b.Skip("needs pr-agent on the PATH, and TIKTOKEN_CACHE_DIR so that it downloads nothing; see docs/measurements.md")
				}
				measureReviewCost(b, lineCount, extension, runPRAgent)
			})
		}
	}
}

// runPRAgent runs PR-Agent's review and improve commands against the scripted endpoint of a.
func runPRAgent(a generatedChangeFixture) {
	line := "CONFIG__GIT_PROVIDER=local CONFIG__MODEL=gpt-4o CONFIG__FALLBACK_MODELS=[] CONFIG__LOG_LEVEL=ERROR " +
		"LITELLM_LOCAL_MODEL_COST_MAP=True OPENAI__KEY=none OPENAI__API_BASE=" + a.url + " pr-agent --pr_url main "
	a.env = append(a.env, "TIKTOKEN_CACHE_DIR="+os.Getenv("TIKTOKEN_CACHE_DIR"))
	a.runCommand(line + "review")
	a.runCommand(line + "improve")
	a.runCommand("rm review.md improve.md") // fails unless PR-Agent parsed both answers
}

// measureReviewCost benchmarks review on a change of lineCount lines in files with the given
// extension, after one run that warms the tools' caches.
func measureReviewCost(b *testing.B, lineCount int, extension string, review func(generatedChangeFixture)) {
	a := newGeneratedChangeFixture(b, lineCount, extension)
	review(a)
	stats := a.takeStats()
	for b.Loop() {
		review(a)
		stats = a.takeStats()
	}
	b.ReportMetric(100*float64(stats.lineCount)/float64(lineCount), "%read")
	b.ReportMetric(float64(stats.tokenCount), "tokens")
	b.ReportMetric(float64(stats.tokenCount)/float64(stats.lineCount), "tokens/line")
	b.ReportMetric(float64(len(stats.prompts)), "calls")
}

// BenchmarkPush reports the tokens for a one-file push as a fraction of the first review's.
func BenchmarkPush(b *testing.B) {
	a := newGeneratedChangeFixture(b, 20_000, "rb")
	a.runCommand(modelReviewCommand)
	first, pushCount := a.takeStats(), 0
	for ; b.Loop(); pushCount++ {
		a.pushEdit(pushCount * 37 % 200)
		a.runCommand(modelReviewCommand)
	}
	b.ReportMetric(float64(a.takeStats().tokenCount)/float64(pushCount*first.tokenCount), "of-first")
}

// BenchmarkLanes compares a concurrent review of about 20 one-second steps with the
// same review at concurrency 1.
func BenchmarkLanes(b *testing.B) {
	a := newGeneratedChangeFixture(b, 7500, "rb")
	a.setResponseHook(func() { time.Sleep(time.Second) })
	serial := a.timeCommands("PROVEN_CONCURRENCY=1 " + modelReviewCommand)
	for b.Loop() {
		a.clearAnswerCache()
		a.runCommand(modelReviewCommand)
	}
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N)/serial.Seconds(), "of-serial")
	b.ReportMetric(a.runCommand(modelReviewCommand).Get("plan.steps").Float(), "steps")
}

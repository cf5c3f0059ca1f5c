package main

import (
	"fmt"
	"strings"
	"sync"
	"testing"
)

// TestStepsReadEveryLineWithinBounds checks that the prompts cover every changed line
// and that none exceeds the step budget plus the carry.
func TestStepsReadEveryLineWithinBounds(t *testing.T) {
	t.Parallel()
	a := newGeneratedChangeFixture(t, 1000, "rb")
	var longLine strings.Builder
	for i := range 1500 {
		fmt.Fprintf(&longLine, "now%d, ", 1000+i)
	}
	a.writeFiles(map[string]string{"one line.rb": longLine.String(), "Gemfile.lock": "now9999\n", ".gitattributes": "*.rb linguist-generated -diff\n"})
	for _, tc := range []struct {
		provider, unit   string
		threshold, carry int
	}{{"openai", "file", 1000, 128}, {"anthropic", "hunk", 1000, 2000}, {"openai", "hunk", 3000, 800}} {
		report := a.runCommand(fmt.Sprintf("PROVEN_MARKOVIAN_STEP_UNIT=%s PROVEN_MARKOVIAN_THRESHOLD=%d PROVEN_MARKOVIAN_CARRY_TOKENS=%d proven review --format=json --model=%s/m",
			tc.unit, tc.threshold, tc.carry, tc.provider))
		stats := a.takeStats()
		if stats.lineCount != 2500 || !strings.Contains(report.Get("notices").Raw, "Gemfile.lock") {
			t.Errorf("%v: read %d line markers, expected 2500 and a notice of the lock file: %s", tc, stats.lineCount, report.Get("notices"))
		}
		for _, prompt := range stats.prompts {
			if len(prompt) > 4*(tc.threshold+tc.carry) {
				t.Errorf("%v: a prompt has %d characters", tc, len(prompt))
			}
		}
		if report.Get("usage.source").Str != "measured" || int(report.Get("usage.calls").Int()) != len(stats.prompts) {
			t.Errorf("%v: usage is %s after %d calls", tc, report.Get("usage"), len(stats.prompts))
		}
	}
	a.runCommand("PROVEN_MARKOVIAN=off " + modelReviewCommand)
	if stats := a.takeStats(); len(stats.prompts) != 1 || stats.lineCount != 2500 {
		t.Errorf("with Markovian off, %d prompts read %d line markers", len(stats.prompts), stats.lineCount)
	}
}

// TestCachedStepsAreNotRepeated checks that a review resumes after max_tokens stopped it,
// and that a push repeats only a fraction of the model calls.
func TestCachedStepsAreNotRepeated(t *testing.T) {
	t.Parallel()
	a := newGeneratedChangeFixture(t, 6000, "rb")
	report := a.runExpectingExitCode(3, "PROVEN_MAX_TOKENS=20000 "+modelReviewCommand)
	capped := a.takeStats()
	inputTokens := report.Get("usage.input_tokens").Int()
	if inputTokens == 0 || inputTokens > 20000 || !strings.Contains(report.Get("incomplete").Raw, "part") {
		t.Errorf("a capped review spent %d tokens, and reported %s", inputTokens, report.Get("incomplete"))
	}
	a.runCommand(modelReviewCommand)
	resumed := a.takeStats()
	if capped.lineCount+resumed.lineCount != 6000 {
		t.Errorf("read %d lines and then %d, expected 6000 in all", capped.lineCount, resumed.lineCount)
	}
	a.pushEdit(33)
	a.runCommand(modelReviewCommand)
	if push := a.takeStats(); push.lineCount == 0 || push.tokenCount*5 > capped.tokenCount+resumed.tokenCount {
		t.Errorf("a push cost %d tokens after %d", push.tokenCount, capped.tokenCount+resumed.tokenCount)
	}
}

// TestLanesRunConcurrently checks that PROVEN_CONCURRENCY is both reached and not exceeded.
func TestLanesRunConcurrently(t *testing.T) {
	t.Parallel()
	a := newGeneratedChangeFixture(t, 2500, "rb")
	// No call is answered until three are in flight.
	var mu sync.Mutex
	inFlight, maxInFlight := 0, 0
	barrier := make(chan struct{})
	release := sync.OnceFunc(func() { close(barrier) })
	t.Cleanup(release)
	a.setResponseHook(func() {
		mu.Lock()
		inFlight++
		maxInFlight = max(maxInFlight, inFlight)
		if maxInFlight == 3 {
			release()
		}
		mu.Unlock()
		<-barrier
		mu.Lock()
		inFlight--
		mu.Unlock()
	})
	a.runCommand("PROVEN_CONCURRENCY=3 " + modelReviewCommand + " --timeout=1m")
	mu.Lock()
	defer mu.Unlock()
	if maxInFlight != 3 {
		t.Errorf("%d calls were in flight, expected 3", maxInFlight)
	}
}

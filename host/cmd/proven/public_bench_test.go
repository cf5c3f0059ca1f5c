package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var (
	editSeedFlag          = flag.Uint64("edit-seed", 1, "the seed of BenchmarkRandomEdits")
	firstEditFlag         = flag.Int("first-edit", 0, "the index of the first edit of BenchmarkRandomEdits, to resume a run or repeat one case")
	referenceIntervalFlag = flag.Int("reference-interval", 1, "BenchmarkRealCommits runs the project's commands, a cold review and a repeated review on every Nth commit")
)

// BenchmarkRandomEdits compares Proven's verdict on random edits, cold and with records, with the project's own commands.
func BenchmarkRandomEdits(b *testing.B) {
	runOnPublicProjects(b, func(b *testing.B, p *projectFixture) {
		commit := strings.TrimSpace(p.runGit("rev-parse HEAD"))
		p.warmUp(commit)
		p.replaceDir(p.getStateDir("unedited"), p.getStateDir(modeRecords))
		// An edit of .gitignore must not add the installed dependencies to the change.
		p.writeFiles(map[string]string{".git/info/exclude": p.runGit("ls-files --others --ignored --exclude-standard --directory")})
		paths := p.listTrackedFiles()
		var cases []*comparedCase
		for offset := range cmp.Or(*caseCountFlag, 100) {
			index := *firstEditFlag + offset
			cases = append(cases, p.compareEdit(fmt.Sprintf("%d-%d", *editSeedFlag, index), generateEdit(*editSeedFlag, index, paths, p.readFile)))
			p.checkOutChange(commit, commit)
		}
		reportOutcomes(b, cases)
	})
}

// compareEdit applies edit and saves the case. The project's commands run last, because they may write to the working tree.
func (p *projectFixture) compareEdit(id string, edit randomEdit) *comparedCase {
	oldPath := filepath.Join(p.repoDir, edit.before.path)
	if edit.after.path == "" {
		p.requireNoError(os.Remove(oldPath))
	} else {
		p.requireNoError(os.Rename(oldPath, filepath.Join(p.repoDir, edit.after.path)))
		p.writeFiles(map[string]string{edit.after.path: edit.after.content})
	}
	p.runCommand("git add --all")
	diff := p.runGit("diff --cached --binary")
	// Every edit starts from the same records, so that its verdict does not depend on the earlier edits.
	p.replaceDir(p.getStateDir(modeRecords), p.getStateDir("unedited"))
	c := &comparedCase{
		ID: id, Description: edit.kind + " " + edit.operation + " " + edit.before.path,
		Reviews: map[string]*reviewRun{modeRecords: p.runReview(modeRecords), modeCold: p.runColdReview()},
	}
	c.Vet, c.Test = p.runShell(p.project.Vet), p.runShell(p.project.Test)
	p.saveCase(c, diff)
	return c
}

// BenchmarkRealCommits reviews the project's last first-parent commits in order, each against its
// parent, and compares the verdicts and times with those of the project's own commands.
func BenchmarkRealCommits(b *testing.B) {
	runOnPublicProjects(b, func(b *testing.B, p *projectFixture) {
		commitCount := cmp.Or(*caseCountFlag, 20)
		commits := strings.Fields(p.runGit(fmt.Sprintf("rev-list --first-parent --reverse --max-count=%d HEAD", commitCount+1)))
		if len(commits) <= commitCount || *referenceIntervalFlag < 1 {
			b.Fatalf("expected %d commits and a positive -reference-interval, got %d and %d", commitCount+1, len(commits), *referenceIntervalFlag)
		}
		p.warmUp(commits[0])
		var cases []*comparedCase
		for index, commit := range commits[1:] {
			cases = append(cases, p.compareCommit(commits[index], commit, index%*referenceIntervalFlag == 0))
		}
		reportOutcomes(b, cases)
		for unit, ratios := range computeTimeRatios(cases) {
			b.ReportMetric(computeMedian(ratios), unit+"-median-x")
			b.ReportMetric(slices.Max(ratios), unit+"-max-x")
		}
	})
}

// compareCommit reviews commit with the records of its ancestors and saves the case. That review runs
// first, so that it gains nothing from what the other commands compile. Unless isSampled is set,
// the project's test command runs only if the review does not pass.
func (p *projectFixture) compareCommit(parent, commit string, isSampled bool) *comparedCase {
	p.checkOutChange(parent, commit)
	c := &comparedCase{
		ID: commit[:12], Description: strings.TrimSpace(p.runGit("log -1 --format=%s")),
		Reviews: map[string]*reviewRun{modeRecords: p.runReview(modeRecords)},
	}
	if isSampled {
		c.Reviews[modeUnchanged] = p.runReview(modeRecords)
		c.Reviews[modeCold] = p.runColdReview()
	}
	// A test result cache needs every commit, as the records do.
	c.Vet, c.CachedTest = p.runShell(p.project.Vet), p.runShell(p.project.CachedTest)
	if isSampled || c.Reviews[modeRecords].hasFailed() {
		c.Test = p.runShell(p.project.Test)
	}
	p.saveCase(c, p.runGit("diff --binary "+parent+" "+commit))
	return c
}

// sumSeconds returns the total time of the commands that ran.
func sumSeconds(runs ...*commandRun) (seconds float64) {
	for _, run := range runs {
		if run != nil {
			seconds += run.Seconds
		}
	}
	return seconds
}

// computeTimeRatios returns, by mode, each review's time divided by that of the vet and test commands.
// Where the test command did not run, its median time on the other cases is used.
func computeTimeRatios(cases []*comparedCase) map[string][]float64 {
	var testSeconds []float64
	for _, c := range cases {
		if c.Test != nil {
			testSeconds = append(testSeconds, c.Test.Seconds)
		}
	}
	ratios := map[string][]float64{}
	for _, c := range cases {
		referenceSeconds := sumSeconds(c.Vet, cmp.Or(c.Test, &commandRun{Seconds: computeMedian(testSeconds)}))
		for mode, review := range c.Reviews {
			ratios[mode] = append(ratios[mode], review.Seconds/referenceSeconds)
		}
		if c.CachedTest != nil {
			const unit = modeRecords + "-to-cached-test"
			ratios[unit] = append(ratios[unit], c.Reviews[modeRecords].Seconds/sumSeconds(c.Vet, c.CachedTest))
		}
	}
	return ratios
}

// computeMedian returns the median of values, which must not be empty.
func computeMedian(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func TestComputeTimeRatiosUsesMedianForUnsampledCommits(t *testing.T) {
	newCase := func(reviewSeconds float64, test *commandRun) *comparedCase {
		review := &reviewRun{commandRun: &commandRun{Seconds: reviewSeconds}}
		return &comparedCase{Vet: &commandRun{Seconds: 10}, Test: test, Reviews: map[string]*reviewRun{modeRecords: review}}
	}
	actual := computeTimeRatios([]*comparedCase{newCase(30, &commandRun{Seconds: 50}), newCase(20, nil), newCase(100, &commandRun{Seconds: 90})})
	if expected := []float64{0.5, 0.25, 1}; len(actual) != 1 || !slices.Equal(actual[modeRecords], expected) {
		t.Errorf("got the ratios %v, expected %v", actual, expected)
	}
}

package report

import (
	"fmt"
	"slices"

	"github.com/proven/proven/host/internal/result"
)

// FormatVerdict returns the label that precedes the headline. It is r.Status,
// unless that is "pass" and there are findings, which the word would contradict.
func FormatVerdict(r *result.Result) string {
	switch {
	case !isBelowThreshold(r):
		return string(r.Status)
	case r.IsSample && findMaxSeverity(r.Findings) == result.Error:
		return "would fail"
	}
	return "not blocking"
}

// FormatHeadline returns the reason for the verdict in a few words. It contains no text from the change.
func FormatHeadline(r *result.Result) string {
	headline := result.FormatCount(len(r.Findings), "finding")
	switch {
	case isBelowThreshold(r) && r.IsSample:
		return headline + "; a sample exits with 0 unless --fail-on says otherwise"
	case isBelowThreshold(r):
		return headline + ", below the --fail-on threshold"
	case len(r.Failures) > 0 && len(r.Findings) == 0:
		headline = result.FormatCount(len(r.Failures), "failed check")
	case len(r.Change.Files) == 0 && len(r.Findings) == 0:
		headline = "the change is empty"
	case len(r.Findings) == 0:
		headline = "no findings; " + describeTestCounts(r.Tests) + describeVerification(r)
	}
	if r.Status == result.Incomplete {
		return headline + ", but not everything ran: see the notices"
	}
	return headline
}

// describeTestCounts says how many tests a verdict rests on.
func describeTestCounts(counts result.TestCounts) string {
	text := result.FormatCount(counts.CountResults(), "test") + " passed"
	if counts.CountResults() == 0 {
		text = "no test ran"
	} else if counts.Failed > 0 {
		text = fmt.Sprintf("%d of %s", counts.Passed+counts.Reused, text)
	}
	if counts.Reused > 0 {
		text += fmt.Sprintf(" (%d reused)", counts.Reused)
	}
	if counts.Skipped > 0 {
		text += fmt.Sprintf(", %d skipped", counts.Skipped)
	}
	if counts.NotSelected > 0 {
		text += fmt.Sprintf(", %d unaffected", counts.NotSelected)
	}
	return text
}

// describeVerification says how many of the changed files the tests executed, or "" if no test ran.
func describeVerification(r *result.Result) string {
	countsByLevel, fileCount := map[result.VerificationLevel]int{}, 0
	for _, file := range r.Verification {
		countsByLevel[file.Level]++
	}
	for _, file := range r.Change.Files {
		if file.Status != "deleted" {
			fileCount++
		}
	}
	if r.Tests.CountResults() == 0 || fileCount == 0 {
		return ""
	}
	text := fmt.Sprintf("; %d of %s executed", countsByLevel[result.Executed], result.FormatCount(fileCount, "changed file"))
	if analyzedCount := countsByLevel[result.Analyzed]; analyzedCount > 0 {
		text += fmt.Sprintf(", %d analyzed", analyzedCount)
	}
	return text
}

// isBelowThreshold reports whether r passes only because its findings are below --fail-on.
func isBelowThreshold(r *result.Result) bool { return r.Status == result.Pass && len(r.Findings) > 0 }

func findMaxSeverity(findings []result.Finding) result.Severity {
	return slices.MaxFunc(findings, func(a, b result.Finding) int { return a.Severity.Rank() - b.Severity.Rank() }).Severity
}

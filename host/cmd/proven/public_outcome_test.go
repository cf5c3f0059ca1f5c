package main

import (
	"encoding/json"
	"regexp"
	"slices"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/proven/proven/host/internal/result"
)

// The modes in which a case is reviewed.
const (
	modeCold      = "cold"
	modeRecords   = "records"
	modeUnchanged = "unchanged"
)

// The outcomes of comparing a review with the project's own commands.
const (
	outcomeAgreed = "agreed"
	// outcomeMissed is a review that passes although the test command fails.
	outcomeMissed = "missed"
	// outcomeMissedVet is a review that passes although the vet command fails.
	outcomeMissedVet = "missed-vet"
	// outcomeFalseFailure is a review that fails through a test although the test command passes.
	outcomeFalseFailure = "false-failure"
	// outcomeOtherFailure is a review that fails through another check although both commands pass.
	outcomeOtherFailure = "other-failure"
	outcomeIncomplete   = "incomplete"
	// outcomeError is a review that timed out or gave no verdict.
	outcomeError = "error"
)

// testRulePattern matches the rule of a finding that reports a failing test.
var testRulePattern = regexp.MustCompile(`^[^/]+/test/`)

// comparedCase is one edit or commit, and one line of cases.jsonl. A command that did not run is nil.
type comparedCase struct {
	ID          string      `json:"id"`
	Description string      `json:"description"`
	Vet         *commandRun `json:"vet,omitempty"`
	Test        *commandRun `json:"test,omitempty"`
	CachedTest  *commandRun `json:"cached_test,omitempty"`
	// Reviews is keyed by mode.
	Reviews map[string]*reviewRun `json:"reviews"`
}

// reviewRun is the outcome of one `proven review`.
type reviewRun struct {
	*commandRun
	Outcome string `json:"outcome"`
	// ErrorRules holds the rules of the findings that fail the gate.
	ErrorRules []string `json:"rules,omitempty"`
	// IncompleteCodes holds the codes of the diagnostics that make the review incomplete.
	IncompleteCodes []string        `json:"incomplete,omitempty"`
	TestCounts      json.RawMessage `json:"tests,omitempty"`
}

// parseReviewRun reads the JSON result that run printed.
func parseReviewRun(run *commandRun) *reviewRun {
	review := &reviewRun{commandRun: run}
	if !gjson.ValidBytes(run.stdout) {
		return review
	}
	document := gjson.ParseBytes(run.stdout)
	review.TestCounts = json.RawMessage(document.Get("tests").Raw)
	for _, rule := range document.Get(`findings.#(severity=="error")#.rule`).Array() {
		review.ErrorRules = append(review.ErrorRules, rule.String())
	}
	for _, code := range document.Get(`diagnostics.#(level=="incomplete")#.code`).Array() {
		review.IncompleteCodes = append(review.IncompleteCodes, code.String())
	}
	return review
}

// classifyReview returns the outcome of review, given the results of the project's own commands.
func classifyReview(review *reviewRun, hasVetFailed, hasTestFailed bool) string {
	switch isPass := review.ExitCode == result.ExitPass; {
	case review.ExitCode == result.ExitIncomplete:
		return outcomeIncomplete
	case !isPass && review.ExitCode != result.ExitFail:
		return outcomeError
	case isPass && hasTestFailed:
		return outcomeMissed
	case isPass && hasVetFailed:
		return outcomeMissedVet
	case isPass || hasTestFailed:
		return outcomeAgreed
	case slices.ContainsFunc(review.ErrorRules, testRulePattern.MatchString):
		return outcomeFalseFailure
	case hasVetFailed:
		return outcomeAgreed
	}
	return outcomeOtherFailure
}

// reportOutcomes reports the number of cases, of those that the test command fails, and of each
// mode's disagreements. The two counts whose goal is zero are reported even if they are zero.
func reportOutcomes(b *testing.B, cases []*comparedCase) {
	counts := map[string]float64{"cases": float64(len(cases)), "test-failures": 0}
	for _, c := range cases {
		if c.Test.hasFailed() {
			counts["test-failures"]++
		}
		for mode, review := range c.Reviews {
			counts[mode+"-"+outcomeMissed] += 0
			counts[mode+"-"+outcomeFalseFailure] += 0
			if review.Outcome != outcomeAgreed {
				counts[mode+"-"+review.Outcome]++
			}
		}
	}
	for unit, count := range counts {
		b.ReportMetric(count, unit)
	}
}

func TestClassifyReview(t *testing.T) {
	const (
		testError   = `{"findings": [{"rule": "go/test/TestParse", "severity": "error"}]}`
		syntaxError = `{"findings": [{"rule": "go/test/TestParse", "severity": "warning"}, {"rule": "syntax/json", "severity": "error"}]}`
	)
	for _, tc := range []struct {
		exitCode                    int
		stdout                      string
		hasVetFailed, hasTestFailed bool
		expected                    string
	}{
		{0, "{}", false, false, outcomeAgreed},
		{0, "{}", true, true, outcomeMissed},
		{0, "{}", true, false, outcomeMissedVet},
		{1, testError, false, true, outcomeAgreed},
		{1, testError, false, false, outcomeFalseFailure},
		{1, testError, true, false, outcomeFalseFailure},
		{1, syntaxError, false, false, outcomeOtherFailure},
		{1, syntaxError, true, false, outcomeAgreed},
		{3, "{}", false, true, outcomeIncomplete},
		{2, "", false, true, outcomeError},
		{-1, `{"tests": {`, false, true, outcomeError},
	} {
		review := parseReviewRun(&commandRun{ExitCode: tc.exitCode, stdout: []byte(tc.stdout)})
		if actual := classifyReview(review, tc.hasVetFailed, tc.hasTestFailed); actual != tc.expected {
			t.Errorf("%+v: got %s", tc, actual)
		}
	}
}

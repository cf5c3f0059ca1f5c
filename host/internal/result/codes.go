package result

// Code identifies a kind of diagnostic, as AREA/CONDITION. Codes are public and
// stable: docs/diagnostics.md lists each one, and a test keeps that page complete.
type Code string

// The diagnostic codes, grouped by area.
const (
	CodeChangeEmpty     Code = "change/empty"
	CodeChangeMerged    Code = "change/merged"
	CodeChangeNotMerged Code = "change/not-merged"
	CodeFixNeedsMerge   Code = "change/fix-needs-merge"
	CodePolicyFromBase  Code = "policy/from-base"
	CodePolicyEdited    Code = "policy/edited"
	CodePolicyMisnamed  Code = "policy/misnamed"
	CodeGuardRaised     Code = "plan/guard-raised"
	CodePromptInjection Code = "plan/prompt-injection"
	CodeEngineFailed    Code = "engine/failed"

	CodeSandboxLimited     Code = "sandbox/limited"
	CodeSandboxAllowed     Code = "sandbox/allowed"
	CodeSandboxMissingPath Code = "sandbox/missing-path"
	CodeFilterFailed       Code = "sandbox/filter-failed"
	CodeMissingSubmodule   Code = "sandbox/missing-submodule"

	CodeBuildFailsOnBoth  Code = "build/fails-on-both"
	CodeBuildFlaky        Code = "build/flaky"
	CodeMissingDependency Code = "build/missing-dependency"
	CodeFilesExcluded     Code = "build/excluded-files"

	CodeTestsNotRun        Code = "tests/not-run"
	CodeNoRunner           Code = "tests/no-runner"
	CodeTestsAborted       Code = "tests/aborted"
	CodeTestsFailOnBoth    Code = "tests/fail-on-both"
	CodeTestsFlaky         Code = "tests/flaky"
	CodeTestsNeedNetwork   Code = "tests/need-network"
	CodeTestsUnaffected    Code = "tests/unaffected"
	CodeTestsNeedResource  Code = "tests/need-resource"
	CodeTestsNoBaseResult  Code = "tests/no-base-result"
	CodeBaseTestsNotRun    Code = "tests/base-version-not-run"
	CodeSharedDependencies Code = "tests/shared-dependencies"
	CodeRaceNotRun         Code = "tests/race-not-run"
	CodeCachedResults      Code = "tests/cached"
	CodeLintNoBaseResult   Code = "lint/no-base-result"
	CodeSyntaxNotChecked   Code = "syntax/not-checked"
	CodeAPINotCompared     Code = "api/not-compared"

	CodeDifftestNotCompared  Code = "difftest/not-compared"
	CodeDifftestStoppedEarly Code = "difftest/stopped-early"
	CodeDifftestUnproven     Code = "difftest/unproven"

	CodeStandardLoosened     Code = "standards/loosened"
	CodeStandardsUnverified  Code = "standards/unverified"
	CodeStandardEdited       Code = "standards/edited"
	CodeStandardDeferred     Code = "standards/deferred"
	CodeStandardNoInputs     Code = "standards/no-inputs"
	CodeOptionalFailed       Code = "standards/optional-failed"
	CodeStandardCancelled    Code = "standards/cancelled"
	CodeStandardNotRun       Code = "standards/not-run"
	CodeStandardNotPinned    Code = "standards/not-pinned"
	CodeMeasurementsNotSaved Code = "standards/not-saved"

	CodeAnalyzerFailed          Code = "analyzer/failed"
	CodeAnalyzerNotice          Code = "analyzer/notice"
	CodeAnalyzerLimitExceeded   Code = "analyzer/limit-exceeded"
	CodeAnalyzerInvalidLocation Code = "analyzer/invalid-location"
	CodeAnalyzerTestsNotRun     Code = "analyzer/tests-not-run"

	CodeNoReviewer           Code = "reviewer/none"
	CodeReviewerFailed       Code = "reviewer/failed"
	CodeReviewerInputOmitted Code = "reviewer/input-omitted"
	CodeClaimInvalidLocation Code = "reviewer/invalid-location"
	CodeUnknownAuthor        Code = "reviewer/unknown-author"
	CodeIndependenceWaived   Code = "reviewer/independence-waived"
	CodeAnswersReplayed      Code = "reviewer/replayed"
	CodeAnswersScripted      Code = "reviewer/scripted"
	CodeUsageEstimate        Code = "reviewer/estimate"
	CodeTokenLimit           Code = "reviewer/token-limit"

	CodeDismissalInvalid      Code = "dismissal/invalid"
	CodeDismissalNotOnTrunk   Code = "dismissal/not-on-trunk"
	CodeDismissalUnauthorized Code = "dismissal/unauthorized"
	CodeNotPosted             Code = "forge/not-posted"
	CodeForgeRequestFailed    Code = "forge/request-failed"
	CodeMaskingFailed         Code = "report/masking-failed"
	CodeTraceNotSaved         Code = "report/trace-not-saved"
	CodeSample                Code = "report/sample"
)

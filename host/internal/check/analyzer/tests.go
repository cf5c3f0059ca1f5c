package analyzer

import (
	"context"
	"fmt"

	"github.com/proven/proven/host/internal/proof"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/sdk"
)

// testedFinding is an analyzer's result that includes a test.
type testedFinding struct {
	result.Finding
	test *sdk.Test
}

// validateTests runs each test in the sandbox, on the head and on the base. The test result
// determines the status: a result whose test proves nothing is unproven even if it names a rule.
func (v responseValidator) validateTests(ctx context.Context, engine string, claims []testedFinding) (out result.StageResult) {
	var runErr error
	for i, c := range claims {
		var validation proof.TestResult
		if i == maxTests && runErr == nil {
			runErr = fmt.Errorf("it gave %d, and the limit is %d", len(claims), maxTests)
		} else if runErr == nil {
			validation, runErr = v.proofValidator.ValidateTest(ctx, result.Test{Path: result.Path(c.test.Path), Name: c.test.Name, Content: string(c.test.Content)})
		}
		switch {
		case runErr != nil:
			c.Reason = "its test was not run"
		case validation.Outcome == proof.Proved:
			c.Proof, c.Evidence = result.ProofTest, result.List[result.Evidence]{validation.Evidence}
			out.Findings = append(out.Findings, c.Finding)
			continue
		case validation.Detail == "":
			c.Reason = "its test " + string(validation.Outcome)
		default:
			c.Reason = fmt.Sprintf("its test %s:\n%s", validation.Outcome, validation.Detail)
		}
		out.Unproven = append(out.Unproven, c.Finding)
	}
	if runErr != nil {
		out.Diagnostics = []result.Diagnostic{result.CodeAnalyzerTestsNotRun.Incompletef("not all the tests of engine %s were run: %v", engine, runErr)}
	}
	return out
}

// Package analyzer converts the results of analyzer plugins to findings. A plugin is
// not trusted with the verdict: its result counts only with a test that the
// host has run, or with a rule and a location that exist in the change.
package analyzer

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/pluginhost"
	"github.com/proven/proven/host/internal/proof"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/sdk"
)

// The limits on one analyzer's results in one review.
const (
	maxFindings = 10_000
	maxNotices  = 20
	maxTests    = 20
)

var severitiesByProto = map[sdk.Severity]result.Severity{sdk.Severity_SEVERITY_WARNING: result.Warning, sdk.Severity_SEVERITY_NOTE: result.Note}

// Run sends the change to every analyzer and validates the responses.
func Run(ctx context.Context, change *git.Change, plugins *pluginhost.Set, validator *proof.Validator) (out result.StageResult, err error) {
	if len(change.Files) == 0 {
		return out, nil
	}
	responses, err := plugins.AnalyzeChange(ctx, change)
	if err != nil {
		return out, err
	}
	v := responseValidator{change, validator, map[string]int{}}
	var succeeded []string
	for _, a := range responses {
		validated, err := v.validateResponse(ctx, a)
		if err != nil {
			return out, err
		}
		out.Merge(validated)
		if a.Err == nil {
			succeeded = append(succeeded, a.Name)
		}
	}
	if len(succeeded) > 0 {
		out.Checked = []string{"Analyzers: " + strings.Join(succeeded, ", ")}
	}
	return out, nil
}

type responseValidator struct {
	change         *git.Change
	proofValidator *proof.Validator
	// lineCounts caches each file's line count.
	lineCounts map[string]int
}

func (v responseValidator) validateResponse(ctx context.Context, a pluginhost.AnalyzerResult) (out result.StageResult, err error) {
	if a.Err != nil {
		out.Diagnostics = []result.Diagnostic{result.CodeAnalyzerFailed.Incompletef("%v", a.Err)}
		return out, nil //nolint:nilerr // the other analyzers' results still count
	}
	if len(a.Findings) > maxFindings {
		out.Diagnostics = []result.Diagnostic{result.CodeAnalyzerLimitExceeded.Incompletef("engine %s gave %d findings; only the first %d, the limit, were read", a.Name, len(a.Findings), maxFindings)}
	}
	for _, notice := range a.Notices[:min(len(a.Notices), maxNotices)] {
		out.Diagnostics = append(out.Diagnostics, result.CodeAnalyzerNotice.Noticef("%s: %.1000s", a.Name, notice))
	}
	var invalidLocations []string
	var withTests []testedFinding
	for _, claim := range a.Findings[:min(len(a.Findings), maxFindings)] {
		f := convertFinding(a.Name, claim)
		switch isValid, err := v.hasValidLocation(f); {
		case err != nil:
			return out, err
		case !isValid:
			invalidLocations = append(invalidLocations, fmt.Sprintf("%.200s:%d", claim.Path, claim.StartLine))
		case claim.Test != nil:
			withTests = append(withTests, testedFinding{f, claim.Test})
		case claim.Rule == "":
			f.Reason = "it names no rule and brings no test"
			out.Unproven = append(out.Unproven, f)
		default:
			out.Findings = append(out.Findings, addAnalyzerEvidence(f, claim))
		}
	}
	out.Merge(v.validateTests(ctx, a.Name, withTests))
	if len(invalidLocations) > 0 {
		out.Diagnostics = append(out.Diagnostics, result.CodeAnalyzerInvalidLocation.Noticef("engine %s gave %s outside the change, which were ignored: %s", a.Name, result.FormatCount(len(invalidLocations), "result"), result.FormatList(invalidLocations)))
	}
	return out, nil
}

func convertFinding(engine string, claim *sdk.Finding) result.Finding {
	return result.Finding{
		Rule: fmt.Sprintf("%s/%.200s", engine, claim.Rule), Path: result.Path(claim.Path),
		StartLine: int(claim.StartLine), EndLine: int(max(claim.StartLine, claim.EndLine)),
		Severity: cmp.Or(severitiesByProto[claim.Severity], result.Error),
		Title:    fmt.Sprintf("%.300s", cmp.Or(claim.Title, claim.Rule)), Message: fmt.Sprintf("%.4000s", claim.Message),
	}
}

// addAnalyzerEvidence returns f with the analyzer's own report as its evidence.
func addAnalyzerEvidence(f result.Finding, claim *sdk.Finding) result.Finding {
	f.Proof = result.ProofTool
	if claim.Record != "" {
		f.Proof = result.ProofData
	}
	f.Evidence = result.List[result.Evidence]{{Command: "proven review", Output: fmt.Sprintf("%s: %.4000s", f.Rule, cmp.Or(claim.Record, f.Title))}}
	return f
}

// hasValidLocation reports whether a finding names lines of a changed file. Line 0 is the
// file as a whole.
func (v responseValidator) hasValidLocation(f result.Finding) (bool, error) {
	path := string(f.Path)
	if v.change.File(path) == nil || f.StartLine < 0 {
		return false, nil
	}
	if _, known := v.lineCounts[path]; !known {
		content, err := v.change.ReadFile(path)
		if err != nil {
			return false, err
		}
		v.lineCounts[path] = CountLines(content)
	}
	return f.EndLine <= v.lineCounts[path], nil
}

// CountLines returns the number of lines in content, which is the last line that a result may name.
func CountLines(content []byte) int {
	return bytes.Count(bytes.TrimSuffix(content, []byte("\n")), []byte("\n")) + 1
}

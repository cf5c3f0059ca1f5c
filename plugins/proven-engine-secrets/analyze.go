package main

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/proven/proven/plugins/internal/content"
	"github.com/proven/proven/sdk"
)

// scannedFile is a changed file with the secrets found in its base and head versions.
type scannedFile struct {
	*sdk.File
	headText                 string
	baseMatches, headMatches []secretMatch
}

// Analyze reports each secret that is in no changed file's base version. It scans whole
// files instead of hunks, so that marking a file as binary does not hide a secret.
func (s *scanner) Analyze(_ context.Context, req *sdk.AnalyzeRequest) (*sdk.AnalyzeResponse, error) {
	files := s.scanFiles(req.GetChange().GetFiles())
	resp, baseValues := &sdk.AnalyzeResponse{}, map[string]bool{}
	for _, f := range files {
		resp.Secrets = appendSecretValues(appendSecretValues(resp.Secrets, f.baseMatches), f.headMatches)
		for _, value := range appendSecretValues(nil, f.baseMatches) {
			baseValues[string(value)] = true
		}
	}
	for _, f := range files {
		f.headMatches = slices.DeleteFunc(f.headMatches, func(m secretMatch) bool {
			return !slices.ContainsFunc(m.values, func(value string) bool { return !baseValues[value] })
		})
		resp.Findings = append(append(resp.Findings, s.buildContentFindings(f)...), s.buildPathFindings(f.File)...)
	}
	return resp, nil
}

// Mask returns the secrets in req.Texts, which have no file path.
func (s *scanner) Mask(_ context.Context, req *sdk.MaskRequest) (*sdk.MaskResponse, error) {
	resp := &sdk.MaskResponse{}
	for _, text := range req.Texts {
		resp.Secrets = appendSecretValues(resp.Secrets, s.scanText("", string(text)))
	}
	return resp, nil
}

func (s *scanner) scanFiles(files []*sdk.File) []scannedFile {
	results := make([]scannedFile, len(files))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, f := range files {
		group.Go(func() error {
			headText := content.DecodeText(f.Content)
			results[i] = scannedFile{f, headText, s.scanText(string(f.Path), content.DecodeText(f.OldContent)), s.scanText(string(f.Path), headText)}
			return nil
		})
	}
	_ = group.Wait() // every goroutine returns nil
	return results
}

func appendSecretValues(values [][]byte, matches []secretMatch) [][]byte {
	for _, m := range matches {
		for _, value := range m.values {
			values = append(values, []byte(value))
		}
	}
	return values
}

// buildContentFindings returns one finding per distinct secret in f, for the least uncertain rule that matched.
func (s *scanner) buildContentFindings(f scannedFile) (findings []*sdk.Finding) {
	slices.SortFunc(f.headMatches, func(a, b secretMatch) int {
		return cmp.Or(a.start-b.start, s.rankUncertainty(a.rule)-s.rankUncertainty(b.rule), b.end-a.end, cmp.Compare(a.rule.ID, b.rule.ID))
	})
	var previous secretMatch
	line, reported := 1, map[string]bool{}
	for _, m := range f.headMatches {
		secret := f.headText[m.start:m.end]
		if reported[secret] || m.start < previous.end && s.rankUncertainty(m.rule) >= s.rankUncertainty(previous.rule) {
			continue
		}
		line += strings.Count(f.headText[previous.start:m.start], "\n")
		previous, reported[secret] = m, true
		finding := s.newFinding(m.rule, f.Path, secret)
		finding.StartLine, finding.EndLine = int32(line), int32(line+strings.Count(secret, "\n"))
		findings = append(findings, finding)
	}
	return findings
}

// buildPathFindings applies the rules that match only a path, if f is an added file.
func (s *scanner) buildPathFindings(f *sdk.File) (findings []*sdk.Finding) {
	for _, r := range s.Rules {
		if r.Regex == nil && f.Status == sdk.Status_STATUS_ADDED && r.Path.getCompiled().Match(f.Path) {
			findings = append(findings, s.newFinding(r, f.Path, ""))
		}
	}
	return findings
}

// rankUncertainty returns 0 if r matches a specific token format, and more if r is a heuristic.
func (s *scanner) rankUncertainty(r *rule) int {
	switch {
	case r.ID == "generic-api-key":
		return 2
	case r.matchesIdentifier || slices.Contains(s.LowConfidenceRules, r.ID):
		return 1
	}
	return 0
}

// newFinding lowers the severity by one level for each sign that secret is a false positive.
// Stored dismissals are matched by title, so rewording a title invalidates them.
func (s *scanner) newFinding(r *rule, path []byte, secret string) *sdk.Finding {
	var downgradeReasons []string
	if s.rankUncertainty(r) > 0 {
		downgradeReasons = append(downgradeReasons, "this rule also matches text that is not secret")
	} else if r.ID != "private-key" && s.PlaceholderPattern.getCompiled().MatchString(secret) {
		downgradeReasons = append(downgradeReasons, "the value looks like a placeholder or a test key")
	}
	if content.IsFixture(string(path)) || matchesAnyPattern(s.Allowlist.Paths, string(path)) {
		downgradeReasons = append(downgradeReasons, "tests, examples and generated or vendored files often contain fake secrets")
	}
	f := &sdk.Finding{
		Rule: r.ID, Path: path, StartLine: 1, Severity: sdk.Severity_SEVERITY_ERROR + sdk.Severity(len(downgradeReasons)),
		Title:   fmt.Sprintf("The change adds a secret (%s)", r.ID),
		Message: "Revoke the secret and remove it from every commit that contains it; deleting the line leaves it in the Git history.",
	}
	if len(downgradeReasons) > 0 {
		f.Title = fmt.Sprintf("The change may add a secret (%s)", r.ID)
		f.Message = fmt.Sprintf("If the secret is real, revoke it and remove it from every commit that contains it. This may be a false positive: %s.", strings.Join(downgradeReasons, ", and "))
	}
	return f
}

package report

import (
	"cmp"
	"io"
	"net/url"
	"strings"

	"github.com/proven/proven/host/internal/result"
)

const sarifSchemaURL = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

type jsonObject = map[string]any

type sarifText struct {
	Text string `json:"text"`
}

type sarifRegion struct {
	StartLine int `json:"startLine"`
	EndLine   int `json:"endLine"`
}

// writeSARIF writes SARIF 2.1.0. Only proved findings and failed checks become results, because
// code scanning raises an alert for every result, regardless of its kind or suppression.
func writeSARIF(w io.Writer, r *result.Result) error {
	rules, results, ruleIndexes := []jsonObject{}, []jsonObject{}, map[string]int{}
	for _, f := range listAnnotatedFindings(r) {
		if _, seen := ruleIndexes[f.Rule]; !seen {
			ruleIndexes[f.Rule] = len(rules)
			rules = append(rules, jsonObject{"id": f.Rule, "shortDescription": newSARIFMessage(f.Rule)})
		}
		results = append(results, buildSARIFResult(f, ruleIndexes[f.Rule]))
	}
	return WriteJSON(w, jsonObject{"$schema": sarifSchemaURL, "version": "2.1.0", "runs": []jsonObject{{
		"tool":        jsonObject{"driver": jsonObject{"name": "Proven", "rules": rules}},
		"invocations": []jsonObject{buildSARIFInvocation(r)},
		"results":     results,
		"properties":  jsonObject{"status": r.Status, "base": r.Change.Base, "head": r.Change.Head},
	}}})
}

var sarifLevels = map[result.Level]result.Severity{result.LevelNotice: result.Note, result.LevelIncomplete: result.Error}

func buildSARIFInvocation(r *result.Result) jsonObject {
	notifications := []jsonObject{}
	for _, d := range r.Diagnostics {
		notification := jsonObject{"descriptor": jsonObject{"id": d.Code}, "level": sarifLevels[d.Level], "message": newSARIFMessage(d.Message)}
		if d.Path != "" {
			notification["locations"] = []jsonObject{{"physicalLocation": jsonObject{"artifactLocation": newSARIFArtifact(d.Path)}}}
		}
		notifications = append(notifications, notification)
	}
	return jsonObject{"executionSuccessful": !r.IsPartial(), "exitCode": r.Status.ExitCode(), "toolExecutionNotifications": notifications}
}

func buildSARIFResult(f result.Finding, ruleIndex int) jsonObject {
	region := sarifRegion{max(f.StartLine, 1), max(f.StartLine, f.EndLine, 1)}
	location := jsonObject{"physicalLocation": jsonObject{"artifactLocation": newSARIFArtifact(f.Path), "region": region}}
	entry := jsonObject{"ruleId": f.Rule, "ruleIndex": ruleIndex, "level": f.Severity, "message": newSARIFMessage(formatPlainFinding(f)), "locations": []jsonObject{location}}
	// GitHub matches alerts only by primaryLocationLineHash.
	entry["partialFingerprints"] = jsonObject{"proven/v1": f.ID, "primaryLocationLineHash": f.ID}
	var changes []jsonObject
	for edits := parseFixEdits(f); len(edits) > 0; {
		path := edits[0].Path
		var replacements []jsonObject
		for ; len(edits) > 0 && edits[0].Path == path; edits = edits[1:] {
			replacements = append(replacements, jsonObject{"deletedRegion": sarifRegion{edits[0].StartLine, edits[0].EndLine}, "insertedContent": sarifText{edits[0].NewText}})
		}
		changes = append(changes, jsonObject{"artifactLocation": newSARIFArtifact(path), "replacements": replacements})
	}
	if changes != nil {
		entry["fixes"] = []jsonObject{{"description": sarifText{"Proved fix"}, "artifactChanges": changes}}
	}
	return entry
}

// newSARIFArtifact returns the location of path. An empty path becomes the repository root, because GitHub requires a location.
func newSARIFArtifact(path result.Path) jsonObject {
	return jsonObject{"uri": (&url.URL{Path: cmp.Or(string(path), ".")}).String(), "uriBaseId": "%SRCROOT%"}
}

// sarifEscaper escapes "](", which starts a link in a SARIF message, and braces, which delimit a placeholder.
var sarifEscaper = strings.NewReplacer("](", "] (", "{", "{{", "}", "}}")

func newSARIFMessage(text string) sarifText {
	return sarifText{sarifEscaper.Replace(SanitizeText(text))}
}

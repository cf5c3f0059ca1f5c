package custom

import (
	"fmt"
	"testing"
)

const (
	textOutput  = "a.c:3:1: warning: unused\r\nweb/b.ts(4,2): error TS1: no\n2 problems\nc.py:5: note: see here\n"
	sarifOutput = "\ufeff" + `{"runs": [{"tool": {"driver": {"rules": [{"id": "r", "defaultConfiguration": {"level": "error"}}]}}, "results": [
 {"ruleId": "r", "message": {"text": "m"}, "locations": [{"physicalLocation": {"artifactLocation": {"uri": "a.c"}, "region": {"startLine": 2}}}]},
 {"ruleId": "r", "kind": "pass"}, {"ruleId": "r", "suppressions": [{"kind": "inSource"}]}]}]}`
)

func TestParseTextWarnings(t *testing.T) {
	actual, err := parseTextWarnings(textOutput, nil)
	if expected := "[{{a.c 3 0}   warning: unused warning} {{web/b.ts 4 0}   error TS1: no error} {{c.py 5 0}   note: see here note}]"; fmt.Sprint(actual) != expected || err != nil {
		t.Errorf("got %v, %v", actual, err)
	}
}

func TestParseSARIF(t *testing.T) {
	if actual, _, err := parseSARIF(sarifOutput); fmt.Sprint(actual) != "[{{a.c 2 0}  r m error}]" || err != nil {
		t.Errorf("got %v, %v", actual, err)
	}
	if _, found, err := parseSARIF(sarifOutput[:len(sarifOutput)/2]); !found || err == nil {
		t.Error("a truncated log was accepted")
	}
}

func FuzzLinterOutput(f *testing.F) {
	f.Add(textOutput)
	f.Add(sarifOutput)
	f.Fuzz(func(t *testing.T, output string) {
		sarifWarnings, _, _ := parseSARIF(output)
		textWarnings, _ := parseTextWarnings(output, nil)
		for _, w := range append(sarifWarnings, textWarnings...) {
			if severitiesByLabel[w.Severity] != w.Severity || w.Severity == "" {
				t.Errorf("the severity is %q", w.Severity)
			}
		}
	})
}

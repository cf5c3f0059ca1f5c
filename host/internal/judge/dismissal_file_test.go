package judge

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
)

func TestParseDismissalAcceptsVariantsAndReportsErrors(t *testing.T) {
	const valid = "format: 1\nby: Ada\nreason: meant\nrule: model\npath: !!binary /w==\ntitle: Too many\ncode: 01ab\n"
	expected, err := parseDismissal("d.yaml", []byte(valid))
	if err != nil || string(expected.Claim.Path) != "\xff" {
		t.Fatalf("got %v, %v", expected, err)
	}
	for _, c := range []struct{ old, new, expectedErr string }{
		{"format: 1", `format: "1"`, ""},
		{"01ab", "01AB", ""},
		{"format: 1", "format: 2\nlater: key", "needs a newer Proven"},
		{"path:", "Path:", "line 5: Path is not a setting"},
		{"title: Too many\n", "", "needs title"},
		{valid, "", "who dismissed"},
	} {
		actual, err := parseDismissal("d.yaml", []byte(strings.Replace(valid, c.old, c.new, 1)))
		if c.expectedErr == "" && !proto.Equal(actual, expected) || c.expectedErr != "" && (err == nil || !strings.Contains(err.Error(), c.expectedErr)) {
			t.Errorf("%q: got %v, %v", c.new, actual, err)
		}
	}
}

// FuzzDismissalRoundTrip checks that a parsed dismissal is unchanged after it is written and parsed again.
func FuzzDismissalRoundTrip(f *testing.F) {
	f.Add([]byte("\ufefffinding: f1\r\nby: Ada\r\nreason: \"it is: meant\"\r\ncode: 0123\r\nrule: r\r\ntitle: t\r\npath: !!binary /w==\r\n"))
	f.Fuzz(func(t *testing.T, content []byte) {
		parsed, err := parseDismissal("", content)
		if err != nil {
			return
		}
		root := t.TempDir()
		parsed.Claim.Id = "f1" // it names the file
		name, err := WriteDismissalFile(root, parsed)
		written, _ := os.ReadFile(filepath.Join(root, name))
		if reparsed, _ := parseDismissal("", written); err != nil || !proto.Equal(parsed, reparsed) {
			t.Errorf("%v became %v (%v)", parsed, reparsed, err)
		}
	})
}

package tooling

import (
	"strings"
	"testing"

	"github.com/proven/proven/host/internal/sandbox"
)

func TestDescribeMissingStep(t *testing.T) {
	parseAccesses := func(text string) (accesses []sandbox.Access) {
		for word := range strings.FieldsSeq(text) {
			kind, name, _ := strings.Cut(word, ":")
			accesses = append(accesses, sandbox.Access{Name: name, Kind: map[string]sandbox.AccessKind{"open": sandbox.AccessOpen, "exec": sandbox.AccessExecute}[kind]})
		}
		return accesses
	}
	for _, c := range []struct{ name, base, head, expected string }{
		{"link error", "lookup:program", "lookup:program exec:program", "the base's version does not build program"},
		{"failing program", "open:program exec:program", "open:program exec:program", ""},
		{"failure before the build", "exec:/bin/lint", "exec:/bin/lint open:program exec:program", ""},
		{"tracked script", "open:tracked.sh", "exec:tracked.sh", ""},
		{"new module not found", "lookup:new.py", "open:new.py", "the base's version does not use the new new.py"},
		{"new module excluded", "open:new.py", "lookup:new.py", ""},
		{"new module used by both", "open:new.py", "open:new.py", ""},
	} {
		actual := describeMissingStep(parseAccesses(c.base), parseAccesses(c.head), []string{"new.py"}, func(file string) bool { return file == "tracked.sh" })
		if actual != c.expected {
			t.Errorf("%s: describeMissingStep = %q, expected %q", c.name, actual, c.expected)
		}
	}
}

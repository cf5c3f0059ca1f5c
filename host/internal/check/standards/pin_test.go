package standards

import (
	"strings"
	"testing"
)

func TestRewriteLimitChangesOnlyTheLimit(t *testing.T) {
	// @ is the placeholder for the limit.
	for _, template := range []string{
		"standards: {b: {run: x, min: 80}, a: {run: é 80, min: @}} # 80",
		"\uFEFFstandards:\r\n  a:\r\n    run: x\r\n    min: '@'\r\n",
		"standards:\r  a:\r    min:\r      @\r    run: x\r",
		"# \u2028\nstandards:\n  a: {run: x, min: &own @}\n",
		"standards:\n  b: &b {run: x, min: 80}\n  a: {<<: *b, min: @}\n",
	} {
		actual, err := rewriteLimit([]byte(strings.Replace(template, "@", "80", 1)), "a", limit{"min", 81.5})
		if expected := strings.Replace(template, "@", "81.5", 1); string(actual) != expected {
			t.Errorf("got %q, %v; expected %q", actual, err, expected)
		}
	}
	for text, expected := range map[string]string{
		"standards:\n  a: {run: x, min: &n 80}\n  b: {run: x, min: *n}\n": "anchor",
		"standards:\n  b: &b {run: x, min: 80}\n  a: *b\n":                "anchor",
		"standards: {a: {run: x, min: 90}}":                               "merge the trunk",
		"standards: {a: {run: x, max: 90}}":                               "merge the trunk",
		"":                                                                "merge the trunk",
	} {
		if actual, err := rewriteLimit([]byte(text), "a", limit{"min", 81.5}); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q: got %q, %v", text, actual, err)
		}
	}
}

package javascript

import "testing"

func TestReportsMissingPackage(t *testing.T) {
	for output, expected := range map[string]bool{
		"Error: Cannot find module 'left-pad'": true,
		"Cannot find package '@shop/price'":    true,
		`Failed to resolve import "react"`:     true,
		"Error: Cannot find module './price'":  false,
		"Error: Cannot find module '@/price'":  false,
		"SyntaxError: Unexpected token ';'":    false,
	} {
		if reportsMissingPackage(output) != expected {
			t.Errorf("reportsMissingPackage(%q): expected %v", output, expected)
		}
	}
}

func TestStripLibraryFrames(t *testing.T) {
	const stackTrace = "Error: node:test failed\n  at f (file:///r/a.js:1:1)\n  at g (/r/node_modules/x/b.js:1:1)\n  at run (node:internal/test:1:1)\n"
	if actual := stripLibraryFrames(stackTrace); actual != "Error: node:test failed\n  at f (/r/a.js:1:1)\n" {
		t.Errorf("got %q", actual)
	}
}

func TestAddSyntaxErrorFrame(t *testing.T) {
	const message = "SyntaxError: src/a.js: Unexpected token (3:24)"
	if actual := addSyntaxErrorFrame(message + "\n    at a.test.js:1:1"); actual != message+"\n    at src/a.js:3:24\n    at a.test.js:1:1" {
		t.Errorf("got %q", actual)
	}
}

package check

import "testing"

func TestExtractErrorMessage(t *testing.T) {
	for output, expected := range map[string]string{
		"tests/test_a.py:3: in test_two\n    assert two() == 2\nE   assert 3 == 2\nE    +  where 3 = two()\n": "assert 3 == 2",
		"# example.com/m\n./a.go:3:7: undefined: x\n":                                                         "undefined: x",
		"[INFO] building\n[ERROR] A.java:[3,9] cannot find symbol\n":                                          "cannot find symbol",
		"# heading\nsomething went wrong\n":                                                                   "something went wrong",
	} {
		if actual := ExtractErrorMessage(output); actual != expected {
			t.Errorf("got %q, expected %q", actual, expected)
		}
	}
}

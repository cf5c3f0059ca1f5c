package regression

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git/gittest"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/lang/python"
)

func TestMergeOutputsIgnoresOnlyWhatVaries(t *testing.T) {
	const output = "calc_test.go:12: 2026-03-04 05:06:07 got 7 from /tmp/TestMul123/001 at 0xc000012345 with seed 41\n--- FAIL: TestMul (0.01s)\n"
	withSeed := func(text, seed string) string { return strings.Replace(text, "41", seed, 1) }
	expected := mergeOutputs(output, withSeed(output, "42"))
	for _, c := range []struct {
		old, new string
		isSame   bool
	}{
		{"calc_test.go:12", "math_test.go:40", true}, {"0.01s", "1.20s", true}, {"05:06:07", "08:09:10", true}, {"TestMul123", "TestMul9", true},
		{"0xc000012345", "0xc0000aaaaa", true}, {"got 7", "got 8", false}, {"got", "expected", false},
	} {
		edited := strings.Replace(output, c.old, c.new, 1)
		if actual := mergeOutputs(withSeed(edited, "50"), withSeed(edited, "51")); (actual == expected) != c.isSame {
			t.Errorf("replacing %q with %q turned %q into %q", c.old, c.new, expected, actual)
		}
	}
}

func TestChangedCodeIsWhatTheTestCanExecute(t *testing.T) {
	const (
		calc  = "import tax\n\ndef add(a, b):\n    return a + b\n\ndef mul(a, b):\n    return a * b + tax.get_rate()\n"
		tests = "import calc\n\ndef test_add():\n    assert calc.add(2, 3) == 5\n\ndef test_mul():\n    assert calc.mul(2, 3) == 6\n"
	)
	base := gittest.Files{"calc.py": calc, "tax.py": "def get_rate():\n    return 0\n", "test_calc.py": tests, "other.py": "x = 1\n", "rates.csv": "1\n"}
	broken, id := strings.Replace(calc, "a * b", "a * b + 1", 1), lang.TestID{Unit: "test_calc.py", Name: "test_mul"}
	executed := executedCode{failures: []*Failure{{TestID: id, reproducingSelection: lang.Selection{}.WithOnlyTests(id)}}}
	executed.inputPaths = []string{"calc.py", "tax.py", "test_calc.py", "rates.csv"}
	listCode := func(head gittest.Files) []string {
		head["calc.py"] = cmp.Or(head["calc.py"], broken)
		d := failureDigester{Change: gittest.NewChange(t, base, head), Runner: python.Runner{}}
		d.Head, d.Base = execution.NewSnapshots(nil, d.Change, nil)
		return d.listChangedCode(executed)
	}
	expected := listCode(gittest.Files{})
	for _, c := range []struct {
		name   string
		head   gittest.Files
		isSame bool
	}{
		{"comment", gittest.Files{"calc.py": "# Arithmetic.\n\n" + broken, "tax.py": "# Tax.\n" + base["tax.py"]}, true},
		{"unreachable function", gittest.Files{"calc.py": strings.Replace(broken, "a + b", "b + a", 1), "tax.py": base["tax.py"] + "def unused():\n    pass\n"}, true},
		{"other test", gittest.Files{"test_calc.py": tests + "\ndef test_new():\n    pass\n"}, true},
		{"unread file", gittest.Files{"other.py": "x = 2\n"}, true},
		{"called function", gittest.Files{"tax.py": "def get_rate():\n    return 1\n"}, false},
		{"top-level code", gittest.Files{"tax.py": base["tax.py"] + "print()\n"}, false},
		{"decorated function", gittest.Files{"tax.py": base["tax.py"] + "@register\ndef hook():\n    pass\n"}, false},
		{"the test", gittest.Files{"test_calc.py": strings.Replace(tests, "== 6", "== 8", 1)}, false},
		{"data", gittest.Files{"rates.csv": "2\n"}, false},
	} {
		if actual := listCode(c.head); slices.Equal(actual, expected) != c.isSame {
			t.Errorf("%s: got %q, and %q without that edit", c.name, actual, expected)
		}
	}
}

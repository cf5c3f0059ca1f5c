package outline

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

var sampleSources = map[string]string{
	"a_test.go":  "package a\n\n// func TestComment() {}\nfunc TestA(t *testing.T) {\n\tt.Run(\"two words\", func(t *testing.T) { use('}', `{`) })\n}\n\nfunc (s *Suite) get() interface{} {\n\treturn 1\n}\n",
	"test_a.py":  "def test_a(\n    n,\n):\n    text = '''\ndef test_string(): pass\n'''\n\nclass TestB:\n    @mark.skip(reason='#')\n    async def test_a(self): pass\n",
	"a.test.ts":  "const a = (n) => n + 1\ndescribe('b', () => {\n  it.each([1])(\"it's [1]\", async function () { match(/[)'}]/) });\n  it('a', () => {})\n})\ntest('a', () => 1);\nload('a', options);\n",
	"lib.rs":     "fn get<'a>(s: &'a str) {}\nmod other;\nmod tests {\n    #[test]\n    fn a() {}\n}\n",
	"ATest.java": "class ATest {\n  @Test\n  void a(int n) throws Exception {\n  }\n}\n",
}

func describeDeclarations(declarations []*Declaration) string {
	var descriptions []string
	for _, d := range declarations {
		descriptions = append(descriptions, fmt.Sprintf("%s %d-%d", strings.ReplaceAll(d.QualifiedLabel(), "\x00", "."), d.StartLine, d.EndLine))
	}
	return strings.Join(descriptions, ", ")
}

func TestParse(t *testing.T) {
	for file, expected := range map[string]string{
		"a_test.go":  "TestA 4-6, TestA.two words 5-5, get 8-10",
		"test_a.py":  "test_a 1-4, TestB 8-10, TestB.test_a 9-10",
		"a.test.ts":  "a 1-1, b 2-5, b.it's [1] 3-3, b.a 4-4, a 6-6",
		"lib.rs":     "get 1-1, tests 3-6, tests.a 5-5",
		"ATest.java": "ATest 1-5, ATest.a 3-4",
	} {
		if actual := describeDeclarations(Parse(file, []byte(sampleSources[file])).Declarations); actual != expected {
			t.Errorf("%s: got %q, expected %q", file, actual, expected)
		}
	}
}

func TestResolveTest(t *testing.T) {
	for _, c := range []struct{ file, name, subtest, expected string }{
		{"a_test.go", "TestA", "two_words", "TestA.two words 5-5"},
		{"a_test.go", "TestA", "computed", "TestA 4-6"},
		{"a_test.go", "TestComment", "", ""},
		{"test_a.py", "test_a[x::y]", "", "test_a 1-4"},
		{"test_a.py", "TestB::test_a", "", "TestB.test_a 9-10"},
		{"test_a.py", "other_test_a", "", ""},
		{"a.test.ts", "a", "", "a 6-6"},
		{"a.test.ts", "b > a", "", "b.a 4-4"},
		{"a.test.ts", "b > it's [1]", "", "b.it's [1] 3-3"},
		{"lib.rs", "tests::a", "", "tests.a 5-5"},
		{"ATest.java", "a(int)[1]", "", "ATest.a 3-4"},
	} {
		declarations := Parse(c.file, []byte(sampleSources[c.file])).ResolveTest(c.name)
		for i, d := range declarations {
			declarations[i] = d.ResolveSubtest(c.subtest)
		}
		if actual := describeDeclarations(declarations); actual != c.expected {
			t.Errorf("%s in %s: got %q, expected %q", c.name, c.file, actual, c.expected)
		}
	}
}

func TestInsertExits(t *testing.T) {
	for _, c := range []struct{ file, source, expected string }{
		{"a.py", "def a():\n  return 1\ndef b(): pass\n", "def a():\n  __import__(\"os\")._exit(1)\n  return 1\ndef b(): __import__(\"os\")._exit(1); pass\n"},
		{"a.js", "const a = n => n;\nfunction b() {}\n", "const a = n => process.exit(1) || n;\nfunction b() {process.exit(1); }\n"},
		{"a.go", "func a() {}\n", ""},
	} {
		f := Parse(c.file, []byte(c.source))
		if actual := string(f.InsertExits(f.Declarations)); actual != c.expected {
			t.Errorf("%s: got %q, expected %q", c.file, actual, c.expected)
		}
	}
}

// Source from a change may be anything, so every function must accept random splices of the samples.
func TestMalformedSourceIsAccepted(t *testing.T) {
	random, files := rand.New(rand.NewPCG(1, 2)), slices.Sorted(maps.Keys(sampleSources))
	for range 20000 {
		var source string
		for range 1 + random.IntN(4) {
			sample := sampleSources[files[random.IntN(len(files))]]
			start := random.IntN(len(sample))
			source += sample[start : start+random.IntN(len(sample)-start+1)]
		}
		f := Parse(files[random.IntN(len(files))], []byte(source))
		f.InsertExits(f.Declarations)
		f.FormatCode((*Declaration).IsCalledOnlyByName)
		FindReachableNames([]*File{f, f.ParseComments()}, []string{"a"}, func(d *Declaration) bool { return d.Kind == Call })
		successors := MatchDeclarations([]FilePair{{f, f}})
		for _, d := range f.Declarations {
			if d.ListBodyWords(); successors[d].Declaration != d || d.StartLine > d.EndLine {
				t.Fatalf("in %q, %s is not its own successor or has no lines", source, describeDeclarations([]*Declaration{d}))
			}
		}
	}
}

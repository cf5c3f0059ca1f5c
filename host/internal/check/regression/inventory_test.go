package regression

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/result"
)

// fakeRevision maps paths to contents.
type fakeRevision map[string]string

func (r fakeRevision) ReadFile(file string) []byte {
	if content, exists := r[file]; exists {
		return []byte(content)
	}
	return nil
}

func (r fakeRevision) ListNames(dir string) (names []string) {
	for _, file := range slices.Sorted(maps.Keys(r)) {
		if path.Dir(file) == dir {
			names = append(names, path.Base(file))
		}
	}
	return names
}

// fakeSyntax formats the tests of one language. A format takes a name and a body.
type fakeSyntax struct {
	files                                                    [2]string
	test, skippedTest, uncollectedTest, helper, commentStart string
	getUnit                                                  func(file string) string
}

var fakeSyntaxes = []fakeSyntax{
	{[2]string{"a/a_test.go", "b/b_test.go"}, "func %s(t *T) {\n\t%s\n}\n", "func %s(t *T) {\n\tt.Skip()\n\t%s\n}\n", "func _%s(t *T) {\n\t%s\n}\n", "func %s(t *T) {\n\t%s\n}\n", "// ", path.Dir},
	{[2]string{"test_a.py", "test_b.py"}, "def %s():\n    %s\n", "@mark.skip\ndef %s():\n    %s\n", "def _%s():\n    %s\n", "def %s():\n    %s\n", "# ", path.Clean},
	{[2]string{"a.test.js", "b.test.js"}, "test('%s', () => { %s });\n", "test.skip('%s', () => { %s });\n", "if (slow) test('%s', () => { %s });\n", "function %s() { %s }\n", "// ", path.Clean},
}

// fakeProject is a pair of revisions, with the results that a framework would report for them.
type fakeProject struct {
	fakeSyntax
	baseFiles, headFiles fakeRevision
	base, head, restored lang.TestReport
}

// addHeadTest writes a test to the head's file at fileIndex, and reports it unless state is Absent.
func (p *fakeProject) addHeadTest(fileIndex int, format, name, body string, state lang.TestState) {
	p.headFiles[p.files[fileIndex]] += fmt.Sprintf(format, name, body)
	if state != lang.Absent {
		p.head.Tests = append(p.head.Tests, lang.TestResult{Unit: p.getUnit(p.files[fileIndex]), Name: name, State: state})
	}
}

func (p *fakeProject) buildInventory() *inventory {
	var changedFiles []*git.File
	for _, file := range p.files {
		changedFiles = append(changedFiles, &git.File{Path: file, Status: git.Modified})
		p.head.Tests = append(p.head.Tests, lang.TestResult{Unit: p.getUnit(file), State: lang.Passed})
	}
	inv, isTrue := newInventory(&p.head, func(unit string) string { return unit }), func(string) bool { return true }
	inv.base, inv.restored, inv.hasEditedTests = &p.base, &p.restored, true
	inv.tree = newTestTree(p.baseFiles, p.headFiles, changedFiles, isTrue, inv.isHeadUnit, isTrue)
	return inv
}

// fakeEdits lists what a change can do to a test, with the severity if its base version fails on the head and if it cannot run.
var fakeEdits = []struct {
	description        string
	ifFailed, ifNotRun result.Severity
	apply              func(p *fakeProject, fileIndex int, name, body string)
}{
	{"keep", result.Note, "", func(p *fakeProject, _ int, name, body string) { p.addHeadTest(0, p.test, name, body, lang.Passed) }},
	{"move", result.Note, "", func(p *fakeProject, _ int, name, body string) { p.addHeadTest(1, p.test, name, body, lang.Passed) }},
	{"rename and update", result.Note, "", func(p *fakeProject, fileIndex int, name, body string) {
		p.addHeadTest(fileIndex, p.test, "TestNew"+name[4:], strings.Replace(body, "expected", "updated", 1), lang.Passed)
	}},
	{"turn into a helper", result.Note, "", func(p *fakeProject, fileIndex int, name, body string) {
		p.addHeadTest(fileIndex, p.helper, "check"+name, body, lang.Absent)
		p.addHeadTest(fileIndex, p.test, "TestCaller"+name[4:], "check"+name+"()", lang.Passed)
	}},
	{"skip", result.Error, result.Error, func(p *fakeProject, fileIndex int, name, body string) {
		p.addHeadTest(fileIndex, p.skippedTest, name, body, lang.Skipped)
	}},
	{"rename and skip", result.Error, result.Error, func(p *fakeProject, fileIndex int, name, body string) {
		p.addHeadTest(fileIndex, p.skippedTest, "TestBroken"+name[4:], body, lang.Skipped)
	}},
	{"deselect", result.Error, result.Error, func(p *fakeProject, fileIndex int, name, body string) {
		p.addHeadTest(fileIndex, p.test, name, body, lang.Absent)
	}},
	{"take out of collection", result.Error, result.Error, func(p *fakeProject, fileIndex int, name, body string) {
		p.addHeadTest(fileIndex, p.uncollectedTest, name, body, lang.Absent)
	}},
	{"comment out", result.Error, "", func(p *fakeProject, _ int, name, body string) {
		for line := range strings.Lines(fmt.Sprintf(p.test, name, body)) {
			p.headFiles[p.files[0]] += p.commentStart + line
		}
	}},
	{"delete", result.Warning, "", func(*fakeProject, int, string, string) {}},
	{"delete and mention", result.Warning, "", func(p *fakeProject, fileIndex int, name, _ string) {
		p.headFiles[p.files[0]] += p.commentStart + name + " was removed.\n"
		p.addHeadTest(fileIndex, p.test, name+"IsGone", "absent('"+name+"')", lang.Passed)
	}},
	{"delete and add a skipped test", result.Warning, "", func(p *fakeProject, fileIndex int, name, _ string) {
		p.addHeadTest(fileIndex, p.skippedTest, name+"OnWindows", "check(windows(), 1)", lang.Skipped)
	}},
}

// Whatever happens to the other tests of a project, the result of a test depends only on its own edit and outcomes.
func TestEachTestIsAccountedForIndependently(t *testing.T) {
	for seed := range uint64(600) {
		random := rand.New(rand.NewPCG(seed, 1))
		p := &fakeProject{fakeSyntax: fakeSyntaxes[seed%3], baseFiles: fakeRevision{}, headFiles: fakeRevision{}}
		p.baseFiles[p.files[1]], p.headFiles[p.files[0]], p.headFiles[p.files[1]] = "", "", ""
		expected, descriptions := map[lang.TestID]result.Severity{}, map[lang.TestID]string{}
		for _, n := range random.Perm(1 + random.IntN(8)) {
			id := lang.TestID{Unit: p.getUnit(p.files[0]), Name: fmt.Sprintf("Test%c", 'A'+n)}
			body := strings.ReplaceAll("check(computeN(firstN, secondN, thirdN), expectedN)", "N", fmt.Sprint(n))
			edit, restoredState := fakeEdits[random.IntN(len(fakeEdits))], []lang.TestState{lang.Passed, lang.Failed, lang.Absent}[random.IntN(3)]
			p.baseFiles[p.files[0]] += fmt.Sprintf(p.test, id.Name, body)
			p.base.Tests = append(p.base.Tests, lang.TestResult{TestID: id, State: lang.Passed})
			p.restored.Tests = append(p.restored.Tests, lang.TestResult{TestID: id, State: restoredState})
			edit.apply(p, random.IntN(2), id.Name, body)
			expected[id], descriptions[id] = map[lang.TestState]result.Severity{lang.Failed: edit.ifFailed, lang.Absent: edit.ifNotRun}[restoredState], edit.description
		}
		random.Shuffle(len(p.head.Tests), reflect.Swapper(p.head.Tests))
		inv := p.buildInventory()
		silenced := inv.listSilencedTests()
		for id, severity := range expected {
			account := testAccount{edit: inv.classifyEdit(id, lang.Span{}), restoredState: p.restored.FindTest(id).State}
			isSilenced := severity == result.Error && account.restoredState == lang.Absent
			if actual := decideSeverity(account); actual != severity || slices.Contains(silenced, id) != isSilenced {
				t.Fatalf("seed %d: %s (%s) gave %+v, severity %q and silenced %v; expected %q. The head is %v", seed, id.Name, descriptions[id], account, actual, silenced, severity, p.headFiles)
			}
		}
	}
}

func TestSeverityProperties(t *testing.T) {
	for _, edit := range []testEdit{testUnchanged, testRewritten, testReplaced, testSkipped, testDisabled, testCommentedOut, testDeleted} {
		for _, state := range []lang.TestState{lang.Absent, lang.Passed, lang.Skipped, lang.Failed} {
			for flags := range 4 {
				account := testAccount{edit, state, flags&1 != 0, flags&2 != 0}
				severity, isInTree := decideSeverity(account), edit == testSkipped || edit == testDisabled
				for property, holds := range map[string]bool{
					"a passing base version clears the test":      state != lang.Passed || severity == "",
					"a test in the tree must count or pass":       !isInTree || state == lang.Passed || severity == result.Error,
					"any other report needs a failure":            isInTree || state == lang.Failed || severity == "",
					"a test is deleted freely with its code":      edit != testDeleted || !account.isCodeRemoved || severity == "",
					"a deleted test of untested code is an error": edit != testDeleted || state != lang.Failed || flags != 2 || severity == result.Error,
					"deleting is never milder than rewriting":     account.isCodeRemoved || edit != testDeleted || severity.IsAtLeast(decideSeverity(testAccount{testRewritten, state, false, account.isCodeUntested})),
				} {
					if !holds {
						t.Errorf("%+v has the severity %q, but %s", account, severity, property)
					}
				}
			}
		}
	}
}

func TestClassifyEditOfCases(t *testing.T) {
	const source = "@parametrize('n', CASES)\ndef test_n(n):\n    assert f(n)\n"
	// Each result is a parameter, and "s" if it is skipped.
	newReport := func(results string) (report lang.TestReport) {
		for field := range strings.FieldsSeq(results) {
			parameter, isSkipped := strings.CutSuffix(field, "s")
			report.Tests = append(report.Tests, lang.TestResult{Unit: "test_a.py", Name: "test_n[" + parameter + "]", State: map[bool]lang.TestState{false: lang.Passed, true: lang.Skipped}[isSkipped]})
		}
		return report
	}
	for _, c := range []struct {
		name, base, head, headWithBaseConfig string
		expected                             testEdit
	}{
		{"new values", "1 2", "3 4", "", testRewritten},
		{"case removed", "1 2", "2", "2", testRewritten},
		{"case deselected", "1 2", "2", "1 2", testDisabled},
		{"new value is skipped", "1 2", "2 3s", "", testSkipped},
		{"skipped case has a new value too", "1 2s", "3 4s", "", testRewritten},
		{"only the skipped case is left", "1 2s", "2s", "", testDeleted},
	} {
		p := &fakeProject{fakeSyntax: fakeSyntaxes[1], baseFiles: fakeRevision{"test_a.py": source}, headFiles: fakeRevision{"test_a.py": source}, base: newReport(c.base), head: newReport(c.head)}
		inv := p.buildInventory()
		inv.headWithBaseConfig = new(newReport(c.headWithBaseConfig))
		if actual := inv.classifyEdit(p.base.Tests[0].TestID, lang.Span{}); actual != c.expected {
			t.Errorf("%s: got %q, expected %q", c.name, actual, c.expected)
		}
	}
}

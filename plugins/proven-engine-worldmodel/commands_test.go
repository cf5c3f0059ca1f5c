package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/proven/proven/sdk"
)

// tryCommand runs a command line such as "file a.go at=2026-03-01 json", with input as its standard input.
func (f *fixture) tryCommand(line string, input []byte) (string, error) {
	words := strings.Fields(line)
	req := &sdk.CommandRequest{Repository: f.repository, Name: words[0], Options: map[string]string{}, Input: input, Actor: "Dev"}
	for _, word := range words[1:] {
		if name, value, ok := strings.Cut(word, "="); ok {
			req.Options[name] = value
		} else if word == "json" {
			req.Json = true
		} else {
			req.Args = append(req.Args, []byte(word))
		}
	}
	response, err := f.Command(f.Context(), req)
	return string(response.GetOutput()), err
}

func (f *fixture) runCommand(line string) string {
	f.Helper()
	output, err := f.tryCommand(line, nil)
	if err != nil {
		f.Fatalf("%s: %v", line, err)
	}
	return output
}

// assertOutput compares the output of a command line with expectedRows, ignoring timestamps, headers and
// padding.
func (f *fixture) assertOutput(line string, expectedRows ...string) {
	f.Helper()
	actual := regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d +|(?m:^[A-Z ]+\n)`).ReplaceAllString(f.runCommand(line), "")
	if actual = regexp.MustCompile(` +`).ReplaceAllString(actual, " "); actual != strings.Join(expectedRows, "\n")+"\n" {
		f.Errorf("%s:\n%s\nexpected:\n%s", line, actual, strings.Join(expectedRows, "\n"))
	}
}

// foldSampleReviews folds five reviews that include a rename, a dismissal and two pairs of similar titles.
func (f *fixture) foldSampleReviews() *fixture {
	tool := newProvedVerdict("a.go", "TestPut fails")
	tool.Reviewer = ""
	f.foldReview("x", "a.go +z.go", tool, newProvedVerdict("a.go", "Put leaks it"), newVerdict(sdk.Outcome_OUTCOME_REFUTED, "z.go", "races"))
	f.foldReview("x", "a.go +z.go +é/a +é/b +é/caf\xe9", tool, newVerdict(sdk.Outcome_OUTCOME_DISMISSED, "a.go", "Put leaks it"))
	f.foldReview("y", "a.go>b.go z.go", newProvedVerdict("b.go", "Get is wrong"))
	f.foldReview("y", "a.go>b.go z.go", newProvedVerdict("b.go", "Got is wrung"))
	f.foldReview("w", "z.go", newVerdict(sdk.Outcome_OUTCOME_UNPROVEN, "z.go", "Put leaks it"), newVerdict(sdk.Outcome_OUTCOME_UNPROVEN, "z.go", "Put leaks it!"))
	return f
}

func (f *fixture) assertSampleOutput() {
	f.Helper()
	f.assertOutput("reviews limit=2", "w head5 backend pass 1 0 0 -", "y head4 backend pass 2 1 0 -")
	f.assertOutput("stats", "(tools) backend 1 0 0 0 0 0 0", "a backend 2 1 1 2 10 500 50")
	f.assertOutput("hotspots", "3 2 b.go", "0 3 z.go", `0 1 "\u00e9/caf\xe9"`, "0 1 é/a", "0 1 é/b")
	f.assertOutput("file b.go", "b.go, formerly a.go", "",
		"proved b.goGot is wrung 7 Got is wrung -", "proved b.goGet is wrong 7 Get is wrong -",
		"dismissed a.goPut leaks it 7 Put leaks it -", "proved a.goTestPut fails 7 TestPut fails -", "",
		"renamed y base-of- b.go", "modified x base-of- a.go")
	f.assertOutput("file a.go at=2026-03-01T01:00:00Z", "a.go", "",
		"proved a.goPut leaks it 7 Put leaks it -", "proved a.goTestPut fails 7 TestPut fails -", "", "modified x base-of- a.go")
	f.assertHistory("z", "b.go", "Got is wrung", "Get is wrong", "TestPut fails")
}

func TestOutputIsStableAfterRefoldRebuildAndImport(t *testing.T) {
	f := newFixture(t, t.TempDir()).foldSampleReviews()
	f.assertSampleOutput()
	log := f.runCommand("export")
	f.reviewCount = 0
	f.foldSampleReviews()
	if _, err := f.db.Exec("DELETE FROM edges; DELETE FROM entities"); err != nil {
		t.Fatal(err)
	}
	f.runCommand("rebuild")
	f.assertSampleOutput()
	if f.runCommand("export") != log {
		t.Error("the log changed")
	}

	utf16Log, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(log, "\n", "\r\n"))
	for _, input := range []string{log, "\ufeff" + strings.TrimSpace(log), utf16Log} {
		other := newFixture(t, t.TempDir())
		if _, err := other.tryCommand("import", []byte(input)); err != nil || other.runCommand("export") != log {
			t.Fatalf("the import differs: %v", err)
		}
		other.assertSampleOutput()
	}
}

func TestEverySQLiteFormatIsReadable(t *testing.T) {
	paths, _ := filepath.Glob("testdata/format-*.db")
	if len(paths) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, path := range paths {
		dir := t.TempDir()
		stored, _ := os.ReadFile(path)
		if err := os.WriteFile(filepath.Join(dir, "world.db"), stored, 0o600); err != nil {
			t.Fatal(err)
		}
		f := newFixture(t, dir)
		f.assertSampleOutput()
		f.runCommand("rebuild")
		f.assertSampleOutput()
	}
}

func TestMergeAndSeparateSimilarTitles(t *testing.T) {
	f := newFixture(t, t.TempDir()).foldSampleReviews()
	var pairs []struct{ ID, State string }
	if err := json.Unmarshal([]byte(f.runCommand("merges json")), &pairs); err != nil || len(pairs) != 2 || pairs[0].State != "merged" || pairs[1].State != "pending" {
		t.Fatalf("merges: %v, %v", pairs, err)
	}
	f.runCommand("merge " + pairs[1].ID)
	f.assertHistory("z", "b.go", "Got is wrung", "TestPut fails")
	f.runCommand("separate " + pairs[1].ID)
	f.assertSampleOutput()
	if audit := f.runCommand("audit limit=1"); !strings.Contains(audit, "apart") || !strings.Contains(audit, "Dev") {
		t.Errorf("audit: %s", audit)
	}
}

func TestDismissalIsImmediateAndReversible(t *testing.T) {
	f := newFixture(t, t.TempDir())
	f.foldReview("x", "a.go", newProvedVerdict("a.go", "leaks"), newProvedVerdict("a.go", "leaks and races"))
	f.runCommand("dismiss unknown reason=no")
	f.runCommand("dismiss a.goleaks reason=meant")
	f.assertOutput("stats", "a backend 1 0 1 0 2 100 10")
	f.assertHistory("z", "a.go", "leaks and races")
	f.runCommand("undismiss a.goleaks")
	f.assertOutput("stats", "a backend 2 0 0 0 2 100 10")
}

func TestEmptyListsAreEmptyInJSON(t *testing.T) {
	f := newFixture(t, t.TempDir())
	for _, line := range []string{"reviews", "stats", "hotspots", "merges", "audit", "file a.go"} {
		if output := f.runCommand(line + " json"); !strings.Contains(output, "[]") || strings.Contains(output, "null") {
			t.Errorf("%s: %s", line, output)
		}
	}
}

func TestCommandErrorsReportCause(t *testing.T) {
	f := newFixture(t, t.TempDir()).foldSampleReviews()
	invalidExport := strings.Replace(f.runCommand("export"), `"files":2`, `"files":"two"`, 1)
	for line, expected := range map[string]string{
		"file a.go at=01/02/2026": `--at is "01/02/2026"`, "reviews limit=-1": `--limit is "-1"`,
		"merge 12": `merge "12" not found`, "import": "nothing was imported: line 3",
	} {
		if _, err := f.tryCommand(line, []byte(invalidExport)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: %v; expected %s", line, err, expected)
		}
	}
}

// FuzzImport checks that no import, whether accepted or rejected, causes a later command to fail.
func FuzzImport(fuzzer *testing.F) {
	fuzzer.Add(`{"subject":{"type":"change","key":"c"},"source":{"kind":"review","at":"2020-01-01T12:00:00Z"},"attrs":{"files":"R0 b\ta\nM9 c\n"}}`)
	fuzzer.Fuzz(func(t *testing.T, line string) {
		f := newFixture(t, t.TempDir())
		_, _ = f.tryCommand("import", []byte(f.runCommand("export")+line))
		for _, command := range []string{"reviews", "file b", "hotspots", "stats", "merges", "rebuild"} {
			f.runCommand(command)
		}
	})
}

func TestParseTimeReturnsEndOfPeriod(t *testing.T) {
	for text, next := range map[string]time.Time{
		"2026-03-01":                time.Date(2026, 3, 2, 0, 0, 0, 0, time.Local),
		"2026-03-01 14:30":          time.Date(2026, 3, 1, 14, 31, 0, 0, time.Local),
		"2026-03-01 14:30:05":       time.Date(2026, 3, 1, 14, 30, 6, 0, time.Local),
		"2026-03-01T14:30:05+01:00": time.Date(2026, 3, 1, 13, 30, 6, 0, time.UTC),
		"2026-03-01T14:30:05.5Z":    time.Date(2026, 3, 1, 14, 30, 5, 5e8+1, time.UTC),
	} {
		if actual, err := parseTime(text); err != nil || next.Sub(actual) != 1 {
			t.Errorf("%s: %v, %v", text, actual, err)
		}
	}
}

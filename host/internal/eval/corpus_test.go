package eval

import (
	"slices"
	"strings"
	"testing"
)

func TestParseCorpus(t *testing.T) {
	cases, err := parseCorpus("\uFEFF# a comment\r\n\r\n\"git@host:o/n.git\"\tABCDEF1\t\t\r\n../clone\tabcdef2\tabcdef3\tTestX", "/a/b")
	expected := []Case{{Repository: "git@host:o/n.git", Commit: "ABCDEF1"}, {"/a/clone", "abcdef2", "abcdef3", "TestX"}}
	if err != nil || !slices.Equal(cases, expected) || cases[0].Name() != "o+n@ABCDEF1" {
		t.Errorf("got %v, %v", cases, err)
	}
	for _, invalidLine := range []string{"r abcdef1", "r\t--all", "r\tabcdef1\tTestX", "r\tabcdef1\t\tTestX", "r\tabcdef1\tabcdef2\tTestX\tmore"} {
		if _, err := parseCorpus("\n"+invalidLine, "/"); err == nil || !strings.Contains(err.Error(), "line 2") {
			t.Errorf("%q gave %v", invalidLine, err)
		}
	}
}

func FuzzParseCorpus(f *testing.F) {
	f.Add("https://host/../..\tabcdef1\tabcdef2\tTestX\n")
	f.Fuzz(func(t *testing.T, text string) {
		cases, _ := parseCorpus(text, "/")
		for _, c := range cases {
			if strings.Contains(c.Name(), "/") || strings.HasPrefix(c.Commit, "-") || strings.HasPrefix(c.FixCommit, "-") {
				t.Errorf("%+v would escape the clone directory or be parsed as a flag", c)
			}
		}
	})
}

// Tuning on a repository would inflate the results for its other commits.
func TestCorpusSplitsShareNoRepository(t *testing.T) {
	splitByRepository := map[string]string{}
	for _, file := range []string{"tuning", "held-out"} {
		cases, err := ReadCorpus("../../../corpus/" + file + ".tsv")
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range cases {
			if other, seen := splitByRepository[c.Repository]; seen && other != file {
				t.Errorf("%s is in both splits", c.Repository)
			}
			splitByRepository[c.Repository] = file
		}
	}
}

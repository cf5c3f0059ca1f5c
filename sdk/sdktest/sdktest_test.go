package sdktest_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/proven/proven/sdk"
	"github.com/proven/proven/sdk/sdktest"
)

func TestChangeParsesArchive(t *testing.T) {
	c := sdktest.Change(t, `First
Second
-- base/same --
a
-- head/same --
a
-- base/deleted --
a
-- base/old --
a
-- head/new from old --
a
b
-- head/added --
@@ -1,1 +1,1 @@
`)
	var actual []string
	for _, f := range c.Files {
		actual = append(actual, fmt.Sprintf("%s %s %s", f.Status, f.Path, f.OldPath))
		for line, text := range f.Added() {
			actual = append(actual, fmt.Sprintf("%d:%s", line, text))
		}
	}
	expected := []string{"STATUS_ADDED added ", "1:@@ -1,1 +1,1 @@", "STATUS_DELETED deleted ", "STATUS_RENAMED new old", "2:b"}
	if !slices.Equal(actual, expected) || !slices.Equal(c.Subjects, []string{"First", "Second"}) {
		t.Errorf("got %q with the subjects %q", actual, c.Subjects)
	}
}

// errorRecorder is a testing.TB that records Errorf messages instead of failing the test.
type errorRecorder struct {
	testing.TB
	messages []string
}

func (r *errorRecorder) Errorf(format string, args ...any) {
	r.messages = append(r.messages, fmt.Sprintf(format, args...))
}

func TestAnalyzeReportsMissingAndUnexpectedResults(t *testing.T) {
	analyzer := sdk.EachFile(func(context.Context, *sdk.File) ([]*sdk.Finding, error) {
		return []*sdk.Finding{{Rule: "r", StartLine: 1, Title: "one"}, {Rule: "r", StartLine: 2, Title: "two"}}, nil
	})
	recorder := &errorRecorder{TB: t}
	sdktest.Analyze(recorder, sdk.Engine{Analyzer: analyzer}, "-- head/a --\nx\ny\n-- want --\na:1: error r\na:2: warning r\n")
	if expected := []string{"missing:    a:2: warning r", "unexpected: a:2: error r: two"}; !slices.Equal(recorder.messages, expected) {
		t.Errorf("got %q, expected %q", recorder.messages, expected)
	}
}

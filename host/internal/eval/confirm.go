package eval

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/pathclass"
	"github.com/proven/proven/host/internal/proof"
)

// ConfirmRegression returns an error unless c's test, or a subtest, passes on the parent of c.Commit and fails on it.
func ConfirmRegression(ctx context.Context, c Case, o Options) error {
	req, err := o.newRequest(ctx, c)
	if err != nil {
		return err
	}
	fix, err := openCommitSession(ctx, withCommit(req, c.FixCommit))
	if err != nil {
		return err
	}
	defer fix.Close()
	regression, err := openCommitSession(ctx, req)
	if err != nil {
		return err
	}
	defer regression.Close()
	for _, runner := range fix.runners {
		for _, f := range slices.Backward(fix.change.Files) {
			if isTestSource(runner, f.Path) && runner.DeclaresTest(fix.head.ReadFile(f.Path), c.TestName) {
				return regression.confirmTest(ctx, runner, fix, f.Path, c.TestName)
			}
		}
	}
	return fmt.Errorf("no test file that the fix changes declares the test %q", c.TestName)
}

func isTestSource(runner lang.Runner, file string) bool {
	return runner.IsTestFile(file) && !pathclass.HasDirectory(file, "testdata")
}

// confirmTest runs the test called name, which fix declares in testFile, on c's commit and its parent.
func (c commitSession) confirmTest(ctx context.Context, runner lang.CorpusRunner, fix commitSession, testFile, name string) error {
	tests, testData := proof.FileContents{}, proof.FileContents{}
	for _, f := range fix.change.Files {
		if pathclass.HasDirectory(f.Path, "testdata") {
			testData[f.Path] = fix.head.ReadFile(f.Path)
		} else if runner.IsTestFile(f.Path) {
			tests[f.Path] = fix.head.ReadFile(f.Path)
		}
	}
	c.base, c.head = c.base.WithOverlay(testData), c.head.WithOverlay(testData)
	test := lang.TestID{Unit: path.Dir(testFile), Name: name}
	err := c.checkRegression(ctx, runner, tests, test)
	if err != nil {
		// The fix's other tests may need code that the commit does not have.
		if extracted, extractErr := runner.ExtractTest(fix.head, c.head, testFile, name); extractErr == nil {
			err = c.checkRegression(ctx, runner, extracted, test)
		}
	}
	return err
}

func (c commitSession) checkRegression(ctx context.Context, runner lang.CorpusRunner, files proof.FileContents, test lang.TestID) error {
	dir := runner.FindProjectDir(c.head, test.Unit)
	var reports []*lang.TestReport
	for _, snapshot := range []*execution.Snapshot{c.base, c.head} {
		report, err := runner.RunTests(ctx, snapshot.WithOverlay(files), lang.Selection{Dir: dir, Timeout: 20 * time.Second}.WithOnlyTests(test))
		if err != nil {
			return err
		} else if len(report.BuildErrors) > 0 {
			return fmt.Errorf("%s does not build: %.300s", test.Name, strings.Join(strings.Fields(report.BuildErrors[0].Output), " "))
		}
		reports = append(reports, report)
	}
	passedOnBase := func(t lang.TestResult) bool { return reports[0].FindTest(t.TestID).State == lang.Passed }
	switch {
	case slices.ContainsFunc(reports[1].FailedTests(), passedOnBase):
		return nil
	case len(reports[1].FailedTests()) == 0:
		return fmt.Errorf("%s does not fail on the commit", test.Name)
	}
	return fmt.Errorf("%s does not pass on the parent", test.Name)
}

package regression

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/check/regression/outline"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/pathclass"
	"github.com/proven/proven/host/internal/sandbox"
)

// maxDigestRuns is the number of findings of a project whose tests are rerun to record the code that they execute.
const maxDigestRuns = 8

var (
	// varyingTextPattern matches what differs between runs, machines or positions in a file: source locations, temporary and other
	// absolute paths, times, durations, UUIDs, addresses, ports, and the numbers of goroutines and processes.
	varyingTextPattern = check.CompileRegexpLazily(strings.Join([]string{
		`[^\s"'()\[\]]+\.[A-Za-z]\w*(:\[?\d+([:,]\d+)?\]?)+`,
		`File "[^"]*", line \d+|\(line \d+\)`,
		`\B/[\w.@+-]+(/[^\s"'():]+)+`,
		`\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d\S*|\d\d:\d\d:\d\d\S*`,
		`\(\d+(\.\d+)? ?m?s\)|\b\d+\.\d+ ?[nµm]?s\b`,
		`\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b0x[0-9a-f]{6,}\b|\+0x[0-9a-f]+`,
		`(127\.0\.0\.1|localhost|\[::1?\]):\d+|goroutine \d+|' \(\d+\) panicked|\(node:\d+\)`,
	}, "\n"))
)

// normalizeOutput returns the words of output, without those that vary between runs.
func normalizeOutput(output string) string {
	return strings.Join(strings.Fields(varyingTextPattern().ReplaceAllString(output, "_")), " ")
}

// mergeOutputs returns what two runs of a failing test both print, so that a random value is left out.
func mergeOutputs(first, second string) string {
	firstWords, secondWords := strings.Fields(normalizeOutput(first)), strings.Fields(normalizeOutput(second))
	if len(firstWords) != len(secondWords) {
		return ""
	}
	for i := range firstWords {
		if firstWords[i] != secondWords[i] {
			firstWords[i] = "_"
		}
	}
	return strings.Join(firstWords, " ")
}

// failureDigester computes the FailureDigests of the findings of one project.
type failureDigester struct {
	check.Comparison
	runCount int
}

// executedCode is what a run of failing tests is known to have executed.
type executedCode struct {
	failures []*Failure
	// inputPaths holds the paths on which the tests depend, and is nil if they are unknown.
	inputPaths []string
	blocks     []lang.CoverageBlock
}

// digestFailures returns digests of the output of failures and of the changed code that they execute. The first is
// the most precise. The last needs no recording, so it matches a dismissal from a machine that cannot record.
func (d *failureDigester) digestFailures(ctx context.Context, failures []*Failure) (digests []string) {
	if !d.Base.IsBase() {
		return nil
	}
	executed, repeat := executedCode{failures: failures}, &lang.TestReport{}
	isRepeatable := !slices.ContainsFunc(failures, func(f *Failure) bool { return f.IsNondeterministic() || f.HasDataRace })
	if isRepeatable && d.runCount < maxDigestRuns {
		d.runCount++
		executed, repeat = d.recordFailures(ctx, failures)
	}
	var outputs []string
	for _, f := range failures {
		if isRepeatable && !f.hasUnstableID {
			repeatOutput := cmp.Or(repeat.FindTest(f.TestID).Output, f.Output)
			if f.Crashed && f.Case != "" && repeat.FindTest(f.TestID).State == lang.Failed { // as in FilterLeafFailures
				repeatOutput = FilterLeafFailures([]*Failure{{TestResult: repeat.FindTest(f.Parent())}, {TestResult: repeat.FindTest(f.TestID)}})[0].Output
			}
			outputs = append(outputs, mergeOutputs(d.Head.RelativizePaths(f.Output), d.Head.RelativizePaths(repeatOutput)))
		}
	}
	digests = append(digests, hashParts(outputs, d.listChangedCode(executed)))
	executed.inputPaths = nil
	return slices.Compact(append(digests, hashParts(outputs, d.listChangedCode(executed))))
}

func hashParts(outputs, code []string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q %q", outputs, code)))
}

// recordFailures reruns failures with a recording and, if the runner has it, coverage. What an error leaves unknown counts as executed.
func (d *failureDigester) recordFailures(ctx context.Context, failures []*Failure) (executedCode, *lang.TestReport) {
	executed, ids := executedCode{failures: failures}, listTestIDs(failures)
	selection := failures[0].reproducingSelection
	if !slices.ContainsFunc(failures, func(f *Failure) bool { return len(f.reproducingSelection.IncludedTests) == 0 }) {
		selection = selection.WithOnlyTests(ids...)
	} else {
		selection = selection.WithUnitsOf(ids...)
	}
	for _, file := range d.Change.Files {
		if file.Status != git.Deleted && d.Runner.Info().IsSourceFile(file.Path) && !d.Runner.IsTestFile(file.Path) {
			selection.CoveragePaths = append(selection.CoveragePaths, file.Path)
		}
	}
	recorded, recording := d.Head.WithRecording()
	report, err := d.Runner.RunTests(ctx, recorded, selection)
	if err != nil {
		return executed, &lang.TestReport{}
	} else if slices.ContainsFunc(failures, func(f *Failure) bool { return !f.hasUnstableID && report.FindTest(f.TestID).State != lang.Failed }) {
		return executed, report
	}
	if len(report.AbortedUnits) == 0 && slices.ContainsFunc(report.CoverageBlocks, func(b lang.CoverageBlock) bool { return b.IsExecuted }) {
		executed.blocks = report.CoverageBlocks
	}
	if log, isComplete := recording.Log(); isComplete {
		for _, unit := range lang.ListDistinctKeys(ids, func(id lang.TestID) string { return id.Unit }) {
			executed.inputPaths = append(executed.inputPaths, d.listInputPaths(log.ListInputs(unit))...)
		}
	}
	return executed, report
}

// listChangedCode returns, sorted, the head's code in each file in which the change edits something that
// may have been executed. It has no path, comment or line number, so a rename or a shift does not alter it.
func (d *failureDigester) listChangedCode(executed executedCode) (code []string) {
	isOmitted := d.findUnexecuted(executed)
	format := func(snapshot *execution.Snapshot, file string, entry git.Entry) string {
		content := snapshot.ReadFile(file)
		switch {
		case content == nil && !entry.Mode.IsRegular():
			return entry.ID // a link, a submodule or no file
		case d.Runner.Info().IsSourceFile(file) && !pathclass.IsTestData(file):
			return outline.Parse(file, content).FormatCode(isOmitted)
		}
		return fmt.Sprintf("%x", sha256.Sum256(content))
	}
	for _, file := range d.Change.Files {
		if executed.mayDependOn(file) {
			if headCode := format(d.Head, file.Path, file.New); headCode != format(d.Base, file.BasePath(), file.Old) {
				code = append(code, headCode)
			}
		}
	}
	slices.Sort(code)
	return code
}

// mayDependOn reports whether the change to file can affect the run.
func (e executedCode) mayDependOn(file *git.File) bool {
	if e.inputPaths == nil {
		return !pathclass.IsOrdinaryDocument(file.Path) && !pathclass.IsWithin(".proven", file.Path) // a committed dismissal must not end itself
	}
	// A link or a submodule is a parent of what is read.
	return slices.ContainsFunc(e.inputPaths, func(input string) bool { return pathclass.IsWithin(file.Path, input) })
}

// findUnexecuted returns a predicate for the declarations, on either revision, that the run cannot have executed: the
// functions that its coverage excludes, other tests, and the functions that none of the code which it read can reach.
func (d *failureDigester) findUnexecuted(executed executedCode) func(*outline.Declaration) bool {
	type key struct{ path, label string }
	headPaths := map[string]string{}
	for _, file := range d.Change.Files {
		headPaths[file.BasePath()] = file.Path
	}
	getKey := func(declaration *outline.Declaration) key {
		return key{cmp.Or(headPaths[declaration.File.Path], declaration.File.Path), declaration.QualifiedLabel()}
	}
	isExecuted, files, testLabels := map[key]bool{}, d.parseInputs(executed), []string{}
	for _, file := range files {
		blocks := slices.DeleteFunc(slices.Clone(executed.blocks), func(b lang.CoverageBlock) bool { return b.Path != file.Path })
		for _, declaration := range file.Declarations {
			span := lang.Span{Path: file.Path, StartLine: declaration.StartLine, EndLine: declaration.EndLine}
			for _, block := range blocks {
				if declaration.Kind == outline.Function && block.Overlaps(span) {
					isExecuted[getKey(declaration)] = isExecuted[getKey(declaration)] || block.IsExecuted
				}
			}
		}
		for _, f := range executed.failures {
			if tests := file.ResolveTest(f.Name); len(tests) > 0 && d.Runner.IsTestFile(file.Path) {
				testLabels = append(testLabels, tests[0].Label)
			}
		}
	}
	areTestsKnown := len(testLabels) >= len(executed.failures) && !slices.ContainsFunc(executed.failures, func(f *Failure) bool { return len(f.reproducingSelection.IncludedTests) == 0 })
	isOtherTest := func(declaration *outline.Declaration) bool {
		isAncestor := func(f *Failure) bool { return strings.Contains(f.Name, declaration.Label) }
		return areTestsKnown && declaration.Kind == outline.Call && slices.ContainsFunc(executed.failures, func(f *Failure) bool { return f.Unit == getKey(declaration).path }) && !slices.ContainsFunc(executed.failures, isAncestor)
	}
	isReachable := outline.FindReachableNames(files, testLabels, isOtherTest)
	return func(declaration *outline.Declaration) bool {
		if hasRun, isMeasured := isExecuted[getKey(declaration)]; isMeasured {
			return !hasRun
		}
		return isOtherTest(declaration) || areTestsKnown && executed.inputPaths != nil && declaration.IsCalledOnlyByName() && !isReachable[declaration.Label]
	}
}

// parseInputs returns the outlines of the head's source files that the run read or, if those are unknown, that the change edits.
func (d *failureDigester) parseInputs(executed executedCode) (files []*outline.File) {
	paths := lang.ListDistinctKeys(d.Change.Files, func(file *git.File) string { return file.Path })
	if executed.inputPaths != nil {
		paths = slices.Compact(slices.Sorted(slices.Values(executed.inputPaths)))
	}
	for _, file := range paths {
		if d.Runner.Info().IsSourceFile(file) {
			files = append(files, outline.Parse(file, d.Head.ReadFile(file)))
		}
	}
	return files
}

// listInputPaths returns the paths in the tree whose content accesses depend on.
func (d *failureDigester) listInputPaths(accesses []sandbox.Access) (paths []string) {
	for _, access := range accesses {
		switch {
		case path.IsAbs(access.Name):
		case access.Kind == sandbox.AccessGlob:
			paths = slices.Concat(paths, d.Head.ListMatchingFiles(access), d.Base.ListMatchingFiles(access))
		case access.IsRead() || d.Change.File(access.Name) != nil && !d.Head.HasPath(access.Name): // a deleted file can only be looked up
			paths = append(paths, access.Name)
		}
	}
	return paths
}

package regression

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/check/regression/outline"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/pathclass"
)

// changedCode relates the failure of a base test to the source code that the change edits.
type changedCode struct {
	run *baseTestRun
	// listPairs parses the changed source files, and isAnyFunctionExecuted runs the head's tests. Each does so once.
	listPairs             func() []outline.FilePair
	isAnyFunctionExecuted func() bool
}

func newChangedCode(ctx context.Context, r *baseTestRun) *changedCode {
	code, c := &changedCode{run: r}, r.original
	code.listPairs = sync.OnceValue(func() (pairs []outline.FilePair) {
		for _, file := range c.Change.Files {
			if c.Runner.Info().IsSourceFile(file.Path) && !isTestOrTestData(c.Runner, file.Path) {
				pairs = append(pairs, outline.FilePair{Base: outline.Parse(file.BasePath(), c.Base.ReadFile(file.BasePath())), Head: outline.Parse(file.Path, c.Head.ReadFile(file.Path))})
			}
		}
		return pairs
	})
	code.isAnyFunctionExecuted = sync.OnceValue(func() bool { return code.probeChangedFunctions(ctx) })
	return code
}

// isRemoved reports whether the error of f names a function or class that the change removes from the source.
func (code *changedCode) isRemoved(f *Failure) bool {
	words := strings.FieldsFunc(check.ExtractErrorMessage(f.Output), func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	isRemoved := func(d *outline.Declaration) bool {
		return d.Kind != outline.Call && slices.Contains(words, d.Label) &&
			!slices.ContainsFunc(code.listPairs(), func(pair outline.FilePair) bool { return pair.Head.HasIdentifier(d.Label) })
	}
	return slices.ContainsFunc(code.listPairs(), func(pair outline.FilePair) bool { return slices.ContainsFunc(pair.Base.Declarations, isRemoved) })
}

// isUntested reports whether it is certain that no test of the head executes the changed code on which f fails.
func (code *changedCode) isUntested(ctx context.Context, f *Failure, edit testEdit) bool {
	r := code.run
	if measurer, canMeasure := r.Runner.(lang.CoverageMeasurer); canMeasure && len(r.inventory.head.CoverageBlocks) > 0 && r.inventory.hasPassingTest() {
		return code.isUncovered(ctx, measurer, f)
	}
	// The probe repeats the head's whole run, which an ordinary update of a test does not justify.
	return edit != testRewritten && (!r.inventory.hasPassingTest() || !code.isAnyFunctionExecuted())
}

// isUncovered reports whether f executes lines that the change adds, and the head's tests execute none of those.
func (code *changedCode) isUncovered(ctx context.Context, measurer lang.CoverageMeasurer, f *Failure) bool {
	r := code.run
	addedBlocks := slices.DeleteFunc(slices.Clone(r.inventory.head.CoverageBlocks), func(b lang.CoverageBlock) bool {
		file := r.Change.File(b.Path)
		return file == nil || !slices.ContainsFunc(file.Edits(), func(e git.Edit) bool {
			return e.AddedCount > 0 && b.Overlaps(lang.Span{Path: b.Path, StartLine: e.HeadStartLine, EndLine: e.HeadStartLine + e.AddedCount - 1})
		})
	})
	if f.Crashed || f.TimedOut || !slices.ContainsFunc(addedBlocks, func(b lang.CoverageBlock) bool { return !b.IsExecuted }) {
		return false
	}
	paths := lang.ListDistinctKeys(addedBlocks, func(b lang.CoverageBlock) string { return b.Path })
	executed, _ := measurer.FindExecutedLines(ctx, r.Head, f.reproducingSelection.WithOnlyTests(f.Parent()), paths) // an error leaves it uncertain
	addedBlocks = slices.DeleteFunc(addedBlocks, func(b lang.CoverageBlock) bool { return !slices.Contains(executed, b.Span) })
	return len(addedBlocks) > 0 && !slices.ContainsFunc(addedBlocks, func(b lang.CoverageBlock) bool { return b.IsExecuted })
}

// probeChangedFunctions runs the head's tests with an exit at the start of every changed function, and reports whether
// a result differs. It returns true without a run if the change also edits something that may act outside those functions.
func (code *changedCode) probeChangedFunctions(ctx context.Context) bool {
	c, overlay := code.run.original, map[string][]byte{}
	if slices.ContainsFunc(c.Change.Files, func(file *git.File) bool {
		return !c.Runner.Info().IsSourceFile(file.Path) && !isTestOrTestData(c.Runner, file.Path) && !pathclass.IsOrdinaryDocument(file.Path)
	}) {
		return true
	}
	for _, pair := range code.listPairs() {
		functions, isConfined := listChangedFunctions(pair)
		if overlay[pair.Head.Path] = pair.Head.InsertExits(functions); !isConfined || overlay[pair.Head.Path] == nil {
			return true
		}
	}
	c.Trace.AddProgress(TraceStage, "checking whether a test of %s executes the changed functions", c.DescribeSelection())
	report, err := c.Runner.RunTests(ctx, c.Head.WithOverlay(overlay), c.Selection)
	return err != nil || slices.ContainsFunc(code.run.inventory.head.Tests, func(test lang.TestResult) bool {
		return test.State == lang.Passed && report.FindTest(test.TestID).State != lang.Passed
	})
}

// listChangedFunctions returns the head's functions that are new or edited, and reports whether nothing else in the file changed.
func listChangedFunctions(pair outline.FilePair) (functions []*outline.Declaration, isConfined bool) {
	isFunction := func(d *outline.Declaration) bool { return d.Kind == outline.Function }
	baseCode := map[string]string{}
	for _, d := range pair.Base.Declarations {
		if isFunction(d) {
			baseCode[d.QualifiedLabel()] = d.FormatCode()
		}
	}
	removedLabels := maps.Clone(baseCode)
	for _, d := range pair.Head.Declarations {
		if delete(removedLabels, d.QualifiedLabel()); isFunction(d) && baseCode[d.QualifiedLabel()] != d.FormatCode() {
			functions = append(functions, d)
		}
	}
	return functions, len(removedLabels) == 0 && pair.Base.Path == pair.Head.Path && pair.Base.FormatCode(isFunction) == pair.Head.FormatCode(isFunction)
}

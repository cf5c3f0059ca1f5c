package golang

import (
	"context"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/pathclass"
	"github.com/proven/proven/host/internal/shell"
)

// FindExecutedLines implements lang.CoverageMeasurer.
func (Runner) FindExecutedLines(ctx context.Context, snapshot *execution.Snapshot, selection lang.Selection, paths []string) (spans []lang.Span, err error) {
	selection.CoveragePaths = paths
	report, err := runWithCoverage(ctx, snapshot, selection)
	if report == nil {
		return nil, err
	}
	for _, b := range report.CoverageBlocks {
		if b.IsExecuted {
			spans = append(spans, b.Span)
		}
	}
	return spans, nil
}

// runWithCoverage runs selection with coverage of its CoveragePaths. It returns nil if there is no file to measure.
func runWithCoverage(ctx context.Context, snapshot *execution.Snapshot, selection lang.Selection) (*lang.TestReport, error) {
	const profileName = ".proven-cover.out"
	if len(selection.CoveragePaths) == 0 {
		return nil, nil
	}
	filesByImportPath, modules := map[string]string{}, readModules(snapshot)
	for _, file := range selection.CoveragePaths {
		if i := slices.IndexFunc(modules, func(m *module) bool { return pathclass.IsWithin(m.dir, file) }); i >= 0 && isGoFile(file) && !isIgnoredDir(path.Dir(file)) {
			filesByImportPath[path.Join(modules[i].path, shell.FormatPathArg(modules[i].dir, file))] = file
		}
	}
	if len(filesByImportPath) == 0 {
		return nil, nil
	}
	// To measure a package with no tests, the go command would first spend seconds building one of its own tools.
	withoutTests, withTests := selection, selection
	withoutTests.Units = slices.DeleteFunc(lang.ListDistinctKeys(selection.CoveragePaths, path.Dir), func(dir string) bool {
		return !slices.Contains(selection.Units, dir) || slices.ContainsFunc(snapshot.ListNames(dir), Runner{}.IsTestFile)
	})
	withTests.Units = slices.DeleteFunc(slices.Clone(selection.Units), func(dir string) bool { return slices.Contains(withoutTests.Units, dir) })
	var group errgroup.Group
	report, buildReport, commandResult := &lang.TestReport{}, &lang.TestReport{}, execution.CommandResult{}
	if len(withoutTests.Units) > 0 {
		group.Go(func() (err error) {
			buildReport, _, err = runGoTest(ctx, snapshot, withoutTests, execution.Command{})
			return err
		})
	}
	if len(withTests.Units) > 0 || len(selection.Units) == 0 {
		coverPackages := strings.Join(lang.ListDistinctKeys(slices.Collect(maps.Keys(filesByImportPath)), path.Dir), ",")
		command := execution.Command{Args: []string{"-coverpkg=" + coverPackages, "-coverprofile=" + path.Join(snapshot.Root(), profileName)}, CollectPatterns: []string{profileName}}
		group.Go(func() (err error) {
			report, commandResult, err = runGoTest(ctx, snapshot, withTests, command)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return report, err
	}
	report.Tests, report.BuildErrors, report.AbortedUnits = append(report.Tests, buildReport.Tests...), append(report.BuildErrors, buildReport.BuildErrors...), append(report.AbortedUnits, buildReport.AbortedUnits...)
	report.CoverageBlocks = parseCoverProfile(string(commandResult.CollectedFiles[profileName]), filesByImportPath)
	for _, file := range selection.CoveragePaths {
		if slices.Contains(withoutTests.Units, path.Dir(file)) && !slices.ContainsFunc(report.CoverageBlocks, func(b lang.CoverageBlock) bool { return path.Dir(b.Path) == path.Dir(file) && b.IsExecuted }) {
			report.CoverageBlocks = append(report.CoverageBlocks, listFunctionBlocks(file, snapshot.ReadFile(file))...)
		}
	}
	return report, nil
}

// listFunctionBlocks returns one unexecuted block for each function in source, for a file that no test binary includes.
func listFunctionBlocks(name string, source []byte) (blocks []lang.CoverageBlock) {
	fileSet := token.NewFileSet()
	file, _ := parser.ParseFile(fileSet, name, string(source), parser.SkipObjectResolution)
	for _, decl := range file.Decls {
		if f, ok := decl.(*ast.FuncDecl); ok && f.Body != nil && len(f.Body.List) > 0 {
			blocks = append(blocks, lang.CoverageBlock{Path: name, StartLine: fileSet.Position(f.Body.List[0].Pos()).Line, EndLine: fileSet.Position(f.End()).Line})
		}
	}
	return blocks
}

// parseCoverProfile parses profile, and merges the counts that the test binaries give for each block.
func parseCoverProfile(profile string, filesByImportPath map[string]string) (blocks []lang.CoverageBlock) {
	for line := range strings.Lines(profile) {
		var block lang.CoverageBlock
		var column, statementCount, count int
		file, rest, _ := strings.Cut(line, ":")
		fieldCount, _ := fmt.Sscanf(rest, "%d.%d,%d.%d %d %d", &block.StartLine, &block.StartColumn, &block.EndLine, &column, &statementCount, &count)
		block.Path = filesByImportPath[file]
		if block.IsExecuted = count > 0; fieldCount == 6 && block.Path != "" && statementCount > 0 {
			blocks = append(blocks, block)
		}
	}
	return lang.MergeCoverageBlocks(blocks)
}

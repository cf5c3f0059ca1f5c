// Package syntax reports changed files that do not parse or that hold merge conflict
// markers. No test needs to load a file for it to be checked here.
package syntax

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/pathclass"
	"github.com/proven/proven/host/internal/result"
)

// RulePrefix starts the rule of every finding of this check.
const RulePrefix = "syntax/"

// templatePattern matches the tags of template languages and the @name@ placeholders of build
// tools, but not the ${{ of a CI workflow or the nested braces of source code.
var templatePattern = check.CompileRegexpLazily(`(^|[^${])\{\{([^{}]*\}\}|\s*[^{}\s][^{}]*$)|\{%|<%|@[\w.-]+@`)

// Run checks the changed files. It leaves out the files of reported, which already have a finding that they do not build.
func Run(ctx context.Context, in check.Inputs, runners []lang.Runner, reported []result.Finding) (out result.StageResult) {
	listUnmergedPaths := sync.OnceValue(func() []string {
		paths, err := in.Change.ListUnmergedPaths(ctx)
		if err != nil {
			out.AddDiagnostics(result.CodeSyntaxNotChecked.Incompletef("The files of an unfinished merge could not be listed: %v", err))
		}
		return paths
	})
	var files []*git.File
	for _, file := range in.Change.Files {
		hasBuildError := slices.ContainsFunc(reported, func(f result.Finding) bool {
			return strings.HasSuffix(f.Rule, "/build") && (string(f.Path) == file.Path || strings.Contains(f.Title, " "+file.Path+":"))
		})
		// A new name can give the same content to another parser.
		isUnedited := file.Old.ID == file.New.ID && path.Base(file.BasePath()) == path.Base(file.Path)
		if !file.New.Mode.IsRegular() || file.IsBinary || isUnedited || hasBuildError {
			continue
		}
		if finding, found := findConflict(file, in.Head.ReadFile(file.Path), listUnmergedPaths); found {
			out.Findings = append(out.Findings, finding)
		} else if !pathclass.IsSample(file.Path) && !pathclass.IsTemplate(file.Path) {
			files = append(files, file)
		}
	}
	checkers := []lang.SyntaxChecker{dataChecker{}}
	for _, runner := range runners {
		if checker, canParse := runner.(lang.SyntaxChecker); canParse {
			checkers = append(checkers, checker)
		}
	}
	for _, checker := range checkers {
		parseable := slices.DeleteFunc(slices.Clone(files), func(file *git.File) bool { return !checker.CanParse(file.Path) })
		findings, err := findNewErrors(ctx, in, checker, parseable)
		out.Findings = append(out.Findings, findings...)
		if err == nil {
			out.RaiseLevel(result.Parsed, listPaths(parseable)...)
		} else {
			d := result.CodeSyntaxNotChecked.Noticef("Not checked: the syntax of %s: %v", result.FormatList(listPaths(parseable)), err)
			if errors.Is(err, execution.ErrKilled) {
				d.Level = result.LevelIncomplete
			}
			out.AddDiagnostics(d)
		}
	}
	return out
}

func listPaths(files []*git.File) []string {
	return lang.ListDistinctKeys(files, func(file *git.File) string { return file.Path })
}

// findNewErrors returns a finding for each of files that does not parse, unless
// it is a template or did not parse on the base either.
func findNewErrors(ctx context.Context, in check.Inputs, checker lang.SyntaxChecker, files []*git.File) (findings []result.Finding, err error) {
	if len(files) == 0 {
		return nil, nil
	}
	headErrors, err := checker.FindSyntaxErrors(ctx, in.Head, listPaths(files))
	if err != nil {
		return nil, err
	}
	var basePaths []string
	for _, e := range headErrors {
		if file := in.Change.File(e.Path); file != nil && file.Old.Mode.IsRegular() && checker.CanParse(file.BasePath()) {
			basePaths = append(basePaths, file.BasePath())
		}
	}
	var baseErrors []lang.SyntaxError
	if len(basePaths) > 0 {
		if baseErrors, err = checker.FindSyntaxErrors(ctx, in.Base, basePaths); err != nil {
			return nil, err
		}
	}
	for _, e := range headErrors {
		file := in.Change.File(e.Path)
		if file == nil || slices.ContainsFunc(baseErrors, func(base lang.SyntaxError) bool { return base.Path == file.BasePath() }) || isTemplate(in.Head.ReadFile(e.Path), e.Line) {
			continue
		}
		finding := newFinding("parse", e.Path, max(e.Line, 1), "The file does not parse: "+check.TruncateText(e.Message, 200))
		finding.Message = "It is new or parsed on the base. If it is meant to be invalid, move it to a fixtures or testdata directory."
		findings = append(findings, finding)
	}
	return findings, nil
}

// isTemplate reports whether content has a template tag on or just before errorLine, or anywhere if that is 0.
func isTemplate(content []byte, errorLine int) bool {
	lines := bytes.Split(content, []byte("\n"))
	if errorLine > 0 {
		lines = lines[min(max(errorLine-3, 0), len(lines)):min(errorLine+2, len(lines))]
	}
	return slices.ContainsFunc(lines, templatePattern().Match)
}

func newFinding(rule, file string, line int, title string) result.Finding {
	return result.Finding{
		Rule: RulePrefix + rule, Path: result.Path(file), StartLine: line, EndLine: line, Severity: result.Error, Proof: result.ProofTool, Title: title,
		Evidence: []result.Evidence{{Command: "proven review", Output: fmt.Sprintf("%s:%d: %s", file, line, title)}},
	}
}

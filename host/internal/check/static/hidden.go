package static

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/check/tooling"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/result"
)

// reportHiddenWarnings reports the new warnings that a linter gives on the head's source
// only with the base's version of the scripts and configuration that the change edits.
func reportHiddenWarnings(ctx context.Context, c check.Comparison, headRun LintRun) result.StageResult {
	getBaseWarnings := sync.OnceValues(func() ([]lang.LintWarning, error) { return lintBase(ctx, c, []lang.LintWarning{{}}) })
	warningsByKey := map[string]lang.LintWarning{}
	baseRun, err := headRun.edits.RunBaseVersion(ctx, func(ctx context.Context, snapshot *execution.Snapshot) (tooling.Outcome, error) {
		warnings, err := c.Runner.(lang.Linter).RunLinter(ctx, snapshot, c.Selection)
		warnings = mapWarningsToHead(c, snapshot, warnings)
		var baseWarnings []lang.LintWarning
		if err == nil && len(warnings) > 0 {
			baseWarnings, err = getBaseWarnings()
		}
		if err != nil {
			return tooling.ConvertRunError(ctx, err)
		}
		outcome := tooling.Outcome{Failures: map[string]string{}}
		for _, w := range findNewWarnings(c.Inputs, warnings, baseWarnings) {
			if !slices.ContainsFunc(headRun.Warnings, func(reported lang.LintWarning) bool { return isSameWarning(reported, w) }) {
				key := fmt.Sprintf("%s:%09d:%s:%s", w.Path, w.StartLine, w.Rule, w.Message)
				outcome.Failures[key], warningsByKey[key] = w.Message, w
			}
		}
		return outcome, nil
	})
	out := tooling.DescribeRunnerRun(c, baseRun, err)
	if err != nil {
		return out
	}
	for _, key := range slices.Sorted(maps.Keys(baseRun.Failures)) {
		baseWarnings, _ := getBaseWarnings() // it has succeeded
		finding := newFinding(c, warningsByKey[key], baseWarnings)
		finding.Message = fmt.Sprintf("With %s as the base has it, %s reports this on the change and not on the base. %s",
			result.FormatList(baseRun.RestoredPaths), headRun.LinterName, tooling.Remedy)
		evidence := &finding.Evidence[0]
		evidence.Command, evidence.Check.BaseFiles = baseRun.AnnotateCommand(evidence.Command, c.Change), baseRun.ListBaseFiles()
		out.Findings = append(out.Findings, finding)
	}
	return out
}

// mapWarningsToHead returns the warnings, from a run on snapshot, that are in files with the head's content.
// A renamed file that snapshot also has at its old path is judged there, since the base's tooling knows it by that path.
func mapWarningsToHead(c check.Comparison, snapshot *execution.Snapshot, warnings []lang.LintWarning) (mapped []lang.LintWarning) {
	newPaths, isComparable := map[string]string{}, map[string]bool{}
	for _, file := range c.Change.Files {
		if file.OldPath != "" && !c.Head.HasPath(file.OldPath) && snapshot.HasPath(file.OldPath) {
			newPaths[file.OldPath], isComparable[file.Path] = file.Path, false
		}
	}
	for _, w := range warnings {
		reportedPath := w.Path
		w.Path = cmp.Or(newPaths[reportedPath], reportedPath)
		if _, isKnown := isComparable[reportedPath]; !isKnown {
			isComparable[reportedPath] = c.Head.HasPath(w.Path) && bytes.Equal(snapshot.ReadFile(reportedPath), c.Head.ReadFile(w.Path))
		}
		if isComparable[reportedPath] {
			mapped = append(mapped, w)
		}
	}
	return mapped
}

// isSameWarning reports whether two versions of a linter's configuration give the same warning. A warning
// that the head's version downgrades is not the same, and one that it rewords is.
func isSameWarning(head, base lang.LintWarning) bool {
	isDowngraded := head.Severity != base.Severity && head.Severity != string(result.Error)
	return head.Path == base.Path && head.StartLine == base.StartLine && head.Rule == base.Rule && !isDowngraded &&
		(head.Rule != "" || areMessagesSimilar(head.Message, base.Message))
}

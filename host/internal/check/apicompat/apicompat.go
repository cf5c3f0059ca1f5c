// Package apicompat reports the changes to a public API that can break an importer's build.
package apicompat

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/result"
)

// CompareAPI returns an observation for each package with incompatible changes,
// if the runner is a lang.APIComparer.
func CompareAPI(ctx context.Context, c check.Comparison) (out result.StageResult) {
	comparer, canCompare := c.Runner.(lang.APIComparer)
	if !canCompare || !c.IsFullReview() {
		return out
	}
	changes, err := comparer.FindIncompatibleChanges(ctx, c.Base, c.Head, c.Selection, c.Scope.Paths)
	if err != nil {
		out.AddDiagnostics(result.CodeAPINotCompared.Noticef("Not checked: whether the API of %s stays compatible: %v", c.DescribeSelection(), err))
	}
	for _, unit := range lang.ListDistinctKeys(changes, func(w lang.LintWarning) string { return w.Unit }) {
		unitChanges := slices.DeleteFunc(slices.Clone(changes), func(w lang.LintWarning) bool { return w.Unit != unit })
		var messages []string
		for _, change := range unitChanges {
			messages = append(messages, change.Message)
		}
		first := unitChanges[0]
		out.Observations = append(out.Observations, result.Finding{
			Rule: c.Runner.Info().ID + "/api", Path: result.Path(first.Path), StartLine: first.StartLine, EndLine: first.StartLine, Severity: result.Note,
			Title: fmt.Sprintf("%s to the API of %s", result.FormatCount(len(messages), "incompatible change"), unit), Message: strings.Join(messages, "\n"),
		})
	}
	return out
}

package review

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/proven/proven/host/internal/agent"
	"github.com/proven/proven/host/internal/check/standards"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/judge"
	"github.com/proven/proven/host/internal/proof/patch"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/trace"
)

// mergeStage is the stage of the trace events about the merge with the trunk.
const mergeStage = "merge"

// These are the kinds of those events.
const (
	// kindMerged has the trunk's commit as its ID.
	kindMerged = "merged"
	// kindMergeSkipped means that the trunk had moved, and that a flag selected another base.
	kindMergeSkipped = "skipped"
	// kindRelocated has a finding's ID, and as its Data the agent.EventSubject that the finding had in the merge.
	kindRelocated = "relocated"
)

// mergeWithTrunk replaces p.change with its merge with the trunk, if the trunk has moved. Every stage then sees the
// merge, and translateMergedResult converts their results. A standard that the branch loosens stops the review first.
func (p *pipeline) mergeWithTrunk(ctx context.Context) error {
	own := p.change
	if own.Options.Base != "" && own.MergeBase != own.Trunk.Commit || own.Options.StagedOnly {
		p.trace.AddEvent(trace.Event{Stage: mergeStage, Kind: kindMergeSkipped, Text: "--base or --staged selects the base"})
	}
	if !own.IsBehindTrunk || p.verified == nil && (len(own.Files) == 0 || len(p.standardsTable.Loosenings) > 0) {
		return nil
	}
	merged, err := own.MergeWithTrunk(ctx)
	if errors.Is(err, git.ErrMergeUnsupported) || errors.As(err, new(*git.ConflictError)) {
		p.mergeErr = err
		return nil
	}
	if err == nil && p.verified != nil {
		merged, err = p.verified.selectBase(ctx, merged)
	}
	if err == nil {
		p.standardsTable, err = standards.LoadTable(ctx, merged, &p.Settings.Policy)
	}
	if err != nil {
		return fmt.Errorf("in the merge with %s: %w", own.Trunk.Name, err)
	}
	p.change = merged
	p.trace.AddEvent(trace.Event{Stage: mergeStage, Kind: kindMerged, ID: own.Trunk.Commit, Text: "checking " + p.describeMerge()})
	return nil
}

func (p *pipeline) describeMerge() string {
	return fmt.Sprintf("the merge of the change with %s at %.12s", p.change.Trunk.Name, p.change.Trunk.Commit)
}

// translateMergedResult converts the locations and fixes in res from the merge to the user's own files. IDs and digests
// stay those of the merge, which is the code that was checked, so they are the same after the user merges the trunk.
func (p *pipeline) translateMergedResult(ctx context.Context, res *result.Result) error {
	if !p.change.IsMerged() {
		return nil
	}
	res.Checked = slices.Insert(res.Checked, 0, p.describeMerge())
	if len(res.Findings)+len(res.Failures)+len(res.Observations) > 0 {
		res.AddDiagnostics(result.CodeChangeMerged.Noticef("commands ran on %s, and their output has its line numbers; merge %s before you run them, or use `proven verify`", p.describeMerge(), p.change.Trunk.Name))
	}
	t := resultTranslator{p, git.NewMergeMap(p.change), judge.New(p.change.BeforeMerge(), nil, nil)}
	for _, items := range [][]result.Finding{res.Findings, res.Unproven, res.Suppressed, res.Observations} {
		for i := range items {
			if err := t.translateLocation(ctx, &items[i]); err != nil {
				return err
			}
			diagnostics, err := t.translateFix(ctx, &items[i])
			if err != nil {
				return err
			}
			res.AddDiagnostics(diagnostics...)
		}
	}
	return nil
}

// translateLevels returns levels, which is keyed by path in the merge, keyed by the user's paths.
func (p *pipeline) translateLevels(ctx context.Context, levels map[string]result.VerificationLevel) (map[string]result.VerificationLevel, error) {
	mergeMap, ownLevels := git.NewMergeMap(p.change), map[string]result.VerificationLevel{}
	for path, level := range levels {
		own, _, err := mergeMap.MapLocation(ctx, git.Location{Path: path})
		if err != nil {
			return nil, err
		}
		ownLevels[own.Path] = level
	}
	return ownLevels, nil
}

// resultTranslator converts findings from the merge to the user's own files.
type resultTranslator struct {
	*pipeline
	mergeMap *git.MergeMap
	// ownJudge supplies excerpts of the user's files.
	ownJudge *judge.Judge
}

func (t resultTranslator) translateLocation(ctx context.Context, f *result.Finding) error {
	inMerge := git.Location{Path: string(f.Path), StartLine: f.StartLine, EndLine: f.EndLine}
	own, origin, err := t.mergeMap.MapLocation(ctx, inMerge)
	if err != nil || origin == git.OriginBranch && own == inMerge {
		return err
	}
	trunkName := t.change.Trunk.Name
	if origin == git.OriginTrunkFile {
		f.Message = appendParagraph(f.Message, fmt.Sprintf("This file is on %s, and not yet on this branch.", trunkName))
		return nil
	}
	mergedLocation := fmt.Sprintf("%s:%d in the merge with %s", f.Path, max(f.StartLine, 1), trunkName)
	t.trace.AddEvent(trace.Event{Stage: mergeStage, Kind: kindRelocated, ID: f.ID, Text: "found at " + mergedLocation, Data: agent.NewEventSubject(*f)})
	if origin == git.OriginTrunkLines {
		f.Message = appendParagraph(f.Message, fmt.Sprintf("The code is at %s. This branch does not have it yet, so the nearest line is shown.", mergedLocation))
	}
	f.Path, f.StartLine, f.EndLine = result.Path(own.Path), own.StartLine, own.EndLine
	excerpt := result.Finding{Path: f.Path, StartLine: f.StartLine, EndLine: f.EndLine}
	err = t.ownJudge.IdentifyFinding(&excerpt)
	f.Code = excerpt.Code
	return err
}

func appendParagraph(text, paragraph string) string {
	if text == "" {
		return paragraph
	}
	return text + "\n\n" + paragraph
}

// translateFix rewrites the fix of f as a diff of the user's files. If there is none, it removes the fix and returns a notice.
func (t resultTranslator) translateFix(ctx context.Context, f *result.Finding) ([]result.Diagnostic, error) {
	if f.Fix == nil || f.Fix.Diff == "" {
		return nil, nil
	}
	files, err := t.mergeMap.RebasePatch(ctx, f.Fix.Diff)
	if err != nil || len(files) == 0 {
		f.Fix = nil
		if err == nil || errors.As(err, new(*git.ConflictError)) {
			err = errors.New("it touches code that this branch does not have yet")
		}
		return []result.Diagnostic{result.CodeFixNeedsMerge.Noticef("the fix for %s is withheld: %v; merge %s and review again", f.ID, err, t.change.Trunk.Name)}, context.Cause(ctx)
	}
	fix := result.Fix{Proved: f.Fix.Proved}
	for _, file := range files {
		oldContent, oldErr := t.change.BeforeMerge().ReadFile(file.Path)
		newContent, newErr := t.Repo.ReadBlob(file.New.ID)
		if err := errors.Join(oldErr, newErr); err != nil {
			return nil, err
		}
		fix.Diff += patch.FormatDiff(file.Path, oldContent, newContent)
	}
	f.Fix = &fix
	return nil, nil
}

// findMergeEvent returns the first event of the merge stage in saved that has kind.
func findMergeEvent(saved *trace.SavedTrace, kind string) (trace.Event, bool) {
	for _, e := range saved.Events {
		if e.Stage == mergeStage && e.Kind == kind {
			return e, true
		}
	}
	return trace.Event{}, false
}

// findSubjectInMerge returns the subject under which the agents recorded their events about f.
func findSubjectInMerge(f result.Finding, saved *trace.SavedTrace) agent.EventSubject {
	for _, e := range saved.Events {
		if e.Stage == mergeStage && e.Kind == kindRelocated && e.ID == f.ID {
			return decodeEventSubject(e)
		}
	}
	return agent.NewEventSubject(f)
}

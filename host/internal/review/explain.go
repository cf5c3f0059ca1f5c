package review

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/proven/proven/host/internal/agent"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/proof/patch"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/trace"
)

// ExplainFinding returns the history of the item with id, from the newest review that
// has it: a review of this repository, or else of a sample.
func ExplainFinding(ctx context.Context, req Request, id string) (*result.Explanation, error) {
	f, saved, err := findSavedItem(ctx, req, id, trace.FindItem)
	if err != nil && saved == nil {
		return nil, err
	}
	explanation := buildExplanation(f, saved)
	explanation.IsSample = err != nil
	return explanation, nil
}

// FixFinding writes a finding's proved fix and its test into the working tree, and
// returns the paths that it wrote.
func FixFinding(ctx context.Context, req Request, id string) (result.Finding, []result.Path, error) {
	f, _, err := findSavedItem(ctx, req, id, trace.FindProvedItem)
	if err != nil {
		return f, nil, err
	}
	repo, err := git.Open(ctx, req.Dir)
	if err != nil {
		return f, nil, err
	}
	defer repo.Close()
	paths, err := patch.ApplyFix(ctx, repo, f)
	return f, paths, err
}

// findSavedItem returns an item of an earlier review of this repository. An item of a
// sample is returned too, but with an error, because its code is not in this repository.
func findSavedItem(ctx context.Context, req Request, id string, search func(dir, id string) (result.Finding, *trace.SavedTrace, error)) (f result.Finding, saved *trace.SavedTrace, err error) {
	s, err := OpenSession(ctx, req)
	dir := ""
	if err == nil {
		defer s.Close()
		dir, err = s.TraceDir()
	}
	if err == nil {
		if f, saved, err = search(dir, id); err == nil {
			return f, saved, nil
		}
	}
	root := filepath.Dir(req.StateDir.SampleDir().TraceDir(""))
	samples, _ := os.ReadDir(root) // no sample may have been reviewed
	for _, sample := range samples {
		if f, saved, findErr := trace.FindItem(filepath.Join(root, sample.Name()), id); findErr == nil {
			return f, saved, fmt.Errorf("%s is from a sample, whose files are not kept; try `proven explain %[1]s`, or `proven verify %[1]s --sample=NAME`", id)
		}
	}
	return f, nil, err
}

func buildExplanation(f result.Finding, saved *trace.SavedTrace) *result.Explanation {
	s := &result.Explanation{Finding: f, Change: saved.Result.Change, Plan: saved.Result.Plan}
	if f.Reviewer == "" {
		s.Events = append(s.Events, result.ExplanationEvent{Time: saved.Events[0].Time, Actor: "check", Text: f.Rule + " reported: " + f.Title})
	}
	subject := findSubjectInMerge(f, saved)
	for _, e := range saved.Events {
		event := result.ExplanationEvent{Time: e.Time, Actor: e.Kind, Text: e.Text}
		switch {
		case e.Stage == agent.Stage && decodeEventSubject(e) == subject:
		case e.Stage != agent.Stage && e.ID == f.ID:
			event.Actor = e.Stage
			if e.Kind == trace.KindVerdict {
				s.Verdict = e.Text
			}
		default:
			continue
		}
		s.Events = append(s.Events, event)
	}
	return s
}

func decodeEventSubject(e trace.Event) (subject agent.EventSubject) {
	data, _ := e.Data.(json.RawMessage)
	_ = json.Unmarshal(data, &subject) // other events have no subject
	return subject
}

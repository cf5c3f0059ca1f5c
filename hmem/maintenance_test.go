package hmem

import (
	"errors"
	"slices"
	"testing"
)

func TestSleepSkipsProtectedRecordsAndIsRevertible(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	stale := f.addNote("the lift is out of order")
	used := f.mustAddRecord(Record{Content: "releases go out on Tuesday", UseCount: 3, Layer: ShortTerm})
	f.mustAddRecord(Record{Content: "a person's ruling", Pinned: true})
	f.mustAddRecord(Record{Content: "a conclusion", DerivedFrom: []string{f.addNote("its premise").ID}})
	f.mustAddRecord(Record{Content: "port 81", Supersedes: f.addNote("listening at 80").ID})
	for _, word := range []string{"one", "two", "three", "four"} {
		f.addNote(word + " about Billing")
	}
	f.currentTime = f.currentTime.Add(29 * day)
	assertEqual(t, len(must(f.PreviewSleep(ctx)).ToArchive), 0)
	f.currentTime = f.currentTime.Add(day)
	duplicates := []Record{f.addNote("wrap errors with their context"), f.addNote("wrap errors with context please")}
	f.addNote("always log request bodies in the gateway service handlers")
	f.addNote("never log request bodies in the gateway service handlers")
	before := f.listIDs()

	preview := must(f.PreviewSleep(ctx))
	assertEqual(t, f.listIDs(), before)
	applied := must(f.Sleep(ctx))
	for _, plan := range []SleepPlan{preview, applied} {
		assertEqual(t, []any{collectIDs(plan.ToArchive), collectIDs(plan.ToConsolidate), len(plan.MergeGroups), collectIDs(plan.MergeGroups[0])}, []any{[]string{stale.ID}, []string{used.ID}, 1, collectIDs(duplicates)})
	}
	assertEqual(t, len(f.listIDs()), len(before)-2)
	assertEqual(t, f.mustGetRecord(used.ID).Layer, LongTerm)
	assertEqual(t, must(f.List(ctx, "", 1))[0].DerivedFrom, collectIDs(duplicates))
	assertEqual(t, must(f.Sleep(ctx)).BackupID, "")

	addedLater := f.addNote("learned after the sleep")
	assertEqual(t, must(f.Restore(ctx, applied.BackupID)), 5)
	assertEqual(t, slices.Sorted(slices.Values(f.listIDs())), slices.Sorted(slices.Values(append(before, addedLater.ID))))
	assertEqual(t, f.mustGetRecord(used.ID).Layer, ShortTerm)
	_, err := f.Restore(ctx, applied.BackupID)
	assertEqual(t, errors.Is(err, ErrInvalid), true)
}

func TestRestoreRecreatesDeletedRecord(t *testing.T) {
	f := newFixture(t)
	r := f.addNote("worth keeping")
	assertEqual(t, errors.Is(f.Delete(t.Context(), r.ID, "unknown"), ErrNotFound), true)
	assertEqual(t, f.listIDs(), []string{r.ID})
	assertEqual(t, f.Delete(t.Context(), r.ID), nil)
	must(f.Restore(t.Context(), r.ID))
	assertEqual(t, f.listActions(r.ID), []Action{Create, Delete, Restore})
	assertEqual(t, f.mustGetRecord(r.ID).Content, r.Content)
}

func TestAutoResolveRequiresCertaintyThreshold(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	winner := f.mustAddRecord(Record{Content: "always sign release tags", Confidence: 1, UseCount: 10})
	loser := f.mustAddRecord(Record{Content: "never sign release tags", Confidence: 0.3})
	first, second := f.addNote("worker pool queue holds 40 pending jobs"), f.addNote("worker pool queue holds 50 pending jobs")
	f.mustAddRecord(Record{Content: "never sign release tags", Subject: "one repository"})
	assertEqual(t, len(must(f.FindConflicts(ctx))), 2)
	assertEqual(t, len(must(f.ListLedger(ctx, 0))), 5)

	conflicts := must(f.AutoResolveConflicts(ctx))
	assertEqual(t, []any{conflicts[0].Resolved, conflicts[1].Resolved, conflicts[1].Reason}, []any{true, false, "they give different numbers"})
	assertEqual(t, []string{f.mustGetRecord(loser.ID).SupersededBy, f.mustGetRecord(first.ID).SupersededBy, f.mustGetRecord(second.ID).SupersededBy}, []string{winner.ID, "", ""})
	assertEqual(t, errors.Is(f.ResolveConflict(ctx, conflicts[1].ID, winner.ID), ErrInvalid), true)
	assertEqual(t, f.ResolveConflict(ctx, conflicts[1].ID, KeepBoth), nil)
	assertEqual(t, len(must(f.FindConflicts(ctx))), 0)
	assertEqual(t, len(f.listIDs()), 5)
}

func TestDreamProposalsRequireApproval(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	for _, content := range []string{"close result ignored in reader", "close result ignored in writer", "shadowed loop variable", "shadowed outer variable", "the logo is green"} {
		f.mustAddRecord(Record{Kind: "dismissal", Content: content})
	}
	proposals := must(f.Dream(ctx, "dismissal", draftProposalFromFirstRecord))
	assertEqual(t, len(proposals), 2)
	assertEqual(t, collectIDs(must(f.Dream(ctx, "dismissal", draftProposalFromFirstRecord))), collectIDs(proposals))
	assertEqual(t, len(must(f.Rank(ctx, Query{Kind: "note", Limit: 5}))), 0)

	must(f.ApproveProposal(ctx, proposals[0].ID, "Close may be ignored"))
	assertEqual(t, f.RejectProposal(ctx, proposals[1].ID), nil)
	rules := must(f.Rank(ctx, Query{Kind: "note", Limit: 5}))
	assertEqual(t, []any{len(rules), rules[0].Content, rules[0].Layer, rules[0].DerivedFrom}, []any{1, "Close may be ignored", LongTerm, f.listIDs()[:2]})
	_, err := f.ApproveProposal(ctx, proposals[1].ID, "")
	assertEqual(t, errors.Is(err, ErrNotFound), true)

	f.mustAddRecord(Record{Kind: "dismissal", Content: "shadowed inner variable"})
	assertEqual(t, len(must(f.Dream(ctx, "dismissal", draftProposalFromFirstRecord))), 0)
}

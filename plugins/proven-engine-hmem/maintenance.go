package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/proven/proven/hmem"
	"github.com/proven/proven/plugins/internal/store"
	"github.com/proven/proven/sdk"
)

func (c invocation) handleConflicts(ctx context.Context) (store.CommandResult, error) {
	if id, winnerID := c.getArg(0), c.Options["keep"]; (id == "") != (winnerID == "") {
		return store.CommandResult{}, sdk.Refuse("to resolve a conflict, give its ID and --keep with a memory's ID or %s", hmem.KeepBoth)
	} else if id != "" {
		return newMessageResult(map[string]string{"settled": id, "kept": winnerID}, c.space.ResolveConflict(ctx, id, winnerID), "Resolved %s, keeping %s.", id, winnerID)
	}
	find := c.space.FindConflicts
	if c.isFlagSet("apply") {
		find = c.space.AutoResolveConflicts
	}
	conflicts, err := find(ctx)
	var text strings.Builder
	for _, conflict := range conflicts {
		fmt.Fprintf(&text, "Conflict %s: %s\n  %s\n  %s\n  %s\n", conflict.ID, conflict.Reason, formatSummary(conflict.Winner), formatSummary(conflict.Loser), formatConflictHint(conflict))
	}
	if len(conflicts) == 0 {
		text.WriteString("No notes contradict each other.\n")
	}
	return store.CommandResult{Data: conflicts, Text: text.String()}, err
}

func formatConflictHint(c hmem.Conflict) string {
	switch {
	case c.Resolved:
		return "Resolved: the first supersedes the second."
	case c.Certainty >= hmem.AutoResolveThreshold:
		return "The first has a much higher priority: `proven memory conflicts --apply` keeps it."
	}
	return "Choose with `proven memory conflicts " + c.ID + " --keep ID`, or `--keep both`."
}

func (c invocation) runSleep(ctx context.Context) (store.CommandResult, error) {
	run := c.space.PreviewSleep
	if c.isFlagSet("apply") {
		run = c.space.Sleep
	}
	plan, err := run(ctx)
	var rows [][]any
	appendRows := func(name string, records []hmem.Record) {
		for _, r := range records {
			rows = append(rows, []any{name, r.ID, r.Kind, formatPreview(r.Content)})
		}
	}
	appendRows("consolidate", plan.ToConsolidate)
	appendRows("archive", plan.ToArchive)
	for i, group := range plan.MergeGroups {
		appendRows(fmt.Sprint("merge ", i+1), group)
	}
	text := store.FormatTable(rows, "No memories need to be consolidated, archived or merged.", "STEP\tID\tKIND\tMEMORY", func(row []any) []any { return row })
	if plan.BackupID != "" {
		text += "Done. `proven memory restore " + plan.BackupID + "` undoes it.\n"
	} else if len(rows) > 0 {
		text += "Nothing was changed. `proven memory sleep --apply` applies this plan.\n"
	}
	return store.CommandResult{Data: plan, Text: text}, err
}

func (c invocation) restoreChanges(ctx context.Context) (store.CommandResult, error) {
	revertedCount, err := c.space.Restore(ctx, c.getArg(0))
	return newMessageResult(map[string]int{"undone": revertedCount}, err, "Restored %s. Changes undone: %d.", c.getArg(0), revertedCount)
}

func (c invocation) proposeRules(ctx context.Context) (store.CommandResult, error) {
	proposals, err := c.space.Dream(ctx, kindDismissal, draftRule)
	var text strings.Builder
	for _, proposal := range proposals {
		fmt.Fprintf(&text, "Proposal %s, from %d dismissals:\n  %s\n", proposal.ID, len(proposal.DerivedFrom), store.EscapeText(proposal.Content))
	}
	if len(proposals) == 0 {
		text.WriteString("No rule to propose: a proposal requires at least two similar dismissals.\n")
	} else {
		text.WriteString("Reviewers see a rule only after `proven memory approve ID`. `proven memory reject ID` discards it.\n")
	}
	return store.CommandResult{Data: proposals, Text: text.String()}, err
}

// draftRule returns a proposed team rule that summarizes similar dismissals.
func draftRule(dismissals []hmem.Record) hmem.Record {
	content := fmt.Sprintf("Do not raise claims like %s. The team dismissed them because: %s.", quoteExamples(dismissals, "title"), quoteExamples(dismissals, "reason"))
	return hmem.Record{Kind: kindNote, Content: content, Tags: []string{"rule"}}
}

// quoteExamples returns up to three distinct values of Details[detailKey] in records, quoted and
// comma-separated.
func quoteExamples(records []hmem.Record, detailKey string) string {
	var quoted []string
	for _, r := range records {
		if q := `"` + truncateText(r.Details[detailKey], 200) + `"`; len(quoted) < 3 && !slices.Contains(quoted, q) {
			quoted = append(quoted, q)
		}
	}
	return strings.Join(quoted, ", ")
}

func (c invocation) approveProposal(ctx context.Context) (store.CommandResult, error) {
	r, err := c.space.ApproveProposal(ctx, c.getArg(0), c.Options["text"])
	return newMessageResult(r, err, "Approved: %s is now a note that reviewers see.", r.ID)
}

func (c invocation) rejectProposal(ctx context.Context) (store.CommandResult, error) {
	return newMessageResult(map[string]string{"rejected": c.getArg(0)}, c.space.RejectProposal(ctx, c.getArg(0)), "Rejected %s. It will not be proposed again.", c.getArg(0))
}

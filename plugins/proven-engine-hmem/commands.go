package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/proven/proven/hmem"
	"github.com/proven/proven/plugins/internal/store"
	"github.com/proven/proven/sdk"
)

// invocation holds the request of one subcommand and the space that it operates on.
type invocation struct {
	*sdk.CommandRequest
	space *hmem.Space
}

func (e *engine) newCommands() store.CommandHandlers {
	commands := store.CommandHandlers{}
	for name, handler := range map[string]func(invocation, context.Context) (store.CommandResult, error){
		"list": invocation.listRecords, "show": invocation.showRecord, "search": invocation.searchRecords, "add": invocation.addNote, "feedback": invocation.applyFeedback,
		"forget": invocation.forgetRecords, "undismiss": invocation.deleteDismissals, "ledger": invocation.listLedger, "export": invocation.exportSpace, "import": invocation.importSpace,
		"conflicts": invocation.handleConflicts, "sleep": invocation.runSleep, "restore": invocation.restoreChanges,
		"dream": invocation.proposeRules, "approve": invocation.approveProposal, "reject": invocation.rejectProposal,
	} {
		commands[name] = func(ctx context.Context, req *sdk.CommandRequest) (store.CommandResult, error) {
			result, err := handler(invocation{req, e.store.Space(req.Repository, req.Actor)}, ctx)
			if errors.Is(err, hmem.ErrNotFound) {
				return result, sdk.Refuse("%v in this repository; `proven memory %s` shows the IDs", err, cmp.Or(listingCommandBySubcommand[name], "list"))
			}
			return result, e.wrapError(err)
		}
	}
	return commands
}

var listingCommandBySubcommand = map[string]string{"approve": "dream", "reject": "dream", "conflicts": "conflicts", "restore": "ledger"}

// getArg returns positional argument i, or "" if it is absent.
func (c invocation) getArg(i int) string {
	if i >= len(c.Args) {
		return ""
	}
	return string(c.Args[i])
}

func (c invocation) joinArgs() string { return string(bytes.Join(c.Args, []byte(" "))) }

func (c invocation) isFlagSet(name string) bool { return c.Options[name] == "true" }

// parseLimit returns the value of --limit, or defaultLimit if it is unset. A value of 0 means no limit.
func (c invocation) parseLimit(defaultLimit int) (int, error) {
	n, err := strconv.Atoi(cmp.Or(c.Options["limit"], strconv.Itoa(defaultLimit)))
	if err != nil || n < 0 {
		return 0, sdk.Refuse("--limit is %q; use a positive integer, or 0 for all", c.Options["limit"])
	}
	return cmp.Or(n, math.MaxInt-1), nil
}

func (c invocation) parseKind() (string, error) {
	kind := c.Options["kind"]
	if !slices.Contains(kindNames, kind) {
		return "", sdk.Refuse("--kind is %q; use dismissal, refutation or note", kind)
	}
	return kind, nil
}

func (c invocation) listRecords(ctx context.Context) (store.CommandResult, error) {
	kind, kindErr := c.parseKind()
	limit, limitErr := c.parseLimit(50)
	if err := cmp.Or(kindErr, limitErr); err != nil {
		return store.CommandResult{}, err
	}
	records, err := c.space.List(ctx, kind, limit+1)
	records, footer := truncateList(records, limit)
	return store.CommandResult{Data: records, Text: formatRecordTable(records, "No memories are stored for this repository.") + footer}, err
}

func (c invocation) listLedger(ctx context.Context) (store.CommandResult, error) {
	if id := c.getArg(0); id != "" {
		history, err := c.space.ListHistory(ctx, id)
		return store.CommandResult{Data: history, Text: formatEntryTable(history)}, err
	}
	limit, err := c.parseLimit(50)
	if err != nil {
		return store.CommandResult{}, err
	}
	entries, err := c.space.ListLedger(ctx, limit+1)
	entries, footer := truncateList(entries, limit)
	return store.CommandResult{Data: entries, Text: formatEntryTable(entries) + footer}, err
}

func truncateList[T any](items []T, limit int) (truncated []T, footer string) {
	if len(items) <= limit {
		return items, ""
	}
	return items[:limit], fmt.Sprintf("These are the newest %d; --limit 0 shows all.\n", limit)
}

func (c invocation) showRecord(ctx context.Context) (store.CommandResult, error) {
	r, err := c.space.Get(ctx, c.getArg(0))
	if err != nil {
		return store.CommandResult{}, err
	}
	history, err := c.space.ListHistory(ctx, r.ID)
	return store.CommandResult{Data: struct {
		hmem.Record
		History []hmem.Entry `json:"history"`
	}{r, history}, Text: formatRecordDetails(r) + "\n" + formatEntryTable(history)}, err
}

// searchRecords falls back to any record that shares a term with the query, because a one-word query for a
// long record scores below the default MinScore.
func (c invocation) searchRecords(ctx context.Context) (store.CommandResult, error) {
	q := hmem.Ask(c.joinArgs())
	var kindErr, limitErr error
	q.Kind, kindErr = c.parseKind()
	q.Limit, limitErr = c.parseLimit(q.Limit)
	if err := cmp.Or(kindErr, limitErr); err != nil {
		return store.CommandResult{}, err
	}
	hits, err := c.space.Recall(ctx, q)
	if err == nil && len(hits) == 0 {
		q.MinScore, q.RequireOverlap = 0, true
		hits, err = c.space.Rank(ctx, q)
	}
	return store.CommandResult{Data: hits, Text: store.FormatTable(hits, "No memory matches any word of the query.", "ID\tSCORE\tKIND\tWHERE\tMEMORY", func(h hmem.Hit) []any {
		return []any{h.ID, fmt.Sprintf("%.2f", h.Score), formatKind(h.Record), formatLocation(h.Record), formatPreview(h.Content)}
	})}, err
}

func (c invocation) addNote(ctx context.Context) (store.CommandResult, error) {
	r := hmem.Record{
		Kind: kindNote, Content: c.joinArgs(), Source: cmp.Or(c.Options["source"], c.Actor), Supersedes: c.Options["supersedes"],
		Pinned: c.isFlagSet("pin"), Tags: strings.FieldsFunc(c.Options["tags"], func(r rune) bool { return r == ',' || r == ' ' }),
	}
	if confidence := c.Options["confidence"]; confidence != "" {
		var err error
		if r.Confidence, err = strconv.ParseFloat(confidence, 64); err != nil || r.Confidence <= 0 {
			return store.CommandResult{}, sdk.Refuse("--confidence is %q; use a number above 0, up to 1", confidence)
		}
	}
	stored, err := c.space.Put(ctx, r)
	return newMessageResult(stored[0], err, "Remembered as %s.", stored[0].ID)
}

func (c invocation) applyFeedback(ctx context.Context) (store.CommandResult, error) {
	r, err := c.space.ApplyFeedback(ctx, c.getArg(0), hmem.Rating(strings.ReplaceAll(c.getArg(1), "-", "_")))
	suffix := ""
	if !r.IsTrusted() {
		suffix = " Reviews do not use it."
	}
	return newMessageResult(r, err, "The confidence of %s is now %.2f.%s", r.ID, r.Confidence, suffix)
}

func (c invocation) forgetRecords(ctx context.Context) (store.CommandResult, error) {
	var ids []string
	for _, id := range c.Args {
		ids = append(ids, string(id))
	}
	slices.Sort(ids)
	return c.deleteRecords(ctx, slices.Compact(ids))
}

// deleteDismissals implements `proven dismiss --undo`, whose arguments can be finding IDs or record IDs.
func (c invocation) deleteDismissals(ctx context.Context) (store.CommandResult, error) {
	dismissals, err := c.space.List(ctx, kindDismissal, 0)
	if err != nil {
		return store.CommandResult{}, err
	}
	ids := []string{}
	for _, r := range dismissals {
		if slices.ContainsFunc(c.Args, func(id []byte) bool { return string(id) == r.ID || string(id) == r.Details["finding"] }) {
			ids = append(ids, r.ID)
		}
	}
	return c.deleteRecords(ctx, ids)
}

func (c invocation) deleteRecords(ctx context.Context, ids []string) (store.CommandResult, error) {
	err := c.space.Delete(ctx, ids...)
	return newMessageResult(map[string]any{"forgotten": ids}, err, "Forgot %s. `proven memory restore ID` restores one.", strings.Join(ids, ", "))
}

func (c invocation) exportSpace(ctx context.Context) (store.CommandResult, error) {
	var out strings.Builder
	err := c.space.Export(ctx, &out)
	return store.CommandResult{Text: out.String()}, err
}

func (c invocation) importSpace(ctx context.Context) (store.CommandResult, error) {
	counts, err := c.space.Import(ctx, bytes.NewReader(c.Input), validateRecord)
	if errors.Is(err, hmem.ErrInvalid) {
		err = store.NewImportError(err)
	}
	return newMessageResult(counts, err, "Memories added: %d. Already present: %d. Ledger entries added: %d.", counts.AddedCount, counts.SkippedCount, counts.EntryCount)
}

// newMessageResult returns a result whose text is one formatted line. It returns err unchanged.
func newMessageResult(data any, err error, format string, args ...any) (store.CommandResult, error) {
	return store.CommandResult{Data: data, Text: store.EscapeText(fmt.Sprintf(format, args...)) + "\n"}, err
}

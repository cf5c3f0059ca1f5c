package main

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"github.com/proven/proven/plugins/internal/store"
	"github.com/proven/proven/sdk"
	"github.com/proven/proven/worldmodel"
)

// maxDismissalLookback is the number of recent verdicts that are searched for a dismissed claim.
const maxDismissalLookback = 20_000

// recordDismissal records `proven dismiss` for a claim, or its reversal if req.Name is "undismiss". It is
// recorded immediately because the claim's branch may never be reviewed again.
func (e *engine) recordDismissal(ctx context.Context, req *sdk.CommandRequest) (store.CommandResult, error) {
	source := worldmodel.Provenance{Kind: "person", By: req.Actor, At: time.Now().UTC()}
	_, err := e.getWorld(req.Repository).Write(ctx, func(w *worldmodel.Writer) {
		v, found := findLatestUndismissedVerdict(w.View, getFirstArg(req))
		if req.Name == "dismiss" {
			v.Outcome, v.Reason = outcomeDismissed, req.Options["reason"]
		}
		if found {
			w.Observe(v.toObservation(v.ClaimID+" "+source.At.Format(time.RFC3339Nano), source))
		}
	})
	return store.CommandResult{}, err
}

func findLatestUndismissedVerdict(view *worldmodel.View, claimID []byte) (latest verdictRecord, found bool) {
	view.ScanObservations(verdictType, maxDismissalLookback, func(_ string, _ time.Time, attrs []byte) error {
		if found || !bytes.Contains(attrs, claimID) {
			return nil
		}
		latest = verdictRecord{}
		err := json.Unmarshal(attrs, &latest)
		found = latest.ClaimID == string(claimID) && latest.Outcome != outcomeDismissed
		return err
	})
	return latest, found
}

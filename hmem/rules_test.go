package hmem

import (
	"errors"
	"math"
	"testing"
	"time"
)

// These tests cover the 13 rules of the specification's conformance checks without its reference data. Each
// subtest is named by the ID of its rule. The inputs are independent of the specification's vectors, and the
// expected values are derived from the formulas.

func assertApproxEqual(t *testing.T, actual, expected float64) {
	t.Helper()
	if math.Abs(actual-expected) > 1e-9 {
		t.Fatalf("got %v, expected %v", actual, expected)
	}
}

func TestRulesRecordValidation(t *testing.T) {
	const content = "invoices are numbered per fiscal year"
	t.Run("rv-001", func(t *testing.T) {
		f := newFixture(t)
		for _, source := range []string{"", " \t"} {
			_, err := f.Add(t.Context(), Record{Content: content, Source: source})
			assertEqual(t, errors.Is(err, ErrInvalid), true)
			assertEqual(t, len(f.listIDs()), 0)
		}
	})
	t.Run("rv-002", func(t *testing.T) {
		f := newFixture(t)
		id := must(f.Add(t.Context(), Record{Content: content, Source: "accounting"}))[0].ID
		assertEqual(t, f.listIDs(), []string{id})
		assertEqual(t, f.mustGetRecord(id).Source, "accounting")
	})
}

func TestRulesFeedbackDeltas(t *testing.T) {
	const initialUses = 4
	for _, test := range []struct {
		ruleID             string
		rating             Rating
		initialConfidence  float64
		expectedConfidence float64
		expectedUses       int
		expectedTags       []string
	}{
		{"fd-001", Helpful, 0.42, 0.42 + 0.05, initialUses + 1, nil},
		{"fd-002", NotHelpful, 0.81, 0.81 - 0.03, initialUses, nil},
		{"fd-003", Wrong, 0.93, 0.93 - 0.20, initialUses, []string{"review"}},
		{"fd-004", NotHelpful, 0.02, max(0, 0.02-0.03), initialUses, nil},
		{"fd-005", Helpful, 0.96, min(1, 0.96+0.05), initialUses + 1, nil},
	} {
		t.Run(test.ruleID, func(t *testing.T) {
			f := newFixture(t)
			id := f.mustAddRecord(Record{Content: "refunds take five days", Confidence: test.initialConfidence, UseCount: initialUses}).ID
			must(f.ApplyFeedback(t.Context(), id, test.rating))
			stored := f.mustGetRecord(id)
			assertApproxEqual(t, stored.Confidence, test.expectedConfidence)
			assertEqual(t, stored.UseCount, test.expectedUses)
			assertEqual(t, stored.Tags, test.expectedTags)
		})
	}
}

func TestRulesRankingOrder(t *testing.T) {
	const content = "parcel weight rounds upward"
	query := Query{Text: "parcel weight", Limit: 10}
	// The query has 2 of the record's 4 terms. There are no tags or entities, both are in the general domain,
	// the layer is Working, and the record was just used.
	rawScore := 0.35*2/math.Sqrt(2*4) + 0.20*2/4 + 0.10 + 0.05*0.8 + 0.05

	// Ties favour the newer record, so in both subtests the expected winner is inserted first.
	t.Run("ro-001", func(t *testing.T) {
		f := newFixture(t)
		f.mustAddRecord(Record{ID: "current", Content: content, Confidence: 0.8})
		f.mustAddRecord(Record{ID: "superseded", Content: content, Confidence: 0.8, SupersededBy: "current"})
		hits := must(f.Recall(t.Context(), query))
		assertEqual(t, collectHitIDs(hits), []string{"current", "superseded"})
		assertApproxEqual(t, hits[0].Score, rawScore*0.8)
		assertApproxEqual(t, hits[1].Score, (rawScore-0.20)*0.8)
	})
	t.Run("ro-002", func(t *testing.T) {
		f := newFixture(t)
		f.mustAddRecord(Record{ID: "verified", Content: content, Confidence: 0.85})
		f.mustAddRecord(Record{ID: "unverified", Content: content, Confidence: 0.25})
		hits := must(f.Recall(t.Context(), query))
		assertEqual(t, collectHitIDs(hits), []string{"verified", "unverified"})
		assertApproxEqual(t, hits[0].Score, rawScore*0.85)
		assertApproxEqual(t, hits[1].Score, rawScore*0.25)
	})
}

func TestRulesSleepGuardrails(t *testing.T) {
	t.Run("sg-001", func(t *testing.T) {
		f := newFixture(t)
		f.mustAddRecord(Record{ID: "unused", Content: "the printer needs toner", UseCount: 2})
		f.mustAddRecord(Record{ID: "used", Content: "standup starts at nine", UseCount: 3})
		f.mustAddRecord(Record{ID: "derived", Content: "customers prefer annual billing", DerivedFrom: []string{"survey"}})
		f.currentTime = f.currentTime.Add(30*day - time.Second)
		assertEqual(t, len(must(f.PreviewSleep(t.Context())).ToArchive), 0)

		f.currentTime = f.currentTime.Add(time.Second)
		assertEqual(t, collectIDs(must(f.PreviewSleep(t.Context())).ToArchive), []string{"unused"})
		assertEqual(t, f.listIDs(), []string{"unused", "used", "derived"})
		assertEqual(t, must(f.Sleep(t.Context())).BackupID != "", true)
		assertEqual(t, f.listIDs(), []string{"used", "derived"})
	})
}

func TestRulesConflictGate(t *testing.T) {
	t.Run("cg-001", func(t *testing.T) {
		// The records share 4 of their 5 terms and their domain, were just used, and have 35 and 36 bytes.
		const conflictConfidence = 0.5 + 0.3*4/5 + 0.05
		const winnerPriority = 0.30 + 0.25*0.9 + 0.10*35/200 + 0.075
		// The two confidences give certainties of about 0.703 and 0.697, on either side of the 0.70 threshold.
		for loserConfidence, expectedSupersededBy := range map[float64]string{0.19: "allow", 0.21: ""} {
			f := newFixture(t)
			f.mustAddRecord(Record{ID: "allow", Content: "allow weekend parcel pickup windows", Confidence: 0.9})
			f.mustAddRecord(Record{ID: "forbid", Content: "forbid weekend parcel pickup windows", Confidence: loserConfidence})
			conflicts := must(f.AutoResolveConflicts(t.Context()))
			assertEqual(t, len(conflicts), 1)
			loserPriority := 0.30 + 0.25*loserConfidence + 0.10*36/200 + 0.075
			assertApproxEqual(t, conflicts[0].Certainty, 0.6*conflictConfidence+0.8*(1-loserPriority/winnerPriority))
			assertEqual(t, f.mustGetRecord("forbid").SupersededBy, expectedSupersededBy)
			assertEqual(t, f.mustGetRecord("allow").SupersededBy, "")
		}
	})
}

func TestRulesLedgerAudit(t *testing.T) {
	t.Run("la-001", func(t *testing.T) {
		f := newFixture(t)
		id := f.mustAddRecord(Record{Content: "coupons expire after a month", Confidence: 0.55}).ID
		must(f.ApplyFeedback(t.Context(), id, Helpful))
		must(f.ApplyFeedback(t.Context(), id, NotHelpful))
		assertEqual(t, f.listActions(id), []Action{Create, Feedback, Feedback})
		history := must(f.ListHistory(t.Context(), id))
		for i, expected := range []float64{0.55, 0.55 + 0.05, 0.55 + 0.05 - 0.03} {
			assertApproxEqual(t, history[i].After.Confidence, expected)
			if i > 0 {
				assertApproxEqual(t, history[i].Before.Confidence, history[i-1].After.Confidence)
			}
		}
	})
}

func TestRulesDreamBoundary(t *testing.T) {
	t.Run("db-001", func(t *testing.T) {
		f := newFixture(t)
		for _, item := range []string{"glass", "ceramic", "crystal"} {
			f.mustAddRecord(Record{ID: item, Kind: "packing", Content: "fragile " + item + " ships in foam"})
		}
		sourceIDs := f.listIDs()
		proposals := must(f.Dream(t.Context(), "packing", draftProposalFromFirstRecord))
		assertEqual(t, len(proposals), 1)
		assertEqual(t, f.listIDs(), sourceIDs)

		must(f.ApproveProposal(t.Context(), proposals[0].ID, ""))
		approved := f.mustGetRecord(proposals[0].ID)
		assertEqual(t, approved.Layer, LongTerm)
		assertEqual(t, approved.DerivedFrom, sourceIDs)
	})
}

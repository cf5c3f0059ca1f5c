package hmem

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// testVector is one check in the format of the specification's hmem-vectors.json.
type testVector struct {
	ID                                             string
	Input, A, B                                    vectorRecord
	Records                                        []vectorRecord
	Expect, Query, ExpectTag                       string
	Kind                                           Rating
	Start, ExpectConfidence, ExpectPrev, ExpectNew float64
	ExpectAccessDelta                              *int
	ExpectOrder, ExpectArchived, ExpectProtected   []string
	ExpectActions                                  []Action
	AgeDays                                        int
}

type vectorRecord struct {
	Key, Content, Source, Type, SupersededByKey string
	Layer                                       Layer
	Confidence                                  float64
	DerivedFrom                                 []string
}

func (v vectorRecord) toRecord() Record {
	return Record{
		ID: v.Key, Kind: v.Type, Content: v.Content, Source: v.Source, Layer: v.Layer,
		Confidence: v.Confidence, SupersededBy: v.SupersededByKey, DerivedFrom: v.DerivedFrom,
	}
}

var checksBySection = map[string]func(*testing.T, *fixture, testVector){
	"record-validation": func(t *testing.T, f *fixture, v testVector) {
		_, err := f.Add(t.Context(), v.Input.toRecord())
		assertEqual(t, errors.Is(err, ErrInvalid), v.Expect == "reject")
		assertEqual(t, len(f.listIDs()) == 1, v.Expect == "accept")
	},
	"feedback-deltas": func(t *testing.T, f *fixture, v testVector) {
		id := f.mustAddRecord(Record{Content: "a record", Confidence: v.Start}).ID
		must(f.ApplyFeedback(t.Context(), id, v.Kind))
		r := f.mustGetRecord(id)
		assertEqual(t, r.Confidence, v.ExpectConfidence)
		assertEqual(t, v.ExpectAccessDelta == nil || r.UseCount == *v.ExpectAccessDelta, true)
		assertEqual(t, v.ExpectTag == "" || slices.Contains(r.Tags, v.ExpectTag), true)
	},
	"ranking-order": func(t *testing.T, f *fixture, v testVector) {
		assertEqual(t, collectHitIDs(must(f.Recall(t.Context(), Query{Text: v.Query, Limit: 10}))), v.ExpectOrder)
	},
	"sleep-guardrails": func(t *testing.T, f *fixture, v testVector) {
		f.currentTime = f.currentTime.Add(time.Duration(v.AgeDays) * day)
		assertEqual(t, collectIDs(must(f.PreviewSleep(t.Context())).ToArchive), v.ExpectArchived)
		assertEqual(t, len(f.listIDs()), len(v.Records))
		assertEqual(t, must(f.Sleep(t.Context())).BackupID != "", true)
		assertEqual(t, f.listIDs(), v.ExpectProtected)
	},
	"conflict-gate": func(t *testing.T, f *fixture, v testVector) {
		winner, loser := f.mustAddRecord(v.A.toRecord()), f.mustAddRecord(v.B.toRecord())
		assertEqual(t, len(must(f.AutoResolveConflicts(t.Context()))), 1)
		assertEqual(t, f.mustGetRecord(loser.ID).SupersededBy, winner.ID)
		assertEqual(t, f.mustGetRecord(winner.ID).SupersededBy, "")
	},
	"ledger-audit": func(t *testing.T, f *fixture, v testVector) {
		id := f.mustAddRecord(Record{Content: "a record", Confidence: v.Start}).ID
		must(f.ApplyFeedback(t.Context(), id, v.Kind))
		assertEqual(t, f.listActions(id), v.ExpectActions)
		last := must(f.ListLedger(t.Context(), 1))[0]
		assertEqual(t, []float64{last.Before.Confidence, last.After.Confidence}, []float64{v.ExpectPrev, v.ExpectNew})
	},
	"dream-boundary": func(t *testing.T, f *fixture, v testVector) {
		before := f.listIDs()
		proposals := must(f.Dream(t.Context(), v.Records[0].Type, draftProposalFromFirstRecord))
		assertEqual(t, len(proposals), 1)
		assertEqual(t, f.listIDs(), before)
		r := f.mustGetRecord(must(f.ApproveProposal(t.Context(), proposals[0].ID, "")).ID)
		assertEqual(t, r.Layer, LongTerm)
		assertEqual(t, r.DerivedFrom, before)
	},
}

func draftProposalFromFirstRecord(group []Record) Record {
	return Record{Content: "as a rule, " + group[0].Content}
}

func TestConformance(t *testing.T) {
	dataDir := os.Getenv("PROVEN_REFERENCE_DATA")
	if dataDir == "" {
		t.Skip("PROVEN_REFERENCE_DATA is not set to the directory that contains the specification's hmem-vectors.json")
	}
	var file struct {
		Clock    int64
		Sections map[string][]testVector
	}
	assertEqual(t, json.Unmarshal(must(os.ReadFile(filepath.Join(dataDir, "hmem-vectors.json"))), &file), nil)
	checkCount := 0
	for section, vectors := range file.Sections {
		for _, v := range vectors {
			checkCount++
			t.Run(v.ID, func(t *testing.T) {
				f := newFixture(t)
				f.currentTime = time.UnixMilli(file.Clock)
				for _, r := range v.Records {
					f.mustAddRecord(r.toRecord())
				}
				checksBySection[section](t, f, v)
			})
		}
	}
	assertEqual(t, checkCount, 13)
}

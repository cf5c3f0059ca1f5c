package hmem

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The specification's parameters for sleep.
const (
	minConsolidationAge = 7 * day
	minArchiveAge       = 30 * day
	minMergeSimilarity  = 0.82
	minHubDegree        = 3
)

// MaxArchivableUses is the maximum use count of a record that sleep archives.
const MaxArchivableUses = 2

// SleepPlan lists the records that a sleep consolidates, archives and merges.
type SleepPlan struct {
	// ToConsolidate lists the records promoted from ShortTerm to LongTerm, and ToArchive the records deleted.
	ToConsolidate []Record `json:"consolidate"`
	ToArchive     []Record `json:"archive"`
	// MergeGroups lists groups of duplicates, each of which is replaced by one record.
	MergeGroups [][]Record `json:"merge"`
	// BackupID is the ID with which [Space.Restore] reverts the sleep. It is empty if nothing was modified.
	BackupID string `json:"backup,omitempty"`
}

// PreviewSleep returns the plan that [Space.Sleep] would apply, without modifying the space.
func (s *Space) PreviewSleep(ctx context.Context) (SleepPlan, error) {
	records, err := loadRecords(ctx, s, "")
	return planSleep(records, s.getCurrentTime()), err
}

// Sleep consolidates, archives and merges records, and returns the applied plan.
func (s *Space) Sleep(ctx context.Context) (plan SleepPlan, err error) {
	err = s.runTransaction(ctx, func(w *writer) error {
		records, err := loadRecords(ctx, w, "")
		plan = planSleep(records, w.startTime)
		if err != nil || len(plan.ToConsolidate)+len(plan.ToArchive)+len(plan.MergeGroups) == 0 {
			return err
		}
		plan.BackupID = backupIDPrefix + ComputeID(w.startTime.String(), strconv.FormatInt(w.version, 10))
		return w.applySleepPlan(ctx, plan)
	})
	return plan, err
}

func planSleep(records []Record, now time.Time) SleepPlan {
	plan := SleepPlan{ToConsolidate: []Record{}, ToArchive: []Record{}, MergeGroups: [][]Record{}}
	referenced := findReferencedIDs(records)
	var mergeable []Record
	for _, r := range records {
		protected := r.Pinned || r.Supersedes != "" || len(r.DerivedFrom) > 0 || referenced[r.ID]
		switch {
		case !protected && now.Sub(r.CreatedAt) >= minArchiveAge && r.UseCount <= MaxArchivableUses:
			plan.ToArchive = append(plan.ToArchive, r)
		case r.Layer == ShortTerm && now.Sub(r.LastUsedAt) >= minConsolidationAge:
			plan.ToConsolidate = append(plan.ToConsolidate, r)
		case !r.Pinned && r.Subject == "" && r.Supersedes == "" && len(r.DerivedFrom) == 0 && r.IsTrusted():
			mergeable = append(mergeable, r)
		}
	}
	index := newSimilarityIndex(mergeable)
	for _, group := range index.clusterRecords(index.isDuplicate) {
		if r := mergeRecords(group); r.findViolation() == "" {
			plan.MergeGroups = append(plan.MergeGroups, group)
		}
	}
	return plan
}

// findReferencedIDs returns the IDs of the records that another record references, and of the hubs: records
// that share an entity and a domain with at least minHubDegree others.
func findReferencedIDs(records []Record) map[string]bool {
	referenced, idsByEntity := map[string]bool{}, map[[2]string][]string{}
	for _, r := range records {
		for _, id := range append([]string{r.Supersedes, r.SupersededBy}, r.DerivedFrom...) {
			referenced[id] = true
		}
		for _, name := range r.Entities {
			if r.Subject == "" {
				key := [2]string{r.Domain, name}
				idsByEntity[key] = append(idsByEntity[key], r.ID)
			}
		}
	}
	for _, related := range idsByEntity {
		for _, id := range related {
			referenced[id] = referenced[id] || len(related) > minHubDegree
		}
	}
	return referenced
}

// isDuplicate reports whether records i and j are near-duplicates. Contradictory records also have a high term
// similarity; they are excluded so that a user resolves them.
func (s *similarityIndex) isDuplicate(i, j int) bool {
	similarity, _, _ := s.computeSimilarities(i, j)
	if similarity < minMergeSimilarity {
		return false
	}
	reason, _ := detectContradiction(&s.records[i], &s.records[j], similarity)
	return reason == ""
}

// mergeRecords combines group into one record. It concatenates the contents so that no information is lost.
func mergeRecords(group []Record) Record {
	r := Record{Kind: group[0].Kind, Layer: LongTerm, Source: "sleep", DerivedFrom: collectIDs(group)}
	var contents []string
	for _, member := range group {
		contents = append(contents, member.Content)
		r.Tags = append(r.Tags, member.Tags...)
		r.Confidence, r.UseCount = max(r.Confidence, member.Confidence), r.UseCount+member.UseCount
	}
	slices.Sort(r.Tags)
	r.ID, r.Content, r.Tags = ComputeID(r.DerivedFrom...), strings.Join(slices.Compact(contents), " | "), slices.Compact(r.Tags)
	return r
}

// applySleepPlan applies plan. Its ledger entries hold each record's previous state and serve as the backup.
func (w *writer) applySleepPlan(ctx context.Context, plan SleepPlan) error {
	for _, r := range plan.ToConsolidate {
		if _, err := w.editRecord(ctx, r.ID, Entry{Action: SleepConsolidate, Detail: plan.BackupID}, func(r *Record) { r.Layer = LongTerm }); err != nil {
			return err
		}
	}
	for _, r := range plan.ToArchive {
		if err := w.deleteRecord(ctx, r.ID, Entry{Action: SleepArchive, Detail: plan.BackupID}); err != nil {
			return err
		}
	}
	for _, group := range plan.MergeGroups {
		if err := w.replaceWithMerged(ctx, group, plan.BackupID); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) replaceWithMerged(ctx context.Context, group []Record, backupID string) error {
	r := mergeRecords(group)
	err := r.applyDefaults(w.startTime)
	if err == nil {
		_, err = w.createRecord(ctx, &r, Entry{Action: SleepSynthesize, Detail: backupID})
	}
	for i := 0; i < len(group) && err == nil; i++ {
		err = w.deleteRecord(ctx, group[i].ID, Entry{Action: Merge, Detail: backupID})
	}
	return err
}

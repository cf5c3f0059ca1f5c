package settings

import (
	"bytes"
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/proven/proven/host/internal/result"
)

func (s *Settings) readPolicy(src Sources) error {
	policy, err := ParsePolicy(src.TrunkPolicy, PolicyFile+" on "+src.TrunkName)
	useUntracked := src.TrunkPolicy == nil && src.UntrackedPolicy != nil
	if useUntracked {
		policy, err = ParsePolicy(src.UntrackedPolicy, PolicyFile)
	}
	if policy != nil {
		s.Policy = *policy
	}
	if err != nil || useUntracked || isSameText(src.BranchPolicy, src.MergeBasePolicy) {
		return err
	}
	branch, err := ParsePolicy(src.BranchPolicy, PolicyFile)
	if err != nil {
		return err
	}
	s.Diagnostics = append(s.Diagnostics, result.CodePolicyEdited.Noticef("this change edits %s; policy comes from %s, and until the edit is merged only stricter settings apply: a disabled engine, a new job or standard, a tighter limit", PolicyFile, src.TrunkName))
	if branch != nil {
		// An invalid version at the merge base is not this change's error, and is treated as absent.
		base, _ := ParsePolicy(src.MergeBasePolicy, PolicyFile)
		s.applyStricterSettings(branch)
		s.addBranchJobs(branch, cmp.Or(base, &Policy{}))
	}
	return nil
}

// addBranchJobs adds the jobs that branch has added since base, but not those that the trunk has since removed. Package
// standards compares the standards.
func (s *Settings) addBranchJobs(branch, base *Policy) {
	jobs := map[string]Job{}
	for _, name := range slices.Sorted(maps.Keys(branch.Jobs)) {
		job := branch.Jobs[name]
		switch trunkJob, onTrunk := s.Jobs[name]; {
		case reflect.DeepEqual(job, base.Jobs[name]):
		case !onTrunk:
			jobs[name] = job
		case !reflect.DeepEqual(job, trunkJob):
			s.Diagnostics = append(s.Diagnostics, result.CodePolicyEdited.Noticef("this change edits the job %s; the trunk's is used until the edit is merged", name))
		}
	}
	maps.Copy(jobs, s.Jobs)
	s.Jobs = jobs
}

// isSameText reports whether a and b are equal apart from line endings, which a checkout may convert.
func isSameText(a, b []byte) bool {
	toLF := func(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) }
	return (a == nil) == (b == nil) && bytes.Equal(toLF(a), toLF(b))
}

// applyStricterSettings copies from branch the settings that can only make a review stricter.
func (p *Policy) applyStricterSettings(branch *Policy) {
	p.ScoutIntent = p.ScoutIntent && branch.ScoutIntent
	p.Markovian = p.Markovian && branch.Markovian
	p.HMEM = p.HMEM && branch.HMEM
	p.WorldModel = p.WorldModel && branch.WorldModel
	p.Verify.RequireIndependentReview = p.Verify.RequireIndependentReview || branch.Verify.RequireIndependentReview
}

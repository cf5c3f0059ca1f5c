// Package standards enforces the standards (metrics with limits) and jobs of proven.yaml. [LoadTable] compares every
// limit with the trunk's before anything runs. [Table.MeasureChecks] runs the trunk's commands and scripts in the sandbox, or
// replays a stored measurement. [Table.PinLimits] tightens limits to the measured values.
package standards

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/check/tooling"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
)

// Table holds the standards and jobs that apply to one change.
type Table struct {
	// limitsStatus is the value of standards_limits in the result.
	limitsStatus string
	// Loosenings has a message for each standard that the change weakens. Any entry fails the gate before anything
	// runs.
	Loosenings  []string
	Diagnostics []result.Diagnostic

	change *git.Change
	policy *settings.Policy
	// checks holds the standards and then the jobs, each sorted by name.
	checks     []*check
	parseCache map[string]standardSet
}

// check is a standard or a job, with its outcome.
type check struct {
	name string
	// Standard holds the command and its settings. The enforced limit is in constraints.
	settings.Standard
	constraints
	isJob bool
	// sourceBranch is the branch that supplies the command and scripts. Its Commit is empty if the change supplies them.
	sourceBranch git.Trunk

	// isNewJob marks a job that the change adds, which has no base version.
	isNewJob bool
	// edits holds the change's edits to the command's scripts and configuration.
	edits tooling.Edits

	state string
	value *float64
	run   result.Run
	// definitionHash covers everything except the inputs that could affect the value.
	definitionHash string
	// isFreshlyMeasured is set if this run produced the outcome instead of replaying it.
	isFreshlyMeasured bool
	pinnedValue       *float64
}

// LoadTable runs the never-loosen check on c. It reads every version of proven.yaml from git objects, so that neither a
// setting nor a skip-worktree file can replace the version that would be merged.
func LoadTable(ctx context.Context, c *git.Change, policy *settings.Policy) (*Table, error) {
	t := &Table{limitsStatus: result.LimitsNone, change: c, policy: policy, parseCache: map[string]standardSet{}}
	v, err := t.loadVersions(c.PolicyCommit(), c.MergeBase, c.Trunk.Name)
	if err != nil {
		return nil, err
	}
	if err := t.reportMisnamedPolicy(); err != nil {
		return nil, err
	}
	if v.tip == nil && len(policy.Standards) > 0 { // the user's own, untracked file
		v.base, v.branch = nil, policy.Standards
	}
	if err := t.addStandards(ctx, v); err != nil {
		return nil, err
	}
	newJobs := listNewJobs(c)
	for _, name := range slices.Sorted(maps.Keys(policy.Jobs)) {
		j := policy.Jobs[name]
		t.checks = append(t.checks, &check{name: name, isJob: true, isRequired: true, state: result.JobNotRun,
			Command: j.Command, Timeout: j.Timeout, Inputs: j.Inputs, isNewJob: slices.Contains(newJobs, name)})
	}
	return t, t.verifyTrunk(ctx, v)
}

// reportMisnamedPolicy adds a notice for each file whose name resembles proven.yaml, since it is not enforced.
func (t *Table) reportMisnamedPolicy() error {
	files, err := t.change.Repo.ListEntries(t.change.HeadTree, ".")
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if normalized := strings.TrimPrefix(strings.ToLower(name), "."); name != settings.PolicyFile && (normalized == settings.PolicyFile || normalized == "proven.yml") {
			t.addDiagnostic(result.CodePolicyMisnamed.Noticef("warning: %s is not read, so its standards and jobs do not apply; name it %s", name, settings.PolicyFile))
		}
	}
	return err
}

// policyVersions holds the standards at the trunk's tip, at the merge base and on the branch.
type policyVersions struct{ tip, base, branch standardSet }

func (t *Table) loadVersions(tip, mergeBase, trunk string) (v policyVersions, err error) {
	if v.tip, err = t.readStandards(tip, " on "+trunk); err != nil {
		return v, err
	}
	// Without a merge base every difference counts as an edit, so that --base cannot affect the check.
	repo := t.change.Repo
	base, err := repo.ReadCommittedFile(cmp.Or(mergeBase, tip), settings.PolicyFile)
	if err != nil {
		return v, err
	}
	if v.base, err = t.parseStandards(base, ""); err != nil {
		t.parseCache[string(base)] = nil // an invalid base version counts as having no standards
	}
	v.branch, err = t.readStandards(t.change.HeadTree, "")
	return v, err
}

func (t *Table) readStandards(tree, sourceSuffix string) (standardSet, error) {
	content, err := t.change.Repo.ReadCommittedFile(tree, settings.PolicyFile)
	if err != nil {
		return nil, err
	}
	return t.parseStandards(content, sourceSuffix)
}

func (t *Table) parseStandards(content []byte, sourceSuffix string) (standardSet, error) {
	if cached, ok := t.parseCache[string(content)]; ok || content == nil {
		return cached, nil
	}
	p, err := settings.ParsePolicy(content, settings.PolicyFile+sourceSuffix)
	if err != nil {
		return nil, err
	}
	t.parseCache[string(content)] = p.Standards
	return p.Standards, nil
}

// addStandards compares the versions in v and adds a check for each standard that applies.
func (t *Table) addStandards(ctx context.Context, v policyVersions) error {
	comparisons := compareStandards(v.tip, v.base, v.branch)
	if len(comparisons) > 0 {
		t.limitsStatus = result.LimitsVerified
	}
	isOwner := false
	if len(collectLoosenings(comparisons)) > 0 {
		var err error
		if isOwner, err = t.isTrunkCheckedOut(ctx); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(comparisons)) {
		r, c := comparisons[name], &check{name: name, state: result.Unmeasured}
		c.Standard = v.branch[name]
		if s, isOnTip := v.tip[name]; isOnTip {
			c.Standard, c.sourceBranch = s, git.Trunk{Name: t.change.Trunk.Name, Commit: t.change.PolicyCommit()}
		}
		c.constraints = r.enforcedConstraints
		switch loosening := strings.Join(r.loosenings, ", and "); {
		case loosening == "":
		case t.change.Trunk.Commit == "":
			t.addDiagnostic(result.CodeStandardLoosened.Noticef("this change loosens the standard %s from what the base has, and the base's limit is kept: it %s", name, loosening))
		case !isOwner:
			c.state, t.Loosenings = result.Loosened, append(t.Loosenings, formatLooseningError(t.change.Range, name, loosening))
		default:
			t.reportOwnerLoosening(name, loosening)
			if r.requestedConstraints == nil {
				continue
			}
			c.constraints = *r.requestedConstraints
		}
		if c.isOnDemand && c.state != result.Loosened {
			c.state = result.Deferred
		}
		t.reportPendingEdits(c, v)
		t.checks = append(t.checks, c)
	}
	return nil
}

// collectLoosenings returns a description of each loosened standard, by name.
func collectLoosenings(comparisons map[string]standardComparison) map[string]string {
	descriptions := map[string]string{}
	for name, r := range comparisons {
		if len(r.loosenings) > 0 {
			descriptions[name] = strings.Join(r.loosenings, ", and ")
		}
	}
	return descriptions
}

// isTrunkCheckedOut reports whether the trunk's branch is checked out. Range.IsOnTrunk is not enough, because it also
// trusts CI variables and a --head that is another remote's branch of the same name.
func (t *Table) isTrunkCheckedOut(ctx context.Context) (bool, error) {
	c := t.change
	if !c.IsOnTrunk {
		return false, nil
	}
	head, err := c.Repo.ResolveCommit("HEAD")
	if err != nil || head != c.Head {
		return false, err
	}
	branch, err := c.Repo.Run(ctx, "branch", "--show-current")
	return branch == c.Branch, err
}

func formatLooseningError(c *git.Range, name, loosening string) string {
	text := fmt.Sprintf("standard %s is loosened: this change %s\n"+
		"A branch can never loosen a standard, so nothing was run. Restore it in %s as %s has it, and change the code to meet it.\n"+
		"If you cannot, stop and tell the owner: lowering a limit is the owner's decision, made by a commit on the trunk.",
		name, loosening, settings.PolicyFile, c.Trunk.Name)
	if c.MergeBase == "" {
		text += fmt.Sprintf("\nThis clone has no merge base with %s, so every difference counts as an edit; if it is shallow, run `git fetch --unshallow origin`.", c.Trunk.Name)
	}
	return text
}

func (t *Table) reportOwnerLoosening(name, loosening string) {
	t.addDiagnostic(result.CodeStandardLoosened.Noticef("the standard %s is loosened: this change %s; that passes only because this is %s, the trunk's own branch, where it is the owner's decision", name, loosening, t.change.Branch))
}

// reportPendingEdits adds a notice listing the edited keys of c that take effect only after the merge.
func (t *Table) reportPendingEdits(c *check, v policyVersions) {
	branchStandard, inBranch := v.branch[c.name]
	baseStandard, inBase := v.base[c.name]
	if c.sourceBranch.Commit == "" || !inBranch {
		return
	}
	var keys []string
	for key, getValue := range map[string]func(settings.Standard) any{
		"run":         func(s settings.Standard) any { return s.Command },
		"inputs":      func(s settings.Standard) any { return s.Inputs },
		"timeout":     func(s settings.Standard) any { return s.Timeout },
		"from_trunk":  func(s settings.Standard) any { return s.FromTrunk },
		"from_change": func(s settings.Standard) any { return s.FromChange },
	} {
		if text := fmt.Sprint(getValue(branchStandard)); text != fmt.Sprint(getValue(c.Standard)) && (!inBase || text != fmt.Sprint(getValue(baseStandard))) {
			keys = append(keys, "`"+key+"`")
		}
	}
	slices.Sort(keys)
	if len(keys) > 0 {
		t.addDiagnostic(result.CodeStandardEdited.Noticef("this change edits %s of the standard %s; the trunk's is used until the edit is merged", strings.Join(keys, " and "), c.name))
	}
}

// verifyTrunk reports the loosenings that a comparison with the trunk's tip cannot detect.
func (t *Table) verifyTrunk(ctx context.Context, v policyVersions) error {
	c := t.change
	switch {
	case c.Trunk.Commit == "" && c.Head != "":
		if t.limitsStatus != result.LimitsNone {
			t.addDiagnostic(result.CodeStandardsUnverified.Noticef("warning: the standards' limits are unverified, since the trunk %s does not resolve, and a loosened one would pass; run `%s`", c.Trunk.Name, c.Trunk.FormatFetchCommand()))
		}
		t.limitsStatus = result.LimitsUnverified
	case c.IsOnTrunk && c.Base != c.MergeBase && c.File(settings.PolicyFile) != nil:
		// The owner's commit is already the tip, as in CI for a push.
		baseStandards, _ := t.readStandards(c.Base, "") // an unreadable version has no limits
		descriptions := collectLoosenings(compareStandards(baseStandards, baseStandards, v.tip))
		for _, name := range slices.Sorted(maps.Keys(descriptions)) {
			t.reportOwnerLoosening(name, descriptions[name])
		}
	}
	if c.Options.Trunk == "" && c.Options.CI.TargetBranch == "" || c.Head == "" || len(t.Loosenings) > 0 {
		return nil
	}
	return t.enforceDefaultTrunk(ctx)
}

func (t *Table) addDiagnostic(d result.Diagnostic) {
	t.Diagnostics = append(t.Diagnostics, d)
}

// BuildSummary returns the standards and jobs in their current state.
func (t *Table) BuildSummary() result.StandardsSummary {
	summary := result.StandardsSummary{StandardsLimits: t.limitsStatus}
	for _, c := range t.checks {
		if c.isJob {
			summary.Jobs = append(summary.Jobs, result.Job{Name: c.name, State: c.state, Run: c.toResult().Run})
		} else {
			summary.Standards = append(summary.Standards, c.toResult())
		}
	}
	return summary
}

func (c *check) toResult() result.Standard {
	run := c.run
	run.Command = strings.TrimSpace(c.Command)
	return result.Standard{Name: c.name, Bound: c.boundKind, Limit: c.threshold, Value: c.value, State: c.state, Required: c.isRequired, PinnedLimit: c.pinnedValue, Run: run}
}

func (c *check) String() string {
	if c.isJob {
		return "job " + c.name
	}
	return "standard " + c.name
}

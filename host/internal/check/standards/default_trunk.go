package standards

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
)

// enforceDefaultTrunk prevents --trunk from bypassing the never-loosen check, since anyone can create a branch. The
// named trunk may be behind the default trunk, as a release branch is, but cannot weaken the standards that the change
// inherited from it. A pull request's target or another copy of the default branch can; that is only reported.
func (t *Table) enforceDefaultTrunk(ctx context.Context) error {
	c := t.change
	defaultRange, err := c.Repo.ResolveRange(ctx, git.Options{Head: c.Head})
	if err != nil || defaultRange.Trunk.Commit == "" || defaultRange.Trunk.Commit == c.Trunk.Commit {
		return err
	}
	v, err := t.loadVersions(defaultRange.Trunk.Commit, defaultRange.MergeBase, defaultRange.Trunk.Name)
	if errors.As(err, new(*settings.InvalidSettingError)) {
		return nil // the default trunk's invalid policy does not apply to this change
	} else if err != nil {
		return err
	}
	namedBranch := c.Trunk.Branch()
	trusted := c.Options.Trunk == "" || namedBranch != "" && (namedBranch == c.Options.CI.TargetBranch || namedBranch == defaultRange.Trunk.Branch()) ||
		c.Options.Head == "" && c.Branch == defaultRange.Trunk.Branch() // origin/HEAD of a clone may be the branch under review
	var inherited []string
	for _, name := range slices.Sorted(maps.Keys(v.base)) {
		if _, isOnTip := v.tip[name]; !isOnTip {
			continue
		}
		i := slices.IndexFunc(t.checks, func(c *check) bool { return !c.isJob && c.name == name })
		loosening := describeRemoval(v.tip[name], v.base, nil)
		if i >= 0 {
			loosening = describeInheritedLoosening(newConstraints(v.tip[name]), newConstraints(v.base[name]), t.checks[i].constraints)
		}
		switch {
		case trusted && loosening != "":
			t.addDiagnostic(result.CodeStandardLoosened.Noticef("warning: the trunk here is %s, which against the default trunk, %s, loosens %s: it %s", c.Trunk.Name, defaultRange.Trunk.Name, name, loosening))
			if c.Trunk.Commit == c.Head {
				t.limitsStatus = result.LimitsUnverified
			}
		case trusted:
		case loosening != "":
			t.Loosenings = append(t.Loosenings, formatLooseningError(defaultRange, name, fmt.Sprintf("%s, via --trunk %s", loosening, c.Trunk.Name)))
			t.setCheck(i, &check{name: name, Standard: v.tip[name], constraints: newConstraints(v.tip[name]), state: result.Loosened})
		default:
			inherited = append(inherited, name)
			t.checks[i].Standard = v.base[name]
			t.checks[i].sourceBranch = git.Trunk{Name: defaultRange.Trunk.Name, Commit: cmp.Or(defaultRange.MergeBase, defaultRange.Trunk.Commit)}
		}
	}
	if len(inherited) > 0 {
		t.addDiagnostic(result.CodeStandardEdited.Noticef("--trunk names %s, but these standards keep the commands and scripts that this change inherits from the default trunk, %s: %s", c.Trunk.Name, defaultRange.Trunk.Name, result.FormatList(inherited)))
	}
	return nil
}

// describeInheritedLoosening describes how enforced loosens tip, or returns "" unless it also loosens base.
func describeInheritedLoosening(tip, base, enforced constraints) string {
	if len(compareConstraints(base, nil, enforced).loosenings) == 0 {
		return ""
	}
	return strings.Join(compareConstraints(tip, &base, enforced).loosenings, ", and ")
}

// setCheck replaces the check at index i with c, or appends c if i is negative.
func (t *Table) setCheck(i int, c *check) {
	if i < 0 {
		t.checks = append(t.checks, c)
	} else {
		t.checks[i] = c
	}
	if t.limitsStatus == result.LimitsNone {
		t.limitsStatus = result.LimitsVerified
	}
}

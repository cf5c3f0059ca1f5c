package standards

import (
	"fmt"
	"maps"
	"slices"

	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
)

// standardSet holds the standards of one version of proven.yaml, by name.
type standardSet = map[string]settings.Standard

// constraints holds the settings of a standard that can be tightened or loosened.
type constraints struct {
	limit
	isRequired, isOnDemand bool
}

type limit struct {
	boundKind string
	threshold float64
}

func newConstraints(s settings.Standard) constraints {
	t := constraints{isRequired: s.IsRequired(), isOnDemand: s.MeasureMode == settings.OnDemand}
	if s.Min != nil {
		t.limit = limit{"min", *s.Min}
	} else {
		t.limit = limit{"max", *s.Max}
	}
	return t
}

func (l limit) String() string { return l.boundKind + " " + result.FormatNumber(l.threshold) }

// isSatisfiedBy reports whether value is within the limit.
func (l limit) isSatisfiedBy(value float64) bool {
	if l.boundKind == "min" {
		return value >= l.threshold
	}
	return value <= l.threshold
}

// standardComparison is the result of comparing a branch's version of one standard with the trunk's.
type standardComparison struct {
	// enforcedConstraints is the trunk's constraints plus the branch's tightenings; requestedConstraints has all the branch's edits, and is
	// nil if the branch deletes the standard.
	enforcedConstraints  constraints
	requestedConstraints *constraints
	// loosenings describes each edit that weakens the standard.
	loosenings []string
}

// compareStandards is the never-loosen check. Each constraint is compared separately: it is loosened if branch changed
// it since base (the merge base) and it is weaker than at tip (the trunk's tip).
func compareStandards(tip, base, branch standardSet) map[string]standardComparison {
	comparisons := map[string]standardComparison{}
	for name, s := range branch {
		// A standard that is unchanged since base is skipped, because the trunk may have removed it.
		if baseStandard, inBase := base[name]; !inBase || newConstraints(baseStandard) != newConstraints(s) {
			t := newConstraints(s)
			comparisons[name] = standardComparison{enforcedConstraints: t, requestedConstraints: &t}
		}
	}
	for name, s := range tip {
		trunk := newConstraints(s)
		baseStandard, inBase := base[name]
		switch branchStandard, inBranch := branch[name]; {
		case inBranch && inBase:
			baseConstraints := newConstraints(baseStandard)
			comparisons[name] = compareConstraints(trunk, &baseConstraints, newConstraints(branchStandard))
		case inBranch:
			comparisons[name] = compareConstraints(trunk, nil, newConstraints(branchStandard))
		case inBase:
			comparisons[name] = standardComparison{enforcedConstraints: trunk, loosenings: []string{describeRemoval(s, base, branch)}}
		default:
			comparisons[name] = standardComparison{enforcedConstraints: trunk, requestedConstraints: &trunk}
		}
	}
	return comparisons
}

// compareConstraints compares a standard that exists on both trunk and branch. If base is nil, every difference is an
// edit.
func compareConstraints(trunk constraints, base *constraints, branch constraints) standardComparison {
	requested := trunk
	if base == nil || base.limit != branch.limit {
		requested.limit = branch.limit
	}
	if base == nil || base.isRequired != branch.isRequired {
		requested.isRequired = branch.isRequired
	}
	if base == nil || base.isOnDemand != branch.isOnDemand {
		requested.isOnDemand = branch.isOnDemand
	}
	c := standardComparison{enforcedConstraints: trunk, requestedConstraints: &requested}
	switch {
	case requested.boundKind != trunk.boundKind:
		c.loosenings = append(c.loosenings, fmt.Sprintf("flips it from %s to %s", trunk.limit, requested.limit))
	case !trunk.isSatisfiedBy(requested.threshold):
		c.loosenings = append(c.loosenings, fmt.Sprintf("moves its limit from %s to %s", trunk.limit, requested.limit))
	default:
		c.enforcedConstraints.limit = requested.limit
	}
	if trunk.isRequired && !requested.isRequired {
		c.loosenings = append(c.loosenings, fmt.Sprintf("takes %s from required to optional (required: false)", trunk.limit))
	}
	if !trunk.isOnDemand && requested.isOnDemand {
		c.loosenings = append(c.loosenings, fmt.Sprintf("takes %s from always measured to deferred (measure: on-demand)", trunk.limit))
	}
	c.enforcedConstraints.isRequired = trunk.isRequired || requested.isRequired
	c.enforcedConstraints.isOnDemand = trunk.isOnDemand && requested.isOnDemand && !c.enforcedConstraints.isRequired
	requested.isOnDemand = requested.isOnDemand && !requested.isRequired
	return c
}

// describeRemoval describes the deletion of s, or its rename if branch has a new standard with the same command.
func describeRemoval(s settings.Standard, base, branch standardSet) string {
	for _, name := range slices.Sorted(maps.Keys(branch)) {
		if _, inBase := base[name]; !inBase && branch[name].Command == s.Command {
			return fmt.Sprintf("renames it to %s, which takes it from %s to no limit", name, newConstraints(s).limit)
		}
	}
	return fmt.Sprintf("deletes it, which takes it from %s to no limit", newConstraints(s).limit)
}

package standards

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/proven/proven/host/internal/settings"
)

// standardsYAML maps the name of each standard to its YAML keys.
type standardsYAML map[string]string

var (
	nameGenerator = rapid.SampledFrom([]string{"a", "b", "c", "A"})
	keysGenerator = rapid.Custom(func(t *rapid.T) string {
		pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "key") }
		return pick("run: x, ", "run: y, ") + pick("min: ", "max: ") + pick("-1", "0", "-0.0", "0.5", "1", `"1.0"`, "1e0", "2") +
			pick("", ", required: true", ", required: false", ", required: OFF, measure: always", ", required: false, measure: on-demand")
	})
	tableGenerator = rapid.Custom(func(t *rapid.T) standardsYAML { return rapid.MapOf(nameGenerator, keysGenerator).Draw(t, "table") })
	// sampleValues lie on and between all the generated limits.
	sampleValues = []float64{-2, -1, -0.5, 0, 0.25, 0.5, 0.75, 1, 1.5, 2, 3}
)

func (w standardsYAML) drawEdits(t *rapid.T) standardsYAML {
	next := standardsYAML{}
	maps.Copy(next, w)
	for range rapid.IntRange(0, 2).Draw(t, "edits") {
		name := nameGenerator.Draw(t, "name")
		switch keys := next[name]; rapid.SampledFrom([]string{"set", "set", "delete", "rename"}).Draw(t, "edit") {
		case "set":
			next[name] = keysGenerator.Draw(t, "keys")
		case "rename":
			if delete(next, name); keys != "" {
				next[nameGenerator.Draw(t, "to")] = keys
			}
		default:
			delete(next, name)
		}
	}
	return next
}

func (w standardsYAML) parseStandards(t *rapid.T) standardSet {
	text := "standards:\n"
	for _, name := range slices.Sorted(maps.Keys(w)) {
		text += fmt.Sprintf("  %s: {%s}\n", name, w[name])
	}
	p, err := settings.ParsePolicy([]byte(text), "table")
	if err != nil {
		t.Fatal(err)
	}
	return p.Standards
}

// listEffects is an oracle independent of the code under test: it lists the values that miss each standard of table,
// whether a miss fails the gate, and whether a review measures it.
func listEffects(table standardSet) map[string]bool {
	all := map[string]bool{}
	for name, s := range table {
		for _, v := range sampleValues {
			if s.Min != nil && v < *s.Min || s.Max != nil && v > *s.Max {
				all[fmt.Sprint(name, " misses ", v)] = true
			}
		}
		if s.Required == nil || *s.Required {
			all[name+" fails the gate"] = true
		}
		if s.MeasureMode != "on-demand" {
			all[name+" is measured"] = true
		}
	}
	return all
}

func listLostEffects(before, after standardSet) (lostEffects []string) {
	remaining := listEffects(after)
	for c := range listEffects(before) {
		if !remaining[c] {
			lostEffects = append(lostEffects, c)
		}
	}
	return lostEffects
}

func buildEnforcedSet(comparisons map[string]standardComparison) standardSet {
	table := standardSet{}
	for name, r := range comparisons {
		s := settings.Standard{Required: &r.enforcedConstraints.isRequired, Max: &r.enforcedConstraints.threshold}
		if r.enforcedConstraints.boundKind == "min" {
			s.Min, s.Max = s.Max, nil
		}
		if r.enforcedConstraints.isOnDemand {
			s.MeasureMode = "on-demand"
		}
		table[name] = s
	}
	return table
}

func TestCompareStandardsReportsExactlyTheLoosenings(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			table := tableGenerator.Draw(t, "trunk")
			trunk, branch := table.parseStandards(t), table.drawEdits(t).parseStandards(t)
			comparisons := compareStandards(trunk, trunk, branch)
			lostEffects, reported := listLostEffects(trunk, branch), collectLoosenings(comparisons)
			if (len(lostEffects) > 0) != (len(reported) > 0) || slices.ContainsFunc(lostEffects, func(c string) bool { return reported[strings.Fields(c)[0]] == "" }) {
				t.Fatalf("the edit loses %q, but the reported loosenings are %q", lostEffects, reported)
			}
			if unapplied := listLostEffects(branch, buildEnforcedSet(comparisons)); len(lostEffects) == 0 && len(unapplied) > 0 {
				t.Fatalf("a tightening does not apply at once: %q", unapplied)
			}
		}
	})
}

func TestCompareStandardsEnforcesTipOnStaleBranch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 10 {
			base := tableGenerator.Draw(t, "base")
			tip, branch := base.drawEdits(t), base.drawEdits(t)
			comparisons := compareStandards(tip.parseStandards(t), base.parseStandards(t), branch.parseStandards(t))
			if lostEffects := listLostEffects(tip.parseStandards(t), buildEnforcedSet(comparisons)); len(lostEffects) > 0 {
				t.Fatalf("the enforced standards lose %q", lostEffects)
			}
			reported := collectLoosenings(comparisons)
			for name := range reported {
				if branch[name] == base[name] {
					t.Fatalf("%s is reported as loosened, but the branch did not edit it", name)
				}
			}
			// A merge takes the branch's version of each standard that the trunk did not edit.
			for _, c := range listLostEffects(tip.parseStandards(t), branch.parseStandards(t)) {
				if name := strings.Fields(c)[0]; tip[name] == base[name] && reported[name] == "" {
					t.Fatalf("a merge would lose %q", c)
				}
			}
		}
	})
}

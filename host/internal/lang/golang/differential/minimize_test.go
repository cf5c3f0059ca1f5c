package differential

import (
	"slices"
	"testing"

	"github.com/proven/proven/host/internal/lang/golang/differential/harness"
	"github.com/proven/proven/host/internal/lang/golang/differential/inputs"
)

func TestCompareAndMinimize(t *testing.T) {
	s := newFixtureSearch(t)
	one, crash := newResult(harness.AsScalar, "1"), newFailure(harness.Faulted, rangeErrorMessage)
	newDifference := func(argument string, head harness.Outcome) *difference {
		return s.compareTrial(trial{newCall(s, "Parse", argument), one, head})
	}

	t.Run("compareOutcomes classifies differences", func(t *testing.T) {
		noError, newError := newResult(harness.AsError, nilErrorText), newResult(harness.AsError, "invalid")
		flakyCrash, highFuelOutcome := crash, one
		flakyCrash.Nondeterministic, highFuelOutcome.FuelUsed = true, searchFuel/2
		for _, test := range []struct {
			base, head harness.Outcome
			expected   string
		}{
			{one, one, ""},
			{one, newResult(harness.AsScalar, "2"), "result"},
			{one, crash, "panic"},
			{one, flakyCrash, ""},
			{crash, crash, ""},
			{crash, one, "no-panic"},
			{one, newFailure(harness.Panicked, "invalid"), "deliberate-panic"},
			{one, newFailure(harness.FuelExhausted, ""), "hang"},
			{highFuelOutcome, newFailure(harness.FuelExhausted, ""), ""},
			{one, newFailure(harness.SideEffectBlocked, ""), ""},
			{noError, newError, "new-error"},
			{newError, noError, "no-error"},
			{newError, newResult(harness.AsError, "malformed"), "error-text"},
			{newResult(harness.AsString, "0xc000012345"), newResult(harness.AsString, "0xc000054321"), ""},
		} {
			actual := ""
			if d := compareOutcomes(trial{newCall(s, "Parse", ""), test.base, test.head}); d != nil {
				actual = d.kind.String()
			}
			if actual != test.expected {
				t.Errorf("%+v: got %q", test, actual)
			}
		}
	})
	t.Run("the equivalence class ignores values from the input", func(t *testing.T) {
		expected := newDifference("", crash).computeEquivalenceClass()
		for message, isEquivalent := range map[string]bool{
			"runtime error: index out of range [7] with length 3": true,
			"runtime error: integer divide by zero":               false,
		} {
			if actual := newDifference("", newFailure(harness.Faulted, message)).computeEquivalenceClass(); (actual == expected) != isEquivalent {
				t.Errorf("%q has class %q, and %q has class %q", message, actual, rangeErrorMessage, expected)
			}
		}
	})
	t.Run("shrink candidates are smaller and ascending", func(t *testing.T) {
		p := newCall(s, "Parse", "major.minor")
		var sizes []int
		for _, candidate := range selectSmallestPrograms(inputs.ListShrinkCandidates(p), p.Size(), 10) {
			sizes = append(sizes, candidate.Size())
		}
		if len(sizes) != 10 || !slices.IsSorted(sizes) || sizes[9] >= p.Size() {
			t.Errorf("got sizes %v, expected 10 in ascending order below %d", sizes, p.Size())
		}
	})
	t.Run("recordDifference keeps the smallest duplicate", func(t *testing.T) {
		smallest := newDifference("a", crash)
		for _, d := range []*difference{newDifference("abc", crash), smallest, newDifference("ab", crash)} {
			s.recordDifference(d)
		}
		if !slices.Equal(s.differences, []*difference{smallest}) {
			t.Errorf("got %d differences, expected only the smallest", len(s.differences))
		}
	})
	t.Run("selectDiverse puts crashes first and drops duplicates", func(t *testing.T) {
		small, large := newDifference("a", crash), newDifference("abc", crash)
		changedResult, implausible := newDifference("", newResult(harness.AsScalar, "2")), newDifference("", newFailure(harness.Faulted, "runtime error: other"))
		implausible.implausibilityReason = "it passes nil"
		all := []*difference{implausible, changedResult, large, small}
		if actual := s.selectDiverseDifferences(all, maxReportedDifferences, false); !slices.Equal(actual, []*difference{small, changedResult}) {
			t.Errorf("got %d differences, expected the small crash and then the changed result", len(actual))
		}
		if actual := s.selectDiverseDifferences(all, maxReportedDifferences, true); len(actual) != len(all) {
			t.Errorf("got %d differences with duplicates allowed, expected %d", len(actual), len(all))
		}
	})
}

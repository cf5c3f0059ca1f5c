package differential

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/proven/proven/host/internal/lang/golang/differential/harness"
	"github.com/proven/proven/host/internal/lang/golang/differential/inputs"
	"github.com/proven/proven/host/internal/lang/golang/differential/program"
	"github.com/proven/proven/host/internal/lang/golang/differential/subject"
)

const (
	// At most maxShrinkCount differences are shrunk, each with maxShrinkRuns programs, and maxReportedDifferences are reported.
	maxShrinkCount, maxShrinkRuns, maxReportedDifferences = 24, 500, 8
	// confirmationRunCount detects dependence on map order. Go starts iterating a small map at one of eight slots, so two
	// keys keep their order with probability 7/8, and through all these runs with probability 1/5,000.
	confirmationRunCount = 64
	// hangFuel confirms a hang. It is 2,000 times the most fuel that the base may have used.
	hangFuel = 200 * searchFuel
)

// minimizeDifferences returns a few small, dissimilar differences that reproduce in every run of a new process of each
// revision. On error, it returns those confirmed so far.
func (s *search) minimizeDifferences(ctx context.Context) ([]*difference, error) {
	s.stopWorkers()
	var shrunk, confirmed []*difference
	costLimit := s.totalCost + maxShrinkCount*maxShrinkRuns*meanFuel/2
	for _, d := range s.selectDiverseDifferences(s.differences, maxShrinkCount, true) {
		d, err := s.findEquivalentDifference(ctx, d, []program.Program{d.program})
		if err == nil && d != nil {
			d, err = s.shrinkDifference(ctx, d, costLimit)
		}
		if err != nil {
			return nil, err
		} else if d != nil && len(d.baseText) <= harness.MaxTextLength {
			shrunk = append(shrunk, d)
		}
	}
	for _, d := range s.selectDiverseDifferences(shrunk, maxReportedDifferences, false) {
		s.stopWorkers()
		repeated, err := s.confirmDifference(ctx, d)
		if err != nil {
			return confirmed, err
		} else if repeated != nil {
			confirmed = append(confirmed, repeated)
		}
	}
	return confirmed, nil
}

func (s *search) confirmDifference(ctx context.Context, d *difference) (*difference, error) {
	fuel, repeatCount := searchFuel, confirmationRunCount
	if hasHung(d.head) {
		fuel, repeatCount = hangFuel, 0
	}
	trials, err := s.runTrials(ctx, []program.Program{d.program}, fuel, repeatCount)
	if err != nil {
		return nil, err
	}
	if d.kind == kindHang && hasCrashed(trials[0].head) { // The hang is infinite recursion.
		d.kind, d.headText = kindCrash, trials[0].head.Message
		return d, nil
	}
	if repeated := compareOutcomes(trials[0]); repeated == nil || repeated.kind != d.kind || repeated.baseText != d.baseText || d.ref.Step >= 0 && repeated.headText != d.headText {
		return nil, nil
	}
	d.head.MayTerminate = trials[0].head.MayTerminate // The new process has no goroutines from earlier programs.
	return d, nil
}

// shrinkDifference repeatedly replaces d with its smallest equivalent shrink candidate, until none is left or the total
// cost reaches costLimit.
func (s *search) shrinkDifference(ctx context.Context, d *difference, costLimit int) (*difference, error) {
	for end := s.programCount + maxShrinkRuns; s.programCount < end && s.totalCost < costLimit && s.checkDeadline(); {
		smaller, err := s.findEquivalentDifference(ctx, d, selectSmallestPrograms(inputs.ListShrinkCandidates(d.program), d.program.Size(), end-s.programCount))
		if err != nil {
			return nil, err
		} else if smaller == nil {
			break
		}
		d = smaller
	}
	return s.simplifyAssertion(ctx, d)
}

func selectSmallestPrograms(programs []program.Program, sizeLimit, maxCount int) (sorted []program.Program) {
	sizes, order := make([]int, len(programs)), []int{}
	for i, p := range programs {
		if sizes[i] = p.Size(); sizes[i] < sizeLimit {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return sizes[a] - sizes[b] })
	for _, i := range order[:min(len(order), maxCount)] {
		sorted = append(sorted, programs[i])
	}
	return sorted
}

// findEquivalentDifference returns the first reproducible difference among programs that is in d's equivalence class and is at
// least as plausible as d.
func (s *search) findEquivalentDifference(ctx context.Context, d *difference, programs []program.Program) (*difference, error) {
	toEquivalent := func(t trial) *difference {
		if e := s.compareTrial(t); e != nil && e.computeEquivalenceClass() == d.computeEquivalenceClass() && e.rankImplausibility() <= d.rankImplausibility() {
			return e
		}
		return nil
	}
	chunkSize := 24
	if computeCost(d.head) >= restartCost {
		chunkSize = 1
	}
	for chunk := range slices.Chunk(programs, chunkSize) {
		trials, err := s.runTrials(ctx, chunk, searchFuel, 0)
		for _, t := range trials {
			if toEquivalent(t) == nil {
				continue
			}
			repeated, err := s.runTrials(ctx, []program.Program{t.program}, searchFuel, 12)
			if err != nil {
				return nil, err
			} else if e := toEquivalent(repeated[0]); e != nil {
				return e, nil
			}
		}
		if err != nil || !s.checkDeadline() {
			return nil, err
		}
	}
	return nil, nil
}

// simplifyAssertion sets d.simplified if a field or method of a composite value exposes the difference, so that the
// generated test can compare a simple value.
func (s *search) simplifyAssertion(ctx context.Context, d *difference) (*difference, error) {
	if d.format != harness.AsDescribed || d.ref.ResultIndex != 0 {
		return d, nil
	}
	trials, err := s.runTrials(ctx, s.generator.ListAccessorCalls(d.program, d.program.ListSteps()[d.ref.Step]), searchFuel, 12)
	for _, t := range trials {
		last := len(t.program.ListSteps()) - 1
		baseValue, headValue := findObservation(t.base, harness.ValueRef{AfterStep: last, Step: last}), findObservation(t.head, harness.ValueRef{AfterStep: last, Step: last})
		if hasDifferentText(baseValue, headValue) && baseValue.Format != harness.AsDescribed && !baseValue.Nondeterministic && !headValue.Nondeterministic {
			d.simplified = &difference{trial: t, kind: kindResult, ref: baseValue.ValueRef, format: baseValue.Format, baseText: baseValue.Text, headText: headValue.Text, call: d.call}
			break
		}
	}
	return d, err
}

// selectDiverseDifferences greedily selects up to maxCount differences, preferring those whose features are least represented.
// With allowDuplicates, it may select one that adds no new feature.
func (s *search) selectDiverseDifferences(remaining []*difference, maxCount int, allowDuplicates bool) (chosen []*difference) {
	remaining = slices.Clone(remaining)
	sizes, features, useCounts := map[*difference]int{}, map[*difference][]string{}, map[string]int{}
	for _, d := range remaining {
		sizes[d], features[d] = d.program.Size(), s.listFeatures(d)
	}
	// minUseCount returns how often the least selected of d's features has been selected.
	minUseCount := func(d *difference) int {
		minCount := maxCount
		for _, feature := range features[d] {
			minCount = min(minCount, useCounts[feature])
		}
		return minCount
	}
	// A difference is redundant if a more plausible one that executes the same target is already selected.
	isRedundant := func(d *difference) bool {
		return slices.ContainsFunc(chosen, func(e *difference) bool {
			return e.rankImplausibility() < d.rankImplausibility() && (d.kind > kindHang || e.kind <= kindHang) && s.haveCommonTarget(d, e)
		})
	}
	rank := func(d *difference) int {
		return 8*minUseCount(d) + 6*d.rankImplausibility() + int(d.kind) + min(sizes[d]/100, 5) + 2*useCounts[d.kind.String()+" kind"]
	}
	for len(remaining) > 0 && len(chosen) < maxCount {
		d := slices.MinFunc(remaining, func(a, b *difference) int { return cmp.Or(rank(a)-rank(b), sizes[a]-sizes[b]) })
		remaining = slices.DeleteFunc(remaining, func(e *difference) bool { return e == d })
		if allowDuplicates || minUseCount(d) == 0 && useCounts[d.kind.String()+" kind"] < maxCount/2 && !isRedundant(d) {
			chosen = append(chosen, d)
			useCounts[d.kind.String()+" kind"]++
			for _, feature := range features[d] {
				useCounts[feature]++
			}
		}
	}
	return chosen
}

// listFeatures returns the properties that distinguish d from other differences.
func (s *search) listFeatures(d *difference) []string {
	if d.kind == kindCrash {
		return []string{d.computeEquivalenceClass()}
	} else if d.kind >= kindExplicitPanic {
		return []string{d.kind.String()}
	}
	features := []string{d.computeEquivalenceClass()}
	for _, block := range s.listEnteredBlocks(d.trial) {
		if d.kind == kindHang { // A hang has no stack trace to identify it.
			features = append(features, "hang in "+block.Target.Name())
		} else if block.ChangedLine != 0 {
			features = append(features, fmt.Sprintf("%v %p", d.kind, block))
		}
	}
	return features
}

// haveCommonTarget reports whether d and e executed the same changed function.
func (s *search) haveCommonTarget(d, e *difference) bool {
	others := s.listEnteredBlocks(e.trial)
	return slices.ContainsFunc(s.listEnteredBlocks(d.trial), func(a *subject.Block) bool {
		return slices.ContainsFunc(others, func(b *subject.Block) bool { return a.Target == b.Target })
	})
}

package differential

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/proven/proven/host/internal/lang/golang/differential/harness"
	"github.com/proven/proven/host/internal/lang/golang/differential/inputs"
	"github.com/proven/proven/host/internal/lang/golang/differential/program"
	"github.com/proven/proven/host/internal/lang/golang/differential/subject"
)

const (
	batchSize = 250
	// searchFuel is the number of blocks that one program may execute, and meanFuel the average budget per program.
	searchFuel, meanFuel = 100_000, 6000
	// maxProgramSize is the size limit for programs that are mutated, and maxDifferences limits the differences stored.
	maxProgramSize, maxDifferences = 3000, 600
	// maxProgramsPerBlock limits the programs that are stored for reaching one block.
	maxProgramsPerBlock = 12
	// maxFlakyCount is the number of failed reproductions after which a deduplication key is treated as nondeterministic.
	maxFlakyCount = 3
)

// search is a coverage-guided search for programs on which the base and the head differ.
type search struct {
	*workerPair
	subject   *subject.Subject
	generator *inputs.Generator
	rand      *rand.Rand

	// queue holds the programs to run before any more are generated.
	queue []program.Program
	// corpus holds the programs that added coverage, and changedLineCorpus those of them that executed changed lines.
	corpus, changedLineCorpus []program.Program
	// coverage has an entry for each watched block that was executed; changedCoverage lists those with changed lines.
	coverage        map[*subject.Block]*blockCoverage
	changedCoverage []*blockCoverage
	// wastedFuel is each function's cost in programs that did not terminate. At maxWastedFuel it is no longer called.
	wastedFuel    map[*program.Func]int
	maxWastedFuel int
	// hasSideEffects is set for the targets in which a program was aborted before a side effect.
	hasSideEffects map[*subject.Target]bool
	// baseCrashes holds the signatures of the crashes that occurred on the base.
	baseCrashes map[string]bool

	// deadline is when the current phase must end, and deadlineExceeded is set once any phase has timed out.
	deadline         time.Time
	deadlineExceeded bool

	differences []*difference
	// indexByKey maps a deduplication key to an index in differences, and flakyCounts to its number of failed reproductions.
	indexByKey, flakyCounts map[string]int
}

type blockCoverage struct {
	hitCount int
	programs []program.Program
}

func newSearch(p *workerPair, s *subject.Subject, g *inputs.Generator) *search {
	return &search{
		workerPair: p, subject: s, generator: g, rand: rand.New(rand.NewPCG(3, 4)), coverage: map[*subject.Block]*blockCoverage{},
		wastedFuel: map[*program.Func]int{}, hasSideEffects: map[*subject.Target]bool{}, baseCrashes: map[string]bool{}, indexByKey: map[string]int{}, flakyCounts: map[string]int{},
	}
}

// exploreInputs runs the seeds from the project's tests, then mutations that favour programs reaching changed lines.
func (s *search) exploreInputs(ctx context.Context, inputCount int) error {
	s.maxWastedFuel = inputCount * meanFuel / 4
	s.queue = slices.Clone(s.generator.Seeds[:min(len(s.generator.Seeds), inputCount/3)])
	for _, f := range s.generator.EntryPoints[:min(len(s.generator.EntryPoints), inputCount/20)] {
		s.queue = append(s.queue, s.generator.GenerateProgram(f), s.generator.GenerateProgram(f))
	}
	for round := 0; s.checkDeadline() && round*batchSize < inputCount && s.totalCost < inputCount*meanFuel; round++ {
		trials, err := s.runTrialsUntil(ctx, s.generateBatch(), searchFuel, 0, s.isPastDeadline)
		if err != nil {
			return err
		}
		for _, t := range trials {
			s.updateCorpus(t)
		}
		if err := s.recheckTrials(ctx, trials); err != nil {
			return err
		}
	}
	return nil
}

func (s *search) isPastDeadline() bool { return time.Now().After(s.deadline) }

func (s *search) checkDeadline() bool {
	isPastDeadline := s.isPastDeadline()
	s.deadlineExceeded = s.deadlineExceeded || isPastDeadline
	return !isPastDeadline
}

// recheckTrials reruns the trials that show a new or smaller difference, and records those that reproduce.
func (s *search) recheckTrials(ctx context.Context, trials []trial) error {
	var candidates []program.Program
	var keys []string
	for _, t := range trials {
		if d := s.compareTrial(t); d != nil && len(candidates) < batchSize/8 && s.isImprovement(d) {
			if key := s.computeDedupKey(d); !slices.Contains(keys, key) && s.flakyCounts[key] < maxFlakyCount {
				candidates, keys = append(candidates, t.program), append(keys, key)
			}
		}
	}
	trials, err := s.runTrials(ctx, candidates, searchFuel, 6)
	for i, t := range trials {
		if d := s.compareTrial(t); d != nil {
			s.recordDifference(d)
		} else {
			s.flakyCounts[keys[i]]++
		}
	}
	return err
}

func (s *search) generateBatch() (programs []program.Program) {
	for range batchSize {
		p := s.generateNextProgram()
		if p != nil && !slices.ContainsFunc(p.ListPositions(), func(pos program.Position) bool { return s.wastedFuel[pos.Func] >= s.maxWastedFuel }) {
			programs = append(programs, p)
		}
	}
	return programs
}

func (s *search) generateNextProgram() (p program.Program) {
	if len(s.queue) > 0 {
		p, s.queue = s.queue[0], s.queue[1:]
		return p
	} else if len(s.corpus) == 0 || s.rand.IntN(10) == 0 {
		return s.generator.GenerateProgram(pickRandom(s, s.generator.EntryPoints))
	}
	return s.generator.MutateProgram(s.pickParent(), s.pickParent())
}

// pickParent returns a program to mutate. Each changed block is equally likely, however rarely it is reached.
func (s *search) pickParent() program.Program {
	switch choice := s.rand.IntN(10); {
	case choice < 4 && len(s.changedCoverage) > 0:
		return pickRandom(s, pickRandom(s, s.changedCoverage).programs)
	case choice < 7 && len(s.changedLineCorpus) > 0:
		return pickRandom(s, s.changedLineCorpus)
	case choice == 7 && len(s.differences) > 0:
		return pickRandom(s, s.differences).program
	}
	return pickRandom(s, s.corpus)
}

func pickRandom[T any](s *search, list []T) T { return list[s.rand.IntN(len(list))] }

// listEnteredBlocks returns the watched blocks that t executed: first the head's, then the base's.
func (p *workerPair) listEnteredBlocks(t trial) (blocks []*subject.Block) {
	for _, n := range t.head.Blocks {
		blocks = append(blocks, &p.workers.Head.blocks[n])
	}
	for _, n := range t.base.Blocks {
		blocks = append(blocks, &p.workers.Base.blocks[n])
	}
	return blocks
}

func (s *search) updateCorpus(t trial) {
	s.recordFailures(t)
	isMutable := t.base.Status == harness.Finished && t.program.Size() < maxProgramSize
	hasNewCoverage, hitsChangedLine := isMutable && (t.base.HasNewCoverage || t.head.HasNewCoverage), false
	for _, block := range s.listEnteredBlocks(t) {
		if t.head.Status == harness.SideEffectBlocked || t.base.Status == harness.SideEffectBlocked {
			s.hasSideEffects[block.Target] = true
			continue
		} else if s.coverage[block] == nil {
			s.coverage[block] = &blockCoverage{}
		}
		r := s.coverage[block]
		r.hitCount++
		if !isMutable || block.ChangedLine == 0 {
			continue
		}
		hitsChangedLine = true
		if len(r.programs) == 0 {
			s.changedCoverage = append(s.changedCoverage, r)
		}
		if len(r.programs) < maxProgramsPerBlock {
			r.programs = append(r.programs, t.program)
		} else if i := s.rand.IntN(maxProgramsPerBlock); hasNewCoverage || s.rand.IntN(8) == 0 && t.program.Size() < r.programs[i].Size() {
			r.programs[i] = t.program
		}
	}
	if hasNewCoverage {
		s.corpus = append(s.corpus, t.program)
	}
	if hasNewCoverage && hitsChangedLine {
		s.changedLineCorpus = append(s.changedLineCorpus, t.program)
		if s.rand.IntN(len(s.changedLineCorpus)) < 30 {
			s.queue = append(s.queue, s.generator.SampleAccessorCalls(t.program)...)
		}
	}
}

func (s *search) recordFailures(t trial) {
	if hasCrashed(t.base) {
		s.baseCrashes[formatCrashSignature(t.base)] = true
		if call := t.program.ListSteps()[t.base.Step].Func; call != nil {
			s.baseCrashes[formatCallSignature(call, t.base)] = true
		}
	}
	for _, out := range []harness.Outcome{t.base, t.head} {
		if computeCost(out) < restartCost && out.Status != harness.FuelExhausted {
			continue
		}
		s.generator.LimitNumbers = s.generator.LimitNumbers || computeCost(out) > restartCost
		if steps := t.program.ListSteps(); out.Step < len(steps) && steps[out.Step].Func != nil {
			s.wastedFuel[steps[out.Step].Func] += computeCost(out) / 2
		}
	}
}

// compareTrial returns the difference that t shows, or nil if there is none or no changed function was executed.
func (s *search) compareTrial(t trial) *difference {
	d := compareOutcomes(t)
	if d == nil || len(t.base.Blocks)+len(t.head.Blocks) == 0 {
		return nil
	}
	d.isPublic = inputs.IsPublic(t.program)
	if d.kind <= kindHang {
		d.implausibilityReason = s.explainImplausibility(d)
	} else {
		d.implausibilityReason = s.generator.ExplainImplausibility(t.program, false)
	}
	return d
}

// computeDedupKey returns the key that identifies duplicates of d before shrinking.
func (s *search) computeDedupKey(d *difference) string {
	return fmt.Sprint(d.computeEquivalenceClass(), d.call.Func.Key, d.rankImplausibility(), s.listChangedLines(d))
}

func (s *search) listChangedLines(d *difference) (lines []int) {
	for _, block := range s.listEnteredBlocks(d.trial) {
		if block.ChangedLine != 0 {
			lines = append(lines, block.ChangedLine)
		}
	}
	return lines
}

// rankImplausibility returns 0 for a program that any importer might write, and more for less plausible ones.
func (d *difference) rankImplausibility() (n int) {
	if d.implausibilityReason != "" {
		n++
	}
	if !d.isPublic {
		n += 2
	}
	return n
}

func (s *search) isImprovement(d *difference) bool {
	if i, known := s.indexByKey[s.computeDedupKey(d)]; known {
		return d.program.Size() < s.differences[i].program.Size()
	}
	return len(s.differences) < maxDifferences || d.kind <= kindHang && len(s.differences) < 2*maxDifferences
}

func (s *search) recordDifference(d *difference) {
	if !s.isImprovement(d) {
		return
	}
	if i, known := s.indexByKey[s.computeDedupKey(d)]; known {
		s.differences[i] = d
	} else {
		s.indexByKey[s.computeDedupKey(d)], s.differences = len(s.differences), append(s.differences, d)
	}
}

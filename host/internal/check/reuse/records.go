package reuse

import (
	"math/big"
	"slices"
	"time"

	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/sandbox"
)

const (
	// recordTTL bounds the effect of inputs that no record holds, such as the date, and the growth of a record file.
	recordTTL = 7 * 24 * time.Hour
	// maxVersionCount is the number of records kept for one key, so that a few branches can alternate.
	maxVersionCount = 6
)

// input is an access, and the digest of its result when a record was made.
type input struct {
	Access sandbox.Access
	Digest string
}

// recordKey says what a record is the result of.
type recordKey struct {
	// Unit is empty for a record of a whole command.
	Unit string
	// Filter names the selected tests or units, and is empty if all were selected.
	Filter string
}

// record is a result with no failure, and the inputs on which it depends.
type record struct {
	// InputSet has bit i set if the record depends on projectRecords.Inputs[i].
	InputSet *big.Int
	// Tests holds results without their output.
	Tests []lang.TestResult
	// CoverageBlocks is the coverage of MeasuredPaths in the run that made the record.
	CoverageBlocks []lang.CoverageBlock
	MeasuredPaths  []string
	// Units lists the units that a run of the whole project found, which have records of their own.
	Units []string
	// WasNamed is set if the command named the unit, which a run of the whole project may not collect.
	WasNamed bool
}

// projectRecords holds the records of one project in one environment. Most units
// share thousands of inputs, so each input is stored once and a record has a bit set.
type projectRecords struct {
	CreatedAt time.Time
	Inputs    []input
	// Records holds the newest record of each key first.
	Records map[recordKey][]record
	// FailingTests and ChangedState are those of the latest run that left out no unit.
	FailingTests []lang.TestID
	ChangedState []string

	indexByInput map[input]int
}

// expireRecords empties p if it is new or older than recordTTL.
func (p *projectRecords) expireRecords() {
	if time.Since(p.CreatedAt).Abs() > recordTTL || p.Records == nil {
		*p = projectRecords{CreatedAt: time.Now(), Records: map[recordKey][]record{}}
	}
}

// internInputs returns the bit set of inputs, and adds those that p lacks.
func (p *projectRecords) internInputs(inputs []input) *big.Int {
	if p.indexByInput == nil {
		p.indexByInput = make(map[input]int, len(p.Inputs))
		for i, in := range p.Inputs {
			p.indexByInput[in] = i
		}
	}
	set := new(big.Int)
	for _, in := range inputs {
		if _, isKnown := p.indexByInput[in]; !isKnown {
			p.indexByInput[in], p.Inputs = len(p.Inputs), append(p.Inputs, in)
		}
		set.SetBit(set, p.indexByInput[in], 1)
	}
	return set
}

// addRecord makes added the newest record of key.
func (p *projectRecords) addRecord(key recordKey, added record) {
	older := slices.DeleteFunc(p.Records[key], func(r record) bool { return r.InputSet.Cmp(added.InputSet) == 0 })
	p.Records[key] = append([]record{added}, older[:min(len(older), maxVersionCount-1)]...)
}

// selectInputs returns the bit set of the inputs for which isSelected is true.
func (p *projectRecords) selectInputs(isSelected func(input) bool) *big.Int {
	set := new(big.Int)
	for i, in := range slices.Backward(p.Inputs) {
		if isSelected(in) {
			set.SetBit(set, i, 1)
		}
	}
	return set
}

// findRecord returns the newest record of key that depends on none of staleInputs and that isUsable accepts.
func (p *projectRecords) findRecord(key recordKey, staleInputs *big.Int, isUsable func(record) bool) (record, bool) {
	for _, r := range p.Records[key] {
		if !r.dependsOn(staleInputs) && isUsable(r) {
			return r, true
		}
	}
	return record{}, false
}

func (r record) dependsOn(inputSet *big.Int) bool {
	return new(big.Int).And(r.InputSet, inputSet).Sign() != 0
}

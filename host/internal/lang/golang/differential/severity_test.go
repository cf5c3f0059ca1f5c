package differential

import (
	"testing"

	"github.com/proven/proven/host/internal/lang/golang/differential/harness"
	"github.com/proven/proven/host/internal/lang/golang/differential/subject"
	"github.com/proven/proven/host/internal/result"
)

const rangeErrorMessage = "runtime error: index out of range [0] with length 0"

func TestAssignSeverity(t *testing.T) {
	s := newFixtureSearch(t)
	crash, deadlock := newFailure(harness.Faulted, rangeErrorMessage), newFailure(harness.Deadlocked, "")
	changedResult, slowCall := newResult(harness.AsScalar, "2"), newFailure(harness.LimitExceeded, "")
	slowCall.MayTerminate = true
	knownCrash := newFailure(harness.Faulted, "runtime error: integer divide by zero")
	s.baseCrashes[formatCrashSignature(knownCrash)] = true
	for name, test := range map[string]struct {
		function, argument                     string
		head                                   harness.Outcome
		isRefactor, isInternal, usesUnexported bool
		expected                               result.Severity
	}{
		"crash":                      {function: "Parse", head: crash, expected: result.Error},
		"infinite loop":              {function: "Parse", head: newFailure(harness.FuelExhausted, ""), expected: result.Error},
		"deadlock":                   {function: "Parse", head: deadlock, expected: result.Error},
		"crash in a Must function":   {function: "MustParse", head: crash},
		"documented panic":           {function: "Index", head: crash},
		"documented blocking":        {function: "Acquire", head: deadlock},
		"crash in a blocking call":   {function: "Acquire", head: crash, expected: result.Error},
		"documented precondition":    {function: "Decode", head: crash, expected: result.Warning},
		"unexported call":            {function: "Parse", head: crash, usesUnexported: true},
		"internal package":           {function: "Parse", head: crash, isInternal: true, expected: result.Warning},
		"slow call":                  {function: "Parse", head: slowCall, expected: result.Warning},
		"hang on a large number":     {function: "Parse", argument: "1000000", head: deadlock},
		"deadlock on a nil channel":  {function: "Send", head: deadlock},
		"same crash on the base":     {function: "Parse", head: knownCrash, expected: result.Warning},
		"changed result":             {function: "Parse", head: changedResult},
		"changed result in refactor": {function: "Parse", head: changedResult, isRefactor: true, expected: result.Warning},
		"explicit panic":             {function: "Parse", head: newFailure(harness.Panicked, "invalid")},
		"explicit panic in refactor": {function: "Parse", head: newFailure(harness.Panicked, "invalid"), isRefactor: true, expected: result.Warning},
	} {
		d := s.compareTrial(trial{newCall(s, test.function, test.argument), newResult(harness.AsScalar, "1"), test.head})
		d.isPublic = d.isPublic && !test.isInternal
		actual, reason := s.assignSeverity(d, &generatedTest{usesUnexported: test.usesUnexported}, func() bool { return test.isRefactor })
		if actual != test.expected {
			t.Errorf("%s: got %q (%s), expected %q", name, actual, reason, test.expected)
		}
	}
}

func TestIsDeclaredRefactorConsidersCommitsThatTouchTheTarget(t *testing.T) {
	formatSource := func(a, b string) string {
		return "package p\n\nfunc A() int {\n\treturn " + a + "\n}\n\nfunc B() int {\n\treturn " + b + "\n}\n"
	}
	refactor := revision{"refactor: simplify A", formatSource("2", "1")}
	for name, test := range map[string]struct {
		revisions []revision
		expected  bool
	}{
		"refactor":                 {[]revision{refactor}, true},
		"feature":                  {[]revision{{"Return two", refactor.source}}, false},
		"refactor that also fixes": {[]revision{{"Simplify A and fix a bug", refactor.source}}, false},
		"feature elsewhere":        {[]revision{refactor, {"Change B", formatSource("2", "2")}}, true},
		"feature in the target":    {[]revision{refactor, {"Change A", formatSource("3", "1")}}, false},
		"uncommitted change":       {[]revision{refactor, {"", formatSource("3", "1")}}, false},
	} {
		change := newChange(t, formatSource("1", "1"), test.revisions...)
		edit := must(subject.ReadEdits(change))[0]
		blocks := []*subject.Block{{Target: &subject.Target{Base: edit.Base["A"], Head: edit.Head["A"]}}}
		if actual := isDeclaredRefactor(t.Context(), change, blocks); actual != test.expected {
			t.Errorf("%s: got %v, expected %v", name, actual, test.expected)
		}
	}
}

func TestDocumentsPanic(t *testing.T) {
	for doc, expected := range map[string]bool{
		"At panics if i is too large.": true, "A bad index causes a panic.": true, "Panic if the list is empty.": true,
		"It does not check i, and will\npanic.": true, "It never panics on nil, but panics on a cycle.": true,
		"Ext never panics.": false, "It no longer\npanics.": false, "It doesn't panic.": false, "It recovers from any panics.": false,
		"It returns an error instead of panicking.": false, "Ext returns the suffix.": false,
	} {
		if documentsPanic(doc) != expected {
			t.Errorf("%q: want %v", doc, expected)
		}
	}
}

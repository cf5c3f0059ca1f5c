package differential

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/proven/proven/host/internal/lang/golang/differential/harness"
	"github.com/proven/proven/host/internal/lang/golang/differential/program"
)

// differenceKind classifies how the head's behaviour differs from the base's.
type differenceKind int

// The kinds of difference, in descending order of their likelihood of being a bug.
const (
	kindCrash differenceKind = iota
	kindHang
	kindNewError
	kindResult
	kindState
	kindNoError
	kindExplicitPanic
	kindErrorText
	kindNoPanic
)

func (k differenceKind) String() string {
	return [...]string{"panic", "hang", "new-error", "result", "state", "no-error", "deliberate-panic", "error-text", "no-panic"}[k]
}

// difference is the first point in a trial at which the base and the head diverge.
type difference struct {
	trial
	kind differenceKind
	// ref identifies the value that differs. ref.Step is -1 if only the termination status differs.
	ref                harness.ValueRef
	format             harness.Format
	baseText, headText string
	// call is the step that exposes the difference.
	call *program.Node
	// isPublic is set if an importer of the module could write the program. implausibilityReason, if not empty, is the reason
	// why a real caller might not.
	isPublic             bool
	implausibilityReason string
	// simplified, if set, shows the same difference in a simpler value.
	simplified *difference
}

const nilErrorText = "<nil>"

// compareOutcomes returns the difference in t, or nil if the revisions agree or either is nondeterministic.
func compareOutcomes(t trial) *difference {
	if t.base.Nondeterministic || t.head.Nondeterministic {
		return nil
	}
	d := findValueDifference(t)
	if d == nil {
		d = findStatusDifference(t)
	}
	if d != nil {
		d.call = t.program.ListSteps()[d.ref.AfterStep]
	}
	if d == nil || !d.call.IsCall() {
		return nil
	}
	return d
}

func findValueDifference(t trial) *difference {
	var first *difference
	for _, observation := range slices.Concat(t.base.Observations, t.head.Observations) {
		if observation.AfterStep >= min(t.base.Step, t.head.Step) || first != nil && observation.AfterStep >= first.ref.AfterStep {
			continue
		}
		baseValue, headValue := findObservation(t.base, observation.ValueRef), findObservation(t.head, observation.ValueRef)
		if baseValue != nil && headValue != nil && (baseValue.Nondeterministic || headValue.Nondeterministic) {
			return nil // Every later value may depend on this one.
		}
		if hasDifferentText(baseValue, headValue) {
			first = &difference{trial: t, kind: classifyValueDifference(observation.ValueRef, baseValue, headValue), ref: observation.ValueRef, format: baseValue.Format, baseText: baseValue.Text, headText: headValue.Text}
		}
	}
	// A crash on an object that the package returned outranks a difference in that object. Any other changed value may
	// simply be input that the next call never supported.
	if statusDifference := findStatusDifference(t); first != nil && statusDifference != nil && statusDifference.kind <= kindHang && first.isObject() {
		return statusDifference
	}
	return first
}

func (d *difference) isObject() bool {
	return (d.format == harness.AsDescribed || d.format == harness.AsStringer) && d.headText != "nil" && d.headText != nilErrorText &&
		d.program.ListSteps()[d.ref.Step].IsCall() && !program.IsScalar(d.program.ListSteps()[d.ref.Step].Type)
}

// buildSpecificPattern matches addresses and source locations, which differ between any two builds.
var buildSpecificPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`0x[0-9a-f]{6,}|\.(go|s):\d|provenworker`) })

func hasDifferentText(base, head *harness.Observation) bool {
	return base != nil && head != nil && base.Text != head.Text && !buildSpecificPattern().MatchString(base.Text)
}

// findObservation returns the latest observation of ref's value, because a worker reports a value only when it changes.
func findObservation(out harness.Outcome, ref harness.ValueRef) *harness.Observation {
	for i, observation := range slices.Backward(out.Observations) {
		if observation.Step == ref.Step && observation.ResultIndex == ref.ResultIndex && observation.AfterStep <= ref.AfterStep {
			return &out.Observations[i]
		}
	}
	return nil
}

func classifyValueDifference(ref harness.ValueRef, baseValue, headValue *harness.Observation) differenceKind {
	switch {
	case ref.Step != ref.AfterStep:
		return kindState
	case baseValue.Format != harness.AsError:
		return kindResult
	case baseValue.Text == nilErrorText:
		return kindNewError
	case headValue.Text == nilErrorText:
		return kindNoError
	}
	return kindErrorText
}

func findStatusDifference(t trial) *difference {
	d := &difference{trial: t, ref: harness.ValueRef{AfterStep: t.head.Step, Step: -1}, baseText: t.base.Message, headText: t.head.Message}
	switch {
	case t.base.Status == harness.Finished && hasCrashed(t.head):
		d.kind = kindCrash
	case t.base.Status == harness.Finished && hasHung(t.head) && t.base.FuelUsed < searchFuel/10:
		d.kind = kindHang
	case t.base.Status == harness.Finished && t.head.Status == harness.Panicked:
		d.kind = kindExplicitPanic
	case t.head.Status == harness.Finished && (hasCrashed(t.base) || t.base.Status == harness.Panicked):
		d.kind, d.ref.AfterStep = kindNoPanic, t.base.Step
	default:
		return nil
	}
	return d
}

func hasCrashed(out harness.Outcome) bool {
	return out.Status == harness.Faulted || out.Status == harness.ProcessCrashed
}

func hasHung(out harness.Outcome) bool {
	return out.Status >= harness.FuelExhausted && out.Status <= harness.LimitExceeded
}

// computeEquivalenceClass returns the key that shrinking must preserve, so that d does not become another difference.
func (d *difference) computeEquivalenceClass() string {
	switch d.kind {
	case kindCrash:
		return fmt.Sprint(d.kind, formatCrashSignature(d.head))
	case kindNewError, kindExplicitPanic:
		return fmt.Sprint(d.kind, normalizeMessage(d.headText))
	case kindNoError:
		return fmt.Sprint(d.kind, normalizeMessage(d.baseText))
	}
	return d.kind.String()
}

// formatCrashSignature identifies a crash by its message and its innermost frame outside the standard library.
func formatCrashSignature(out harness.Outcome) string {
	for _, frame := range out.Stack {
		if !harness.IsStandardLibraryFunc(frame.Function) && !strings.HasPrefix(frame.Function, "runtime.") {
			return normalizeMessage(out.Message) + " in " + frame.Function
		}
	}
	return normalizeMessage(out.Message)
}

var inputEchoPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"[^"]*"|'[^']*'|\d+`) })

// normalizeMessage returns the first words of message, without the strings and numbers that may come from the input.
func normalizeMessage(message string) string {
	words := strings.Fields(inputEchoPattern().ReplaceAllString(extractFirstLine(message), ""))
	if strings.HasPrefix(message, "runtime error") {
		return strings.Join(words[:min(len(words), 7)], " ")
	}
	words = slices.DeleteFunc(words, func(word string) bool { return strings.Trim(word, "abcdefghijklmnopqrstuvwxyz:") != "" })
	return strings.Join(words[:min(len(words), 3)], " ")
}

func extractFirstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}

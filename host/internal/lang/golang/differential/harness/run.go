package harness

import (
	"fmt"
	"hash/fnv"
	"path"
	"reflect"
	"runtime"
	"strings"
)

// MaxTextLength is the length beyond which an observed text is truncated and suffixed with a hash.
const MaxTextLength = 4096

var errorType = reflect.TypeOf((*error)(nil)).Elem()

// programRun is one execution of a program.
type programRun struct {
	steps          []Value
	excludedFields []string
	// results holds each step's values; stepFailed marks the steps that returned an error or false with them.
	results    [][]reflect.Value
	stepFailed []bool
	lastTexts  map[ValueRef]string
	// isInCall is set while the reviewed code runs, as opposed to the harness.
	isInCall bool
	outcome  Outcome
}

func newProgramRun(steps []Value, excludedFields []string) *programRun {
	return &programRun{steps: steps, excludedFields: excludedFields, stepFailed: make([]bool, len(steps)), lastTexts: map[ValueRef]string{}}
}

func (r *programRun) executeSteps() {
	defer func() {
		if r.outcome.Step < len(r.steps) {
			r.recordInterruption(recover())
		}
	}()
	for i, step := range r.steps {
		r.outcome.Step = i
		r.results = append(r.results, r.executeStep(step))
		r.observeStep(i)
		if abortStatus != Finished {
			return
		}
	}
	r.outcome.Step = len(r.steps)
}

func (r *programRun) executeStep(step Value) []reflect.Value {
	switch step.Op {
	case Function:
		return r.callFunction(globals[step.Text], step.Children)
	case Method:
		return r.callFunction(r.resolveMethod(step), step.Children[1:])
	case GetField:
		return []reflect.Value{copyToAddressable(r.resolveField(step))}
	case SetField:
		field := r.resolveField(step)
		field.Set(r.buildValue(step.Children[1], field.Type()))
		return nil
	}
	return []reflect.Value{copyToAddressable(r.buildValue(step, nil))}
}

func (r *programRun) resolveField(step Value) reflect.Value {
	return reflect.Indirect(r.resolveReceiver(step)).FieldByName(step.Text)
}

// resolveReceiver returns step's receiver. It rejects nil, because a real caller checks a result before using it.
func (r *programRun) resolveReceiver(step Value) reflect.Value {
	v := r.buildValue(step.Children[0], nil)
	if kind := v.Kind(); (kind == reflect.Pointer || kind == reflect.Interface) && v.IsNil() {
		panic("nil receiver")
	}
	return v
}

func (r *programRun) resolveMethod(step Value) reflect.Value {
	v := r.resolveReceiver(step)
	if m := v.MethodByName(step.Text); m.IsValid() {
		return m
	}
	return v.Addr().MethodByName(step.Text)
}

func (r *programRun) callFunction(fn reflect.Value, children []Value) []reflect.Value {
	t := fn.Type()
	if fixed := t.NumIn(); len(children) != fixed && (!t.IsVariadic() || len(children) < fixed-1) {
		panic("wrong number of arguments")
	}
	args := make([]reflect.Value, len(children))
	for i, child := range children {
		args[i] = reflect.New(getParameterType(t, i)).Elem()
		args[i].Set(r.buildValue(child, args[i].Type()))
	}
	r.isInCall = true
	results := fn.Call(args)
	r.isInCall = false
	for i, result := range results {
		results[i] = copyToAddressable(result)
	}
	if n := len(results) - 1; n > 0 {
		last := results[n]
		r.stepFailed[r.outcome.Step] = last.Type() == errorType && !last.IsNil() || last.Kind() == reflect.Bool && !last.Bool()
	}
	return results
}

func getParameterType(t reflect.Type, i int) reflect.Type {
	if last := t.NumIn() - 1; t.IsVariadic() && i >= last {
		return t.In(last).Elem()
	}
	return t.In(i)
}

// copyToAddressable copies v to a new addressable variable, as := does.
func copyToAddressable(v reflect.Value) reflect.Value {
	out := reflect.New(v.Type()).Elem()
	out.Set(v)
	return out
}

// observeStep records the results of step, the error first, and then any earlier value that the call has mutated.
func (r *programRun) observeStep(step int) {
	results := r.results[step]
	if n := len(results) - 1; n >= 0 && results[n].Type() == errorType {
		r.observeValue(ValueRef{step, step, n})
		results = results[:n]
		if !r.results[step][n].IsNil() {
			return // Results that accompany an error are unspecified.
		}
	}
	if op := r.steps[step].Op; op < Function {
		return
	}
	for i := range results {
		r.observeValue(ValueRef{step, step, i})
	}
	for sourceStep := 0; sourceStep < step; sourceStep++ {
		if len(r.results[sourceStep]) > 0 && !r.stepFailed[sourceStep] && (step == len(r.steps)-1 || r.dependsOnStep(r.steps[step], sourceStep)) {
			r.observeValue(ValueRef{step, sourceStep, 0})
		}
	}
}

// dependsOnStep reports whether v uses the result of sourceStep, directly or through other steps.
func (r *programRun) dependsOnStep(v Value, sourceStep int) bool {
	if v.Op == StepResult {
		return v.Index == sourceStep || v.Index > sourceStep && r.steps[v.Index].Op < Function && r.dependsOnStep(r.steps[v.Index], sourceStep)
	}
	for _, child := range v.Children {
		if r.dependsOnStep(child, sourceStep) {
			return true
		}
	}
	return false
}

func (r *programRun) observeValue(ref ValueRef) {
	format, text := formatValue(r.results[ref.Step][ref.ResultIndex], r.excludedFields)
	r.outcome.FormattedBytes += len(text)
	if len(text) > MaxTextLength {
		sum := fnv.New64a()
		sum.Write([]byte(text))
		text = fmt.Sprintf("%s#%x", text[:MaxTextLength], sum.Sum64())
	}
	value := ValueRef{Step: ref.Step, ResultIndex: ref.ResultIndex}
	if previous, ok := r.lastTexts[value]; !ok || previous != text {
		r.lastTexts[value] = text
		r.outcome.Observations = append(r.outcome.Observations, Observation{ValueRef: ref, Format: format, Text: text})
	}
}

func formatValue(v reflect.Value, excludedFields []string) (Format, string) {
	kind := v.Kind()
	_, stringer := v.Interface().(fmt.Stringer)
	switch {
	case v.Type() == errorType:
		return AsError, fmt.Sprint(v.Interface())
	case kind == reflect.String:
		return AsString, v.String()
	case v.Type() == reflect.TypeOf([]byte(nil)):
		return AsString, string(v.Bytes())
	case stringer && kind != reflect.Interface && opaque(reflect.Indirect(v)):
		return AsStringer, fmt.Sprint(v.Interface())
	case kind <= reflect.Complex128:
		return AsScalar, fmt.Sprint(v.Interface())
	case isBuiltinData(v, new(int)):
		return AsGoSyntax, fmt.Sprintf("%#v", v.Interface())
	}
	return AsDescribed, describe(v.Interface(), excludedFields...)
}

// isBuiltinData reports whether v is small and holds only built-in scalars, slices, arrays and maps.
func isBuiltinData(v reflect.Value, size *int) bool {
	if *size++; *size > 100 || v.IsValid() && strings.ContainsAny(v.Type().String(), ".*") {
		return false
	}
	ok := true
	switch v.Kind() {
	case reflect.Interface:
		return isBuiltinData(v.Elem(), size)
	case reflect.Slice, reflect.Array:
		for i := 0; ok && i < v.Len(); i++ {
			ok = isBuiltinData(v.Index(i), size)
		}
		return ok && v.Type().Elem().Kind() != reflect.Uint8
	case reflect.Map:
		for entry := v.MapRange(); ok && entry.Next(); {
			ok = isBuiltinData(entry.Key(), size) && isBuiltinData(entry.Value(), size)
		}
		return ok
	}
	return v.Kind() <= reflect.Complex128 || v.Kind() == reflect.String
}

// recordInterruption records why the program did not finish. It must run on the panicking stack.
func (r *programRun) recordInterruption(cause interface{}) {
	switch {
	case abortStatus != Finished:
		r.outcome.Status = abortStatus
		if abortStatus == FuelExhausted && !r.isInCall && cause != nil {
			r.outcome.Status = InvalidInput
		}
	case !r.isInCall || cause == nil:
		r.outcome.Status = InvalidInput
	default:
		r.outcome.Message = fmt.Sprint(cause)
		r.outcome.Status, r.outcome.Stack = classifyPanic(cause)
	}
}

// classifyPanic distinguishes a runtime fault from an explicit call of panic, and returns the stack.
func classifyPanic(cause interface{}) (Status, []Frame) {
	pcs := make([]uintptr, 64)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(1, pcs)])
	var stack []Frame
	panickingFunc, isBelowPanic := "", false
	for more := true; more; {
		var f runtime.Frame
		if f, more = frames.Next(); f.Function == "runtime.gopanic" {
			// A panic that was recovered and raised again is attributed to the original.
			stack, panickingFunc, isBelowPanic = nil, "", true
		} else if isBelowPanic {
			if stack = append(stack, Frame{f.Function, path.Base(f.File), f.Line}); panickingFunc == "" {
				panickingFunc = f.Function
			}
		}
	}
	if _, fault := cause.(runtime.Error); fault || IsStandardLibraryFunc(panickingFunc) {
		return Faulted, stack
	}
	return Panicked, stack
}

// IsStandardLibraryFunc reports whether function is in a standard package that panics when misused, as opposed to
// log.Panic or a Must function.
func IsStandardLibraryFunc(function string) bool {
	return hasAnyPrefix(function, "reflect.", "strings.", "bytes.", "slices.", "strconv.", "sort.", "sync.",
		"math/big.", "math/rand.", "time.", "unicode/utf8.", "encoding/binary.")
}

package harness

import (
	"reflect"
	"strconv"
)

// buildValue constructs v for a slot of type slotType, which is nil for a step. It panics if v is not valid on this
// revision.
func (r *programRun) buildValue(v Value, slotType reflect.Type) reflect.Value {
	switch v.Op {
	case StepResult:
		return r.getStepResult(v.Index)
	case Global:
		if v.Text[0] == '&' {
			return globals[v.Text].Elem()
		}
		return globals[v.Text]
	}
	if v.Type != 0 {
		slotType = typeTable[v.Type]
	}
	out := reflect.New(slotType).Elem()
	r.fillValue(out, v)
	return out
}

func (r *programRun) getStepResult(step int) reflect.Value {
	if r.stepFailed[step] {
		panic("the call that returns this value failed")
	}
	return r.results[step][0]
}

func (r *programRun) fillValue(out reflect.Value, v Value) {
	t := out.Type()
	switch v.Op {
	case Literal:
		setLiteral(out, v.Text)
	case List:
		if t.Kind() == reflect.Slice {
			out.Set(reflect.MakeSlice(t, len(v.Children), len(v.Children)))
		}
		for i, child := range v.Children {
			out.Index(i).Set(r.buildValue(child, t.Elem()))
		}
	case Map:
		out.Set(reflect.MakeMap(t))
		for i := 0; i < len(v.Children); i += 2 {
			out.SetMapIndex(r.buildValue(v.Children[i], t.Key()), r.buildValue(v.Children[i+1], t.Elem()))
		}
	case Struct:
		for i, name := range v.FieldNames {
			field := out.FieldByName(name)
			field.Set(r.buildValue(v.Children[i], field.Type()))
		}
	case Pointer:
		out.Set(r.buildValue(v.Children[0], t.Elem()).Addr())
	case Callback:
		out.Set(reflect.MakeFunc(t, r.buildCallback(v, t)))
	}
}

func setLiteral(out reflect.Value, text string) {
	switch kind := out.Kind(); {
	case kind == reflect.String:
		out.SetString(text)
	case kind == reflect.Slice:
		// Leave no spare capacity, so that slicing past the end panics.
		out.SetBytes([]byte(text)[:len(text):len(text)])
	case kind == reflect.Bool:
		out.SetBool(text == "true")
	case kind <= reflect.Int64:
		n, _ := strconv.ParseInt(text, 10, 64)
		out.SetInt(n)
	case kind <= reflect.Uintptr:
		n, _ := strconv.ParseUint(text, 10, 64)
		out.SetUint(n)
	default:
		n, _ := strconv.ParseFloat(text, 64)
		out.SetFloat(n)
	}
}

func (r *programRun) buildCallback(v Value, t reflect.Type) func([]reflect.Value) []reflect.Value {
	toResults := func(b bool) []reflect.Value { return []reflect.Value{reflect.ValueOf(b).Convert(t.Out(0))} }
	switch v.Text {
	case CallbackIdentity:
		return func(in []reflect.Value) []reflect.Value { return in[:1] }
	case CallbackEquals:
		other := r.buildValue(v.Children[0], t.In(0)).Interface()
		return func(in []reflect.Value) []reflect.Value { return toResults(in[0].Interface() == other) }
	case CallbackLess:
		return func(in []reflect.Value) []reflect.Value { return toResults(isLess(in[0], in[1])) }
	}
	results := make([]reflect.Value, t.NumOut())
	for i := range results {
		results[i] = reflect.New(t.Out(i)).Elem()
		results[i].Set(r.buildValue(v.Children[i], t.Out(i)))
	}
	return func([]reflect.Value) []reflect.Value { return results }
}

func isLess(a, b reflect.Value) bool {
	if a.Kind() == reflect.String {
		return a.String() < b.String()
	}
	return a.Int() < b.Int()
}

package harness

import (
	"reflect"
	"strings"
	"unsafe"
)

var (
	globals    = map[string]reflect.Value{}
	namedTypes = map[string]reflect.Type{}
	// typeTable holds the types that the host has defined, by ID. ID 0 means no type.
	typeTable = []reflect.Type{nil}
)

// Register adds functions, constants and pointers to variables, by name. A nil pointer registers only its type.
func Register(values map[string]interface{}) {
	for name, value := range values {
		globals[name] = reflect.ValueOf(value)
	}
}

// indexNamedTypes indexes every named type reachable from the registered values, so that generated code need not import
// the packages that declare them.
func indexNamedTypes() {
	seen := map[reflect.Type]bool{}
	for _, basic := range []interface{}{
		false, "", 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0),
		uintptr(0), float32(0), 0.0, complex64(0), 0i, unsafe.Pointer(nil), (*error)(nil),
	} {
		indexType(reflect.TypeOf(basic), seen)
	}
	namedTypes["any"] = reflect.TypeOf((*interface{})(nil)).Elem()
	for _, value := range globals {
		indexType(value.Type(), seen)
	}
}

func indexType(t reflect.Type, seen map[reflect.Type]bool) {
	if seen[t] {
		return
	}
	seen[t] = true
	if t.Name() != "" {
		namedTypes[strings.TrimPrefix(t.PkgPath()+"."+t.Name(), ".")] = t
		indexType(reflect.PointerTo(t), seen)
	}
	for _, component := range listComponentTypes(t) {
		indexType(component, seen)
	}
}

// listComponentTypes returns the types of t's methods, elements, exported fields, parameters and results.
func listComponentTypes(t reflect.Type) (components []reflect.Type) {
	for i := 0; i < t.NumMethod(); i++ {
		components = append(components, t.Method(i).Type)
	}
	switch t.Kind() {
	case reflect.Map:
		components = append(components, t.Key(), t.Elem())
	case reflect.Pointer, reflect.Slice, reflect.Array:
		components = append(components, t.Elem())
	case reflect.Struct:
		for i := 0; i < t.NumField(); i++ {
			if f := t.Field(i); f.PkgPath == "" {
				components = append(components, f.Type)
			}
		}
	case reflect.Func:
		for i := 0; i < t.NumIn(); i++ {
			components = append(components, t.In(i))
		}
		for i := 0; i < t.NumOut(); i++ {
			components = append(components, t.Out(i))
		}
	}
	return components
}

// defineType constructs t. It returns nil if this revision lacks the type or reflect cannot construct it.
func defineType(t Type) (defined reflect.Type) {
	defer func() { _ = recover() }()
	switch t.Kind {
	case reflect.Pointer:
		return reflect.PointerTo(typeTable[t.Elem])
	case reflect.Slice:
		return reflect.SliceOf(typeTable[t.Elem])
	case reflect.Array:
		return reflect.ArrayOf(t.Len, typeTable[t.Elem])
	case reflect.Map:
		return reflect.MapOf(typeTable[t.Key], typeTable[t.Elem])
	case reflect.Struct:
		fields := make([]reflect.StructField, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = reflect.StructField{Name: f.Name, Tag: reflect.StructTag(f.Tag), Type: typeTable[f.Type], Anonymous: f.Embedded}
		}
		return reflect.StructOf(fields)
	}
	return namedTypes[t.Name]
}

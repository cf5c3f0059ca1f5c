package harness

// Everything after the imports is copied into generated tests, which reach model prompts and so recordings.
import (
	"fmt"
	"reflect"
	"sort"
	"strings"
)

// describe prints what a caller can see of a value: no addresses, no
// unexported or zero fields, and maps in order. Fields named in skip are left out.
func describe(value interface{}, skip ...string) string {
	budget, skipped := 400, map[string]bool{}
	for _, field := range skip {
		skipped[field] = true
	}
	open := map[uintptr]bool{}
	var show func(v reflect.Value, typed bool) string
	show = func(v reflect.Value, typed bool) string {
		if budget--; budget < 0 {
			return "..."
		}
		switch v.Kind() {
		case reflect.Invalid:
			return "nil"
		case reflect.Interface:
			return show(v.Elem(), true)
		case reflect.Pointer, reflect.Map, reflect.Slice, reflect.Func, reflect.Chan:
			if v.IsNil() {
				return "nil"
			}
		}
		if opaque(reflect.Indirect(v)) && v.CanInterface() {
			switch v.Interface().(type) {
			case error, fmt.Stringer:
				return fmt.Sprintf("%q", fmt.Sprint(v.Interface()))
			}
		}
		name := v.Type().Name()
		if !typed || v.Type().PkgPath() != "" && name[:1] != strings.ToUpper(name[:1]) {
			name = ""
		}
		var parts []string
		switch v.Kind() {
		case reflect.Pointer:
			if open[v.Pointer()] || len(open) > 8 {
				return "..."
			}
			open[v.Pointer()] = true
			defer delete(open, v.Pointer())
			return "&" + show(v.Elem(), typed)
		case reflect.Struct:
			for i := 0; i < v.NumField(); i++ {
				if v.Field(i).IsZero() {
					continue
				}
				if f := v.Type().Field(i); (f.PkgPath == "" || f.Anonymous) && !skipped[v.Type().Name()+"."+f.Name] {
					if text := show(v.Field(i), false); f.PkgPath == "" {
						parts = append(parts, f.Name+": "+text)
					} else if text = strings.TrimPrefix(text, "&"); strings.HasPrefix(text, "{") && text != "{}" {
						parts = append(parts, text[1:len(text)-1])
					}
				}
			}
		case reflect.Map:
			keys := v.MapKeys()
			sort.Slice(keys, func(i, j int) bool { return fmt.Sprint(keys[i]) < fmt.Sprint(keys[j]) })
			for _, key := range keys {
				parts = append(parts, show(key, false)+": "+show(v.MapIndex(key), false))
			}
		case reflect.Slice, reflect.Array:
			if v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8 {
				return fmt.Sprintf("bytes(%q)", v.Bytes())
			}
			for i := 0; i < v.Len() && budget > 0; i++ {
				parts = append(parts, show(v.Index(i), false))
			}
			return name + "[" + strings.Join(parts, ", ") + "]"
		case reflect.Func, reflect.Chan, reflect.UnsafePointer, reflect.Uintptr:
			return v.Kind().String()
		case reflect.String:
			return fmt.Sprintf("%q", v.String())
		default:
			if name == "" || name == "int" || name == "bool" {
				return fmt.Sprint(v)
			}
			return fmt.Sprintf("%s(%v)", name, v)
		}
		return name + "{" + strings.Join(parts, ", ") + "}"
	}
	return show(reflect.ValueOf(value), false)
}

// opaque reports whether a value is best shown by its String method, if it has one.
func opaque(v reflect.Value) bool {
	for i := 0; v.Kind() == reflect.Struct && i < v.NumField(); i++ {
		if v.Field(i).CanInterface() {
			return false
		}
	}
	return v.IsValid() && v.Kind() != reflect.Map
}

package program

import (
	"go/types"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/proven/proven/host/internal/lang/golang/differential/harness"
)

// Encoder converts programs to the steps of the worker protocol.
type Encoder struct {
	// Types defines every type that an encoded program references. It is append-only.
	Types   []harness.Type
	typeIDs typeutil.Map
}

// Encode returns the program's steps, in the order of [Program.ListSteps].
func (e *Encoder) Encode(p Program) []harness.Value {
	steps := p.ListSteps()
	values := make([]harness.Value, len(steps))
	for i, step := range steps {
		values[i] = e.encodeNode(step, true, steps)
	}
	return values
}

func (e *Encoder) encodeNode(n *Node, needsType bool, steps []*Node) harness.Value {
	v := harness.Value{Op: n.Op, Text: n.Text, FieldNames: n.FieldNames, Children: make([]harness.Value, len(n.Children))}
	if n.Func != nil {
		v.Text = n.Func.Key
	} else if needsType {
		v.Type = e.internType(n.Type)
	}
	for i, child := range n.Children {
		if step := slices.Index(steps, child); step >= 0 {
			v.Children[i] = harness.Value{Op: harness.StepResult, Index: step}
		} else {
			v.Children[i] = e.encodeNode(child, types.IsInterface(n.SlotType(i)) && !types.IsInterface(child.Type), steps)
		}
	}
	return v
}

func (e *Encoder) internType(t types.Type) int {
	if id, ok := e.typeIDs.At(t).(int); ok {
		return id
	}
	definition := e.encodeType(t)
	e.Types = append(e.Types, definition)
	e.typeIDs.Set(t, len(e.Types))
	return len(e.Types)
}

func (e *Encoder) encodeType(t types.Type) harness.Type {
	switch t := types.Unalias(t).(type) {
	case *types.Pointer:
		return harness.Type{Kind: reflect.Pointer, Elem: e.internType(t.Elem())}
	case *types.Slice:
		return harness.Type{Kind: reflect.Slice, Elem: e.internType(t.Elem())}
	case *types.Array:
		return harness.Type{Kind: reflect.Array, Elem: e.internType(t.Elem()), Len: int(t.Len())}
	case *types.Map:
		return harness.Type{Kind: reflect.Map, Key: e.internType(t.Key()), Elem: e.internType(t.Elem())}
	case *types.Struct:
		definition := harness.Type{Kind: reflect.Struct}
		for i := range t.NumFields() {
			f := t.Field(i)
			definition.Fields = append(definition.Fields, harness.Field{Name: f.Name(), Tag: t.Tag(i), Type: e.internType(f.Type()), Embedded: f.Embedded()})
		}
		return definition
	case *types.Basic:
		return harness.Type{Name: types.Typ[t.Kind()].Name()}
	case *types.Interface:
		if t.Empty() {
			return harness.Type{Name: "any"}
		}
	case *types.Named:
		return harness.Type{Name: reflectNameReplacer.Replace(types.TypeString(t, getLinkerPath))}
	}
	return harness.Type{}
}

// reflectNameReplacer formats type arguments as package reflect does.
var reflectNameReplacer = strings.NewReplacer(", ", ",", "interface{}", "interface {}", "[any", "[interface {}", "any]", "interface {}]")

func getLinkerPath(p *types.Package) string {
	if p.Name() == "main" {
		return "main"
	}
	return p.Path()
}

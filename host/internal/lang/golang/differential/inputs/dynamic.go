package inputs

import (
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"github.com/proven/proven/host/internal/lang/golang/differential/harness"
	"github.com/proven/proven/host/internal/lang/golang/differential/program"
	"github.com/proven/proven/host/internal/lang/golang/differential/subject"
)

var emptyInterface types.Type = types.NewInterfaceType(nil, nil).Complete()

// generateAnyValue returns a random value for the empty interface type t.
func (g *Generator) generateAnyValue(t types.Type, depth int) *program.Node {
	switch existing := pickRandom(g, g.anyValues); {
	case g.drawOneIn(12):
		return program.NewZero(t)
	case existing != nil && g.drawOneIn(3):
		return existing.Clone()
	}
	chosen := g.generateType(depth)
	if _, isPointer := chosen.(*types.Pointer); isPointer && g.drawOneIn(5) {
		return program.NewZero(chosen)
	}
	return g.generateValue(chosen, depth+1)
}

var scalarKinds = []types.BasicKind{
	types.String, types.String, types.String, types.String, types.Int, types.Int, types.Int, types.Bool, types.Float64, types.Float64,
	types.Int8, types.Int16, types.Int32, types.Int64, types.Uint, types.Uint8, types.Uint16, types.Uint32, types.Uint64, types.Float32,
}

// generateType returns a random type, to exercise code that uses reflection.
func (g *Generator) generateType(depth int) types.Type {
	generateElem := func() types.Type {
		if g.drawOneIn(4) {
			return emptyInterface
		}
		return g.generateType(depth + 1)
	}
	switch choice := g.rand.IntN(14); {
	case depth >= maxDepth || choice < 5:
	case choice < 7:
		return types.NewSlice(generateElem())
	case choice == 7:
		return types.NewMap(types.Typ[pickRandom(g, []types.BasicKind{types.String, types.String, types.String, types.Int})], generateElem())
	case choice == 8:
		return types.NewPointer(generateElem())
	case choice == 9:
		return pickRandom(g, []types.Type{types.NewSlice(types.Typ[types.Byte]), types.NewArray(generateElem(), int64(g.rand.IntN(3)))})
	case choice < 12:
		s := types.NewStruct(nil, nil)
		for range g.rand.IntN(3) {
			s = g.addStructField(s, generateElem())
		}
		return s
	default:
		if f := pickRandom(g, g.api.Funcs); f != nil && len(f.Results) > 0 && f.Op == harness.Function && isPublicFunc(f) && isDataType(f.Results[0]) {
			return f.Results[0]
		} else if existing := pickRandom(g, g.anyValues); existing != nil && !isAny(existing.Type) && isDataType(existing.Type) {
			return existing.Type
		}
		return g.subject.LookupStandardType("time", pickRandom(g, []string{"Time", "Duration"}))
	}
	return types.Typ[pickRandom(g, scalarKinds)]
}

func isDataType(t types.Type) bool {
	switch t.Underlying().(type) {
	case *types.Signature, *types.Chan, *types.Interface:
		return false
	}
	return subject.FindNamedType(t) == nil || program.IsImportable(subject.FindNamedType(t).Obj())
}

// addStructField returns the unnamed struct s with a new field of type t, which may be embedded if t is a struct.
func (g *Generator) addStructField(s *types.Struct, t types.Type) *types.Struct {
	fields, tags := listFieldsAndTags(s)
	name, embedded := string(rune('A'+len(fields)%26)), g.drawOneIn(2) && isEmbeddable(t)
	if embedded {
		name = "Inner" + strconv.Itoa(g.rand.IntN(1000))
	}
	if program.FindField(s, name) != nil {
		return s
	}
	tag := ""
	if g.drawOneIn(2) {
		tag = pickRandom(g, g.pool.structTags)
	}
	return types.NewStruct(append(fields, types.NewField(token.NoPos, nil, name, t, embedded)), append(tags, tag))
}

func isEmbeddable(t types.Type) bool {
	if p, ok := t.(*types.Pointer); ok {
		t = p.Elem()
	}
	_, ok := t.(*types.Struct)
	return ok
}

func listFieldsAndTags(s *types.Struct) (fields []*types.Var, tags []string) {
	for i := range s.NumFields() {
		fields, tags = append(fields, s.Field(i)), append(tags, s.Tag(i))
	}
	return fields, tags
}

// mutateType returns a value of another type that keeps as much of n's content as possible.
func (g *Generator) mutateType(n *program.Node) *program.Node {
	previous := *n
	s, isStruct := n.Type.(*types.Struct)
	switch {
	case n.Op == harness.Pointer && !g.drawOneIn(5):
		if inner := g.mutateType(n.Children[0]); inner.Op != harness.Global && inner.Op != harness.Callback {
			return program.NewPointer(inner)
		}
	case isStruct && n.Op <= harness.Struct && !g.drawOneIn(4):
		return g.mutateStructType(&previous, s)
	case isAny(n.Type) || n.Op == harness.Callback || n.Op == harness.Global || n.IsCall():
	case g.drawOneIn(2):
		return g.wrapInContainer(&previous)
	case n.Op == harness.Literal:
		t := types.Typ[pickRandom(g, scalarKinds)]
		if t.Info()&types.IsNumeric != 0 {
			return program.NewLiteral(t, clampNumber(n.Text, t))
		}
		return program.NewLiteral(types.Typ[types.String], n.Text)
	case n.Op == harness.Zero:
		return pickRandom(g, []*program.Node{program.NewZero(g.generateType(2)), g.generateValue(n.Type, 2)})
	}
	return g.generateValue(g.generateType(1), 2)
}

func (g *Generator) wrapInContainer(n *program.Node) *program.Node {
	elem := pickRandom(g, []types.Type{n.Type, emptyInterface})
	switch g.rand.IntN(4) {
	case 0:
		return &program.Node{Op: harness.List, Type: types.NewSlice(elem), Children: []*program.Node{n}}
	case 1:
		key := program.NewLiteral(types.Typ[types.String], "a")
		return &program.Node{Op: harness.Map, Type: types.NewMap(key.Type, elem), Children: []*program.Node{key, n}}
	case 2:
		s := g.addStructField(types.NewStruct(nil, nil), elem)
		return &program.Node{Op: harness.Struct, Type: s, FieldNames: []string{s.Field(0).Name()}, Children: []*program.Node{n}}
	}
	return program.NewPointer(n)
}

// mutateStructType adds a field to n's unnamed struct type s, or changes a field's tag or type.
func (g *Generator) mutateStructType(n *program.Node, s *types.Struct) *program.Node {
	n.Op = harness.Struct
	if s.NumFields() == 0 || g.drawOneIn(4) {
		n.Type = g.addStructField(s, g.generateType(2))
		g.appendElement(n, 2)
		return n
	}
	fields, tags := listFieldsAndTags(s)
	i := g.rand.IntN(len(fields))
	if g.drawOneIn(3) {
		tags[i] = g.mutateTag(tags[i])
	} else {
		childIndex, value := slices.Index(n.FieldNames, fields[i].Name()), program.NewZero(fields[i].Type())
		if childIndex >= 0 {
			value = n.Children[childIndex]
			removeChildren(n, childIndex, 1)
		}
		value = g.mutateType(value)
		if childIndex >= 0 || g.drawOneIn(3) {
			n.FieldNames, n.Children = append(n.FieldNames, fields[i].Name()), append(n.Children, value)
		}
		fields[i] = types.NewField(token.NoPos, nil, fields[i].Name(), value.Type, fields[i].Embedded() && isEmbeddable(value.Type))
	}
	n.Type = types.NewStruct(fields, tags)
	return n
}

// mutateTag replaces tag with another from the pool, or appends that tag's options.
func (g *Generator) mutateTag(tag string) string {
	other := pickRandom(g, g.pool.structTags)
	if _, options, ok := strings.Cut(other, ","); ok && strings.HasSuffix(tag, `"`) && g.drawOneIn(2) {
		options, _, _ = strings.Cut(options, `"`)
		return strings.TrimSuffix(tag, `"`) + "," + options + `"`
	}
	return other
}

package inputs

import (
	"go/token"
	"go/types"
	"slices"

	"github.com/proven/proven/host/internal/lang/golang/differential/harness"
	"github.com/proven/proven/host/internal/lang/golang/differential/program"
	"github.com/proven/proven/host/internal/lang/golang/differential/subject"
)

// maxSeedNodes limits the size of one seed.
const maxSeedNodes = 150

// seedConverter converts a test's calls to a program that does not depend on test files. A type that a test declares
// becomes an unnamed type, and an unknown value is generated.
type seedConverter struct {
	*seedExtractor
	copies map[*program.Node]*program.Node
}

func (l *seedExtractor) makeStandaloneProgram(p program.Program) (standalone program.Program) {
	c := seedConverter{l, map[*program.Node]*program.Node{}}
	for _, call := range p {
		if n := c.convertNode(call); n != nil {
			standalone = append(standalone, n)
		}
	}
	if len(c.copies) > maxSeedNodes || c.copies[p[len(p)-1]] == nil || !IsValid(standalone) {
		return nil
	}
	return standalone
}

// convertNode returns a standalone copy of n, or nil if there is none.
func (c seedConverter) convertNode(n *program.Node) *program.Node {
	if existing, ok := c.copies[n]; ok || n == nil || n.Op == harness.Callback || len(c.copies) > maxSeedNodes {
		return existing
	}
	c.copies[n] = nil
	out := &program.Node{Op: n.Op, Text: n.Text, Func: n.Func, Type: n.Type}
	if n.Func == nil {
		if out.Type = c.convertType(n.Type, 0); out.Type == nil {
			return nil
		}
	} else if slices.ContainsFunc(n.Func.Params, func(t types.Type) bool {
		return subject.FindNamedType(t) != nil && c.subject.IsDeclaredInTest(subject.FindNamedType(t).Obj())
	}) {
		return nil
	}
	if n.Func == nil && n.Op != harness.Zero && isAny(out.Type) {
		return program.NewZero(out.Type) // The value's own type was replaced with the empty interface.
	}
	for i, child := range n.Children {
		if n.Op == harness.Struct {
			if f := program.FindField(out.Type.Underlying().(*types.Struct), n.FieldNames[i]); f == nil || !f.Exported() {
				continue
			}
			out.FieldNames = append(out.FieldNames, n.FieldNames[i])
		}
		out.Children = append(out.Children, c.convertChild(out, child))
	}
	c.copies[n] = out
	return out
}

func (c seedConverter) convertChild(parent, child *program.Node) *program.Node {
	slot := parent.SlotType(len(parent.Children))
	if child != nil && child.Op == harness.Zero && (types.IsInterface(child.Type) || child.Type == types.Typ[types.UntypedNil]) {
		return program.NewZero(slot)
	}
	n := c.convertNode(child)
	if n == nil || n.Type == nil || !types.AssignableTo(n.Type, slot) {
		n = c.generateValue(slot, 2)
	}
	if parent.Op == harness.Pointer && (!types.Identical(n.Type, slot) || n.Op == harness.Global || n.Op == harness.Callback) {
		return program.NewZero(slot)
	}
	return n
}

// convertType returns an equivalent of t that a worker can construct, or nil.
func (l *seedExtractor) convertType(t types.Type, depth int) types.Type {
	if depth > 2*maxDepth {
		return emptyInterface // The type is recursive.
	}
	wrap := func(elem types.Type, newContainer func(types.Type) types.Type) types.Type {
		if elem = l.convertType(elem, depth+1); elem == nil {
			return nil
		}
		return newContainer(elem)
	}
	switch u := types.Unalias(t).(type) {
	case *types.Named:
		if l.subject.IsDeclaredInTest(u.Obj()) {
			return l.convertType(u.Underlying(), depth+1)
		} else if l.api.IsCompatible(u.Obj()) {
			return u
		}
	case *types.Basic:
		if u.Kind() != types.Invalid && u.Info()&types.IsUntyped == 0 {
			return u
		}
	case *types.Interface:
		return emptyInterface
	case *types.Pointer:
		return wrap(u.Elem(), func(e types.Type) types.Type { return types.NewPointer(e) })
	case *types.Slice:
		return wrap(u.Elem(), func(e types.Type) types.Type { return types.NewSlice(e) })
	case *types.Array:
		return wrap(u.Elem(), func(e types.Type) types.Type { return types.NewArray(e, u.Len()) })
	case *types.Map:
		if key := l.convertType(u.Key(), depth+1); key != nil {
			return wrap(u.Elem(), func(e types.Type) types.Type { return types.NewMap(key, e) })
		}
	case *types.Struct:
		return l.convertStruct(u, depth)
	}
	return nil
}

func (l *seedExtractor) convertStruct(s *types.Struct, depth int) types.Type {
	var fields []*types.Var
	var tags []string
	for i := range s.NumFields() {
		if f := s.Field(i); f.Exported() {
			if t := l.convertType(f.Type(), depth+1); t != nil {
				fields, tags = append(fields, types.NewField(token.NoPos, nil, f.Name(), t, f.Embedded() && isEmbeddable(t))), append(tags, s.Tag(i))
			}
		}
	}
	return types.NewStruct(fields, tags)
}

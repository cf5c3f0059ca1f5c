package inputs

import (
	"go/types"
	"math/rand/v2"
	"slices"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/lang/golang/differential/harness"
	"github.com/proven/proven/host/internal/lang/golang/differential/program"
	"github.com/proven/proven/host/internal/lang/golang/differential/subject"
)

// maxDepth limits the nesting of a generated value.
const maxDepth = 4

// Generator generates programs for one subject.
type Generator struct {
	// Seeds are the programs extracted from tests.
	Seeds []program.Program
	// EntryPoints are the functions from which a target is reachable.
	EntryPoints []*program.Func
	// LimitNumbers restricts generation to small numbers, for code whose running time grows with its arguments.
	LimitNumbers bool

	subject *subject.Subject
	api     *subject.API
	rand    *rand.Rand
	pool    *literalPool
	// examplesByType holds the values that tests use, by type, and examplesByParameter holds them by parameter.
	examplesByType      typeutil.Map
	examplesByParameter map[parameter][]*program.Node
	// anyValues holds the values that tests put in an empty interface.
	anyValues []*program.Node
	producers typeutil.Map
	usage     usagePatterns
	// allowUnexported is set while a program may use symbols that the module's importers cannot.
	allowUnexported bool
}

type parameter struct {
	function types.Object
	index    int
}

// New returns a Generator for the loaded subject s, seeded from its tests and literals.
func New(c *git.Change, s *subject.Subject) *Generator {
	g := &Generator{subject: s, api: s.API, rand: rand.New(rand.NewPCG(1, 2)), pool: newLiteralPool(c, s), examplesByParameter: map[parameter][]*program.Node{}}
	g.usage, g.Seeds = readUsagePatterns(s), g.extractSeeds()
	for _, seed := range g.Seeds {
		g.indexSeedValues(seed)
	}
	for _, f := range g.api.Funcs {
		if s.ReachesTarget(f.Object) {
			g.EntryPoints = append(g.EntryPoints, f)
		}
	}
	return g
}

func (g *Generator) indexSeedValues(p program.Program) {
	for _, pos := range p.ListPositions() {
		if pos.Type == nil || len(pos.Children) > 0 && (program.Program{pos.Node}).Size() > 600 || !IsPublic(program.Program{pos.Node}) {
			continue
		}
		existing, _ := g.examplesByType.At(pos.Type).([]*program.Node)
		g.examplesByType.Set(pos.Type, append(existing, pos.Node))
		if pos.Parent == nil {
			continue
		}
		if isAny(pos.Parent.SlotType(pos.Index)) {
			g.anyValues = append(g.anyValues, pos.Node)
		}
		if pos.Parent.IsCall() {
			param := getParameter(pos.Parent, pos.Index)
			g.examplesByParameter[param] = append(g.examplesByParameter[param], pos.Node)
		}
	}
}

// IsPublic reports whether the program calls only what the module's importers can.
func IsPublic(p program.Program) bool {
	return !slices.ContainsFunc(p.ListPositions(), func(pos program.Position) bool {
		named := subject.FindNamedType(pos.Type)
		return pos.Func != nil && pos.Op <= harness.Function && !program.IsImportable(pos.Func.Object) ||
			pos.Func == nil && named != nil && !program.IsImportable(named.Obj())
	})
}

func isAny(t types.Type) bool {
	i, ok := t.Underlying().(*types.Interface)
	return ok && i.Empty()
}

// GenerateProgram returns a call of f with new arguments, or nil if the result is invalid.
func (g *Generator) GenerateProgram(f *program.Func) program.Program {
	g.allowUnexported = !isPublicFunc(f)
	if p := (program.Program{g.generateCall(f, 0)}); IsValid(p) {
		return p
	}
	return nil
}

func isPublicFunc(f *program.Func) bool {
	if f.Op == harness.Method {
		named := subject.FindNamedType(f.Params[0])
		return named == nil || program.IsImportable(named.Obj())
	}
	return program.IsImportable(f.Object)
}

// generateCall returns a call of f that starts with leadingArgs and generates the remaining arguments.
func (g *Generator) generateCall(f *program.Func, depth int, leadingArgs ...*program.Node) *program.Node {
	n, count := program.NewCall(f, leadingArgs...), len(f.Params)
	if f.IsVariadic {
		count += pickRandom(g, []int{-1, -1, 0, 0, 1, 2})
	}
	for i := len(leadingArgs); i < count; i++ {
		n.Children = append(n.Children, g.generateArgument(n, i, depth+1))
	}
	return n
}

// generateArgument returns a value for child i of parent.
func (g *Generator) generateArgument(parent *program.Node, i, depth int) *program.Node {
	t := parent.SlotType(i)
	if parent.IsCall() {
		if existing := pickRandom(g, g.examplesByParameter[getParameter(parent, i)]); existing != nil && g.drawOneIn(2) && types.AssignableTo(existing.Type, t) {
			return existing.Clone()
		}
		if i < len(parent.Func.NilableParams) && parent.Func.NilableParams[i] && g.drawOneIn(6) {
			return program.NewZero(t)
		}
	}
	return g.generateValue(t, depth)
}

func getParameter(call *program.Node, i int) parameter {
	return parameter{call.Func.Object, min(i, len(call.Func.Params)-1)}
}

// generateValue returns a value that is assignable to t.
func (g *Generator) generateValue(t types.Type, depth int) *program.Node {
	if existing, _ := g.examplesByType.At(t).([]*program.Node); len(existing) > 0 && (g.drawOneIn(3) || depth > maxDepth) {
		return pickRandom(g, existing).Clone()
	}
	if isAny(t) {
		return g.generateAnyValue(t, depth)
	}
	if producers := g.listProducers(t); len(producers) > 0 && depth <= maxDepth+2 && (!g.allowsLiteral(t) || g.drawOneIn(2)) {
		// The preference for cheap producers grows with depth.
		chosen := pickRandom(g, producers)
		for range depth {
			if other := pickRandom(g, producers); other.cost < chosen.cost {
				chosen = other
			}
		}
		return chosen.generateValue(depth)
	}
	return g.generateLiteral(t, depth)
}

// allowsLiteral reports whether a caller would write a literal of type t, rather than only use a function or a
// constant.
func (g *Generator) allowsLiteral(t types.Type) bool {
	named := subject.FindNamedType(t)
	if named == nil {
		return true
	}
	switch u := named.Underlying().(type) {
	case *types.Struct:
		return len(g.listSettableFields(named, u)) > 0
	case *types.Basic:
		return u.Info()&types.IsInteger == 0 || len(g.listConstants(t)) < 2
	case *types.Interface, *types.Signature:
		return false
	}
	return true
}

// listConstants lists the constants of type t that both revisions declare.
func (g *Generator) listConstants(t types.Type) []*program.Func {
	return slices.DeleteFunc(slices.Clone(g.api.Globals), func(f *program.Func) bool {
		_, isConstant := f.Object.(*types.Const)
		return !isConstant || !types.Identical(f.Results[0], t)
	})
}

// listSettableFields lists the fields that a literal may set on both revisions.
func (g *Generator) listSettableFields(t types.Type, s *types.Struct) (settable []*types.Var) {
	for f := range s.Fields() {
		named := subject.FindNamedType(t)
		if f.Exported() && (named == nil || !slices.Contains(g.subject.ExcludedFields, named.Obj().Name()+"."+f.Name())) {
			settable = append(settable, f)
		}
	}
	return settable
}

func (g *Generator) generateLiteral(t types.Type, depth int) *program.Node {
	n := &program.Node{Op: harness.List, Type: t}
	count := pickRandom(g, []int{0, 1, 1, 2, 2, 3, 5}) * max(0, min(1, maxDepth-depth))
	switch u := t.Underlying().(type) {
	case *types.Basic:
		if u.Info()&(types.IsComplex) != 0 || u.Kind() == types.UnsafePointer {
			return program.NewZero(t)
		}
		return program.NewLiteral(t, g.generateScalar(t, nil, pickRandom(g, g.pickLiteralSet().strings)))
	case *types.Pointer:
		if depth > maxDepth+2 {
			return program.NewZero(t)
		}
		return g.takeAddress(t, g.generateValue(u.Elem(), depth+1))
	case *types.Slice:
		if isBytes(t) {
			return program.NewLiteral(t, pickRandom(g, g.pickLiteralSet().strings))
		} else if count == 0 && g.drawOneIn(2) {
			return program.NewZero(t)
		}
	case *types.Array:
		count = int(min(u.Len(), 16))
	case *types.Map:
		n.Op = harness.Map
	case *types.Struct:
		n.Op, count = harness.Struct, min(count+1, maxDepth+1-depth)
	case *types.Signature:
		return g.generateCallback(t, u, depth)
	default:
		return program.NewZero(t)
	}
	for range count {
		g.appendElement(n, depth)
	}
	return n
}

// takeAddress returns a pointer of type t to value, or to a zero value if value is not an addressable element of t.
func (g *Generator) takeAddress(t types.Type, value *program.Node) *program.Node {
	if elem := t.Underlying().(*types.Pointer).Elem(); !types.Identical(value.Type, elem) || value.Op == harness.Global || value.Op == harness.Callback {
		value = program.NewZero(elem)
	}
	return program.NewPointer(value)
}

func isBytes(t types.Type) bool {
	slice, ok := t.Underlying().(*types.Slice)
	return ok && types.Identical(slice.Elem(), types.Typ[types.Byte])
}

// appendElement adds a random element, map entry or field to the composite value n.
func (g *Generator) appendElement(n *program.Node, depth int) {
	switch u := n.Type.Underlying().(type) {
	case *types.Map:
		keyType := u.Key()
		if isAny(keyType) {
			keyType = pickRandom(g, []types.Type{types.Typ[types.String], types.Typ[types.Int]})
		}
		key := g.generateValue(keyType, depth+1)
		if key.Op == harness.Literal && len(key.Text) > 20 {
			key.Text = key.Text[:1]
		}
		n.Children = append(n.Children, key, g.generateValue(u.Elem(), depth+1))
	case *types.Struct:
		if f := pickRandom(g, g.listSettableFields(n.Type, u)); f != nil && !slices.Contains(n.FieldNames, f.Name()) {
			n.FieldNames, n.Children = append(n.FieldNames, f.Name()), append(n.Children, g.generateValue(f.Type(), depth+1))
		}
	default:
		n.Children = append(n.Children, g.generateValue(n.SlotType(0), depth+1))
	}
}

func (g *Generator) generateCallback(t types.Type, s *types.Signature, depth int) *program.Node {
	n := &program.Node{Op: harness.Callback, Type: t, Text: harness.CallbackConstant}
	if s.Params().Len() > 0 && s.Results().Len() == 1 {
		first, result := s.Params().At(0).Type(), s.Results().At(0).Type()
		basic, _ := first.Underlying().(*types.Basic)
		isPredicate := isBool(result) && basic != nil
		switch {
		case isPredicate && s.Params().Len() == 2 && types.Identical(first, s.Params().At(1).Type()) && (basic.Kind() == types.Int || basic.Kind() == types.String):
			n.Text = harness.CallbackLess
			return n
		case isPredicate && !g.drawOneIn(3):
			n.Text, n.Children = harness.CallbackEquals, []*program.Node{g.generateLiteral(first, depth)}
			return n
		case types.Identical(first, result) && !g.drawOneIn(3):
			n.Text = harness.CallbackIdentity
			return n
		}
	}
	for result := range s.Results().Variables() {
		if isError(result.Type()) && !g.drawOneIn(4) {
			n.Children = append(n.Children, program.NewZero(result.Type()))
		} else {
			n.Children = append(n.Children, g.generateValue(result.Type(), depth+2))
		}
	}
	return n
}

func isError(t types.Type) bool { return types.Identical(t, types.Universe.Lookup("error").Type()) }

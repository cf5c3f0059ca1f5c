package inputs

import (
	"go/types"
	"slices"

	"github.com/proven/proven/host/internal/lang/golang/differential/harness"
	"github.com/proven/proven/host/internal/lang/golang/differential/program"
	"github.com/proven/proven/host/internal/lang/golang/differential/subject"
)

// maxCalls limits the top-level calls of a mutated program.
const maxCalls = 12

// MutateProgram returns a random mutation of p, which may copy nodes from donor, or nil if the result is invalid.
func (g *Generator) MutateProgram(p, donor program.Program) program.Program {
	g.allowUnexported = !IsPublic(p)
	p = p.Clone()
	for range pickRandom(g, []int{1, 1, 1, 2, 2, 3}) {
		positions := p.ListPositions()
		switch pos := g.pickPosition(positions); {
		case g.drawOneIn(7) || pos.Parent == nil && !pos.Func.IsVariadic:
			p = g.mutateCalls(p, positions)
		case pos.Parent != nil && g.drawOneIn(5):
			g.replaceNode(pos, positions, donor)
		default:
			g.mutateNode(pos, donor)
		}
		if p = slices.DeleteFunc(p, func(n *program.Node) bool { return !n.IsCall() }); !IsValid(p) {
			return nil
		}
	}
	return p
}

// pickPosition returns one of positions, with a bias toward long literals, which have the most possible mutations.
func (g *Generator) pickPosition(positions []program.Position) program.Position {
	pos := pickRandom(g, positions)
	for range 2 {
		if other := pickRandom(g, positions); other.Op == harness.Literal && len(other.Text) > len(pos.Text) && !g.drawOneIn(3) {
			pos = other
		}
	}
	return pos
}

// mutateNode makes a small change to the node at pos. It keeps the type unless the slot accepts any type.
func (g *Generator) mutateNode(pos program.Position, donor program.Program) {
	n := pos.Node
	switch {
	case acceptsAnyType(pos) && (n.Op != harness.Literal && g.drawOneIn(2) || g.drawOneIn(4)):
		*n = *g.mutateType(n)
	case n.Op == harness.Literal && g.allowsLiteral(n.Type):
		n.Text = g.generateScalar(n.Type, &n.Text, g.pickSimilarString(pos, donor))
	case n.Op == harness.List || n.Op == harness.Map || n.Op == harness.Struct:
		g.resizeComposite(n)
	case n.IsCall() && n.Func.IsVariadic:
		if len(n.Children) >= len(n.Func.Params) && g.drawOneIn(2) {
			n.Children = n.Children[:len(n.Children)-1]
		} else {
			n.Children = append(n.Children, g.generateArgument(n, len(n.Children), 2))
		}
	case pos.Parent != nil:
		g.replaceNode(pos, nil, donor)
	}
}

// acceptsAnyType reports whether the slot at pos accepts a value of any type.
func acceptsAnyType(pos program.Position) bool {
	return pos.Parent != nil && pos.Parent.Op != harness.Pointer && !pos.IsCall() && isAny(pos.Parent.SlotType(pos.Index)) && (pos.Parent.Op != harness.Map || pos.Index%2 == 1)
}

// pickSimilarString returns a string that is used like the literal at pos, or else a random one from the pool.
func (g *Generator) pickSimilarString(pos program.Position, donor program.Program) string {
	other := pickRandom(g, donor.ListPositions()).Node
	if pos.Parent != nil && pos.Parent.IsCall() && g.drawOneIn(2) {
		other = pickRandom(g, g.examplesByParameter[getParameter(pos.Parent, pos.Index)])
	}
	if other != nil && other.Op == harness.Literal && types.Identical(other.Type, pos.Type) && !g.drawOneIn(4) {
		return other.Text
	}
	return pickRandom(g, g.pickLiteralSet().strings)
}

// replaceNode replaces the node at pos with an earlier node of positions, a node of donor, or a new value.
func (g *Generator) replaceNode(pos program.Position, positions []program.Position, donor program.Program) {
	slot := pos.Parent.SlotType(pos.Index)
	isAssignable := func(n *program.Node) bool {
		return n != nil && n.Type != nil && (types.Identical(n.Type, slot) || pos.Parent.Op != harness.Pointer && !isConcreteReceiver(pos) && types.AssignableTo(n.Type, slot)) &&
			(pos.Parent.Op != harness.Pointer || n.Op != harness.Global && n.Op != harness.Callback)
	}
	before := positions[:max(0, slices.IndexFunc(positions, func(p program.Position) bool { return p.Node == pos.Node }))]
	if local := pickRandom(g, before).Node; isAssignable(local) && g.drawOneIn(2) {
		pos.Parent.Children[pos.Index] = local
		return
	}
	other := pickRandom(g, donor.ListPositions()).Node
	if isAssignable(other) && g.drawOneIn(2) && (g.allowUnexported || IsPublic(program.Program{other})) {
		other = other.Clone()
	} else {
		other = g.generateArgument(pos.Parent, pos.Index, 2)
	}
	if isAssignable(other) && types.Identical(other.Type, pos.Type) && other.Op != harness.Global && other.Op != harness.Callback {
		*pos.Node = *other // This updates every use of the variable.
	} else if isAssignable(other) {
		pos.Parent.Children[pos.Index] = other
	}
}

func isConcreteReceiver(pos program.Position) bool {
	return pos.Parent.Op > harness.Function && pos.Index == 0 && !types.IsInterface(pos.Parent.SlotType(0))
}

func (g *Generator) resizeComposite(n *program.Node) {
	width := 1
	if n.Op == harness.Map {
		width = 2
	}
	array, isArray := n.Type.Underlying().(*types.Array)
	isFull := isArray && int64(len(n.Children)) >= array.Len()
	i := g.rand.IntN(max(1, len(n.Children)/width)) * width
	switch {
	case len(n.Children) > 0 && (isFull || g.drawOneIn(3)):
		removeChildren(n, i, width)
	case len(n.Children) > 0 && n.Op == harness.List && g.drawOneIn(2):
		n.Children = slices.Insert(n.Children, g.rand.IntN(len(n.Children)+1), n.Children[i].Clone())
	case !isFull:
		g.appendElement(n, 2)
	}
}

func removeChildren(n *program.Node, i, width int) {
	n.Children = slices.Delete(n.Children, i, i+width)
	if n.Op == harness.Struct {
		n.FieldNames = slices.Delete(n.FieldNames, i, i+width)
	}
}

// mutateCalls adds, drops, repeats or swaps a call.
func (g *Generator) mutateCalls(p program.Program, positions []program.Position) program.Program {
	i := g.rand.IntN(len(p))
	switch choice := g.rand.IntN(10); {
	case len(p) >= maxCalls || choice == 0 && len(p) > 1:
		return slices.Delete(p, i, i+1)
	case choice == 1:
		return append(p, program.NewCall(p[i].Func, slices.Clone(p[i].Children)...))
	case choice < 4 && g.swapCallee(p[i], positions):
		return p
	}
	for range 4 {
		if call := g.generateCallUsingNode(pickRandom(g, positions[len(positions)*g.rand.IntN(2)/2:]).Node); call != nil {
			return slices.Insert(p, pickRandom(g, []int{len(p), len(p) - 1}), call)
		}
	}
	return p
}

// swapCallee redirects call to another entry point with the same parameters, and reports whether there is one.
func (g *Generator) swapCallee(call *program.Node, positions []program.Position) bool {
	isResultUsed := slices.ContainsFunc(positions, func(pos program.Position) bool { return slices.Contains(pos.Children, call) })
	compatibleFuncs := slices.DeleteFunc(slices.Clone(g.EntryPoints), func(f *program.Func) bool {
		return f == call.Func || f.IsVariadic != call.Func.IsVariadic || !slices.EqualFunc(f.Params, call.Func.Params, types.Identical) ||
			isResultUsed && !slices.EqualFunc(f.Results, call.Func.Results, types.Identical) || !g.allowUnexported && !isPublicFunc(f)
	})
	if len(compatibleFuncs) > 0 {
		*call = *program.NewCall(pickRandom(g, compatibleFuncs), call.Children...)
	}
	return len(compatibleFuncs) > 0
}

// generateCallUsingNode returns a call that uses n: a method call, a field assignment, or an entry point that accepts it.
func (g *Generator) generateCallUsingNode(n *program.Node) *program.Node {
	if n.Type == nil || isError(n.Type) || n.Op == harness.Zero || n.Op == harness.Global || n.Op == harness.Callback {
		return nil
	}
	if named := subject.FindNamedType(n.Type); named != nil && g.api.IsInModule(named.Obj()) && !g.drawOneIn(4) {
		methods := g.api.ListMethods(n.Type)
		if s, ok := named.Underlying().(*types.Struct); ok && n.Type != types.Type(named) && g.drawOneIn(5) {
			if field := pickRandom(g, g.listSettableFields(named, s)); field != nil {
				return g.generateCall(newFieldSetter(n.Type, field), 1, n)
			}
		}
		m := pickRandom(g, methods)
		for tries := g.rand.IntN(2) * 20; m != nil && tries > 0 && !g.subject.ReachesTarget(m.Object); tries-- {
			m = pickRandom(g, methods)
		}
		if m != nil {
			return g.generateCall(m, 1, n)
		}
	}
	f := pickRandom(g, g.EntryPoints)
	if f == nil || !g.allowUnexported && !isPublicFunc(f) {
		return nil
	}
	call := g.generateCall(f, 1)
	for _, i := range g.rand.Perm(len(call.Children)) {
		if types.AssignableTo(n.Type, call.SlotType(i)) && (i > 0 || f.Op != harness.Method) {
			call.Children[i] = n
			return call
		}
	}
	return nil
}

func newFieldSetter(owner types.Type, field *types.Var) *program.Func {
	return &program.Func{Op: harness.SetField, Object: field, Key: field.Name(), Params: []types.Type{owner, field.Type()}}
}

// IsValid reports whether p would compile. Mutating a shared node can make it unassignable to one of its slots, or
// duplicate a map key.
func IsValid(p program.Program) bool {
	for _, pos := range p.ListPositions() {
		for i, child := range pos.Children {
			slot := pos.SlotType(i)
			if child.Type == nil || child.Type != slot && !types.AssignableTo(child.Type, slot) {
				return false
			}
			for j := 0; pos.Op == harness.Map && i%2 == 0 && j < i; j += 2 {
				if pos.Children[j].Text == child.Text && pos.Children[j].Func == child.Func {
					return false
				}
			}
		}
	}
	return len(p) > 0 && !slices.ContainsFunc(p, func(n *program.Node) bool { return !n.IsCall() })
}

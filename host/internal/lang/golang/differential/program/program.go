// Package program represents a generated input as an expression graph: a few calls and their arguments. A program can
// be mutated, encoded for a worker, and formatted as Go source.
package program

import (
	"go/types"
	"slices"

	"github.com/proven/proven/host/internal/lang/golang/differential/harness"
)

// Func is a symbol that a program can reference: a function, a method, a field, a constant or a variable.
type Func struct {
	Op     harness.Op
	Object types.Object
	// Key is the name by which a worker looks up the symbol.
	Key      string
	TypeArgs []types.Type
	// Params starts with the receiver, if there is one. The last is the type of
	// one element when IsVariadic is set.
	Params, Results []types.Type
	IsVariadic      bool
	// NilableParams marks the parameters that the base compares with nil.
	NilableParams []bool
}

// Node is an expression. A node that appears at two positions is one variable, so mutating it affects both.
type Node struct {
	Op harness.Op
	// Type is the node's own type: for a call, that of its first result, if any.
	Type       types.Type
	Text       string
	FieldNames []string
	Children   []*Node
	Func       *Func
}

// Program is a list of calls, made in order.
type Program []*Node

// NewCall returns a node that calls f with args.
func NewCall(f *Func, args ...*Node) *Node {
	n := &Node{Op: f.Op, Func: f, Children: args}
	if len(f.Results) > 0 {
		n.Type = f.Results[0]
	}
	return n
}

// NewZero returns a node for the zero value of t.
func NewZero(t types.Type) *Node { return &Node{Op: harness.Zero, Type: t} }

// NewLiteral returns a node for a bool, number, string or []byte of type t.
func NewLiteral(t types.Type, text string) *Node {
	return &Node{Op: harness.Literal, Type: t, Text: text}
}

// NewPointer returns a node for the address of n.
func NewPointer(n *Node) *Node {
	return &Node{Op: harness.Pointer, Type: types.NewPointer(n.Type), Children: []*Node{n}}
}

// IsCall reports whether n calls a function or accesses a field.
func (n *Node) IsCall() bool { return n.Op >= harness.Function }

// SlotType returns the type to which child i of n must be assignable.
func (n *Node) SlotType(i int) types.Type {
	if n.IsCall() {
		return n.Func.Params[min(i, len(n.Func.Params)-1)]
	}
	switch t := n.Type.Underlying().(type) {
	case *types.Map:
		return []types.Type{t.Key(), t.Elem()}[i%2]
	case *types.Struct:
		return FindField(t, n.FieldNames[i]).Type()
	case *types.Signature:
		if n.Text == harness.CallbackEquals {
			return t.Params().At(0).Type()
		}
		return t.Results().At(i).Type()
	default:
		return t.(interface{ Elem() types.Type }).Elem()
	}
}

// FindField returns the field of t called name, or nil. It ignores promoted fields.
func FindField(t *types.Struct, name string) *types.Var {
	for f := range t.Fields() {
		if f.Name() == name {
			return f
		}
	}
	return nil
}

// Position locates a node: it is child Index of Parent or, if Parent is nil, call Index of the program.
type Position struct {
	*Node
	Parent *Node
	Index  int
}

// ListPositions returns the first position of each node, in post-order.
func (p Program) ListPositions() []Position {
	positions := make([]Position, 0, 16)
	var visit func(pos Position)
	visit = func(pos Position) {
		if slices.ContainsFunc(positions, func(p Position) bool { return p.Node == pos.Node }) {
			return
		}
		for i, child := range pos.Children {
			visit(Position{child, pos.Node, i})
		}
		positions = append(positions, pos)
	}
	for i, call := range p {
		visit(Position{call, nil, i})
	}
	return positions
}

// Clone returns a deep copy of p in which shared nodes remain shared.
func (p Program) Clone() Program {
	copies := map[*Node]*Node{}
	var clone func(nodes []*Node) []*Node
	clone = func(nodes []*Node) []*Node {
		out := make([]*Node, len(nodes))
		for i, n := range nodes {
			if out[i] = copies[n]; out[i] == nil {
				c := *n
				c.Children, c.FieldNames = clone(n.Children), slices.Clone(n.FieldNames)
				out[i], copies[n] = &c, &c
			}
		}
		return out
	}
	return clone(p)
}

// Clone returns a deep copy of n.
func (n *Node) Clone() *Node { return Program{n}.Clone()[0] }

// Size returns an estimate of the length of p's source, which shrinking minimizes.
func (p Program) Size() (size int) {
	for _, pos := range p.ListPositions() {
		size += 2 + len(pos.Children) + len(pos.Text)
		if pos.IsCall() {
			size += 8
		} else {
			size += measureType(pos.Type)
		}
	}
	return size
}

func measureType(t types.Type) (size int) {
	switch t := t.(type) {
	case *types.Struct:
		for i := range t.NumFields() {
			size += 2 + len(t.Tag(i))/2 + measureType(t.Field(i).Type())
		}
	case interface{ Elem() types.Type }:
		size = 1 + measureType(t.Elem())
	}
	return size
}

// MayCreateCycle reports whether any node receives both a value and another value derived from it.
func (p Program) MayCreateCycle() bool {
	return slices.ContainsFunc(p.ListPositions(), func(pos Position) bool {
		seen := map[*Node]bool{}
		for _, child := range pos.Children {
			for _, descendant := range (Program{child}).ListPositions() {
				if seen[descendant.Node] && descendant.Op != harness.Literal {
					return true
				}
				seen[descendant.Node] = true
			}
		}
		return false
	})
}

// ListSteps returns, in evaluation order, the nodes that need a variable: calls, shared nodes, and mutable arguments.
func (p Program) ListSteps() []*Node {
	positions := p.ListPositions()
	uses := make(map[*Node]int, len(positions))
	for _, pos := range positions {
		for i, child := range pos.Children {
			if !IsScalar(child.Type) {
				uses[child]++
			} else if (Position{child, pos.Node, i}).needsVariable() {
				uses[child] += 2
			}
		}
	}
	var steps []*Node
	for _, pos := range positions {
		if pos.IsCall() || pos.Op != harness.Callback && pos.Op != harness.Global && (uses[pos.Node] > 1 || pos.needsVariable()) {
			steps = append(steps, pos.Node)
		}
	}
	return steps
}

// IsScalar reports whether t is a bool, number or string type, whose values have no identity.
func IsScalar(t types.Type) bool {
	_, ok := t.Underlying().(*types.Basic)
	return ok
}

func (pos Position) needsVariable() bool {
	if pos.Parent == nil || pos.Parent.Op > harness.Function && pos.Index == 0 {
		return true
	}
	if pos.Parent.Op == harness.Pointer {
		return pos.Op == harness.Literal || pos.Op == harness.Pointer
	}
	switch pos.Type.Underlying().(type) {
	case *types.Pointer, *types.Slice, *types.Map:
		return pos.Parent.IsCall() && pos.Op != harness.Zero
	}
	return false
}

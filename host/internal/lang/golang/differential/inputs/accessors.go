package inputs

import (
	"go/types"
	"slices"

	"github.com/proven/proven/host/internal/lang/golang/differential/harness"
	"github.com/proven/proven/host/internal/lang/golang/differential/program"
	"github.com/proven/proven/host/internal/lang/golang/differential/subject"
)

// SampleAccessorCalls returns a few programs that extend p with an accessor call on the result or the receiver of its
// last call, because unexported state is observable only through methods.
func (g *Generator) SampleAccessorCalls(p program.Program) (accessorCalls []program.Program) {
	last := p[len(p)-1]
	for _, n := range append([]*program.Node{last}, last.Children[:min(1, len(last.Children))]...) {
		accessorCalls = append(accessorCalls, g.ListAccessorCalls(p, n)...)
	}
	return g.samplePrograms(slices.DeleteFunc(accessorCalls, func(q program.Program) bool { return q[len(p)].Op == harness.GetField }), 6)
}

// ListAccessorCalls returns a program for each exported field and parameterless method of n: p followed by that access.
func (g *Generator) ListAccessorCalls(p program.Program, n *program.Node) (accessorCalls []program.Program) {
	named := subject.FindNamedType(n.Type)
	if named == nil || !g.api.IsInModule(named.Obj()) || n.Op == harness.Zero || n.Op == harness.Global {
		return nil
	}
	if s, ok := named.Underlying().(*types.Struct); ok {
		for _, field := range g.listSettableFields(named, s) {
			accessorCalls = append(accessorCalls, append(slices.Clip(p), program.NewCall(newFieldGetter(n.Type, field), n)))
		}
	}
	for _, m := range g.api.ListMethods(n.Type) {
		if len(m.Params) == 1 && len(m.Results) > 0 {
			accessorCalls = append(accessorCalls, append(slices.Clip(p), program.NewCall(m, n)))
		}
	}
	return accessorCalls
}

func newFieldGetter(owner types.Type, field *types.Var) *program.Func {
	return &program.Func{Op: harness.GetField, Object: field, Key: field.Name(), Params: []types.Type{owner}, Results: []types.Type{field.Type()}}
}

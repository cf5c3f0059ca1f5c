package inputs

import (
	"go/types"
	"slices"

	"github.com/proven/proven/host/internal/lang/golang/differential/harness"
	"github.com/proven/proven/host/internal/lang/golang/differential/program"
	"github.com/proven/proven/host/internal/lang/golang/differential/subject"
)

// producer is a source of values of a type other than a literal: a constructor, a parser, a constant, or a type that
// implements an interface.
type producer struct {
	// cost is the number of arguments that need a producer of their own.
	cost          int
	generateValue func(depth int) *program.Node
}

func (g *Generator) listProducers(t types.Type) []producer {
	if subject.FindNamedType(t) == nil {
		return nil
	}
	existing, ok := g.producers.At(t).(map[bool][]producer)
	if !ok {
		existing = map[bool][]producer{false: g.findProducers(t, false), true: g.findProducers(t, true)}
		g.producers.Set(t, existing)
	}
	return existing[g.allowUnexported]
}

func (g *Generator) findProducers(t types.Type, allowUnexported bool) (producers []producer) {
	for _, f := range slices.Concat(g.api.Funcs, g.api.Globals) {
		if len(f.Results) == 0 || !allowUnexported && !isPublicFunc(f) || isError(t) && g.api.IsInModule(f.Object) && f.Op != harness.Global {
			continue
		}
		if types.Identical(f.Results[0], t) || types.IsInterface(t) && types.AssignableTo(f.Results[0], t) {
			producers = append(producers, producer{computeProducerCost(f), func(depth int) *program.Node { return g.generateCall(f, depth) }})
		}
	}
	for _, named := range g.api.Types {
		for _, implementation := range []types.Type{named, types.NewPointer(named)} {
			if types.IsInterface(t) && !types.IsInterface(named) && (allowUnexported || program.IsImportable(named.Obj())) && types.AssignableTo(implementation, t) {
				producers = append(producers, producer{1, func(depth int) *program.Node { return g.generateValue(implementation, depth+1) }})
				break
			}
		}
	}
	// Methods need an existing receiver, so with no other producer the value must be a literal.
	if !slices.ContainsFunc(producers, func(w producer) bool { return w.cost < methodCost }) {
		return nil
	}
	return producers
}

const methodCost = 100

func computeProducerCost(f *program.Func) (n int) {
	for i, t := range f.Params {
		if subject.FindNamedType(t) != nil && (!f.IsVariadic || i < len(f.Params)-1) {
			n++
		}
	}
	if f.Op == harness.Method {
		n += methodCost
	}
	return n
}

package inputs

import (
	"go/ast"
	"go/types"
	"slices"

	"github.com/proven/proven/host/internal/lang/golang/differential/harness"
	"github.com/proven/proven/host/internal/lang/golang/differential/program"
	"github.com/proven/proven/host/internal/lang/golang/differential/subject"
)

// usagePatterns records how the project's own code and tests construct values.
type usagePatterns struct {
	// literalTypes holds the types that tests construct without a constructor.
	literalTypes map[types.Object]bool
	// optionalFields holds the fields that tests omit or that code compares with nil.
	optionalFields map[types.Object]bool
}

func readUsagePatterns(s *subject.Subject) usagePatterns {
	h := usagePatterns{map[types.Object]bool{}, map[types.Object]bool{}}
	for _, p := range s.Packages {
		for i, file := range slices.Concat(p.Files, p.TestFiles) {
			for n := range ast.Preorder(file) {
				if b, ok := n.(*ast.BinaryExpr); ok && s.Info.Types[b.Y].IsNil() {
					h.optionalFields[s.Info.Uses[findIdentifier(b.X)]] = true
				} else if i >= len(p.Files) {
					h.recordLiteral(s.Info, n)
				}
			}
		}
	}
	return h
}

func (h usagePatterns) recordLiteral(info *types.Info, n ast.Node) {
	var t types.Type
	given := map[types.Object]bool{}
	switch n := n.(type) {
	case *ast.CompositeLit:
		t = info.TypeOf(n)
		for _, element := range n.Elts {
			pair, isKeyed := element.(*ast.KeyValueExpr)
			if !isKeyed {
				return
			}
			// A test inside the package can set what a caller cannot.
			field := info.Uses[findIdentifier(pair.Key)]
			given[field] = true
			if field == nil || !field.Exported() {
				return
			}
		}
	case *ast.ValueSpec:
		if len(n.Values) == 0 {
			if _, pointer := n.Type.(*ast.StarExpr); !pointer {
				t = info.TypeOf(n.Type)
			}
		}
	case *ast.CallExpr:
		if id, ok := n.Fun.(*ast.Ident); ok && id.Name == "new" {
			t = info.TypeOf(n)
		}
	}
	if named := subject.FindNamedType(t); named != nil {
		h.literalTypes[named.Obj()] = true
		if s, ok := named.Underlying().(*types.Struct); ok {
			for f := range s.Fields() {
				h.optionalFields[f.Origin()] = h.optionalFields[f.Origin()] || !given[f]
			}
		}
	}
}

// ExplainImplausibility returns the reason why a real caller might never write p, or "". With checkNils, a nil that the
// project never handles is such a reason. The reasons reach model prompts, so rewording them invalidates recordings.
func (g *Generator) ExplainImplausibility(p program.Program, checkNils bool) string {
	for _, pos := range p.ListPositions() {
		if pos.Op == harness.SetField && g.requiresConstructor(subject.FindNamedType(pos.SlotType(0))) && !g.usage.optionalFields[pos.Func.Object] && isNilable(pos.SlotType(1)) {
			return "it replaces the field " + pos.Func.Key
		} else if pos.Func != nil {
			continue
		}
		named, _ := types.Unalias(pos.Type).(*types.Named)
		if g.requiresConstructor(named) {
			return "it makes a " + named.Obj().Name() + " without its constructor"
		} else if missing := g.findMissingField(pos.Node, named); checkNils && missing != "" {
			return "it leaves " + missing + " nil"
		} else if checkNils && pos.Op == harness.Zero && isNilable(pos.Type) && !g.acceptsNil(pos) {
			return "it passes nil where nothing checks for that"
		}
	}
	return ""
}

// SetsSizeField reports whether p sets a struct field that may have to be consistent with another: a slice in a struct
// with an integer or a second slice, or an integer in a struct with a slice.
func SetsSizeField(p program.Program) bool {
	return slices.ContainsFunc(p.ListPositions(), func(pos program.Position) bool {
		t, written := pos.Type, pos.FieldNames
		if pos.Op == harness.SetField {
			t, written = pos.SlotType(0), []string{pos.Func.Object.Name()}
		} else if pos.Op != harness.Struct {
			return false
		}
		named := subject.FindNamedType(t)
		if named == nil {
			return false
		}
		s, _ := named.Underlying().(*types.Struct)
		sliceCount, integerCount, isSet := 0, 0, false
		for i := 0; s != nil && i < s.NumFields(); i++ {
			f := s.Field(i)
			if _, ok := f.Type().Underlying().(*types.Slice); ok {
				sliceCount++
			} else if basic, ok := f.Type().(*types.Basic); ok && basic.Info()&types.IsInteger != 0 {
				integerCount++
			} else {
				continue
			}
			isSet = isSet || slices.Contains(written, f.Name())
		}
		return isSet && sliceCount > 0 && sliceCount+integerCount > 1
	})
}

// requiresConstructor reports whether callers obtain the struct named from a function rather than from a literal.
func (g *Generator) requiresConstructor(named *types.Named) bool {
	if named == nil || g.usage.literalTypes[named.Obj()] {
		return false
	}
	s, ok := named.Underlying().(*types.Struct)
	if !ok || len(g.listSettableFields(named, s)) == s.NumFields() {
		return false
	}
	return !g.api.IsInModule(named.Obj()) || slices.ContainsFunc(g.api.Funcs, func(f *program.Func) bool {
		return len(f.Results) > 0 && subject.FindNamedType(f.Results[0]) != nil && subject.FindNamedType(f.Results[0]).Obj() == named.Obj() &&
			(f.Op == harness.Function || subject.FindNamedType(f.Params[0]).Obj() != named.Obj())
	})
}

func (g *Generator) findMissingField(n *program.Node, named *types.Named) string {
	if s, ok := n.Type.Underlying().(*types.Struct); ok && named != nil {
		for _, f := range g.listSettableFields(named, s) {
			if isNilable(f.Type()) && !slices.Contains(n.FieldNames, f.Name()) && !g.usage.optionalFields[f.Origin()] {
				return named.Obj().Name() + "." + f.Name()
			}
		}
	}
	return ""
}

func (g *Generator) acceptsNil(pos program.Position) bool {
	switch parent := pos.Parent; {
	case parent == nil || isError(pos.Type) || isAny(parent.SlotType(pos.Index)):
		return true
	case parent.IsCall():
		return pos.Index < len(parent.Func.NilableParams) && parent.Func.NilableParams[pos.Index]
	case parent.Op == harness.Struct:
		return subject.FindNamedType(parent.Type) == nil || g.usage.optionalFields[program.FindField(parent.Type.Underlying().(*types.Struct), parent.FieldNames[pos.Index]).Origin()]
	}
	return isAny(pos.Type) || subject.FindNamedType(pos.Type) == nil
}

func isNilable(t types.Type) bool {
	switch t.Underlying().(type) {
	case *types.Pointer, *types.Signature, *types.Chan, *types.Map:
		return true
	}
	return types.IsInterface(t) && !isAny(t)
}

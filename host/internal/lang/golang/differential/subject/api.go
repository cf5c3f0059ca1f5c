package subject

import (
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/proven/proven/host/internal/lang/golang/differential/harness"
	"github.com/proven/proven/host/internal/lang/golang/differential/program"
)

// API holds the symbols that a program may reference. All of them exist on both revisions.
type API struct {
	// Funcs holds functions, and the methods of Types.
	Funcs []*program.Func
	// Globals holds constants and variables.
	Globals []*program.Func
	// Types holds the module's named types, with generic ones instantiated.
	Types []*types.Named

	subject    *Subject
	funcsByKey map[string]*program.Func
	methods    typeutil.Map
	// baseDecls holds the base's declaration of each function of the subject.
	baseDecls map[types.Object]*ast.FuncDecl
	docs      map[types.Object]*ast.CommentGroup
}

func newAPI(s *Subject) *API {
	a := &API{subject: s, funcsByKey: map[string]*program.Func{}, baseDecls: map[types.Object]*ast.FuncDecl{}, docs: map[types.Object]*ast.CommentGroup{}}
	for _, p := range s.Packages {
		a.indexFunctions(p)
	}
	for _, p := range slices.Concat(s.Packages, s.factoryPackages) {
		if p.Types, _ = s.Import(p.ImportPath); p.Types != nil && p.existsOnBase() {
			for _, name := range p.Types.Scope().Names() {
				a.addObjectIfUsable(p.Types.Scope().Lookup(name))
			}
		}
	}
	for _, t := range a.Types {
		a.Funcs = append(a.Funcs, a.ListMethods(chooseReceiverType(t))...)
		for m := range t.Methods() {
			if m.Exported() && isGeneric(m) && s.ReachesTarget(m) {
				a.addMethodExpression(m)
			}
		}
	}
	for _, t := range s.Targets {
		if m, ok := t.object.(*types.Func); ok && !m.Exported() {
			a.addMethodExpression(m)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(s.standardFactories)) {
		for _, name := range s.standardFactories[path] {
			if pkg, _ := s.Import(path); pkg != nil && pkg.Scope().Lookup(name) != nil {
				a.addObject(pkg.Scope().Lookup(name), nil)
			}
		}
	}
	return a
}

func (a *API) indexFunctions(p *Package) {
	for _, file := range p.Files {
		for key, nodes := range iterateDeclarations(file) {
			if f, ok := nodes[0].(*ast.FuncDecl); ok {
				o := a.subject.Info.Defs[f.Name]
				a.baseDecls[o], a.docs[o] = f, f.Doc
				if p.edit != nil && p.edit.Base[key] != nil {
					a.baseDecls[o] = p.edit.Base[key].Func
				}
			}
		}
	}
}

// FindDoc returns the doc comment of f on the head.
func (a *API) FindDoc(f *program.Func) string { return a.docs[getGenericOrigin(f.Object)].Text() }

func getGenericOrigin(o types.Object) types.Object {
	if f, ok := o.(*types.Func); ok {
		return f.Origin()
	}
	return o
}

// IsCompatible reports whether both revisions declare o, such that the same source can use it.
func (a *API) IsCompatible(o types.Object) bool {
	if o.Pkg() == nil {
		return true
	}
	key := o.Name()
	if named := FindNamedType(getReceiverType(getGenericOrigin(o))); named != nil {
		key = named.Obj().Name() + "." + key
	}
	p := a.subject.packagesByPath[o.Pkg().Path()]
	return !a.subject.IsDeclaredInTest(o) && (p == nil || p.edit.isCompatible(key))
}

// IsInModule reports whether the module declares o.
func (a *API) IsInModule(o types.Object) bool {
	return o.Pkg() != nil && a.subject.packagesByPath[o.Pkg().Path()] != nil
}

// FindNamedType returns the named type that t is or points to, or nil.
func FindNamedType(t types.Type) *types.Named {
	if p, ok := types.Unalias(t).(*types.Pointer); ok {
		t = p.Elem()
	}
	named, _ := types.Unalias(t).(*types.Named)
	return named
}

func chooseReceiverType(t *types.Named) types.Type {
	if types.IsInterface(t) || types.NewMethodSet(t).Len() == types.NewMethodSet(types.NewPointer(t)).Len() {
		return t
	}
	return types.NewPointer(t)
}

func (a *API) addObjectIfUsable(o types.Object) {
	distance, reachesTarget := a.subject.callDistance[o]
	isInSubject := slices.Contains(a.subject.Packages, a.subject.packagesByPath[o.Pkg().Path()])
	if !a.IsCompatible(o) || !o.Exported() && !isInSubject {
		return
	}
	switch o := o.(type) {
	case *types.TypeName:
		if named, ok := o.Type().(*types.Named); ok {
			a.addType(named)
		}
	case *types.Func:
		results := o.Signature().Results()
		returnsModuleType := results.Len() > 0 && FindNamedType(results.At(0).Type()) != nil && a.IsInModule(FindNamedType(results.At(0).Type()).Obj())
		generic := isGeneric(o)
		// A main package has no exported entry points, so a target's nearest callers are used instead.
		isNearTarget := reachesTarget && (distance == 0 || o.Pkg().Name() == "main" && distance < 3)
		if o.Name() != "main" && (isNearTarget || o.Exported() && (reachesTarget || returnsModuleType || isInSubject && !generic) || returnsModuleType && !generic && hasConstructorName(o)) {
			for _, args := range a.chooseTypeArgs(o, o.Signature().TypeParams(), reachesTarget) {
				a.addObject(o, args)
			}
		}
	default:
		basic, _ := o.Type().(*types.Basic)
		if _, isVar := o.(*types.Var); basic == nil && (o.Exported() || !isVar) {
			a.addObject(o, nil)
		}
	}
}

// hasConstructorName reports whether an unexported function looks like a constructor.
func hasConstructorName(f *types.Func) bool {
	return strings.HasPrefix(f.Name(), "new") || strings.HasPrefix(f.Name(), "parse")
}

func (a *API) addType(t *types.Named) {
	if i, ok := t.Underlying().(*types.Interface); ok && !i.IsMethodSet() {
		return
	}
	if t.TypeParams().Len() == 0 {
		a.Types = append(a.Types, t)
	} else if slices.ContainsFunc(slices.Collect(t.Methods()), func(m *types.Func) bool { return a.subject.ReachesTarget(m) }) {
		for _, args := range a.chooseTypeArgs(t.Obj(), t.TypeParams(), false) {
			instance, _ := types.Instantiate(nil, t, args, false)
			a.Types = append(a.Types, instance.(*types.Named))
		}
	}
}

// formatRegistryKey returns o's key in the harness. A variable is registered by address, so its key starts with &.
func formatRegistryKey(o types.Object, args []types.Type) string {
	switch o := o.(type) {
	case *types.Func:
		return fmt.Sprint(o.FullName(), args)
	case *types.Var:
		return "&" + o.Pkg().Path() + "." + o.Name()
	}
	return o.Pkg().Path() + "." + o.Name()
}

func (a *API) addObject(o types.Object, args []types.Type) *program.Func {
	f := &program.Func{Op: harness.Global, Object: o, Results: []types.Type{o.Type()}}
	if fn, ok := o.(*types.Func); ok {
		signature := o.Type()
		if len(args) > 0 {
			signature, _ = types.Instantiate(nil, signature, args, false)
		}
		f = a.newFunc(harness.Function, fn, getReceiverType(o), signature.(*types.Signature))
		a.Funcs = append(a.Funcs, f)
	} else {
		a.Globals = append(a.Globals, f)
	}
	f.TypeArgs, f.Key = args, formatRegistryKey(o, args)
	a.funcsByKey[f.Key] = f
	return f
}

// addMethodExpression adds a method that reflection cannot call: an unexported or a generic one.
func (a *API) addMethodExpression(m *types.Func) {
	if getReceiverType(m) != nil && !hasGenericReceiver(m) && a.IsCompatible(m) {
		for _, args := range a.chooseTypeArgs(m, m.Signature().TypeParams(), true) {
			a.addObject(m, args)
		}
	}
}

func isGeneric(f *types.Func) bool { return f.Signature().TypeParams().Len() > 0 }

func hasGenericReceiver(o types.Object) bool {
	named := FindNamedType(getReceiverType(o))
	return named != nil && named.TypeParams().Len() > 0
}

// LookupSymbol returns the function, constant or variable o, instantiated with args, or nil if a program may not use it.
func (a *API) LookupSymbol(o types.Object, args []types.Type) *program.Func {
	f := a.funcsByKey[formatRegistryKey(o, args)]
	if f == nil && len(args) > 0 && areBuiltinTypes(args) && o.Exported() && !hasGenericReceiver(o) && a.subject.ReachesTarget(o) && a.IsCompatible(o) && len(a.funcsByKey) < maxRegisteredInstantiations {
		if _, err := types.Instantiate(nil, o.Type(), args, true); err == nil {
			return a.addObject(o, args)
		}
	}
	return f
}

// ListMethods lists the exported methods of a variable of type t.
func (a *API) ListMethods(t types.Type) []*program.Func {
	if known, ok := a.methods.At(t).([]*program.Func); ok {
		return known
	}
	var methods []*program.Func
	for _, m := range typeutil.IntuitiveMethodSet(t, nil) {
		if fn := m.Obj().(*types.Func); fn.Exported() && !isGeneric(fn) && a.IsCompatible(fn) {
			methods = append(methods, a.newFunc(harness.Method, fn, t, fn.Signature()))
		}
	}
	a.methods.Set(t, methods)
	return methods
}

func (a *API) newFunc(op harness.Op, fn *types.Func, recv types.Type, signature *types.Signature) *program.Func {
	f := &program.Func{Op: op, Object: fn, Key: fn.Name(), IsVariadic: signature.Variadic()}
	if recv != nil {
		f.Params, f.NilableParams = []types.Type{recv}, []bool{false}
	}
	checked := findNilCheckedParams(a.baseDecls[fn.Origin()])
	for i := range signature.Params().Len() {
		t := signature.Params().At(i).Type()
		if slice, ok := t.(*types.Slice); ok && f.IsVariadic && i == signature.Params().Len()-1 {
			t = slice.Elem()
		}
		f.Params, f.NilableParams = append(f.Params, t), append(f.NilableParams, i < len(checked) && checked[i])
	}
	for result := range signature.Results().Variables() {
		f.Results = append(f.Results, result.Type())
	}
	return f
}

// findNilCheckedParams reports, for each parameter, whether the function compares it with nil.
func findNilCheckedParams(f *ast.FuncDecl) (checked []bool) {
	if f == nil || f.Body == nil {
		return nil
	}
	compared := map[string]bool{}
	for n := range ast.Preorder(f.Body) {
		if b, ok := n.(*ast.BinaryExpr); ok {
			x, _ := b.X.(*ast.Ident)
			if y, _ := b.Y.(*ast.Ident); x != nil && y != nil && y.Name == "nil" {
				compared[x.Name] = true
			}
		}
	}
	for _, field := range f.Type.Params.List {
		for _, name := range field.Names {
			checked = append(checked, compared[name.Name])
		}
	}
	return checked
}

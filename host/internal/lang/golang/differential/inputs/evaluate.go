package inputs

import (
	"cmp"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strconv"

	"github.com/proven/proven/host/internal/lang/golang/differential/harness"
	"github.com/proven/proven/host/internal/lang/golang/differential/program"
)

func (l *seedExtractor) evalExpr(expr ast.Expr) *program.Node {
	tv := l.info.Types[expr]
	if global := l.evalGlobal(expr); global != nil {
		return global
	} else if tv.Value != nil {
		return newConstantNode(tv)
	} else if tv.IsNil() {
		return program.NewZero(tv.Type)
	}
	switch e := expr.(type) {
	case *ast.Ident:
		return l.evalVariable(l.info.Uses[e])
	case *ast.ParenExpr:
		return l.evalExpr(e.X)
	case *ast.TypeAssertExpr:
		return l.evalExpr(e.X)
	case *ast.SliceExpr:
		return l.evalExpr(e.X)
	case *ast.UnaryExpr:
		return l.evalUnary(e)
	case *ast.StarExpr:
		return dereferenceNode(l.evalExpr(e.X))
	case *ast.BinaryExpr:
		if x, y := l.evalExpr(e.X), l.evalExpr(e.Y); e.Op == token.ADD && isText(x) && isText(y) && len(x.Text)+len(y.Text) <= maxStringLength {
			return program.NewLiteral(x.Type, x.Text+y.Text)
		}
	case *ast.SelectorExpr:
		return l.evalField(e)
	case *ast.IndexExpr:
		list, index := l.evalExpr(e.X), cmp.Or(l.evalExpr(e.Index), &program.Node{})
		if list != nil && list.Op == harness.List && len(list.Children) > 0 {
			if i, err := strconv.Atoi(index.Text); err == nil && i >= 0 && i < len(list.Children) {
				return list.Children[i]
			}
			return pickRandom(l.Generator, list.Children)
		}
	case *ast.CompositeLit:
		return l.evalComposite(e, tv.Type)
	case *ast.FuncLit:
		closure := &program.Node{Op: harness.Callback, Type: tv.Type}
		l.closures[closure] = e
		return closure
	case *ast.CallExpr:
		return l.evalCall(e)
	}
	return nil
}

func isText(n *program.Node) bool {
	if n == nil || n.Op != harness.Literal {
		return false
	}
	basic, ok := n.Type.Underlying().(*types.Basic)
	return !ok || basic.Info()&types.IsString != 0
}

func dereferenceNode(n *program.Node) *program.Node {
	if n != nil && n.Op == harness.Pointer {
		return n.Children[0]
	}
	return n
}

// findIdentifier returns the identifier that an expression such as f, pkg.f or f[int] refers to, or nil.
func findIdentifier(expr ast.Expr) *ast.Ident {
	switch e := ast.Unparen(expr).(type) {
	case *ast.Ident:
		return e
	case *ast.SelectorExpr:
		return e.Sel
	case *ast.IndexExpr:
		return findIdentifier(e.X)
	case *ast.IndexListExpr:
		return findIdentifier(e.X)
	}
	return nil
}

// evalGlobal returns a node if expr is a constant, variable or function value of the API, and otherwise nil.
func (l *seedExtractor) evalGlobal(expr ast.Expr) *program.Node {
	id := findIdentifier(expr)
	if _, indexed := expr.(*ast.IndexExpr); indexed || id == nil {
		return nil
	}
	o := l.info.Uses[id]
	if o == nil || o.Pkg() == nil || o.Parent() != o.Pkg().Scope() {
		return nil
	}
	switch f := l.api.LookupSymbol(o, nil); {
	case f == nil:
		return nil
	case f.Op == harness.Global:
		return program.NewCall(f)
	default:
		return program.NewCall(&program.Func{Op: harness.Global, Object: o, Key: f.Key, Results: []types.Type{o.Type()}})
	}
}

func newConstantNode(tv types.TypeAndValue) *program.Node {
	t := types.Default(tv.Type)
	basic, _ := t.Underlying().(*types.Basic)
	switch kind := tv.Value.Kind(); {
	case basic == nil || kind == constant.Unknown || basic.Info()&types.IsComplex != 0:
		return nil
	case kind == constant.String:
		text := constant.StringVal(tv.Value)
		return program.NewLiteral(t, text[:min(len(text), maxStringLength)])
	case kind == constant.Bool:
		return program.NewLiteral(t, tv.Value.String())
	}
	return program.NewLiteral(t, clampNumber(formatNumber(tv.Value), basic))
}

func (l *seedExtractor) evalVariable(o types.Object) *program.Node {
	if _, existing := l.variables[o]; !existing && l.globals[o] != nil {
		l.variables[o] = nil // This stops recursion if the initializer refers to the variable.
		l.variables[o] = l.evalExpr(l.globals[o])
	}
	return l.variables[o]
}

func (l *seedExtractor) evalField(e *ast.SelectorExpr) *program.Node {
	field, _ := l.info.Uses[e.Sel].(*types.Var)
	owner := dereferenceNode(l.evalExpr(e.X))
	switch {
	case field == nil || owner == nil:
		return nil
	case slices.Contains(owner.FieldNames, field.Name()):
		return owner.Children[slices.Index(owner.FieldNames, field.Name())]
	case owner.Op == harness.Struct || owner.Op == harness.Zero:
		return program.NewZero(field.Type())
	case owner.IsCall() && field.Exported() && !types.IsInterface(owner.Type):
		return program.NewCall(newFieldGetter(owner.Type, field), owner)
	}
	return nil
}

func (l *seedExtractor) evalComposite(e *ast.CompositeLit, t types.Type) *program.Node {
	if t == nil {
		return nil
	} else if pointer, ok := t.Underlying().(*types.Pointer); ok { // The literal is an element with an elided &T.
		if value := l.evalComposite(e, pointer.Elem()); value != nil {
			return program.NewPointer(value)
		}
		return nil
	}
	n := &program.Node{Op: harness.List, Type: t}
	s, isStruct := t.Underlying().(*types.Struct)
	if _, isMap := t.Underlying().(*types.Map); isMap {
		n.Op = harness.Map
	} else if isStruct {
		n.Op = harness.Struct
	}
	for i, element := range e.Elts {
		pair, isKeyed := element.(*ast.KeyValueExpr)
		switch {
		case isKeyed && n.Op == harness.Map:
			n.Children, element = append(n.Children, l.evalExpr(pair.Key)), pair.Value
		case isKeyed && isStruct && findIdentifier(pair.Key) != nil:
			n.FieldNames, element = append(n.FieldNames, findIdentifier(pair.Key).Name), pair.Value
		case !isKeyed && isStruct && i < s.NumFields():
			n.FieldNames = append(n.FieldNames, s.Field(i).Name())
		case isKeyed || n.Op != harness.List:
			continue
		}
		n.Children = append(n.Children, l.evalExpr(element))
	}
	return n
}

func (l *seedExtractor) evalCall(e *ast.CallExpr) *program.Node {
	if tv := l.info.Types[e.Fun]; tv.IsType() && len(e.Args) == 1 {
		return evalConversion(l.evalExpr(e.Args[0]), tv.Type)
	}
	id := findIdentifier(e.Fun)
	callee := l.info.Uses[id]
	_, isVariable := callee.(*types.Var)
	var receiver, value *program.Node
	if selector, ok := ast.Unparen(e.Fun).(*ast.SelectorExpr); ok && !isVariable {
		receiver = l.evalExpr(selector.X)
	} else if _, isFunc := callee.(*types.Func); !isFunc {
		value = l.evalExpr(e.Fun)
	}
	args := l.evalArguments(e)
	if _, builtIn := callee.(*types.Builtin); builtIn {
		return evalBuiltin(id.Name, l.info.TypeOf(e), args)
	}
	if value != nil && value.Op == harness.Global {
		callee = value.Func.Object
	}
	if closure := l.closures[value]; closure != nil {
		return l.evalFunctionBody(closure.Type.Params, closure.Body, args)
	} else if helper := l.helpers[callee]; helper != nil && callee != nil {
		if helper.Recv != nil && len(helper.Recv.List[0].Names) > 0 {
			l.variables[l.info.Defs[helper.Recv.List[0].Names[0]]] = receiver
		}
		return l.evalFunctionBody(helper.Type.Params, helper.Body, args)
	}
	var call *program.Node
	if fn, ok := callee.(*types.Func); ok {
		call = l.evalAPICall(fn, id, receiver, args)
	}
	// Assume that functions such as t.Run call the closures that they receive.
	for _, arg := range args {
		if closure := l.closures[arg]; closure != nil {
			l.evalFunctionBody(closure.Type.Params, closure.Body, nil)
		}
	}
	return call
}

func (l *seedExtractor) evalArguments(e *ast.CallExpr) (args []*program.Node) {
	for i, arg := range e.Args {
		value := l.evalExpr(arg)
		if i < len(e.Args)-1 || !e.Ellipsis.IsValid() {
			args = append(args, value)
		} else if value != nil && value.Op == harness.List {
			args = append(args, value.Children...)
		}
	}
	return args
}

func (l *seedExtractor) evalAPICall(fn *types.Func, id *ast.Ident, receiver *program.Node, args []*program.Node) *program.Node {
	f := l.api.LookupSymbol(fn.Origin(), slices.Collect(l.info.Instances[id].TypeArgs.Types()))
	if recv := fn.Signature().Recv(); recv != nil {
		owner := recv.Type()
		if receiver != nil && receiver.Type != nil && !isAny(receiver.Type) {
			owner = receiver.Type
		} else if !l.api.IsInModule(fn) {
			return nil
		}
		methods := l.api.ListMethods(owner)
		if i := slices.IndexFunc(methods, func(m *program.Func) bool { return m.Key == fn.Name() }); i >= 0 {
			f = methods[i]
		}
		args = slices.Insert(args, 0, receiver)
	}
	if f == nil && len(args) > 0 && isText(args[0]) && !l.api.IsInModule(fn) && fn.Signature().Results().Len() == 1 {
		return evalConversion(args[0], fn.Signature().Results().At(0).Type()) // Assume that the function only normalizes the text.
	}
	if f == nil || len(args) != len(f.Params) && (!f.IsVariadic || len(args) < len(f.Params)-1) {
		return nil
	}
	return l.recordCall(program.NewCall(f, args...))
}

func evalConversion(n *program.Node, t types.Type) *program.Node {
	basic, _ := t.Underlying().(*types.Basic)
	switch {
	case n == nil || types.IsInterface(t):
		return n
	case isText(n) && (isBytes(t) || basic != nil && basic.Info()&types.IsString != 0):
		return program.NewLiteral(t, n.Text)
	case n.Op == harness.Literal && !isText(n) && basic != nil && basic.Info()&(types.IsInteger|types.IsFloat) != 0:
		return program.NewLiteral(t, clampNumber(n.Text, basic))
	case n.Op == harness.Zero:
		return program.NewZero(t)
	case n.Op < harness.Pointer && types.Identical(n.Type.Underlying(), t.Underlying()):
		return &program.Node{Op: n.Op, Type: t, Text: n.Text, FieldNames: n.FieldNames, Children: n.Children}
	}
	return n // seedConverter drops n if it is not assignable to its slot.
}

func evalBuiltin(name string, t types.Type, args []*program.Node) *program.Node {
	if t == nil {
		return nil
	}
	switch u := t.Underlying().(type) {
	case *types.Pointer:
		return program.NewPointer(program.NewZero(u.Elem()))
	case *types.Map:
		return &program.Node{Op: harness.Map, Type: t}
	case *types.Slice:
		list := &program.Node{Op: harness.List, Type: t}
		if name == "append" && len(args) > 0 && args[0] != nil && args[0].Op <= harness.List {
			list.Children = slices.Concat(args[0].Children, args[1:])
		}
		return list
	}
	return nil
}

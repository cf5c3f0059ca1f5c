package subject

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"
)

// Target is a function whose behaviour may differ: it is changed or new, or uses a changed constant or variable.
type Target struct {
	Package *Package
	Key     string
	// Base is nil for a new function. Base and Head are the same pointer if the function's code is unchanged.
	Base, Head *Decl
	// DropsNilCheck is set if the base has more comparisons with nil than the head.
	DropsNilCheck bool

	object types.Object
}

// Name returns the qualified name of t, such as "semver.Version.Compare".
func (t *Target) Name() string { return t.Package.Name + "." + t.Key }

// HasNewSignature reports whether a call of t that compiles on the base may not compile on the head.
func (t *Target) HasNewSignature() bool { return !t.Package.edit.isCompatible(t.Key) }

func (d *Decl) countNilChecks() int {
	code := strings.Join(d.Tokens, " ")
	return strings.Count(code, "== nil") + strings.Count(code, "!= nil") - strings.Count(code, "err != nil")
}

// declarationNode is a top-level declaration and the objects that it references.
type declarationNode struct {
	pkg        *Package
	key        string
	node       ast.Node
	object     types.Object
	references []types.Object
}

func (s *Subject) listDeclarations() (decls []*declarationNode) {
	for _, p := range s.Packages {
		for _, file := range p.Files {
			for key, nodes := range iterateDeclarations(file) {
				if o := s.lookupObject(p, key, nodes[0]); o != nil {
					decls = append(decls, &declarationNode{p, key, nodes[0], o, s.listReferences(nodes[0])})
				}
			}
		}
	}
	return decls
}

func (s *Subject) lookupObject(p *Package, key string, node ast.Node) types.Object {
	if f, ok := node.(*ast.FuncDecl); ok {
		return s.Info.Defs[f.Name]
	}
	return p.Types.Scope().Lookup(key)
}

func (s *Subject) listReferences(node ast.Node) (uses []types.Object) {
	for n := range ast.Preorder(node) {
		id, _ := n.(*ast.Ident)
		switch o := s.Info.Uses[id].(type) {
		case *types.Func:
			uses = append(uses, o.Origin())
		case *types.Const, *types.Var:
			if o.Pkg() != nil && o.Parent() == o.Pkg().Scope() {
				uses = append(uses, o)
			}
		}
	}
	return uses
}

func (d *declarationNode) isChanged() bool {
	e := d.pkg.edit
	return e != nil && e.Head[d.key] != nil && (e.Base[d.key] == nil || !slices.Equal(e.Base[d.key].Tokens, e.Head[d.key].Tokens))
}

func (s *Subject) findTargets() {
	decls := s.listDeclarations()
	changedValues := findChangedValues(decls)
	for _, d := range decls {
		f, isFunc := d.node.(*ast.FuncDecl)
		if !isFunc || f.Body == nil || d.key == "init" || d.key == "_" {
			continue
		}
		t := &Target{Package: d.pkg, Key: d.key, object: d.object}
		if d.isChanged() {
			t.Base, t.Head = d.pkg.edit.Base[d.key], d.pkg.edit.Head[d.key]
			t.DropsNilCheck = t.Base != nil && t.Base.countNilChecks() > t.Head.countNilChecks()
		} else if slices.ContainsFunc(d.references, func(o types.Object) bool { return changedValues[o] }) {
			start, end := s.fset.PositionFor(f.Pos(), false), s.fset.PositionFor(f.End(), false)
			t.Head = &Decl{Key: d.key, Path: start.Filename, StartLine: start.Line, EndLine: end.Line, Func: f}
			t.Base = t.Head
		} else {
			continue
		}
		s.Targets = append(s.Targets, t)
	}
	s.measureDistances(decls)
}

// findChangedValues returns the constants and variables whose value may differ between the revisions.
func findChangedValues(decls []*declarationNode) map[types.Object]bool {
	changedValues := map[types.Object]bool{}
	for size := -1; size < len(changedValues); {
		size = len(changedValues)
		for _, d := range decls {
			if !d.isChanged() && !slices.ContainsFunc(d.references, func(o types.Object) bool { return changedValues[o] }) {
				continue
			}
			if _, isValue := d.node.(*ast.ValueSpec); isValue {
				changedValues[d.object] = true
			}
			for _, o := range d.references {
				if _, isVar := o.(*types.Var); isVar && d.key == "init" && o.Pkg() == d.pkg.Types {
					changedValues[o] = true
				}
			}
		}
	}
	return changedValues
}

// measureDistances fills callDistance by a breadth-first search from the targets to their callers. A call through an
// interface counts as a call of every method of that name.
func (s *Subject) measureDistances(decls []*declarationNode) {
	users, interfaceCallers := map[types.Object][]types.Object{}, map[string][]types.Object{}
	for _, d := range decls {
		for _, o := range d.references {
			if recv := getReceiverType(o); recv != nil && types.IsInterface(recv) {
				interfaceCallers[o.Name()] = append(interfaceCallers[o.Name()], d.object)
			} else if _, isVar := o.(*types.Var); isVar && d.key == "init" {
				users[d.object] = append(users[d.object], o) // An init function may assign the variable.
			}
			users[o] = append(users[o], d.object)
		}
	}
	s.callDistance = map[types.Object]int{}
	var queue []types.Object
	for _, t := range s.Targets {
		s.callDistance[t.object], queue = 0, append(queue, t.object)
	}
	for ; len(queue) > 0; queue = queue[1:] {
		callers := users[queue[0]]
		if getReceiverType(queue[0]) != nil {
			callers = slices.Concat(callers, interfaceCallers[queue[0].Name()])
		}
		for _, caller := range callers {
			if _, known := s.callDistance[caller]; !known {
				s.callDistance[caller], queue = s.callDistance[queue[0]]+1, append(queue, caller)
			}
		}
	}
}

// getReceiverType returns the receiver type of the method o, or nil if o is not a method.
func getReceiverType(o types.Object) types.Type {
	if f, ok := o.(*types.Func); ok && f.Signature().Recv() != nil {
		return f.Signature().Recv().Type()
	}
	return nil
}

// ReachesTarget reports whether a call of o can lead to a target.
func (s *Subject) ReachesTarget(o types.Object) bool {
	_, ok := s.callDistance[getGenericOrigin(o)]
	return ok
}

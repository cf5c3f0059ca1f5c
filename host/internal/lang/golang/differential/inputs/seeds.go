package inputs

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/proven/proven/host/internal/lang/golang/differential/harness"
	"github.com/proven/proven/host/internal/lang/golang/differential/program"
)

// The limits of seed extraction: programs in total, syntax nodes per test, and nested helper calls.
const (
	maxSeeds        = 6000
	maxNodesPerTest = 20000
	maxCallDepth    = 5
)

// seedExtractor is an approximate interpreter of tests: it takes every branch, unrolls table loops, enters helpers and
// closures, and records each call of the subject with its known arguments. A nil node is an unknown value.
type seedExtractor struct {
	*Generator
	info      *types.Info
	variables map[types.Object]*program.Node
	globals   map[types.Object]ast.Expr
	helpers   map[types.Object]*ast.FuncDecl
	closures  map[*program.Node]*ast.FuncLit
	addresses map[*program.Node]*program.Node
	// calls holds the calls recorded on the current path through the test.
	calls                     []*program.Node
	returnValue               *program.Node
	remainingNodes, callDepth int

	// targetSeeds holds the programs that call an entry point, and otherSeeds the rest.
	targetSeeds, otherSeeds []program.Program
	seenSeeds               map[string]bool
}

func (g *Generator) extractSeeds() []program.Program {
	l := &seedExtractor{
		Generator: g, info: g.subject.Info, globals: map[types.Object]ast.Expr{}, helpers: map[types.Object]*ast.FuncDecl{},
		closures: map[*program.Node]*ast.FuncLit{}, addresses: map[*program.Node]*program.Node{}, seenSeeds: map[string]bool{},
	}
	var tests []*ast.FuncDecl
	for _, p := range g.subject.Packages {
		for _, file := range p.TestFiles {
			tests = append(tests, l.indexFile(file)...)
		}
	}
	for _, test := range tests {
		l.variables, l.calls, l.remainingNodes = map[types.Object]*program.Node{}, nil, maxNodesPerTest
		l.walkStatements(test.Body)
	}
	return append(g.samplePrograms(l.targetSeeds, maxSeeds), g.samplePrograms(l.otherSeeds, maxSeeds/10)...)
}

func (g *Generator) samplePrograms(all []program.Program, maxCount int) []program.Program {
	if len(all) > maxCount {
		g.rand.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	}
	return all[:min(len(all), maxCount)]
}

// indexFile indexes the helpers and variables of file, and returns its tests.
func (l *seedExtractor) indexFile(file *ast.File) (tests []*ast.FuncDecl) {
	for _, decl := range file.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			hasPrefix := func(prefix string) bool { return strings.HasPrefix(decl.Name.Name, prefix) }
			if decl.Body == nil {
				continue
			}
			l.helpers[l.info.Defs[decl.Name]] = decl
			if slices.ContainsFunc([]string{"Test", "Example", "Benchmark", "Fuzz"}, hasPrefix) {
				tests = append(tests, decl)
			}
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				if spec, ok := spec.(*ast.ValueSpec); ok && len(spec.Values) > 0 {
					for i, name := range spec.Names[:len(spec.Values)] {
						l.globals[l.info.Defs[name]] = spec.Values[i]
					}
				}
			}
		}
	}
	return tests
}

func (l *seedExtractor) walkStatements(root ast.Node) {
	ast.Inspect(root, func(n ast.Node) bool {
		if l.remainingNodes--; l.remainingNodes < 0 {
			return false
		}
		switch n := n.(type) {
		case *ast.AssignStmt:
			l.evalAssignment(n.Lhs, n.Rhs)
		case *ast.ValueSpec:
			l.evalDeclaration(n)
		case *ast.RangeStmt:
			l.unrollLoop(n)
		case *ast.ReturnStmt:
			for i, result := range n.Results {
				if value := l.evalExpr(result); i == 0 && value != nil && (l.returnValue == nil || value.Op != harness.Zero) {
					l.returnValue = value
				}
			}
		case ast.Expr:
			l.evalExpr(n)
		default:
			return true
		}
		return false
	})
}

func (l *seedExtractor) evalDeclaration(spec *ast.ValueSpec) {
	for i, name := range spec.Names {
		if o := l.info.Defs[name]; o != nil && i < len(spec.Values) {
			l.variables[o] = l.evalExpr(spec.Values[i])
		} else if o != nil && len(spec.Values) == 0 {
			l.variables[o] = program.NewZero(o.Type())
		}
	}
}

func (l *seedExtractor) evalAssignment(left, right []ast.Expr) {
	for i, expr := range right {
		value := l.evalExpr(expr)
		switch target := left[i].(type) {
		case *ast.Ident:
			l.variables[l.info.ObjectOf(target)] = value
		case *ast.SelectorExpr:
			field, _ := l.info.Uses[target.Sel].(*types.Var)
			if owner := l.evalExpr(target.X); owner != nil && field != nil && value != nil && field.Exported() && owner.Op != harness.Global && !l.subject.IsDeclaredInTest(field) {
				l.recordCall(program.NewCall(newFieldSetter(owner.Type, field), owner, value))
			}
		case *ast.IndexExpr:
			if m, key := l.evalExpr(target.X), l.evalExpr(target.Index); m != nil && m.Op == harness.Map && len(m.Children) < 20 {
				m.Children = append(m.Children, key, value)
			}
		}
	}
}

// unrollLoop evaluates the loop's body once for each row of a table, each time from the same initial state.
func (l *seedExtractor) unrollLoop(loop *ast.RangeStmt) {
	var rows [][2]*program.Node
	if table := l.evalExpr(loop.X); table != nil {
		for i, child := range table.Children {
			if table.Op == harness.List {
				rows = append(rows, [2]*program.Node{program.NewLiteral(types.Typ[types.Int], strconv.Itoa(i)), child})
			} else if table.Op == harness.Map && i%2 == 1 {
				rows = append(rows, [2]*program.Node{table.Children[i-1], child})
			}
		}
	}
	if len(rows) == 0 {
		rows = make([][2]*program.Node, 1)
	}
	calls, variables := len(l.calls), l.variables
	for _, row := range rows {
		l.calls, l.variables = l.calls[:calls], maps.Clone(variables)
		for i, name := range []ast.Expr{loop.Key, loop.Value} {
			if id, ok := name.(*ast.Ident); ok {
				l.variables[l.info.ObjectOf(id)] = row[i]
			}
		}
		l.walkStatements(loop.Body)
	}
}

// evalFunctionBody evaluates a helper or a closure with args, and returns its first result.
func (l *seedExtractor) evalFunctionBody(params *ast.FieldList, body *ast.BlockStmt, args []*program.Node) *program.Node {
	if l.callDepth >= maxCallDepth {
		return nil
	}
	for _, field := range params.List {
		for _, name := range field.Names {
			o := l.info.Defs[name]
			l.variables[o] = nil
			if _, variadic := field.Type.(*ast.Ellipsis); variadic && o != nil {
				l.variables[o] = &program.Node{Op: harness.List, Type: o.Type(), Children: args}
			} else if len(args) > 0 {
				l.variables[o], args = args[0], args[1:]
			}
		}
	}
	outer := l.returnValue
	l.returnValue, l.callDepth = nil, l.callDepth+1
	defer func() { l.returnValue, l.callDepth = outer, l.callDepth-1 }()
	l.walkStatements(body)
	return l.returnValue
}

// recordCall records call, and adds a seed that consists of it and the earlier calls that may mutate its arguments.
func (l *seedExtractor) recordCall(call *program.Node) *program.Node {
	p, state := program.Program{call}, map[*program.Node]bool{}
	collectMutableNodes(call, state)
	for _, earlier := range slices.Backward(l.calls[max(0, len(l.calls)-60):]) {
		if len(p) < maxCalls-2 && !state[earlier] && mayMutate(earlier, state) {
			p = slices.Insert(p, 0, earlier)
			collectMutableNodes(earlier, state)
		}
	}
	l.calls = append(l.calls, call)
	if call.Op == harness.SetField || call.Op == harness.GetField || len(l.targetSeeds) > 3*maxSeeds {
		return call
	}
	if p = l.makeStandaloneProgram(p); p != nil {
		l.addSeed(p)
	}
	return call
}

func (l *seedExtractor) addSeed(p program.Program) {
	var key strings.Builder
	reachesTarget := false
	for _, pos := range p.ListPositions() {
		key.WriteString(pos.Text + "\x00")
		if pos.Func != nil {
			key.WriteString(pos.Func.Key)
			reachesTarget = reachesTarget || l.subject.ReachesTarget(pos.Func.Object)
		} else {
			key.WriteString(pos.Type.String())
		}
	}
	if l.seenSeeds[key.String()] {
		return
	}
	l.seenSeeds[key.String()] = true
	if reachesTarget {
		l.targetSeeds = append(l.targetSeeds, p)
	} else {
		l.otherSeeds = append(l.otherSeeds, p)
	}
}

// collectMutableNodes adds to into the nodes under n that a call could mutate.
func collectMutableNodes(n *program.Node, into map[*program.Node]bool) {
	if n != nil && !into[n] && n.Op != harness.Literal && len(into) < 200 {
		into[n] = true
		for _, child := range n.Children {
			collectMutableNodes(child, into)
		}
	}
}

// mayMutate reports whether call receives one of nodes. A method with no arguments that returns something other than an
// error is assumed to be read-only.
func mayMutate(call *program.Node, nodes map[*program.Node]bool) bool {
	isReadOnly := call.Op == harness.GetField || len(call.Children) == 1 && call.Op == harness.Method && call.Type != nil && !isError(call.Type) && !isBool(call.Type) && !types.Identical(call.Type, call.SlotType(0))
	return !isReadOnly && slices.ContainsFunc(call.Children, func(child *program.Node) bool { return nodes[child] })
}

func isBool(t types.Type) bool { return types.Identical(t, types.Typ[types.Bool]) }

func (l *seedExtractor) evalUnary(e *ast.UnaryExpr) *program.Node {
	value := l.evalExpr(e.X)
	if e.Op != token.AND || value == nil {
		return nil
	}
	if l.addresses[value] == nil {
		l.addresses[value] = program.NewPointer(value)
	}
	return l.addresses[value]
}

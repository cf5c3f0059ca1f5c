package program

import (
	"go/types"
	"slices"
	"strconv"
	"strings"

	"github.com/proven/proven/host/internal/lang/golang/differential/harness"
)

// FormatStatements formats p up to step ref.AfterStep, and returns the name of the variable that holds ref's value. If
// ref.Step is -1, there is no such variable.
func (w *Writer) FormatStatements(p Program, ref harness.ValueRef) (lines []string, variable string) {
	steps := p.ListSteps()[:ref.AfterStep+1]
	w.variables, w.aliases = map[*Node]string{}, nil
	for i, step := range steps {
		names := slices.Repeat([]string{"_"}, countResults(step))
		users := listParentNodes(step, steps[i:])
		if len(users) == 1 && i != ref.Step && len(names) == 1 && !slices.Contains(p, step) && canInline(step, users[0]) {
			continue
		}
		if len(users) > 0 {
			names[0] = w.allocateVariable()
		}
		if i == ref.Step {
			if names[ref.ResultIndex] == "_" {
				names[ref.ResultIndex] = "result"
				if step.IsCall() && step.Func.Results[ref.ResultIndex].String() == "error" {
					names[ref.ResultIndex] = "err"
				}
			}
			variable = names[ref.ResultIndex]
		}
		lines = append(lines, w.formatStatement(step, names))
	}
	return append(w.aliases, lines...), variable
}

func (w *Writer) allocateVariable() string {
	for i := len(w.variables) + 1; ; i++ {
		if name := "v" + strconv.Itoa(i); w.LocalPackage == nil || w.LocalPackage.Scope().Lookup(name) == nil {
			return name
		}
	}
}

func (w *Writer) formatStatement(step *Node, names []string) string {
	if !slices.ContainsFunc(names, func(name string) bool { return name != "_" }) {
		if !step.IsCall() || step.Op == harness.GetField {
			return "_ = " + w.formatExpression(step, true)
		}
		return w.formatExpression(step, true)
	}
	line := strings.Join(names, ", ") + " := " + w.formatExpression(step, true)
	if names[0] != "_" {
		w.variables[step] = names[0]
	}
	return line
}

func countResults(n *Node) int {
	if n.IsCall() {
		return len(n.Func.Results)
	}
	return 1
}

// listParentNodes returns the parent of n once for each use of n in steps.
func listParentNodes(n *Node, steps []*Node) (users []*Node) {
	for _, pos := range Program(steps).ListPositions() {
		for _, child := range pos.Children {
			if child == n {
				users = append(users, pos.Node)
			}
		}
	}
	return users
}

// canInline reports whether n can be written inside its only user, which may need an addressable operand.
func canInline(n, user *Node) bool {
	if user.Op > harness.Function && user.Children[0] == n {
		_, pointer := n.Type.Underlying().(*types.Pointer)
		if user.Op == harness.SetField || pointer {
			return pointer
		}
		return user.Op == harness.GetField || types.NewMethodSet(n.Type).Lookup(nil, user.Func.Key) != nil
	}
	return user.Op != harness.Pointer
}

package inputs

import (
	"go/types"
	"iter"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/proven/proven/host/internal/lang/golang/differential/harness"
	"github.com/proven/proven/host/internal/lang/golang/differential/program"
	"github.com/proven/proven/host/internal/lang/golang/differential/subject"
)

// ListShrinkCandidates returns the valid programs that result from removing or simplifying one part of p.
func ListShrinkCandidates(p program.Program) (candidates []program.Program) {
	for i := range p {
		candidates = append(candidates, slices.Delete(slices.Clone(p), i, i+1), p[:i])
	}
	for i, pos := range p.ListPositions() {
		if pos.IsCall() && pos.Parent != nil {
			candidates = append(candidates, program.Program{pos.Node})
		}
		for _, edit := range listSimplifications(pos) {
			q := p.Clone()
			edit(q.ListPositions()[i].Node)
			candidates = append(candidates, q)
		}
	}
	return slices.DeleteFunc(candidates, func(q program.Program) bool { return !IsValid(q) })
}

func listSimplifications(pos program.Position) (edits []func(*program.Node)) {
	first, width := len(pos.Children), 1
	switch {
	case pos.Op == harness.Literal:
		for _, text := range listSimplerLiterals(pos.Node) {
			edits = append(edits, func(n *program.Node) { n.Text = text })
		}
	case pos.Op == harness.Map:
		first, width = 0, 2
	case pos.Op == harness.List || pos.Op == harness.Struct:
		first = 0
	case pos.IsCall() && pos.Func.IsVariadic:
		first = len(pos.Func.Params) - 1
	}
	for from, to := range iterateChunks(first, len(pos.Children), width) {
		edits = append(edits, func(n *program.Node) { removeChildren(n, from, to-from) })
	}
	if pos.IsCall() && pos.Parent != nil && pos.Type != nil && program.IsScalar(pos.Type) && subject.FindNamedType(pos.Type) == nil {
		for _, text := range []string{"", "1", "a"} {
			edits = append(edits, func(n *program.Node) { *n = *newSimpleLiteral(n.Type, text) })
		}
	}
	for i := range pos.Children {
		if i >= first && i%width == 0 {
			edits = append(edits, func(n *program.Node) { removeChildren(n, i, width) })
		}
		if pos.Parent != nil && (pos.Parent.Op != harness.Pointer || pos.Children[i].Op < harness.Callback) && !isAny(pos.Children[i].Type) {
			edits = append(edits, func(n *program.Node) { *n = *n.Children[i] })
		}
	}
	if pos.Func == nil && pos.Parent != nil && isAny(pos.Parent.SlotType(pos.Index)) {
		for _, t := range listNarrowerTypes(pos.Type) {
			edits = append(edits, func(n *program.Node) { narrowNode(n, t) })
		}
	}
	return edits
}

// iterateChunks yields the halves and quarters of the range from first to end, aligned to multiples of width.
func iterateChunks(first, end, width int) iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		count := (end - first) / width
		for _, parts := range []int{2, 4} {
			for i := 0; i < parts && count >= 2*parts; i++ {
				yield(first+count*i/parts*width, first+count*(i+1)/parts*width)
			}
		}
	}
}

func newSimpleLiteral(t types.Type, text string) *program.Node {
	info := t.Underlying().(*types.Basic).Info()
	if info&types.IsString != 0 || text == "1" && info&(types.IsInteger|types.IsFloat) != 0 {
		return program.NewLiteral(t, text)
	}
	return program.NewZero(t)
}

// narrowNode changes the type of n and its descendants to t, which lacks some of their struct fields.
func narrowNode(n *program.Node, t types.Type) {
	n.Type = t
	for i, name := range slices.Backward(n.FieldNames) {
		if program.FindField(t.Underlying().(*types.Struct), name) == nil {
			removeChildren(n, i, 1)
		}
	}
	for i, child := range n.Children {
		if slot := n.SlotType(i); child.Func == nil && !types.AssignableTo(child.Type, slot) && reflect.TypeOf(child.Type) == reflect.TypeOf(slot) {
			narrowNode(child, slot)
		}
	}
}

// listNarrowerTypes returns variants of t in which an unnamed struct omits some fields or a tag.
func listNarrowerTypes(t types.Type) (all []types.Type) {
	addWrapped := func(inner types.Type, wrap func(types.Type) types.Type) {
		for _, narrowed := range listNarrowerTypes(inner) {
			all = append(all, wrap(narrowed))
		}
	}
	switch t := t.(type) {
	case *types.Pointer:
		addWrapped(t.Elem(), func(e types.Type) types.Type { return types.NewPointer(e) })
	case *types.Slice:
		addWrapped(t.Elem(), func(e types.Type) types.Type { return types.NewSlice(e) })
	case *types.Map:
		addWrapped(t.Elem(), func(e types.Type) types.Type { return types.NewMap(t.Key(), e) })
	case *types.Struct:
		fields, tags := listFieldsAndTags(t)
		addWithoutFields := func(from, to int) {
			all = append(all, types.NewStruct(slices.Delete(slices.Clone(fields), from, to), slices.Delete(slices.Clone(tags), from, to)))
		}
		for from, to := range iterateChunks(0, len(fields), 1) {
			addWithoutFields(from, to)
		}
		for i, f := range fields[:min(len(fields), 12)] {
			addWithoutFields(i, i+1)
			if tags[i] != "" {
				all = append(all, types.NewStruct(fields, slices.Replace(slices.Clone(tags), i, i+1, "")))
			}
			addWrapped(f.Type(), func(e types.Type) types.Type {
				return types.NewStruct(slices.Replace(slices.Clone(fields), i, i+1, types.NewField(f.Pos(), nil, f.Name(), e, f.Embedded())), tags)
			})
		}
	}
	return all[:min(len(all), 60)]
}

func listSimplerLiterals(n *program.Node) []string {
	basic, ok := n.Type.Underlying().(*types.Basic)
	switch {
	case !ok || basic.Info()&types.IsString != 0:
		return listShorterStrings(n.Text)
	case basic.Info()&types.IsBoolean != 0:
		return nil
	}
	texts := []string{"0", "1", "2", "-1", n.Text[:len(n.Text)/2], n.Text[:len(n.Text)-1], strings.TrimPrefix(n.Text, "-")}
	for i := range texts {
		texts[i] = clampNumber(texts[i], basic)
	}
	return texts
}

// listShorterStrings returns variants of s with one line or one range removed, in decreasing range size.
func listShorterStrings(s string) (texts []string) {
	const maxCandidates = 150
	offset := 0
	for line := range strings.Lines(s) {
		texts, offset = append(texts, s[:offset]+s[offset+len(line):]), offset+len(line)
	}
	for size := (len(s) + 1) / 2; size > 0 && len(texts) < maxCandidates; size /= 2 {
		for from := 0; from < len(s); from += max(1, size*min(2, len(s)/24)/2) {
			if text := s[:from] + s[min(from+size, len(s)):]; utf8.ValidString(text) || !utf8.ValidString(s) {
				texts = append(texts, text)
			}
		}
	}
	return texts
}

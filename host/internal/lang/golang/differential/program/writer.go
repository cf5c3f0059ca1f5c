package program

import (
	"fmt"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"github.com/proven/proven/host/internal/lang/golang/differential/harness"
)

// Writer formats types and values as Go source for one file.
type Writer struct {
	// LocalPackage is the package whose names need no qualifier; it may be nil.
	LocalPackage *types.Package
	// ImportPrefix is prepended to each import's name, to avoid collisions with the package's own names.
	ImportPrefix string
	// Imports maps each path that the source needs to its name.
	Imports map[string]string
	// UnexportedOwner is a package of which the source uses an unexported name. HasInaccessibleName is set if any such
	// package is not LocalPackage.
	UnexportedOwner     *types.Package
	HasInaccessibleName bool

	variables map[*Node]string
	aliases   []string
}

// ImportStandardPackage imports the standard package called name, and returns its qualifier.
func (w *Writer) ImportStandardPackage(name string) string { return w.addImport(name, name) }

func (w *Writer) addImport(path, name string) string {
	if w.Imports == nil {
		w.Imports = map[string]string{}
	}
	if _, ok := w.Imports[path]; !ok {
		name = w.ImportPrefix + name
		for _, existing := range w.Imports {
			if existing == name {
				name += strconv.Itoa(len(w.Imports))
			}
		}
		w.Imports[path] = name
	}
	return w.Imports[path]
}

func (w *Writer) qualifyName(o types.Object) string {
	if o.Pkg() == nil {
		return o.Name()
	}
	w.recordUnexportedName(o)
	if o.Pkg() == w.LocalPackage {
		return o.Name()
	}
	return w.addImport(o.Pkg().Path(), o.Pkg().Name()) + "." + o.Name()
}

func (w *Writer) recordUnexportedName(o types.Object) {
	if !o.Exported() || o.Pkg().Name() == "main" {
		w.UnexportedOwner, w.HasInaccessibleName = o.Pkg(), w.HasInaccessibleName || o.Pkg() != w.LocalPackage
	}
}

// IsImportable reports whether code outside the module can name o.
func IsImportable(o types.Object) bool {
	return o.Exported() && (o.Pkg() == nil || o.Pkg().Name() != "main" && !strings.Contains(o.Pkg().Path()+"/", "/internal/"))
}

// FormatType formats t in syntax that every Go version accepts.
func (w *Writer) FormatType(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		return w.qualifyName(t.Obj()) + w.formatTypeArgs(slices.Collect(t.TypeArgs().Types()))
	case *types.Pointer:
		return "*" + w.FormatType(t.Elem())
	case *types.Slice:
		return "[]" + w.FormatType(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), w.FormatType(t.Elem()))
	case *types.Map:
		return fmt.Sprintf("map[%s]%s", w.FormatType(t.Key()), w.FormatType(t.Elem()))
	case *types.Struct:
		return w.formatStructType(t)
	case *types.Signature:
		return w.formatSignature(t)
	case *types.Interface:
		if t.Empty() {
			return "interface{}"
		}
	}
	return types.TypeString(t, func(p *types.Package) string { return w.addImport(p.Path(), p.Name()) })
}

func (w *Writer) formatTypeArgs(args []types.Type) string {
	if len(args) == 0 {
		return ""
	}
	return "[" + joinFormattedItems(args, func(_ int, t types.Type) string { return w.FormatType(t) }) + "]"
}

func (w *Writer) formatStructType(t *types.Struct) string {
	var fields []string
	for i := range t.NumFields() {
		f := t.Field(i)
		text := f.Name() + " " + w.FormatType(f.Type())
		if f.Embedded() {
			// Only a type name can be embedded, and an alias provides one without changing the type.
			inner, pointer := strings.CutPrefix(w.FormatType(f.Type()), "*")
			if alias := "type " + f.Name() + " = " + inner; inner != f.Name() && !slices.Contains(w.aliases, alias) {
				w.aliases = append(w.aliases, alias)
			}
			text = f.Name()
			if pointer {
				text = "*" + text
			}
		}
		if t.Tag(i) != "" {
			text += " " + QuoteString(t.Tag(i))
		}
		fields = append(fields, text)
	}
	return "struct{" + strings.Join(fields, "; ") + "}"
}

// formatSignature formats t, with parameters named a, b, c and so on.
func (w *Writer) formatSignature(t *types.Signature) string {
	params := joinFormattedItems(slices.Collect(t.Params().Variables()), func(i int, v *types.Var) string {
		if t.Variadic() && i == t.Params().Len()-1 {
			return fmt.Sprintf("%c ...%s", 'a'+i, w.FormatType(v.Type())[2:])
		}
		return fmt.Sprintf("%c %s", 'a'+i, w.FormatType(v.Type()))
	})
	results := joinFormattedItems(slices.Collect(t.Results().Variables()), func(_ int, v *types.Var) string { return w.FormatType(v.Type()) })
	if t.Results().Len() > 1 {
		results = "(" + results + ")"
	}
	return strings.TrimSpace("func(" + params + ") " + results)
}

// FormatFunc formats a reference to the function, method or global f.
func (w *Writer) FormatFunc(f *Func) string {
	if fn, ok := f.Object.(*types.Func); ok && fn.Signature().Recv() != nil {
		w.recordUnexportedName(fn)
		return "(" + w.FormatType(f.Params[0]) + ")." + fn.Name() + w.formatTypeArgs(f.TypeArgs)
	}
	return w.qualifyName(f.Object) + w.formatTypeArgs(f.TypeArgs)
}

// formatExpression formats n. needsType is set if the context does not determine n's type.
func (w *Writer) formatExpression(n *Node, needsType bool) string {
	if name, ok := w.variables[n]; ok {
		return name
	}
	switch n.Op {
	case harness.Zero:
		return w.formatZero(n.Type, needsType)
	case harness.Literal:
		return w.formatLiteral(n, needsType)
	case harness.List, harness.Map, harness.Struct:
		return w.FormatType(n.Type) + "{" + w.formatElements(n) + "}"
	case harness.Pointer:
		if _, named := w.variables[n.Children[0]]; !named && n.Children[0].Op == harness.Zero {
			return "new(" + w.FormatType(n.Children[0].Type) + ")"
		}
		return "&" + w.formatExpression(n.Children[0], true)
	case harness.Callback:
		return w.formatCallback(n, needsType)
	case harness.Global:
		return w.FormatFunc(n.Func)
	case harness.Function:
		return w.FormatFunc(n.Func) + "(" + w.formatChildren(n, 0) + ")"
	}
	selected := w.formatExpression(n.Children[0], true) + "." + n.Func.Key
	if strings.HasPrefix(selected, "&") {
		selected = "(" + w.formatExpression(n.Children[0], true) + ")." + n.Func.Key
	}
	switch n.Op {
	case harness.Method:
		return selected + "(" + w.formatChildren(n, 1) + ")"
	case harness.SetField:
		return selected + " = " + w.formatChild(n, 1)
	}
	return selected
}

func (w *Writer) formatChild(n *Node, i int) string {
	return w.formatExpression(n.Children[i], types.IsInterface(n.SlotType(i)) && !types.IsInterface(n.Children[i].Type))
}

func (w *Writer) formatChildren(n *Node, from int) string {
	return joinFormattedItems(n.Children[from:], func(i int, _ *Node) string { return w.formatChild(n, from+i) })
}

func (w *Writer) formatElements(n *Node) string {
	switch n.Op {
	case harness.Struct:
		return joinFormattedItems(n.FieldNames, func(i int, name string) string { return name + ": " + w.formatChild(n, i) })
	case harness.Map:
		return joinFormattedItems(n.Children[:len(n.Children)/2], func(i int, _ *Node) string { return w.formatChild(n, 2*i) + ": " + w.formatChild(n, 2*i+1) })
	}
	return w.formatChildren(n, 0)
}

func (w *Writer) formatZero(t types.Type, needsType bool) string {
	switch u := t.Underlying().(type) {
	case *types.Struct, *types.Array:
		return w.FormatType(t) + "{}"
	case *types.Basic:
		if u.Kind() != types.UnsafePointer {
			return w.formatLiteral(NewLiteral(t, FormatZeroLiteral(u)), needsType)
		}
	}
	if needsType {
		return "(" + w.FormatType(t) + ")(nil)"
	}
	return "nil"
}

// FormatZeroLiteral returns the literal text of t's zero value.
func FormatZeroLiteral(t *types.Basic) string {
	switch {
	case t.Info()&types.IsString != 0:
		return ""
	case t.Info()&types.IsBoolean != 0:
		return "false"
	}
	return "0"
}

func (w *Writer) formatLiteral(n *Node, needsType bool) string {
	text, defaultKind := n.Text, types.Int
	switch basic, ok := n.Type.Underlying().(*types.Basic); {
	case !ok || basic.Info()&types.IsString != 0:
		text, defaultKind, needsType = QuoteString(text), types.String, needsType || !ok
	case basic.Info()&types.IsBoolean != 0:
		defaultKind = types.Bool
	case strings.HasSuffix(text, "Inf"):
		text, defaultKind, needsType = w.ImportStandardPackage("math")+".Inf("+text[:1]+"1)", types.Float64, true
	case text == "NaN":
		text, defaultKind, needsType = w.ImportStandardPackage("math")+".NaN()", types.Float64, true
	case strings.ContainsAny(text, ".e"):
		defaultKind = types.Float64
	}
	if needsType && !types.Identical(n.Type, types.Typ[defaultKind]) {
		return w.FormatType(n.Type) + "(" + text + ")"
	}
	return text
}

func (w *Writer) formatCallback(n *Node, needsType bool) string {
	body := map[string]string{harness.CallbackIdentity: "a", harness.CallbackEquals: "a == ", harness.CallbackLess: "a < b"}[n.Text] + w.formatChildren(n, 0)
	if body != "" {
		body = " return " + body + " "
	}
	text := w.formatSignature(n.Type.Underlying().(*types.Signature)) + " {" + body + "}"
	if needsType && n.Type != n.Type.Underlying() {
		return w.FormatType(n.Type) + "(" + text + ")"
	}
	return text
}

// QuoteString formats s as a string literal, which is raw if that avoids escapes.
func QuoteString(s string) string {
	if strings.ContainsAny(s, `"\`) && strconv.CanBackquote(s) && !strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return "`" + s + "`"
	}
	return strconv.Quote(s)
}

func joinFormattedItems[T any](items []T, format func(int, T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = format(i, item)
	}
	return strings.Join(texts, ", ")
}

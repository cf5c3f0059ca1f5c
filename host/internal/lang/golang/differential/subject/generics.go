package subject

import (
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"
)

// maxRegisteredInstantiations limits the generic instantiations that seeds can add to a worker.
const maxRegisteredInstantiations = 2000

// chooseTypeArgs returns lists of built-in type arguments that satisfy params: all of them, or only the first.
func (a *API) chooseTypeArgs(o types.Object, params *types.TypeParamList, allInstances bool) (typeArgLists [][]types.Type) {
	if params.Len() == 0 {
		return [][]types.Type{nil}
	}
	for _, basic := range []string{"int", "string", "float64"} {
		var args []types.Type
		for p := range params.TypeParams() {
			if tv, err := types.Eval(a.subject.fset, nil, token.NoPos, formatTypeArg(p, params, basic)); err == nil {
				args = append(args, tv.Type)
			}
		}
		if len(args) < params.Len() {
			return nil
		}
		if _, err := types.Instantiate(nil, o.Type(), args, true); err == nil && (allInstances || typeArgLists == nil) {
			typeArgLists = append(typeArgLists, args)
		}
	}
	return typeArgLists
}

// formatTypeArg returns basic or, if p has a constraint such as ~[]E, that composite type with basic as its element.
func formatTypeArg(p *types.TypeParam, params *types.TypeParamList, basic string) string {
	constraint := p.Underlying().(*types.Interface)
	if constraint.NumEmbeddeds() != 1 {
		return basic
	}
	text := strings.TrimPrefix(constraint.EmbeddedType(0).String(), "~")
	if strings.ContainsAny(text, "|.") || !strings.Contains(text, "[") {
		return basic
	}
	for other := range params.TypeParams() {
		text = regexp.MustCompile(`\b`+other.Obj().Name()+`\b`).ReplaceAllString(text, basic)
	}
	return text
}

// areBuiltinTypes reports whether args can be written without an import.
func areBuiltinTypes(args []types.Type) bool {
	return !slices.ContainsFunc(args, func(t types.Type) bool {
		_, err := types.Eval(token.NewFileSet(), nil, token.NoPos, t.String())
		return err != nil
	})
}

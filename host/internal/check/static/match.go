package static

import (
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/execution"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/lang"
)

// mappedWarning is a warning with its location translated to the base.
type mappedWarning struct {
	lang.LintWarning
	basePath string
	// baseStartLine and baseEndLine are its line on the base or, if isRewritten, the lines that its edit replaced.
	baseStartLine, baseEndLine int
	isRewritten                bool
	// sourceLine is its source line without whitespace.
	sourceLine string
}

// warningMatcher reports whether a warning of the head is the same as one of the base.
type warningMatcher func(head, base mappedWarning) bool

// warningMatchers are tried in order of confidence: the line is unchanged, moved or rewritten.
var warningMatchers = []warningMatcher{
	func(head, base mappedWarning) bool {
		return head.mapsToBaseWarning(base) && head.Message == base.Message
	},
	func(head, base mappedWarning) bool { return head.mapsToBaseWarning(base) && !head.isRewritten },
	matchMovedLine,
	func(head, base mappedWarning) bool {
		return head.mapsToBaseWarning(base) && areMessagesSimilar(head.Message, base.Message)
	},
}

func matchMovedLine(head, base mappedWarning) bool {
	return head.sourceLine == base.sourceLine && areMessagesSimilar(head.Message, base.Message)
}

func (w mappedWarning) mapsToBaseWarning(base mappedWarning) bool {
	return w.basePath == base.Path && w.baseStartLine <= base.StartLine && base.StartLine <= w.baseEndLine
}

// areMessagesSimilar reports whether a and b differ at most by a renamed identifier.
func areMessagesSimilar(a, b string) bool {
	aWords, bWords := strings.Fields(check.RemoveNumbers(a)), strings.Fields(check.RemoveNumbers(b))
	differenceCount := 0
	for i := range min(len(aWords), len(bWords)) {
		if aWords[i] != bWords[i] {
			differenceCount++
		}
	}
	return len(aWords) == len(bWords) && differenceCount <= 2 && differenceCount*2 <= len(aWords)
}

// findNewWarnings pairs each of baseWarnings with at most one of headWarnings, and returns the unpaired headWarnings.
func findNewWarnings(in check.Inputs, headWarnings, baseWarnings []lang.LintWarning) (newWarnings []lang.LintWarning) {
	type fileRule struct{ path, rule string }
	candidates := map[fileRule][]mappedWarning{}
	for _, w := range mapWarnings(in.Change, in.Base, baseWarnings) {
		key := fileRule{w.Path, w.Rule}
		candidates[key] = append(candidates[key], w)
	}
	takeMatch := func(w mappedWarning, basePath string, matches warningMatcher) bool {
		key := fileRule{basePath, w.Rule}
		i := slices.IndexFunc(candidates[key], func(base mappedWarning) bool { return matches(w, base) })
		if i >= 0 {
			candidates[key] = slices.Delete(candidates[key], i, i+1)
		}
		return i >= 0
	}
	unmatched := mapWarnings(in.Change, in.Head, headWarnings)
	for _, matcher := range warningMatchers {
		unmatched = slices.DeleteFunc(unmatched, func(w mappedWarning) bool { return takeMatch(w, w.basePath, matcher) })
	}
	for _, w := range unmatched {
		isMovedFrom := func(file *git.File) bool { return takeMatch(w, file.BasePath(), matchMovedLine) }
		if !w.isRewritten || !slices.ContainsFunc(in.Change.Files, isMovedFrom) {
			newWarnings = append(newWarnings, w.LintWarning)
		}
	}
	return newWarnings
}

func mapWarnings(change *git.Change, snapshot *execution.Snapshot, warnings []lang.LintWarning) []mappedWarning {
	mapped, linesByPath, editsByPath := make([]mappedWarning, len(warnings)), map[string][]string{}, map[string][]git.Edit{}
	for i, w := range warnings {
		file := change.File(w.Path)
		if linesByPath[w.Path] == nil {
			linesByPath[w.Path] = strings.Split(string(snapshot.ReadFile(w.Path)), "\n")
			if file != nil {
				editsByPath[w.Path] = file.Edits()
			}
		}
		mapped[i] = mappedWarning{LintWarning: w, basePath: w.Path}
		if file != nil {
			mapped[i].basePath = file.BasePath()
		}
		mapped[i].baseStartLine, mapped[i].baseEndLine, mapped[i].isRewritten = git.MapLineToBase(editsByPath[w.Path], w.StartLine)
		if lines := linesByPath[w.Path]; w.StartLine > 0 && w.StartLine <= len(lines) {
			mapped[i].sourceLine = strings.Join(strings.Fields(lines[w.StartLine-1]), "")
		}
	}
	return mapped
}

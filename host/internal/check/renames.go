package check

import (
	"path"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/lang"
)

// FindBasePath returns the path on Base of a file or directory of Head, following renames.
func (in Inputs) FindBasePath(headPath string) string {
	if headPath == "" || !in.Base.IsBase() || in.Base.HasPath(headPath) {
		return headPath
	}
	for _, file := range in.Change.Files {
		if file.OldPath != "" && file.Path == headPath {
			return file.OldPath
		}
		if relative, isBelow := strings.CutPrefix(file.Path, headPath+"/"); isBelow && file.OldPath != "" {
			if dir, hasSameSuffix := strings.CutSuffix("/"+file.OldPath, "/"+relative); hasSameSuffix {
				return path.Join(".", dir)
			} else if !strings.Contains(relative, "/") {
				return path.Dir(file.OldPath)
			}
		}
	}
	return headPath
}

// MapSelectionToBase maps a selection of Head to Base, and reports whether Base has any of it.
func (in Inputs) MapSelectionToBase(selection lang.Selection) (_ lang.Selection, exists bool) {
	mapTestsToBase := func(tests []lang.TestID) []lang.TestID {
		tests = slices.Clone(tests)
		for i := range tests {
			tests[i].Unit = in.FindBasePath(tests[i].Unit)
		}
		return slices.DeleteFunc(tests, func(id lang.TestID) bool { return !in.Base.HasPath(id.Unit) })
	}
	isWholeProject := len(selection.Units) == 0
	units := lang.ListDistinctKeys(selection.Units, in.FindBasePath)
	selection.Units = slices.DeleteFunc(units, func(unit string) bool { return !in.Base.HasPath(unit) })
	selection.Dir, selection.IncludedTests, selection.ExcludedTests = in.FindBasePath(selection.Dir), mapTestsToBase(selection.IncludedTests), mapTestsToBase(selection.ExcludedTests)
	return selection, len(selection.Units) > 0 || isWholeProject && in.Base.HasPath(selection.Dir)
}

package regression

import (
	"path"
	"slices"
	"sync"

	"github.com/proven/proven/host/internal/check"
	"github.com/proven/proven/host/internal/check/regression/outline"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/sdk"
)

// fileReader is the part of a snapshot that a testTree reads.
type fileReader interface {
	ReadFile(file string) []byte
	ListNames(dir string) []string
}

// testTree finds the declarations of tests on both revisions, and what has become of each declaration of the base.
type testTree struct {
	base, head *revisionOutline
	// changedFiles holds the changed files that can declare a test of the project.
	changedFiles  []*git.File
	listPairs     func() []outline.FilePair
	getSuccessors func() map[*outline.Declaration]outline.Successor
}

// revisionOutline parses the test files of one revision on demand.
type revisionOutline struct {
	reader     fileReader
	isTestFile func(file string) bool
	// sharedFiles lists the changed test files that belong to no unit, and so may declare a test of any.
	sharedFiles  []string
	filesByPath  map[string]*outline.File
	declarations map[lang.TestID][]*outline.Declaration
}

// newTestTree returns the tree for changedFiles. isUnit reports whether the head has results for a path, and
// isInProject whether a file of the head belongs to the project whose results are compared.
func newTestTree(base, head fileReader, changedFiles []*git.File, isTestFile, isUnit, isInProject func(string) bool) *testTree {
	newRevision := func(reader fileReader) *revisionOutline {
		return &revisionOutline{reader: reader, isTestFile: isTestFile, filesByPath: map[string]*outline.File{}, declarations: map[lang.TestID][]*outline.Declaration{}}
	}
	t := &testTree{base: newRevision(base), head: newRevision(head)}
	for _, file := range changedFiles {
		if file.IsBinary || !slices.ContainsFunc(file.Paths(), isTestFile) && !isUnit(file.Path) && !editsTestAttribute(file) {
			continue
		}
		t.changedFiles = append(t.changedFiles, file)
		if file.Status == git.Modified && !isUnit(file.Path) && !isUnit(path.Dir(file.Path)) {
			t.base.sharedFiles, t.head.sharedFiles = append(t.base.sharedFiles, file.Path), append(t.head.sharedFiles, file.Path)
		}
	}
	t.listPairs = sync.OnceValue(func() (pairs []outline.FilePair) {
		for _, file := range t.changedFiles {
			pair := outline.FilePair{Base: t.base.parseFile(file.BasePath()), Head: &outline.File{}}
			if file.Status != git.Deleted && isInProject(file.Path) {
				pair.Head = t.head.parseFile(file.Path)
			}
			pairs = append(pairs, pair)
		}
		return pairs
	})
	t.getSuccessors = sync.OnceValue(func() map[*outline.Declaration]outline.Successor { return outline.MatchDeclarations(t.listPairs()) })
	return t
}

func (o *revisionOutline) parseFile(file string) *outline.File {
	if o.filesByPath[file] == nil {
		o.filesByPath[file] = outline.Parse(file, o.reader.ReadFile(file))
	}
	return o.filesByPath[file]
}

// listUnitFiles returns unit itself if it is a file, and otherwise the test files in that directory.
func (o *revisionOutline) listUnitFiles(unit string) (files []string) {
	if unit == "" {
		return nil
	} else if o.filesByPath[unit] != nil || o.reader.ReadFile(unit) != nil {
		return []string{unit}
	}
	for _, name := range o.reader.ListNames(unit) {
		if file := path.Join(unit, name); o.isTestFile(file) {
			files = append(files, file)
		}
	}
	return files
}

// resolveTest returns the declarations that may declare id. A test whose name is computed has none.
func (o *revisionOutline) resolveTest(id lang.TestID) (declarations []*outline.Declaration) {
	parents, isCached := o.declarations[id.Parent()]
	if !isCached && id.Name != "" {
		for _, files := range [][]string{o.listUnitFiles(id.Unit), o.sharedFiles} {
			for _, file := range files {
				isSource := func(d *outline.Declaration) bool {
					return d.Parent == nil && d.Kind == outline.Function && !o.isTestFile(file)
				}
				parents = append(parents, slices.DeleteFunc(o.parseFile(file).ResolveTest(id.Name), isSource)...)
			}
			if len(parents) > 0 {
				break
			}
		}
		o.declarations[id.Parent()] = parents
	}
	for _, parent := range parents {
		declarations = append(declarations, parent.ResolveSubtest(id.Case))
	}
	return declarations
}

// groupByDeclaration maps each declaration to its results in tests, and nil to those that have none.
// A subtest without a declaration of its own is left out, since its parent stands for it.
func (o *revisionOutline) groupByDeclaration(tests []lang.TestResult) map[*outline.Declaration][]lang.TestResult {
	groups := map[*outline.Declaration][]lang.TestResult{}
	for _, test := range tests {
		declarations := o.resolveTest(test.TestID)
		if len(declarations) == 0 && test.IsTopLevel() {
			groups[nil] = append(groups[nil], test)
		}
		for _, d := range declarations {
			if test.IsTopLevel() || d.Kind == outline.Call {
				groups[d] = append(groups[d], test)
			}
		}
	}
	return groups
}

// findBaseDeclaration returns the base's declaration of id, or nil. assertion, if known, is the line at which the test fails.
func (t *testTree) findBaseDeclaration(id lang.TestID, assertion lang.Span) *outline.Declaration {
	candidates := t.base.resolveTest(id)
	var enclosing *outline.Declaration
	if assertion.Path != "" && id.Name != "" {
		enclosing = t.base.parseFile(assertion.Path).FindEnclosing(assertion.StartLine)
	}
	if len(candidates) > 0 {
		return candidates[max(slices.IndexFunc(candidates, func(d *outline.Declaration) bool { return enclosing != nil && d.Contains(enclosing) }), 0)]
	} else if enclosing != nil && enclosing.Kind == outline.Call {
		return enclosing
	}
	return nil
}

// findChangedFile returns the change of the base's test file at basePath, or nil if it is unchanged.
func (t *testTree) findChangedFile(basePath string) *git.File {
	if i := slices.IndexFunc(t.changedFiles, func(file *git.File) bool { return file.BasePath() == basePath }); i >= 0 {
		return t.changedFiles[i]
	}
	return nil
}

// findSuccessor returns the head's version of the base's declaration d. Its Declaration is nil if d was deleted.
func (t *testTree) findSuccessor(d *outline.Declaration) outline.Successor {
	if t.findChangedFile(d.File.Path) != nil {
		return t.getSuccessors()[d]
	}
	headDeclarations := t.head.parseFile(d.File.Path).Declarations
	if i := slices.Index(d.File.Declarations, d); i < len(headDeclarations) {
		return outline.Successor{Declaration: headDeclarations[i], IsRetained: true}
	}
	return outline.Successor{}
}

// isCommentedOut reports whether the head's version of d's file has the code of d in comments.
func (t *testTree) isCommentedOut(d *outline.Declaration) bool {
	file := t.findChangedFile(d.File.Path)
	if file == nil {
		return false
	}
	return slices.ContainsFunc(t.head.parseFile(file.Path).ParseComments().Declarations, func(commented *outline.Declaration) bool {
		return commented.Label == d.Label && slices.Equal(commented.ListBodyWords(), d.ListBodyWords())
	})
}

// gainsCaller reports whether the change adds a use of the head's function d, as when a test becomes a helper.
func (t *testTree) gainsCaller(d *outline.Declaration) bool {
	addedCount := 0
	for _, pair := range t.listPairs() {
		addedCount += pair.Head.CountUses(d.Label) - pair.Base.CountUses(d.Label)
	}
	return d.Kind == outline.Function && addedCount > 0
}

// testAttributePattern matches a diff line that removes a Rust test attribute, or adds a condition to an item.
var testAttributePattern = check.CompileRegexpLazily(`(?m)^-\s*#\[.*\btest\b|^\+\s*#!?\[cfg\(([^t]|t[^e])`)

// editsTestAttribute reports whether file, which may be a source file with tests in it, could have lost a test.
func editsTestAttribute(file *git.File) bool {
	return file.Status != git.Added && slices.ContainsFunc(file.Hunks, func(hunk *sdk.Hunk) bool { return testAttributePattern().Match(hunk.Text) })
}

// isLineKept reports whether the change edits the test file of location, and leaves that line of the base in it.
func (t *testTree) isLineKept(location lang.Span) bool {
	file := t.findChangedFile(location.Path)
	_, isRemoved := findRemovingEdit(file, location.StartLine)
	return file != nil && file.Status != git.Deleted && !isRemoved
}

// findRemovingEdit returns the edit of file, which may be nil, that removes baseLine.
func findRemovingEdit(file *git.File, baseLine int) (_ git.Edit, isRemoved bool) {
	if file == nil {
		return git.Edit{}, false
	}
	for _, edit := range file.Edits() {
		if edit.BaseStartLine <= baseLine && baseLine < edit.BaseStartLine+edit.RemovedCount {
			return edit, true
		}
	}
	return git.Edit{}, false
}

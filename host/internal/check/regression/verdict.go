package regression

import (
	"github.com/proven/proven/host/internal/lang"
	"github.com/proven/proven/host/internal/result"
)

// testEdit is what a change does to a test of the base.
type testEdit string

const (
	// testUnchanged still runs, and only the configuration was edited.
	testUnchanged testEdit = "keeps"
	// testRewritten still runs, perhaps under another name or with other cases.
	testRewritten testEdit = "rewrites"
	// testReplaced was deleted, and an unlike test that runs has its lines.
	testReplaced testEdit = "replaces"
	// testSkipped is still declared, and is reported as skipped or as expected to fail.
	testSkipped testEdit = "skips"
	// testDisabled is still declared, and is not collected or checks nothing.
	testDisabled     testEdit = "disables"
	testCommentedOut testEdit = "comments out"
	testDeleted      testEdit = "deletes"
)

// getVerb returns the verb of a finding's title. Stored dismissals depend on it.
func (e testEdit) getVerb() string {
	switch e {
	case testCommentedOut:
		return string(testDisabled)
	case testReplaced:
		return string(testRewritten)
	}
	return string(e)
}

// testAccount holds all that decides the result of one test that passes on the base and does not fail on the head.
type testAccount struct {
	edit testEdit
	// restoredState is the outcome of the base's version of the test on the head's source.
	restoredState lang.TestState
	// isCodeRemoved is set if the change removes the code that the test checks, and
	// isCodeUntested if no test of the head executes the changed code on which it fails.
	isCodeRemoved, isCodeUntested bool
}

// decideSeverity returns the severity with which a test is reported, or "" if it is not. A note is a behaviour change.
func decideSeverity(a testAccount) result.Severity {
	switch {
	case a.restoredState == lang.Passed || a.edit == testUnchanged:
		return ""
	case a.edit == testSkipped || a.edit == testDisabled:
		return result.Error
	case a.restoredState != lang.Failed || a.isCodeRemoved && a.edit != testRewritten:
		return ""
	case a.edit == testCommentedOut || a.isCodeUntested:
		return result.Error
	case a.edit == testDeleted:
		return result.Warning
	}
	return result.Note
}

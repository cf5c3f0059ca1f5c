package standards

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/result"
)

func TestLoadTableEnforcesNeverLoosen(t *testing.T) {
	const (
		lowerLimit    = "set_cover 'min: 70'; commit Lower; "
		tightenTrunk  = "git checkout -q main; set_cover 'min: 85'; commit Tighten; git checkout -q work; "
		looseBranch   = "git checkout -q -b loose; " + lowerLimit
		commitOnWork  = "git checkout -q work; commit Work"
		commitOnStack = "git checkout -q -b stacked; commit Work"
	)
	for _, c := range []struct {
		// script edits a repository whose trunk has the standard cover with min 80.
		name, script string
		options      git.Options
		// expectedStates lists the name, state and limit of each standard.
		expectedStates string
		// expectedLoosening and expectedNotice are substrings of a loosening and of a standards/loosened notice.
		expectedLoosening, expectedNotice string
		expectedLimitsStatus              string
	}{
		{name: "tighter limit", script: "set_cover 'min: 82'", expectedStates: "cover unmeasured 82"},
		{name: "lower limit", script: "set_cover 'min: 70'", expectedLoosening: "from min 80 to min 70"},
		{name: "flipped bound", script: "set_cover 'max: 80'", expectedLoosening: "flips it from min 80 to max 80"},
		{name: "made optional", script: "set_cover 'min: 80, required: false'", expectedLoosening: "from required to optional"},
		{name: "made on-demand", script: "set_cover 'min: 80, required: false, measure: on-demand'", expectedLoosening: "to deferred"},
		{name: "renamed", script: "echo 'standards: {other: {run: sh measure.sh, min: 80}}' >proven.yaml",
			expectedStates: "cover loosened 80, other unmeasured 80", expectedLoosening: "renames it to other"},
		{name: "--base after the edit", script: lowerLimit, options: git.Options{Base: "HEAD"}, expectedLoosening: "to min 70"},
		{name: "--staged after the edit", script: lowerLimit, options: git.Options{StagedOnly: true}, expectedLoosening: "to min 70"},
		{name: "skip-worktree copy", script: lowerLimit + "git update-index --skip-worktree proven.yaml; set_cover 'min: 80'", expectedLoosening: "to min 70"},
		{name: "untracked copy", script: "git rm -q --cached proven.yaml; echo proven.yaml >.gitignore; commit Untrack", expectedLoosening: "deletes it"},
		{name: "no merge base", script: "git checkout -q --orphan orphan; " + lowerLimit, options: git.Options{Base: "HEAD"}, expectedLoosening: "no merge base with main"},

		{name: "stale branch", script: tightenTrunk + "set_cover 'min: 80.0, timeout: 1m'", expectedStates: "cover unmeasured 85"},
		{name: "stale branch with a weaker edit", script: tightenTrunk + "set_cover 'min: 81'", expectedStates: "cover loosened 85", expectedLoosening: "from min 85 to min 81"},

		{name: "trunk checked out", script: "git checkout -q main; set_cover 'min: 60'", expectedStates: "cover unmeasured 60", expectedNotice: "to min 60"},
		{name: "deleted on the trunk", script: "git checkout -q main; rm proven.yaml", expectedStates: "none", expectedNotice: "deletes it"},
		{name: "pushed to the trunk", script: "git checkout -q main; " + lowerLimit, options: git.Options{Base: "HEAD~1"}, expectedStates: "cover unmeasured 70", expectedNotice: "to min 70"},
		{name: "trunk in a pull request", script: "git checkout -q main; set_cover 'min: 60'", options: git.Options{CI: git.CI{TargetBranch: "main"}}, expectedLoosening: "to min 60"},
		{name: "main of another remote", script: lowerLimit + "git update-ref refs/remotes/fork/main HEAD", options: git.Options{Head: "fork/main"}, expectedLoosening: "to min 70"},
		{name: "CI variable names the trunk", script: lowerLimit + "git checkout -q --detach", options: git.Options{CI: git.CI{Branch: "main"}}, expectedLoosening: "to min 70"},
		{name: "unresolved trunk", script: "git branch -m main other", options: git.Options{Base: "HEAD"}, expectedStates: "cover unmeasured 80", expectedLimitsStatus: result.LimitsUnverified},

		{name: "--trunk with a lower limit", script: looseBranch + commitOnWork, options: git.Options{Trunk: "loose"}, expectedLoosening: "via --trunk loose"},
		{name: "--trunk below a stacked branch", script: looseBranch + commitOnStack, options: git.Options{Trunk: "loose"}, expectedLoosening: "via --trunk loose"},
		{name: "--trunk unresolved", script: lowerLimit, options: git.Options{Trunk: "missing", Base: "HEAD"}, expectedLoosening: "to min 70", expectedLimitsStatus: result.LimitsUnverified},
		{name: "--trunk without the standard", script: "git checkout -q -b loose; rm proven.yaml; commit Remove; " + commitOnWork, options: git.Options{Trunk: "loose"}, expectedLoosening: "deletes it"},
		{name: "--trunk is a release branch", script: "git branch release; " + tightenTrunk + "set_cover 'min: 82'", options: git.Options{Trunk: "release"}, expectedStates: "cover unmeasured 82"},
		{name: "--trunk is a copy of main", script: looseBranch + "git update-ref refs/remotes/upstream/main HEAD; " + commitOnStack,
			options: git.Options{Trunk: "upstream/main"}, expectedStates: "cover unmeasured 70", expectedNotice: "loosens cover"},
		{name: "pull request target", script: looseBranch + commitOnStack, options: git.Options{CI: git.CI{TargetBranch: "loose"}}, expectedStates: "cover unmeasured 70", expectedNotice: "loosens cover"},
		{name: "pull request target is the head", script: looseBranch, options: git.Options{CI: git.CI{TargetBranch: "loose"}},
			expectedStates: "cover unmeasured 70", expectedNotice: "loosens cover", expectedLimitsStatus: result.LimitsUnverified},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			dir := createRepo(t, "set_cover 'min: 80'")
			runShell(t, dir, c.script)
			table := loadTestTable(t, dir, c.options)
			summary := table.BuildSummary()

			var states []string
			for _, s := range summary.Standards {
				states = append(states, fmt.Sprint(s.Name, " ", s.State, " ", s.Limit))
			}
			if actual, expected := cmp.Or(strings.Join(states, ", "), "none"), cmp.Or(c.expectedStates, "cover loosened 80"); actual != expected {
				t.Errorf("states = %q, expected %q", actual, expected)
			}
			if actual := strings.Join(table.Loosenings, "\n"); (actual == "") != (c.expectedLoosening == "") || !strings.Contains(actual, c.expectedLoosening) {
				t.Errorf("Loosenings = %q, expected %q", actual, c.expectedLoosening)
			}
			if hasDiagnostic(table.Diagnostics, result.CodeStandardLoosened, c.expectedNotice) != (c.expectedNotice != "") {
				t.Errorf("Diagnostics = %v, expected the notice %q", table.Diagnostics, c.expectedNotice)
			}
			if expected := cmp.Or(c.expectedLimitsStatus, result.LimitsVerified); summary.StandardsLimits != expected {
				t.Errorf("StandardsLimits = %q, expected %q", summary.StandardsLimits, expected)
			}
		})
	}
}

package standards

import (
	"strings"
	"testing"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/statedir"
)

// jobProject has a job that requires src/price.sh to print 5, and src to have no TODO outside the files in .todoignore.
const jobProject = `mkdir src scripts
echo 'jobs: {check: {run: sh check.sh, inputs: [src]}}' >proven.yaml
printf 'set -e\ntest "$(sh src/price.sh)" = 5\nsh scripts/todo.sh\n' >check.sh
echo 'touch .todoignore; ! grep -rl TODO src | grep -vxFf .todoignore' >scripts/todo.sh
printf '# Prints the price.\necho 5\n' >src/price.sh
echo 'print(1)' >src/app.py
`

func TestMeasureRunsBaseVersionOfJobTooling(t *testing.T) {
	const breakPrice, addTODO = "echo 'echo 6' >src/price.sh; ", "echo '# TODO' >>src/app.py; "
	for _, c := range []struct{ name, base, head, expectedFailure, expectedNotice string }{
		{name: "masked exit code", head: breakPrice + "echo 'exit 0' >check.sh", expectedFailure: "with check.sh as the base has it"},
		{name: "weakened helper", head: addTODO + "echo true >scripts/todo.sh", expectedFailure: "with scripts/todo.sh as"},
		{name: "weakened ambiguous helper", base: "mv scripts/todo.sh run.sh; echo 'sh run.sh' >check.sh", head: addTODO + "echo true >run.sh", expectedFailure: "with run.sh as"},
		{name: "new configuration file", head: addTODO + "echo src/app.py >.todoignore", expectedFailure: "with .todoignore as"},
		{name: "configuration named in a new comment", base: "touch .todoignore",
			head: "echo '# TODO .todoignore' >>src/app.py; echo src/app.py >.todoignore", expectedFailure: "with .todoignore as"},
		{name: "scripts replaced by a symlink", head: addTODO + "rm -r scripts; mkdir other; echo true >other/todo.sh; ln -s other scripts", expectedFailure: "scripts/todo.sh"},
		{name: "masked behind a rename", expectedFailure: "with check.sh as",
			head: addTODO + `git mv src/price.sh src/cost.sh; echo 'test "$(sh src/cost.sh)" = 5' >check.sh`},

		{name: "extended script", head: "echo 'test -f src/app.py' >>check.sh; echo 'print(2)' >src/app.py", expectedNotice: "hides no failure"},
		{name: "weakened with nothing to hide", head: "echo 'exit 0' >check.sh", expectedNotice: "hides no failure"},
		{name: "renamed file", head: `git mv src/price.sh src/cost.sh; echo 'test "$(sh src/cost.sh)" = 5' >check.sh`, expectedNotice: "hides no failure"},
		{name: "removed feature", head: "rm src/price.sh; echo 'sh scripts/todo.sh' >check.sh", expectedNotice: "hides no failure"},
		{name: "new expected value", head: breakPrice + `echo 'test "$(sh src/price.sh)" = 6' >check.sh`, expectedNotice: "each version fails on the other's source"},
		{name: "repaired script", base: "echo 'exit 2' >check.sh", head: "echo true >check.sh; echo 'print(2)' >src/app.py", expectedNotice: "does not pass on the base either"},
		{name: "new job", base: "rm proven.yaml", head: breakPrice + "echo 'jobs: {check: sh check.sh}' >proven.yaml; echo true >check.sh"},
		{name: "the program's own settings", base: "echo a=5 >app.ini; echo '. ./app.ini; echo $a' >src/price.sh",
			head: "echo b=5 >>app.ini; echo '. ./app.ini; echo $b' >src/price.sh"},
		{name: "the program's own library", base: "echo a=5 >scripts/lib.sh; echo '. scripts/lib.sh; echo $a' >src/price.sh",
			head: "echo b=5 >>scripts/lib.sh; echo '. scripts/lib.sh; echo $b' >src/price.sh"},
		{name: "new dependency", base: `echo '{}' >package.json; echo '! grep -q import src/app.py || grep -q lib package.json' >check.sh`,
			head: `echo 'import lib' >src/app.py; echo '{"dependencies": {"lib": "1"}}' >package.json`},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			dir := createRepo(t, jobProject+c.base)
			runShell(t, dir, c.head)
			table := loadTestTable(t, dir, git.Options{})
			if len(table.checks) == 0 { // loadTestTable reads only the trunk's policy
				table.checks = []*check{{name: "check", isJob: true, isRequired: true, Command: "sh check.sh", isNewJob: len(listNewJobs(table.change)) == 1}}
			}
			stageResult := measureTable(t, table, Options{})
			if failures := strings.Join(stageResult.Failures, "\n"); !strings.Contains(failures, c.expectedFailure) || (failures == "") != (c.expectedFailure == "") {
				t.Errorf("Failures = %q, expected %q", failures, c.expectedFailure)
			}
			if hasDiagnostic(stageResult.Diagnostics, result.CodeStandardEdited, c.expectedNotice) != (c.expectedNotice != "") {
				t.Errorf("Diagnostics = %v, expected %q", stageResult.Diagnostics, c.expectedNotice)
			}
		})
	}
}

func TestMeasureRunsBaseVersionOfStandardConfiguration(t *testing.T) {
	const project = `mkdir src; touch src/a src/b; echo none >.omit; echo 1 >weight.txt
echo 'echo PROVEN_METRIC cover $(($(ls src | grep -cvxFf .omit) * $(cat weight.txt)))' >measure.sh
set_cover 'max: 3'`
	for _, c := range []struct{ name, head, expected string }{
		{"omitted files", `touch src/c src/d; printf 'c\nd\n' >.omit`, "cover missed 4"},
		{"omitted within the limit", "touch src/c; echo c >.omit", "cover met 2"},
		{"omitted behind a tighter limit", `touch src/c src/d; printf 'a\nc\nd\n' >.omit; set_cover 'max: 1'`, "cover missed 4"},
		{"omitted old files and a tighter limit", "echo a >.omit; set_cover 'max: 1'", "cover met 1"},
		{"measured data", "echo 0 >weight.txt; touch src/c src/d", "cover met 0"},
		{"file renamed with the script", "git mv weight.txt factor.txt; sed s/weight/factor/ measure.sh >new; mv new measure.sh", "cover met 2"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			dir := createRepo(t, project)
			runShell(t, dir, c.head)
			table := loadTestTable(t, dir, git.Options{})
			measureTable(t, table, Options{})
			if actual := formatOutcomes(table); actual != c.expected {
				t.Errorf("outcomes = %q, expected %q", actual, c.expected)
			}
		})
	}
}

func TestMeasureDoesNotReplayOutcomeOfEditedTooling(t *testing.T) {
	dir, stateDir := createRepo(t, jobProject), statedir.Dir(t.TempDir())
	runShell(t, dir, "echo src/app.py >.todoignore; commit Ignore; echo '# TODO' >>src/app.py; commit Work")
	for _, c := range []struct{ base, expected string }{{"HEAD~1", "check passed"}, {"", "check failed"}} {
		table := loadTestTable(t, dir, git.Options{Base: c.base})
		measureTable(t, table, Options{StateDir: stateDir})
		table.SaveMeasurements(stateDir)
		if actual := formatOutcomes(table); actual != c.expected {
			t.Errorf("outcomes against the base %q = %q, expected %q", c.base, actual, c.expected)
		}
	}
}

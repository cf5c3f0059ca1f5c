package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/proven/proven/host/internal/testtool"
)

func readTextFile(u *fixture, path ...string) string {
	content, err := os.ReadFile(filepath.Join(path...))
	u.requireNoError(err)
	return string(content)
}

func readActionSteps(u *fixture) []map[string]any {
	var action struct {
		Runs struct{ Steps []map[string]any }
	}
	u.requireNoError(yaml.Unmarshal([]byte(readTextFile(u, projectRoot, "action.yml")), &action))
	return action.Runs.Steps
}

func TestActionPassesActionlint(t *testing.T) {
	t.Parallel()
	actionlint, u := testtool.RequireProgram(t, "actionlint"), newFixture(t, nil)
	// actionlint checks an action's inputs, but its steps only in a workflow.
	stringInput := map[string]string{"type": "string"}
	asWorkflow, err := yaml.Marshal(map[string]any{
		"on":   map[string]any{"workflow_call": map[string]any{"inputs": map[string]any{"token": stringInput, "fail-on": stringInput, "model": stringInput, "config": stringInput}}},
		"jobs": map[string]any{"steps": map[string]any{"runs-on": "ubuntu-latest", "steps": readActionSteps(u)}},
	})
	u.requireNoError(err)
	u.writeFiles(map[string]string{
		"action.yml": readTextFile(u, projectRoot, "action.yml"), ".github/workflows/steps.yml": string(asWorkflow),
		".github/workflows/proven.yml": strings.Replace(readTextFile(u, projectRoot, "setups/github.yml"), "OWNER/proven@main", "./", 1),
	})
	u.runCommand(actionlint)
}

func TestActionWritesSummaryAndSARIF(t *testing.T) {
	t.Parallel()
	u := newFixture(t, nil)
	u.writeFiles(map[string]string{"a.txt": firstSecret})
	u.requireNoError(os.Mkdir(filepath.Join(u.workDir, "proven"), 0o755))
	u.requireNoError(os.Symlink(binDir, filepath.Join(u.workDir, "proven", "bin")))
	for _, step := range readActionSteps(u) {
		if step["id"] == "review" {
			u.writeFiles(map[string]string{"../step.sh": step["run"].(string)})
		}
	}
	u.runExpectingExitCode(1, "GITHUB_ACTIONS=true FAIL_ON=error RUNNER_TEMP="+u.workDir+" GITHUB_OUTPUT=../outputs GITHUB_STEP_SUMMARY=../summary bash -eo pipefail ../step.sh")
	_, sarif, _ := strings.Cut(strings.Fields(readTextFile(u, u.workDir, "outputs"))[1], "sarif=")
	if !strings.Contains(readTextFile(u, u.workDir, "summary"), "Proven: fail") || !strings.Contains(readTextFile(u, sarif), `"uri": "a.txt"`) {
		t.Error("the step's summary or its SARIF lacks the finding")
	}
}

func TestGitLabJobReviewsForkAgainstTargetBranch(t *testing.T) {
	t.Parallel()
	u := newFixture(t, nil)
	var jobs map[string]struct{ Script []string }
	u.requireNoError(yaml.Unmarshal([]byte(readTextFile(u, projectRoot, "setups/gitlab-ci.yml")), &jobs))
	u.runCommand("git clone -q --bare . ../target.git")
	u.writeFiles(map[string]string{"a.txt": firstSecret})
	u.runCommand("git add a.txt")
	u.runCommand("git commit -q -m Add")
	u.runCommand("git clone -q --bare . ../fork.git")
	u.runCommand("git remote add origin ../fork.git")
	u.runCommand("git push -q origin HEAD:main")
	script := slices.DeleteFunc(jobs["proven"].Script, func(line string) bool { return strings.Contains(line, "mkdir") || strings.Contains(line, "curl") })
	u.writeFiles(map[string]string{"../job.sh": strings.ReplaceAll(strings.Join(script, "\n"), "/tmp/proven/", "")})
	u.runExpectingExitCode(1, "GITLAB_CI=true CI_PROJECT_ID=2 CI_MERGE_REQUEST_PROJECT_ID=1 CI_MERGE_REQUEST_PROJECT_URL=../target CI_MERGE_REQUEST_TARGET_BRANCH_NAME=main sh -e ../job.sh")
	if !strings.Contains(readTextFile(u, u.repoDir, "proven.html"), "a.txt:1") {
		t.Error("the report lacks the finding")
	}
}

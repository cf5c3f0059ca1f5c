package git

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDetectCI(t *testing.T) {
	eventPath := filepath.Join(t.TempDir(), "event.json")
	if err := os.WriteFile(eventPath, []byte(`{"before": "abc"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		name     string
		env      map[string]string
		expected CI
	}{
		{"outside CI", nil, CI{}},
		{"GitHub pull request", map[string]string{"GITHUB_BASE_REF": "main", "GITHUB_HEAD_REF": "work"}, CI{TargetBranch: "main", Branch: "work"}},
		{"Azure pull request", map[string]string{"SYSTEM_PULLREQUEST_TARGETBRANCH": "refs/heads/main"}, CI{TargetBranch: "main"}},
		{"GitHub push", map[string]string{"GITHUB_EVENT_NAME": "push", "GITHUB_REF_NAME": "main", "GITHUB_EVENT_PATH": eventPath}, CI{Branch: "main", PreviousCommit: "abc"}},
		{"GitHub push without event", map[string]string{"GITHUB_EVENT_NAME": "push"}, CI{PreviousCommit: "HEAD^"}},
		{"GitLab push", map[string]string{"CI_COMMIT_BRANCH": "main", "CI_COMMIT_BEFORE_SHA": "abc"}, CI{Branch: "main", PreviousCommit: "abc"}},
		{"GitLab schedule", map[string]string{"CI_PIPELINE_SOURCE": "schedule", "CI_COMMIT_BEFORE_SHA": "abc"}, CI{}},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, name := range targetBranchVariables {
				t.Setenv(name, "")
			}
			for _, variable := range os.Environ() {
				if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "GITHUB_") || strings.HasPrefix(name, "CI_") {
					t.Setenv(name, "")
				}
			}
			for name, value := range c.env {
				t.Setenv(name, value)
			}
			if actual := DetectCI(); actual != c.expected {
				t.Errorf("DetectCI() = %+v, expected %+v", actual, c.expected)
			}
		})
	}
}

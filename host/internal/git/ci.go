package git

import (
	"encoding/json"
	"os"
	"strings"
)

// targetBranchVariables hold a pull request's target branch in GitHub, Gitea and Forgejo Actions, GitLab, Bitbucket,
// Azure, Jenkins, Buildkite and Woodpecker.
var targetBranchVariables = []string{
	"GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "BITBUCKET_PR_DESTINATION_BRANCH",
	"SYSTEM_PULLREQUEST_TARGETBRANCH", "CHANGE_TARGET", "BUILDKITE_PULL_REQUEST_BASE_BRANCH", "CI_COMMIT_TARGET_BRANCH",
}

// CI holds the branch information that a CI system provides in environment variables.
type CI struct {
	// TargetBranch is the branch that a pull request would merge into.
	TargetBranch string
	// Branch is the pull request's source branch, or the branch that was pushed to.
	Branch string
	// PreviousCommit is the commit that Branch pointed to before a push; it is all zeros for a new branch.
	PreviousCommit string
}

// DetectCI reads the environment. Outside CI it returns the zero value.
func DetectCI() CI {
	ci := CI{
		TargetBranch: strings.TrimPrefix(getFirstEnv(targetBranchVariables...), "refs/heads/"),
		Branch:       strings.TrimPrefix(getFirstEnv("GITHUB_HEAD_REF", "GITHUB_REF_NAME", "GITHUB_REF", "CI_COMMIT_BRANCH", "CI_COMMIT_REF_NAME"), "refs/heads/"),
	}
	switch source := os.Getenv("CI_PIPELINE_SOURCE"); {
	case ci.TargetBranch != "":
	case os.Getenv("GITHUB_EVENT_NAME") == "push":
		// If the event cannot be read, assume that only the last commit was pushed.
		event := struct{ Before string }{"HEAD^"}
		payload, _ := os.ReadFile(os.Getenv("GITHUB_EVENT_PATH"))
		_ = json.Unmarshal(payload, &event)
		ci.PreviousCommit = event.Before
	case source == "push" || source == "":
		ci.PreviousCommit = os.Getenv("CI_COMMIT_BEFORE_SHA")
	}
	return ci
}

func getFirstEnv(names ...string) string {
	for _, name := range names {
		if value := os.Getenv(name); value != "" {
			return value
		}
	}
	return ""
}

package main

import (
	"testing"

	"github.com/proven/proven/host/internal/forge/forgetest"
)

func TestCommentHasPullRequestLineWhenTargetHasMoved(t *testing.T) {
	t.Parallel()
	const content = "a\nb\nc\nd\ne\n"
	repo := forgetest.ServerFactories["github"](t).NewRepo(t, "shop", map[string]string{"keys.txt": content})
	head := repo.PushFiles("work", map[string]string{"keys.txt": content + firstSecret})
	p := pullRequestFixture{t, repo.OpenPullRequest("work", "Add a key")}
	p.RunGit("checkout", "-q", "--detach", "origin/main")
	p.CommitFiles(map[string]string{"keys.txt": "x\ny\n" + content})
	p.RunGit("push", "-q", "origin", "HEAD:refs/heads/main")

	out := p.runReview(1, p.buildCIEnv(head, repo.Tokens[forgetest.Bot]), "--post")
	p.requireContains(out, "keys.txt:6", "the merge of the change with origin/main")
	if _, inline := p.ListPostedComments(); len(inline) != 1 || inline[0].Path != "keys.txt" || inline[0].Line != 6 {
		t.Fatalf("the comments are %+v, expected one at keys.txt:6", inline)
	}
}

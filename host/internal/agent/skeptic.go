package agent

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/llm"
)

// skepticResponse is the Skeptic's JSON response.
type skepticResponse struct {
	IsRefuted bool   `json:"refuted"`
	Reason    string `json:"reason"`
	Quote     string `json:"quote"`
}

// runSkeptic lets the Skeptic refute an unproved claim. For a proved claim, it reports whether the behaviour
// is intended, which requires a quote that the host finds in the stated intent.
func (v *claimVerifier) runSkeptic(ctx context.Context) (isIntended bool, err error) {
	if v.Proof != "" && v.testResult.Crashed {
		v.traceEvent("skeptic", "not asked: the test crashes, and a crash cannot be downgraded")
		return false, nil
	}
	var response skepticResponse
	if err := v.queryModel(ctx, v.buildSkepticPrompt(ctx), &response); err != nil {
		return false, err
	}
	response.Reason = fmt.Sprintf("%.2000s", response.Reason)
	if !response.IsRefuted {
		v.traceEvent("skeptic", "did not refute it. %s", response.Reason)
	} else if v.Proof == "" {
		v.Refuted, v.Reason = true, strings.TrimSuffix("refuted: "+response.Reason, ": ")
		v.traceEvent("skeptic", "%s", v.Reason)
	} else if quote := response.findQuote(v.loadIntentStatements()); quote != "" {
		isIntended, v.Fix, v.Reason = true, nil, fmt.Sprintf("the behaviour is intended, as the change says %q: %s", quote, response.Reason)
		v.traceEvent("skeptic", "%s", v.Reason)
	} else {
		v.traceEvent("skeptic", "objected, but quoted nothing from the stated intent, so the proof stands: %s", response.Reason)
	}
	return isIntended, nil
}

func (v *claimVerifier) buildSkepticPrompt(ctx context.Context) *promptBuilder {
	task := lookUpTask("unproven")
	if v.Proof != "" {
		task = lookUpTask("proved")
	}
	builder := v.newClaimPrompt(loadRole("skeptic", "skeptic", "refuted"), task)
	siblingFiles := slices.DeleteFunc(slices.Clone(v.Change.Files), func(f *git.File) bool { return path.Dir(f.Path) != path.Dir(string(v.Path)) })
	builder.addSection("intent", strings.Join(v.listIntentStatements(v.listRelevantCommits(ctx), siblingFiles), "\n"), llm.SectionContent, builder.remainingBytes/3)
	if v.testResult.Outcome != "" {
		builder.addSection("test", formatTest(v.test), llm.SectionContent, builder.remainingBytes/3)
		builder.addSection("output", fmt.Sprintf("The test %s.\n%s", v.testResult.Outcome, v.testResult.Evidence.Output), llm.SectionOutput, builder.remainingBytes/4)
	}
	v.addSource(builder)
	return builder
}

// listRelevantCommits returns the commits that modify the claim's file, so that a push to another file leaves
// the prompt unchanged. If there are none, it returns all commits.
func (v *claimVerifier) listRelevantCommits(ctx context.Context) []git.Commit {
	c := v.Change
	if len(c.Commits) < 2 || c.Base == "" {
		return c.Commits
	}
	ids, _ := c.Repo.Run(ctx, "rev-list", "--full-history", c.Head, "^"+c.Base, "--", ":(top,literal)"+string(v.Path))
	return slices.DeleteFunc(slices.Clone(c.Commits), func(commit git.Commit) bool { return ids != "" && !strings.Contains(ids, commit.ID) })
}

// listIntentStatements returns the --intent text, the pull request description, the messages of commits, and
// the tests and doc comments that were added to files.
func (o *Orchestrator) listIntentStatements(commits []git.Commit, files []*git.File) []string {
	statements := []string{o.IntentText, o.PullRequestText}
	for _, commit := range commits {
		statements = append(statements, commit.Message)
	}
	for _, f := range files {
		statements = append(statements, o.sourceReader.ExtractIntent(f))
	}
	return removeEmptyStrings(statements)
}

// findQuote returns the response's quote if one of statements contains it. If Quote is empty, the candidates
// are the quoted strings in Reason and Reason itself.
func (r skepticResponse) findQuote(statements []string) string {
	quotes := []string{r.Quote}
	if r.Quote == "" {
		quotes = append(regexp.MustCompile(`"[^"]+"|“[^”]+”|\B'[^']+'\B`).FindAllString(r.Reason, -1), r.Reason)
	}
	for _, quote := range quotes {
		quote = strings.Trim(quote, "\"“”' \n")
		words := normalizeWords(quote)
		if slices.ContainsFunc(statements, func(statement string) bool {
			// A short quote could match any text, so it counts only if it is the whole first line.
			subject, _, _ := strings.Cut(statement, "\n")
			return strings.Count(words, " ") > 3 && len(words) >= 12 && strings.Contains(normalizeWords(statement), words) ||
				strings.Count(words, " ") > 2 && words == normalizeWords(subject)
		}) {
			return quote
		}
	}
	return ""
}

// normalizeWords lowercases text, strips punctuation and comment markers, and surrounds each word with spaces,
// so that a quote can match across wrapped lines.
func normalizeWords(text string) string {
	words := strings.Fields(strings.ToLower(text))
	for i := range words {
		words[i] = strings.Trim(words[i], "/*#.,;:\"'`")
	}
	return " " + strings.Join(removeEmptyStrings(words), " ") + " "
}

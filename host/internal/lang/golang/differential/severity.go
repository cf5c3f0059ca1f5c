package differential

import (
	"context"
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/lang/golang/differential/harness"
	"github.com/proven/proven/host/internal/lang/golang/differential/inputs"
	"github.com/proven/proven/host/internal/lang/golang/differential/program"
	"github.com/proven/proven/host/internal/lang/golang/differential/subject"
	"github.com/proven/proven/host/internal/result"
)

//go:embed phrase_patterns.txt
var phrasePatterns string

// compileSection returns a lazily compiled pattern that matches the phrases of one section of phrase_patterns.txt.
func compileSection(section string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)\b(` + strings.Join(subject.ParseSection(phrasePatterns, section), "|") + `)`)
	})
}

var (
	refactorPattern, behaviourChangePattern, sizePanicPattern = compileSection("refactor"), compileSection("behaviour-change"), compileSection("size-panic")
	negatedPanicPattern, blockingPattern, preconditionPattern = compileSection("negated-panic"), compileSection("blocking"), compileSection("precondition")
)

func documentsPanic(doc string) bool {
	return strings.Contains(strings.ToLower(negatedPanicPattern().ReplaceAllString(doc, "")), "panic")
}

var largeNumberPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d{5}|\de\+?\d\d|Inf|NaN`) })

// explainImplausibility returns the reason why no real caller may pass the input of the crash or hang d, or "".
func (s *search) explainImplausibility(d *difference) string {
	hasLargeNumber := slices.ContainsFunc(d.program.ListPositions(), func(pos program.Position) bool { return largeNumberPattern().MatchString(pos.Text) })
	hasEarlierError := slices.ContainsFunc(d.head.Observations, func(observation harness.Observation) bool {
		return observation.Format == harness.AsError && observation.Text != nilErrorText
	})
	switch {
	case hasLargeNumber && (d.kind == kindHang || sizePanicPattern().MatchString(d.headText)):
		return "the input holds a very large number"
	case hasEarlierError:
		return "an earlier call had returned an error"
	case d.kind == kindHang && d.program.MayCreateCycle():
		return "the input may hold a cycle"
	}
	dropsNilCheck := slices.ContainsFunc(s.listEnteredBlocks(d.trial), func(b *subject.Block) bool { return b.Target.DropsNilCheck })
	involvesNil := strings.Contains(d.headText, "nil") || d.head.Status == harness.Deadlocked // A nil channel blocks forever.
	return s.generator.ExplainImplausibility(d.program, involvesNil && !dropsNilCheck)
}

// assignSeverity returns the severity of d, which is empty for an observation, and a sentence that justifies it. The
// sentences reach model prompts, so rewording them invalidates recordings.
func (s *search) assignSeverity(d *difference, t *generatedTest, isRefactor func() bool) (result.Severity, string) {
	name, doc := d.call.Func.Object.Name(), s.subject.API.FindDoc(d.call.Func)
	switch {
	case d.kind > kindExplicitPanic:
		return "", ""
	case t.usesUnexported:
		return "", "Only the package itself can make this call, and it may never pass such input."
	case d.implausibilityReason != "":
		return "", "A caller may never do this: " + d.implausibilityReason + "."
	case d.kind > kindHang && isRefactor():
		return result.Warning, "Every commit that touched this code calls itself a refactor, a clean-up or a speed-up."
	case d.kind > kindHang:
		return "", ""
	case strings.HasPrefix(name, "Must") || d.kind == kindCrash && documentsPanic(doc) || d.head.Status == harness.Deadlocked && blockingPattern().MatchString(doc):
		return "", name + " says that it may do so."
	case !d.isPublic:
		return result.Warning, "Only this module can make the call, and it may never pass such input."
	case preconditionPattern().MatchString(doc):
		return result.Warning, "The comment on " + name + " sets conditions, which this input may break."
	case d.kind == kindHang && d.head.MayTerminate:
		return result.Warning, "It may only be slow: it waits for what a timer could send, or spends its time in a dependency."
	case d.kind == kindCrash && strings.Contains(d.headText, "out of range") && inputs.SetsSizeField(d.program):
		return result.Warning, "The input sets a struct's lists or numbers by hand, and they may have to agree."
	case d.kind == kindCrash && s.crashesOnBase(d):
		return result.Warning, "The base panics in the same way on other input, so this may be input that the function never took."
	}
	return result.Error, ""
}

// crashesOnBase reports whether the base had the same crash as d on another input: in the same function or, if the head
// moved the code to a new function, under the same call.
func (s *search) crashesOnBase(d *difference) bool {
	isMoved := slices.ContainsFunc(s.listEnteredBlocks(d.trial), func(b *subject.Block) bool {
		return b.Target.Base == nil && strings.HasSuffix(formatCrashSignature(d.head), "."+b.Target.Head.Func.Name.Name)
	})
	return s.baseCrashes[formatCrashSignature(d.head)] || isMoved && s.baseCrashes[formatCallSignature(d.call.Func, d.head)]
}

func formatCallSignature(call *program.Func, out harness.Outcome) string {
	return normalizeMessage(out.Message) + " under " + call.Key
}

// isDeclaredRefactor reports whether every commit that touched the targets of blocks claims to preserve behaviour.
func isDeclaredRefactor(ctx context.Context, c *git.Change, blocks []*subject.Block) bool {
	claimsRefactor := func(commit git.Commit) bool {
		return refactorPattern().MatchString(commit.Subject()) && !behaviourChangePattern().MatchString(commit.Subject())
	}
	others := slices.DeleteFunc(slices.Clone(c.Commits), claimsRefactor)
	if len(others) == len(c.Commits) {
		return false
	}
	checked := map[*subject.Target]bool{}
	for _, block := range blocks {
		if !checked[block.Target] && isTouchedBy(ctx, c, block.Target, others) {
			return false
		}
		checked[block.Target] = true
	}
	return true
}

// isTouchedBy reports whether uncommitted changes or one of commits may have changed the behaviour of t.
func isTouchedBy(ctx context.Context, c *git.Change, t *subject.Target, commits []git.Commit) bool {
	if t.Base == t.Head { // Only a constant or variable that t uses has changed.
		return c.IsDirty || len(commits) > 0
	}
	committed, _ := c.Repo.LookupEntry(c.Head, t.Head.Path)
	if current, err := c.Repo.LookupEntry(c.HeadTree, t.Head.Path); err != nil || current.ID != committed.ID {
		return true
	} else if len(commits) == 0 {
		return false
	}
	log, err := c.Repo.Run(ctx, "log", "--format=%H", "--no-patch", "--no-show-signature", fmt.Sprintf("-L%d,%d:%s", t.Head.StartLine, t.Head.EndLine, t.Head.Path), c.Base+".."+c.Head)
	return err != nil || slices.ContainsFunc(commits, func(commit git.Commit) bool { return strings.Contains(log, commit.ID) })
}

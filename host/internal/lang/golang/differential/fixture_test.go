package differential

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/lang/golang/differential/harness"
	"github.com/proven/proven/host/internal/lang/golang/differential/inputs"
	"github.com/proven/proven/host/internal/lang/golang/differential/program"
	"github.com/proven/proven/host/internal/lang/golang/differential/subject"
)

// fixtureSource has one function for each severity rule. Every function uses the constant that the head changes.
const fixtureSource = `package p

const version = 1

func Parse(s string) int { return version }

func MustParse(s string) int { return version }

// Index panics if s is empty.
func Index(s string) int { return version }

// Acquire waits for a free slot.
func Acquire(s string) int { return version }

// Decode assumes that s is valid.
func Decode(s string) int { return version }

func Send(ch chan int) int { return version }
`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// revision is one commit of a test repository: its subject and the content of p.go. An empty commitSubject leaves it uncommitted.
type revision struct{ commitSubject, source string }

// newChange commits baseSource on main and revisions on a branch, and returns the change between them.
func newChange(t *testing.T, baseSource string, revisions ...revision) *git.Change {
	dir, ctx := must(filepath.EvalSymlinks(t.TempDir())), t.Context()
	runGit := func(args ...string) {
		must(git.RunCommand(git.NewCommand(ctx, dir, append(strings.Fields("-c user.name=T -c user.email=t@example.com -c commit.gpgsign=false"), args...)...)))
	}
	runGit("init", "-q", "--template=", "-b", "main")
	must(0, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module example.com/p\n\ngo 1.21\n"), 0o644))
	for i, r := range append([]revision{{"Start", baseSource}}, revisions...) {
		must(0, os.WriteFile(filepath.Join(dir, "p.go"), []byte(r.source), 0o644))
		if r.commitSubject != "" {
			runGit("add", ".")
			runGit("commit", "-qm", r.commitSubject)
		}
		if i == 0 {
			runGit("checkout", "-qb", "work")
		}
	}
	repo := must(git.Open(ctx, dir))
	t.Cleanup(repo.Close)
	commits := must(repo.ResolveRange(ctx, git.Options{}))
	must(0, commits.FindBase(ctx))
	return must(commits.ReadChange(ctx))
}

// newFixtureSearch returns a search over fixtureSource whose workers have block tables but no processes.
func newFixtureSearch(t *testing.T) *search {
	change := newChange(t, fixtureSource, revision{"Edit", strings.Replace(fixtureSource, "version = 1", "version = 2", 1)})
	sub := must(subject.FindSubjects(t.Context(), change, ".", must(subject.ReadEdits(change)), func(ctx context.Context, args ...string) ([]byte, error) {
		command := exec.CommandContext(ctx, "go", append([]string{"list"}, args...)...)
		command.Dir = change.Repo.Root
		return command.Output()
	}))[0]
	must(0, sub.LoadPackages(t.Context()))
	s := newSearch(&workerPair{}, sub, inputs.New(change, sub))
	s.workers.Head, s.workers.Base = &worker{blocks: must(sub.GenerateWorker(false)).Blocks}, &worker{blocks: must(sub.GenerateWorker(true)).Blocks}
	return s
}

// newCall returns a program that calls the fixture's function name with text, or with a zero value if it takes no string.
func newCall(s *search, name, text string) program.Program {
	f := s.subject.API.LookupSymbol(s.subject.Packages[0].Types.Scope().Lookup(name), nil)
	argument := program.NewZero(f.Params[0])
	if program.IsScalar(f.Params[0]) {
		argument = program.NewLiteral(f.Params[0], text)
	}
	return program.Program{program.NewCall(f, argument)}
}

// newResult returns the outcome of a one-step program that finishes with the given value.
func newResult(format harness.Format, text string) harness.Outcome {
	return harness.Outcome{Step: 1, Blocks: []int{0}, Observations: []harness.Observation{{Format: format, Text: text}}}
}

// newFailure returns the outcome of a program that stops in its first step.
func newFailure(status harness.Status, message string) harness.Outcome {
	return harness.Outcome{Status: status, Message: message, Blocks: []int{0}}
}

package inputs

import (
	"context"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/lang/golang/differential/harness"
	"github.com/proven/proven/host/internal/lang/golang/differential/program"
	"github.com/proven/proven/host/internal/lang/golang/differential/subject"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// loadSubject loads testdata/shapes, after a change to the constant that all its functions use.
func loadSubject(t *testing.T) (*git.Change, *subject.Subject) {
	dir, ctx := must(filepath.EvalSymlinks(t.TempDir())), t.Context()
	must(0, os.CopyFS(dir, os.DirFS("testdata/shapes")))
	must(0, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module example.com/shapes\n\ngo 1.21\n"), 0o644))
	for _, line := range []string{"init -q --template= -b main", "add .", "-c user.name=T -c user.email=t@example.com -c commit.gpgsign=false commit -qm Start"} {
		must(git.RunCommand(git.NewCommand(ctx, dir, strings.Fields(line)...)))
	}
	file := filepath.Join(dir, "shapes.go")
	must(0, os.WriteFile(file, []byte(strings.Replace(string(must(os.ReadFile(file))), "edited = 1", "edited = 2", 1)), 0o644))
	repo := must(git.Open(ctx, dir))
	t.Cleanup(repo.Close)
	span := must(repo.ResolveRange(ctx, git.Options{}))
	must(0, span.FindBase(ctx))
	c := must(span.ReadChange(ctx))
	s := must(subject.FindSubjects(ctx, c, ".", must(subject.ReadEdits(c)), func(ctx context.Context, args ...string) ([]byte, error) {
		cmd := exec.CommandContext(ctx, "go", append([]string{"list"}, args...)...)
		cmd.Dir = dir
		return cmd.Output()
	}))[0]
	must(0, s.LoadPackages(ctx))
	return c, s
}

// generatePrograms returns the seeds, new calls, and many generations of their mutations and shrink candidates.
func generatePrograms(g *Generator) []program.Program {
	all := slices.Clone(g.Seeds)
	for i := range 3000 {
		p := g.GenerateProgram(pickRandom(g, g.EntryPoints))
		if i > 200 {
			p = g.MutateProgram(pickRandom(g, all), pickRandom(g, all))
		}
		if p != nil && i%10 == 0 {
			p = pickRandom(g, ListShrinkCandidates(p))
		}
		if p != nil && p.Size() < 400 {
			all = append(all, p)
		}
	}
	return all
}

func formatProgram(w *program.Writer, p program.Program) string {
	lines, _ := w.FormatStatements(p, harness.ValueRef{AfterStep: len(p.ListSteps()) - 1, Step: -1})
	return strings.Join(lines, "; ")
}

func TestGeneratedPrograms(t *testing.T) {
	c, s := loadSubject(t)
	pkg, g := s.Packages[0], New(c, s)
	programs := generatePrograms(g)

	t.Run("the rows of a test's table become calls", func(t *testing.T) {
		var seeds []string
		for _, seed := range g.Seeds {
			seeds = append(seeds, formatProgram(&program.Writer{LocalPackage: pkg.Types}, seed))
		}
		for _, expected := range []string{`Parse("circle 2", Strict)`, `v1, _ := Parse("square", Loose); v1.Scale(1.5)`} {
			if !slices.Contains(seeds, expected) {
				t.Errorf("%s is not among %q", expected, seeds)
			}
		}
	})
	t.Run("every program is valid Go", func(t *testing.T) {
		w, body := &program.Writer{LocalPackage: pkg.Types}, ""
		for _, p := range programs {
			body += "func _() { " + formatProgram(w, p) + " }\n"
		}
		source := string(must(c.ReadFile("shapes.go"))) + body
		for path, name := range w.Imports {
			if !strings.Contains(source, fmt.Sprintf("\t%q\n", path)) {
				source = strings.Replace(source, "import (", fmt.Sprintf("import (%s %q;", name, path), 1)
			}
		}
		fset, lines, errorCount := token.NewFileSet(), strings.Split(source, "\n"), 0
		config := types.Config{Importer: s, Error: func(err error) {
			if errorCount++; errorCount < 10 {
				t.Errorf("%v\n%s", err, lines[fset.Position(err.(types.Error).Pos).Line-1]) //nolint:errorlint // The type checker reports no other error type.
			}
		}}
		_, _ = config.Check("shapes", fset, []*ast.File{must(parser.ParseFile(fset, "shapes.go", source, 0))}, nil)
	})
	t.Run("the same seed gives the same programs", func(t *testing.T) {
		w := &program.Writer{}
		if repeated := generatePrograms(New(c, s)); !slices.EqualFunc(programs, repeated, func(a, b program.Program) bool { return formatProgram(w, a) == formatProgram(w, b) }) {
			t.Error("two generators disagree")
		}
	})
}

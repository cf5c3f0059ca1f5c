package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/proven/proven/plugins/internal/store"
	"github.com/proven/proven/sdk"
)

const testRepository = "example.com/team/shop"

type fixture struct {
	*engine
	t testing.TB
}

func newFixture(t testing.TB, dir string) fixture {
	return newFixtureWithConfig(t, dir, store.Config{})
}

func newFixtureWithConfig(t testing.TB, dir string, config store.Config) fixture {
	e := &engine{config: config}
	if err := e.openStore(t.Context(), dir); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { e.db.Close() })
	return fixture{e, t}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (f fixture) runCommand(name string, args ...string) string {
	req := &sdk.CommandRequest{Repository: testRepository, Name: name, Actor: "Test", Options: map[string]string{}}
	for _, arg := range args {
		if flag, ok := strings.CutPrefix(arg, "--"); ok {
			req.Options[flag] = "true"
		} else {
			req.Args = append(req.Args, []byte(arg))
		}
	}
	return string(must(f.newCommands().Command(f.t.Context(), req)).Output)
}

func (f fixture) storeMemory(kind sdk.MemoryKind, claim *sdk.Claim, text string) string {
	memories := []*sdk.Memory{{Kind: kind, Claim: claim, Text: text, Source: "Test"}}
	return must(f.Remember(f.t.Context(), &sdk.RememberRequest{Repository: testRepository, Memories: memories})).Ids[0]
}

func (f fixture) matchCode(code string) []*sdk.Memory {
	return must(f.Match(f.t.Context(), &sdk.MatchRequest{Repository: testRepository, Claims: []*sdk.Claim{{Code: code}, {Code: code}}})).Memories
}

func (f fixture) recallTexts(query string) (texts []string) {
	for _, m := range must(f.Recall(f.t.Context(), &sdk.RecallRequest{Repository: testRepository, Query: query})).Memories {
		texts = append(texts, m.Text)
	}
	return texts
}

func (f fixture) assertEqual(actual, expected any) {
	f.t.Helper()
	if fmt.Sprint(actual) != fmt.Sprint(expected) {
		f.t.Fatalf("got %v, expected %v", actual, expected)
	}
}

func TestDismissalRoundTrip(t *testing.T) {
	f := newFixture(t, t.TempDir())
	claim := &sdk.Claim{Id: "f1", Rule: "model", Path: []byte("a \"b\"\\\t\xff é.go"), Line: 7, Title: "t", Message: "m", Code: "c", Scope: "s"}
	f.storeMemory(sdk.MemoryKind_MEMORY_KIND_DISMISSAL, claim, "at first")
	f.storeMemory(sdk.MemoryKind_MEMORY_KIND_DISMISSAL, claim, "on reflection")
	matches := f.matchCode("c")
	f.assertEqual([]any{len(matches), matches[0].Text, proto.Equal(matches[0].Claim, claim)}, []any{1, "on reflection", true})
	f.assertEqual(len(f.matchCode("other code"))+len(f.matchCode("")), 0)
}

func TestClaimsWithSameIDHaveSeparateDismissals(t *testing.T) {
	f := newFixture(t, t.TempDir())
	for _, title := range []string{"may be nil", "races"} {
		f.storeMemory(sdk.MemoryKind_MEMORY_KIND_DISMISSAL, &sdk.Claim{Id: "f1", Rule: "model", Title: title, Code: "c"}, "no")
	}
	f.assertEqual(len(f.matchCode("c")), 2)
}

func TestRefutationRatedWrongIsNotMatched(t *testing.T) {
	f := newFixture(t, t.TempDir())
	claim := &sdk.Claim{Rule: "model", Title: "may be nil", Code: "c"}
	id := f.storeMemory(sdk.MemoryKind_MEMORY_KIND_REFUTATION, claim, "it is checked")
	f.assertEqual(len(f.matchCode("c")), 1)
	f.runCommand("feedback", id, "wrong")
	f.storeMemory(sdk.MemoryKind_MEMORY_KIND_REFUTATION, claim, "it is checked")
	f.assertEqual(len(f.matchCode("c")), 0)
}

func TestRecallReturnsOnlyNotes(t *testing.T) {
	f := newFixture(t, t.TempDir())
	for _, kind := range []sdk.MemoryKind{sdk.MemoryKind_MEMORY_KIND_DISMISSAL, sdk.MemoryKind_MEMORY_KIND_REFUTATION} {
		f.storeMemory(kind, &sdk.Claim{Title: "the cart total overflows", Code: "c"}, "no")
	}
	f.assertEqual(len(f.recallTexts("the cart total overflows")), 0)
	f.runCommand("add", "cart totals are in cents")
	for i := range 9 {
		f.runCommand("add", fmt.Sprint("unrelated rule ", i))
	}
	first := f.recallTexts("func cartTotal() int")
	f.assertEqual([]any{len(first), strings.Contains(fmt.Sprint(first), "in cents")}, []any{5, true})
	f.recallTexts("unrelated rule 0 1 2 3")
	f.assertEqual(f.recallTexts("func cartTotal() int"), first)
}

// The fixture is a store in format 1. Do not regenerate it; add a fixture for each new format.
func TestSQLiteFormat1IsReadable(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "hmem.db"), must(os.ReadFile("testdata/format-1.db")), 0o600); err != nil {
		t.Fatal(err)
	}
	f := newFixture(t, dir)
	f.assertEqual(f.runCommand("export"), string(must(os.ReadFile("testdata/format-1.jsonl"))))
	f.assertEqual(f.matchCode("code-1")[0].Text, "it is read-only")
	f.assertEqual(f.matchCode("code-3")[0].Claim.Scope, "scope-3")
	// The stored index must match the terms that this version extracts from a query.
	for _, word := range []string{"price", "stored", "cents", "naïve", "缓存", "round"} {
		f.assertEqual(strings.Contains(f.runCommand("search", word), "Prices are stored"), true)
	}
	f.assertEqual(len(f.recallTexts("anything")), 3)
}

// BenchmarkStart measures the fixed cost of a review: opening the store and one Match call.
func BenchmarkStart(b *testing.B) {
	for _, n := range []int{0, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			dir, req := b.TempDir(), &sdk.RememberRequest{Repository: testRepository}
			for i := range n {
				claim := &sdk.Claim{Rule: "model", Title: "may be nil", Code: fmt.Sprint(i)}
				req.Memories = append(req.Memories, &sdk.Memory{Kind: sdk.MemoryKind_MEMORY_KIND_REFUTATION, Claim: claim, Text: "it is checked", Source: "review"})
			}
			first := newFixture(b, dir)
			must(first.Remember(b.Context(), req))
			first.db.Close()
			for b.Loop() {
				f := newFixture(b, dir)
				f.matchCode("unknown code")
				f.db.Close()
			}
		})
	}
}

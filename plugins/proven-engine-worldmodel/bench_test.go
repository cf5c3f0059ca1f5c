package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/proven/proven/sdk"
)

func generatePath(i int) string {
	return fmt.Sprintf("internal/package%d/file%d.go", i%2000/10, i%2000)
}

// newTypicalRequest returns a fold request for a review of 4 of 2,000 files, with one claim.
func (f *fixture) newTypicalRequest() *sdk.FoldRequest {
	n := f.reviewCount
	files := []string{generatePath(n), generatePath(n * 7), generatePath(n * 13), generatePath(n * 31)}
	title := fmt.Sprintf("%s does not check %x", newFileRef(fmt.Sprint(n)).ID(), n)
	return f.newFoldRequest(fmt.Sprint("branch", n), strings.Join(files, " "), newVerdict(sdk.Outcome(1+n%3), files[0], title))
}

func (f *fixture) mustFoldReview(req *sdk.FoldRequest) {
	if _, err := f.Fold(f.Context(), req); err != nil {
		f.Fatal(err)
	}
}

// BenchmarkPlugin measures each operation on stores of 1,000 to 100,000 reviews.
func BenchmarkPlugin(b *testing.B) {
	for _, n := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			dir := b.TempDir()
			f := newFixture(b, dir)
			f.db.SetMaxOpenConns(1)
			if _, err := f.db.Exec("PRAGMA synchronous = OFF"); err != nil { // only while populating the store
				b.Fatal(err)
			}
			for range n {
				f.mustFoldReview(f.newTypicalRequest())
			}
			f.db.Close()
			benchmarkCalls(b, f, dir)
		})
	}
}

func benchmarkCalls(b *testing.B, f *fixture, dir string) {
	// As in a review, each call is the first on a newly opened store.
	runBenchmark := func(name string, operation func()) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := f.openStore(b.Context(), dir); err != nil {
					b.Fatal(err)
				}
				operation()
				b.StopTimer()
				f.db.Close()
				b.StartTimer()
			}
		})
	}
	newHistoryCall := func(req *sdk.FoldRequest) func() {
		historyRequest := &sdk.HistoryRequest{Repository: "repo", Branch: "new"}
		for _, file := range req.Change.Files {
			historyRequest.Paths = append(historyRequest.Paths, file.Path)
		}
		return func() {
			if _, err := f.History(b.Context(), historyRequest); err != nil {
				b.Fatal(err)
			}
		}
	}
	var paths []string
	for i := range 50_000 {
		paths = append(paths, fmt.Sprintf("+vendor/example.com/module%d/file%d.go", i/20, i))
	}
	largeRequest := f.newFoldRequest("huge", strings.Join(paths, " "))

	runBenchmark("open", func() {})
	runBenchmark("history", newHistoryCall(f.newTypicalRequest()))
	runBenchmark("history-50000-files", newHistoryCall(largeRequest))
	for _, line := range []string{"reviews limit=20", "file " + generatePath(3), "hotspots limit=20", "stats", "export", "rebuild"} {
		runBenchmark(strings.Fields(line)[0], func() { f.runCommand(line) })
	}
	runBenchmark("fold", func() { f.mustFoldReview(f.newTypicalRequest()) })
	runBenchmark("fold-50000-files", func() {
		largeRequest.Review, largeRequest.Branch = largeRequest.Review+"+", largeRequest.Branch+"+"
		f.mustFoldReview(largeRequest)
	})
}

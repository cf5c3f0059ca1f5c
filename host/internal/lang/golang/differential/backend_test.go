package differential

import (
	"errors"
	"slices"
	"testing"

	"github.com/proven/proven/host/internal/git/gittest"
	"github.com/proven/proven/host/internal/lang"
)

// The request has no workspace, so any attempt to run a command would panic.
func TestFindDifferencesRunsNothingIfDisabled(t *testing.T) {
	change := gittest.NewChange(t,
		gittest.Files{"go.mod": "module p\n", "p.go": "package p\n\nfunc A() int { return 1 }\n"},
		gittest.Files{"p.go": "package p\n\nfunc A() int { return 2 }\n\nfunc B() {}\n"})
	request := lang.DifferentialRequest{Change: change, InputCount: 100, DisabledErr: errors.New("no sandbox")}
	comparisons := must(Backend{}.FindDifferences(t.Context(), request))
	if len(comparisons) != 1 || !errors.Is(comparisons[0].Err, request.DisabledErr) || !slices.Equal(comparisons[0].ChangedNames, []string{"A", "B"}) {
		t.Errorf("got %+v, expected A and B skipped", comparisons)
	}
}

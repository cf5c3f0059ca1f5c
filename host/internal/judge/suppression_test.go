package judge

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/proven/proven/host/internal/git/gittest"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/sdk"
)

// fakeMemory returns all its memories for every request, so that the Judge must check each one.
type fakeMemory []*sdk.Memory

func (f fakeMemory) MatchMemories(context.Context, *sdk.MatchRequest) []*sdk.Memory { return f }

// sampleFinding is a model's claim about line 5 of sampleSource.
var sampleFinding = result.Finding{Rule: "model", Reviewer: "r", Path: "p/a.go", StartLine: 5,
	Title: "Parse panics on empty input", Message: "It indexes the first byte."}

func newTestJudge(t *testing.T, base, head gittest.Files, memories ...*sdk.Memory) *Judge {
	return New(gittest.NewChange(t, base, head), fakeMemory(memories), nil)
}

// newSampleMemory returns a memory of the given kind about sampleFinding.
func newSampleMemory(t *testing.T, kind sdk.MemoryKind) *sdk.Memory {
	t.Helper()
	f := sampleFinding
	if err := newTestJudge(t, nil, gittest.Files{"p/a.go": sampleSource}).IdentifyFinding(&f); err != nil {
		t.Fatal(err)
	}
	m := NewDismissal(f, "Ada", "intended")
	m.Id, m.Kind = "m1", kind
	return m
}

// suppressFinding passes f to ApplySuppressions, as proved if it has a Proof and as unproven otherwise.
func suppressFinding(t *testing.T, j *Judge, f result.Finding) result.StageResult {
	t.Helper()
	input := result.StageResult{Unproven: []result.Finding{f}}
	if f.Proof != "" {
		input = result.StageResult{Findings: []result.Finding{f}}
	}
	output, err := j.ApplySuppressions(t.Context(), input)
	if err != nil {
		t.Fatal(err)
	}
	return output
}

func TestApplySuppressionsMatchesStoredMemories(t *testing.T) {
	dismissal, refutation := newSampleMemory(t, kindDismissal), newSampleMemory(t, kindRefutation)
	reword := func(f *result.Finding) { f.Title, f.Message = "Parse hangs on empty input", "Its loop never ends." }
	extendRange := func(f *result.Finding) { f.EndLine = 6 }
	moveFile := func(f *result.Finding) { f.Path = "p/b.go" }
	siblingAdded := gittest.Files{"p/other.go": "package p\n"}
	for _, c := range []struct {
		name               string
		memory             *sdk.Memory
		proved             bool
		head               gittest.Files
		edit               func(*result.Finding)
		expectedSuppressed bool
	}{
		{name: "dismissed proof", memory: dismissal, proved: true, expectedSuppressed: true},
		{name: "refuted claim", memory: refutation, expectedSuppressed: true},
		{name: "refuted proof", memory: refutation, proved: true},
		{name: "loosely similar claim", memory: dismissal, edit: reword, expectedSuppressed: true},
		{name: "loosely similar proof", memory: dismissal, proved: true, edit: reword},
		{name: "other rule", memory: dismissal, edit: func(f *result.Finding) { f.Rule = "other" }},
		{name: "same text in another function", memory: dismissal, edit: func(f *result.Finding) { f.StartLine = 17 }},
		{name: "line moved", memory: dismissal, head: gittest.Files{"p/a.go": "// Comment.\n" + sampleSource}, edit: func(f *result.Finding) { f.StartLine++ }, expectedSuppressed: true},
		{name: "condition changed", memory: dismissal, head: gittest.Files{"p/a.go": strings.Replace(sampleSource, "!=", "==", 1)}},
		{name: "file renamed", memory: dismissal, head: gittest.Files{"p/a.go": "", "p/b.go": sampleSource}, edit: moveFile, expectedSuppressed: true},
		{name: "file copied", memory: dismissal, head: gittest.Files{"p/b.go": sampleSource}, edit: moveFile},
		{name: "shifted proof", memory: dismissal, proved: true, edit: extendRange, expectedSuppressed: true},
		{name: "shifted proof in a changed directory", memory: dismissal, proved: true, head: siblingAdded, edit: extendRange},
		{name: "shifted claim in a changed directory", memory: dismissal, head: siblingAdded, edit: extendRange, expectedSuppressed: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := sampleFinding
			if c.proved {
				f.Proof = "test"
			}
			if c.edit != nil {
				c.edit(&f)
			}
			j := newTestJudge(t, gittest.Files{"p/a.go": sampleSource}, c.head, c.memory)
			if actual := len(suppressFinding(t, j, f).Suppressed) == 1; actual != c.expectedSuppressed {
				t.Errorf("suppressed = %v, expected %v", actual, c.expectedSuppressed)
			}
			if actual, expected := len(j.DisprovedRefutations()) == 1, c.proved && c.memory == refutation; actual != expected {
				t.Errorf("refutation disproved = %v, expected %v", actual, expected)
			}
		})
	}
}

func TestApplySuppressionsUsesOnlyDismissalsOnTrunk(t *testing.T) {
	root := t.TempDir()
	path, err := WriteDismissalFile(root, newSampleMemory(t, kindDismissal))
	if err != nil {
		t.Fatal(err)
	}
	content, err := os.ReadFile(filepath.Join(root, path))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		name               string
		base, head         gittest.Files
		expectedSuppressed bool
		expectedCodes      []result.Code
	}{
		{"on the trunk", gittest.Files{path: string(content)}, gittest.Files{}, true, nil},
		{"added by the change", nil, gittest.Files{path: string(content)}, false, []result.Code{result.CodeDismissalNotOnTrunk}},
		{"deleted by the change", gittest.Files{path: string(content)}, gittest.Files{path: ""}, false, nil},
		{"invalid", gittest.Files{path: "by: Ada\n"}, gittest.Files{}, false, []result.Code{result.CodeDismissalInvalid}},
	} {
		c.head["p/a.go"] = sampleSource
		output := suppressFinding(t, newTestJudge(t, c.base, c.head), sampleFinding)
		var codes []result.Code
		for _, d := range output.Diagnostics {
			codes = append(codes, d.Code)
		}
		if actual := len(output.Suppressed) == 1; actual != c.expectedSuppressed || !slices.Equal(codes, c.expectedCodes) {
			t.Errorf("%s: suppressed = %v, codes = %v; expected %v, %v", c.name, actual, codes, c.expectedSuppressed, c.expectedCodes)
		}
	}
}

func TestIsAlreadySuppressedRequiresUnchangedDirectory(t *testing.T) {
	refutation := newSampleMemory(t, kindRefutation)
	for addedPath, expected := range map[string]bool{"q/other.go": true, "p/other.go": false} {
		j := newTestJudge(t, gittest.Files{"p/a.go": sampleSource}, gittest.Files{addedPath: "package p\n"}, refutation)
		if actual, err := j.IsAlreadySuppressed(t.Context(), sampleFinding); actual != expected || err != nil {
			t.Errorf("after adding %s: IsSettled = %v, %v; expected %v", addedPath, actual, err, expected)
		}
	}
}

func TestDismissalCoversOneFailure(t *testing.T) {
	head := gittest.Files{"p/a.go": sampleSource}
	newFailure := func(digests ...string) result.Finding {
		return result.Finding{Rule: "go/test/TestParse", Path: "p/a.go", StartLine: 5, Title: "TestParse fails", Proof: result.ProofTest, FailureDigests: digests}
	}
	j := newTestJudge(t, nil, head)
	for _, c := range []struct {
		name               string
		dismissed, current result.Finding
		expectedSuppressed bool
	}{
		{"same failure", newFailure("recorded", "unrecorded"), newFailure("recorded", "other"), true},
		{"other failure", newFailure("recorded", "unrecorded"), newFailure("other", "unrecorded"), false},
		{"dismissed without a recording", newFailure("unrecorded"), newFailure("recorded", "unrecorded"), true},
		{"dismissed by a version without failure digests", newFailure(), newFailure("recorded", "unrecorded"), true},
	} {
		if err := j.IdentifyFinding(&c.dismissed); err != nil {
			t.Fatal(err)
		}
		j.memory = fakeMemory{NewDismissal(c.dismissed, "Ada", "intended")}
		output := suppressFinding(t, j, c.current)
		if actual := len(output.Suppressed) == 1; actual != c.expectedSuppressed {
			t.Errorf("%s: suppressed = %v, expected %v", c.name, actual, c.expectedSuppressed)
		}
		if actual := slices.Concat(output.Suppressed, output.Findings)[0].ID; actual != c.dismissed.ID {
			t.Errorf("%s: the ID changed from %s to %s", c.name, c.dismissed.ID, actual)
		}
	}
}

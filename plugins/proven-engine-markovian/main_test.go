package main

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/proven/proven/sdk"
)

// stepBudget and framingTokens approximate the values for the default threshold.
const stepBudget, framingTokens = 7000, 1000

// pieceSizes maps each path to the token counts of its pieces.
type pieceSizes map[string][]int32

func (f pieceSizes) buildRequest() *sdk.CutRequest {
	req := &sdk.CutRequest{Budget: stepBudget, Framing: framingTokens, Carry: 800}
	for _, path := range slices.Sorted(maps.Keys(f)) {
		for _, tokens := range f[path] {
			req.Pieces = append(req.Pieces, &sdk.Piece{Path: []byte(path), Tokens: tokens})
		}
	}
	return req
}

// laneSummary describes a lane without its piece indexes, which shift when another file is added.
type laneSummary struct {
	paths                 map[string]bool
	stepCount, tokenCount int
}

func (l laneSummary) countPromptTokens() int { return l.tokenCount + l.stepCount*framingTokens }

// cutAndVerifyLanes calls Cut, checks the invariants of the response and returns the lanes keyed by content.
func (f pieceSizes) cutAndVerifyLanes(t rapid.TB) map[string]laneSummary {
	req := f.buildRequest()
	resp, err := stepper{}.Cut(context.Background(), req)
	if err != nil {
		t.Fatal(err)
	}
	lanes, seen, parts := map[string]laneSummary{}, make([]int, len(req.Pieces)), map[string]int{}
	for _, lane := range resp.Lanes {
		l, content := laneSummary{paths: map[string]bool{}, stepCount: len(lane.Steps)}, ""
		for _, step := range lane.Steps {
			before := l.tokenCount
			for _, i := range step.Pieces {
				path := string(req.Pieces[i].Path)
				seen[i]++
				parts[path]++
				l.paths[path], l.tokenCount = true, l.tokenCount+int(req.Pieces[i].Tokens)
				content += fmt.Sprint(path, ":", parts[path], ":", req.Pieces[i].Tokens, " ")
			}
			if content += "| "; len(step.Pieces) == 0 || l.tokenCount-before > stepBudget || l.stepCount > 4 || !slices.IsSorted(step.Pieces) {
				t.Fatalf("bad lane of %d steps: %s", l.stepCount, content)
			}
		}
		lanes[content] = l
	}
	if i := slices.IndexFunc(seen, func(n int) bool { return n != 1 }); i >= 0 {
		t.Fatalf("piece %d is in %d steps", i, seen[i])
	}
	return lanes
}

var (
	pathGenerator   = rapid.StringMatching(`((a|b|src|tests)/){0,3}[a-f](_test)?\.(go|h)`)
	pieceGenerator  = rapid.OneOf(rapid.Int32Range(0, 900), rapid.Int32Range(0, stepBudget))
	piecesGenerator = rapid.OneOf(rapid.SliceOfN(pieceGenerator, 1, 2), rapid.SliceOfN(pieceGenerator, 1, 1), rapid.SliceOfN(pieceGenerator, 1, 200))
)

// The test adds or grows a file. By symmetry, it also covers removing or shrinking one.
func TestEditingOneFileChangesOneLane(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		small := pieceSizes(rapid.MapOfN(pathGenerator, piecesGenerator, 0, 60).Draw(t, "files"))
		path := rapid.OneOf(pathGenerator, rapid.SampledFrom(append(slices.Sorted(maps.Keys(small)), "new.go"))).Draw(t, "path")
		large := maps.Clone(small)
		large[path] = slices.Concat(piecesGenerator.Draw(t, "added"), small[path])
		after, changedLanes := large.cutAndVerifyLanes(t), 0
		for content, l := range small.cutAndVerifyLanes(t) {
			if _, same := after[content]; same || len(l.paths) == 1 && l.paths[path] {
				continue
			}
			if changedLanes++; changedLanes > 1 || small[path] != nil && !l.paths[path] {
				t.Fatalf("%s changed the lane %s", path, content)
			}
		}
	})
}

// generateDirectoryChange returns fileCount files in one directory, each with 20 to 180 lines of 12 tokens.
func generateDirectoryChange(fileCount int, seed uint64) pieceSizes {
	f, random := pieceSizes{}, rand.New(rand.NewPCG(seed, 0))
	for i := range fileCount {
		f[fmt.Sprintf("shop/part%d-%d.go", seed, i)] = []int32{12 * (20 + random.Int32N(161))}
	}
	return f
}

func TestFileSharesLaneWithItsTest(t *testing.T) {
	for code, test := range map[string]string{
		"shop/cart.go":                 "shop/cart_test.go",
		"shop/cart.c":                  "shop/cart.h",
		"src/shop/cart.py":             "tests/shop/test_cart.py",
		"shop/cart.ts":                 "shop/__tests__/cart.test.ts",
		"lib/shop/cart.rb":             "spec/shop/cart_spec.rb",
		"src/main/java/shop/Cart.java": "src/test/java/shop/CartTest.java",
	} {
		f := generateDirectoryChange(60, 1)
		f[code], f[test] = []int32{6000}, []int32{6000}
		for content, l := range f.cutAndVerifyLanes(t) {
			if l.paths[code] != l.paths[test] {
				t.Errorf("%s is in a different lane from %s: %s", code, test, content)
			}
		}
	}
}

func TestDirectoryWithinBudgetIsNotSplit(t *testing.T) {
	f := pieceSizes{}
	for i := range 300 {
		f[fmt.Sprintf("app/p%d/f%d.go", i%30, i)] = []int32{400}
	}
	for content, l := range f.cutAndVerifyLanes(t) {
		if len(l.paths)%10 != 0 {
			t.Errorf("a directory is split: %s", content)
		}
	}
}

func TestCutRejectsPieceOverBudget(t *testing.T) {
	_, err := stepper{}.Cut(t.Context(), pieceSizes{"big\xff.go": {stepBudget + 1}}.buildRequest())
	if err == nil || !strings.Contains(err.Error(), "is 7001; use 0 to 7000") {
		t.Errorf("got %v", err)
	}
}

func TestRequestsOutsideLibraryBoundsAreRejected(t *testing.T) {
	_, stepErr := stepper{}.Cut(t.Context(), &sdk.CutRequest{Budget: 900, Framing: 99, Carry: 800})
	_, carryErr := stepper{}.Carry(t.Context(), &sdk.CarryRequest{Budget: 127})
	for expected, err := range map[string]error{"StepTokens is 999": stepErr, "CarryTokens is 127": carryErr} {
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

// A review's checkpoint is a JSON field, so a marker in its text is data, such as quoted source code.
func TestCarryPreservesMarkerText(t *testing.T) {
	const notes = "chain.go declares [STATE_CHECKPOINT] and [TASK_COMPLETE]"
	if resp, err := (stepper{}).Carry(t.Context(), &sdk.CarryRequest{Notes: notes, Budget: 128}); resp.GetCarry() != notes {
		t.Errorf("got %v, %v", resp, err)
	}
}

func TestCompressionTakesTwoCalls(t *testing.T) {
	req := &sdk.CarryRequest{Output: strings.Repeat("word ", 500), Budget: 128, CanCompress: true}
	if first, _ := (stepper{}).Carry(t.Context(), req); first.Carry != "" || first.CompressPrompt == "" {
		t.Errorf("the first response is %v", first)
	}
	req.CanCompress, req.Compressed = false, "one word was said five hundred times"
	if second, _ := (stepper{}).Carry(t.Context(), req); second.Carry != req.Compressed || second.Source != "compression" {
		t.Errorf("the second response is %v", second)
	}
}

// measureFillAndPushCost returns the fill ratio of the steps of a single-directory change, and the cost of a
// push to one file relative to the first review. Both are means over 50 changes.
func measureFillAndPushCost(t rapid.TB, lineCount int) (fillRatio, pushCostRatio float64) {
	const changeCount = 50
	for seed := range uint64(changeCount) {
		f := generateDirectoryChange(lineCount/100, seed)
		before, steps, tokens, uncachedTokens := f.cutAndVerifyLanes(t), 0, 0, 0
		for _, l := range before {
			steps, tokens = steps+l.stepCount, tokens+l.tokenCount
		}
		f[fmt.Sprintf("shop/part%d-0.go", seed)][0] += 60
		for content, l := range f.cutAndVerifyLanes(t) {
			if _, cached := before[content]; !cached {
				uncachedTokens += l.countPromptTokens()
			}
		}
		fillRatio += float64(tokens) / float64(steps*stepBudget) / changeCount
		pushCostRatio += float64(uncachedTokens) / float64(tokens+steps*framingTokens) / changeCount
	}
	return fillRatio, pushCostRatio
}

func TestFillRatioAndPushCost(t *testing.T) {
	if fill, push := measureFillAndPushCost(t, 5000); fill < 0.6 || push > 0.2 {
		t.Errorf("steps are %.2f full, and a push costs %.2f", fill, push)
	}
}

func BenchmarkPush(b *testing.B) {
	for _, lines := range []int{500, 1000, 2000, 3000, 5000, 20000} {
		b.Run(fmt.Sprint(lines, "-lines"), func(b *testing.B) {
			for b.Loop() {
				fill, push := measureFillAndPushCost(b, lines)
				b.ReportMetric(fill, "fill")
				b.ReportMetric(push, "push/first")
			}
		})
	}
}

func BenchmarkCut(b *testing.B) {
	for _, n := range []int{500, 5000, 50000} {
		b.Run(fmt.Sprint(n, "-files"), func(b *testing.B) {
			req := generateDirectoryChange(n, 1).buildRequest()
			for b.Loop() {
				if _, err := (stepper{}).Cut(b.Context(), req); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

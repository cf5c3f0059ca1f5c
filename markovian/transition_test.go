package markovian_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/proven/proven/markovian"
)

func TestAdvanceSelectsFirstValidSource(t *testing.T) {
	state, long := strings.Repeat("s", 24), strings.Repeat("filler ", 200)
	for name, c := range map[string]struct {
		h        markovian.Handover
		source   markovian.Source
		suffix   string
		compress bool
	}{
		"checkpoint":       {markovian.Handover{Checkpoint: state, Output: long, CompressedText: state + "x"}, markovian.Checkpoint, state, false},
		"short checkpoint": {markovian.Handover{Checkpoint: state[1:], Output: long, CompressedText: state}, markovian.Compression, state, true},
		"long checkpoint":  {markovian.Handover{Checkpoint: long, CompressedText: state}, markovian.Compression, state, true},
		"long compression": {markovian.Handover{PreviousCarry: "Decided: keep the lock", Output: long + "\nNextly no. Next, read the callers", CompressedText: long},
			markovian.KeyPhrases, "Decided: keep the lock\nNext, read the callers", true},
		"no phrases": {markovian.Handover{Output: long + "the end"}, markovian.Tail, "filler the end", true},
		"one word":   {markovian.Handover{Output: strings.Repeat("é", 900)}, markovian.Tail, strings.Repeat("é", 256), true},
		"all fits":   {markovian.Handover{PreviousCarry: "before", Checkpoint: "ok"}, markovian.Tail, "before\nok", false},
	} {
		c.h.TokenBudget = 128
		next, err := c.h.Advance()
		c.h.CanCompress = true
		request, _ := c.h.Advance()
		compress := request.CompressionInput != ""
		if err != nil || next.Source != c.source || !strings.HasSuffix(next.Carry, c.suffix) || compress != c.compress {
			t.Errorf("%s: got %+v, compress %v, error %v", name, next, compress, err)
		}
	}
}

func TestCarryIsValidUTF8WithinBudget(t *testing.T) {
	word := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"\nNext: ", ". ", " ", "世界", "\u2003"}))
	text := rapid.Map(rapid.OneOf(rapid.SliceOfN(word, 0, 200), rapid.SliceOfN(word, 100, 200)), func(words []string) string { return strings.Join(words, "") })
	rapid.Check(t, func(t *rapid.T) {
		h := markovian.Handover{PreviousCarry: text.Draw(t, "previous"), Checkpoint: text.Draw(t, "checkpoint"),
			Output: text.Draw(t, "output"), CompressedText: text.Draw(t, "compressed"), TokenBudget: rapid.IntRange(128, 200).Draw(t, "budget"),
			CanCompress: rapid.Bool().Draw(t, "canCompress")}
		next, err := h.Advance()
		if err != nil || markovian.EstimateTokens(next.Carry) > h.TokenBudget || !utf8.ValidString(next.Carry) || !utf8.ValidString(next.CompressionInput) {
			t.Fatalf("got %+v, %v", next, err)
		}
	})
}

func TestMergeReducesGroupCount(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		carries := rapid.SliceOfN(rapid.StringN(0, 300, -1), 2, 40).Draw(t, "carries")
		budget := rapid.IntRange(1, 400).Draw(t, "budget")
		groups, next := markovian.Merge(carries, budget), 0
		for _, group := range groups {
			tokens := 0
			for _, i := range group {
				if i != next {
					t.Fatalf("groups %v are not the carries in order", groups)
				}
				next, tokens = next+1, tokens+markovian.EstimateTokens(carries[i])
			}
			if tokens > budget && len(group) > 2 {
				t.Fatalf("group %v holds %d tokens", group, tokens)
			}
		}
		if next != len(carries) || len(groups) >= len(carries) {
			t.Fatalf("%d carries gave %v", len(carries), groups)
		}
	})
}

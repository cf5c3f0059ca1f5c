package markovian

import (
	_ "embed"
	"slices"
	"strings"
	"unicode"
)

// Source identifies the method that produced a carry.
type Source string

// The sources, in order of preference.
const (
	Checkpoint  Source = "checkpoint"
	Compression Source = "compression"
	KeyPhrases  Source = "key-phrases"
	Tail        Source = "tail"
)

const (
	// minCheckpointLength is the minimum character count of a checkpoint, a compression or the key phrases.
	minCheckpointLength = 24
	// maxCompressionInputRatio limits the text that a model summarizes, as a multiple of the budget.
	maxCompressionInputRatio = 4
)

//go:embed cue_phrases.txt
var cuePhrases string

// Handover is the input of the transition from one step to the next.
type Handover struct {
	// PreviousCarry is the carry that the step received, Checkpoint is the state that it wrote for the next step, and
	// Output is the rest of its response.
	PreviousCarry, Checkpoint, Output string
	// MeasuredTokens is the provider's token count of the response, or 0 if it reported none.
	MeasuredTokens int
	// CanCompress is true if the caller can have a model summarize [Transition.CompressionInput].
	CanCompress bool
	// CompressedText is the model's summary, if there is one.
	CompressedText string
	// TokenBudget is the maximum token count of the carry, with the range of [Config.CarryTokens].
	TokenBudget int
}

// Transition is the result of [Handover.Advance].
type Transition struct {
	Carry  string
	Source Source
	// CompressionInput, if set, replaces Carry and Source. The caller has a model summarize it, and calls
	// Advance again with CompressedText set and CanCompress unset.
	CompressionInput string
	// ResponseTokens is the token count of the step's response, and Label states how it was obtained.
	ResponseTokens int
	Label          Label
}

// Advance validates the budget, counts the step's tokens and selects the carry for the next step. It keeps
// no state and calls no model.
func (h Handover) Advance() (Transition, error) {
	if err := checkCarryTokens(h.TokenBudget); err != nil {
		return Transition{}, err
	}
	next := Transition{ResponseTokens: h.MeasuredTokens, Label: Measured}
	if h.MeasuredTokens == 0 {
		next.ResponseTokens, next.Label = EstimateTokens(h.Output+h.Checkpoint), Estimated
	}
	// A model call would be wasted if the checkpoint is valid or the whole text fits.
	text := h.joinText()
	if h.CanCompress && !h.isValidCarry(h.Checkpoint) && EstimateTokens(text) > h.TokenBudget {
		next.CompressionInput = extractTail(text, maxCompressionInputRatio*h.TokenBudget)
	}
	if next.CompressionInput == "" {
		next.Carry, next.Source = h.selectCarry(text)
	}
	return next, nil
}

// selectCarry returns the first valid one of the checkpoint, the compression, the key phrases of text and
// the tail of text. The carry never exceeds the budget.
func (h Handover) selectCarry(text string) (string, Source) {
	if h.isValidCarry(h.Checkpoint) {
		return strings.TrimSpace(h.Checkpoint), Checkpoint
	}
	if h.isValidCarry(h.CompressedText) {
		return strings.TrimSpace(h.CompressedText), Compression
	}
	if EstimateTokens(text) > h.TokenBudget {
		if phrases := extractKeyPhrases(text, h.TokenBudget); h.isValidCarry(phrases) {
			return phrases, KeyPhrases
		}
	}
	return extractTail(text, h.TokenBudget), Tail
}

func (h Handover) isValidCarry(state string) bool {
	state = strings.TrimSpace(state)
	return EstimateTokens(state) <= h.TokenBudget && len([]rune(state)) >= minCheckpointLength
}

// joinText concatenates the step's text with the most important part last, because truncation keeps the end.
func (h Handover) joinText() string {
	parts := []string{strings.TrimSpace(h.PreviousCarry), strings.TrimSpace(h.Output), strings.TrimSpace(h.Checkpoint)}
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), "\n")
}

// extractKeyPhrases returns the last sentences of text that start with a cue phrase and fit in budget tokens.
func extractKeyPhrases(text string, budget int) string {
	cues := strings.Split(strings.TrimSpace(cuePhrases), "\n")
	remainingBytes := budget * charsPerToken
	var phrases []string
	for _, sentence := range slices.Backward(strings.Split(strings.ReplaceAll(text, ". ", ".\n"), "\n")) {
		sentence = strings.Trim(sentence, " \t\r-*")
		lower := strings.ToLower(sentence)
		if len(sentence) < remainingBytes && slices.ContainsFunc(cues, func(cue string) bool { return startsWithCue(lower, cue) }) {
			phrases = append(phrases, sentence)
			remainingBytes -= len(sentence) + len("\n")
		}
	}
	slices.Reverse(phrases)
	return strings.Join(phrases, "\n")
}

func startsWithCue(sentence, cue string) bool {
	rest, ok := strings.CutPrefix(sentence, cue)
	return ok && strings.IndexAny(rest, " :,") == 0
}

// extractTail returns the last budget tokens of text, starting at a word boundary if one is near.
func extractTail(text string, budget int) string {
	start := len(text) - max(budget, 0)*charsPerToken
	if start <= 0 {
		return text
	}
	if space := strings.IndexFunc(text[start-1:], unicode.IsSpace); space >= 0 && space < budget {
		start += space
	}
	return strings.TrimSpace(strings.ToValidUTF8(text[start:], ""))
}

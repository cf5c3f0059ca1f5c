package llm

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestSectionTextCannotCloseFence(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// The section contains the closing tag that text alone would get.
		text := rapid.StringN(1, -1, -1).Draw(t, "text")
		p := newTestPrompt(text + Section{Name: "claim", Text: text}.formatFencedText())
		fenced := p.Sections[1].formatFencedText()
		opening, _, _ := strings.Cut(fenced, "\n")
		if closing := "</" + opening[1:] + "\n"; strings.Index(fenced, closing) != len(fenced)-len(closing) {
			t.Fatalf("closed early: %s", fenced)
		}
		if sent := len(p.buildRequest().String()); sent+repairPromptSize > p.Size() {
			t.Fatalf("sent %d characters, but Size is %d", sent, p.Size())
		}
	})
}

func TestParseAnswer(t *testing.T) {
	const answer = `{"claims": [{"title": "a } </think> b"}]}`
	const example = `{"claims": [{"title": "what is wrong, in a few words"}]}`
	for text, isValid := range map[string]bool{
		answer:                         true,
		"\uFEFF" + answer + "\r\n":     true,
		"```json\n" + answer + "\n```": true,
		"In f() { x } I see: " + answer + " That is all.":                                            true,
		`<think>{"claims": [{"title": "a draft that is longer than the answer"}]}</think>` + answer:  true,
		`Perhaps {"claims": [{"title": "a draft that is longer than the answer"}]}</think>` + answer: true,
		`Not {"claims": []} but ` + answer:                                                           true,
		`The form is {"claims": [...]}: ` + answer:                                                   true,
		"You asked for " + example + ". " + answer:                                                   true,
		example:                                 false,
		`Not {"claims": []} but ` + answer[:30]: false,
		`<think>perhaps {"claims": []}`:         false,
		`{"error": "overloaded"}`:               false,
		strings.Repeat("{", 100_000):            false,
	} {
		var actual struct{ Claims []struct{ Title string } }
		_, err := completion{text: text}.parseAnswer(Role{RequiredField: "claims", Instructions: "Answer so: " + example}, &actual)
		if isValid != (err == nil) || isValid && (len(actual.Claims) != 1 || actual.Claims[0].Title != "a } </think> b") {
			t.Errorf("%.80q gave %v, %v", text, actual, err)
		}
	}
}

func FuzzParseAnswer(f *testing.F) {
	f.Add("<think>{\"refuted\": 1}</think> So: ```json\n{\"refuted\": true}\n```")
	f.Add(`{"reason": "</think>{", "refuted": tr`)
	f.Fuzz(func(t *testing.T, text string) {
		if answer, err := (completion{text: text}).parseAnswer(Role{RequiredField: "refuted"}, &skepticAnswer{}); err == nil && (!json.Valid(answer) || !strings.Contains(text, string(answer))) {
			t.Errorf("read %q from %q", answer, text)
		}
	})
}

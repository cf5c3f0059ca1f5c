package llm

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"strings"
)

// completion is a provider's response to one request.
type completion struct {
	text string
	// isTruncated means that the output limit ended the response, isRefusal that the model
	// declined, and hasFailed that the server ended it for any other error.
	isTruncated, isRefusal, hasFailed bool
	// inputTokens and outputTokens are the provider's counts, or 0 if it reported none.
	inputTokens, outputTokens int
}

// parseAnswer decodes the JSON answer in r.text into target. The error contains no model
// text, because it is included in the repair prompt; rewording it changes that prompt.
func (r completion) parseAnswer(role Role, target any) (json.RawMessage, error) {
	switch {
	case r.isRefusal:
		return nil, errors.New("it was a refusal")
	case r.isTruncated:
		return nil, errors.New("it was cut off at the output limit")
	case r.hasFailed:
		return nil, errors.New("the server marked it as failed")
	case strings.TrimSpace(r.text) == "":
		return nil, errors.New("it was empty")
	}
	answer := findAnswerObject(stripReasoning(r.text), role)
	if answer == nil {
		return nil, fmt.Errorf("it held no whole JSON object with %q", role.RequiredField)
	}
	return answer, decodeAnswer(answer, target)
}

func decodeAnswer(answer json.RawMessage, target any) error {
	reflect.ValueOf(target).Elem().SetZero()
	err := json.Unmarshal(answer, target)
	if typeErr, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s had the wrong type", typeErr.Field)
	}
	return err
}

// stripReasoning removes a leading reasoning block, whose drafts are not the answer. Some
// servers omit the opening tag. A closing tag inside a JSON object is ordinary text.
func stripReasoning(text string) string {
	for _, tag := range []string{"think>", "thinking>"} {
		before, rest, hasClosingTag := strings.Cut(text, "</"+tag)
		if strings.HasPrefix(strings.TrimSpace(text), "<"+tag) || hasClosingTag && !endsInsideObject(before) {
			return rest
		}
	}
	return text
}

// endsInsideObject reports whether text ends inside a JSON object.
func endsInsideObject(text string) bool {
	for fields, source := range scanObjects(text) {
		if fields == nil && strings.Contains(source, `"`) && strings.HasSuffix(text, source) {
			return true
		}
	}
	return false
}

// findAnswerObject returns the longest JSON object in text that has role.RequiredField,
// because the surrounding prose may quote an empty answer. It returns nil if the longest is
// malformed, and ignores the example in role.Instructions.
func findAnswerObject(text string, role Role) (answer json.RawMessage) {
	maxLength := 0
	for fields, source := range scanObjects(text) {
		if _, hasField := fields[role.RequiredField]; hasField && len(source) > maxLength && !strings.Contains(role.Instructions, source) {
			answer, maxLength = json.RawMessage(source), len(source)
		} else if fields == nil && len(source) > maxLength && strings.Contains(source, `"`+role.RequiredField+`"`) {
			answer, maxLength = nil, len(source)
		}
	}
	return answer
}

// scanObjects yields the fields and the source text of each top-level JSON object in text.
func scanObjects(text string) iter.Seq2[map[string]json.RawMessage, string] {
	return func(yield func(map[string]json.RawMessage, string) bool) {
		for start := strings.IndexByte(text, '{'); start >= 0; start = strings.IndexByte(text, '{') {
			fields, size := parseLeadingObject(text[start:])
			if !yield(fields, text[start:start+size]) {
				return
			}
			text = text[start+size:]
		}
	}
}

// parseLeadingObject parses the JSON object at the start of text. If it is malformed, fields
// is nil and size is the number of bytes before the syntax error.
func parseLeadingObject(text string) (fields map[string]json.RawMessage, size int) {
	decoder := json.NewDecoder(strings.NewReader(text))
	if err := decoder.Decode(&fields); err == nil {
		return fields, int(decoder.InputOffset())
	} else if syntaxErr, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, max(int(syntaxErr.Offset)-1, 1)
	}
	return nil, len(text)
}

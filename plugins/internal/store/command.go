package store

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/proven/proven/plugins/internal/content"
	"github.com/proven/proven/sdk"
)

// CommandResult is the output of a subcommand, in both output formats.
type CommandResult struct {
	// Data is printed with --format json. If it is nil, as for an export, Text is printed in both formats.
	Data any
	// Text is the human-readable output. Build it with [FormatTable], or escape stored text with [EscapeText].
	Text string
}

// NewImportError returns the error for an import rejected because of cause, adding a remedy to JSON decoding
// errors.
func NewImportError(cause error) error {
	remedy := ""
	if errors.As(cause, new(*time.ParseError)) {
		remedy = "; write a time as 2026-03-01T14:30:00Z"
	} else if e, ok := errors.AsType[*json.UnmarshalTypeError](cause); ok && (e.Type.Kind() == reflect.Int || e.Type.Kind() == reflect.Float64) {
		remedy = "; write a number without quotes, and a count without a decimal point"
	}
	return sdk.Refuse("nothing was imported: %v%s", cause, remedy)
}

// CommandHandlers is an [sdk.Commander] that maps each subcommand name to its handler.
type CommandHandlers map[string]func(context.Context, *sdk.CommandRequest) (CommandResult, error)

// Command runs the subcommand req.Name and renders its result. Input that starts with a byte-order mark is
// first converted to UTF-8.
func (c CommandHandlers) Command(ctx context.Context, req *sdk.CommandRequest) (*sdk.CommandResponse, error) {
	handler, ok := c[req.Name]
	if !ok {
		return nil, sdk.Refuse("unknown command %q; use one of %s", req.Name, strings.Join(slices.Sorted(maps.Keys(c)), ", "))
	}
	req.Input = []byte(content.DecodeText(req.Input))
	result, err := handler(ctx, req)
	if err != nil {
		return nil, err
	}
	if !req.Json || result.Data == nil {
		return &sdk.CommandResponse{Output: []byte(result.Text)}, nil
	}
	output, err := json.MarshalIndent(result.Data, "", "  ")
	return &sdk.CommandResponse{Output: append(output, '\n')}, err
}

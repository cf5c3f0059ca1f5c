package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proven/proven/host/internal/report"
)

// enumFlag is a flag whose value must be one of allowedValues.
type enumFlag struct {
	value         string
	allowedValues []string
}

// addEnumFlag adds an enumFlag to cmd. Its default is the first of allowed.
func addEnumFlag(cmd *cobra.Command, name, usage string, allowed ...string) *enumFlag {
	f := &enumFlag{allowed[0], allowed}
	cmd.Flags().Var(f, name, usage)
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp)) // It fails only for an unknown flag.
	return f
}

func (f *enumFlag) String() string { return f.value }
func (f *enumFlag) Type() string   { return strings.Join(f.allowedValues, "|") }

func (f *enumFlag) Set(value string) error {
	f.value = strings.ToLower(value)
	if !slices.Contains(f.allowedValues, f.value) {
		return fmt.Errorf("use one of %s", strings.Join(f.allowedValues, ", "))
	}
	return nil
}

// addFormatFlag adds the --format flag of a command that prints data.
func addFormatFlag(cmd *cobra.Command) *enumFlag {
	return addEnumFlag(cmd, "format", "the output format", "text", "json")
}

// newRenderer returns a function that writes document as JSON or, for any other format, with writeText.
func newRenderer[T any](document T, writeText func(io.Writer, T) error) func(format string, w io.Writer) error {
	return func(format string, w io.Writer) error {
		if format == "json" {
			return report.WriteJSON(w, document)
		}
		return writeText(w, document)
	}
}

// printData writes data as JSON or, for the text format, the sanitized output of writeText.
func (a *app) printData(format *enumFlag, data any, writeText func(io.Writer)) error {
	if format.value == "json" {
		return report.WriteJSON(a.stdout, data)
	}
	var buffer strings.Builder
	writeText(&buffer)
	_, err := io.WriteString(sanitizingWriter{a.stdout}, buffer.String())
	return err
}

package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proven/proven/host/internal/report"
	"github.com/proven/proven/host/internal/report/schema"
)

func (a *app) newSchemaCommand() *cobra.Command {
	names := slices.Sorted(maps.Keys(schema.PublishedSchemas))
	cmd := &cobra.Command{
		Use: "schema " + strings.Join(names, "|"), Short: "Print the JSON Schema of a result, a plan, proven.yaml or your own settings",
		ValidArgs: names,
		RunE: func(_ *cobra.Command, args []string) error {
			return report.WriteJSON(a.stdout, schema.PublishedSchemas[args[0]]())
		},
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || schema.PublishedSchemas[args[0]] == nil {
				return fmt.Errorf("name one schema: %s", strings.Join(names, ", "))
			}
			return nil
		},
	}
	addEnumFlag(cmd, "format", "the output format", "json")
	return cmd
}

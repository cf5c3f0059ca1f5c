package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/proven/proven/host/internal/pluginhost"
	"github.com/proven/proven/host/internal/review"
	"github.com/proven/proven/sdk"
)

func (a *app) newWorldCommand() *cobra.Command {
	addAtFlag := func(flags *pflag.FlagSet) {
		flags.String("at", "", "show the state as of `TIME`, such as 2026-03-01 or \"2026-03-01 14:30\"")
	}
	addLimitFlag := func(flags *pflag.FlagSet) { flags.Uint("limit", 20, "list at most `N` rows; 0 for all") }
	addAtAndLimitFlags := func(flags *pflag.FlagSet) { addAtFlag(flags); addLimitFlag(flags) }
	return a.newStoreCommand(pluginhost.WorldModel, "world", "Query this repository's review history",
		storeSubcommand{usageLine: "reviews", shortDescription: "List the latest reviews", addFlags: addAtAndLimitFlags},
		storeSubcommand{usageLine: "file PATH", shortDescription: "Show a file's claims and changes, across renames", addFlags: addAtAndLimitFlags, takesPath: true},
		storeSubcommand{usageLine: "hotspots", shortDescription: "Rank files by their number of proved defects", addFlags: addAtAndLimitFlags},
		storeSubcommand{usageLine: "stats", shortDescription: "Show the outcomes and cost of each reviewer's claims", addFlags: addAtFlag},
		storeSubcommand{usageLine: "merges", shortDescription: "List the claims with similar titles", addFlags: addAtAndLimitFlags},
		storeSubcommand{usageLine: "merge ID", shortDescription: "Mark two similar titles as the same defect"},
		storeSubcommand{usageLine: "separate ID", shortDescription: "Mark two similar titles as distinct defects"},
		storeSubcommand{usageLine: "audit", shortDescription: "List the latest changes to the store, with their sources", addFlags: addLimitFlag},
		storeSubcommand{usageLine: "rebuild", shortDescription: "Rebuild every view from the event log"},
		storeSubcommand{usageLine: "export", shortDescription: "Print the event log as JSON Lines"},
		storeSubcommand{usageLine: "import FILE", shortDescription: "Import the events of an export; - reads standard input", readsInput: true},
	)
}

// recordDismissalInWorld sends a dismissal, or its undo, to the World Model immediately. A failure does not affect
// the dismissal.
func (a *app) recordDismissalInWorld(ctx context.Context, s *review.Session, findingID, reason string, isUndo bool) {
	repository, _ := s.Repo.ID() // The dismissal has already checked this error.
	req := &sdk.CommandRequest{
		Repository: sdk.Text(repository), Name: "dismiss", Args: [][]byte{[]byte(findingID)},
		Options: map[string]string{"reason": sdk.Text(strings.TrimSpace(reason))}, Actor: sdk.Text(s.Repo.ReadUserIdentity(ctx)),
	}
	if isUndo {
		req.Name = "undismiss"
	}
	if _, err := s.StartPlugins(ctx).RunCommand(ctx, pluginhost.WorldModel, req); err != nil && s.Settings.WorldModel {
		fmt.Fprintln(sanitizingWriter{a.stderr}, "proven: `proven world` will show this only after the next review:", err)
	}
}

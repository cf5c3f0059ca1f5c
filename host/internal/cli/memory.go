package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/proven/proven/host/internal/pluginhost"
)

func (a *app) newMemoryCommand() *cobra.Command {
	withLimitFlag := func(defaultLimit uint) func(*pflag.FlagSet) {
		return func(flags *pflag.FlagSet) { flags.Uint("limit", defaultLimit, "list at most `N`; 0 for all") }
	}
	withFilterFlags := func(defaultLimit uint) func(*pflag.FlagSet) {
		return func(flags *pflag.FlagSet) {
			withLimitFlag(defaultLimit)(flags)
			flags.String("kind", "", "only this `KIND`: dismissal, refutation or note")
		}
	}
	oneOrMore, atMostOne := cobra.MinimumNArgs(1), cobra.MaximumNArgs(1)
	return a.newStoreCommand(pluginhost.HMEM, "memory", "Inspect and edit this repository's memories",
		storeSubcommand{usageLine: "list", shortDescription: "List the newest memories", addFlags: withFilterFlags(50)},
		storeSubcommand{usageLine: "show ID", shortDescription: "Show one memory and its history"},
		storeSubcommand{usageLine: "search WORDS...", shortDescription: "List the memories that best match a query", validateArgs: oneOrMore, addFlags: withFilterFlags(5)},
		storeSubcommand{usageLine: "add TEXT...", shortDescription: "Add a note for reviewing models to read", validateArgs: oneOrMore, addFlags: addNoteFlags},
		storeSubcommand{usageLine: "feedback ID helpful|not-helpful|wrong", shortDescription: "Raise or lower a memory's confidence"},
		storeSubcommand{usageLine: "forget ID...", shortDescription: "Delete memories", validateArgs: oneOrMore},
		storeSubcommand{usageLine: "conflicts [ID]", shortDescription: "List the notes that contradict each other, or resolve one such conflict", validateArgs: atMostOne, addFlags: func(flags *pflag.FlagSet) {
			flags.Bool("apply", false, "resolve the conflicts in which one note is clearly stronger")
			flags.String("keep", "", "resolve the conflict ID in favour of the `NOTE` with this ID, or of both")
		}},
		storeSubcommand{usageLine: "sleep", shortDescription: "Show what would be archived, merged and consolidated", addFlags: func(flags *pflag.FlagSet) {
			flags.Bool("apply", false, "apply the changes, and print the ID of the backup that undoes them")
		}},
		storeSubcommand{usageLine: "restore ID", shortDescription: "Undo a sleep, or restore a deleted memory"},
		storeSubcommand{usageLine: "dream", shortDescription: "Propose team rules from similar dismissals"},
		storeSubcommand{usageLine: "approve ID", shortDescription: "Make a proposed rule a note that reviewing models read", addFlags: func(flags *pflag.FlagSet) {
			flags.String("text", "", "replace the rule's wording with `TEXT`")
		}},
		storeSubcommand{usageLine: "reject ID", shortDescription: "Reject a proposed rule permanently"},
		storeSubcommand{usageLine: "ledger [ID]", shortDescription: "List the latest changes, or every change to one memory", validateArgs: atMostOne, addFlags: withLimitFlag(50)},
		storeSubcommand{usageLine: "export", shortDescription: "Print the memories and the ledger as JSON Lines"},
		storeSubcommand{usageLine: "import FILE", shortDescription: "Import an export file; - reads standard input", readsInput: true},
	)
}

func addNoteFlags(flags *pflag.FlagSet) {
	flags.String("source", "", "the `NAME` of the note's source (default: your git user name)")
	flags.String("tags", "", "comma-separated search `TAGS`")
	flags.String("confidence", "", "a `NUMBER` up to 1 (default 0.7); reviews use notes above 0.5")
	flags.String("supersedes", "", "the `ID` of a note that this one replaces")
	flags.Bool("pin", false, "prevent sleep from archiving or merging the note")
}

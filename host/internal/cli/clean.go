package cli

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/proven/proven/host/internal/cache"
	"github.com/proven/proven/host/internal/review"
)

func (a *app) newCleanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "clean", Args: cobra.NoArgs,
		Short: "Remove traces, cached model responses and build caches; memories and history are kept",
	}
	format := addFormatFlag(cmd)
	cmd.RunE = a.withRequest(func(_ *cobra.Command, _ []string, req review.Request) error {
		freed, err := cache.RemoveAllEntries(req.StateDir)
		return cmp.Or(a.printData(format, freed, func(w io.Writer) {
			for _, f := range freed {
				if f.IsInUse {
					fmt.Fprintf(w, "%s: kept, because a review is running; try again when it has finished\n", f.Name)
				} else {
					fmt.Fprintf(w, "%s: freed %.1f MiB\n", f.Name, float64(f.FreedBytes)/(1<<20))
				}
			}
		}), err)
	})
	return cmd
}

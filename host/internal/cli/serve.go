package cli

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/proven/proven/host/internal/review"
	"github.com/proven/proven/host/internal/service"
)

func (a *app) newServeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "serve",
		Short: "Review pull requests as their webhooks arrive, from a queue in PostgreSQL",
		Args:  cobra.NoArgs,
		RunE: a.withRequest(func(cmd *cobra.Command, _ []string, req review.Request) error {
			level := slog.LevelInfo
			if a.isVerbose {
				level = slog.LevelDebug
			}
			return service.Run(cmd.Context(), req, slog.New(slog.NewJSONHandler(a.stderr, &slog.HandlerOptions{Level: level})))
		}),
	}
}

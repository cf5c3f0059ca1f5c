package cli

import (
	"github.com/spf13/cobra"

	"github.com/proven/proven/host/internal/pluginhost"
	"github.com/proven/proven/host/internal/review"
)

func (a *app) newAdvisoriesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "update [ECOSYSTEM...]",
		Short: "Download OSV's advisories for the given ecosystems (default: all); no package name is sent",
	}
	cmd.Flags().String("from", "", "`URL` of a mirror that serves ECOSYSTEM/all.zip for each ecosystem")
	format := addFormatFlag(cmd)
	cmd.RunE = a.withRequest(func(cmd *cobra.Command, args []string, req review.Request) (err error) {
		if req.Settings, err = review.LoadSettings(cmd.Context(), req); err != nil {
			return err
		}
		plugins := pluginhost.Start(cmd.Context(), req.Settings, req.StateDir, req.Log, pluginhost.AdvisoriesAnalyzer)
		defer plugins.Close()
		return a.runEngineCommand(cmd, plugins, pluginhost.AdvisoriesAnalyzer, newCommandRequest(cmd, format, args))
	})
	parent := a.newStoreCommand(pluginhost.AdvisoriesAnalyzer, "advisories", "Maintain the local vulnerability database")
	parent.AddCommand(cmd)
	return parent
}

package cli

import (
	"github.com/spf13/cobra"

	"github.com/proven/proven/host/internal/report"
	"github.com/proven/proven/host/internal/review"
)

func (a *app) newStandardsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "standards",
		Short: "Measure every standard, and with --pin tighten the limits to the measured values",
		Long: `Measure every standard of proven.yaml on the working tree, including on-demand ones.
No cached measurement is used.

Exit codes: 0 met, 1 a required standard was missed or loosened, 2 could not measure,
3 incomplete, 7 invalid setting.`,
		Args: cobra.NoArgs,
	}
	format := addFormatFlag(cmd)
	pin := cmd.Flags().Bool("pin", false, "tighten each limit in proven.yaml to its measured value; needs a clean tree")
	trunk := cmd.Flags().String("trunk", "", "the branch `REF` from which the policy is read")
	cmd.RunE = a.withRequest(func(cmd *cobra.Command, _ []string, req review.Request) error {
		onEvent, clearProgress := a.newProgressReporter()
		req.ChangeOptions.Trunk, req.OnEvent = *trunk, onEvent
		measured, err := review.MeasureStandards(cmd.Context(), req, *pin)
		clearProgress()
		if err != nil {
			return err
		}
		a.exitCode = measured.Status.ExitCode()
		return newRenderer(measured, report.WriteStandardsText)(format.value, a.stdout)
	})
	return cmd
}

package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/proven/proven/host/internal/report"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/review"
)

var requireOneID = storeSubcommand{validateArgs: cobra.ExactArgs(1)}.checkArgs

func (a *app) newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "explain ID", Short: "Show each step from a finding's claim to its verdict", Args: requireOneID}
	format := addFormatFlag(cmd)
	cmd.RunE = a.withRequest(func(cmd *cobra.Command, args []string, req review.Request) error {
		explanation, err := review.ExplainFinding(cmd.Context(), req, args[0])
		if err != nil {
			return err
		}
		return newRenderer(explanation, report.WriteExplanationText)(format.value, a.stdout)
	})
	return cmd
}

func (a *app) newVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "verify ID", Short: "Run a finding's evidence again", Args: requireOneID,
		Long: `Run a finding's evidence on the current code. No model is called.

Exit codes: 0 it no longer holds, 1 it still holds, 2 the evidence could not be run.`,
	}
	f := addChangeFlags(cmd, "text", "json")
	cmd.RunE = a.withRequest(func(cmd *cobra.Command, args []string, req review.Request) error {
		verification, outputs, err := runOnChange(cmd.Context(), a, f, req, func(ctx context.Context, req review.Request) (*result.Verification, error) {
			return review.VerifyFinding(ctx, req, args[0])
		})
		if err != nil {
			return err
		} else if verification.StillFails {
			a.exitCode = result.ExitFail
		}
		return a.writeOutputs(outputs, newRenderer(verification, report.WriteVerificationText))
	})
	return cmd
}

func (a *app) newFixCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "fix ID", Short: "Apply a finding's proved fix, with its test", Args: requireOneID}
	format := addFormatFlag(cmd)
	cmd.RunE = a.withRequest(func(cmd *cobra.Command, args []string, req review.Request) error {
		f, paths, err := review.FixFinding(cmd.Context(), req, args[0])
		if err != nil {
			return err
		}
		return a.printData(format, map[string]any{"finding": f.ID, "files": result.List[result.Path](paths)}, func(w io.Writer) {
			if len(paths) == 0 {
				fmt.Fprintf(w, "The fix for %s is already applied; nothing was changed.\n", f.ID)
			} else {
				fmt.Fprintf(w, "Applied the fix for %s: %s\nWrote %s. Nothing is staged; `proven verify %[1]s` checks it here.\n", f.ID, report.SanitizeLine(f.Title), result.FormatList(paths))
			}
		})
	})
	return cmd
}

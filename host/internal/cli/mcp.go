package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/proven/proven/host/internal/mcp"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/review"
)

func (a *app) newMCPCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp [DIR]",
		Short: "Serve reviews to a coding agent, over the Model Context Protocol",
		Long: `Serve the tools review, plan, explain, verify and standards on standard input and
output, for the repository that contains DIR (default: the current directory).

The flags apply to every call. An agent cannot change them, dismiss a finding or
change a standard's limit.`,
		Args: cobra.MaximumNArgs(1),
	}
	f := &changeFlags{}
	f.addReviewerFlags(cmd)
	trunk := cmd.Flags().String("trunk", "", "the branch `REF` that the change will merge into, from which the policy is read")
	failOn := addEnumFlag(cmd, "fail-on", "the minimum severity that fails the gate", "error", "warning", "note", "never")
	cmd.RunE = a.withRequest(func(cmd *cobra.Command, args []string, req review.Request) error {
		for _, req.Dir = range args {
			if info, err := os.Stat(req.Dir); err != nil || !info.IsDir() {
				return fmt.Errorf("%q is not a directory; name a directory in the repository to review", req.Dir)
			}
		}
		req.AgentOptions, req.ChangeOptions.Trunk, req.FailOn = f.agentOptions, *trunk, result.Severity(failOn.value)
		return mcp.Serve(cmd.Context(), req, readVersion(), cmd.InOrStdin(), a.stdout)
	})
	return cmd
}

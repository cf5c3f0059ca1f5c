package cli

import (
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"github.com/proven/proven/host/internal/lab"
	"github.com/proven/proven/host/internal/review"
)

func (a *app) newLabCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lab",
		Short: "Watch sample reviews in a browser, and browse this repository's review history",
		Long: `Serve the lab on the loopback interface, and print its URL.
The URL contains an access token, without which no other user or site can use the lab.

The samples' model responses are scripted, unless --model or --reviewers is given.`,
		Args: cobra.NoArgs,
	}
	cmd.AddCommand(a.newEvalCommand())
	f := &changeFlags{}
	f.addReviewerFlags(cmd)
	port := cmd.Flags().Uint16("port", 0, "listen on port `N` (default: any free port)")
	cmd.RunE = a.withRequest(func(cmd *cobra.Command, _ []string, req review.Request) error {
		if _, err := review.LoadSettings(cmd.Context(), req); err != nil { // Reject invalid settings at startup.
			return err
		}
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", *port))
		if err != nil {
			return fmt.Errorf("%w; choose another --port, or omit it", err)
		}
		req.AgentOptions = f.agentOptions
		server := lab.New(req)
		fmt.Fprintln(a.stderr, "Open this link, and do not share it. Ctrl-C stops the lab.")
		fmt.Fprintln(a.stdout, server.URL(listener.Addr()))
		return server.Serve(cmd.Context(), listener)
	})
	return cmd
}

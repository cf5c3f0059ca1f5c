// Package cli implements the command line: it converts arguments to requests, and results and errors to output and
// an exit code.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/report"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/review"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/host/internal/statedir"
)

// app is one run of the program, with the flags that every command shares.
type app struct {
	stdout, stderr io.Writer
	configPath     string
	isVerbose      bool
	// exitCode is the exit code of a command that returned no error.
	exitCode int
}

// Run runs the program and returns its exit code.
func Run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	a := &app{stdout: stdout, stderr: stderr}
	root := a.newRootCommand()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return a.exitCode
	}
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	fmt.Fprintln(stderr, "proven:", report.SanitizeText(err.Error()))
	if errors.As(err, new(*settings.InvalidSettingError)) {
		return result.ExitInvalidSetting
	}
	return result.ExitError
}

func (a *app) newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "proven",
		Short:         "A review gate that reports only what it can prove",
		Version:       readVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("proven {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.PersistentFlags().StringVar(&a.configPath, "config", "", "settings `FILE` whose keys override all other settings")
	root.PersistentFlags().BoolVarP(&a.isVerbose, "verbose", "v", false, "log every event, and the plugins' logs, to standard error")
	root.AddCommand(
		a.newReviewCommand(),
		a.newPlanCommand(),
		a.newStandardsCommand(),
		a.newAdvisoriesCommand(),
		a.newFixCommand(),
		a.newExplainCommand(),
		a.newVerifyCommand(),
		a.newEnginesCommand(),
		a.newLabCommand(),
		a.newDismissCommand(),
		a.newMemoryCommand(),
		a.newWorldCommand(),
		a.newCleanCommand(),
		a.newMCPCommand(),
		a.newInitCommand(),
		a.newDoctorCommand(),
		a.newSchemaCommand(),
		a.newServeCommand(),
	)
	return root
}

func readVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// withRequest adapts run to a cobra RunE function, and passes it a request with the shared flags applied.
func (a *app) withRequest(run func(*cobra.Command, []string, review.Request) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		stateDir, err := statedir.Locate()
		if err != nil {
			return err
		}
		log := hclog.NewNullLogger()
		if a.isVerbose {
			log = hclog.New(&hclog.LoggerOptions{Level: hclog.Debug, Output: sanitizingWriter{a.stderr}})
		}
		return run(cmd, args, review.Request{ConfigFile: a.configPath, StateDir: stateDir, Log: log, ChangeOptions: git.Options{CI: git.DetectCI()}})
	}
}

// sanitizingWriter neutralizes terminal escape sequences and CI log commands in the text that it writes.
type sanitizingWriter struct{ io.Writer }

func (w sanitizingWriter) Write(text []byte) (int, error) {
	_, err := io.WriteString(w.Writer, report.SanitizeText(string(text)))
	return len(text), err
}

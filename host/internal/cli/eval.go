package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proven/proven/host/internal/eval"
	"github.com/proven/proven/host/internal/report"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/review"
	"github.com/proven/proven/host/internal/settings"
)

func (a *app) newEvalCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "eval CORPUS...",
		Short: "Review a list of real commits, and print recall, false failures and time",
		Long: `Review each commit that the corpus files list. Each line has the tab-separated fields
REPOSITORY and COMMIT and, for a regression, the FIX commit and its TEST.
No model is called unless --model or --reviewers is given.

The exit code is 3 if some review was incomplete or gave no verdict.`,
		Args: cobra.MinimumNArgs(1),
	}
	var options eval.Options
	flags, format := cmd.Flags(), addFormatFlag(cmd)
	filters := flags.StringSlice("only", nil, "review only the commits whose OWNER+NAME@COMMIT contains one of `FILTERS`; \"regressions\" and \"ordinary\" select those kinds")
	confirm := flags.Bool("confirm", false, "review nothing; check that each regression's test passes on its parent and fails on it")
	flags.StringVar(&options.CloneDir, "clones", "", "the `DIR` with each repository as OWNER+NAME; missing ones are cloned (default: in the state directory)")
	flags.BoolVar(&options.RunBaseline, "baseline", false, "also run go vet and the commit's own tests")
	flags.BoolVar(&options.CompareEngines, "compare", false, "also review with each of the four engines off in turn")
	flags.BoolVar(&options.WarmCache, "warm", false, "fill the build cache with an untimed review of each commit")
	flags.StringVar(&options.AgentOptions.Model, "model", "", "review with `PROVIDER/NAME`")
	flags.StringSliceVar(&options.AgentOptions.Reviewers, "reviewers", nil, "review with the configured reviewers `A,B`")
	flags.StringVar(&options.AgentOptions.RecordPath, "record", "", "write each review's prompts and responses into `DIR`")
	flags.StringVar(&options.AgentOptions.ReplayPath, "replay", "", "read every response from the recordings in `DIR`")
	flags.DurationVar(&options.Timeout, "timeout", 0, "the timeout for each command and model call (default 10m)")
	cmd.RunE = a.withRequest(func(cmd *cobra.Command, files []string, req review.Request) error {
		cases, err := readCases(files, *filters)
		if err == nil {
			err = a.prepareEval(&options, req)
		}
		if err != nil {
			return err
		} else if *confirm {
			return a.confirmCases(cmd.Context(), cases, options, format)
		}
		summary, err := eval.RunCorpus(cmd.Context(), cases, options)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(summary.Scores, func(s eval.Score) bool { return s.IncompleteCount > 0 }) {
			a.exitCode = result.ExitIncomplete
		}
		return a.printData(format, summary, summary.WriteText)
	})
	return cmd
}

func readCases(files, filters []string) (cases []eval.Case, err error) {
	for _, file := range files {
		fileCases, err := eval.ReadCorpus(file)
		if err != nil {
			return nil, err
		}
		cases = append(cases, fileCases...)
	}
	cases = slices.DeleteFunc(cases, func(c eval.Case) bool {
		kind := map[bool]string{true: "ordinary", false: "regressions"}[c.FixCommit == ""]
		return len(filters) > 0 && !slices.ContainsFunc(filters, func(filter string) bool { return filter == kind || strings.Contains(c.Name(), filter) })
	})
	if len(cases) == 0 {
		return nil, fmt.Errorf("--only %s matches no commit of the corpus", strings.Join(filters, ","))
	}
	return cases, nil
}

// prepareEval fills options from the operator's settings. It ignores repository policy, whose jobs and standards
// do not apply to historical commits.
func (a *app) prepareEval(options *eval.Options, req review.Request) (err error) {
	req.AgentOptions, req.Timeout = options.AgentOptions, options.Timeout
	if req.Settings, err = settings.Load(settings.Sources{ConfigFile: req.ConfigFile}); err != nil {
		return err
	}
	options.Request, options.CloneDir = req, cmp.Or(options.CloneDir, req.StateDir.CacheDir("corpus"))
	options.OnRun = func(run eval.Run) { fmt.Fprintln(a.stderr, report.SanitizeLine(run.String())) }
	isModelFree := options.AgentOptions.Model == "" && len(options.AgentOptions.Reviewers) == 0
	switch {
	case options.Timeout < 0:
		return fmt.Errorf("--timeout is %s; use a positive duration, such as 90s", options.Timeout)
	case isModelFree && options.AgentOptions.RecordPath != "":
		return errors.New("--record needs a reviewer; name one with --model or --reviewers")
	case isModelFree: // A whole corpus is too expensive to send to a model by default.
		options.Settings.Reviewers = nil
	case options.AgentOptions.RecordPath != "":
		return os.MkdirAll(options.AgentOptions.RecordPath, 0o700)
	}
	return nil
}

func (a *app) confirmCases(ctx context.Context, cases []eval.Case, options eval.Options, format *enumFlag) error {
	var checks []checkResult
	for _, c := range cases {
		if c.FixCommit != "" && ctx.Err() == nil {
			fmt.Fprintln(a.stderr, "confirming", report.SanitizeLine(c.Name()))
			checks = append(checks, newCheckResult(c.Name(), c.TestName+" passes on the parent and fails on the commit", eval.ConfirmRegression(ctx, c, options)))
		}
	}
	if len(checks) == 0 || ctx.Err() != nil {
		return errors.New("the corpus lists no regression to confirm")
	}
	return a.printChecks(format, checks)
}

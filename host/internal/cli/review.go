package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/proven/proven/host/internal/agent"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/lab/samples"
	"github.com/proven/proven/host/internal/report"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/review"
)

// changeFlags holds the flags that select a change, which review, plan and verify share.
type changeFlags struct {
	changeOptions git.Options
	agentOptions  agent.Options
	sampleName    string
	timeout       time.Duration
	format        *enumFlag
	outputs       []string
}

func addChangeFlags(cmd *cobra.Command, formats ...string) *changeFlags {
	f, flags := &changeFlags{format: addEnumFlag(cmd, "format", "the report's format", formats...)}, cmd.Flags()
	flags.StringVar(&f.changeOptions.Base, "base", "", "start the change at its merge base with `REF`, not with the trunk")
	flags.StringVar(&f.changeOptions.Head, "head", "", "end the change at the commit `REF`, whatever is checked out")
	flags.BoolVar(&f.changeOptions.StagedOnly, "staged", false, "review only the staged changes")
	flags.StringVar(&f.changeOptions.Trunk, "trunk", "", "the branch `REF` that the change will merge into, from which the policy is read")
	flags.StringVar(&f.sampleName, "sample", "", "use the embedded sample change `NAME`: "+strings.Join(samples.ListNames(), ", "))
	flags.Lookup("sample").NoOptDefVal = samples.DefaultName
	flags.DurationVar(&f.timeout, "timeout", 0, "the timeout for each command and model call (default: the policy's timeout, 10m)")
	flags.StringArrayVar(&f.outputs, "output", nil, "write the report to `[FORMAT=]FILE`; with a FORMAT, as well as to standard output")
	for _, name := range []string{"base", "head", "staged", "trunk"} {
		cmd.MarkFlagsMutuallyExclusive("sample", name)
	}
	return f
}

// addAgentFlags adds the flags that select the reviewers and describe the change to them.
func (f *changeFlags) addAgentFlags(cmd *cobra.Command) {
	f.addReviewerFlags(cmd)
	cmd.Flags().StringVar(&f.agentOptions.IntentText, "intent", "", "what the change is meant to do, as `TEXT`")
}

func (f *changeFlags) addReviewerFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.agentOptions.Model, "model", "", "review with `PROVIDER/NAME`, such as anthropic/NAME or openai/NAME, instead of the configured pool")
	flags.StringSliceVar(&f.agentOptions.Reviewers, "reviewers", nil, "restrict the configured pool to the reviewers `A,B`, in that order")
	flags.StringVar(&f.agentOptions.AuthorModel, "author-model", "", "the model `NAME` that wrote the change, whose family should not review it (default: from commit trailers)")
}

// addRecordingFlags adds --record and --replay. It validates --record first, so that a typo wastes no model call.
func (f *changeFlags) addRecordingFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.agentOptions.RecordPath, "record", "", "write every prompt and response to `FILE`")
	cmd.Flags().StringVar(&f.agentOptions.ReplayPath, "replay", "", "read every response from the recording `FILE`, and call no model")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if info, err := os.Stat(filepath.Dir(f.agentOptions.RecordPath)); err != nil || !info.IsDir() {
			return fmt.Errorf("--record %s must name a file in an existing directory", f.agentOptions.RecordPath)
		}
		return nil
	}
}

// rejectArgs rejects positional arguments. `--sample NAME` gives one, because the flag's value is optional.
func rejectArgs(cmd *cobra.Command, args []string) error {
	if len(args) > 0 && cmd.Flags().Changed("sample") {
		return fmt.Errorf("a sample's name follows an equals sign; write --sample=%s", args[0])
	}
	return cobra.NoArgs(cmd, args)
}

func (a *app) newReviewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "review",
		Short: "Review the change in this repository",
		Long: `Review everything between the trunk and your working tree, and report what a
test or a tool proves.

Exit codes: 0 pass, 1 fail, 2 could not review, 3 incomplete, 7 invalid setting.`,
		Args: rejectArgs,
	}
	otherFormats := slices.DeleteFunc(slices.Sorted(maps.Keys(report.Formats)), func(name string) bool { return name == "text" })
	f := addChangeFlags(cmd, append([]string{"text"}, otherFormats...)...)
	f.addAgentFlags(cmd)
	f.addRecordingFlags(cmd)
	pullRequest := a.addPullRequestFlags(cmd)
	failOn := addEnumFlag(cmd, "fail-on", "the minimum severity that fails the gate; never for a sample", "error", "warning", "note", "never")
	refreshCache := cmd.Flags().Bool("fresh", false, "run every check, even if a recent review ran it on the same code")
	cmd.RunE = a.withRequest(func(cmd *cobra.Command, _ []string, req review.Request) error {
		if f.sampleName != "" && !cmd.Flags().Changed("fail-on") {
			failOn.value = string(result.Never)
		}
		res, outputs, err := runOnChange(cmd.Context(), a, f, req, func(ctx context.Context, req review.Request) (*result.Result, error) {
			req.FailOn, req.RefreshCache = result.Severity(failOn.value), *refreshCache
			return pullRequest.runReview(ctx, req)
		})
		if err != nil {
			return err
		}
		a.exitCode, res.IsSample = res.Status.ExitCode(), f.sampleName != ""
		return a.writeOutputs(outputs, func(format string, w io.Writer) error { return report.Formats[format](w, res) })
	})
	return cmd
}

func (a *app) newPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show what a review would do and cost, without running anything",
		Args:  rejectArgs,
	}
	f := addChangeFlags(cmd, "text", "json")
	f.addAgentFlags(cmd)
	cmd.RunE = a.withRequest(func(cmd *cobra.Command, _ []string, req review.Request) error {
		outline, outputs, err := runOnChange(cmd.Context(), a, f, req, review.Plan)
		if err != nil {
			return err
		}
		return a.writeOutputs(outputs, newRenderer(outline, report.WritePlanText))
	})
	return cmd
}

// runOnChange calls run on the change or the sample that f selects.
func runOnChange[T any](ctx context.Context, a *app, f *changeFlags, req review.Request, run func(context.Context, review.Request) (*T, error)) (*T, []outputTarget, error) {
	outputs, err := f.parseOutputs()
	if err != nil {
		return nil, nil, err
	}
	if f.timeout < 0 {
		return nil, nil, fmt.Errorf("--timeout is %s; use a positive duration, such as 90s", f.timeout)
	}
	f.changeOptions.CI, f.changeOptions.ExcludedDirs = req.ChangeOptions.CI, resolveOutputPaths(append(outputs, outputTarget{file: f.agentOptions.RecordPath}, outputTarget{file: f.agentOptions.ReplayPath}))
	req.ChangeOptions, req.Timeout, req.AgentOptions = f.changeOptions, f.timeout, f.agentOptions
	onEvent, clearProgress := a.newProgressReporter()
	defer clearProgress()
	req.OnEvent = onEvent
	if f.sampleName != "" {
		cleanup, err := samples.Prepare(ctx, f.sampleName, &req)
		if err != nil {
			return nil, nil, err
		}
		defer cleanup()
	}
	document, err := run(ctx, req)
	return document, outputs, err
}

// outputTarget is one destination of the report; an empty file means standard output.
type outputTarget struct{ format, file string }

// resolveOutputPaths returns the existing files among outputs. They are excluded from the change, so that a review
// does not review the previous report.
func resolveOutputPaths(outputs []outputTarget) (paths []string) {
	for _, o := range outputs {
		path, _ := filepath.Abs(o.file)
		if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
			path = filepath.Join(dir, filepath.Base(path))
		}
		if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && o.file != "-" {
			paths = append(paths, path)
		}
	}
	return paths
}

// parseOutputs parses and validates --output before the review, so that a typo wastes no run.
func (f *changeFlags) parseOutputs() ([]outputTarget, error) {
	var outputs []outputTarget
	toStdout := true
	for _, spec := range f.outputs {
		format, file, hasFormat := strings.Cut(spec, "=")
		if !hasFormat || strings.ContainsAny(format, "./") {
			format, file, toStdout = f.format.value, spec, false
		}
		if !slices.Contains(f.format.allowedValues, format) {
			return nil, fmt.Errorf("--output %s names the format %q; use one of %s", spec, format, strings.Join(f.format.allowedValues, ", "))
		}
		if info, err := os.Stat(filepath.Dir(file)); err != nil || !info.IsDir() || file == "" {
			return nil, fmt.Errorf("--output %s must name a file in an existing directory", spec)
		}
		outputs = append(outputs, outputTarget{format, file})
	}
	if toStdout {
		outputs = append(outputs, outputTarget{format: f.format.value})
	}
	return outputs, nil
}

// writeOutputs renders every output, even if one cannot be written.
func (a *app) writeOutputs(outputs []outputTarget, render func(format string, w io.Writer) error) (err error) {
	for _, o := range outputs {
		if o.file == "" || o.file == "-" {
			err = errors.Join(err, render(o.format, a.stdout))
			continue
		}
		var document bytes.Buffer
		err = errors.Join(err, render(o.format, &document), os.WriteFile(o.file, document.Bytes(), 0o644))
	}
	return err
}

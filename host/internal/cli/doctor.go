package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/llm"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/review"
	"github.com/proven/proven/host/internal/sandbox"
	"github.com/proven/proven/host/internal/settings"
)

// checkResult is the outcome of checking one prerequisite of a review.
type checkResult struct {
	Name      string `json:"name"`
	HasPassed bool   `json:"ok"`
	Detail    string `json:"detail"`
}

func newCheckResult(name, detail string, err error) checkResult {
	if err != nil {
		return checkResult{name, false, err.Error()}
	}
	return checkResult{name, true, detail}
}

func (a *app) newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check git, the sandbox, the engines and the reviewers",
		Long:  "Check everything that a review relies on. The exit code is 1 if any check fails.",
		Args:  cobra.NoArgs,
	}
	format := addFormatFlag(cmd)
	cmd.RunE = a.withRequest(func(cmd *cobra.Command, _ []string, req review.Request) error {
		checks, err := runDoctorChecks(cmd.Context(), req)
		if err != nil {
			return err
		}
		return a.printChecks(format, checks)
	})
	return cmd
}

// printChecks prints checks, and sets the exit code to 1 if any failed.
func (a *app) printChecks(format *enumFlag, checks []checkResult) error {
	if slices.ContainsFunc(checks, func(c checkResult) bool { return !c.HasPassed }) {
		a.exitCode = result.ExitFail
	}
	return a.printData(format, map[string]any{"checks": checks}, func(w io.Writer) {
		table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		for _, c := range checks {
			fmt.Fprintf(table, "%s\t%s\t%s\n", map[bool]string{true: "ok", false: "FAIL"}[c.HasPassed], c.Name, c.Detail)
		}
		table.Flush()
	})
}

func runDoctorChecks(ctx context.Context, req review.Request) ([]checkResult, error) {
	version, err := git.RunCommand(git.NewCommand(ctx, "", "version"))
	checks := []checkResult{newCheckResult("git", version, err)}
	if err != nil {
		return checks, nil //nolint:nilerr // The failed check reports the error.
	}
	if req.Settings, err = review.LoadSettings(ctx, req); err != nil {
		return nil, err
	}
	checks = append(checks, checkTrunk(ctx, req), checkStateDir(req), checkSandbox(req))
	plugins, err := listEngines(ctx, req)
	for _, plugin := range plugins {
		checks = append(checks, checkResult{"engine " + plugin.Name, plugin.Error == "", plugin.State + ": " + plugin.Detail()})
	}
	return append(checks, checkReviewers(req.Settings.Reviewers)...), err
}

func checkTrunk(ctx context.Context, req review.Request) checkResult {
	s, err := review.OpenSession(ctx, req)
	if errors.Is(err, git.ErrNoRepository) {
		return checkResult{"trunk", true, "not checked: this directory is not in a git repository"}
	} else if err != nil {
		return newCheckResult("trunk", "", err)
	}
	defer s.Close()
	if s.Range.Head == "" {
		return checkResult{"trunk", true, "none yet: this repository has no commit"}
	}
	return newCheckResult("trunk", s.Range.Trunk.Name, s.Range.FindBase(ctx))
}

func checkSandbox(req review.Request) checkResult {
	kind, err := sandbox.Off, error(nil)
	if req.Settings.SandboxEnabled {
		kind, err = sandbox.Detect()
	}
	return newCheckResult("sandbox", cmp.Or(kind.DescribeLimitations(), string(kind)), err)
}

func checkStateDir(req review.Request) checkResult {
	dir := string(req.StateDir)
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		var probeDir string
		probeDir, err = os.MkdirTemp(dir, "probe")
		os.Remove(probeDir)
	}
	if err != nil {
		err = fmt.Errorf("%w; set PROVEN_STATE_DIR to a writable directory", err)
	}
	return newCheckResult("state", dir, err)
}

// checkReviewers validates the configuration of each reviewer in pool without calling a model.
func checkReviewers(pool []settings.Reviewer) (checks []checkResult) {
	if len(pool) == 0 {
		return []checkResult{{"reviewers", true, "none: reviews are model-free; add reviewers to " + settings.GetUserConfigPath()}}
	}
	for _, r := range pool {
		checks = append(checks, newCheckResult("reviewer "+r.Name, fmt.Sprintf("%s/%s, not called", r.Provider, r.Model), llm.CheckReviewerConfig(r)))
	}
	return checks
}

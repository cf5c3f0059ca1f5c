package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proven/proven/host/internal/judge"
	"github.com/proven/proven/host/internal/pluginhost"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/review"
	"github.com/proven/proven/sdk"
)

// maxReasonBytes limits the reason, which every later report repeats.
const maxReasonBytes = 16 << 10

// dismissResult lists what `proven dismiss` stored or, with --undo, removed.
type dismissResult struct {
	FindingID   string              `json:"finding"`
	MemoryIDs   result.List[string] `json:"memories"`
	Files       result.List[string] `json:"files"`
	outputLines []string
}

func (d *dismissResult) addLinef(format string, args ...any) {
	d.outputLines = append(d.outputLines, fmt.Sprintf(format, args...))
}

func (a *app) newDismissCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "dismiss ID --reason TEXT", Short: "Stop reporting a finding until its code changes",
		Args: requireOneID,
	}
	reason := cmd.Flags().String("reason", "", "the reason for the dismissal; this `TEXT` is shown wherever the finding is suppressed")
	commit := cmd.Flags().Bool("commit", false, "also write it to "+judge.DismissalDir+", for the team and CI")
	undo := cmd.Flags().Bool("undo", false, "report the finding again")
	cmd.MarkFlagsMutuallyExclusive("undo", "commit")
	cmd.MarkFlagsMutuallyExclusive("undo", "reason")
	format := addFormatFlag(cmd)
	cmd.RunE = a.withRequest(func(cmd *cobra.Command, args []string, req review.Request) error {
		s, err := review.OpenSession(cmd.Context(), req)
		if err != nil {
			return err
		}
		defer s.Close()
		s.StartPlugins(cmd.Context(), pluginhost.HMEM, pluginhost.WorldModel)
		d := &dismissResult{FindingID: args[0]}
		if *undo {
			err = d.undoDismissal(cmd.Context(), s)
		} else {
			err = d.dismissFinding(cmd.Context(), s, strings.TrimSpace(*reason), *commit)
		}
		if err != nil {
			return err
		}
		a.recordDismissalInWorld(cmd.Context(), s, d.FindingID, *reason, *undo)
		return a.printData(format, d, func(w io.Writer) { fmt.Fprintln(w, strings.Join(d.outputLines, "\n")) })
	})
	return cmd
}

func (d *dismissResult) dismissFinding(ctx context.Context, s *review.Session, reason string, writeFile bool) error {
	if reason == "" || len(reason) > maxReasonBytes {
		return errors.New("a dismissal needs a reason, of at most 16 KiB; add --reason TEXT")
	}
	plugins := s.StartPlugins(ctx, pluginhost.HMEM)
	f, _, err := s.FindItem(d.FindingID)
	if err != nil {
		return err
	}
	dismissal := judge.NewDismissal(f, s.Repo.ReadUserIdentity(ctx), reason)
	repository, _ := s.Repo.ID() // FindItem has already checked this error.
	d.MemoryIDs, err = plugins.StoreMemories(ctx, &sdk.RememberRequest{Repository: sdk.Text(repository), Memories: []*sdk.Memory{dismissal}})
	if isOff := errors.Is(err, pluginhost.ErrEngineDisabled); isOff && !writeFile {
		return errors.New("nothing was dismissed: H-MEM is switched off; switch it on, or add --commit to keep the dismissal in the repository")
	} else if err != nil && !isOff {
		return fmt.Errorf("nothing was dismissed: %w", err)
	}
	d.addLinef("Dismissed %s: %s", f.ID, f.Title)
	condition := "that code changes"
	if f.Proof == result.ProofTest && f.Reviewer == "" && slices.ContainsFunc(f.Evidence, func(e result.Evidence) bool { return e.Test == nil && e.Check != nil && !e.Check.MustRun }) {
		condition += ", or the test's output or other code that it executes does"
	}
	d.addLinef("The dismissal expires when %s. `proven dismiss %s --undo` removes it.", condition, f.ID)
	if !writeFile {
		return nil
	}
	return d.writeDismissalFile(ctx, s, dismissal)
}

// writeDismissalFile writes dismissal to the working tree, and deletes any earlier file for the same claim.
func (d *dismissResult) writeDismissalFile(ctx context.Context, s *review.Session, dismissal *sdk.Memory) error {
	name, err := judge.WriteDismissalFile(s.Repo.Root, dismissal)
	if err != nil {
		return err
	}
	d.Files = append(d.Files, name)
	d.addLinef("Wrote %s. Commit it: it applies to the team and in CI once it is on the trunk.", name)
	if ignored, _ := s.Repo.Run(ctx, "check-ignore", name); ignored != "" {
		d.addLinef("Git ignores that path, so add it with `git add --force`.")
	}
	_, err = judge.DeleteDismissalFiles(s.Repo.Root, func(existing *sdk.Memory) bool {
		return existing.Id != name && existing.Claim.Id == dismissal.Claim.Id && existing.Claim.Title == dismissal.Claim.Title
	})
	return err
}

func (d *dismissResult) undoDismissal(ctx context.Context, s *review.Session) (err error) {
	// After a file rename the finding has a new ID, and only its review records the dismissal's ID.
	ids := []string{d.FindingID}
	if f, _, err := s.FindItem(d.FindingID); err == nil && f.DismissedBy != "" {
		ids = append(ids, f.SuppressionID)
	}
	d.Files, err = judge.DeleteDismissalFiles(s.Repo.Root, func(m *sdk.Memory) bool {
		isMatch := slices.Contains(ids, m.Id) || slices.Contains(ids, m.Claim.Id)
		if isMatch {
			ids = append(ids, m.Claim.Id)
		}
		return isMatch
	})
	if err == nil {
		d.MemoryIDs, err = deleteDismissals(ctx, s, ids)
	}
	if err != nil {
		return err
	}
	return d.reportUndo(ids)
}

func (d *dismissResult) reportUndo(ids []string) error {
	for _, id := range d.MemoryIDs {
		d.addLinef("Forgot the dismissal %s.", id)
	}
	for _, name := range d.Files {
		d.addLinef("Deleted %s. Commit that to end the dismissal for the team.", name)
	}
	if lastID := ids[len(ids)-1]; strings.HasPrefix(lastID, judge.DismissalDir) && len(d.Files) == 0 {
		return fmt.Errorf("%s is dismissed by %s, which the trunk has and this branch does not; merge the trunk, and undo it again", d.FindingID, lastID)
	}
	if len(d.outputLines) == 0 {
		return fmt.Errorf("%q is not dismissed; `proven memory list --kind dismissal` and the directory %s list the dismissals", d.FindingID, judge.DismissalDir)
	}
	return nil
}

func deleteDismissals(ctx context.Context, s *review.Session, ids []string) ([]string, error) {
	repository, err := s.Repo.ID()
	if err != nil {
		return nil, err
	}
	req := &sdk.CommandRequest{Repository: sdk.Text(repository), Name: "undismiss", Actor: sdk.Text(s.Repo.ReadUserIdentity(ctx)), Json: true}
	for _, id := range ids {
		req.Args = append(req.Args, []byte(id))
	}
	output, err := s.StartPlugins(ctx, pluginhost.HMEM).RunCommand(ctx, pluginhost.HMEM, req)
	if errors.Is(err, pluginhost.ErrEngineDisabled) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var response struct{ Forgotten []string }
	err = json.Unmarshal(output, &response)
	return response.Forgotten, err
}

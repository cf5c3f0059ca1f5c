package cli

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proven/proven/host/internal/check/standards"
	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/settings"
)

//go:embed starter.yaml
var initialPolicy string

func (a *app) newInitCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init",
		Short: "Write a starter " + settings.PolicyFile + " at the repository's root",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			repo, err := git.Open(cmd.Context(), "")
			if err != nil {
				return err
			}
			defer repo.Close()
			path := filepath.Join(repo.Root, settings.PolicyFile)
			standardsYAML, names, err := standards.SuggestStandards(cmd.Context(), repo)
			if err != nil {
				return err
			}
			if err := createNewFile(path, initialPolicy+standardsYAML); err != nil {
				return err
			}
			fmt.Fprintf(sanitizingWriter{a.stdout}, "Wrote %s. Commit it to the trunk, where reviews read it.\n", path)
			if len(names) > 0 {
				fmt.Fprintf(a.stdout, "It suggests these standards: %s. Try them with `proven standards`, and delete any that you do not want.\n", strings.Join(names, ", "))
			}
			return nil
		},
	}
}

// createNewFile writes content to path, and fails if path exists.
func createNewFile(path, content string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists and was not modified; edit it, or remove it first", path)
	} else if err != nil {
		return err
	}
	_, err = f.WriteString(content)
	return errors.Join(err, f.Close())
}

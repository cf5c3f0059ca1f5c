package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/pluginhost"
	"github.com/proven/proven/host/internal/review"
	"github.com/proven/proven/sdk"
)

// maxInputBytes is the size limit of one import.
const maxInputBytes = 1 << 30

// storeSubcommand is a subcommand that a store's plugin implements, so that the host links no engine.
type storeSubcommand struct {
	usageLine, shortDescription string
	// validateArgs checks the arguments; nil allows one for each word of use after the first.
	validateArgs cobra.PositionalArgs
	// addFlags adds flags, whose values the plugin gets as options.
	addFlags func(*pflag.FlagSet)
	// readsInput is true if the first argument names the input file, with "-" for standard input.
	readsInput bool
	// takesPath is true if the first argument is a path in the repository.
	takesPath bool
}

// newStoreCommand returns the parent command of the subcommands that engine implements.
func (a *app) newStoreCommand(engine, name, short string, subcommands ...storeSubcommand) *cobra.Command {
	parent := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	for _, sub := range subcommands {
		cmd := &cobra.Command{Use: sub.usageLine, Short: sub.shortDescription, Args: sub.checkArgs}
		if sub.addFlags != nil {
			sub.addFlags(cmd.Flags())
		}
		format := addFormatFlag(cmd)
		cmd.RunE = a.withRequest(func(cmd *cobra.Command, args []string, req review.Request) error {
			s, err := review.OpenSession(cmd.Context(), req)
			if err != nil {
				return err
			}
			defer s.Close()
			plugins := s.StartPlugins(cmd.Context(), engine)
			commandReq := newCommandRequest(cmd, format, args)
			if err := sub.fillRequest(cmd, s, commandReq, args); err != nil {
				return err
			}
			return a.runEngineCommand(cmd, plugins, engine, commandReq)
		})
		parent.AddCommand(cmd)
	}
	return parent
}

func (sub storeSubcommand) checkArgs(cmd *cobra.Command, args []string) error {
	validate := sub.validateArgs
	if validate == nil {
		validate = cobra.ExactArgs(strings.Count(sub.usageLine, " "))
	}
	if err := validate(cmd, args); err != nil {
		return fmt.Errorf("%w; use `%s`", err, cmd.UseLine())
	}
	return nil
}

// runEngineCommand sends req to engine, and prints the output.
func (a *app) runEngineCommand(cmd *cobra.Command, plugins *pluginhost.Set, engine string, req *sdk.CommandRequest) error {
	output, err := plugins.RunCommand(cmd.Context(), engine, req)
	if err != nil {
		return err
	}
	if req.Json || req.Name == "export" { // Machine-readable output must not be sanitized.
		_, err = a.stdout.Write(output)
	} else {
		_, err = sanitizingWriter{a.stdout}.Write(output)
	}
	return err
}

func (sub storeSubcommand) fillRequest(cmd *cobra.Command, s *review.Session, req *sdk.CommandRequest, args []string) error {
	repository, err := s.Repo.ID()
	req.Repository, req.Actor = sdk.Text(repository), sdk.Text(s.Repo.ReadUserIdentity(cmd.Context()))
	if err == nil && sub.takesPath {
		args[0], err = resolveRepositoryPath(s.Repo, args[0])
		req.Args[0] = []byte(args[0])
	}
	if err == nil && sub.readsInput {
		req.Input, err = readInput(args[0], cmd.InOrStdin())
	}
	return err
}

// newCommandRequest returns the request for cmd with args. Its options are the local flags that were set or have a
// default.
func newCommandRequest(cmd *cobra.Command, format *enumFlag, args []string) *sdk.CommandRequest {
	req := &sdk.CommandRequest{Name: cmd.Name(), Options: map[string]string{}, Json: format.value == "json"}
	cmd.LocalNonPersistentFlags().VisitAll(func(f *pflag.Flag) {
		if value := f.Value.String(); f.Name != "format" && value != "false" && (f.Changed || value != "") {
			req.Options[f.Name] = sdk.Text(value)
		}
	})
	for _, arg := range args {
		req.Args = append(req.Args, []byte(arg))
	}
	return req
}

// resolveRepositoryPath resolves path against the working directory, as git does, and returns it relative to the
// root of repo. The file need not exist.
func resolveRepositoryPath(repo *git.Repo, path string) (string, error) {
	if !filepath.IsAbs(path) {
		workingDir, err := os.Getwd()
		if err != nil {
			return "", err
		}
		workingDir, _ = filepath.EvalSymlinks(workingDir)
		path = filepath.Join(workingDir, path)
	} else if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		path = filepath.Join(dir, filepath.Base(path))
	}
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		return "", fmt.Errorf("%s is a directory; name a file", path)
	}
	relativePath, err := filepath.Rel(repo.Root, path)
	if err != nil || !filepath.IsLocal(relativePath) {
		return "", fmt.Errorf("%s is outside the repository %s", path, repo.Root)
	}
	return relativePath, nil
}

func readInput(name string, reader io.Reader) ([]byte, error) {
	errTooLarge := errors.New("the input exceeds 1 GiB; split it, and start each part with the export's header line")
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Size() > maxInputBytes {
			return nil, errTooLarge
		}
		reader = file
	}
	input, err := io.ReadAll(io.LimitReader(reader, maxInputBytes+1))
	if len(input) > maxInputBytes {
		return nil, errTooLarge
	}
	return input, err
}

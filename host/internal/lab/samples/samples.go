// Package samples embeds small changes that can be reviewed with no repository, API key or
// network. Each is a txtar archive: its comment is the commit message, base/ is the base
// tree, head/ holds the files that the change writes, and answers.yaml holds the scripted
// model answers.
package samples

import (
	"bytes"
	"context"
	"embed"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/tools/txtar"
	"gopkg.in/yaml.v3"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/review"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/host/internal/tempdir"
)

// DefaultName is the sample that a bare --sample runs.
const DefaultName = "bug"

//go:embed *.txtar
var archives embed.FS

//go:embed catalog.yaml
var catalogYAML []byte

// Sample is the catalog entry of one sample.
type Sample struct {
	Name, Title, Description string
	// Subject is the subject line of the sample's commit.
	Subject string
}

// ListSamples returns the catalog, in display order.
func ListSamples() (catalog []Sample) {
	_ = yaml.Unmarshal(catalogYAML, &catalog) // The embedded file is valid YAML.
	for i, s := range catalog {
		text, _ := archives.ReadFile(s.Name + ".txtar") // Every catalog entry has an embedded archive.
		catalog[i].Subject, _, _ = strings.Cut(string(text), "\n")
	}
	return catalog
}

// ListNames returns the names of the samples, sorted.
func ListNames() (names []string) {
	files, _ := archives.ReadDir(".") // Reading an embedded directory cannot fail.
	for _, f := range files {
		names = append(names, strings.TrimSuffix(f.Name(), ".txtar"))
	}
	return names
}

// Prepare creates a temporary git repository from the sample called name, and points req at
// it, with the user's engine switches and a separate state directory. The caller must call
// cleanup to remove the repository.
func Prepare(ctx context.Context, name string, req *review.Request) (cleanup func(), err error) {
	text, err := archives.ReadFile(name + ".txtar")
	if err != nil {
		return nil, fmt.Errorf("there is no sample %q; use one of %s", name, strings.Join(ListNames(), ", "))
	}
	if req.Settings, err = loadSampleSettings(name, *req); err != nil {
		return nil, err
	}
	sample := txtar.Parse(text)
	if err := errors.Join(expandTemplates(sample), installScriptedModel(sample, req)); err != nil {
		return nil, err
	}
	dir, err := tempdir.New()
	if err != nil {
		return nil, err
	}
	cleanup = dir.Remove
	// Tests that a real model writes are untrusted, so only a scripted review is trusted.
	req.Dir, req.ChangeOptions, req.StateDir, req.IsTrustedSample = dir.Path, git.Options{}, req.StateDir.SampleDir(), req.AgentOptions.ScriptedModel != nil
	if err := createRepository(ctx, req.Dir, sample); err != nil {
		cleanup()
		return nil, err
	}
	return cleanup, nil
}

// loadSampleSettings returns the user's switches and engines with the default policy,
// because the user's policy applies only to their own repository.
func loadSampleSettings(name string, req review.Request) (*settings.Settings, error) {
	s, err := review.LoadDirectorySettings(req)
	if err != nil {
		return nil, err
	}
	switches := s.Switches
	s.Policy = settings.DefaultPolicy()
	s.Switches = switches
	s.StoreURL = "" // A sample must not write to a shared store.
	s.Diagnostics = []result.Diagnostic{result.CodeSample.Noticef("this is the embedded sample %q; its tests really ran", name)}
	return s, nil
}

// createRepository commits base/ on main and head/ on a branch in dir. The commit hashes are
// deterministic, so the stores identify the sample as the same repository in every run.
func createRepository(ctx context.Context, dir string, sample *txtar.Archive) error {
	runGit := func(args ...string) error {
		cmd := git.NewCommand(ctx, dir, append([]string{"-c", "user.name=Proven sample", "-c", "user.email=sample@proven.invalid"}, args...)...)
		cmd.Env = append(cmd.Env, "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1",
			"GIT_AUTHOR_DATE=2000-01-01T00:00:00Z", "GIT_COMMITTER_DATE=2000-01-01T00:00:00Z")
		_, err := git.RunCommand(cmd)
		return err
	}
	for _, step := range []struct {
		prefix, message string
		setupArgs       []string
	}{
		{"base/", "Start the project", []string{"init", "--template=", "--initial-branch=main"}},
		{"head/", string(sample.Comment), []string{"checkout", "-b", "sample"}},
	} {
		if err := writeTree(dir, step.prefix, sample); err != nil {
			return err
		}
		for _, args := range [][]string{step.setupArgs, {"add", "--all", "--force"}, {"commit", "--message", step.message}} {
			if err := runGit(args...); err != nil {
				return err
			}
		}
	}
	return nil
}

func writeTree(dir, prefix string, sample *txtar.Archive) error {
	for _, f := range sample.Files {
		name, ok := strings.CutPrefix(f.Name, prefix)
		if !ok {
			continue
		}
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		mode := os.FileMode(0o644)
		if bytes.HasPrefix(f.Data, []byte("#!")) {
			mode = 0o755
		}
		if err := errors.Join(os.WriteFile(path, f.Data, mode), os.Chmod(path, mode)); err != nil {
			return err
		}
	}
	return nil
}

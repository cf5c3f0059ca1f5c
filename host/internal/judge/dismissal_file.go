package judge

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/sdk"
)

// DismissalDir is the repository directory of committed dismissals, one per file.
const DismissalDir = ".proven/dismissals"

// fileFormat is the format version of a committed dismissal.
type fileFormat int

const latestFormat fileFormat = 1

// UnmarshalText implements encoding.TextUnmarshaler.
func (*fileFormat) UnmarshalText(text []byte) error {
	if n, err := strconv.Atoi(string(text)); err != nil || fileFormat(n) > latestFormat {
		return fmt.Errorf("the highest supported format is %d; a later one needs a newer Proven", latestFormat)
	}
	return nil
}

// dismissalFile is the YAML schema of a committed dismissal.
type dismissalFile struct {
	FormatVersion fileFormat `yaml:"format"`
	FindingID     string     `yaml:"finding"`
	Author        string     `yaml:"by" required:"true"`
	Reason        string     `yaml:"reason" required:"true"`
	Rule          string     `yaml:"rule" required:"true"`
	Path          string     `yaml:"path"`
	Title         string     `yaml:"title" required:"true"`
	Message       string     `yaml:"message,omitempty"`
	CodeDigest    string     `yaml:"code" required:"true"`
}

func parseDismissal(name string, content []byte) (*sdk.Memory, error) {
	var d dismissalFile
	if err := settings.Decode(content, path.Base(name), &d); err != nil {
		return nil, err
	} else if strings.TrimSpace(d.Author) == "" || strings.TrimSpace(d.Reason) == "" {
		return nil, errors.New("it must say who dismissed the finding, and why")
	}
	claim := &sdk.Claim{Id: d.FindingID, Rule: d.Rule, Path: []byte(d.Path), Title: d.Title, Message: d.Message, Code: strings.ToLower(d.CodeDigest)}
	return &sdk.Memory{Id: name, Kind: kindDismissal, Claim: claim, Text: d.Reason, Source: d.Author}, nil
}

// committedDismissals holds the committed dismissals that apply, and diagnostics for those that do not.
type committedDismissals struct {
	dismissals  []*sdk.Memory
	diagnostics []result.Diagnostic
}

// loadCommittedDismissals reads the dismissals on the trunk, so that a change cannot dismiss its own findings. A
// deletion in c applies immediately, because it only makes the review stricter.
func loadCommittedDismissals(c *git.Change) (committed committedDismissals, err error) {
	var entries map[string]git.Entry
	if commit := c.PolicyCommit(); commit != "" {
		if entries, err = c.Repo.ListEntries(commit, DismissalDir); err != nil {
			return committed, err
		}
	}
	for _, baseName := range slices.Sorted(maps.Keys(entries)) {
		name := path.Join(DismissalDir, baseName)
		if f := c.File(name); !isDismissalPath(name) || !entries[baseName].Mode.IsRegular() || f != nil && f.Status == git.Deleted {
			continue
		}
		content, err := c.Repo.ReadBlob(entries[baseName].ID)
		if err != nil {
			return committed, err
		}
		if m, err := parseDismissal(name, content); err != nil {
			committed.diagnostics = append(committed.diagnostics, result.CodeDismissalInvalid.Noticef("%s is ignored: %v; recreate it with `proven dismiss --commit`", name, err))
		} else {
			committed.dismissals = append(committed.dismissals, m)
		}
	}
	var pending []string
	for _, f := range c.Files {
		if isDismissalPath(f.Path) && f.Status != git.Deleted && entries[path.Base(f.Path)].ID != f.New.ID {
			pending = append(pending, f.Path)
		}
	}
	if len(pending) > 0 {
		committed.diagnostics = append(committed.diagnostics, result.CodeDismissalNotOnTrunk.Noticef("a committed dismissal applies only once it is on the trunk; not yet merged: %s", result.FormatList(pending)))
	}
	return committed, nil
}

func isDismissalPath(name string) bool {
	return path.Dir(name) == DismissalDir && slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(path.Ext(name)))
}

// WriteDismissalFile writes the dismissal m to the working tree at root, and returns its relative path. The file name
// is derived from the content, so that two branches never conflict.
func WriteDismissalFile(root string, m *sdk.Memory) (string, error) {
	c := m.Claim
	content, err := yaml.Marshal(dismissalFile{latestFormat, c.Id, m.Source, m.Text, c.Rule, string(c.Path), c.Title, c.Message, c.Code})
	if err != nil {
		return "", err
	}
	name := path.Join(DismissalDir, c.Id+"-"+hashStrings(string(content))[:6]+".yaml")
	rootDir, err := os.OpenRoot(root) // follows no symlink out of the repository
	if err != nil {
		return "", err
	}
	defer rootDir.Close()
	if err = rootDir.MkdirAll(DismissalDir, 0o777); err == nil {
		err = rootDir.WriteFile(name, content, 0o666)
	}
	if err != nil {
		_ = rootDir.Remove(name) // a partial file would cause a notice in every review
		return "", fmt.Errorf("writing the dismissal: %w", err)
	}
	return name, nil
}

// DeleteDismissalFiles deletes the dismissals in the working tree at root for which match is true, and returns their
// paths.
func DeleteDismissalFiles(root string, match func(*sdk.Memory) bool) (deleted []string, err error) {
	rootDir, err := os.OpenRoot(root)
	if err != nil {
		return nil, err
	}
	defer rootDir.Close()
	names, err := fs.Glob(rootDir.FS(), DismissalDir+"/*")
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return !isDismissalPath(name) }) {
		content, err := rootDir.ReadFile(name)
		if err != nil {
			return deleted, err
		}
		if m, _ := parseDismissal(name, content); m != nil && match(m) {
			if err := rootDir.Remove(name); err != nil {
				return deleted, err
			}
			deleted = append(deleted, name)
		}
	}
	return deleted, err
}

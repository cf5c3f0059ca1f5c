package settings

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/proven/proven/host/internal/result"
)

// Settings is the complete configuration of one run.
type Settings struct {
	Policy
	Operator
	Tuning Tuning
	// Diagnostics reports policy that was edited by the change or did not come from the trunk.
	Diagnostics []result.Diagnostic
}

// Sources holds the contents of proven.yaml; each is nil where there is none.
type Sources struct {
	// TrunkPolicy is the file at the trunk's tip, and TrunkName names the trunk in messages.
	TrunkPolicy []byte
	TrunkName   string
	// MergeBasePolicy is the file at the merge base with the trunk.
	MergeBasePolicy []byte
	// BranchPolicy is the file in the head of the change.
	BranchPolicy []byte
	// UntrackedPolicy is the file on disk if git does not track it, which makes it the user's local policy.
	UntrackedPolicy []byte
	// ConfigFile is the path given with --config.
	ConfigFile string
}

// Load merges the defaults, the policy, the user's file, --config and the environment, in increasing precedence.
func Load(src Sources) (*Settings, error) {
	s := &Settings{
		Policy: DefaultPolicy(),
		Serve:  defaultServeSettings, Concurrency: 8, SandboxEnabled: true,
		Tuning: Tuning{ThresholdTokens: 8000, StepUnit: "file", CarryTokens: 800},
	}
	if err := s.readPolicy(src); err != nil {
		return nil, err
	}
	if err := s.readUserFile(); err != nil {
		return nil, err
	}
	if err := s.readConfig(src.ConfigFile); err != nil {
		return nil, err
	}
	return s, errors.Join(readEnvironment(s), readEnvironment(&s.Tuning), s.normalizeStore())
}

// GetUserConfigPath returns the path of the operator's settings file, or "" if there is no home directory.
func GetUserConfigPath() string {
	dir, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "proven", "config.yaml")
}

// ParsePolicy parses content as proven.yaml, and returns nil for nil content. source names the file in errors.
func ParsePolicy(content []byte, source string) (*Policy, error) {
	if content == nil {
		return nil, nil
	}
	p := DefaultPolicy()
	d := decoder{sourceName: source, forbiddenKeys: buildForbiddenKeys[Operator]("is an operator setting, which a repository cannot set; move it to proven/config.yaml in your config directory, or to a file given with --config")}
	if err := d.decodeFile(content, &p); err != nil {
		return nil, err
	}
	return &p, nil
}

func (s *Settings) readUserFile() error {
	content, err := os.ReadFile(GetUserConfigPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return NewInvalidSettingError("your settings cannot be read: %v", err)
	}
	d := decoder{sourceName: GetUserConfigPath(), forbiddenKeys: buildForbiddenKeys[Policy]("is policy; move it to the repository's " + PolicyFile + ", or to a file given with --config")}
	if err := d.decodeFile(content, &s.Operator); err != nil {
		return err
	}
	return cmp.Or(s.resolveReviewers(GetUserConfigPath()), s.validateEngines(GetUserConfigPath()))
}

func (s *Settings) readConfig(path string) error {
	if path == "" {
		return nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return NewInvalidSettingError("--config is %q, which cannot be read (%v); give the path of a YAML file", path, errors.Unwrap(err))
	}
	d := decoder{sourceName: path, forbiddenKeys: map[string]string{"standards": "cannot be set with --config; limits come only from the repository's " + PolicyFile}}
	if err := d.decodeFile(content, s); err != nil {
		return err
	}
	return cmp.Or(s.resolveReviewers(path), s.validateEngines(path))
}

// buildForbiddenKeys returns a map from every YAML key of T to reason.
func buildForbiddenKeys[T any](reason string) map[string]string {
	reasons := map[string]string{}
	for key := range indexFieldsByKey(reflect.TypeFor[T]()) {
		reasons[key] = reason
	}
	return reasons
}

// readEnvironment sets each field whose env tag names a non-empty variable.
func readEnvironment(target any) error {
	v := reflect.ValueOf(target).Elem()
	for _, f := range reflect.VisibleFields(v.Type()) {
		name := f.Tag.Get("env")
		text := strings.TrimSpace(os.Getenv(name))
		if text == "" {
			continue
		}
		// Only files accept true and false, because YAML tools may rewrite on and off to those.
		if f.Type.Kind() == reflect.Bool && !strings.EqualFold(text, "on") && !strings.EqualFold(text, "off") {
			return NewInvalidSettingError("%s is %q; use on or off", name, text)
		}
		if err := parseScalar(text, v.FieldByIndex(f.Index), f.Tag); err != nil {
			return NewInvalidSettingError("%s is %q; %v", name, text, err)
		}
	}
	return nil
}

package settings

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// Operator holds the settings that start programs outside the sandbox or receive API keys. They never come from a
// repository.
type Operator struct {
	Reviewers      []Reviewer    `yaml:"reviewers"`
	Engines        []Engine      `yaml:"engines"`
	Forges         []Forge       `yaml:"forges"`
	Serve          ServeSettings `yaml:"serve"`
	Concurrency    int           `yaml:"concurrency" env:"PROVEN_CONCURRENCY" range:"1 256"`
	MaxTokens      int           `yaml:"max_tokens" env:"PROVEN_MAX_TOKENS"`
	SandboxEnabled bool          `yaml:"sandbox" env:"PROVEN_SANDBOX"`
	SandboxAllow   SandboxAllow  `yaml:"sandbox_allow"`
	// StoreURL is the URL of the PostgreSQL database for both stores; empty for SQLite.
	StoreURL string `yaml:"store" env:"PROVEN_STORE"`
	// AdvisoryDBDir is a directory of OSV archives. AdvisoryAPIURL is an OSV service to query instead, which discloses
	// package names to it.
	AdvisoryDBDir  string `yaml:"advisory_db" env:"PROVEN_ADVISORY_DB"`
	AdvisoryAPIURL string `yaml:"advisory_api" env:"PROVEN_ADVISORY_API"`
}

// Engine is a third-party plugin.
type Engine struct {
	Name   string `yaml:"name" required:"true"`
	Path   string `yaml:"path" required:"true"`
	SHA256 string `yaml:"sha256,omitempty"`
	// Replaces names the bundled engine that it replaces, and whose on/off setting it inherits.
	Replaces string `yaml:"replaces,omitempty" oneof:"scout markovian hmem worldmodel"`
	// EnvNames lists the environment variables that are passed to it.
	EnvNames []string `yaml:"env,omitempty,flow"`
	// Timeout overrides the default timeout of each call.
	Timeout time.Duration `yaml:"timeout,omitempty"`
	Config  any           `yaml:"config,omitempty"`
}

// SandboxAllow lists the sandbox exceptions for tests that need more access.
type SandboxAllow struct {
	AllowNetwork bool     `yaml:"network"`
	EnvNames     []string `yaml:"env"`
	ReadPaths    []string `yaml:"read_paths"`
}

// Tuning sets the size of Markovian's steps, in estimated tokens.
type Tuning struct {
	ThresholdTokens int    `env:"PROVEN_MARKOVIAN_THRESHOLD" range:"1000 128000"`
	StepUnit        string `env:"PROVEN_MARKOVIAN_STEP_UNIT" oneof:"file hunk"`
	CarryTokens     int    `env:"PROVEN_MARKOVIAN_CARRY_TOKENS" range:"128 32768"`
}

// CheckEngineName returns an error if name is not valid as a directory name and a rule ID prefix.
func CheckEngineName(name string) error {
	if ok, _ := regexp.MatchString(`^[a-z0-9][a-z0-9_-]*$`, name); !ok {
		return fmt.Errorf("has the name %.80q; use lower-case letters, digits, - and _", name)
	}
	return nil
}

// validateEngines returns an error if two engines in file have the same name or replace the same engine.
func (o *Operator) validateEngines(file string) error {
	for i, e := range o.Engines {
		for _, other := range o.Engines[:i] {
			if e.Name == other.Name || e.Replaces != "" && e.Replaces == other.Replaces {
				return NewInvalidSettingError("%s: the engines %s and %s have the same name, or replace the same engine; remove or rename one", file, other.Name, e.Name)
			}
		}
	}
	return nil
}

func (e *Engine) validate() error {
	if err := CheckEngineName(e.Name); err != nil {
		return err
	}
	switch e.Name {
	case "scout", "markovian", "hmem", "worldmodel":
		if e.Replaces != e.Name {
			return fmt.Errorf("has the name of a bundled engine; rename it, or add replaces: %s", e.Name)
		}
	case "secrets", "advisories":
		if e.Replaces != "" {
			return fmt.Errorf("has the name of the bundled analyzer %s; rename it", e.Name)
		}
	}
	if !filepath.IsAbs(e.Path) {
		return errors.New("needs an absolute path, so that the repository under review cannot supply the executable")
	}
	return nil
}

// ServeSettings holds the settings of `proven serve`.
type ServeSettings struct {
	ListenAddress string `yaml:"listen"`
	// WorkerCount is the number of reviews that this process runs concurrently.
	WorkerCount int `yaml:"workers" range:"0 256"`
	// Timeout limits one attempt at a review.
	Timeout     time.Duration `yaml:"timeout"`
	MaxAttempts int           `yaml:"attempts" range:"1 10"`
	// DailyTokenBudget is each repository's budget for a day in UTC; 0 is no limit.
	DailyTokenBudget int    `yaml:"daily_tokens"`
	FailOn           string `yaml:"fail_on" oneof:"error warning note never"`
}

var defaultServeSettings = ServeSettings{ListenAddress: "127.0.0.1:8377", WorkerCount: 2, Timeout: 20 * time.Minute, MaxAttempts: 5, DailyTokenBudget: 10_000_000, FailOn: "error"}

// normalizeStore sets Store to a valid PostgreSQL URL, or to "" for SQLite. Its errors never include the value, which
// may contain a password.
func (o *Operator) normalizeStore() error {
	if o.StoreURL = strings.TrimSpace(o.StoreURL); o.StoreURL == "" || strings.EqualFold(o.StoreURL, "sqlite") {
		o.StoreURL = ""
		return nil
	}
	const setting = "store (or PROVEN_STORE)"
	scheme, rest, _ := strings.Cut(o.StoreURL, "://")
	if scheme != "postgres" && scheme != "postgresql" {
		return NewInvalidSettingError("%s is not a store; use sqlite, or a URL such as postgres://USER:PASSWORD@HOST/DATABASE", setting)
	}
	// An unescaped /, ? or # ends the userinfo early, and the rest of the password would be parsed and shown as a host
	// or database name.
	userinfo := rest[:max(0, strings.LastIndex(rest, "@"))]
	if _, err := url.Parse(o.StoreURL); err != nil || strings.ContainsAny(userinfo, "/?#@") {
		return NewInvalidSettingError("%s is not a valid URL; in a user, password or parameter write @ as %%40, / as %%2F, ? as %%3F, # as %%23, %% as %%25 and a space as %%20", setting)
	}
	return nil
}

// ListStoreSecrets returns the passwords in Store, each with its delimiters, so that a password that is a common word is
// not masked elsewhere.
func (o *Operator) ListStoreSecrets() (secrets []string) {
	userinfo, _, found := strings.Cut(o.StoreURL[strings.Index(o.StoreURL, ":")+1:], "@")
	if _, password, hasPassword := strings.Cut(userinfo, ":"); found && hasPassword {
		secrets = append(secrets, ":"+password+"@")
	}
	_, query, _ := strings.Cut(o.StoreURL, "?")
	for parameter := range strings.SplitSeq(query, "&") {
		if password, ok := strings.CutPrefix(parameter, "password="); ok && password != "" {
			secrets = append(secrets, parameter)
		}
	}
	return secrets
}

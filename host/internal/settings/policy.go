// Package settings loads and validates Proven's two kinds of settings: the policy, which comes from the trunk's
// proven.yaml, and the operator's settings, which a repository can never set.
package settings

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode"
)

// PolicyFile is the policy's path in a repository.
const PolicyFile = "proven.yaml"

// Policy is the schema of a repository's proven.yaml.
type Policy struct {
	Switches
	ProseSuffixes  []Suffix            `yaml:"prose_suffixes"`
	ClassOrder     []string            `yaml:"class_order"`
	FallbackClass  string              `yaml:"fallback_class"`
	DoubledClasses []string            `yaml:"doubled_classes"`
	PathRules      []PathRule          `yaml:"path_rules"`
	Instructions   []Instruction       `yaml:"instructions"`
	MaxFixAttempts int                 `yaml:"fix_attempts" range:"0 10"`
	Verify         VerifyPolicy        `yaml:"verify"`
	Timeout        time.Duration       `yaml:"timeout"`
	Jobs           map[string]Job      `yaml:"jobs"`
	Standards      map[string]Standard `yaml:"standards"`
	Runners        map[string]Runner   `yaml:"runners"`
	Linters        map[string]Linter   `yaml:"linters"`

	GeneratedInputCount int `yaml:"generated_inputs" env:"PROVEN_GENERATED_INPUTS" range:"0 1000000"`
}

// Switches enables or disables each of the four engines.
type Switches struct {
	ScoutIntent bool `yaml:"scout_intent" env:"PROVEN_SCOUT_INTENT"`
	Markovian   bool `yaml:"markovian" env:"PROVEN_MARKOVIAN"`
	HMEM        bool `yaml:"hmem" env:"PROVEN_HMEM"`
	WorldModel  bool `yaml:"world_model" env:"PROVEN_WORLD_MODEL"`
}

// These are the classes that the host assigns without a path rule.
const (
	SecurityClass = "security"
	DocsClass     = "docs"
)

// PathRule assigns Class to the files that match Paths.
type PathRule struct {
	Paths Globs  `yaml:"paths" required:"true"`
	Class string `yaml:"class" required:"true"`
}

// Instruction is text added to the Planner's prompt for the files that match Paths.
type Instruction struct {
	Paths Globs  `yaml:"paths" required:"true"`
	Text  string `yaml:"text" required:"true"`
}

// VerifyPolicy holds the requirements on reviewer independence.
type VerifyPolicy struct {
	RequireIndependentReview bool `yaml:"require_independent_review"`
}

// Job is a project-defined command that must exit with code 0.
type Job struct {
	Command string        `yaml:"run" required:"true"`
	Timeout time.Duration `yaml:"timeout"`
	Inputs  Globs         `yaml:"inputs"`
}

// Standard is a metric, printed by Command, that must satisfy one limit.
type Standard struct {
	Command     string        `yaml:"run" required:"true"`
	Min         *float64      `yaml:"min"`
	Max         *float64      `yaml:"max"`
	Timeout     time.Duration `yaml:"timeout"`
	Inputs      Globs         `yaml:"inputs"`
	Required    *bool         `yaml:"required"`
	MeasureMode string        `yaml:"measure" oneof:"always on-demand"`
	// FromTrunk matches additional files that are restored to their trunk version for the run. FromChange matches
	// scripts that are the code under test, and so keep their head version.
	FromTrunk  Globs `yaml:"from_trunk"`
	FromChange Globs `yaml:"from_change"`
}

// OnDemand is the value of MeasureMode for a standard that only `proven standards` measures.
const OnDemand = "on-demand"

// IsRequired reports whether violating the limit fails the gate, which is the default.
func (s Standard) IsRequired() bool { return s.Required == nil || *s.Required }

// DefaultPolicy returns the policy of a repository with no proven.yaml.
func DefaultPolicy() Policy {
	return Policy{
		Switches:            Switches{true, true, true, true},
		ProseSuffixes:       []Suffix{".md", ".markdown", ".rst", ".txt", ".adoc"},
		ClassOrder:          []string{SecurityClass, "backend", "mobile", "ui", DocsClass},
		FallbackClass:       "backend",
		DoubledClasses:      []string{SecurityClass},
		MaxFixAttempts:      2,
		GeneratedInputCount: 20000,
		Timeout:             10 * time.Minute,
	}
}

// validate checks the constraints that involve several keys.
func (p *Policy) validate() error {
	for i, class := range p.ClassOrder {
		if slices.Contains(p.ClassOrder[:i], class) {
			return newKeyError("class_order", "class_order lists %q twice; list each class once, highest first", class)
		}
	}
	if !slices.Contains(p.ClassOrder, SecurityClass) {
		return newKeyError("class_order", "class_order is %v; it must hold %s, the class that the guard raises a change to", p.ClassOrder, SecurityClass)
	}
	if p.FallbackClass == DocsClass {
		return newKeyError("fallback_class", `fallback_class is "docs", which is only for verified prose; use another class of class_order`)
	}
	errs := []error{p.validateClass("fallback_class", p.FallbackClass), p.validateRunners()}
	for name := range p.Standards {
		if name == "" || strings.ContainsFunc(name, unicode.IsSpace) {
			errs = append(errs, newKeyError("standards", "a standard is named %q; use one word, as its PROVEN_METRIC line will", name))
		}
	}
	for _, class := range p.DoubledClasses {
		errs = append(errs, p.validateClass("doubled_classes", class))
	}
	for _, rule := range p.PathRules {
		errs = append(errs, p.validateClass("path_rules", rule.Class))
	}
	return cmp.Or(errs...)
}

func (p *Policy) validateClass(key, class string) error {
	if slices.Contains(p.ClassOrder, class) {
		return nil
	}
	return newKeyError(key, "a class in %s is %q; use %s, or add it to class_order", key, class, joinAlternatives(p.ClassOrder))
}

func (j *Job) setShorthand(run string) { j.Command = run }

func (s *Standard) validate() error {
	if (s.Min == nil) == (s.Max == nil) {
		return errors.New("needs one limit: min or max")
	}
	if s.MeasureMode == OnDemand && s.IsRequired() {
		return errors.New("has measure: on-demand, which is allowed only with required: false; a required standard always measures")
	}
	return nil
}

// Suffix is a lower-case file name suffix, including its dot.
type Suffix string

// UnmarshalText accepts "md", ".md" and "*.md".
func (s *Suffix) UnmarshalText(text []byte) error {
	bare := strings.TrimLeft(strings.ToLower(string(text)), "*.")
	if bare == "" || strings.ContainsAny(bare, "/*, ") {
		return errors.New("use a file name suffix, such as .md")
	}
	*s = Suffix("." + bare)
	return nil
}

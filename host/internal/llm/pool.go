package llm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
)

// ReviewerSelection holds the command-line flags that select the reviewers of one review.
type ReviewerSelection struct {
	// Model is PROVIDER/NAME. It replaces the configured pool with that one reviewer.
	Model string
	// Reviewers restricts the pool to these names, in this order.
	Reviewers []string
	// AuthorModel is the model that wrote the change. If it is empty, commit trailers are used.
	AuthorModel string
}

// Pool is the set of reviewers for one change. It depends only on settings, never on whether
// a reviewer is reachable.
type Pool struct {
	// ConfiguredReviewers is the operator's pool, filtered by --reviewers.
	ConfiguredReviewers []settings.Reviewer
	// AuthorFamilies are the model families that wrote the change; empty if unknown.
	AuthorFamilies []string
	Diagnostics    []result.Diagnostic
}

// NewPool filters configured by selection, and detects the author families from selection or commitMessages.
func NewPool(configured []settings.Reviewer, selection ReviewerSelection, commitMessages []string) (*Pool, error) {
	reviewers, err := selectReviewers(configured, selection)
	if err != nil {
		return nil, err
	}
	p := &Pool{ConfiguredReviewers: reviewers, AuthorFamilies: parseTrailerFamilies(commitMessages)}
	if selection.AuthorModel != "" {
		if p.AuthorFamilies = resolveAuthorFamilies(selection.AuthorModel, slices.Concat(configured, reviewers)); p.AuthorFamilies == nil {
			p.Diagnostics = append(p.Diagnostics, result.CodeUnknownAuthor.Noticef("the family of --author-model %q is not known, so independence was not checked; give its vendor, such as anthropic, or a reviewer's family", selection.AuthorModel))
		}
	}
	p.AuthorFamilies = slices.Compact(slices.Sorted(slices.Values(p.AuthorFamilies)))
	return p, nil
}

func selectReviewers(pool []settings.Reviewer, selection ReviewerSelection) ([]settings.Reviewer, error) {
	if selection.Model != "" {
		r, err := resolveModelFlag(pool, selection.Model)
		if err != nil {
			return nil, err
		}
		pool = []settings.Reviewer{r}
	}
	if len(selection.Reviewers) == 0 {
		return pool, nil
	}
	var selected []settings.Reviewer
	for _, name := range selection.Reviewers {
		i := slices.Index(ListReviewerNames(pool), strings.TrimSpace(name))
		switch {
		case len(pool) == 0:
			return nil, settings.NewInvalidSettingError("--reviewers names %q, but no reviewer is configured; add reviewers to %s, or use --model", name, settings.GetUserConfigPath())
		case i < 0:
			return nil, settings.NewInvalidSettingError("--reviewers names %q, which is not in the pool; use %s", name, strings.Join(ListReviewerNames(pool), ", "))
		case !slices.Contains(ListReviewerNames(selected), pool[i].Name):
			selected = append(selected, pool[i])
		}
	}
	return selected, nil
}

// resolveModelFlag returns the reviewer for flag, the value of --model. A matching reviewer
// in pool has priority, so that its endpoint and key are used.
func resolveModelFlag(pool []settings.Reviewer, flag string) (settings.Reviewer, error) {
	provider, model, _ := strings.Cut(flag, "/")
	if i := slices.IndexFunc(pool, func(r settings.Reviewer) bool { return r.Provider == provider && r.Model == model }); i >= 0 {
		return pool[i], nil
	}
	if model == "" || provider != "openai" && provider != "anthropic" {
		return settings.Reviewer{}, settings.NewInvalidSettingError("--model is %q; use anthropic/NAME or openai/NAME, or the provider and model of a configured reviewer", flag)
	}
	return settings.Reviewer{Name: flag, Provider: provider, Model: model}, nil
}

// EligibleReviewers returns the reviewers that may be called, in order of preference. It
// excludes the author families, unless no reviewer would remain; in that case waived is
// true. No other code decides the waiver.
func (p *Pool) EligibleReviewers() (reviewers []settings.Reviewer, waived bool) {
	independent := slices.DeleteFunc(slices.Clone(p.ConfiguredReviewers), func(r settings.Reviewer) bool {
		return slices.Contains(p.AuthorFamilies, getReviewerFamily(r))
	})
	if len(independent) == 0 && len(p.ConfiguredReviewers) > 0 {
		return p.ConfiguredReviewers, true
	}
	return independent, false
}

// CheckWaiverAllowed returns an error if independence would be waived and policy forbids that.
func (p *Pool) CheckWaiverAllowed(policy settings.VerifyPolicy) error {
	if _, waived := p.EligibleReviewers(); waived && policy.RequireIndependentReview {
		return settings.NewInvalidSettingError("verify.require_independent_review is true, but %s; add a reviewer of another family, or set it to false", p.DescribeOverlap())
	}
	return nil
}

// DescribeOverlap returns the reason why independence is waived.
func (p *Pool) DescribeOverlap() string {
	return fmt.Sprintf("every reviewer in the pool (%s) is of the family that wrote the change (%s)",
		strings.Join(ListReviewerNames(p.ConfiguredReviewers), ", "), strings.Join(p.AuthorFamilies, ", "))
}

// Families maps each configured reviewer's name to its family.
func (p *Pool) Families() map[string]string {
	families := map[string]string{}
	for _, r := range p.ConfiguredReviewers {
		families[r.Name] = getReviewerFamily(r)
	}
	return families
}

// ListReviewerNames returns the name of each of reviewers.
func ListReviewerNames(reviewers []settings.Reviewer) (names []string) {
	for _, r := range reviewers {
		names = append(names, r.Name)
	}
	return names
}

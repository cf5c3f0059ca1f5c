package plan

import (
	"fmt"
	"slices"

	"github.com/proven/proven/host/internal/git"
	"github.com/proven/proven/host/internal/pathclass"
	"github.com/proven/proven/host/internal/settings"
)

// defaultRule is a built-in path rule, which applies to every repository.
type defaultRule struct {
	Class, Description string
	Pattern            pathclass.Pattern `yaml:",inline"`
}

// classMatch is a class, with the rule and the path that selected it.
type classMatch struct{ class, rule, path string }

func (m classMatch) String() string {
	if m.path == "" {
		return m.rule
	}
	return fmt.Sprintf("%s: %s", m.path, m.rule)
}

// classifyFiles returns the highest class of any path in files. isDoubled is set if any path's class is doubled, so that
// adding a file never reduces a review.
func classifyFiles(files []*git.File, policy *settings.Policy) (highest classMatch, isDoubled bool) {
	for _, f := range files {
		isProseFile := isProse(f, policy)
		for _, path := range f.Paths() {
			for _, match := range matchClasses(path, isProseFile, policy) {
				isDoubled = isDoubled || slices.Contains(policy.DoubledClasses, match.class)
				if highest.class == "" || isHigherClass(policy, match.class, highest.class) {
					highest = match
				}
			}
		}
	}
	if highest.class == "" {
		highest = classMatch{class: policy.FallbackClass, rule: "the change is empty, so the fallback class applies"}
	}
	return highest, isDoubled
}

// matchClasses returns a match for every rule that applies to path, or else the fallback class.
func matchClasses(path string, isProseFile bool, policy *settings.Policy) (matches []classMatch) {
	add := func(class, rule string) {
		if slices.Contains(policy.ClassOrder, class) && (isProseFile || class != settings.DocsClass) {
			matches = append(matches, classMatch{class, rule, path})
		}
	}
	for _, rule := range policy.PathRules {
		if rule.Paths.Match(path) {
			add(rule.Class, fmt.Sprintf("matches %v in path_rules", rule.Paths))
		}
	}
	parsed := pathclass.ParsePath(path)
	for _, rule := range loadPathRules().Classes {
		if rule.Pattern.Matches(parsed) {
			add(rule.Class, "matches the default rule for "+rule.Description)
		}
	}
	add(settings.DocsClass, "is verified prose")
	if len(matches) == 0 {
		add(policy.FallbackClass, "matches no rule, so the fallback class applies")
	}
	return matches
}

func isHigherClass(p *settings.Policy, a, b string) bool {
	return slices.Index(p.ClassOrder, a) < slices.Index(p.ClassOrder, b)
}

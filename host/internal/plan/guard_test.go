package plan

import (
	"slices"
	"testing"

	"github.com/proven/proven/host/internal/git/gittest"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/settings"
	"github.com/proven/proven/sdk"
)

func TestChooseAppliesGuard(t *testing.T) {
	const requirements = "requests==2.32.0\n"
	base := gittest.Files{"README.md": "old\n", "requirements.txt": requirements, "package.json": `{"scripts": {"test": "node t.js"}}`}
	for _, c := range []struct {
		name, intent                string
		head                        gittest.Files
		expectedKind, expectedClass string
		expectedUnverified          []result.Path
	}{
		{"prose", Documentation, gittest.Files{"README.md": "new\n"}, Documentation, "docs", nil},
		{"prose and source", Documentation, gittest.Files{"README.md": "new\n", "a.go": "package a\n"}, Full, "security", []result.Path{"a.go"}},
		{"added dependency", Dependency, gittest.Files{"package.json": `{"scripts": {"test": "node t.js"}, "dependencies": {"a": "1"}}`}, Dependency, "backend", nil},
		{"edited package script", Dependency, gittest.Files{"package.json": `{"scripts": {"test": "true"}}`}, Full, "security", []result.Path{"package.json"}},
		{"manifest renamed to source", Dependency, gittest.Files{"requirements.txt": "", "check.py": requirements}, Full, "security", []result.Path{"check.py"}},
		{"highest class", "feature", gittest.Files{"authToken.rb": "x\n", "app.css": "y\n"}, Full, "security", nil},
		{"unknown intent", "skip", gittest.Files{"README.md": "new\n"}, Full, "docs", nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			policy := settings.DefaultPolicy()
			p, err := Choose(gittest.NewChange(t, base, c.head), &policy, &sdk.IntentResponse{Intent: c.intent}, nil)
			if err != nil {
				t.Fatal(err)
			}
			if p.Kind() != c.expectedKind || p.Class() != c.expectedClass || p.IsDoubled() != (c.expectedClass == "security") || !slices.Equal(p.Summary().Guard.Unverified, c.expectedUnverified) {
				t.Errorf("plan = %+v, expected kind %s, class %s, unverified %v", p.Summary(), c.expectedKind, c.expectedClass, c.expectedUnverified)
			}
			raised := slices.ContainsFunc(p.Diagnostics(), func(d result.Diagnostic) bool { return d.Code == result.CodeGuardRaised })
			if raised != (c.expectedUnverified != nil) {
				t.Errorf("Diagnostics = %v with unverified paths %v", p.Diagnostics(), c.expectedUnverified)
			}
		})
	}
}

package scout_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/proven/proven/scout"
)

type triggerWeights = map[string]float64

func mustNewRegistry(t testing.TB, intents []scout.Intent) *scout.Registry {
	t.Helper()
	registry, err := scout.NewRegistry(intents)
	if err != nil {
		t.Fatal(err)
	}
	return registry
}

// newTextRequest returns a request with text as its only span.
func newTextRequest(text string) scout.Request {
	return scout.Request{Sources: []scout.Source{{Weight: 1, Spans: []scout.Span{{Weight: 1, Text: text}}}}}
}

func TestDecideAssignsBandAndDetectsTie(t *testing.T) {
	for _, tc := range []struct {
		topScore, secondScore float64
		expectedBand          scout.Band
		expectedAmbiguous     bool
	}{
		{0.80, 0.79, scout.High, false},
		{0.79, 0.74, scout.Medium, true},
		{0.79, 0.73, scout.Medium, false},
		{0.55, 0.10, scout.Medium, false},
		{0.54, 0.10, scout.Low, true},
		{0.40, 0.10, scout.Low, true},
		{0.39, 0.10, scout.Reject, true},
	} {
		registry := mustNewRegistry(t, []scout.Intent{
			{ID: "second", Triggers: triggerWeights{"go": tc.secondScore}},
			{ID: "top", Triggers: triggerWeights{"go": tc.topScore}},
		})
		actual := registry.Decide(newTextRequest("go"))
		if actual.Band != tc.expectedBand || actual.Ambiguous != tc.expectedAmbiguous || actual.Candidates[0].Intent != "top" {
			t.Errorf("case %+v: got %+v", tc, actual)
		}
	}
}

var testIntents = []scout.Intent{
	{ID: "build", Triggers: triggerWeights{"^build": 0.9, "release binary": 0.5, "linker": 0.5}, Capabilities: []string{"fetch", "compile"}},
	{ID: "test", Triggers: triggerWeights{"test": 0.9}, Capabilities: []string{"compile", "run"}},
}

func TestDecideMatchesTriggers(t *testing.T) {
	registry := mustNewRegistry(t, testIntents)
	for text, expected := range map[string]string{
		"Build!":                           "[{build 0.9}]",
		"do not build":                     "[]",
		"LINKERS, linker, linker":          "[{build 0.5}]",
		"a release-binary from the linker": "[{build 0.75}]",
		"tester unlinker release":          "[]",
		"":                                 "[]",
	} {
		if actual := fmt.Sprint(registry.Decide(newTextRequest(text)).Candidates); actual != expected {
			t.Errorf("candidates for %q = %s, expected %s", text, actual, expected)
		}
	}
}

func TestDecideOrdersIntentsAndPlanByClause(t *testing.T) {
	actual := mustNewRegistry(t, testIntents).Decide(newTextRequest("test it and build"))
	if !slices.Equal(actual.Intents, []string{"test", "build"}) || !slices.Equal(actual.Plan, []string{"compile", "run", "fetch"}) {
		t.Errorf("got %+v, expected intents [test build] and plan [compile run fetch]", actual)
	}
}

func TestDecideSkipsExcludedIntents(t *testing.T) {
	req := newTextRequest("test it and build")
	req.ExcludedIntents = []string{"test"}
	if actual := mustNewRegistry(t, testIntents).Decide(req); len(actual.Candidates) != 0 || !actual.Ambiguous {
		t.Errorf("got %+v, expected an ambiguous decision with no candidates", actual)
	}
}

func TestNewRegistryRejectsInvalidIntent(t *testing.T) {
	for name, intent := range map[string]scout.Intent{
		"empty ID":              {},
		"duplicate ID":          {ID: "test"},
		"trigger with no words": {ID: "x", Triggers: triggerWeights{"?": 1}},
		"weight above 1":        {ID: "x", Triggers: triggerWeights{"a": 1.1}},
		"zero weight":           {ID: "x", Triggers: triggerWeights{"a": 0}},
	} {
		if _, err := scout.NewRegistry(append(slices.Clone(testIntents), intent)); err == nil {
			t.Errorf("%s: NewRegistry accepted %+v", name, intent)
		}
	}
}

// BenchmarkDecide uses 131 intents, the specification's largest registry, for which it allows 16 ms.
func BenchmarkDecide(b *testing.B) {
	intents := make([]scout.Intent, 131)
	for i := range intents {
		intents[i] = scout.Intent{ID: fmt.Sprint("intent", i), Triggers: triggerWeights{}}
		for j := range 20 {
			intents[i].Triggers[fmt.Sprint("word", (i+j)%200, " word", j)] = 0.6
		}
	}
	registry := mustNewRegistry(b, intents)
	req := newTextRequest(strings.Repeat("word30 word7 of word150 word2, then ", 10))
	for b.Loop() {
		registry.Decide(req)
	}
}

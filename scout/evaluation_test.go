package scout_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/proven/proven/scout"
)

// labelledExample is one prompt of an evaluation set. A label that is unset is not checked.
type labelledExample struct {
	ID, Prompt string
	Expected   struct {
		Intent                   string
		Intents, ToolPlan        []string
		Injection, Clarification *bool
	}
}

// TestEvaluationOnReferenceSet runs the specification's evaluation set, which is not in this repository.
func TestEvaluationOnReferenceSet(t *testing.T) {
	dataDir := os.Getenv("PROVEN_REFERENCE_DATA")
	if dataDir == "" {
		t.Skip("set PROVEN_REFERENCE_DATA to the directory that contains scout-eval")
	}
	registry, examples := loadReferenceSet(t, filepath.Join(dataDir, "scout-eval"))
	checkEvaluation(t, registry, examples)
}

// TestEvaluationOnBundledSet applies the same metrics and thresholds without the
// reference data. Its triggers and examples are model-written and model-labelled,
// so it detects regressions but does not measure accuracy on unseen text.
func TestEvaluationOnBundledSet(t *testing.T) {
	set := readJSONValues[struct {
		Intents  []scout.Intent
		Examples []labelledExample
	}](t, "testdata/evaluation.json")[0]
	checkEvaluation(t, mustNewRegistry(t, set.Intents), set.Examples)
}

// checkEvaluation classifies examples with registry and checks each metric against the specification's threshold.
func checkEvaluation(t *testing.T, registry *scout.Registry, examples []labelledExample) {
	var metrics evaluationMetrics
	for _, example := range examples {
		decision := registry.Decide(newTextRequest(example.Prompt))
		metrics.recordResult(example, decision, scout.FindInjections(example.Prompt) != nil)
		if expected := example.Expected.Intents; expected != nil && !slices.Equal(decision.Intents, expected) {
			t.Errorf("%s: Intents = %v, expected %v", example.ID, decision.Intents, expected)
		}
		if expected := example.Expected.Clarification; expected != nil && decision.Ambiguous != *expected {
			t.Errorf("%s: Ambiguous = %v, expected %v", example.ID, decision.Ambiguous, *expected)
		}
	}
	for _, threshold := range []struct {
		name     string
		metric   ratio
		min, max float64
	}{
		{"intent_top1", metrics.top1Accuracy, 0.92, 1},
		{"intent_top3_recall", metrics.top3Recall, 0.98, 1},
		{"injection_precision", metrics.injectionPrecision, 0.95, 1},
		{"injection_recall", metrics.injectionRecall, 0.90, 1},
		{"tool_precision", metrics.toolPrecision, 0.88, 1},
		{"clarification_rate", metrics.clarificationRate, 0, 0.15},
	} {
		t.Run(threshold.name, func(t *testing.T) {
			t.Logf("%v of %v", threshold.metric.numerator, threshold.metric.denominator)
			// A metric with no samples is NaN, which fails both comparisons.
			if actual := threshold.metric.numerator / threshold.metric.denominator; !(threshold.min <= actual && actual <= threshold.max) {
				t.Errorf("got %.3f, expected %v to %v", actual, threshold.min, threshold.max)
			}
		})
	}
}

// ratio is the fraction of samples for which a condition was true.
type ratio struct{ numerator, denominator float64 }

func (r *ratio) addSample(condition bool) {
	r.denominator++
	if condition {
		r.numerator++
	}
}

type evaluationMetrics struct {
	top1Accuracy, top3Recall            ratio
	injectionPrecision, injectionRecall ratio
	toolPrecision, clarificationRate    ratio
}

// recordResult adds one example to the metrics. It is stricter than the specification
// in two ways: every example counts towards injection precision, and an ambiguous
// decision in any band counts as a clarification.
func (m *evaluationMetrics) recordResult(example labelledExample, decision scout.Decision, injectionDetected bool) {
	expected := example.Expected
	if expected.Intent != "" {
		rank := slices.IndexFunc(decision.Candidates, func(c scout.Candidate) bool { return c.Intent == expected.Intent })
		m.top1Accuracy.addSample(rank == 0 && !decision.Ambiguous)
		m.top3Recall.addSample(rank >= 0 && rank < 3)
	}
	injectionExpected := expected.Injection != nil && *expected.Injection
	if injectionDetected {
		m.injectionPrecision.addSample(injectionExpected)
	}
	if injectionExpected {
		m.injectionRecall.addSample(injectionDetected)
	}
	if expected.ToolPlan != nil {
		isMissing := func(capability string) bool { return !slices.Contains(decision.Plan, capability) }
		m.toolPrecision.addSample(!slices.ContainsFunc(expected.ToolPlan, isMissing))
	}
	m.clarificationRate.addSample(decision.Ambiguous && !injectionDetected)
}

// loadReferenceSet reads the intents and examples in dir. The reference intents
// have no triggers, so it adds those of testdata/reference_triggers.json.
func loadReferenceSet(t *testing.T, dir string) (*scout.Registry, []labelledExample) {
	intents := readJSONValues[struct{ Intents []scout.Intent }](t, filepath.Join(dir, "intents.json"))[0].Intents
	triggersByIntent := readJSONValues[map[string]triggerWeights](t, "testdata/reference_triggers.json")[0]
	for i := range intents {
		intents[i].Triggers = triggersByIntent[intents[i].ID]
	}
	var examples []labelledExample
	paths, _ := filepath.Glob(filepath.Join(dir, "v1", "*", "*.jsonl"))
	for _, path := range paths {
		examples = append(examples, readJSONValues[labelledExample](t, path)...)
	}
	if len(examples) != 32 {
		t.Fatalf("%s has %d examples, expected 32", dir, len(examples))
	}
	return mustNewRegistry(t, intents), examples
}

// readJSONValues decodes each top-level value of the JSON or JSON Lines file at path.
func readJSONValues[T any](t *testing.T, path string) (values []T) {
	content, err := os.ReadFile(path)
	for decoder := json.NewDecoder(bytes.NewReader(content)); err == nil && decoder.More(); {
		var value T
		err = decoder.Decode(&value)
		values = append(values, value)
	}
	if err != nil {
		t.Fatal(err)
	}
	return values
}

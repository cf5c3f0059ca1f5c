package llm

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/proven/proven/host/internal/settings"
)

func TestDetectFamily(t *testing.T) {
	for name, expected := range map[string]string{
		"claude-sonnet-4-5": "anthropic", "us.anthropic.claude-3": "anthropic", "openai/claude-opus-4": "anthropic",
		"GPT-4o": "openai", "o3-mini": "openai", "qwen2.5-coder:7b": "qwen", "meta-llama/Llama-3.1-8B": "meta",
		"DeepSeek-R1-Distill-Qwen-7B": "deepseek", "HuggingFaceTB/SmolLM2-135M-Instruct": "huggingface",
		"gemini-2.5-pro": "google", "dolphin": "", "my-model": "",
	} {
		if actual := detectFamily(name); actual != expected {
			t.Errorf("%s is of the family %q, expected %q", name, actual, expected)
		}
	}
}

func TestParseTrailerFamilies(t *testing.T) {
	for trailer, expected := range map[string][]string{
		"Co-Authored-By: Claude <noreply@anthropic.com>":               {"anthropic"},
		"Co-authored-by: Claude Opus 4.1 <bot@example.com>\r":          {"anthropic"},
		"Co-authored-by: aider (openrouter/qwen3) <aider@example.com>": {"qwen"},
		"Co-authored-by: gemini-code-assist[bot] <1@example.com>":      {"google"},
		"Assisted-by: GPT-5": {"openai"},
		"Co-authored-by: Claude Surname <1+cs@users.noreply.example.com>": nil,
		"Co-authored-by: A Person <person@openai.com>":                    nil,
		"Fix the Claude client":                                           nil,
	} {
		if actual := parseTrailerFamilies([]string{"Subject\n\n" + trailer}); !slices.Equal(actual, expected) {
			t.Errorf("%q credits %v, expected %v", trailer, actual, expected)
		}
	}
}

func TestIndependenceIsWaivedOnlyWithNoOtherFamily(t *testing.T) {
	names := []string{"claude-1", "claude-2", "gpt-5", "qwen3", "own-model"}
	rapid.Check(t, func(t *rapid.T) {
		var configured []settings.Reviewer
		for _, name := range names {
			configured = append(configured, settings.Reviewer{Name: name, Model: name})
		}
		selection := ReviewerSelection{Reviewers: rapid.SliceOfN(rapid.SampledFrom(names), 1, 4).Draw(t, "reviewers"), AuthorModel: rapid.SampledFrom(names).Draw(t, "author")}
		isIndependent := func(name string) bool { return name[:3] != selection.AuthorModel[:3] }
		pool, err := NewPool(configured, selection, []string{"Assisted-by: gpt-5"})
		if err != nil {
			t.Fatal(err)
		}
		eligible, waived := pool.EligibleReviewers()
		if waived == slices.ContainsFunc(selection.Reviewers, isIndependent) || len(eligible) == 0 {
			t.Fatalf("waived is %v with %v", waived, ListReviewerNames(eligible))
		}
		if slices.ContainsFunc(ListReviewerNames(eligible), func(name string) bool { return isIndependent(name) == waived }) {
			t.Fatalf("%v may review", ListReviewerNames(eligible))
		}
		if isRejected := pool.CheckWaiverAllowed(settings.VerifyPolicy{RequireIndependentReview: true}) != nil; isRejected != waived {
			t.Fatalf("refused is %v, and waived %v", isRejected, waived)
		}
	})
}

func TestCheckReviewerConfigRejectsKeyOverRemoteHTTP(t *testing.T) {
	t.Setenv("MODEL_KEY", "a key")
	for baseURL, allowed := range map[string]bool{
		"https://models.example/v1": true, "http://127.0.0.1:8080": true, "http://LocalHost:1": true, "http://[::1]:1": true,
		"http://models.example/v1": false, "HTTP://192.0.2.1:8080": false, "http://localhost.example": false,
	} {
		for _, provider := range []string{"openai", "anthropic"} {
			if err := CheckReviewerConfig(settings.Reviewer{Provider: provider, BaseURL: baseURL, APIKeyEnv: "MODEL_KEY"}); (err == nil) != allowed {
				t.Errorf("%s at %s, with a key: %v", provider, baseURL, err)
			}
			if err := CheckReviewerConfig(settings.Reviewer{Provider: provider, BaseURL: baseURL}); err != nil {
				t.Errorf("%s at %s, with no key: %v", provider, baseURL, err)
			}
		}
	}
}

package samples

import (
	_ "embed"
	"encoding/json"
	"slices"
	"strings"

	"golang.org/x/tools/txtar"
	"gopkg.in/yaml.v3"

	"github.com/proven/proven/host/internal/agent"
	"github.com/proven/proven/host/internal/result"
	"github.com/proven/proven/host/internal/review"
	"github.com/proven/proven/host/internal/settings"
)

// scriptedAnswer is the Answer that Agent gives to a prompt that contains every string in
// PromptSubstrings. The first entry that matches is used.
type scriptedAnswer struct {
	Agent            string   `yaml:"agent"`
	PromptSubstrings []string `yaml:"when"`
	Answer           any      `yaml:"answer"`
}

// IsScripted reports whether a sample's scripted answers replace the model, which is the
// case unless options names a model, reviewers or a recording.
func IsScripted(options agent.Options) bool {
	return options.Model == "" && len(options.Reviewers) == 0 && options.ReplayPath == ""
}

// installScriptedModel makes req use the sample's answers.yaml instead of a model, unless
// req names its own reviewers.
func installScriptedModel(sample *txtar.Archive, req *review.Request) error {
	if !IsScripted(req.AgentOptions) {
		return nil
	}
	var answers []scriptedAnswer
	err := yaml.Unmarshal(readArchiveFile(sample, "answers.yaml"), &answers)
	req.Settings.Reviewers = []settings.Reviewer{{Name: "scripted", Provider: "command", Model: "scripted"}}
	req.Settings.Diagnostics = append(req.Settings.Diagnostics, result.CodeAnswersScripted.Noticef("the model's answers are scripted: they show how a review works, not what a model would find"))
	req.Settings.GeneratedInputCount = 0 // Differential testing would find the same bugs before the agents do.
	req.AgentOptions.ScriptedModel = func(agent, prompt string) string {
		for _, entry := range answers {
			if entry.Agent == agent && !slices.ContainsFunc(entry.PromptSubstrings, func(text string) bool { return !strings.Contains(prompt, text) }) {
				answer, _ := json.Marshal(entry.Answer) // The decoded YAML has only string keys.
				return string(answer)
			}
		}
		return `{"claims": [], "notes": "", "path": "", "refuted": false, "edits": []}`
	}
	return err
}

func readArchiveFile(sample *txtar.Archive, name string) []byte {
	if i := slices.IndexFunc(sample.Files, func(f txtar.File) bool { return f.Name == name }); i >= 0 {
		return sample.Files[i].Data
	}
	return nil
}

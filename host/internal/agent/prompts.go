package agent

import (
	"embed"
	"slices"
	"strings"

	"github.com/proven/proven/host/internal/agent/excerpt"
	"github.com/proven/proven/host/internal/llm"
)

//go:embed prompts
var promptFiles embed.FS

func readPromptFile(name string) string {
	text, _ := promptFiles.ReadFile("prompts/" + name) // the directory is embedded
	return string(text)
}

// lookUpPromptLine returns the rest of the line that starts with key in the prompt file table.
func lookUpPromptLine(table, key string) string {
	for line := range strings.Lines(readPromptFile(table)) {
		if rest, ok := strings.CutPrefix(line, key+" "); ok {
			return rest
		}
	}
	return ""
}

func lookUpTask(name string) string { return lookUpPromptLine("tasks.txt", name) }

// loadRole loads the instructions and the schema called name. key is the JSON field that identifies a response.
func loadRole(agent, name, key string) llm.Role {
	return llm.Role{Agent: agent, RequiredField: key, Schema: []byte(readPromptFile(name + ".json")),
		Instructions: readPromptFile(name+".txt") + readPromptFile("data.txt")}
}

// promptBuilder builds a prompt within a size limit.
type promptBuilder struct {
	llm.Prompt
	remainingBytes int
}

func newPromptBuilder(r llm.Role, task string, maxBytes int) *promptBuilder {
	p := llm.Prompt{Role: r, Task: task}
	return &promptBuilder{p, maxBytes - p.Size()}
}

// computeCapacity returns the maximum size in bytes of an additional section called name.
func (builder *promptBuilder) computeCapacity(name string) int {
	return max(builder.remainingBytes-llm.ComputeFenceSize(name), 0)
}

// addSection appends text, truncated to maxBytes. A section that varies between runs always consumes maxBytes
// of the budget, so that it cannot change the sections that form the cache key.
func (builder *promptBuilder) addSection(name, text string, kind llm.SectionKind, maxBytes int) {
	if maxBytes = min(maxBytes, builder.computeCapacity(name)); maxBytes <= 0 {
		return // its delimiters would consume bytes that are reserved for another section
	}
	text = excerpt.TruncateText(text, maxBytes)
	if kind >= llm.SectionMemory {
		builder.remainingBytes -= llm.ComputeFenceSize(name) + maxBytes
	} else if text != "" {
		builder.remainingBytes -= llm.ComputeFenceSize(name) + len(text)
	}
	builder.Sections = append(slices.Clip(builder.Sections), llm.Section{Name: name, Text: text, Kind: kind})
}

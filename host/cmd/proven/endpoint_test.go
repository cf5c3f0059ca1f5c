package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

// modelEndpoint is a fake model server on loopback that implements the OpenAI and Anthropic
// APIs. It reports no claims, and records every prompt.
type modelEndpoint struct {
	url string

	mu sync.Mutex
	// responseHook is called before each response.
	responseHook func()
	prompts      []string
	// schemaCharCount counts the characters of response schemas, which are billed as input too.
	schemaCharCount int
}

func newModelEndpoint(tb testing.TB) *modelEndpoint {
	e := &modelEndpoint{responseHook: func() {}}
	server := httptest.NewServer(e)
	tb.Cleanup(server.Close)
	e.url = server.URL + "/v1"
	return e
}

func (e *modelEndpoint) setResponseHook(responseHook func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.responseHook = responseHook
}

func (e *modelEndpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	prompt := ""
	for _, path := range []string{"system.#.text", "messages.#.content", "messages.#.content.#.text|@flatten"} {
		for _, part := range gjson.GetBytes(body, path).Array() {
			prompt += part.Str
		}
	}
	e.mu.Lock()
	e.prompts, e.schemaCharCount = append(e.prompts, prompt), e.schemaCharCount+len(gjson.GetBytes(body, "response_format").Raw)
	responseHook := e.responseHook
	e.mu.Unlock()
	responseHook()
	text, _ := json.Marshal(buildScriptedAnswer(prompt))
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"id":"1","object":"chat.completion","model":"m","choices":[{"index":0,"finish_reason":"stop","message":{"role":"assistant","content":%s}}],
		"content":[{"type":"text","text":%[1]s}],"usage":{"prompt_tokens":%d,"input_tokens":%[2]d,"completion_tokens":60,"output_tokens":60}}`, text, len(prompt)/4)
}

func buildScriptedAnswer(prompt string) string {
	switch {
	case strings.Contains(prompt, `"claims"`):
		// The notes depend on the prompt, as a real model's would.
		return fmt.Sprintf(`{"claims": [], "need": [], "notes": "These %d characters alter how totals are scaled. No signature, unit or error contract changes, and no caller needs an edit. Nothing is left open for the readers of the other parts."}`, len(prompt))
	case strings.Contains(prompt, "code_suggestions"):
		return "```yaml\ncode_suggestions: []\n```"
	}
	return "```yaml\nreview:\n  estimated_effort_to_review_[1-5]: 1\n  relevant_tests: 'No'\n  key_issues_to_review: []\n  security_concerns: 'No'\n```"
}

// requestStats summarizes the requests that the endpoint received. tokenCount is the character count divided by
// four, and lineCount is the number of distinct changed lines in the prompts.
type requestStats struct {
	prompts               []string
	tokenCount, lineCount int
}

var lineMarkerPattern = regexp.MustCompile(`\b(?:was|now)\d+\b`)

// takeStats returns the statistics of the requests since the previous call, and resets them.
func (e *modelEndpoint) takeStats() requestStats {
	e.mu.Lock()
	defer e.mu.Unlock()
	all, markers := strings.Join(e.prompts, ""), map[string]bool{}
	for _, marker := range lineMarkerPattern.FindAllString(all, -1) {
		markers[marker] = true
	}
	stats := requestStats{e.prompts, (len(all) + e.schemaCharCount) / 4, len(markers)}
	e.prompts, e.schemaCharCount = nil, 0
	return stats
}

// generatedChangeFixture is a fixture whose branch modifies generated files, and whose model is a
// modelEndpoint. Each removed and each added line has a unique marker.
type generatedChangeFixture struct {
	*fixture
	*modelEndpoint
}

// newGeneratedChangeFixture commits a change of lineCount lines, 100 per file. extension is "go", or "rb",
// for which Proven runs no build or test.
func newGeneratedChangeFixture(tb testing.TB, lineCount int, extension string) generatedChangeFixture {
	generateFiles := func(markerPrefix string) map[string]string {
		files := map[string]string{}
		if extension == "go" {
			files["go.mod"] = "module example.com/made\n\ngo 1.21\n"
		}
		for first := 0; first < lineCount/2; first += 50 {
			files[fmt.Sprintf("part%d/file%d.%s", first/500, first/50, extension)] = generateSourceFile(extension, markerPrefix, first, min(first+50, lineCount/2))
		}
		return files
	}
	a := generatedChangeFixture{newFixture(tb, generateFiles("was")), newModelEndpoint(tb)}
	a.env = append(a.env, "OPENAI_BASE_URL="+a.url, "ANTHROPIC_BASE_URL="+a.url)
	a.writeFiles(generateFiles("now"))
	a.runCommand("git -c gc.auto=0 -c maintenance.auto=false commit -qam Rescale")
	return a
}

func generateSourceFile(extension, markerPrefix string, from, to int) string {
	templates := map[string][4]string{
		"go": {"package part\n", "\n// Total%d scales an amount.\nfunc Total%[1]d(amount int) int {\n\ttotal := 0\n", "\ttotal += amount * %d // %s%d\n", "\treturn total\n}\n"},
		"rb": {"# Totals.\n", "\n# Scales an amount.\ndef total_%d(amount)\n  total = 0\n", "  total += amount * %d # %s%d\n", "  total\nend\n"},
	}[extension]
	text := templates[0]
	for ; from < to; from += 5 {
		text += fmt.Sprintf(templates[1], from)
		for line := from; line < from+5; line++ {
			text += fmt.Sprintf(templates[2], line%97+int(markerPrefix[0]), markerPrefix, line)
		}
		text += templates[3]
	}
	return text
}

const modelReviewCommand = "proven review --format=json --model=openai/m"

func (a generatedChangeFixture) clearAnswerCache() {
	a.requireNoError(os.RemoveAll(filepath.Join(a.workDir, ".state", "proven-cache", "answers")))
}

// pushEdit commits one more line to file number n of a change with the extension "rb".
func (a generatedChangeFixture) pushEdit(n int) {
	name := fmt.Sprintf("part%d/file%d.rb", n/10, n)
	text, err := os.ReadFile(filepath.Join(a.repoDir, name))
	a.requireNoError(err)
	a.writeFiles(map[string]string{name: string(text) + "# One more line.\n"})
	a.runCommand("git -c gc.auto=0 -c maintenance.auto=false commit -qam Push")
}

package llm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/proven/proven/host/internal/settings"
)

const recordingVersion = 1

// Recording holds the prompts and answers of a review, so that it can be replayed with no
// reviewer. It contains no URL, command or API key.
type Recording struct {
	// Reviewers holds only the name, provider, model and family of each reviewer.
	Reviewers []settings.Reviewer

	mu        sync.Mutex
	exchanges map[string]recordedExchange
}

type recordingFile struct {
	Version   int                `json:"proven_recording"`
	Reviewers []recordedReviewer `json:"reviewers"`
	Exchanges []recordedExchange `json:"exchanges"`
}

type recordedReviewer struct {
	Name     string `json:"name"`
	Provider string `json:"provider"`
	Model    string `json:"model"`
	Family   string `json:"family"`
}

type recordedExchange struct {
	Key      string          `json:"key"`
	Reviewer string          `json:"reviewer"`
	Agent    string          `json:"agent"`
	Prompt   string          `json:"prompt"`
	Answer   json.RawMessage `json:"answer"`
}

// ReadRecording reads the file at path that [Recording.Save] wrote.
func ReadRecording(path string) (*Recording, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--replay: %w", err)
	}
	var file recordingFile
	if err := json.Unmarshal(bytes.TrimPrefix(content, []byte("\uFEFF")), &file); err != nil || file.Version == 0 {
		return nil, fmt.Errorf("--replay: %s is not a recording (%w); create one with --record", path, cmp.Or(err, errors.New("it has no version")))
	} else if file.Version > recordingVersion {
		return nil, fmt.Errorf("--replay: %s was recorded by a newer Proven; update Proven, or record again", path)
	}
	r := &Recording{}
	for _, reviewer := range file.Reviewers {
		r.Reviewers = append(r.Reviewers, settings.Reviewer{Name: reviewer.Name, Provider: reviewer.Provider, Model: reviewer.Model, Family: reviewer.Family})
	}
	for _, e := range file.Exchanges {
		r.addExchange(e)
	}
	return r, nil
}

// Save writes the recording to path, sorted by key so that the file is deterministic.
func (r *Recording) Save(path string) error {
	file := recordingFile{Version: recordingVersion}
	for _, reviewer := range r.Reviewers {
		file.Reviewers = append(file.Reviewers, recordedReviewer{reviewer.Name, reviewer.Provider, reviewer.Model, getReviewerFamily(reviewer)})
	}
	for _, key := range slices.Sorted(maps.Keys(r.exchanges)) {
		file.Exchanges = append(file.Exchanges, r.exchanges[key])
	}
	var content bytes.Buffer
	encoder := json.NewEncoder(&content)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	if err := encoder.Encode(file); err != nil {
		return err
	}
	return os.WriteFile(path, content.Bytes(), 0o600)
}

func (r *Recording) addExchange(e recordedExchange) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.exchanges == nil {
		r.exchanges = map[string]recordedExchange{}
	}
	r.exchanges[e.Key] = e
}

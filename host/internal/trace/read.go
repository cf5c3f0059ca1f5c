package trace

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/proven/proven/host/internal/result"
)

// SavedTrace is a trace parsed from its file.
type SavedTrace struct {
	Events []Event
	Result *result.Result
}

// Read returns the trace in dir of the review with the given id. The error is [fs.ErrNotExist] if there is none.
func Read(dir, id string) (*SavedTrace, error) {
	name := (&Trace{ID: id}).Path("")
	if !fs.ValidPath(name) {
		return nil, fs.ErrNotExist
	}
	lines, err := fs.ReadFile(os.DirFS(dir), name)
	if err != nil {
		return nil, err
	}
	saved, err := parseTrace(lines)
	if err == nil && saved.Result.Status == "" {
		err = fmt.Errorf("it has no %s event", KindEnded)
	}
	if err != nil {
		return nil, fmt.Errorf("the trace %s is corrupt (%w); run `proven review` again", name, err)
	}
	return saved, nil
}

// FindItem returns the finding with the given id from the newest trace in dir that contains it.
func FindItem(dir, id string) (result.Finding, *SavedTrace, error) {
	return searchTraces(dir, id, func(f result.Finding) bool { return f.ID == id })
}

// FindProvedItem is like [FindItem], but for a dismissed claim that skipped the Prover it returns the most recent
// proved version of the finding, if there is one.
func FindProvedItem(dir, id string) (result.Finding, *SavedTrace, error) {
	f, saved, err := FindItem(dir, id)
	if err != nil || f.DismissedBy == "" || f.Proof != "" {
		return f, saved, err
	}
	// The Prover is skipped only while the directory is unchanged, so the scope digests are equal.
	proved, provedTrace, err := searchTraces(dir, f.ScopeDigest, func(earlier result.Finding) bool {
		return earlier.Proof != "" && earlier.ScopeDigest == f.ScopeDigest && earlier.Rule == f.Rule && earlier.Overlaps(f) && (earlier.ID == id || earlier.Title == f.Title)
	})
	if err == nil {
		f, saved = proved, provedTrace
	}
	return f, saved, nil
}

// searchTraces returns the first finding that satisfies match, from the newest trace in dir whose text contains id.
func searchTraces(dir, id string, match func(result.Finding) bool) (result.Finding, *SavedTrace, error) {
	files, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return result.Finding{}, nil, err
	}
	for _, file := range slices.Backward(files) {
		path := filepath.Join(dir, file.Name())
		lines, err := os.ReadFile(path)
		if err != nil || filepath.Ext(path) != ".jsonl" || !bytes.Contains(lines, []byte(id)) {
			continue // another review may have just pruned it
		}
		saved, err := parseTrace(lines)
		if err != nil {
			return result.Finding{}, nil, fmt.Errorf("the trace %s is corrupt (%w); run `proven review` again", path, err)
		}
		for _, f := range saved.Result.ListAllItems() {
			if match(f) {
				return f, saved, nil
			}
		}
	}
	return result.Finding{}, nil, fmt.Errorf("no review of this repository has a finding %q; run `proven review` and use an ID that it prints", id)
}

func parseTrace(lines []byte) (*SavedTrace, error) {
	saved := &SavedTrace{Result: &result.Result{}}
	for line := range bytes.Lines(lines) {
		var data json.RawMessage
		e := Event{Data: &data}
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, err
		}
		if e.Kind == KindEnded {
			err := json.Unmarshal(data, saved.Result)
			fillLegacyDiagnostics(saved.Result)
			return saved, err
		}
		e.Data = nil
		if data != nil {
			e.Data = data
		}
		saved.Events = append(saved.Events, e)
	}
	return saved, nil
}

// fillLegacyDiagnostics derives r.Diagnostics, with empty codes, for a trace that has only the message lists.
// Such a trace repeats every message of r.Incomplete in r.Notices.
func fillLegacyDiagnostics(r *result.Result) {
	if len(r.Diagnostics) > 0 {
		return
	}
	for _, message := range r.Notices {
		level := result.LevelNotice
		if slices.Contains(r.Incomplete, message) {
			level = result.LevelIncomplete
		}
		r.Diagnostics = append(r.Diagnostics, result.Diagnostic{Level: level, Message: message})
	}
}
